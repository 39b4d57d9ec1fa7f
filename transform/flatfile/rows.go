package flatfile

import (
	"bytes"
	"fmt"
	"iter"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/waybill/waybill/internal/charset"
	"github.com/waybill/waybill/saga"
)

// A row is one record of the file before its type is known. A delimited one
// also has cells.
type row struct {
	line  int
	text  string
	cells []string
	// typed holds the same cells as a workbook has them, and is nil for text.
	typed []Cell
	// hidden is true for a hidden row of a workbook.
	hidden bool
	// fault is what is wrong with the row whatever its type.
	fault string
}

// decode returns a file's text. A byte order mark overrides enc.
func (c *codec) decode(data []byte, enc encoding.Encoding) (string, error) {
	if len(data) > c.Limits.MessageBytes {
		return "", overLimit("MessageBytes", c.Limits.MessageBytes)
	}
	if bytes.HasPrefix(data, []byte("PK\x03\x04")) || bytes.HasPrefix(data, []byte("\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1")) {
		return "", malformed("the file is a workbook or an archive, and not text")
	}
	decoded, err := charset.Decode(data, enc)
	if err != nil {
		return "", malformed("%v", err)
	}
	text := strings.TrimSuffix(string(decoded), "\x1a")
	if c.Tree == nil && !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return text, nil
}

// rows yields the file's rows, but not empty ones or the header. An error ends it.
func (c *codec) rows(text string) iter.Seq2[row, error] {
	return func(yield func(row, error) bool) {
		switch {
		case strings.TrimSpace(text) == "":
			yield(row{}, malformed("the file is empty"))
		case c.Delimiter != "":
			c.delimitedRows(text, yield)
		case c.LineBreak == noBreak:
			c.adjacentRows(strings.TrimRight(text, "\r\n"), yield)
		default:
			n := 0
			for line := range strings.Lines(text) {
				n++
				if strings.TrimSpace(line) != "" && !yield(row{line: n, text: strings.TrimRight(line, "\r\n")}, nil) {
					return
				}
			}
		}
	}
}

// adjacentRows cuts records that have nothing between them, by their widths.
func (c *codec) adjacentRows(text string, yield func(row, error) bool) {
	for n := 1; strings.TrimLeft(text, " ") != ""; n++ {
		r := row{line: n, text: text}
		typ, _ := c.best(r, c.types)
		if typ == nil {
			yield(row{}, malformed("record %d, %.20q, is of no known type", n, text))
			return
		}
		for _, f := range typ.Fields {
			_, text, _ = c.cut(text, f.Width)
		}
		r.text = r.text[:len(r.text)-len(text)]
		if !yield(r, nil) {
			return
		}
	}
}

// cut takes a field off a positional record. short is the width that is
// lacking, and is negative if the field ends inside a character.
func (c *codec) cut(text string, width int) (field, rest string, short int) {
	for i, r := range text {
		if width <= 0 {
			return text[:i], text[i:], width
		}
		width -= c.size(r)
	}
	return text, "", width
}

// split returns the text of each field of a row read as typ, and what keeps
// the row from being one.
func (c *codec) split(r row, typ *Record) (texts []string, fault string) {
	texts = make([]string, len(typ.Fields))
	if c.Unit == "" {
		// A sheet's row ends with its last value.
		n := copy(texts, r.cells)
		if n < len(texts) && r.typed == nil || !isBlank(r.cells[n:]) {
			fault = fmt.Sprintf("the row has %d fields with the delimiter %q, but %s has %d", len(r.cells), c.Delimiter, typ.Name, len(texts))
		}
		return texts, fault
	}
	rest := r.text
	for i := range typ.Fields {
		f := &typ.Fields[i]
		var short int
		texts[i], rest, short = c.cut(rest, f.Width)
		switch {
		case fault != "":
		case short < 0:
			fault = fmt.Sprintf("field %d ends inside a character; do the widths count characters?", i+1)
		case short > 0 && (c.LineBreak == noBreak || strings.TrimSpace(texts[i]) != "" && (f.isRight() || f.pad() != " ")):
			// Editors drop trailing spaces, but they drop nothing else.
			fault = fmt.Sprintf("the line ends inside field %d", i+1)
		}
	}
	if fault == "" && strings.TrimLeft(rest, " \t") != "" {
		fault = fmt.Sprintf("%.20q follows the last field of %s", rest, typ.Name)
	}
	return texts, fault
}

// best returns the type that a row is among the candidates, and how well it
// fits: a longer identifying value beats a shorter one, such as HD and H.
func (c *codec) best(r row, candidates []*Record) (best *Record, score int) {
	score = -1
	for _, typ := range candidates {
		if n := c.fit(r, typ); n > score {
			best, score = typ, n
		}
	}
	return best, score
}

// fit returns the length of typ's identifying values, or -1 if r lacks one.
func (c *codec) fit(r row, typ *Record) (n int) {
	rest := r.text
	for i := range typ.Fields {
		f, text := &typ.Fields[i], ""
		if c.Unit != "" {
			text, rest, _ = c.cut(rest, f.Width)
		} else if i < len(r.cells) {
			text = r.cells[i]
		}
		if f.Value == "" {
			continue
		}
		if want, _ := c.format(f, f.Value); strings.TrimSpace(text) != strings.TrimSpace(want) {
			return -1
		}
		n += len(f.Value)
	}
	return n
}

func malformed(format string, args ...any) error {
	return saga.Permanent(fmt.Errorf("%w: %s", saga.ErrMalformed, fmt.Sprintf(format, args...)))
}

func overLimit(name string, limit int) error {
	return &saga.LimitError{Limit: "Limits." + name, Max: fmt.Sprint(limit)}
}
