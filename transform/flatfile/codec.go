package flatfile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/ianaindex"
	xunicode "golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/flatfile/internal/timeformat"
)

// A codec is a valid layout with its defaults filled in.
type codec struct {
	Layout
	enc encoding.Encoding
	// types lists the record types of all levels.
	types []*Record
	// dates holds each date format that the layout names.
	dates map[string]dateFormat
	// times holds each time format of a tree.
	times map[string]*timeformat.Format
	// compiled reads and writes a tree.
	compiled *program
	// grouping is nil unless a record has a GroupBy. Records then holds the row.
	grouping *grouping
}

// Validate reports every mistake in the layout.
func (l Layout) Validate() error {
	_, err := l.compile()
	return err
}

func (l Layout) compile() (*codec, error) {
	given := l
	l.Root = cmp.Or(l.Root, "File")
	l.Encoding = cmp.Or(l.Encoding, "UTF-8")
	l.LineBreak = cmp.Or(l.LineBreak, "\n")
	l.Limits = l.Limits.OrDefault()
	if l.FooterText != "" {
		l.Footer = cmp.Or(l.Footer, 1)
	}
	if l.Workbook != nil && l.Unit == "" {
		// A row's cells are joined by it, to be shown and to be compared with a footer.
		l.Delimiter = cmp.Or(l.Delimiter, "\t")
		l.Encoding = "UTF-8"
	}
	c := &codec{Layout: l, dates: map[string]dateFormat{}}
	c.enc, _ = ianaindex.IANA.Encoding(l.Encoding)
	c.collect(l.Records)
	errs := problems{l.Limits.Validate()}
	delimited := l.Delimiter != ""
	errs.check(c.enc != nil, "the encoding %q is unknown", l.Encoding)
	if l.Tree != nil {
		c.checkTree(&errs, given)
		if err := errors.Join(errs...); err != nil {
			return nil, saga.Permanent(err)
		}
		c.compiled = newProgram(newShape(&l.Tree.Root, l.OpenEnded))
		return c, nil
	}
	c.group(&errs)
	errs.check(l.Workbook == nil || l.Unit == "", "a workbook has cells, so its layout has no unit")
	errs.check(!l.OpenEnded && !l.Untyped, "openEnded and untyped need a tree")
	errs.check(xmltree.IsName(l.Root), "the root %q is not an XML name", l.Root)
	errs.check(delimited && l.Unit == "" || !delimited && (l.Unit == Characters || l.Unit == Bytes),
		"it needs either a delimiter, or a unit of %q or %q", Characters, Bytes)
	errs.check(!delimited || utf8.RuneCountInString(l.Delimiter) == 1 && !strings.ContainsAny(l.Delimiter, "\"\r\n\x00\uFFFD"),
		"%q cannot be the delimiter", l.Delimiter)
	errs.check(l.LineBreak == "\n" || l.LineBreak == "\r\n" || l.LineBreak == noBreak && !delimited, "%q cannot be the line break", l.LineBreak)
	errs.check(!l.Header || delimited && len(c.types) == 1, "a header needs a delimiter and exactly one record type")
	errs.check(len(l.Records) > 0, "it has no records")
	errs.check(l.Footer >= 0, "the footer is negative")
	errs.check(l.HiddenRows == "" || l.HiddenRows == ReadHidden || l.HiddenRows == SkipHidden, "hiddenRows must be read or skip")
	errs.check(l.ReadBy == "" || l.ReadBy == Program || l.ReadBy == Spreadsheet && delimited,
		"readBy is %q or, with a delimiter, %q", Program, Spreadsheet)
	errs.check(slices.Contains([]string{"", ".", ","}, l.DecimalMark), "the decimalMark is a point or a comma")
	errs.check(l.ThousandsMark == "" || utf8.RuneCountInString(l.ThousandsMark) == 1 && strings.Contains(".,"+spacers, l.ThousandsMark) && l.ThousandsMark != l.DecimalMark,
		"the thousandsMark is a point, a comma, a space or an apostrophe, and not the decimalMark")
	c.checkSpelling(&errs, l.Sign, l.DateFormat, "the file")
	errs.check(l.DateFormat == "" || c.hasField((*Field).isDate), "it has a dateFormat, but no field with date: true")
	errs.check(l.DecimalMark+l.ThousandsMark+string(l.Sign) == "" || c.hasField((*Field).isNumber),
		"it says how numbers are written, but has no field with number: true")
	c.checkRecords(&errs, l.Records, nil)
	return c, saga.Permanent(errors.Join(errs...))
}

type problems []error

func (p *problems) check(ok bool, format string, args ...any) {
	if !ok {
		*p = append(*p, fmt.Errorf("layout: "+format, args...))
	}
}

func (c *codec) collect(records []Record) {
	for i := range records {
		c.types = append(c.types, &records[i])
		c.collect(records[i].Records)
	}
}

