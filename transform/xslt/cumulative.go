package xslt

import (
	"math"
	"strings"

	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// A totalKey names one cumulative functoid of a map.
type totalKey struct {
	kind  string
	index int
}

// A total is what a cumulative functoid has gathered.
type total struct {
	number    float64
	hasNumber bool
	count     int // of all values, numbers or not
	text      strings.Builder
}

// addCumulative adds the three functions of each cumulative functoid: one to
// start it, one for each value, and one for the result.
func addCumulative(all map[string]function) {
	add := func(x, y float64) float64 { return x + y }
	for kind, combine := range map[string]func(x, y float64) float64{
		"Sum": add, "Avg": add, "Min": math.Min, "Max": math.Max, "Concat": nil,
	} {
		all["InitCumulative"+kind] = function{1, 1, func(r *run, a []string) (xpath.Item, error) {
			r.totals[totalKey{kind, parseCount(a[0])}] = &total{}
			return datatype.String(""), nil
		}}
		all["AddToCumulative"+kind] = function{2, 3, func(r *run, a []string) (xpath.Item, error) {
			if other, ok := r.withDecimalPoint(a[1]); ok && combine != nil {
				return nil, twoReadings(a[1], other)
			}
			t := r.totals[totalKey{kind, parseCount(a[0])}]
			if t != nil {
				t.add(a[1], combine)
			}
			return t.value(false), nil
		}}
		all["GetCumulative"+kind] = function{1, 1, func(r *run, a []string) (xpath.Item, error) {
			return r.totals[totalKey{kind, parseCount(a[0])}].value(kind == "Avg"), nil
		}}
	}
}

func (t *total) add(value string, combine func(x, y float64) float64) {
	t.count++
	if combine == nil {
		t.text.WriteString(value)
	} else if n, ok := parseDouble(value); ok {
		if t.hasNumber {
			n = combine(t.number, n)
		}
		t.number, t.hasNumber = n, true
	}
}

func (t *total) value(average bool) datatype.String {
	switch {
	case t == nil:
		return ""
	case !t.hasNumber:
		return datatype.String(t.text.String())
	case average:
		return datatype.String(formatDouble(t.number / float64(t.count)))
	}
	return datatype.String(formatDouble(t.number))
}
