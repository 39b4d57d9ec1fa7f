package unpack

import (
	"bytes"
	"fmt"
	"mime"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/charset"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/unpack/internal/xmlroot"
)

const (
	pdfType    = "application/pdf"
	binaryType = "application/octet-stream"
)

// anImage is the Why of a logo and of a scan alike.
const anImage = "an image"

const (
	// compoundFile starts the files of older Office programs.
	compoundFile = "\xD0\xCF\x11\xE0\xA1\xB1\x1A\xE1"
	// outlookProperty starts the name of a stream in a .msg file, in UTF-16.
	outlookProperty = "_\x00_\x00s\x00u\x00b\x00s\x00t\x00g\x001\x00.\x000\x00_\x00"
)

var (
	htmlStart  = regexp.MustCompile(`(?i)^\s*(<\?xml[^>]*>\s*)?<(!doctype html|html[\s>])`)
	letterName = regexp.MustCompile(`^(note|cover(ing)?[ _-]?(note|letter)?|letter|anschreiben|begleitschreiben|terms|agb|disclaimer|signature)\.txt$`)
	// noteName also matches what Exchange calls the rest of a mail's text.
	noteName = regexp.MustCompile(`^(readme|read_me|liesmich|lisezmoi|leggimi|att\d{5})(\.(txt|md|html?))?$`)
)

func startsWith(body []byte, starts ...string) bool {
	return slices.ContainsFunc(starts, func(start string) bool { return bytes.HasPrefix(body, []byte(start)) })
}

func hasAt(body []byte, at int, mark string) bool {
	return len(body) > at && startsWith(body[at:], mark)
}

// head returns enough of a file to tell its kind.
func head(body []byte) []byte {
	body, _ = charset.CutMark(body)
	return body[:min(len(body), 1024)]
}

func isPDF(body []byte) bool { return startsWith(bytes.TrimSpace(head(body)), "%PDF-") }