func (c *codec) hasField(is func(*Field) bool) bool {
	for _, typ := range c.types {
		if slices.ContainsFunc(typ.Fields, func(f Field) bool { return is(&f) }) {
			return true
		}
	}
	return false
}

// checkSpelling checks the settings that both a layout and a field have, and
// compiles the date format.
func (c *codec) checkSpelling(errs *problems, sign Sign, format, where string) {
	errs.check(slices.Contains([]Sign{"", Leading, Trailing, Brackets, Overpunched}, sign),
		"%s: the sign is %q, %q, %q or %q", where, Leading, Trailing, Brackets, Overpunched)
	if format != "" {
		compiled, ok := compileDateFormat(format)
		errs.check(ok, "%s: %q is not a dateFormat such as DD.MM.YYYY", where, format)
		c.dates[format] = compiled
	}
}

// checkRecords checks the types of one level. Names holds the parent's fields.
func (c *codec) checkRecords(errs *problems, records []Record, names []string) {
	top, marks := names == nil, map[string]string{}
	for _, r := range records {
		errs.check(xmltree.IsName(r.Name) && !slices.Contains(names, r.Name), "the record name %q is not an XML name, or is taken", r.Name)
		names = append(names, r.Name)
		errs.check(len(r.Fields) > 0, "record %s has no fields", r.Name)
		errs.check(r.Max >= 0, "record %s has a negative max", r.Name)
		errs.check(top || !r.Document, "record %s is nested, so it cannot be a document", r.Name)
		var fields, columns []string
		mark, at := "", 0
		for i, f := range r.Fields {
			where := fmt.Sprintf("record %s, field %s", r.Name, cmp.Or(f.Name, fmt.Sprint(i+1)))
			errs.check(f.Name == "" || xmltree.IsName(f.Name) && !slices.Contains(fields, f.Name), "%s: the name is not an XML name, or is taken", where)
			errs.check(!c.Header || f.column() != "" && !slices.Contains(columns, columnKey(f.column())), "%s needs a column name of its own", where)
			fields, columns = append(fields, f.Name), append(columns, columnKey(f.column()))
			c.checkField(errs, &f, where)
			if f.Value != "" {
				mark += fmt.Sprintf("%d %q ", at, f.Value)
			}
			at++
			if c.Unit != "" {
				at += f.Width - 1
			}
		}
		errs.check(mark != "" || len(c.types) == 1, "record %s needs a field with a value that identifies it", r.Name)
		errs.check(mark == "" || marks[mark] == "", "records %s and %s have the same identifying value", marks[mark], r.Name)
		marks[mark] = r.Name
		c.checkRecords(errs, r.Records, fields)
	}
}

func (c *codec) checkField(errs *problems, f *Field, where string) {
	before := len(*errs)
	errs.check(f.Width >= 0 && f.Width <= maxWidth && (f.Width > 0 || c.Unit == ""), "%s needs a width from 1 to %d", where, maxWidth)
	errs.check(f.Align == "" || f.Align == Left || f.Align == Right, "%s: align is %q or %q", where, Left, Right)
	errs.check(len(f.pad()) == 1 && f.pad() >= " " && f.pad() <= "~", "%s: the pad must be one printable ASCII character", where)
	errs.check(f.Pad != "0" || f.isRight(), "%s: zeros after a number would change it", where)
	errs.check(f.Decimals >= 0 && f.Decimals <= 99, "%s: decimals must be from 0 to 99", where)
	errs.check(c.Delimiter == "" || f.Pad == "" && f.Align == "", "%s: only positional fields have a pad or an alignment", where)
	errs.check(f.Name != "" || !f.Required || f.Value != "", "%s is required, so it needs a name", where)
	errs.check(!f.isDate() || !f.isNumber(), "%s cannot be both a date and a number", where)
	c.checkSpelling(errs, f.Sign, f.DateFormat, where)
	if len(*errs) == before && f.Value != "" && c.enc != nil {
		_, err := c.format(f, f.Value)
		errs.check(err == nil, "%s: %v", where, err)
	}
}

// columnKey makes column names equal that differ in letter case or spacing.
func columnKey(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || r == '_' || r == '-' || r == '\uFEFF' {
			return -1
		}
		return unicode.ToLower(unicode.ToUpper(r))
	}, name)
}

// size returns the width of r in the layout's unit.
func (c *codec) size(r rune) int {
	if _, single := c.enc.(*charmap.Charmap); single || c.Unit != Bytes {
		return 1
	}
	if c.enc == xunicode.UTF8 {
		return utf8.RuneLen(r)
	}
	// The difference leaves out a byte order mark that the encoder may add.
	one, _ := c.enc.NewEncoder().String(" ")
	two, _ := c.enc.NewEncoder().String(" " + string(r))
	return max(len(two)-len(one), 1)
}
