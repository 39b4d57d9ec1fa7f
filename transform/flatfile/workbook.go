package flatfile

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"

	"github.com/waybill/waybill/saga"
)

// A WorkbookFormat reads and writes the files of a spreadsheet program. Package
// xlsx has one.
type WorkbookFormat interface {
	// Detect reports whether data is meant as a workbook, even one that Read refuses.
	Detect(data []byte) bool
	// Read returns the sheet of that name or, if it is empty, all visible sheets.
	Read(data []byte, sheet string, limits saga.Limits) ([]Sheet, error)
	// Write returns a workbook of one sheet, and the workbook's content type.
	Write(sheet Sheet) (saga.Message, error)
}

// A Sheet is a table in a workbook.
type Sheet struct {
	Name string
	Rows []Row
}

// A Row holds the cells of a sheet's row, from the first column on.
type Row struct {
	// Number counts from 1.
	Number int
	Cells  []Cell
	// Hidden is true if a person or a filter has hidden the row.
	Hidden bool
}

// A Cell is one value of a sheet.
type Cell struct {
	Text string
	Kind CellKind
	// Merged is true if the cell shows the value of the one above it.
	Merged bool
}

// A CellKind says what a cell's Text is.
type CellKind uint8

// The kinds.
const (
	TextCell   CellKind = iota
	NumberCell          // a plain decimal, such as -12.5
	DateCell            // such as 2026-03-02, or 2026-03-02T14:30:00
	FaultyCell          // why the cell has no value that can be trusted
)

// sheetRows yields the rows of the one sheet that holds the layout's records.
func (c *codec) sheetRows(data []byte) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		rows, err := c.chooseSheet(data)
		if err != nil {
			yield(row{}, err)
		}
		for _, r := range rows {
			if !yield(r, nil) {
				return
			}
		}
	}
}

func (c *codec) chooseSheet(data []byte) ([]row, error) {
	if len(data) > c.Limits.MessageBytes {
		return nil, overLimit("MessageBytes", c.Limits.MessageBytes)
	}
	sheets, err := c.Workbook.Read(data, c.Sheet, c.Limits)
	if err != nil {
		return nil, err
	}
	var chosen *table
	var others []*table
	for _, sheet := range sheets {
		t := c.readSheet(sheet)
		switch {
		case len(t.all) == 0:
		case t.err != nil && !errors.Is(t.err, errNoHeader):
			return nil, fmt.Errorf("sheet %q: %w", t.name, t.err)
		case t.err != nil:
			others = append(others, t)
		case chosen == nil || len(chosen.records) == 0:
			chosen = t
		case len(t.records) > 0:
			return nil, malformed("the sheets %q and %q could both be meant; set sheet in the layout", chosen.name, t.name)
		}
	}
	switch {
	case chosen == nil && others == nil:
		return nil, malformed("the workbook is empty")
	case chosen == nil, chosen.records == nil && others != nil:
		// An empty template must not hide a sheet whose header is misspelt.
		nearest := slices.MinFunc(others, func(a, b *table) int { return len(a.header.missing) - len(b.header.missing) })
		return nil, malformed("no visible sheet has all the columns and rows below them; the nearest, %q, lacks %q", nearest.name, nearest.header.missing)
	}
	for _, t := range others {
		if len(t.header.missing) == 1 && len(t.header.columns) > 2 {
			return nil, malformed("the sheet %q is like %q but for the column %q; set sheet in the layout", t.name, chosen.name, t.header.missing[0])
		}
		if c.checkTitles(chosen.header, t.all[:min(len(t.all), maxTitles)]) != nil {
			return nil, malformed("the sheet %q has no header, but rows that could continue %q; set sheet in the layout", t.name, chosen.name)
		}
	}
	return chosen.records, nil
}

// A table is a sheet as the layout reads it.
type table struct {
	name string
	// all holds the rows that are not empty, and records those that are data.
	all, records []row
	header       *header
	err          error
}

