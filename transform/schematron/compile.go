package schematron

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"

	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/stylesheet"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// compiledRules are a Schematron schema, ready to be applied.
type compiledRules struct {
	heading
	program      *xpath.Program
	startLibrary func(*xpath.Run, stylesheet.Input)
	base         string // the name of the main file
	patterns     []*pattern
	subject      subject
	prefixes     map[string]string // by namespace, for locations
}

type pattern struct {
	id, title string
	documents *xpath.Expr // nil for the message itself
	rules     []*rule
	contexts  []*xpath.Expr // of the rules
}

type rule struct {
	id, role, flag string
	context        *xpath.Expr
	checks         []*check
}

// A compiler turns the assembled tree into rules.
type compiler struct {
	assembler
	*compiledRules
	library *stylesheet.Library
	notes   map[noteID]*xpath.Node
}

// A noteID names a diagnostic or a property.
type noteID struct{ kind, id string }

func (c *compiler) fail(element *xpath.Node, err error) error { return c.errorAt(element, err) }

func attr(element *xpath.Node, name string) string {
	value, _ := element.Attr(name)
	return strings.TrimSpace(value)
}

// kind names a child for a switch: a Schematron element by its local name, and
// an XSLT one with xsl:. It is "" for anything else, which is to be ignored.
func kind(n *xpath.Node) string {
	switch name := n.Name(); {
	case n.Kind() != xmltree.ElementNode:
	case name.Space == schematronSpace:
		return name.Local
	case name.Space == stylesheet.Namespace:
		return "xsl:" + name.Local
	}
	return ""
}

// elements returns the children of the given kinds.
func elements(parent *xpath.Node, kinds ...string) (found []*xpath.Node) {
	for n := range parent.Children() {
		if slices.Contains(kinds, kind(n)) {
			found = append(found, n)
		}
	}
	return found
}

// allow refuses children of other kinds, and attributes of later editions that
// would change the verdict. To skip either would be to skip rules.
func (c *compiler) allow(parent *xpath.Node, kinds ...string) error {
	for _, name := range []string{"visit-each", "from", "when"} {
		if _, ok := parent.Attr(name); ok {
			return c.fail(parent, fmt.Errorf("the attribute %s is not supported", name))
		}
	}
	for n := range parent.Children() {
		if n.Kind() == xmltree.ElementNode && n.Name().Space == "" {
			return c.fail(n, errors.New("the element is not in Schematron's namespace"))
		}
		if k := kind(n); k != "" && k != "title" && k != "p" && !slices.Contains(kinds, k) {
			return c.fail(n, fmt.Errorf("the element %s is not supported in %s", k, kind(parent)))
		}
	}
	return nil
}

func title(parent *xpath.Node) string {
	if titles := elements(parent, "title"); len(titles) > 0 {
		return datatype.NormalizeSpace(titles[0].String())
	}
	return ""
}

func compile(files *resolve.Files, schema *xpath.Node, phase string) (*compiledRules, error) {
	main, program := schema.Tree().URI(), xpath.NewProgram()
	c := compiler{
		assembler:     assembler{Files: files, main: main, files: map[int32]string{}},
		compiledRules: &compiledRules{program: program, base: main, prefixes: map[string]string{}},
		library:       stylesheet.NewLibrary(program, files),
		notes:         map[noteID]*xpath.Node{},
	}
	root, err := c.assemble(schema)
	if err != nil {
		return nil, err
	}
	scope, err := c.prologue(root)
	if err != nil {
		return nil, err
	}
	if err := c.body(root, scope, phase); err != nil {
		return nil, err
	}
	c.startLibrary = c.library.Seal()
	c.program.Seal()
	return c.compiledRules, nil
}

