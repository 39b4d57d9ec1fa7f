package xpath

import (
	"math"
	"slices"

	"github.com/waybill/waybill/transform/internal/datatype"
)

type operator uint8

const (
	add operator = iota
	subtract
	multiply
	divide
	divideWhole
	modulo
)

func operatorNames() []string      { return []string{"+", "-", "*", "div", "idiv", "mod"} }
func (op operator) String() string { return operatorNames()[op] }

func compileArithmetic(t *term) *code {
	op := operator(slices.Index(operatorNames(), t.text))
	left, convert := arithmeticOperand(t, 0), (*Run).untypedAsNumber
	if t.compatible {
		convert = compatibleOperand
	}
	var ifEmpty Item
	if t.compatible {
		ifEmpty = datatype.Double(math.NaN())
	}
	if t.op == opSign {
		return itemCode(func(r *Run, f Focus) Item {
			switch n := convert(r, left(r, f)); {
			case n == nil:
				return ifEmpty
			case !datatype.TypeOf(n).IsNumber():
				panic(mistyped("a sign cannot stand before %s", Describe(n)))
			case op == subtract:
				return calculate(multiply, n, datatype.Integer(-1))
			default:
				return n
			}
		})
	}
	right := arithmeticOperand(t, 1)
	return itemCode(func(r *Run, f Focus) Item {
		a, b := left(r, f), right(r, f)
		if a == nil || b == nil {
			return ifEmpty
		}
		if op == subtract && isPoint(datatype.TypeOf(b)) {
			a, b = r.InZone(a), r.InZone(b)
		}
		return calculate(op, convert(r, a), convert(r, b))
	})
}

func arithmeticOperand(t *term, i int) func(*Run, Focus) Item {
	return singleOperand(t.args[i], t.compatible, "an operand of "+datatype.Quote(t.text))
}

// compatibleOperand makes a double of all that XPath 1.0 has. item may be nil.
func compatibleOperand(_ *Run, item Item) Item {
	if item == nil || datatype.TypeOf(item) > datatype.TypeDouble {
		return item
	}
	return toDouble(item)
}

func calculate(op operator, a, b Item) Item {
	ta, tb := datatype.TypeOf(a), datatype.TypeOf(b)
	if !ta.IsNumber() || !tb.IsNumber() {
		return calculateTime(op, a, b)
	}
	wider := max(ta, tb)
	switch wider {
	case datatype.TypeDouble:
		return calculateDoubles(op, datatype.ToFloat(a), datatype.ToFloat(b))
	case datatype.TypeFloat:
		return calculateFloats(op, cast(a, wider), cast(b, wider))
	}
	d := calculateDecimals(op, datatype.ToDecimal(a), datatype.ToDecimal(b))
	if op == divideWhole || wider == datatype.TypeInteger && op != divide {
		return d.Whole()
	}
	return d
}

func divisionByZero() abort { return errorf("FOAR0001", "division by zero") }

func calculateDecimals(op operator, x, y datatype.Decimal) (d datatype.Decimal) {
	if op >= divide && y.Sign() == 0 {
		panic(divisionByZero())
	}
	switch op {
	case add:
		return x.Add(y)
	case subtract:
		return x.Sub(y)
	case multiply:
		d = x.Mul(y)
	case divide:
		d = x.Div(y)
	case divideWhole:
		d, _ = x.QuoRem(y)
	default:
		_, d = x.QuoRem(y)
	}
	if d.Size() > datatype.MaxDigits {
		Abort(datatype.TooManyDigits())
	}
	return d
}

// calculateFloats works in doubles. They have more than twice the digits, so
// rounding again gives the nearest float.
func calculateFloats(op operator, a, b Item) Item {
	x, y := datatype.ToFloat(a), datatype.ToFloat(b)
	if op == divideWhole {
		return wholeQuotient(x, y, float64(float32(x/y)))
	}
	return cast(calculateDoubles(op, x, y), datatype.TypeFloat)
}

func calculateDoubles(op operator, x, y float64) Item {
	switch op {
	case add:
		return datatype.Double(x + y)
	case subtract:
		return datatype.Double(x - y)
	case multiply:
		return datatype.Double(x * y)
	case divide:
		return datatype.Double(x / y)
	case modulo:
		return datatype.Double(math.Mod(x, y))
	}
	return wholeQuotient(x, y, x/y)
}

func wholeQuotient(x, y, quotient float64) Item {
	if y == 0 {
		panic(divisionByZero())
	}
	if !isFinite(quotient) {
		panic(errorf("FOAR0002", "%s idiv %s has no integer value", datatype.Double(x), datatype.Double(y)))
	}
	return datatype.ExactDecimal(math.Trunc(quotient)).Whole()
}

// isAmount reports whether t is a duration in one unit, which can be added up.
func isAmount(t datatype.Type) bool { return t == datatype.TypeDayTime || t == datatype.TypeYearMonth }

// isPoint reports whether a duration can be added to a value of the type.
func isPoint(t datatype.Type) bool {
	return t == datatype.TypeDate || t == datatype.TypeDateTime || t == datatype.TypeTime
}

func calculateTime(op operator, a, b Item) Item {
	switch ta, tb := datatype.TypeOf(a), datatype.TypeOf(b); {
	case isPoint(ta) && op == subtract && ta == tb:
		return a.(datatype.Moment).Minus(b.(datatype.Moment))
	case isPoint(ta) && op <= subtract && isAmount(tb) && (ta != datatype.TypeTime || tb == datatype.TypeDayTime):
		shift := b.(datatype.Duration)
		if op == subtract {
			shift = shift.Neg()
		}
		return must(a.(datatype.Moment).Plus(shift))
	case isAmount(ta) && ta == tb && op <= subtract:
		return newDuration(ta, calculateDecimals(op, magnitude(a), magnitude(b)))
	case isAmount(ta) && ta == tb && op == divide:
		return calculateDecimals(op, magnitude(a), magnitude(b))
	case isAmount(ta) && tb.IsNumber() && (op == multiply || op == divide):
		return scaleDuration(op, a, datatype.ToFloat(b))
	case ta.IsNumber() && isAmount(tb) && op == multiply, isAmount(ta) && isPoint(tb) && op == add:
		return calculateTime(op, b, a)
	}
	panic(mistyped("%q does not apply to %s and %s", op, Describe(a), Describe(b)))
}

// magnitude returns a duration in its one unit.
func magnitude(duration Item) datatype.Decimal {
	d := duration.(datatype.Duration)
	return d.Seconds.Add(datatype.NewDecimal(d.Months, 0))
}

func newDuration(typ datatype.Type, magnitude datatype.Decimal) Item {
	if typ == datatype.TypeYearMonth {
		return must(datatype.NewDuration(typ, magnitude, datatype.Decimal{}))
	}
	return must(datatype.NewDuration(typ, datatype.Decimal{}, magnitude))
}

func scaleDuration(op operator, duration Item, factor float64) Item {
	typ := datatype.TypeOf(duration)
	switch {
	case math.IsNaN(factor):
		panic(errorf("FOCA0005", "a duration cannot be scaled by NaN"))
	case op == divide && math.IsInf(factor, 0):
		return datatype.Duration{Type: typ}
	case op == divide && factor == 0, math.IsInf(factor, 0):
		Abort(datatype.DurationOverflow())
	}
	return newDuration(typ, calculateDecimals(op, magnitude(duration), datatype.ShortestDecimal(factor, 64)))
}
