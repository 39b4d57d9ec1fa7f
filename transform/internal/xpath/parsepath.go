package xpath

import (
	"encoding/xml"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/internal/datatype"
)

// atLoneSlash reports whether the next token is a "/" that no step follows.
func (p *parser) atLoneSlash() bool {
	after := p.peek(1)
	startsStep := slices.Contains([]string{"*", "@", ".", "..", "(", "$"}, after.text)
	return p.at("/") && (after.kind == endToken || after.kind == symbolToken && !startsStep)
}

func (p *parser) pathExpression() *term {
	var t *term
	switch {
	case p.atLoneSlash():
		p.next()
		return p.node(opRoot, "")
	case p.at("/") || p.at("//"):
		t = p.node(opRoot, "")
	default:
		t = p.stepExpression()
	}
	for slash := p.acceptAny("/", "//"); slash != ""; slash = p.acceptAny("/", "//") {
		if slash == "//" {
			t = p.path(t, p.step(descendantOrSelfAxis, nodeTest{}))
		}
		t = p.path(t, p.stepExpression())
	}
	return t
}

func (p *parser) stepExpression() *term {
	var t *term
	backwards := false
	switch next := p.peek(0); {
	case p.accept(".."):
		t = p.step(parentAxis, nodeTest{})
	case p.accept("@"):
		t = p.step(attributeAxis, p.nodeTest(xmltree.AttributeNode))
	case next.kind == nameToken && p.at(next.text, "::"):
		axis := p.axis()
		t, backwards = p.step(axis, p.nodeTest(axis.principal())), axis.isReverse()
	case p.at("*") || next.kind == nameToken && (!p.at(next.text, "(") || isKindTest(next.text)):
		if test := p.nodeTest(xmltree.ElementNode); test.kind == xmltree.AttributeNode {
			t = p.step(attributeAxis, test)
		} else {
			t = p.step(childAxis, test)
		}
	default:
		t = p.primary()
	}
	for p.accept("[") {
		t = p.filter(t, p.condition(p.expression()), backwards)
		p.expect("]")
	}
	return t
}

func (p *parser) axis() axis {
	a, ok := axisNamed(p.peek(0).text)
	if !ok {
		panic(p.expected("an axis"))
	}
	p.tokens = p.tokens[2:]
	return a
}

func (p *parser) primary() *term {
	switch t := p.peek(0); {
	case t.kind == stringToken:
		return p.literal(datatype.String(p.next().text))
	case t.kind == numberToken && strings.ContainsAny(t.text, "eE"):
		return p.literal(must(datatype.Parse(p.next().text, datatype.TypeDouble)))
	case t.kind == numberToken && strings.Contains(t.text, "."):
		return p.literal(must(datatype.Parse(p.next().text, datatype.TypeDecimal)))
	case t.kind == numberToken:
		return p.literal(must(datatype.Parse(p.next().text, datatype.TypeInteger)))
	case t.kind == nameToken:
		return p.functionCall()
	case p.accept("."):
		return p.node(opContext, "")
	case p.accept("$"):
		return p.variable()
	case p.accept("(", ")"):
		return p.literal()
	case p.accept("("):
		inner := p.expression()
		p.expect(")")
		return inner
	}
	panic(p.expected("an expression"))
}

func (p *parser) variable() *term {
	written := p.peek(0).text
	name := p.qname("")
	for _, local := range slices.Backward(p.frame.visible) {
		if local.name == name {
			return p.intern(term{op: opLocal, number: local.slot})
		}
	}
	for s := p.scope; s != nil; s = s.outer {
		if v := s.variables[name]; v != nil {
			return p.reference(v)
		}
	}
	if !p.scope.hostVariables {
		panic(errorf("XPST0008", "the variable $%s is not defined", written))
	}
	return p.node(opHostVariable, written)
}

func (p *parser) functionCall() *term {
	written := p.peek(0).text
	name := p.qname(FunctionNamespace)
	p.expect("(")
	var args []*term
	for !p.accept(")") {
		if len(args) > 0 && !p.accept(",") {
			panic(p.expected(`"," or ")"`))
		}
		args = append(args, p.single())
	}
	if fn := p.hostFunction(name, written, args); fn != nil {
		return p.hostCall(fn, args)
	}
	switch {
	case name.Space == FunctionNamespace && (name.Local == "not" || name.Local == "boolean") && len(args) == 1:
		return p.call(p.static, name.Local, p.condition(args[0]))
	case name.Space == FunctionNamespace:
		return p.call(p.static, name.Local, args...)
	case hasValues(atomicType(name)) && len(args) == 1:
		return p.typeTerm(opCast, args[0], SequenceType{atomic: atomicType(name), optional: true})
	}
	panic(errorf("XPST0017", "there is no function %s with %d arguments", written, len(args)))
}

func (p *parser) hostFunction(name xml.Name, written string, args []*term) *Function {
	if p.Functions == nil {
		return nil
	}
	c := Call{Name: name, Written: written, Scope: p.scope}
	for _, arg := range args {
		c.Args = append(c.Args, p.scope.expr("", arg))
	}
	return must(p.Functions(c))
}

func (p *parser) typeTerm(op operation, arg *term, typ SequenceType) *term {
	t := term{op: op, text: typ.String(), typ: &typ, args: []*term{arg}}
	if typ.node != nil {
		t.text += typ.node.key()
	}
	if typ.atomic == datatype.TypeQName {
		t.static = p.static
	}
	return p.intern(t)
}
