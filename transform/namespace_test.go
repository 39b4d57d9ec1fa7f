package transform_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/saga"
)

const shopOrder = `<Order xmlns="urn:shop"><ID>7</ID><Total>150</Total><Line>1</Line><Line>2</Line></Order>`

func assertWrongNamespace(t *testing.T, err error, expr, want string) {
	t.Helper()
	assert.ErrorIs(t, err, saga.ErrInvalid, expr)
	assert.ErrorContains(t, err, want, expr)
	assert.True(t, saga.IsPermanent(err), expr)
}

func TestAPathInTheWrongNamespaceFails(t *testing.T) {
	for _, c := range []struct{ expr, body, want string }{
		{"/Order/Line", shopOrder, `Line in no namespace, but the document has it in the namespace "urn:shop"`},
		{"/o:Order/o:Line", shopOrder, `"urn:o", but the document has it in the namespace "urn:shop"`},
		{"//Line", `<Order><Lines xmlns="urn:shop"><Line/></Lines></Order>`, `"urn:shop"`},
		{"/o:Order/o:Line", `<o:Order xmlns:o="urn:o"><Line/></o:Order>`, "has it in no namespace"},
		{"/Order/Line", `<Order><Note><Line/></Note><Line xmlns="urn:shop"/></Order>`, `"urn:shop"`},
		{"/Order/@id", `<Order xmlns:s="urn:shop" s:id="7"/>`, `"urn:shop"`},
		{"concat(/Order/ID, '/', /Order/Total)", shopOrder, `"urn:shop"`},
		{"sum(//Line)", shopOrder, `"urn:shop"`},
	} {
		_, err := xp(c.expr).Split(t.Context(), scope(), msg(c.body))
		assertWrongNamespace(t, err, c.expr, c.want)
		_, err = xp(c.expr).Key(t.Context(), scope(), msg(c.body))
		assertWrongNamespace(t, err, c.expr, c.want)
	}
}

func TestWhatIsAbsentIsNoMistake(t *testing.T) {
	for _, c := range [][2]string{
		{"/Order/Line", `<Order/>`},
		{"/Order/Line", `<Order xmlns="urn:shop"/>`},
		{"/o:Order/o:Line", `<Order xmlns="urn:o"><Note><Line xmlns="urn:other"/></Note></Order>`},
		{"/*:Order/*:Line[namespace-uri() = 'urn:o']", shopOrder},
		{"/json/empty", `{"lines":[]}`},
		{"/json/total/@type", `{"total":1}`},
	} {
		items, err := xp(c[0]).Split(t.Context(), scope(), msg(c[1]))
		require.NoError(t, err, c[0])
		assert.Empty(t, items, c[0])
	}
	for _, c := range [][3]string{
		{"count(//Line)", `<Order><Line/><Line xmlns="urn:other"/></Order>`, "1"},
		{"if (/o:Order) then 'ours' else 'theirs'", shopOrder, "theirs"},
	} {
		got, err := xp(c[0]).Key(t.Context(), scope(), msg(c[1]))
		require.NoError(t, err, c[0])
		assert.Equal(t, c[2], got, c[0])
	}
}

func TestAConditionThatLacksANamespaceFailsItsStep(t *testing.T) {
	step := &saga.Scope{Step: "lines"}
	for _, expr := range []string{"/Order/Line", "not(/Order/Line)", "/Order/Total > 100", "count(//Line) = 0"} {
		_, err := xp(expr).Match(t.Context(), step, msg(shopOrder))
		assertWrongNamespace(t, err, expr, `"urn:shop"`)
	}
	for _, expr := range []string{"/o:Order", "/Order/Express", "/Order/Total > 200", "/*:Order[namespace-uri() = '']"} {
		ok, err := xp(expr).Match(t.Context(), step, msg(shopOrder))
		require.NoError(t, err, expr)
		assert.False(t, ok, expr)
	}
}

func TestEntriesCanDifferByNamespace(t *testing.T) {
	ok, err := xp("/Order").Match(t.Context(), &saga.Scope{}, msg(shopOrder))
	require.NoError(t, err)
	assert.False(t, ok)

	const takesTooMuch = "not(/Order/Total > 100)"
	_, err = xp(takesTooMuch).Match(t.Context(), &saga.Scope{}, msg(shopOrder))
	assertWrongNamespace(t, err, takesTooMuch, `"urn:shop"`)
}
