package poll

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"
)

// This file takes apart a page that is neither XML nor JSON.

// delimiters are those that tables have. Which one it is does not matter here.
const delimiters = ",;\t|"

var (
	// tableType matches the media types whose rows are each a record.
	tableType = regexp.MustCompile(`(?i)csv|separated-values`)
	// figure matches a cell that is a number, a date or a time.
	figure = regexp.MustCompile(`^[-+]?\d[-+\d.:/ TZ]*$`)
	// period matches a year or a month.
	period = regexp.MustCompile(`^20\d\d([-/]\d\d)?$`)
	date   = regexp.MustCompile(`^\d+[-./]\d+[-./]\d+`)
)

func linesOf(reply Reply) []part {
	body := reply.Message.Body
	if tableType.MatchString(reply.Message.ContentType) && !bytes.Contains(body, []byte{0}) {
		return rowsOf(body)
	}
	parts := partsOfLines(slices.Collect(bytes.Lines(body)))
	if len(parts) == 1 {
		parts[0].isPage = true
	}
	return parts
}

func partsOfLines(lines [][]byte) []part {
	var parts []part
	for _, line := range lines {
		if text := bytes.TrimSpace(line); len(text) > 0 {
			parts = append(parts, part{print: printOf(sha256.Sum256(text)), line: line})
		}
	}
	return parts
}

func rowsOf(table []byte) []part {
	rows := partsOfLines(splitRows(table))
	for i := range rows {
		row := &rows[i]
		row.isItem = i > 0 || startsWithData(rows)
		if cells := cellsOf(*row); len(cells) > 0 && !date.MatchString(cells[0]) {
			row.identity = keyPrint("row " + cells[0])
		}
	}
	return rows
}

// splitRows splits at the line breaks outside quoted cells. A quote within a cell, such
// as an inch mark, opens none.
func splitRows(table []byte) [][]byte {
	var rows [][]byte
	start, quoted, mayOpen := 0, false, true
	for i, b := range table {
		if b == '"' && (quoted || mayOpen) {
			quoted = !quoted
			mayOpen = true // a doubled quote closes and opens
			continue
		}
		mayOpen = b == '\n' || strings.IndexByte(delimiters, b) >= 0
		if b == '\n' && !quoted {
			rows = append(rows, table[start:i+1])
			start = i + 1
		}
	}
	return append(rows, table[start:])
}

func cellsOf(row part) []string {
	cells := strings.FieldsFunc(string(row.text()), func(r rune) bool { return strings.ContainsRune(delimiters, r) })
	for i, cell := range cells {
		cells[i] = strings.Trim(cell, `" `)
	}
	return cells
}

// startsWithData reports whether the first row is surely no header. It has a figure that
// no column would be named by, and has its figures where the next row does.
func startsWithData(rows []part) bool {
	first := cellsOf(rows[0])
	isValue := func(cell string) bool { return figure.MatchString(cell) && !period.MatchString(cell) }
	isAlike := func(a, b string) bool { return figure.MatchString(a) == figure.MatchString(b) }
	return slices.ContainsFunc(first, isValue) && (len(rows) == 1 || slices.EqualFunc(first, cellsOf(rows[1]), isAlike))
}
