package xpath

import (
	"encoding/xml"
	"slices"
	"strings"

	"github.com/waybill/waybill/transform/internal/datatype"
)

// A parser reads one expression. It builds terms through its program, which
// simplifies, shares and compiles each as it is made.
type parser struct {
	*Program
	scope  *Scope
	static *Static
	frame  *Frame
	source string
	tokens []token
	depth  int
	asked  []Name // the names that are tested for; nil if no one needs them
}

func (s *Scope) parser(source string, f *Frame) *parser {
	if s.static.Collation != "" {
		checkCollation(s.static.Collation, "")
	}
	return &parser{Program: s.program, scope: s, static: s.static, frame: f, source: source, tokens: lex(source)}
}

func (s *Scope) parse(source string, f *Frame) *term { return s.parser(source, f).whole() }

// whole reads an expression that nothing follows.
func (p *parser) whole() *term {
	t := p.expression()
	p.expectEnd("an operator")
	return t
}

func (p *parser) expectEnd(otherwise string) {
	if p.peek(0).kind != endToken {
		panic(p.expected(otherwise))
	}
}

// operator returns a term whose meaning differs in compatibility mode.
func (p *parser) operator(op operation, text string, args ...*term) *term {
	return p.intern(term{op: op, text: text, args: args, compatible: p.static.Compatible})
}

func (p *parser) peek(ahead int) token { return p.tokens[min(ahead, len(p.tokens)-1)] }

func (p *parser) next() token {
	t := p.tokens[0]
	if t.kind != endToken {
		p.tokens = p.tokens[1:]
	}
	return t
}

// at reports whether the next tokens are these keywords and symbols.
func (p *parser) at(words ...string) bool {
	for i, word := range words {
		if t := p.peek(i); t.text != word || t.kind == stringToken {
			return false
		}
	}
	return true
}

func (p *parser) accept(words ...string) bool {
	if !p.at(words...) {
		return false
	}
	p.tokens = p.tokens[len(words):]
	return true
}

// acceptAny takes the next token if it is one of words, and returns it or "".
func (p *parser) acceptAny(words ...string) string {
	if t := p.peek(0); t.kind != stringToken && slices.Contains(words, t.text) {
		return p.next().text
	}
	return ""
}

func (p *parser) expect(word string) {
	if !p.accept(word) {
		panic(p.expected(datatype.Quote(word)))
	}
}

func (p *parser) expected(what string) abort {
	return syntaxError(p.source, p.peek(0).offset, "expected %s, found %s", what, p.peek(0))
}

// qname reads a name. space is its namespace if it has no prefix.
func (p *parser) qname(space string) xml.Name {
	if t := p.peek(0); t.kind != nameToken || strings.Contains(t.text, "*") {
		panic(p.expected("a name"))
	}
	return p.static.expand(p.next().text, space)
}

func (p *parser) expression() *term {
	items := []*term{p.single()}
	for p.accept(",") {
		items = append(items, p.single())
	}
	return p.sequence(items)
}

func (p *parser) enter() {
	if p.depth++; p.depth > maxNesting {
		panic(tooDeep())
	}
}

func (p *parser) single() *term {
	p.enter()
	defer func() { p.depth-- }()
	switch {
	case p.at("for", "$"):
		return p.bindings(opFor, "return")
	case p.at("some", "$"):
		return p.bindings(opSome, "satisfies")
	case p.at("every", "$"):
		return p.bindings(opEvery, "satisfies")
	case p.at("let", "$"):
		return p.bindings(opLet, "return")
	case p.accept("if", "("):
		condition := p.condition(p.expression())
		p.expect(")")
		p.expect("then")
		then := p.single()
		p.expect("else")
		return p.node(opIf, "", condition, then, p.single())
	}
	return p.logic(opOr, "or", func() *term { return p.logic(opAnd, "and", p.comparison) })
}

