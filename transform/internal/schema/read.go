package schema

import (
	"cmp"
	"fmt"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/datatype"
)

// maxFiles ends a chain of includes that a link between folders makes endless.
const maxFiles = 10_000

// A file is a schema document, as part of one namespace.
type file struct {
	root   *xmltree.Node
	target string
	// adopted is set if the file has no targetNamespace, and takes its includer's.
	adopted bool
	// spare is set if the file's namespace had been imported from another file.
	// Sets of schemas often hold two copies of one, so the first definition counts.
	spare   bool
	imports map[string]bool
	// included and imported are the files that this one names.
	included, imported []*file
}

type fileKey struct{ name, target string }

func (f *file) sees(space string) bool {
	return space == f.target || space == datatype.Namespace || f.imports[space]
}

// An unmetImport is one whose file was not named, or could not be read.
type unmetImport struct {
	node  *xmltree.Node
	space string
	err   error
}

func (l *loader) readAll(names []string) error {
	var named []*file
	for _, name := range names {
		root, err := l.open(name)
		if err != nil {
			return err
		}
		l.schema.Source = cmp.Or(l.schema.Source, root)
		named = append(named, l.add(&file{root: root, target: token(root, "targetNamespace")}))
	}
	l.schema.RootSpaces = rootSpaces(named)
	for _, unmet := range l.unmet {
		l.settle(unmet)
	}
	if err := l.mistakes.Err(); err != nil {
		return err
	}
	for _, d := range l.redefinitions {
		l.redefine(d)
	}
	return l.mistakes.Err()
}

// open returns the xs:schema element of a file, and checks its syntax once.
func (l *loader) open(name string) (*xmltree.Node, error) {
	if root := l.trees[name]; root != nil {
		return root, nil
	}
	if len(l.trees) == maxFiles {
		return nil, fmt.Errorf("the schema has more than %d files", maxFiles)
	}
	doc, err := l.files.Parse(name)
	if err != nil {
		return nil, err
	}
	root := doc.FirstElement()
	if root.Space() != datatype.Namespace || root.Local() != "schema" {
		return nil, fmt.Errorf("%s: not a schema document: its root is '%s' in %s", place(root), root.Local(), Namespace(root.Space()))
	}
	l.checkSyntax(root, l.grammar["schema"])
	l.trees[name] = root
	return root, nil
}

// openLocation opens the file that n's schemaLocation names.
func (l *loader) openLocation(n *xmltree.Node) (*xmltree.Node, error) {
	location := n.AttrValue("schemaLocation")
	name, _, err := l.files.Resolve(n.Tree().URI(), location)
	if err != nil {
		return nil, fmt.Errorf("the schemaLocation %w", err)
	}
	root, err := l.open(name)
	if err != nil {
		return nil, fmt.Errorf(`the schemaLocation "%s": %w`, location, err)
	}
	return root, nil
}

// add notes a file's definitions, and reads the files that it names. It returns f,
// or the file that already stands for it.
func (l *loader) add(f *file) *file {
	key := fileKey{f.root.Tree().URI(), f.target}
	if earlier := l.loaded[key]; earlier != nil {
		return earlier
	}
	l.loaded[key] = f
	l.namespaces[f.target] = true
	f.imports = map[string]bool{}
	for n := range parts(f.root) {
		switch n.Local() {
		case "import":
			l.importFile(f, n)
		case "include":
			l.includeFile(f, n)
		case "redefine":
			l.includeFile(f, n)
			for replacement := range parts(n) {
				l.redefinitions = append(l.redefinitions, newDefinition(f, replacement))
			}
		default:
			l.define(newDefinition(f, n))
		}
	}
	return f
}

func (l *loader) includeFile(from *file, n *xmltree.Node) {
	root, err := l.openLocation(n)
	if err != nil {
		l.fail(n, "%w", err)
		return
	}
	target := token(root, "targetNamespace")
	if target != "" && target != from.target {
		l.fail(n, "%s is for %s, so it must be imported, not included", root.Tree().URI(), Namespace(target))
		return
	}
	included := l.add(&file{root: root, target: from.target, adopted: target != from.target, spare: from.spare})
	from.included = append(from.included, included)
}

func (l *loader) importFile(from *file, n *xmltree.Node) {
	space := token(n, "namespace")
	from.imports[space] = true
	if space == token(from.root, "targetNamespace") {
		l.fail(n, "a file cannot import its own namespace; use xs:include")
		return
	}
	var root *xmltree.Node
	var err error
	if has(n, "schemaLocation") {
		root, err = l.openLocation(n)
	}
	if name, mapped := l.files.Namespace(space); mapped && root == nil {
		root, err = l.open(name)
	}
	if root == nil {
		l.unmet = append(l.unmet, unmetImport{n, space, err})
		return
	}
	if target := token(root, "targetNamespace"); target != space {
		l.fail(n, "the import is of %s, but %s is for %s", Namespace(space), root.Tree().URI(), Namespace(target))
		return
	}
	imported := l.add(&file{root: root, target: space, spare: l.namespaces[space]})
	from.imported = append(from.imported, imported)
}

// settle decides about an unmet import, once all files have been read.
func (l *loader) settle(unmet unmetImport) {
	source := builtinDocument(unmet.space)
	switch {
	case l.namespaces[unmet.space]:
	case source != "":
		doc, err := xmltree.ParseFrom(xmltree.Source{URI: unmet.space}, []byte(source), saga.Limits{})
		if err != nil {
			l.fail(unmet.node, "%w", err)
			return
		}
		l.add(&file{root: doc.FirstElement(), target: unmet.space})
	case unmet.err != nil:
		l.fail(unmet.node, "%w", unmet.err)
	}
}

func newDefinition(f *file, n *xmltree.Node) *definition {
	d := &definition{kind: kind(n.Local()), name: xmltree.NewName("", token(n, "name"), f.target), node: n, file: f}
	if n.Local() == "simpleType" || n.Local() == "complexType" {
		d.kind = typeKind
	}
	return d
}

func (l *loader) define(d *definition) {
	first := l.definitions[d.symbol()]
	switch {
	case first == nil:
		l.definitions[d.symbol()] = d
		l.inOrder = append(l.inOrder, d)
	case first.node == nil: // the schema for schemas defines the built-in types
	case !d.file.spare && !first.file.spare || d.file == first.file:
		l.fail(d.node, "the %s '%s' is already defined at %s", d.kind, d.name.Local, place(first.node))
	}
}

func (l *loader) redefine(d *definition) {
	d.original = l.definitions[d.symbol()]
	if d.original == nil || d.original.node == nil {
		l.fail(d.node, "there is no %s '%s' to redefine", d.kind, d.name.Local)
		return
	}
	l.definitions[d.symbol()] = d
	l.inOrder = append(l.inOrder, d)
}
