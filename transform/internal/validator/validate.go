package validator

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/schema"
)

// maxProblems keeps a large document of nothing but errors from filling memory.
const maxProblems = 10_000

// A Problem is one way in which a document breaks a schema.
type Problem struct {
	Line int
	Text string
}

// Validate returns the problems of a document, by line. The error is the cause
// of ctx, or a [saga.LimitError].
func (v *Validator) Validate(ctx context.Context, doc *xmltree.Node) ([]Problem, error) {
	r, _ := v.runs.Get().(*run)
	if r == nil {
		r = &run{}
	}
	// Only the buffers pass from one run to the next. They hold nothing of a document.
	*r = run{Validator: v, ctx: ctx, nodes: doc.Tree().Nodes(), open: r.open[:0], matcher: r.matcher}
	defer func() {
		*r = run{open: r.open, matcher: r.matcher}
		v.runs.Put(r)
	}()
	r.root(doc.FirstElement())
	for r.goesOn() && len(r.open) > 0 {
		r.continueWith(&r.open[len(r.open)-1])
	}
	r.checkReferences()
	if r.err != nil {
		return nil, r.err
	}
	slices.SortStableFunc(r.problems[:min(len(r.problems), maxProblems)], func(a, b Problem) int { return cmp.Compare(a.Line, b.Line) })
	return r.problems, nil
}

// A run is the validation of one document.
type run struct {
	*Validator
	matcher
	ctx   context.Context
	nodes []xmltree.Node
	// open holds the elements whose children are being checked. It stands in for
	// recursion, so that the depth of a document is no danger.
	open []openElement

	problems []Problem
	err      error
	stopped  bool

	ids        map[string]*xmltree.Node
	references []reference
	identities
}

type openElement struct {
	index, next int32 // the places of the element, and of the child to check next
	declaration *schema.Element
	typ         *schema.Type
	content     *automaton
	state       state
	// excused are terms that have been reported, and are not to be missed again.
	excused []*term
}

// goesOn reports whether the run has neither stopped nor been cancelled.
func (r *run) goesOn() bool {
	if r.ctx.Err() != nil {
		r.stop(context.Cause(r.ctx))
	}
	return !r.stopped
}

func (r *run) stop(err error) {
	r.stopped = true
	r.err = cmp.Or(r.err, err)
}

// report notes a problem of an element or attribute. The text goes on from its name.
func (r *run) report(n *xmltree.Node, format string, args ...any) {
	if !r.goesOn() {
		return
	}
	subject := "Element " + schema.Quote(n.QName())
	if n.Kind() == xmltree.AttributeNode {
		subject = fmt.Sprintf("Element %s, attribute %s", schema.Quote(n.Parent().QName()), schema.Quote(n.QName()))
	}
	text := subject + fmt.Sprintf(format, args...) + "."
	if len(r.problems) == maxProblems {
		text = fmt.Sprintf("There are more errors from here on; only the first %d are listed.", maxProblems)
		r.stopped = true
	}
	r.problems = append(r.problems, Problem{n.Line(), text})
}

func (r *run) root(n *xmltree.Node) {
	declaration := r.schema.Elements[n.Name().Key]
	switch {
	case declaration == nil && !r.hasOwnType(n):
		r.reportRoot(n, "is not a root that the schema declares")
	case declaration != nil && !r.isRoot(declaration):
		r.reportRoot(n, "is only imported by the schema, so it cannot be the root")
	default:
		r.element(n, declaration)
	}
}

// isRoot reports whether e is one of the schema's own elements, or may stand for one.
func (r *run) isRoot(e *schema.Element) bool {
	for ; e != nil; e = e.Head {
		if r.schema.RootSpaces[e.Name.Space] {
			return true
		}
	}
	return false
}

// hasOwnType reports whether n has an xsi:type that is neither built in nor imported.
// If those made a root valid, a document could opt out of any schema, as by xs:anyType.
func (r *run) hasOwnType(n *xmltree.Node) bool {
	a := instanceAttribute(n, "type")
	if a == nil {
		return false
	}
	prefix, _, _ := datatype.SplitQName(datatype.TrimSpace(a.String()))
	space, _ := n.Resolve(prefix)
	return space != datatype.Namespace && r.schema.RootSpaces[space]
}

// continueWith checks the children of e up to the next element, or to the end.
func (r *run) continueWith(e *openElement) {
	n := &r.nodes[e.index]
	for e.next < n.End() {
		child := &r.nodes[e.next]
		e.next = child.End()
		switch child.Kind() {
		case xmltree.ElementNode:
			r.child(e, child)
			return
		case xmltree.TextNode:
			if !e.typ.Mixed {
				r.refuseText(n, e.typ, child.String())
			}
		}
	}
	if !e.content.complete(&e.state) {
		r.reportIncomplete(e)
	}
	r.closeScope(n, e.declaration)
	r.open = r.open[:len(r.open)-1]
}

func (r *run) refuseText(n *xmltree.Node, t *schema.Type, text string) {
	switch trimmed := datatype.TrimSpace(text); {
	case trimmed != "" && t.Content != nil:
		r.report(n, " may hold only elements, not the text %s", schema.Quote(trimmed))
	case trimmed != "":
		r.report(n, " must be empty, and holds the text %s", schema.Quote(trimmed))
	case t.Content == nil && n.FirstElement() == nil:
		r.report(n, " must be empty, without even white space")
	}
}

// child matches n to its parent's content, and starts to check it.
func (r *run) child(parent *openElement, n *xmltree.Node) {
	found := r.match(parent.content, &parent.state, n.Name())
	if found.leaf == nil {
		found = r.resume(parent, n)
	}
	if len(parent.state.leaves) > maxWays {
		r.stop(tooManyWays(n))
	}
	if r.stopped || found.leaf == nil {
		return
	}
	if found.element != nil {
		r.element(n, found.element)
		return
	}
	declaration := r.schema.Elements[n.Name().Key]
	switch process := found.leaf.particle.Wildcard.Process; {
	case process == schema.Skip:
	case process == schema.Strict && declaration == nil && instanceAttribute(n, "type") == nil:
		r.report(n, " is not declared in %s, and only declared elements are allowed here", schema.Namespace(n.Space()))
	default:
		r.element(n, declaration)
	}
}

// push opens n, so that its children are checked next.
func (r *run) push(n *xmltree.Node, declaration *schema.Element, t *schema.Type) {
	r.open = slices.Grow(r.open, 1)[:len(r.open)+1]
	e := &r.open[len(r.open)-1]
	e.index = n.Index()
	e.next = n.Content()
	e.declaration = declaration
	e.typ = t
	e.content = r.types[t.Index].content
	e.excused = nil
	e.content.begin(&e.state)
}
