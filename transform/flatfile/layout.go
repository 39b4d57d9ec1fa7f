package flatfile

import (
	"cmp"

	"github.com/waybill/waybill/saga"
)

// A Layout describes a file. It is delimited if it has a Delimiter, and
// positional if it has a Unit. One that is both, or is delimited on several
// levels, needs a Tree.
type Layout struct {
	// Root names the XML root element. The default is "File".
	Root string `yaml:"root"`
	// Encoding is an IANA name such as "windows-1252". The default is UTF-8.
	// When reading, a byte order mark overrides it, and so does the charset in
	// the content type of a transform's message.
	Encoding string `yaml:"encoding"`
	// LineBreak ends each record that is written: "\n", the default, or
	// "\r\n". Reading accepts both. "none" means positional records that
	// follow each other with nothing between.
	LineBreak string `yaml:"lineBreak"`

	// Unit is what the widths of a positional file count.
	Unit Unit `yaml:"unit"`

	// Delimiter is the one character between the fields of a delimited file.
	Delimiter string `yaml:"delimiter"`
	// Header means that a row names the columns, in any order and letter case.
	// Rows above it and other columns are ignored. The layout must then have
	// one record type.
	Header bool `yaml:"header"`
	// Trim drops the white space around delimited values when reading.
	Trim bool `yaml:"trim"`

	// Multiline trusts quotes around several lines even if those lines look like
	// rows. Otherwise they are refused, since a stray quote gives the same picture.
	Multiline bool `yaml:"multiline"`
	// ReadBy says what reads a delimited file that is written. If it is empty, a
	// text that a spreadsheet would run as a formula is refused.
	ReadBy Audience `yaml:"readBy"`

	// DecimalMark is "." or ",". If it is empty, a number is read if it has one
	// reading, as 12,50 has, and is written with a point.
	DecimalMark string `yaml:"decimalMark"`
	// ThousandsMark is ".", ",", a space or an apostrophe. It is written only if
	// it is set. A point or comma implies the other as the DecimalMark.
	ThousandsMark string `yaml:"thousandsMark"`
	// Sign and DateFormat hold for the numbers and dates that state none.
	Sign       Sign   `yaml:"sign"`
	DateFormat string `yaml:"dateFormat"`

	// Footer is the number of rows at the end that are not data, such as totals.
	// They are left out when reading, and a file without them is refused. To
	// write a footer, or to have it in the XML, make it a record type.
	Footer int `yaml:"footer"`
	// FooterText is how the footer starts, in any letter case. It is needed for
	// a footer that could be taken for a record. It implies a Footer of 1.
	FooterText string `yaml:"footerText"`
	// KeepTotals reads a row that looks like the totals of the rows before it as
	// data. Otherwise such a row is refused.
	KeepTotals bool `yaml:"keepTotals"`

	// Workbook makes the file a workbook of that format, whose rows are read as
	// those of a delimited file are. It needs no Delimiter.
	Workbook WorkbookFormat `yaml:"-"`
	// Sheet names the sheet of a workbook. The default for reading is the one
	// visible sheet that has the header or, without a Header, that has any rows.
	Sheet string `yaml:"sheet"`
	// HiddenRows says whether a workbook's hidden rows are read or skipped. If it is
	// empty, a hidden row with a value is refused.
	HiddenRows HiddenRows `yaml:"hiddenRows"`

	// Records are the types of the top-level records.
	Records []Record `yaml:"records"`

	// Tree takes the place of Records. Of the settings above, only Encoding, Unit
	// and ReadBy go with it.
	Tree *Tree `yaml:"tree"`
	// OpenEnded reads a delimiter in the last field of a Tree's record as text, as
	// BizTalk does. Otherwise it is refused, since shifted fields look the same.
	OpenEnded bool `yaml:"openEnded"`
	// Untyped lets a Tree's numbers, dates and times be any text, as BizTalk does
	// unless it is told to validate. A TimeFormat is still applied.
	Untyped bool `yaml:"untyped"`

	// Limits bound the input. A transform takes zero fields from its scope.
	Limits saga.Limits `yaml:"-"`
}

// A Unit is what a width counts.
type Unit string

// The units.
const (
	Characters Unit = "characters" // Unicode code points
	Bytes      Unit = "bytes"      // in the layout's encoding
)

// A Record is a type of line. In a layout with several, each needs a field with
// a Value to be told from the others.
type Record struct {
	// Name names the XML element.
	Name string `yaml:"name"`
	// Required and Max bound how often it occurs under one parent. A Max of 0
	// means any number.
	Required bool `yaml:"required"`
	Max      int  `yaml:"max"`
	// Document makes [Parse] return each such top-level record, with the
	// records in it, as a document of its own.
	Document bool `yaml:"document"`
	// GroupBy names one of Fields, such as an order number, in a table whose rows
	// each hold this record's fields and then those of the one record in it. The
	// rows with the same value make one Document.
	GroupBy string  `yaml:"groupBy"`
	Fields  []Field `yaml:"fields"`
	// Records are the types that follow this one and nest in it, in any order.
	Records []Record `yaml:"records"`
}

// A Field is one value of a record.
type Field struct {
	// Name names the XML element. A field without one is left out of the XML.
	Name string `yaml:"name"`
	// Column is the field's name in a header. The default is Name.
	Column string `yaml:"column"`
	// Value is a constant that identifies the record type.
	Value string `yaml:"value"`
	// Required refuses an empty value.
	Required bool `yaml:"required"`
	// Width is the size of a positional field, or the most characters of a
	// delimited one, where 0 means any number.
	Width int `yaml:"width"`
	// Align is the side that a positional value keeps to. The default is Right
	// for a number, and otherwise Left.
	Align Align `yaml:"align"`
	// Pad fills the other side, and is dropped when reading. The default is a
	// space. An empty value is all spaces.
	Pad string `yaml:"pad"`
	// Number makes the value a plain decimal in XML, such as -12.50, without
	// leading zeros. Decimals, Sign and a pad of zeros imply it.
	Number bool `yaml:"number"`
	// Decimals is the number of implied decimals: with 2, 1250 in the file is
	// 12.50 in XML.
	Decimals int `yaml:"decimals"`
	// Sign is how a negative number is written. The default is the layout's, or
	// else Leading.
	Sign Sign `yaml:"sign"`
	// Date makes the value a date in XML, such as 2026-03-02. DateFormat implies it.
	Date bool `yaml:"date"`
	// DateFormat is such as "DD.MM.YYYY", "M/D/YY" or "DD-MMM-YYYY", in any letter
	// case. The default is the layout's. With neither, a date is read if it has
	// one reading, and is written as in XML.
	DateFormat string `yaml:"dateFormat"`
}

// An Align is a side of a positional field.
type Align string

// The sides.
const (
	Left  Align = "left"
	Right Align = "right"
)

const (
	noBreak   = "none"
	maxWidth  = 1 << 20
	maxFields = 1 << 20
)

func (f *Field) pad() string    { return cmp.Or(f.Pad, " ") }
func (f *Field) column() string { return cmp.Or(f.Column, f.Name) }
func (f *Field) isNumber() bool { return f.Number || f.Decimals > 0 || f.Pad == "0" || f.Sign != "" }
func (f *Field) isDate() bool   { return f.Date || f.DateFormat != "" }
func (f *Field) isRight() bool  { return f.Align == Right || f.Align == "" && f.isNumber() }
