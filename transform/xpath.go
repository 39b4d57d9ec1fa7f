package transform

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/plugin"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// An Expr is an XPath 2.0 expression over a message. It is a [Matcher], a
// [Splitter], a [Keyer] and a [Validator], and is safe for concurrent use.
//
// It sees JSON as [JSONToXML] converts it, and the saga's variables as $name.
// Reading a variable that is not set is an error. An expression that reads only
// variables works on any message. current-dateTime() is the scope's Time.
type Expr struct {
	source     string
	namespaces map[string]string
	compiled   *xpath.Expr
	err        error
}

// XPath compiles an expression. namespaces binds its prefixes, beside xml, xs
// and fn, and may be nil. A name without a prefix is in no namespace, unless
// namespaces binds "". A mistake is reported by [Expr.Validate], and so when an
// engine is built, and by every use.
//
// An expression that reads only variables works on any message. Any other needs XML or
// JSON, with one exception: as a matcher, it sees a document without nodes if the body
// is empty or its content type claims neither format. So an entry for XML can stand
// beside one for EDI.
//
// # Namespaces
//
// A name in the wrong namespace must not pass for an absent one. So a key or a split
// fails with [saga.ErrInvalid] if it finds nothing, but would with namespaces ignored.
// A condition or a computed value fails likewise if that would change its result, but
// only for names in no namespace, since a prefix may be there to tell versions apart.
// Outside a step a false condition never fails, so that entries can differ by namespace.
// To insist on a namespace, write *:Line[namespace-uri() = 'urn:shop'].
//
// # The language
//
// This is XPath 2.0 without schema awareness, as in stylesheets and Schematron rules.
// From XPath 3 it has ||, !, let, path(), round with places, string-join of any values
// and without a separator, and (?:…) and the flag q in regular expressions. It lacks
// collection(), schema-element(), schema-attribute(), and collations other than by code
// point. doc() works only in stylesheets and rules.
//
// It departs from the standard in two ways. Text in a document or variable is computed
// with as a decimal, not a double, unless it has an exponent or goes through number().
// And wherever a path that ends in a name is a condition, JSON's false and null do not
// count as found; exists() does count them.
//
// Integers and decimals are exact, and a quotient has at least 18 places. Times are
// kept to the nanosecond. id() goes by xml:id, and by the IDs that the document's own
// DOCTYPE declares.
//
// # Limits
//
// An expression may nest 1,000 deep. It may build numbers of 2,000 digits, sequences of
// 5,000,000 items and strings of 256 MiB. Regular expressions match in linear time,
// except those with back-references or counts above 1,000. Those fail after 10 million
// steps, and 50 more for each byte of text.
func XPath(expr string, namespaces map[string]string) *Expr {
	e := &Expr{source: expr, namespaces: maps.Clone(namespaces)}
	e.compiled, e.err = dialect().Compile(expr, e.namespaces)
	return e
}

func dialect() xpath.Dialect { return xpath.Dialect{ExactNumbers: true, IsFalse: isFalseOrNull} }

// isFalseOrNull reports whether n is marked as JSON's false or null.
func isFalseOrNull(n *xmltree.Node) bool {
	if n.Kind() != xmltree.ElementNode {
		return false
	}
	for mark := range n.Attributes() {
		if mark.Space() != document.Namespace || mark.Local() != "type" {
			continue
		}
		if mark.String() == "boolean" {
			text := strings.Trim(n.String(), xmltree.Space)
			return text == "false" || text == "0"
		}
		return mark.String() == "null"
	}
	return false
}

// String returns the expression as it was written.
func (e *Expr) String() string { return e.source }

// Validate reports an expression that does not compile or has an unbound prefix.
func (e *Expr) Validate() error {
	switch {
	case e != nil && e.err != nil:
		return e.fail(e.err)
	case e == nil || e.compiled == nil:
		return fmt.Errorf("the XPath expression %w", plugin.ErrNil)
	}
	return nil
}

func (e *Expr) fail(err error) error {
	return saga.Permanent(fmt.Errorf("XPath %q: %w", e.source, err))
}

