package unpack

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/charset"
	"github.com/waybill/waybill/transform/unpack/internal/xmlroot"
)

var (
	ediStart = regexp.MustCompile(`^(UNA:|UNA[^\w\s]{3}|UN[BH][+\x1d]|ISA\*|ISA[^\w\s]\d\d[^\w\s])`)
	// htmlTag matches what a piece of a mail's text may start with.
	htmlTag       = regexp.MustCompile(`(?i)^(html|head|meta|style|body|div|span|p|br|hr|a|b|i|u|em|strong|font|center|img|h\d|pre|table|ul|ol|blockquote)$`)
	amountInProse = regexp.MustCompile(` [\d.]+,\d\d\b`)
	// markup tells XML from the <image001.png> that stands for a picture in a mail's text.
	markup = regexp.MustCompile(`</[\w.:-]+\s*>|<[\w.-]+(:[\w.-]+)?(\s[^<>]*)?/>|\sxmlns[:=]`)
)

// isProse is false for what is written for a program, whatever its name says.
func isProse(body []byte) bool {
	text, _ := charset.CutMark(body)
	if isBinary(text) {
		text = bytes.ReplaceAll(text, []byte{0}, nil) // padding, or UTF-16 for the ASCII in it
	}
	text = bytes.TrimSpace(text)
	isJSON := startsWith(text, "{", "[") && json.Valid(text)
	isData := isBinaryFormat(body) || ediStart.Match(head(text)) || isXML(text) || isJSON || isTable(text)
	return !isData
}

// isBinaryFormat wants more than a zero byte, which padded text and UTF-16 have too.
func isBinaryFormat(body []byte) bool {
	_, marked := charset.CutMark(body)
	return marked == nil && isBinary(body) && bytes.ContainsAny(head(body), "\x01\x02\x03\x04\x05\x06\x07\x08")
}

func isXML(text []byte) bool {
	root := xmlroot.Local(text)
	if htmlTag.MatchString(root) {
		return false
	}
	return startsWith(text, "<?xml") || root != "" && markup.Match(text)
}

// isTable is true for several lines that one delimiter cuts into as many fields each.
func isTable(text []byte) bool {
	lines := bytes.FieldsFunc(head(text), func(r rune) bool { return r == '\r' || r == '\n' })
	if len(head(text)) < len(text) && len(lines) > 0 {
		lines = lines[:len(lines)-1] // it is cut off
	}
	if len(lines) < 2 {
		return false
	}
	return slices.ContainsFunc([]string{";", ",", "\t", "|"}, func(delimiter string) bool {
		first := string(lines[0])
		count := strings.Count(first, delimiter)
		// In prose, such a mark has a space after it, or is at an end of its line.
		isPunctuation := strings.Contains(first, delimiter+" ") || !strings.Contains(strings.Trim(first, delimiter), delimiter)
		isDecimalMark := delimiter == "," && len(amountInProse.FindAllString(first, -1)) == count
		isTooSmall := count == 1 && len(lines) == 2
		differs := func(line []byte) bool { return bytes.Count(line, []byte(delimiter)) != count }
		return !isPunctuation && !isDecimalMark && !isTooSmall && !slices.ContainsFunc(lines, differs)
	})
}

// isStylesheetOrSchema is for a file whose name says so.
func isStylesheetOrSchema(body []byte) bool {
	return slices.Contains([]string{"stylesheet", "transform", "schema"}, xmlroot.Local(body)) || isProse(body)
}
