package schema

import (
	"encoding/xml"
	"fmt"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/resolve"
)

// These bound the time and memory that a schema can take, far above what real ones do.
const (
	// maxChain is the most definitions that can each need the next.
	maxChain = 1000
	// maxWork is the most attributes, patterns and substitutes that can be passed
	// from one component to another.
	maxWork = 5_000_000
)

// Load reads the schema documents of the given names, and all that they include,
// import and redefine. The error lists each mistake with its file and line.
func Load(files *resolve.Files, names ...string) (*Schema, error) {
	l := &loader{
		files:       files,
		grammar:     newGrammar(),
		trees:       map[string]*xmltree.Node{},
		loaded:      map[fileKey]*file{},
		namespaces:  map[string]bool{},
		definitions: map[symbol]*definition{},
		identities:  map[xmltree.Key]*Identity{},
		schema: &Schema{
			Elements:   map[xmltree.Key]*Element{},
			Attributes: map[xmltree.Key]*Attribute{},
			Types:      map[xmltree.Key]*Type{},
		},
	}
	l.addBuiltins()
	if err := l.readAll(names); err != nil {
		return nil, err
	}
	// Each stage relies on the one before having found no mistake.
	for _, stage := range []func(){l.buildAll, l.checkAll} {
		stage()
		if err := l.mistakes.Err(); err != nil {
			return nil, err
		}
	}
	return l.schema, nil
}

type loader struct {
	files    *resolve.Files
	grammar  grammar
	schema   *Schema
	mistakes Mistakes

	trees         map[string]*xmltree.Node // xs:schema elements, by file name
	loaded        map[fileKey]*file
	namespaces    map[string]bool // those of the loaded files
	unmet         []unmetImport
	redefinitions []*definition

	definitions map[symbol]*definition
	inOrder     []*definition
	identities  map[xmltree.Key]*Identity
	anySimple   *Type
	// elements are all declarations. Their types are built last, since an element
	// may occur within its own type.
	elements []pendingElement
	keyrefs  []pendingKeyref

	chain, work int
}

func (l *loader) fail(at *xmltree.Node, format string, args ...any) {
	l.mistakes.Add(at, format, args...)
}

// spend counts work, and reports whether the schema is still within maxWork.
func (l *loader) spend(at *xmltree.Node, work int) bool {
	within := l.work <= maxWork
	l.work += work
	if within && l.work > maxWork {
		l.fail(at, "the schema is too complex: its components inherit more than %d parts in all", maxWork)
	}
	return l.work <= maxWork
}

// A kind is a space of names. Its value is the word for it in messages.
type kind string

const (
	typeKind           kind = "type"
	elementKind        kind = "element"
	attributeKind      kind = "attribute"
	groupKind          kind = "group"
	attributeGroupKind kind = "attributeGroup"
	notationKind       kind = "notation"
)

type symbol struct {
	kind kind
	name xmltree.Key
}

// A definition is a named child of xs:schema or xs:redefine, and what is built from it.
type definition struct {
	kind kind
	name *xmltree.Name
	node *xmltree.Node
	file *file
	// original is the definition that this one redefines.
	original *definition

	building, built bool
	// height is the longest chain of definitions that this one needs.
	height int
	// The one that fits the kind is set.
	typ        *Type
	element    *Element
	attribute  *Attribute
	group      *Group
	attributes *attributeSet
}

func (d *definition) symbol() symbol { return symbol{d.kind, d.name.Key} }

// A scope is where an element of a schema document stands.
type scope struct {
	file *file
	// within is the definition that is being built, if any.
	within *definition
}

func (l *loader) buildAll() {
	for _, d := range l.inOrder {
		l.build(d, d.node)
		if l.definitions[d.symbol()] != d {
			continue // redefined
		}
		switch d.kind {
		case typeKind:
			l.schema.Types[d.name.Key] = d.typ
		case elementKind:
			l.schema.Elements[d.name.Key] = d.element
		case attributeKind:
			l.schema.Attributes[d.name.Key] = d.attribute
		}
	}
	l.completeElements()
	l.linkKeyrefs()
}

