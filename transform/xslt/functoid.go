package xslt

import (
	"cmp"
	"math"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// BizTalkNamespace is where a BizTalk map looks for its functoids and its inline
// C#, under the prefix userCSharp.
const BizTalkNamespace = "http://schemas.microsoft.com/BizTalk/2003/userCSharp"

// functoids returns BizTalk's built-in functoids by the names that its mapper
// gives them. Like the originals, they answer unusable input with "".
func functoids() map[string]function {
	all := map[string]function{
		"StringConcat":    text(1, many, func(a []string) string { return strings.Join(a, "") }),
		"StringLeft":      text(2, 2, stringLeft),
		"StringRight":     text(2, 2, stringRight),
		"StringSubstring": text(3, 3, stringSubstring),
		"StringUpperCase": text(1, 1, func(a []string) string { return strings.Map(invariant(unicode.ToUpper), a[0]) }),
		"StringLowerCase": text(1, 1, func(a []string) string { return strings.Map(invariant(unicode.ToLower), a[0]) }),
		"StringTrimLeft":  text(1, 1, func(a []string) string { return strings.TrimLeftFunc(a[0], unicode.IsSpace) }),
		"StringTrimRight": text(1, 1, func(a []string) string { return strings.TrimRightFunc(a[0], unicode.IsSpace) }),
		"StringSize":      count(1, func(a []string) int { return len(units(a[0])) }),
		"StringFind":      count(2, stringFind),

		"LogicalEq":        comparison(func(c int) bool { return c == 0 }, false),
		"LogicalNe":        comparison(func(c int) bool { return c != 0 }, true),
		"LogicalGt":        comparison(func(c int) bool { return c > 0 }, false),
		"LogicalGte":       comparison(func(c int) bool { return c >= 0 }, false),
		"LogicalLt":        comparison(func(c int) bool { return c < 0 }, false),
		"LogicalLte":       comparison(func(c int) bool { return c <= 0 }, false),
		"LogicalAnd":       logical(many, func(a []string) bool { return !slices.ContainsFunc(a, isFalse) }),
		"LogicalOr":        logical(many, func(a []string) bool { return slices.ContainsFunc(a, isTrue) }),
		"LogicalNot":       logical(1, func(a []string) bool { return isFalse(a[0]) }),
		"LogicalExistence": logical(1, func(a []string) bool { return a[0] != "" && a[0] != "false" }),
		"LogicalIsString":  logical(1, func(a []string) bool { return a[0] != "" }),
		"LogicalIsNumeric": logical(1, func(a []string) bool { _, ok := parseDouble(a[0]); return ok }),
		"LogicalIsDate":    {1, 1, (*run).isDate},

		"MathAdd":      fold(func(x, y float64) float64 { return x + y }),
		"MathSubtract": fold(func(x, y float64) float64 { return x - y }),
		"MathMultiply": fold(func(x, y float64) float64 { return x * y }),
		"MathMax":      fold(math.Max),
		"MathMin":      fold(math.Min),
		"MathDivide":   maths(2, 2, func(n []float64) (float64, bool) { return n[0] / n[1], n[1] != 0 }),
		"MathMod":      maths(2, 2, func(n []float64) (float64, bool) { return math.Mod(n[0], n[1]), n[1] != 0 }),
		"MathAbs":      maths(1, 1, func(n []float64) (float64, bool) { return math.Abs(n[0]), true }),
		"MathSqrt":     maths(1, 1, func(n []float64) (float64, bool) { return math.Sqrt(n[0]), n[0] >= 0 }),
		"MathInt":      maths(1, 1, func(n []float64) (float64, bool) { return math.Floor(n[0]), fitsInt32(math.RoundToEven(n[0])) }),
		"MathRound":    maths(1, 2, mathRound),

		"DateCurrentDate":     clock("2006-01-02"),
		"DateCurrentTime":     clock("15:04:05"),
		"DateCurrentDateTime": clock("2006-01-02T15:04:05"),
		"DateAddDays":         unambiguous(function{2, 2, (*run).addDays}),
	}
	// The generated script's helpers, which inline XSLT can call too.
	all["IsNumeric"], all["IsDate"] = all["LogicalIsNumeric"], all["LogicalIsDate"]
	all["ValToBool"] = logical(1, func(a []string) bool { return isTrue(a[0]) })
	addCumulative(all)
	return all
}

func text(minArgs, maxArgs int, f func([]string) string) function {
	return function{minArgs, maxArgs, func(_ *run, a []string) (xpath.Item, error) { return datatype.String(f(a)), nil }}
}

func count(args int, f func([]string) int) function {
	return function{args, args, func(_ *run, a []string) (xpath.Item, error) { return datatype.Double(f(a)), nil }}
}

func logical(maxArgs int, f func([]string) bool) function {
	return function{1, maxArgs, func(_ *run, a []string) (xpath.Item, error) { return datatype.Boolean(f(a)), nil }}
}

func clock(layout string) function {
	return function{0, 0, func(r *run, _ []string) (xpath.Item, error) { return datatype.String(r.now.Format(layout)), nil }}
}

// units returns s as .NET counts and orders it.
func units(s string) []uint16 { return utf16.Encode([]rune(s)) }

// cut returns the units of s from start to end, as far as it has them.
func cut(s string, start, end int) string {
	u := units(s)
	start, end = max(start, 0), min(end, len(u))
	if start >= end {
		return ""
	}
	return string(utf16.Decode(u[start:end]))
}

func stringLeft(a []string) string { return cut(a[0], 0, parseCount(a[1])) }

func stringRight(a []string) string {
	size := len(units(a[0]))
	return cut(a[0], size-parseCount(a[1]), size)
}

// stringSubstring takes the first and the last position, counted from 1.
func stringSubstring(a []string) string {
	if first := parseCount(a[1]); first > 0 {
		return cut(a[0], first-1, parseCount(a[2]))
	}
	return ""
}

func stringFind(a []string) int {
	before, _, found := strings.Cut(a[0], a[1])
	if !found || a[1] == "" {
		return 0
	}
	return len(units(before)) + 1
}

// invariant spares the letters whose case .NET's invariant culture leaves alone:
// the Turkish pair of i, the long s and the micro sign.
func invariant(change func(rune) rune) func(rune) rune {
	return func(r rune) rune {
		if strings.ContainsRune("İıſµ", r) {
			return r
		}
		return change(r)
	}
}

// comparison compares as numbers if both sides are, and otherwise as text.
func comparison(holds func(int) bool, ifNaN bool) function {
	return unambiguous(function{2, 2, func(_ *run, a []string) (xpath.Item, error) {
		x, xOK := parseDouble(a[0])
		y, yOK := parseDouble(a[1])
		switch {
		case !xOK || !yOK:
			return datatype.Boolean(holds(slices.Compare(units(a[0]), units(a[1])))), nil
		case math.IsNaN(x) || math.IsNaN(y):
			return datatype.Boolean(ifNaN), nil
		}
		return datatype.Boolean(holds(cmp.Compare(x, y))), nil
	}})
}

func isTrue(s string) bool {
	s = strings.TrimSpace(s)
	n, ok := parseDouble(s)
	return ok && n > 0 || strings.EqualFold(s, "true")
}

func isFalse(s string) bool { return !isTrue(s) }

func maths(minArgs, maxArgs int, f func([]float64) (float64, bool)) function {
	return unambiguous(text(minArgs, maxArgs, func(a []string) string {
		numbers := make([]float64, len(a))
		for i := range a {
			var ok bool
			if numbers[i], ok = parseDouble(a[i]); !ok {
				return ""
			}
		}
		if result, ok := f(numbers); ok {
			return formatDouble(result)
		}
		return ""
	}))
}

func fold(f func(x, y float64) float64) function {
	return maths(1, many, func(n []float64) (float64, bool) {
		result := n[0]
		for _, y := range n[1:] {
			result = f(result, y)
		}
		return result, true
	})
}

// mathRound is Math.Round, which scales, rounds a half to even, and scales back.
func mathRound(n []float64) (float64, bool) {
	digits := 0.0
	if len(n) == 2 {
		digits = math.Trunc(n[1])
	}
	if ok := digits >= 0 && digits <= 15; !ok || math.Abs(n[0]) >= 1e16 {
		return n[0], ok
	}
	scale := math.Pow10(int(digits))
	return math.RoundToEven(n[0]*scale) / scale, true
}
