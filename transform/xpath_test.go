package transform_test

import (
	"context"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

const (
	xmlOrder  = `<Order xmlns="urn:o" xmlns:c="urn:c"><c:ID>007</c:ID><Line sku="A"><c:Sum>1.10</c:Sum></Line><Line sku="B"/><Line sku="A"/><Line sku=""/></Order>`
	jsonOrder = `{"id":9007199254740993,"paid":false,"lines":[{"sku":"A"},{"sku":"B"}],"notes":[]}`
)

func xp(expr string) *transform.Expr {
	return transform.XPath(expr, map[string]string{"o": "urn:o", "b": "urn:c"})
}

func scope() *saga.Scope {
	s := &saga.Scope{Time: time.Date(2026, 3, 1, 12, 0, 0, 0, time.UTC)}
	s.SetVar("limit", "9")
	s.SetVar("quote", `' or '1'='1`)
	return s
}

func TestXPathMatch(t *testing.T) {
	for _, c := range []struct {
		expr, body string
		want       bool
	}{
		{"/o:Order/b:ID", xmlOrder, true},
		{"/Order", xmlOrder, false},
		{"count(//o:Line) < $limit", xmlOrder, true},
		{"//b:ID = $quote", xmlOrder, false},
		{"/json/paid = 'false'", jsonOrder, true},
		{"/json/notes", jsonOrder, false},
		{"/o:Order", "UNB+UNOC:3", false},
		{"/o:Order", "", false},
		{"$limit < 10", "<broken", true},
	} {
		got, err := xp(c.expr).Match(t.Context(), scope(), msg(c.body))
		require.NoError(t, err, c.expr)
		assert.Equal(t, c.want, got, c.expr)
	}
	for _, m := range []saga.Message{msg("<broken"), {ContentType: "text/xml", Body: []byte("Bad gateway")}} {
		_, err := xp("/o:Order").Match(t.Context(), scope(), m)
		assert.ErrorIs(t, err, saga.ErrMalformed)
	}
}

func TestXPathKey(t *testing.T) {
	for _, c := range [][3]string{
		{"//b:ID", xmlOrder, "007"},
		{"//b:Sum", xmlOrder, "1.10"},
		{"//@sku", xmlOrder, "A"},
		{"//b:Missing", xmlOrder, ""},
		{"concat(//b:ID, '/', $limit)", xmlOrder, "007/9"},
		{"string(current-dateTime())", "", "2026-03-01T12:00:00Z"},
		{"/json/id", jsonOrder, "9007199254740993"},
		{"/json/lines[2]/sku", jsonOrder, "B"},
		{"sum(/json/n/xs:decimal(.))", `{"n":[0.1,0.2]}`, "0.3"},
	} {
		got, err := xp(c[0]).Key(t.Context(), scope(), msg(c[1]))
		require.NoError(t, err, c[0])
		assert.Equal(t, c[2], got, c[0])
	}
	_, err := xp("$unset").Key(t.Context(), scope(), msg(xmlOrder))
	assert.ErrorContains(t, err, "unset")
	assert.True(t, saga.IsPermanent(err))
	// No way of reading the context may hide that the body is unreadable.
	for _, expr := range []string{"//id", "id", ".", "/", "string()", "name()", "count(*)", "exists(/a)", "root()"} {
		_, err = xp(expr).Key(t.Context(), scope(), msg("a;b"))
		assert.ErrorIs(t, err, saga.ErrMalformed, expr)
	}
}

func TestXPathSplit(t *testing.T) {
	for _, c := range []struct {
		expr, body string
		want       []string
	}{
		{"//o:Line[b:Sum]", xmlOrder, []string{`<Line xmlns="urn:o" xmlns:c="urn:c" sku="A"><c:Sum>1.10</c:Sum></Line>`}},
		{"//@sku", xmlOrder, []string{"A", "B", "A", ""}},
		{"/json/notes", jsonOrder, nil},
		{"/json/lines[1]", jsonOrder, []string{`<lines` + marks + ` json:array="true"><sku>A</sku></lines>`}},
	} {
		items, err := xp(c.expr).Split(t.Context(), scope(), msg(c.body))
		require.NoError(t, err, c.expr)
		assert.Equal(t, c.want, bodies(items))
	}
	for want, limits := range map[string]saga.Limits{"Limits.Items": {Items: 5}, "Limits.MessageBytes": {MessageBytes: 200}, "Limits.Depth": {Depth: 2}, "Limits.Nodes": {Nodes: 5}} {
		_, err := xp("//*").Split(t.Context(), &saga.Scope{Limits: limits}, msg(xmlOrder))
		assert.ErrorIs(t, err, saga.ErrLimit)
		assert.ErrorContains(t, err, want)
	}
}

func TestSetVarAndTrack(t *testing.T) {
	replace := transform.Func(func(context.Context, *saga.Scope, saga.Message) (saga.Message, error) { return msg(jsonOrder), nil })
	chain := transform.Chain(
		transform.SetVar("first", xp("//b:ID")),
		transform.Track("sku", xp("//@sku")),
		replace,
		transform.Chain(transform.SetVar("second", xp("concat($first, '-', /json/id)"))),
		transform.SetVar("third", transform.Path("lines[1].sku")),
	)
	var wg sync.WaitGroup
	for range 8 {
		wg.Go(func() {
			s := &saga.Scope{}
			out, err := chain.Transform(t.Context(), s, msg(xmlOrder))
			assert.NoError(t, err)
			assert.Equal(t, msg(jsonOrder), out)
			assert.Equal(t, map[string]string{"first": "007", "second": "007-9007199254740993", "third": "B"}, s.Vars())
			assert.Equal(t, []saga.Field{{Name: "sku", Value: "A"}, {Name: "sku", Value: "B"}}, s.TakeEffects().Fields)
		})
	}
	wg.Wait()
}

func TestTrackWarnsOfAValueTooLongToStore(t *testing.T) {
	s := &saga.Scope{}
	_, err := transform.Track("note", xp("/a")).Transform(t.Context(), s, msg("<a>"+strings.Repeat("x", saga.MaxKeyBytes+1)+"</a>"))
	require.NoError(t, err)
	effects := s.TakeEffects()
	assert.Empty(t, effects.Fields)
	require.Len(t, effects.Warnings, 1)
	assert.Contains(t, effects.Warnings[0].Text, "note is not tracked")
}

func TestAnExpressionOfVariablesReadsNoBody(t *testing.T) {
	s := &saga.Scope{}
	s.SetVar("x", "1")
	allocs := func(body string) float64 {
		m, test := msg(body), xp("$x = 1")
		return testing.AllocsPerRun(3, func() {
			ok, err := test.Match(t.Context(), s, m)
			require.True(t, ok, err)
		})
	}
	assert.Equal(t, allocs(""), allocs("<a>"+strings.Repeat("<b>x</b>", 500)+"</a>"))
}

func TestJSONFalseAndNullAreFalse(t *testing.T) {
	const body = `{"paid":false,"ref":null,"sent":true,"text":"false","zero":0,"flags":[false,true],"lines":[{"on":false},{"on":true}]}`
	for expr, want := range map[string]bool{
		"/json/paid":                             false,
		"/json/ref":                              false,
		"//paid | //ref":                         false,
		"/json/flags[1]":                         false,
		"/json[paid]":                            false,
		"/json/sent and /json/paid":              false,
		"/json/paid or /json/ref":                false,
		"boolean(/json/paid)":                    false,
		"every $l in //lines satisfies $l/on":    false,
		"if (/json/paid) then true() else 1 = 2": false,
		"not(/json/paid)":                        true,
		"count(//lines[on]) = 1":                 true,
		"/json/sent and /json/text":              true,
		"/json/zero":                             true,
		"/json/flags":                            true,
		"exists(/json/paid)":                     true,
		"/json/paid[. = 'false']":                true,
		"/json/paid = false()":                   true,
	} {
		got, err := xp(expr).Match(t.Context(), scope(), msg(body))
		require.NoError(t, err, expr)
		assert.Equal(t, want, got, expr)
	}
	paid, err := xp("/json/paid").Key(t.Context(), scope(), msg(body))
	require.NoError(t, err)
	assert.Equal(t, "false", paid)
}

func TestXPathComputesExactly(t *testing.T) {
	const body = `{"a":[0.10,0.20],"b":[1000000.00,250000.00],"id":9007199254740993,"half":1.005,"e":1e3,"zero":0}`
	for expr, want := range map[string]string{
		"sum(//a)":                    "0.3",
		"avg(//a)":                    "0.15",
		"sum(//b)":                    "1250000",
		"max(//b)":                    "1000000",
		"//a[1] * 3":                  "0.3",
		"$limit * 0.1 - //a[2]":       "0.7",
		"round(//half, 2)":            "1.01",
		"//id + 0":                    "9007199254740993",
		"//id = 9007199254740992":     "false",
		"9007199254740992 < /json/id": "true",
		"//e + 1":                     "1001",
		"number(//b[1])":              "1.0E6",
	} {
		got, err := xp(expr).Key(t.Context(), scope(), msg(body))
		require.NoError(t, err, expr)
		assert.Equal(t, want, got, expr)
	}
	_, err := xp("//half div //zero").Key(t.Context(), scope(), msg(body))
	assert.ErrorContains(t, err, "division by zero")
}