func (c *codec) readSheet(sheet Sheet) *table {
	t := &table{name: sheet.Name}
	for _, in := range sheet.Rows {
		// A row that only continues merged cells is the lower half of the one above.
		if !slices.ContainsFunc(in.Cells, func(c Cell) bool { return !c.Merged && strings.TrimSpace(c.Text) != "" }) {
			continue
		}
		r := row{line: in.Number, hidden: in.Hidden, typed: in.Cells, cells: make([]string, len(in.Cells))}
		for i, cell := range in.Cells {
			r.cells[i] = cell.Text
		}
		t.all = append(t.all, r)
	}
	rest := t.all
	if c.Header {
		t.header, t.err = c.findHeader(func() (row, bool, error) {
			if len(rest) == 0 {
				return row{}, false, nil
			}
			r := rest[0]
			rest = rest[1:]
			return r, true, nil
		})
	}
	if t.err != nil {
		return t
	}
	h := t.header
	for _, r := range rest {
		r.text = strings.Join(r.cells, c.Delimiter)
		switch again := c.repeatedHeader(h, r); {
		case h == nil:
		case again != nil:
			h = again
			continue
		case t.records == nil && slices.ContainsFunc(r.typed, func(c Cell) bool { return c.Merged && slices.Contains(h.names, c.Text) }):
			continue // the second row of a heading
		default:
			r = h.arrange(r)
		}
		if !isBlank(r.cells) {
			t.records = append(t.records, r)
		}
	}
	t.records = c.settleHidden(t.records)
	return t
}

// value returns the value in XML of the field f, which is at i among a row's texts.
func (r *reader) value(f *Field, row row, texts []string, i int) (string, error) {
	if i < len(row.typed) && row.typed[i].Merged && f.isNumber() && !r.isInHead(f) {
		return "", errors.New("the number is merged over several rows, so it may count once or for each")
	}
	if i >= len(row.typed) || row.typed[i].Kind == TextCell {
		return r.parse(f, texts[i])
	}
	switch text, kind := texts[i], row.typed[i].Kind; {
	case kind == FaultyCell:
		return "", errors.New(text)
	case kind == DateCell && f.isNumber():
		return "", fmt.Errorf("the cell is the date %s, and not a number", text)
	case kind == DateCell && f.isDate() && strings.Contains(text, "T"):
		return "", fmt.Errorf("%s has a time of day, which a date would lose", text)
	case kind == DateCell && f.isDate():
		return text, nil
	case kind == NumberCell && f.isNumber() && f.Decimals == 0:
		// The layout's marks are for text, and a number cell has none.
		n, _ := plainNumber(text)
		return r.parse(&Field{Width: f.Width}, n.String())
	}
	return r.parse(f, texts[i])
}

func (c *codec) isInHead(f *Field) bool {
	if c.grouping == nil {
		return false
	}
	for i := range c.grouping.head.Fields {
		if f == &c.grouping.head.Fields[i] {
			return true
		}
	}
	return false
}

// typedCell returns a value in XML as a workbook holds it. What is no number or
// date to a spreadsheet is the text that a delimited file would have.
func typedCell(f *Field, value, text string) Cell {
	// A spreadsheet keeps this many digits of a number, and has no earlier dates.
	const digits, firstDate = 15, "1900-03-01"
	value = strings.TrimSpace(value)
	if f.isDate() && value >= firstDate {
		return Cell{Text: value, Kind: DateCell}
	}
	n, ok := plainNumber(value)
	fits := len(strings.TrimLeft(n.whole+n.fraction, "0")) <= digits
	if ok && fits && f.isNumber() && f.Decimals == 0 {
		return Cell{Text: n.String(), Kind: NumberCell}
	}
	return Cell{Text: text}
}

func (w *writer) sheetRow(cells []Cell) error {
	w.sheet = append(w.sheet, Row{Number: len(w.sheet) + 1, Cells: cells})
	for _, cell := range cells {
		w.size += len(cell.Text) + 1
	}
	if w.size > w.Limits.MessageBytes {
		return overLimit("MessageBytes", w.Limits.MessageBytes)
	}
	return nil
}

// workbook returns the rows that have been written as a workbook.
func (w *writer) workbook() (saga.Message, error) {
	return w.Workbook.Write(Sheet{Name: cmp.Or(w.Sheet, "Sheet1"), Rows: w.sheet})
}
