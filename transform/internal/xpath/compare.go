package xpath

import (
	"cmp"
	"strings"

	"github.com/waybill/waybill/transform/internal/datatype"
)

// A comparator is the set of ways for two values to relate for which it is true.
type comparator datatype.Order

func comparatorNamed(word string) comparator {
	switch word {
	case "=", "eq", "is":
		return comparator(datatype.Equal)
	case "!=", "ne":
		return comparator(datatype.Less | datatype.Greater | datatype.Unordered)
	case "<", "lt", "<<":
		return comparator(datatype.Less)
	case "<=", "le":
		return comparator(datatype.Less | datatype.Equal)
	case ">", "gt", ">>":
		return comparator(datatype.Greater)
	}
	return comparator(datatype.Greater | datatype.Equal)
}

func (c comparator) accepts(found datatype.Order) bool { return datatype.Order(c)&found != 0 }

// isOrdering reports whether c tells less from greater.
func (c comparator) isOrdering() bool { return c.accepts(datatype.Less) != c.accepts(datatype.Greater) }

func compareTexts(a, b string) datatype.Order { return datatype.OrderOf(strings.Compare(a, b)) }

// relate is [datatype.Compare] for items that may be nodes.
func relate(a, b Item, ordering bool) datatype.Order {
	if atomType(a).IsText() && atomType(b).IsText() {
		return compareTexts(a.String(), b.String())
	}
	return datatype.Compare(Atomize(a), Atomize(b), ordering)
}

// holds is a value comparison.
func (c comparator) holds(r *Run, a, b Item) bool {
	found := relate(r.InZone(a), r.InZone(b), c.isOrdering())
	if found == 0 {
		panic(mistyped("cannot compare %s with %s", Describe(a), Describe(b)))
	}
	return c.accepts(found)
}

// holdsLoosely is a general comparison of two items, in which an untyped one
// takes its type from the other.
func (c comparator) holdsLoosely(r *Run, a, b Item) bool {
	switch ta, tb := atomType(a), atomType(b); {
	case ta <= datatype.TypeString && tb <= datatype.TypeString:
		return c.accepts(compareTexts(a.String(), b.String()))
	case ta.IsNumber() && tb.IsNumber():
		return c.accepts(datatype.CompareNumbers(a, b))
	case ta == datatype.TypeUntyped:
		a = r.untypedAs(a, tb)
	case tb == datatype.TypeUntyped:
		b = r.untypedAs(b, ta)
	}
	return c.holds(r, a, b)
}

// untypedAs converts an untyped item, so that it compares with a value of the type.
func (r *Run) untypedAs(item Item, t datatype.Type) Item {
	if t.IsNumber() {
		return r.untypedAsNumber(item)
	}
	return cast(item, t)
}

// holdsCompatibly is holdsLoosely in XPath 1.0 compatibility mode.
func (c comparator) holdsCompatibly(r *Run, a, b Item) bool {
	switch ta, tb := atomType(a), atomType(b); {
	case ta.IsNumber() || tb.IsNumber() || c.isOrdering() && max(ta, tb) <= datatype.TypeBoolean:
		return c.accepts(datatype.CompareFloats(Number(a), Number(b)))
	case ta == datatype.TypeString || tb == datatype.TypeString:
		return c.accepts(compareTexts(a.String(), b.String()))
	}
	return c.holdsLoosely(r, a, b)
}

func compileGeneralComparison(t *term) *code {
	op, left, right := comparatorNamed(t.text), t.args[0].code, t.args[1].code
	holds, compatible := op.holdsLoosely, t.compatible
	if compatible {
		holds = op.holdsCompatibly
	}
	if left.str != nil && right.str != nil && (!compatible || !op.isOrdering()) {
		return boolCode(func(r *Run, f Focus) bool { return op.accepts(compareTexts(left.str(r, f), right.str(r, f))) })
	}
	return boolCode(func(r *Run, f Focus) bool {
		as := left.eval(r, f)
		if len(as) == 0 && !compatible {
			return false
		}
		bs := right.eval(r, f)
		if compatible && (as.isBoolean() || bs.isBoolean()) {
			return op.holds(r, datatype.Boolean(as.Truth()), datatype.Boolean(bs.Truth()))
		}
		for _, a := range as {
			for _, b := range bs {
				r.Tick()
				if holds(r, a, b) {
					return true
				}
			}
		}
		return false
	})
}

func (s Sequence) isBoolean() bool {
	return len(s) == 1 && datatype.TypeOf(s[0]) == datatype.TypeBoolean
}

func compileValueComparison(t *term) *code {
	op := comparatorNamed(t.text)
	return compileSingleComparison(t, op.holds)
}

func compileNodeComparison(t *term) *code {
	op := comparatorNamed(t.text)
	return compileSingleComparison(t, func(r *Run, a, b Item) bool {
		if !isNode(a) || !isNode(b) {
			panic(errorf("XPTY0004", "%q compares nodes, not %s and %s", t.text, Describe(a), Describe(b)))
		}
		return op.accepts(datatype.OrderOf(cmp.Compare(r.order(a, b), 0)))
	})
}

func compileSingleComparison(t *term, holds func(r *Run, a, b Item) bool) *code {
	what := "an operand of " + datatype.Quote(t.text)
	left, right := singleOperand(t.args[0], false, what), singleOperand(t.args[1], false, what)
	return itemCode(func(r *Run, f Focus) Item {
		a, b := left(r, f), right(r, f)
		if a == nil || b == nil {
			return nil
		}
		return datatype.Boolean(holds(r, a, b))
	})
}
