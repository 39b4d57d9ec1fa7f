package xpath

import (
	"math"

	"github.com/waybill/waybill/transform/internal/datatype"
)

func numberFunction(name string) builtin {
	switch name {
	case "number":
		return builtin{most: 1, context: contextItem, build: func(c call) *code {
			arg := c.item(0)
			return itemCode(func(r *Run, f Focus) Item { return toDouble(arg(r, f)) })
		}}
	case "abs":
		return builtin{least: 1, most: 1, build: func(c call) *code {
			return mapItem(c.number(0), func(n Item) Item { return mapNumber(n, math.Abs, datatype.Decimal.Abs) })
		}}
	case "ceiling":
		return rounding(datatype.Ceiling, math.Ceil, 1)
	case "floor":
		return rounding(datatype.Floor, math.Floor, 1)
	case "round":
		return rounding(datatype.HalfUp, roundFloat, 2)
	case "round-half-to-even":
		return rounding(datatype.HalfEven, math.RoundToEven, 2)
	case "sum":
		return builtin{least: 1, most: 2, build: buildSum}
	case "avg":
		return builtin{least: 1, most: 1, build: buildAverage}
	case "min":
		return extreme(datatype.Less)
	case "max":
		return extreme(datatype.Greater)
	}
	return builtin{}
}

// number returns an argument of any numeric type, which is nil if it is empty.
func (c call) number(i int) func(*Run, Focus) Item {
	if c.compatible {
		return c.optional(i, datatype.TypeDouble)
	}
	arg, what := c.item(i), c.what(i)
	return func(r *Run, f Focus) Item {
		n := r.untypedAsNumber(arg(r, f))
		if n != nil && !datatype.TypeOf(n).IsNumber() {
			panic(mistyped("%s must be a number, but is %s", what, Describe(n)))
		}
		return n
	}
}

// mapNumber applies the function that suits n's type, and keeps the type.
func mapNumber(n Item, inexact func(float64) float64, exact func(datatype.Decimal) datatype.Decimal) Item {
	switch datatype.TypeOf(n) {
	case datatype.TypeDouble:
		return datatype.Double(inexact(datatype.ToFloat(n)))
	case datatype.TypeFloat:
		return datatype.Float(inexact(datatype.ToFloat(n)))
	case datatype.TypeInteger:
		return exact(datatype.ToDecimal(n)).Whole()
	}
	return exact(datatype.ToDecimal(n))
}

// roundFloat rounds to a whole number, and a half towards positive infinity.
func roundFloat(f float64) float64 {
	rounded := math.Floor(f)
	if f-rounded >= 0.5 {
		rounded++
	}
	return math.Copysign(rounded, f)
}

// rounding is a function that rounds one way. toWhole does so for a double and no
// places. A second argument, if it may have one, gives the places.
func rounding(way datatype.Rounding, toWhole func(float64) float64, mostArgs int) builtin {
	return builtin{least: 1, most: mostArgs, build: func(c call) *code {
		arg := c.number(0)
		precision := func(*Run, Focus) int { return 0 }
		if c.has(1) {
			precision = c.integer(1)
		}
		return itemCode(func(r *Run, f Focus) Item {
			n := arg(r, f)
			if n == nil {
				return nil
			}
			places := max(precision(r, f), -2*datatype.MaxDigits)
			exact := func(d datatype.Decimal) datatype.Decimal { return d.Round(places, way) }
			inexact := func(x float64) float64 {
				if places == 0 || !isFinite(x) {
					return toWhole(x)
				}
				return math.Copysign(exact(datatype.ExactDecimal(x)).Float64(), x)
			}
			return mapNumber(n, inexact, exact)
		})
	}}
}

func buildSum(c call) *code {
	items := c.items(0)
	zero := func(*Run, Focus) Item { return datatype.Integer(0) }
	if c.has(1) {
		zero = c.optional(1, datatype.TypeAnyAtomic)
	}
	return itemCode(func(r *Run, f Focus) Item {
		if s := items(r, f); len(s) > 0 {
			return c.sum(r, s)
		}
		return zero(r, f)
	})
}

func buildAverage(c call) *code {
	items := c.items(0)
	return itemCode(func(r *Run, f Focus) Item {
		s := items(r, f)
		if len(s) == 0 {
			return nil
		}
		return calculate(divide, c.sum(r, s), datatype.Integer(len(s)))
	})
}

func (c call) sum(r *Run, s Sequence) (total Item) {
	for _, item := range s {
		r.Tick()
		if c.compatible && isNode(item) {
			item = toDouble(item)
		}
		item = r.untypedAsNumber(item)
		switch t := datatype.TypeOf(item); {
		case !t.IsNumber() && !isAmount(t):
			panic(errorf("FORG0006", "%s() cannot add %s", c.text, Describe(item)))
		case total == nil:
			total = item
		default:
			total = calculate(add, total, item)
		}
	}
	return total
}

// extreme is min() or max(): the value that is so related to all others.
func extreme(wanted datatype.Order) builtin {
	return builtin{least: 1, most: 2, collates: true, build: func(c call) *code {
		items := c.items(0)
		return itemCode(func(r *Run, f Focus) (best Item) {
			common := datatype.NoType // what all numbers or all strings are promoted to
			for _, item := range items(r, f) {
				r.Tick()
				item = r.untypedAsNumber(item)
				if t := datatype.TypeOf(item); t == datatype.TypeDouble || t == datatype.TypeFloat || t == datatype.TypeString {
					common = max(common, t)
				}
				if best == nil {
					best = item
				}
				found := datatype.Compare(r.InZone(item), r.InZone(best), true)
				if found == 0 {
					panic(errorf("FORG0006", "%s() cannot compare %s with %s", c.text, Describe(item), Describe(best)))
				}
				if found == wanted || datatype.IsNaN(item) {
					best = item
				}
			}
			if common != datatype.NoType {
				return promote(best, common)
			}
			return best
		})
	}}
}
