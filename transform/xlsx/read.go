package xlsx

import (
	"bytes"
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/xuri/excelize/v2"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/flatfile"
)

// A book is an open workbook.
type book struct {
	*archive
	file *excelize.File
	// links are those of the workbook's main part.
	links    map[string]link
	date1904 bool
	// looks holds the number format of each style.
	looks []look
	// lengths holds the size of each shared string.
	lengths []int
	// cells and text count what has been read, with gaps and repeats.
	cells, text int
}

func (format) Read(data []byte, name string, limits saga.Limits) (sheets []flatfile.Sheet, err error) {
	a, err := unpack(data, limits.OrDefault())
	if err != nil {
		return nil, err
	}
	defer func() {
		// excelize trusts some of the indexes and references in a file.
		if cause := recover(); cause != nil {
			sheets, err = nil, malformed("the workbook is damaged: %v", cause)
		}
	}()
	b, err := open(data, a)
	if err != nil {
		return nil, err
	}
	defer b.file.Close()
	var names []string
	for _, s := range b.file.WorkBook.Sheets.Sheet {
		names = append(names, s.Name)
		visible := s.State == "" || s.State == "visible"
		named := strings.EqualFold(strings.TrimSpace(s.Name), strings.TrimSpace(name))
		if name == "" && !visible || name != "" && !named || b.links[s.ID].kind == "chartsheet" {
			continue
		}
		rows, err := b.readSheet(s.Name, b.links[s.ID].target)
		if err != nil {
			return nil, fmt.Errorf("sheet %.40q: %w", s.Name, err)
		}
		sheets = append(sheets, flatfile.Sheet{Name: s.Name, Rows: rows})
	}
	if sheets == nil && name != "" {
		return nil, malformed("the workbook has no sheet %q, but %.40q", name, names[:min(len(names), 20)])
	}
	return sheets, nil
}

func open(data []byte, a *archive) (*book, error) {
	top, err := a.links("")
	if err != nil {
		return nil, err
	}
	main := target(top, "officeDocument")
	root, err := a.root(main)
	if err != nil {
		return nil, err
	}
	if root.Local() != "workbook" {
		return nil, malformed("the file is an Office document, but not a workbook")
	}
	b := &book{archive: a}
	b.links, err = a.links(main)
	if err != nil {
		return nil, err
	}
	if name := target(b.links, "sharedStrings"); a.parts[name] != nil {
		shared, err := a.root(name)
		if err != nil {
			return nil, err
		}
		for n := range shared.Elements() {
			b.lengths = append(b.lengths, textLength(n))
		}
	}
	// With both limits the same, nothing is unpacked to the disk.
	size := int64(a.limits.MessageBytes)
	b.file, err = excelize.OpenReader(bytes.NewReader(data), excelize.Options{RawCellValue: true, UnzipSizeLimit: size, UnzipXMLSizeLimit: size})
	if err != nil {
		return nil, malformed("the workbook is damaged: %v", err)
	}
	properties, err := b.file.GetWorkbookProps()
	if err != nil {
		return nil, malformed("the workbook is damaged: %v", err)
	}
	b.date1904 = properties.Date1904 != nil && *properties.Date1904
	b.looks = looksOf(b.file)
	return b, nil
}

// readSheet reads a sheet twice. The row iterator of excelize gives the texts, but
// no types or styles, and takes damage for the sheet's end. Its calls for single
// cells fill every gap in the sheet first, at any cost. So the XML is walked to
// bound the sheet and to learn what each cell is.
func (b *book) readSheet(name, part string) ([]flatfile.Row, error) {
	root, err := b.root(part)
	if err != nil {
		return nil, err
	}
	rows, texts, err := b.walk(child(root, "sheetData"))
	if err != nil {
		return nil, err
	}
	if err := b.fillTexts(name, rows, texts); err != nil {
		return nil, malformed("the sheet is damaged: %v", err)
	}
	return rows, b.merge(rows, child(root, "mergeCells"))
}

// child returns the first element of that name in n, or nil.
func child(n *xmltree.Node, name string) *xmltree.Node {
	for c := range n.Elements() {
		if c.Local() == name {
			return c
		}
	}
	return nil
}

// A spot is a cell, by its indexes in the rows that were read.
type spot struct{ row, column int }