// prologue reads what holds for all expressions, and returns their outermost scope.
func (c *compiler) prologue(root *xpath.Node) (*xpath.Scope, error) {
	c.title, c.version = title(root), attr(root, "schemaVersion")
	c.program.KeysComeFirst = true
	compatible := false
	switch binding := attr(root, "queryBinding"); strings.ToLower(binding) {
	case "", "xslt", "xslt1", "xpath":
		compatible = true
	case "xslt2", "xpath2":
	default:
		return nil, c.fail(root, fmt.Errorf("the query binding %q is not supported", binding))
	}
	err := c.allow(root, "ns", "let", "phase", "pattern", "diagnostics", "properties",
		"xsl:function", "xsl:key", "xsl:variable", "xsl:param", "xsl:output")
	if err != nil {
		return nil, err
	}
	namespaces := map[string]string{}
	for _, ns := range elements(root, "ns") {
		prefix, uri := attr(ns, "prefix"), attr(ns, "uri")
		if prefix == "" || uri == "" || cmp.Or(namespaces[prefix], uri) != uri {
			return nil, c.fail(ns, fmt.Errorf("the prefix %q needs exactly one uri", prefix))
		}
		namespaces[prefix], c.prefixes[uri] = uri, cmp.Or(c.prefixes[uri], prefix)
		c.namespaces = append(c.namespaces, binding{prefix, uri})
	}
	// Releases of the Peppol rules use xsd: without declaring it.
	namespaces["xsd"] = cmp.Or(namespaces["xsd"], "http://www.w3.org/2001/XMLSchema")
	for _, group := range elements(root, "diagnostics", "properties") {
		for _, n := range elements(group, "diagnostic", "property") {
			c.notes[noteID{kind(n), attr(n, "id")}] = n
		}
	}
	scope := c.program.Scope(namespaces)
	return scope.With(xpath.Static{Namespaces: scope.Static().Namespaces, Compatible: compatible, BaseURI: c.main}), nil
}

// body compiles the active patterns and all that they can use.
//
// Rule sets are written for processors that compile to XSLT, where a pattern's
// variable is global. So it may not hide one of the schema's, and is in shared
// for all to see unless several patterns declare it.
func (c *compiler) body(root *xpath.Node, shared *xpath.Scope, phaseID string) error {
	phase, active, err := c.choosePhase(root, phaseID)
	if err != nil {
		return err
	}
	global := shared.Inner()
	inPhase := global.Inner()
	ofSchema, err := c.declare(root, global)
	if err != nil {
		return err
	}
	ofPhase, err := c.declare(phase, inPhase)
	if err != nil {
		return err
	}
	needed, scopes := slices.Concat(ofSchema, ofPhase), map[*xpath.Node]*xpath.Scope{}
	for _, p := range elements(root, "pattern") {
		if err := c.allow(p, "let", "rule", "xsl:variable"); err != nil {
			return err
		}
		scopes[p] = inPhase.Inner()
		ofPattern, err := c.declare(p, scopes[p])
		if err != nil {
			return err
		}
		for _, let := range elements(p, "let") {
			if slices.ContainsFunc(elements(root, "let"), func(n *xpath.Node) bool { return attr(n, "name") == attr(let, "name") }) {
				return c.fail(let, errors.New("a pattern's variable with the name of one of the schema's is not supported"))
			}
		}
		shared.Share(scopes[p])
		if slices.Contains(active, p) {
			needed = append(needed, ofPattern...)
		}
	}
	for _, d := range needed {
		if err := d.define(); err != nil {
			return c.fail(d.element, err)
		}
	}
	for _, n := range active {
		p, err := c.pattern(n, scopes[n])
		if err != nil {
			return err
		}
		c.patterns = append(c.patterns, p)
	}
	return nil
}

// choosePhase returns the phase, which is nil for all patterns, and its patterns.
func (c *compiler) choosePhase(root *xpath.Node, id string) (phase *xpath.Node, active []*xpath.Node, err error) {
	if id == "" || id == "#DEFAULT" {
		id = cmp.Or(attr(root, "defaultPhase"), "#ALL")
	}
	patterns := elements(root, "pattern")
	if len(patterns) == 0 {
		return nil, nil, c.fail(root, errors.New("it has no pattern"))
	}
	if id == "#ALL" {
		return nil, patterns, nil
	}
	withID := func(id string) func(*xpath.Node) bool {
		return func(n *xpath.Node) bool { return attr(n, "id") == id }
	}
	phases := elements(root, "phase")
	i := slices.IndexFunc(phases, withID(id))
	if i < 0 {
		return nil, nil, c.fail(root, fmt.Errorf("there is no phase %q", id))
	}
	c.phase, phase = id, phases[i]
	var ids []string
	for _, n := range elements(phase, "active") {
		if !slices.ContainsFunc(patterns, withID(attr(n, "pattern"))) {
			return nil, nil, c.fail(n, fmt.Errorf("there is no pattern %q", attr(n, "pattern")))
		}
		ids = append(ids, attr(n, "pattern"))
	}
	active = slices.DeleteFunc(patterns, func(p *xpath.Node) bool { return !slices.Contains(ids, attr(p, "id")) })
	return phase, active, c.allow(phase, "let", "active")
}

