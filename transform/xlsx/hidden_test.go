package xlsx_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func marked(attributes, line string) string {
	return strings.Replace(rows(line), "<row>", "<row "+attributes+">", 1)
}

func readRows(t *testing.T, xml string) (string, error) {
	return read(t, layout(t, orders), book{sheets: []sheet{{name: "Order", rows: xml}}}.bytes())
}

func TestAHiddenRecordIsAFault(t *testing.T) {
	for _, hidden := range []string{
		marked(`hidden="1"`, second), marked(`hidden="true" outlineLevel="0"`, second),
		marked(`hidden="1"`, "17|02.03.2026|Rope|2"), marked(`hidden="1"`, "||Rope|#2"),
	} {
		_, err := readRows(t, rows(header, first)+hidden)
		assert.ErrorContains(t, err, "the row is hidden")
		assert.ErrorContains(t, err, "line 3")
	}
}

func TestHiddenRowsThatLeaveNoDoubt(t *testing.T) {
	want, err := readRows(t, rows(header, first, second))
	require.NoError(t, err)
	for name, xml := range map[string]string{
		"a collapsed group": rows(header, first) + marked(`hidden="1" outlineLevel="1"`, second),
		"shown":             rows(header, first) + marked(`hidden="0"`, second),
		"empty":             rows(header, first) + marked(`hidden="1"`, " |") + rows(second),
		"another column":    rows(header, first) + marked(`hidden="1"`, "||||x") + rows(second),
		"above the header":  rows("Order") + marked(`hidden="1"`, "Version|#3") + rows(header, first, second),
		"under a title":     rows("Order") + marked(`hidden="1"`, header) + rows(first, second),
		"the header":        marked(`hidden="1"`, header) + rows(first, second),
	} {
		got, err := readRows(t, xml)
		require.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestALayoutDecidesOnHiddenRows(t *testing.T) {
	data := book{sheets: []sheet{{name: "Order", rows: rows(header, first) + marked(`hidden="1"`, second)}}}.bytes()
	for setting, meant := range map[string]string{"read": rows(header, first, second), "skip": rows(header, first)} {
		want, err := readRows(t, meant)
		require.NoError(t, err)
		got, err := read(t, layout(t, orders+"\nhiddenRows: "+setting), data)
		require.NoError(t, err, setting)
		assert.Equal(t, want, got, setting)
	}
}

func TestAHiddenRowIsNotSkippedIfOthersBelongToIt(t *testing.T) {
	const typed = `
records:
  - name: Order
    document: true
    fields: [{value: H}, {name: No}]
    records: [{name: Line, fields: [{value: L}, {name: Item}]}]`
	for l, xml := range map[string]string{
		orders: rows(header, first) + marked(`hidden="1"`, "#18|@46083|Rope|#2") + rows("||Nail|#3"),
		typed:  rows("H|17", "L|Bolt") + marked(`hidden="1"`, "H|18") + rows("L|Nail"),
	} {
		_, err := read(t, layout(t, l+"\nhiddenRows: skip"), book{sheets: []sheet{{name: "Order", rows: xml}}}.bytes())
		assert.ErrorContains(t, err, "visible rows below belong to it")
	}
}

func TestAHiddenFooterCostsNoRecord(t *testing.T) {
	want, err := readRows(t, rows(header, first, second))
	require.NoError(t, err)
	data := book{sheets: []sheet{{name: "Order", rows: rows(header, first, second) + marked(`hidden="1"`, "Total|||#3")}}}.bytes()
	got, err := read(t, layout(t, orders+"\nhiddenRows: skip\nfooter: 1"), data)
	require.NoError(t, err)
	assert.Equal(t, want, got)
}