// bindings reads a keyword or comma, one binding, and all that is in its scope.
func (p *parser) bindings(op operation, closing string) *term {
	p.enter()
	p.next()
	p.expect("$")
	name := p.qname("")
	if op == opLet {
		p.expect(":=")
	} else {
		p.expect("in")
	}
	domain := p.single()
	mark := p.frame.Mark()
	slot := p.frame.Bind(name)
	var body *term
	if p.at(",") {
		body = p.bindings(op, closing)
	} else {
		p.expect(closing)
		body = p.single()
	}
	if op == opSome || op == opEvery {
		body = p.condition(body)
	}
	p.frame.Release(mark)
	p.depth--
	return p.intern(term{op: op, number: slot, args: []*term{domain, body}})
}

func (p *parser) logic(op operation, word string, operand func() *term) *term {
	first := operand()
	if !p.at(word) {
		return first
	}
	operands := []*term{p.condition(first)}
	for p.accept(word) {
		operands = append(operands, p.condition(operand()))
	}
	return p.node(op, "", operands...)
}

func (p *parser) comparison() *term {
	left := p.concatenation()
	if p.static.Compatible && !p.StandardNumbers {
		if chained := p.comparisonChain(left); chained != left {
			return chained
		}
	}
	if word := p.acceptAny("=", "!=", "<", "<=", ">", ">="); word != "" {
		return p.operator(opGeneralComparison, word, left, p.concatenation())
	}
	if word := p.acceptAny("eq", "ne", "lt", "le", "gt", "ge"); word != "" {
		return p.node(opValueComparison, word, left, p.concatenation())
	}
	if word := p.acceptAny("is", "<<", ">>"); word != "" {
		return p.node(opNodeComparison, word, left, p.concatenation())
	}
	return left
}

// comparisonChain reads on from left by XPath 1.0's grammar, which has a < b = c.
func (p *parser) comparisonChain(left *term) *term {
	ordering := func(t *term) *term {
		return p.chainFrom(t, opGeneralComparison, p.concatenation, "<", "<=", ">", ">=")
	}
	return p.chainFrom(ordering(left), opGeneralComparison, func() *term { return ordering(p.concatenation()) }, "=", "!=")
}

func (p *parser) concatenation() *term {
	parts := []*term{p.span()}
	for p.accept("||") {
		parts = append(parts, p.span())
	}
	if len(parts) == 1 {
		return parts[0]
	}
	return p.call(p.static, "concat", parts...)
}

func (p *parser) span() *term {
	left := p.additive()
	if p.accept("to") {
		return p.operator(opRange, "", left, p.additive())
	}
	return left
}

func (p *parser) chain(op operation, operand func() *term, words ...string) *term {
	return p.chainFrom(operand(), op, operand, words...)
}

func (p *parser) chainFrom(left *term, op operation, operand func() *term, words ...string) *term {
	for word := p.acceptAny(words...); word != ""; word = p.acceptAny(words...) {
		left = p.operator(op, word, left, operand())
	}
	return left
}

func (p *parser) additive() *term { return p.chain(opArithmetic, p.multiplicative, "+", "-") }

func (p *parser) multiplicative() *term {
	return p.chain(opArithmetic, p.union, "*", "div", "idiv", "mod")
}

func (p *parser) union() *term        { return p.chain(opUnion, p.intersection, "|", "union") }
func (p *parser) intersection() *term { return p.chain(opIntersect, p.typed, "intersect", "except") }

func (p *parser) typed() *term {
	t := p.unary()
	if p.accept("cast", "as") {
		t = p.typeTerm(opCast, t, p.singleType())
	}
	if p.accept("castable", "as") {
		t = p.typeTerm(opCastable, t, p.singleType())
	}
	if p.accept("treat", "as") {
		t = p.typeTerm(opTreat, t, p.sequenceType())
	}
	if p.accept("instance", "of") {
		t = p.typeTerm(opInstance, t, p.sequenceType())
	}
	return t
}

func (p *parser) unary() *term {
	signed, negative := false, false
	for sign := p.acceptAny("+", "-"); sign != ""; sign = p.acceptAny("+", "-") {
		signed, negative = true, negative != (sign == "-")
	}
	switch t := p.chain(opMap, p.pathExpression, "!"); {
	case negative:
		return p.operator(opSign, "-", t)
	case signed:
		return p.operator(opSign, "+", t)
	default:
		return t
	}
}
