package xpath

import (
	"slices"

	"github.com/waybill/waybill/transform/internal/datatype"
)

// A Dialect says where expressions depart from the standard. The zero value is the
// standard.
type Dialect struct {
	// ExactNumbers reads untyped text as a decimal where the standard reads it as a
	// double: in arithmetic, in functions of numbers, and beside a number in a
	// comparison. Text that only a double can hold, such as 1e3, stays a double.
	ExactNumbers bool
	// IsFalse, if set, tells the nodes that a condition does not count. It applies
	// only to a path that ends in a name, since a[. = 'false'] asks for such a node.
	IsFalse func(*Node) bool
	// AnySpace lists the names that match in every namespace.
	AnySpace []Name
}

// Compile is [Compile] in the dialect.
func (d Dialect) Compile(source string, namespaces map[string]string) (e *Expr, err error) {
	defer Catch(&err)
	program := NewProgram()
	program.dialect = d
	defer program.Seal()
	scope := program.Scope(namespaces)
	scope.hostVariables = true

	var f Frame
	p := scope.parser(source, &f)
	p.asked = []Name{}
	t := p.whole()
	e = scope.standalone(source, t, &f)
	e.names = p.asked
	e.skipsFalse = program.skipsFalse(t)
	return e, nil
}

// untypedAsNumber atomizes item, which may be nil, for arithmetic.
func (r *Run) untypedAsNumber(item Item) Item {
	if item == nil || atomType(item) != datatype.TypeUntyped {
		return Atomize(item)
	}
	if r.program.dialect.ExactNumbers {
		if exact, err := tryCast(item, datatype.TypeDecimal); err == nil {
			return exact
		}
	}
	return cast(item, datatype.TypeDouble)
}

// Bool returns the boolean value of what e has evaluated to, or an error if it has none.
func (e *Expr) Bool(value Sequence) (bool, error) {
	if e.skipsFalse {
		return slices.ContainsFunc(value, e.program.dialect.counts), nil
	}
	return value.Bool()
}

func (d Dialect) counts(item Item) bool {
	n, ok := item.(*Node)
	return !ok || !d.IsFalse(n)
}

// skipsFalse reports whether t, as a condition, leaves out the dialect's false nodes.
func (p *Program) skipsFalse(t *term) bool { return p.dialect.IsFalse != nil && t.endsInName() }

// condition returns the term for t in a place where its boolean value is taken.
func (p *Program) condition(t *term) *term {
	if !p.skipsFalse(t) {
		return t
	}
	anyCounts := &Function{Pure: true, Call: func(r *Run, _ Focus, args []Sequence) Sequence {
		return r.One(datatype.Boolean(slices.ContainsFunc(args[0], p.dialect.counts)))
	}}
	// boolean() tells a filter that the value is no position, so that it can use the index.
	return p.call(&Static{}, "boolean", p.hostCall(anyCounts, []*term{t}))
}

// endsInName reports whether t is a path that picks its nodes by name and position alone.
func (t *term) endsInName() bool {
	switch t.op {
	case opStep:
		return t.test.local != ""
	case opPath:
		return t.args[1].endsInName()
	case opFilter:
		return t.args[1].op == opLiteral && t.args[0].endsInName()
	case opUnion:
		return t.args[0].endsInName() && t.args[1].endsInName()
	}
	return false
}
