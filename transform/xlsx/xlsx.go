// Package xlsx converts Excel workbooks to and from XML, with the layouts and the
// XML of package [flatfile].
//
// A cell gives its value and not its look: a date is 2026-03-02, a number has the
// digits that were typed, and a formula gives its stored result. Text is always
// written as text, so nothing in it can run. The manual is docs/flat-files.md.
//
// Dates are read in either date system. One that shows a time other than midnight is
// 2026-03-02T14:30:00. Text in a number or date field is read as in a CSV file. A
// faulty cell counts only in a column that the layout names. A hidden row is a
// fault, unless it is in a collapsed group or the layout has HiddenRows.
//
// If the layout names no Sheet, the workbook is refused when a second sheet could hold
// records too: it has the header, all of it but one column, or rows that fit.
//
// Number and date fields are written as such cells, except numbers with more than 15
// digits or with implied decimals. The sizes of a workbook's parts are checked before
// any is unpacked, and nothing is written to disk.
package xlsx

import (
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/flatfile"
)

// ContentType is that of a workbook.
const ContentType = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"

// Format returns the format of .xlsx and .xlsm files. A hub takes it as an option,
// and a [flatfile.Layout] as its Workbook.
func Format() flatfile.WorkbookFormat { return format{} }

type format struct{}

func asWorkbook(layout flatfile.Layout) flatfile.Layout {
	layout.Workbook = format{}
	return layout
}

// Detect reports whether data is a workbook. That includes the kinds that [Parse]
// refuses by name, such as .xls and encrypted ones.
func Detect(data []byte) bool { return format{}.Detect(data) }

// Parse is [flatfile.Parse] for a workbook. A document's Line is its row.
func Parse(data []byte, layout flatfile.Layout) ([]flatfile.Document, error) {
	return flatfile.Parse(data, asWorkbook(layout))
}

// Write returns a workbook whose one sheet has the records of all the XML
// documents, in order.
func Write(layout flatfile.Layout, docs ...[]byte) ([]byte, error) {
	return flatfile.Write(asWorkbook(layout), docs...)
}

// ToXML returns a transform from a workbook to XML. It fails with a
// *saga.FindingsError if any row has a fault.
func ToXML(layout flatfile.Layout) transform.Transform { return flatfile.ToXML(asWorkbook(layout)) }

// FromXML returns a transform from XML to a workbook.
func FromXML(layout flatfile.Layout) transform.Transform { return flatfile.FromXML(asWorkbook(layout)) }