// build makes d's component, which the element from needs, and reports whether it could.
func (l *loader) build(d *definition, from *xmltree.Node) bool {
	switch {
	case d.built:
		return true
	case d.building:
		l.fail(from, "the %s '%s' is defined in terms of itself", d.kind, d.name.Local)
		return false
	case l.chain == maxChain:
		l.refuseChain(from)
		return false
	}
	d.building = true
	l.chain++
	in := scope{file: d.file, within: d}
	switch d.kind {
	case typeKind:
		d.typ = l.newType(in, d.node, d.name)
	case elementKind:
		d.element = l.newElement(in, d.node, d.name)
	case attributeKind:
		d.attribute = l.newAttribute(in, d.node, d.name)
	case groupKind:
		d.group = l.newGroup(in, child(d.node, "sequence", "choice", "all"))
	case attributeGroupKind:
		d.attributes = l.attributesOf(in, d.node)
	}
	l.chain--
	d.built = true
	return true
}

// expand returns the name that a QName in n stands for.
func (l *loader) expand(in scope, n *xmltree.Node, written string) (name xml.Name, ok bool) {
	prefix, local, ok := datatype.SplitQName(written)
	if !ok {
		l.fail(n, "%s is not a valid name", Quote(written))
		return name, false
	}
	space, bound := n.Resolve(prefix)
	if !bound {
		l.fail(n, "the prefix of '%s' is not bound to a namespace", written)
		return name, false
	}
	if space == "" && in.file.adopted {
		space = in.file.target
	}
	return xml.Name{Space: space, Local: local}, true
}

// find returns the built definition that a QName in n refers to. If there is
// none, it notes the mistake and returns nil.
func (l *loader) find(in scope, n *xmltree.Node, k kind, written string) *definition {
	name, ok := l.expand(in, n, written)
	if !ok {
		return nil
	}
	d := l.definitions[symbol{k, xmltree.KeyOf(name.Space, name.Local)}]
	if d != nil && in.within != nil && in.within.original != nil && in.within.symbol() == d.symbol() {
		d = in.within.original
	}
	switch {
	case d == nil:
		l.fail(n, "the %s '%s' %s", k, written, l.whyMissing(name))
	case !in.file.sees(name.Space):
		l.fail(n, "the %s '%s' is in %s, which this file does not import", k, written, Namespace(name.Space))
	case !l.build(d, n):
	case d.height == maxChain:
		l.refuseChain(n)
	default:
		if in.within != nil {
			in.within.height = max(in.within.height, d.height+1)
		}
		return d
	}
	return nil
}

func (l *loader) refuseChain(at *xmltree.Node) {
	l.fail(at, "more than %d definitions depend on each other in a chain", maxChain)
}

func (l *loader) whyMissing(name xml.Name) string {
	switch {
	case name.Space == datatype.Namespace && isNewerType(name.Local):
		return newerVersion
	case name.Space != datatype.Namespace && name.Space != "" && !l.namespaces[name.Space]:
		return fmt.Sprintf("is in %s, for which no file is loaded: import it with a schemaLocation, or name its file in Options.Locations", Namespace(name.Space))
	}
	return "is not defined in " + Namespace(name.Space)
}

// findType is find for a type. After a mistake it returns fallback, so that loading goes on.
func (l *loader) findType(in scope, n *xmltree.Node, written string, fallback *Type) *Type {
	if d := l.find(in, n, typeKind, written); d != nil {
		return d.typ
	}
	return fallback
}

func (l *loader) newType(in scope, n *xmltree.Node, name *xmltree.Name) *Type {
	if n.Local() == "simpleType" {
		return l.newSimpleType(in, n, name)
	}
	return l.newComplexType(in, n, name)
}
