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

// apply returns a sheet's rows as they are to be read. A sender may hide a line to
// strike it or only to read the rest, so without a setting its values are faults.
func (h HiddenRows) apply(rows []Row, hasHeader bool) []Row {
	var kept []Row
	for i, row := range rows {
		mayBeHeader := hasHeader && i == 0 && !slices.ContainsFunc(row.Cells, func(c Cell) bool { return c.Kind != TextCell })
		switch {
		case !row.Hidden || h == ReadHidden || mayBeHeader: // a template may hide its header
			kept = append(kept, row)
		case h != SkipHidden:
			kept = append(kept, faulty(row))
		}
	}
	return kept
}

func faulty(row Row) Row {
	row.Cells = slices.Clone(row.Cells)
	for i, cell := range row.Cells {
		if strings.TrimSpace(cell.Text) != "" {
			row.Cells[i] = Cell{Kind: FaultyCell, Text: "the row is hidden, so it may or may not be meant; show it or delete it, or set hiddenRows to read or skip"}
		}
	}
	return row
}