// Match returns the expression's boolean value: a path is true if it finds a
// node other than JSON's false or null. A body that is empty, or that neither looks
// like XML or JSON nor has such a content type, counts as a document without nodes.
func (e *Expr) Match(ctx context.Context, s *saga.Scope, m saga.Message) (bool, error) {
	v, err := e.evaluateOn(ctx, s, func() (*xmltree.Node, error) { return treeOrEmpty(s, m) })
	if err != nil {
		return false, err
	}
	ok, err := e.compiled.Bool(v.found)
	if err != nil {
		return false, e.fail(err)
	}
	if inStep := s != nil && s.Step != ""; !ok && !inStep {
		// An entry is being chosen. Another may take the message, and if none does it is refused.
		return false, nil
	}
	if err := e.checkCondition(ctx, v, ok); err != nil {
		return false, err
	}
	return ok, nil
}

// treeOrEmpty gives a document without nodes for a body that is neither XML nor JSON.
func treeOrEmpty(s *saga.Scope, m saga.Message) (*xmltree.Node, error) {
	claimed := claims(m, "xml") || claims(m, "json")
	if len(m.Body) > 0 && (claimed || document.Sniff(m.Body) != document.Other) {
		return document.ReadTree(s, m)
	}
	var empty xmltree.Builder
	empty.StartDocument()
	return empty.Finish(), nil
}

// Key returns the string value of the first match, or "" if there is none.
func (e *Expr) Key(ctx context.Context, s *saga.Scope, m saga.Message) (string, error) {
	found, err := e.find(ctx, s, m)
	if err != nil || len(found) == 0 {
		return "", err
	}
	return strings.Clone(found[0].String()), nil
}

// Split returns a copy of m for each match. An element becomes an XML document
// that declares the namespaces it inherits, and anything else plain text. More
// than Limits.Items matches are refused, and so are items that together outgrow
// the message by more than Limits.MessageBytes.
func (e *Expr) Split(ctx context.Context, s *saga.Scope, m saga.Message) ([]saga.Message, error) {
	found, err := e.find(ctx, s, m)
	if err != nil {
		return nil, err
	}
	l := document.Limits(s)
	if len(found) > l.Items {
		return nil, tooManyItems(l)
	}
	items := make([]saga.Message, len(found))
	growth := -len(m.Body)
	for i, item := range found {
		if n, ok := item.(*xmltree.Node); ok && (n.Kind() == xmltree.ElementNode || n.Kind() == xmltree.DocumentNode) {
			items[i] = m.WithBody(document.XMLType, xmltree.Append(nil, n))
		} else {
			items[i] = m.WithBody("text/plain; charset=utf-8", []byte(item.String()))
		}
		if growth += len(items[i].Body); growth > l.MessageBytes {
			return nil, document.TooLarge(l)
		}
	}
	return items, nil
}

// find returns the matches of a key or a split.
func (e *Expr) find(ctx context.Context, s *saga.Scope, m saga.Message) (xpath.Sequence, error) {
	v, err := e.evaluate(ctx, s, m)
	if err != nil {
		return nil, err
	}
	if err := e.checkValue(ctx, v); err != nil {
		return nil, err
	}
	return v.found, nil
}

// An evaluation is what an expression found, and what it was given.
type evaluation struct {
	found  xpath.Sequence
	tree   *xmltree.Node // nil if the body was not read
	inputs xpath.Inputs
}

func (v evaluation) foundNodes() bool {
	if len(v.found) == 0 {
		return false
	}
	_, ok := v.found[0].(*xmltree.Node)
	return ok
}

func (e *Expr) evaluate(ctx context.Context, s *saga.Scope, m saga.Message) (evaluation, error) {
	return e.evaluateOn(ctx, s, func() (*xmltree.Node, error) { return document.ReadTree(s, m) })
}

// evaluateOn calls read only if the expression can look at the document.
func (e *Expr) evaluateOn(ctx context.Context, s *saga.Scope, read func() (*xmltree.Node, error)) (evaluation, error) {
	if err := e.Validate(); err != nil {
		return evaluation{}, err
	}
	var in xpath.Inputs
	if s != nil {
		in = xpath.Inputs{Var: s.Var, Now: s.Time}
	}
	if in.Now.IsZero() {
		in.Now = time.Now() // so that a second evaluation sees the same
	}
	// A body that cannot be read matters only if the expression asks for it.
	var tree *xmltree.Node
	var unreadable error
	if e.compiled.ReadsContext() {
		tree, unreadable = read()
	}
	found, err := e.compiled.Evaluate(ctx, tree, &in)
	failure, ok := errors.AsType[*xpath.Error](err)
	const noContext = "XPDY0002"
	switch {
	case !ok:
		return evaluation{found, tree, in}, err
	case unreadable != nil && failure.Code == noContext:
		return evaluation{}, unreadable
	}
	return evaluation{}, e.fail(err)
}