// expression compiles an attribute. It returns nil if the element lacks it.
func (c *compiler) expression(element *xpath.Node, name string, compile func(string) (*xpath.Expr, error)) (*xpath.Expr, error) {
	source, ok := element.Attr(name)
	if !ok {
		return nil, nil
	}
	e, err := compile(source)
	if err != nil {
		return nil, c.fail(element, fmt.Errorf("%s: %w", name, err))
	}
	return e, nil
}

// required is like expression for an attribute that must be there.
func (c *compiler) required(element *xpath.Node, name string, compile func(string) (*xpath.Expr, error)) (*xpath.Expr, error) {
	e, err := c.expression(element, name, compile)
	if e == nil && err == nil {
		err = c.fail(element, fmt.Errorf("the attribute %s is missing", name))
	}
	return e, err
}

func (c *compiler) pattern(element *xpath.Node, scope *xpath.Scope) (p *pattern, err error) {
	p = &pattern{id: attr(element, "id"), title: title(element)}
	if p.documents, err = c.expression(element, "documents", scope.Compile); err != nil {
		return nil, err
	}
	for _, n := range elements(element, "rule") {
		if attr(n, "abstract") == "true" {
			continue
		}
		r, err := c.rule(n, scope)
		if err != nil {
			return nil, err
		}
		if p.documents == nil {
			if err := c.subject.add(r.context.String(), scope.Static().Namespaces); err != nil {
				return nil, c.fail(n, err)
			}
		}
		p.rules, p.contexts = append(p.rules, r), append(p.contexts, r.context)
	}
	return p, nil
}

func (c *compiler) rule(element *xpath.Node, scope *xpath.Scope) (r *rule, err error) {
	r = &rule{id: attr(element, "id"), role: attr(element, "role"), flag: attr(element, "flag")}
	if r.context, err = c.required(element, "context", scope.CompilePattern); err != nil {
		return nil, err
	}
	content, err := c.extended([]*xpath.Node{element})
	if err != nil {
		return nil, err
	}
	var names []string
	for _, n := range content {
		if kind(n) == "assert" || kind(n) == "report" {
			check, err := c.check(n, element, scope)
			if err != nil {
				return nil, err
			}
			r.checks = append(r.checks, check)
			continue
		}
		if slices.Contains(names, attr(n, "name")) {
			return nil, c.fail(n, errors.New("the variable is defined twice in its rule"))
		}
		names = append(names, attr(n, "name"))
		v, err := c.variable(n, scope)
		if err == nil {
			scope, err = scope.Let(v)
		}
		if err != nil {
			return nil, c.fail(n, err)
		}
	}
	return r, nil
}

// extended returns the variables and checks of the last of a chain of rules,
// each of which extends the next, with those of the rules that it extends.
func (c *compiler) extended(chain []*xpath.Node) (content []*xpath.Node, err error) {
	element, kinds := chain[len(chain)-1], []string{"let", "xsl:variable", "assert", "report", "extends"}
	for _, n := range elements(element, kinds...) {
		if kind(n) != "extends" {
			content = append(content, n)
			continue
		}
		rules, id := elements(element.Parent(), "rule"), attr(n, "rule")
		i := slices.IndexFunc(rules, func(r *xpath.Node) bool { return attr(r, "id") == id && attr(r, "abstract") == "true" })
		if i < 0 {
			return nil, c.fail(n, fmt.Errorf("the pattern has no abstract rule %q", id))
		}
		if slices.Contains(chain, rules[i]) {
			return nil, c.fail(n, fmt.Errorf("the rule %q extends itself", id))
		}
		inherited, err := c.extended(append(chain, rules[i]))
		if err != nil {
			return nil, err
		}
		content = append(content, inherited...)
	}
	return content, c.allow(element, kinds...)
}
