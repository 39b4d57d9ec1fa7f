package flatfile

import (
	"slices"
	"strings"
)

// HiddenRows says what becomes of a workbook's rows that a person or a filter has hidden.
type HiddenRows string

// The ways to take them.
const (
	// ReadHidden reads them like the others.
	ReadHidden HiddenRows = "read"
	// SkipHidden leaves them out.
	SkipHidden HiddenRows = "skip"
)

// settleHidden returns a sheet's records as they are to be read. A sender may hide a
// line to strike it or only to read the rest, so without a setting it is a fault.
func (c *codec) settleHidden(records []row) []row {
	if c.HiddenRows == ReadHidden {
		return records
	}
	var kept []row
	var below *row // the nearest that is visible
	for i, r := range slices.Backward(records) {
		isInFooter := i >= len(records)-c.Footer
		switch {
		case !r.hidden:
			below = &records[i]
		case isInFooter: // or a record would be dropped in its place
		case c.HiddenRows != SkipHidden:
			r.fault = "the row is hidden, so it may or may not be meant; show it or delete it, or set hiddenRows to read or skip"
		case below != nil && c.dependsOn(*below, r):
			r.fault = "the row is hidden, but visible rows below belong to it; show it, or hide those too"
		default:
			continue
		}
		kept = append(kept, r)
	}
	slices.Reverse(kept)
	return kept
}

// dependsOn reports whether a row would be read differently without one above it.
func (c *codec) dependsOn(r, above row) bool {
	if c.grouping == nil {
		isHead := func(t *Record) bool { return len(t.Records) > 0 && c.fit(above, t) >= 0 }
		standsAlone := func(t Record) bool { return c.fit(r, &t) >= 0 }
		return slices.ContainsFunc(c.types, isHead) && !slices.ContainsFunc(c.Records, standsAlone)
	}
	if key := r.cell(c.grouping.key); key != "" && key != above.cell(c.grouping.key) {
		return false
	}
	for i := range c.grouping.head.Fields {
		if r.cell(i) == "" && above.cell(i) != "" {
			return true
		}
	}
	return false
}

func (r row) cell(i int) string {
	if i >= len(r.cells) {
		return ""
	}
	return strings.TrimSpace(r.cells[i])
}
