package validator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/schema"
)

// A namer writes the schema's names as a document would have to, at one of its elements.
type namer struct {
	prefixes     map[string]string // by namespace
	defaultSpace string
}

func newNamer(at *xmltree.Node) namer {
	w := namer{prefixes: map[string]string{xmltree.XMLNamespace: "xml"}}
	for _, d := range at.InScope() {
		switch {
		case d.Local() == "":
			w.defaultSpace = d.String()
		case w.prefixes[d.String()] == "":
			w.prefixes[d.String()] = d.Local()
		}
	}
	return w
}

func (w namer) element(name *xmltree.Name) string {
	if name.Space == w.defaultSpace {
		return schema.Quote(name.Local)
	}
	return w.prefixed(name)
}

func (w namer) attribute(name *xmltree.Name) string {
	if name.Space == "" {
		return schema.Quote(name.Local)
	}
	return w.prefixed(name)
}

func (w namer) prefixed(name *xmltree.Name) string {
	if prefix := w.prefixes[name.Space]; prefix != "" {
		return schema.Quote(prefix + ":" + name.Local)
	}
	return schema.Quote(name.Local) + " in " + schema.Namespace(name.Space)
}

func (w namer) leaves(leaves []*term) string {
	return schema.Alternatives(len(leaves), func(i int) string { return w.leaf(leaves[i]) })
}

func (w namer) leaf(t *term) string {
	e, wildcard := t.particle.Element, t.particle.Wildcard
	switch {
	case e != nil && e.Abstract && len(e.Substitutes) > 0:
		return w.elements(e.Substitutes)
	case e != nil:
		return w.element(e.Name)
	case wildcard.Except && len(wildcard.Namespaces) == 0:
		return "any element"
	case wildcard.Except:
		return "an element of another namespace"
	}
	return "an element in " + schema.Alternatives(len(wildcard.Namespaces), func(i int) string { return schema.Namespace(wildcard.Namespaces[i]) })
}

func (w namer) elements(elements []*schema.Element) string {
	return schema.Alternatives(len(elements), func(i int) string { return w.element(elements[i].Name) })
}

// needed words a term that is missing.
func (w namer) needed(t *term) string {
	text := cmp.Or(w.leaves(t.firstRequired(nil)), "content that the schema allows in no form")
	if t.particle.Min > 1 {
		text += fmt.Sprintf(" at least %d times", t.particle.Min)
	}
	return text
}

func mostOccurrences(leaf *term) string {
	if leaf.particle.Max == 1 {
		return "only one is allowed"
	}
	return fmt.Sprintf("at most %d are allowed", leaf.particle.Max)
}

func (r *run) reportRoot(n *xmltree.Node, fault string) {
	var own []*schema.Element
	for _, e := range r.schema.Elements {
		if e.Source.Tree() == r.schema.Source.Tree() && !e.Abstract {
			own = append(own, e)
		}
	}
	slices.SortFunc(own, func(a, b *schema.Element) int { return xmltree.Compare(a.Source, b.Source) })
	hint := ""
	if len(own) > 0 {
		hint = ". Expected " + schema.Alternatives(len(own), func(i int) string { return schema.Quote(own[i].Name.Local) })
		hint += " in " + schema.Namespace(own[0].Name.Space)
	}
	r.report(n, " in %s %s%s", schema.Namespace(n.Space()), fault, hint)
}

func (r *run) reportAbstract(n *xmltree.Node, e *schema.Element) {
	if len(e.Substitutes) == 0 {
		r.report(n, " is abstract, and cannot be used")
		return
	}
	r.report(n, " is abstract: use %s", newNamer(n).elements(e.Substitutes))
}

// reportUnknown reports a child whose name is nowhere in its parent's content.
func (r *run) reportUnknown(parent *openElement, n *xmltree.Node) {
	for _, leaf := range parent.content.leaves {
		if e := leaf.particle.Element; e != nil && e.Name.Local == n.Local() {
			r.report(n, " is in %s, and must be in %s", schema.Namespace(n.Space()), schema.Namespace(e.Name.Space))
			parent.excused = append(parent.excused, leaf)
			return
		}
	}
	r.report(n, " is not allowed here in %s. %s", schema.Quote(n.Parent().QName()), r.expectation(parent, n))
}

// reportOrder reports a child that its parent may hold, but not after the one before it.
func (r *run) reportOrder(parent *openElement, n *xmltree.Node, leaf *term) {
	current := parent.state.leaves[len(parent.state.leaves)-1]
	common := leaf
	for !common.holds(current) {
		common = common.parent
	}
	other := newNamer(n).leaf
	once := !common.repeats && !common.inRepeatingGroup()
	switch {
	case current == parent.content.start:
		r.report(n, " cannot come first in %s. %s", schema.Quote(n.Parent().QName()), r.expectation(parent, n))
	case !common.isSequence() && once:
		r.report(n, " cannot be used together with %s", other(current))
	case leaf.first < current.first && once:
		r.report(n, " is out of order: its place is before %s", other(current))
	default:
		r.report(n, " is not allowed after %s. %s", other(current), r.expectation(parent, n))
	}
}

func (r *run) expectation(parent *openElement, n *xmltree.Node) string {
	leaves := r.expected(parent)
	if len(leaves) == 0 {
		return "No more elements are expected"
	}
	// Where many may come, the one that is spelt most like n is of most use.
	slices.SortStableFunc(leaves, func(a, b *term) int { return likeness(b, n.Local()) - likeness(a, n.Local()) })
	return "Expected " + newNamer(n).leaves(leaves)
}

// likeness is the number of letters with which a leaf's name starts like local, or
// 0 if they are too few to mean anything.
func likeness(leaf *term, local string) int {
	if leaf.particle.Element == nil {
		return 0
	}
	name := leaf.particle.Element.Name.Local
	same := 0
	for same < min(len(name), len(local)) && strings.EqualFold(name[same:same+1], local[same:same+1]) {
		same++
	}
	if same < 3 {
		return 0
	}
	return same
}

func (r *run) reportAttribute(a *xmltree.Node, t *schema.Type) {
	if len(t.Attributes) == 0 {
		r.report(a, ": it is not allowed")
		return
	}
	w := newNamer(a)
	r.report(a, ": it is not allowed. Expected %s", schema.Alternatives(len(t.Attributes), func(i int) string { return w.attribute(t.Attributes[i].Name) }))
}

func tooManyWays(n *xmltree.Node) error {
	return &saga.LimitError{
		Limit: fmt.Sprintf("the ways to count %s on line %d by nested minOccurs", schema.Quote(n.QName()), n.Line()),
		Max:   strconv.Itoa(maxWays),
	}
}