// walk returns the rows that have values, but for the cells with text, which it lists.
func (b *book) walk(data *xmltree.Node) (rows []flatfile.Row, texts []spot, err error) {
	if data == nil {
		return nil, nil, nil
	}
	number := 0
	for n := range data.Elements() {
		next := cmp.Or(integer(n.AttrValue("r")), number+1)
		if next <= number || next > excelize.TotalRows {
			return nil, nil, malformed("the sheet is damaged: row %d follows row %d", next, number)
		}
		number = next
		row := flatfile.Row{Number: number, Hidden: isHidden(n)}
		column := 0
		for c := range n.Elements() {
			if c.Local() != "c" {
				continue
			}
			column, err = columnOf(c, column)
			if err != nil {
				return nil, nil, malformed("the sheet is damaged in row %d: %v", number, err)
			}
			cell, length := b.cell(c)
			if cell.Text == "" && length == 0 {
				continue
			}
			if err := b.grow(&row, column, length+len(cell.Text)); err != nil {
				return nil, nil, err
			}
			row.Cells[column-1] = cell
			if length > 0 {
				texts = append(texts, spot{len(rows), column - 1})
			}
		}
		if row.Cells != nil {
			rows = append(rows, row)
		}
	}
	return rows, texts, nil
}

// isHidden is false for a row in a collapsed group. That is only folded away, and its
// sheet shows that it is there.
func isHidden(row *xmltree.Node) bool {
	hidden := row.AttrValue("hidden")
	return (hidden == "1" || hidden == "true") && integer(row.AttrValue("outlineLevel")) == 0
}

// columnOf returns the column of a cell that follows one in the column before.
func columnOf(cell *xmltree.Node, before int) (int, error) {
	name, named := cell.Attr("r")
	if !named {
		return before + 1, nil
	}
	column, _, err := excelize.CellNameToCoordinates(name)
	if err == nil && column <= before {
		err = fmt.Errorf("the cell %.20s is out of order", name)
	}
	return column, err
}

// grow makes a row reach a column, for a value of some size. A few bytes of a file
// can stand for a long string or a wide gap, so both count against the limits.
func (b *book) grow(row *flatfile.Row, column, size int) error {
	more := max(column-len(row.Cells), 0)
	b.cells += max(more, 1)
	b.text += size
	switch {
	case b.cells > b.limits.Nodes:
		return xmltree.TooManyNodes(b.limits)
	case b.text > b.limits.MessageBytes:
		return tooLarge(b.limits)
	}
	row.Cells = append(row.Cells, make([]flatfile.Cell, more)...)
	return nil
}

func (b *book) fillTexts(sheet string, rows []flatfile.Row, texts []spot) error {
	in, err := b.file.Rows(sheet)
	if err != nil {
		return err
	}
	defer in.Close()
	var values []string
	number := 0
	for _, at := range texts {
		row := rows[at.row]
		for number < row.Number {
			number++
			if !in.Next() {
				return fmt.Errorf("row %d cannot be read", number)
			}
			values, err = in.Columns()
			if err != nil {
				return err
			}
		}
		if at.column >= len(values) {
			return fmt.Errorf("a text in row %d cannot be read", number)
		}
		row.Cells[at.column].Text = strings.ReplaceAll(values[at.column], "\r\n", "\n")
	}
	return nil
}

// merge gives each row of a merged range the range's value, in its first column.
// What the range covers is not seen in a spreadsheet, so it is dropped.
func (b *book) merge(rows []flatfile.Row, ranges *xmltree.Node) error {
	if ranges == nil {
		return nil
	}
	for n := range ranges.Elements() {
		from, to, _ := strings.Cut(n.AttrValue("ref"), ":")
		left, top, errFrom := excelize.CellNameToCoordinates(from)
		right, bottom, errTo := excelize.CellNameToCoordinates(cmp.Or(to, from))
		if err := cmp.Or(errFrom, errTo); err != nil {
			return malformed("the sheet is damaged: %v", err)
		}
		first, _ := slices.BinarySearchFunc(rows, top, func(r flatfile.Row, number int) int { return r.Number - number })
		var value flatfile.Cell
		for i := first; i < len(rows) && rows[i].Number <= bottom; i++ {
			row := &rows[i]
			if err := b.grow(row, left, len(value.Text)); err != nil {
				return err
			}
			covered := row.Cells[left:max(left, min(right, len(row.Cells)))]
			b.cells += len(covered)
			clear(covered)
			if row.Number == top {
				value = row.Cells[left-1]
				value.Merged = value.Text != ""
			} else {
				row.Cells[left-1] = value
			}
		}
	}
	return nil
}
