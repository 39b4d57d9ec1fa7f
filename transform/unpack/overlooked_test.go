package unpack_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/unpack"
	"github.com/waybill/waybill/transform/unpack/internal/pdftest"
	"github.com/waybill/waybill/transform/unpack/pdf"
)

func TestContentBeatsTheName(t *testing.T) {
	for _, body := range []string{
		invoice, order, "<Invoice id='2'/>", "<a:Invoice xmlns:a='urn:a'><cut", order + "\r\n-- \r\nSent by Acme",
		"UNB+UNOC:3+N+A'", "UNA|^.? 'UNB^", "ISA|00|", `{"order":4}`, "Item;Quantity\r\nA;4\r\nB;1\r\n", "Item,Quantity,Unit\r\nA,4,kg",
	} {
		parts := []string{text(body)}
		for _, name := range []string{"ATT00001.txt", "ATT00002", "README", "note.txt", "view.xsl"} {
			parts = append(parts, attached(name, body))
		}
		for _, part := range parts {
			got := mustOpen(t, mailOf(part, attached("17.xml", invoice)))
			assert.Empty(t, reasons(got.Companions), body)
		}
	}
	assert.Len(t, mustOpen(t, zipOf("17.xml", invoice, "ATT00001", "\x01\x00\x02")).Documents, 2)
}

func TestNotesStayNotes(t *testing.T) {
	for _, body := range []string{
		"<image001.png>\r\nSee <https://acme.example/>", "<ann@acme.example> wrote:", "<div>Regards</div>", "<br/>",
		"[cid:logo]", "UNABLE TO PAY", "ISA-Team", "Hello,\r\nRegards,\r\n", "Hello, Ann\r\nRegards, Bob", "4711",
		"Netto 100,00 EUR\r\nMwSt 19,00 EUR\r\nSumme 119,00 EUR", "Rechnung;1001\r\nBetrag;119",
		"\xFF\xFEH\x00i\x00", "\xFF\xFE\x14\x04\x30\x04 \x00", "Regards\x00", `<?xml version="1.0"?><html><body/></html>`,
	} {
		got := mustOpen(t, mailOf(text(body), attached("ATT00001.htm", body), attached("17.xml", invoice)))
		assert.Len(t, got.Documents, 1, body)
	}
}

// fileOf gives a name the content that its ending suggests.
func fileOf(name string) string {
	switch {
	case strings.HasPrefix(name, "empty/"):
		return ""
	case strings.HasPrefix(name, "hybrid/"):
		return pdftest.Invoice(invoice)
	case strings.HasSuffix(name, ".pdf"):
		return pdftest.File(pdftest.Catalog(""))
	case strings.Contains(name, ".tif"):
		return "II*\x00scan"
	case strings.HasSuffix(name, ".png"):
		return png
	}
	return order
}

func withPDF() unpack.Unpacker {
	u := all()
	u.Formats = append(u.Formats, pdf.Format())
	return u
}

// heldIn returns the names of the files that wait for a person.
func heldIn(t *testing.T, u unpack.Unpacker, body string) string {
	got, err := u.Open(t.Context(), nil, saga.Message{Body: []byte(body)})
	require.NoError(t, err)
	var held []string
	for _, f := range got.Documents {
		if f.Err != nil {
			assert.ErrorIs(t, f.Err, unpack.ErrMaybeDocument)
			assert.True(t, saga.IsPermanent(f.Err))
			held = append(held, f.Name)
		}
	}
	return strings.Join(held, " ")
}

func TestWhatIsProbablyAnotherDocumentIsHeld(t *testing.T) {
	for names, want := range map[string]string{
		"INV-1.xml INV-2.pdf INV-3.tif empty/INV-4.xml inv_5.png": "INV-2.pdf INV-3.tif empty/INV-4.xml inv_5.png",
		"4711.xml 4712.pdf":                                                     "4712.pdf",
		"RE-2026-001.xml RE-2026-002.pdf":                                       "RE-2026-002.pdf",
		"Lieferschein-1.xml Lieferschein-2.pdf":                                 "Lieferschein-2.pdf",
		"e.xml invoice-march.pdf Rechnung_April.pdf terms.pdf":                  "invoice-march.pdf Rechnung_April.pdf",
		"INV-1.xml INV-1.pdf PO-4500012.pdf POD.pdf CMR.pdf LS-552.pdf W-9.pdf": "",
		"INV-1.xml INV-1.pdf scan.tif":                                          "scan.tif",
		"invoice.xml empty/credit.xml":                                          "empty/credit.xml",
		"INV-1.xml INV-001.pdf INV-1_2.pdf":                                     "",
		"xrechnung.xml Rechnung_4711.pdf AGB_2026.pdf":                          "",
		"invoice.xml invoice.pdf Cover-letter.pdf":                              "",
		"17.xml 18.xml a.pdf b.pdf":                                             "",
		"4711.xml 1.png 12.png image001.png logo.tif":                           "",
		"ATT00001.xml ATT00002.pdf":                                             "",

		"17.xml Rechnung.pdf Stundennachweis.pdf Conditions-générales.pdf PastedGraphic-1.tiff": "",
		"INV-1_20260302_101500.xml INV-1_20260302_101503.pdf":                                   "",
		"order.txt empty/ATT00001.txt empty/.keep empty/order.ok":                               "",
	} {
		var parts []string
		for name := range strings.FieldsSeq(names) {
			parts = append(parts, attached(name, fileOf(name)))
		}
		assert.Equal(t, want, heldIn(t, all(), mailOf(parts...)), names)
		assert.Equal(t, want, heldIn(t, withPDF(), mailOf(parts...)), names)
	}
}

func TestAnEmbeddedInvoiceIsKnownByTheNameOfItsPDF(t *testing.T) {
	body := zipOf("INV-1.pdf", fileOf("hybrid/"), "INV-2.pdf", fileOf(".pdf"))
	assert.Equal(t, "INV-2.pdf", heldIn(t, withPDF(), body))
	body = zipOf("INV-1.pdf", fileOf("hybrid/"), "Gutschrift_77.pdf", fileOf(".pdf"))
	assert.Equal(t, "Gutschrift_77.pdf", heldIn(t, withPDF(), body), "it needs no copy")
}

func TestAPDFIsNoCopyOfAnotherMailsDocument(t *testing.T) {
	second := "From: other@else.example\r\n" + multipart("mixed", attached("invoice.pdf", fileOf(".pdf")))
	body := separator + mailOf(attached("invoice.xml", invoice)) + "\r\n" + separator + second
	assert.Equal(t, "invoice.pdf", heldIn(t, all(), body))
}

func TestAHeldFileStaysHeldOnARetry(t *testing.T) {
	for _, name := range []string{"INV-2.pdf", "INV-2.tif", "empty/INV-2.xml"} {
		held := mustOpen(t, zipOf("INV-1.xml", invoice, name, fileOf(name))).Documents[1]
		var s saga.Scope
		s.StartWith(held.Vars())
		_, err := all().Open(t.Context(), &s, held.Message())
		assert.ErrorIs(t, err, unpack.ErrMaybeDocument)
		assert.ErrorContains(t, err, `it is named like "INV-1.xml", with another number`)
	}
}

func TestTheHostHasTheLastWordOnAPossibleDocument(t *testing.T) {
	u := all()
	u.IsDocument = func(f unpack.File) bool { return f.Why == "" }
	assert.Empty(t, heldIn(t, u, zipOf("INV-1.xml", invoice, "INV-2.pdf", fileOf(".pdf"))))
}