// baseName returns the last part of a name, in lower case.
func baseName(name string) string {
	return strings.ToLower(name[strings.LastIndexAny(name, `/\`)+1:])
}

// mediaType prefers the content to the label, since mail programs guess labels.
func mediaType(f File) string {
	declared, _, _ := strings.Cut(strings.ToLower(f.ContentType), ";")
	declared = strings.TrimSpace(declared)
	if _, _, err := mime.ParseMediaType(declared); err != nil || declared == binaryType {
		declared, _, _ = strings.Cut(mime.TypeByExtension(path.Ext(baseName(f.Name))), ";")
	}
	encoding := charset.Of(f.ContentType)
	switch {
	case isPDF(f.Body):
		return pdfType
	case htmlStart.Match(head(f.Body)):
		declared = "text/html"
	case document.Sniff(head(f.Body)) == document.XML && f.Why == "":
		if !strings.HasSuffix(declared, "+xml") {
			declared = document.XMLType
		}
		if xmltree.DeclaresEncoding(f.Body) {
			return declared
		}
	case declared == "":
		declared = binaryType
	}
	// US-ASCII is what a mail program says when it has not looked.
	if encoding == "" || encoding == "us-ascii" || declared == binaryType {
		return declared
	}
	return mime.FormatMediaType(declared, map[string]string{"charset": encoding})
}

func defaultName(contentType string) string {
	kind, _, _ := strings.Cut(contentType, ";")
	return "document" + map[string]string{
		document.XMLType: ".xml", document.JSONType: ".json", pdfType: ".pdf",
		"text/plain": ".txt", "text/html": ".html", "text/csv": ".csv", "message/rfc822": ".eml",
	}[kind]
}

// companion says what a file is, if it is known to be for people or for other
// programs. Anything else is a document, so that what is unknown fails in view.
func companion(f File) (why string, doubtful bool) {
	name := baseName(f.Name)
	kind, _, _ := strings.Cut(f.ContentType, ";")
	ends := func(endings ...string) bool { return slices.Contains(endings, path.Ext(name)) }
	switch {
	case len(f.Body) == 0:
		return "an empty file", true
	case startsWith(f.Body, "-----BEGIN PGP MESSAGE"):
		// Mail programs go by the ending .asc, and may call it a signature.
		return "", false
	case isImage(f.Body, kind):
		return anImage, false
	case kind == pdfType && isPDF(f.Body):
		// No format has opened it. PDF/A keeps both marks out of its compressed parts.
		if bytes.Contains(f.Body, []byte("/EmbeddedFile")) || bytes.Contains(f.Body, []byte(":DocumentFileName")) {
			return "", false
		}
		return "a PDF with no invoice in it", true
	case noteName.MatchString(name) && isProse(f.Body):
		return "a note", false
	case letterName.MatchString(name) && isProse(f.Body):
		return "a note", true
	case htmlStart.Match(head(f.Body)):
		return "a web page", true
	case startsWith(f.Body, `{\rtf`), ends(".doc", ".docx", ".odt", ".ppt", ".pptx", ".odp") && isBinary(f.Body):
		return "a text for people to read", true
	case startsWith(head(f.Body), "BEGIN:VCARD", "BEGIN:VCALENDAR"):
		return "a contact or an appointment", false
	case isSignature(kind), startsWith(f.Body, "-----BEGIN PGP SIGNATURE", "-----BEGIN PGP PUBLIC KEY", "-----BEGIN CERTIFICATE"):
		return "a signature or a key, which was not checked", false
	case ends(".xsl", ".xslt", ".xsd", ".css") && isStylesheetOrSchema(f.Body):
		return "a stylesheet or a schema", false
	case isDeliveryRecord(f.Body):
		return "a record of the delivery", false
	case name == "[content_types].xml", name == "oledata.mso", name == "editdata.mso":
		return "a file of the sender's program", false
	case name == ".ds_store", name == "thumbs.db", name == "desktop.ini", startsWith(f.Body, "\x00\x05\x16\x07"):
		return "a file of the sender's operating system", false
	}
	return "", false
}

// isDeliveryRecord knows what Italy's certified mail (PEC) and exchange system (SdI)
// put beside each invoice.
func isDeliveryRecord(body []byte) bool {
	return slices.Contains([]string{"postacert", "FileMetadati", "MetadatiInvioFile"}, xmlroot.Local(body))
}

func isSignature(kind string) bool {
	return kind == "application/pkcs7-signature" || kind == "application/x-pkcs7-signature" || kind == "application/pgp-signature"
}

func isBinary(body []byte) bool { return bytes.IndexByte(head(body), 0) >= 0 }

func isImage(body []byte, kind string) bool {
	if startsWith(body, "\x89PNG\r\n", "\xFF\xD8\xFF", "GIF87a", "GIF89a", "II*\x00", "MM\x00*") {
		return true
	}
	// Outlook sends drawings as Windows metafiles, in gzip.
	if startsWith(body, "\xD7\xCD\xC6\x9A") || isBinary(body) && (hasAt(body, 40, " EMF") || hasAt(body, 8, "WEBP")) {
		return true
	}
	// Other formats' marks could start a table, as BMP's "BM" does, so they need the label.
	return kind == "image/svg+xml" || strings.HasPrefix(kind, "image/") && isBinary(body) && document.Sniff(head(body)) == document.Other
}

// unreadable names the containers that no format here opens, but that people send.
func unreadable(body []byte) error {
	switch {
	case startsWith(body, "\x78\x9F\x3E\x22"):
		return fmt.Errorf("%w: it is Outlook's winmail.dat; ask the sender to send the mail as HTML or plain text", ErrUnsupported)
	case startsWith(body, "Rar!\x1A\x07", "7z\xBC\xAF\x27\x1C"):
		return fmt.Errorf("%w: it is a RAR or 7z archive; ask the sender for a zip", ErrUnsupported)
	case hasAt(body, 257, "ustar") && isBinary(body), startsWith(body, "\xFD7zXZ\x00"), startsWith(body, "BZh") && hasAt(body, 4, "1AY&SY"):
		return fmt.Errorf("%w: it is a tar, xz or bzip2 archive; ask the sender for a zip", ErrUnsupported)
	case startsWith(body, compoundFile) && bytes.Contains(body, []byte(outlookProperty)):
		return fmt.Errorf("%w: it is a mail in Outlook's .msg format; save it as .eml, or forward it", ErrUnsupported)
	}
	return nil
}
