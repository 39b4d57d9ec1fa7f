package template

import (
	"encoding/json"
	"encoding/xml"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/waybill/waybill/internal/xmltree"
)

// A Place escapes a value for where it lands, or refuses it. before is the
// output so far, after is the text up to the next placeholder, and last is true
// if there is no next one.
type Place func(before, value, after string, last bool) (string, error)

var (
	inAuthority = regexp.MustCompile(`^([A-Za-z][A-Za-z0-9+.\-]*:)?//[^/?#]*$`)
	inFilter    = regexp.MustCompile(`(?i)[?&](\$|%24)filter=[^&]*$`)
	bareLiteral = regexp.MustCompile(`^[A-Za-z0-9_:.+\-]+$`)
	jsonScalar  = regexp.MustCompile(`^(true|false|null|-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?)$`)
)

// errEmpty is how a place refuses an empty value that an optional placeholder may have.
// A variable is empty if the path that set it found nothing.
var errEmpty = errors.New("the value is empty, which changes what is addressed")

// Text takes a value as it is.
func Text(_, value, _ string, _ bool) (string, error) { return value, nil }

// URL is the [Place] for a URL or a part of one that starts before the query.
// A value cannot choose the host, add a parameter, or add or remove a path
// segment. Between apostrophes, and anywhere in $filter, it is an OData literal.
// It may be empty only in a query parameter other than $filter.
func URL(before, value, after string, last bool) (string, error) {
	if inAuthority.MatchString(before) || strings.HasPrefix(after, "://") {
		return "", errors.New("a variable cannot be part of a URL's scheme or host")
	}
	inQuery := strings.Contains(before, "?")
	separators := "/"
	if inQuery {
		separators = "?&"
	}
	part := before[strings.LastIndexAny(before, separators)+1:]
	switch {
	case strings.Count(part, "'")%2 == 1:
		// Apostrophes in values are percent-encoded, so these are the template's.
		value = strings.ReplaceAll(value, "'", "''")
	case inFilter.MatchString(before):
		if _, err := OData("", value, "", false); err != nil {
			return "", err
		}
	case !inQuery:
		rest, ended := after, last
		if i := strings.IndexAny(after, "/?#"); i >= 0 {
			rest, ended = after[:i], true
		}
		if segment := part + value + rest; ended && (segment == "" || segment == "." || segment == "..") {
			return "", errors.New(`a path segment cannot be empty, "." or ".."`)
		}
	}
	if value == "" && (!inQuery || inFilter.MatchString(before)) {
		return "", errEmpty
	}
	return PercentEncode(value), nil
}

// Query is the [Place] for a query string or a form body.
func Query(before, value, after string, last bool) (string, error) {
	return URL("?"+before, value, after, last)
}

// PercentEncode encodes all but letters, digits and "-_.~". A space becomes
// %20, since OData services do not read "+" as one.
func PercentEncode(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

// Header is the [Place] for an HTTP header's value, which has no escapes.
func Header(_, value, _ string, _ bool) (string, error) {
	if strings.ContainsFunc(value, func(r rune) bool { return r != '\t' && unicode.IsControl(r) }) {
		return "", errors.New("a header cannot hold a line break or control character")
	}
	return value, nil
}

// JSON is the [Place] for a JSON document. Outside a string, a value must be a
// number, true, false or null.
func JSON(before, value, _ string, _ bool) (string, error) {
	inString := false
	for i := 0; i < len(before); i++ {
		switch before[i] {
		case '\\':
			i++
		case '"':
			inString = !inString
		}
	}
	if !inString {
		if !jsonScalar.MatchString(value) {
			return "", errors.New("the value is not a JSON number, boolean or null: put the placeholder in quotes")
		}
		return value, nil
	}
	if !utf8.ValidString(value) {
		return "", errors.New("the value is not UTF-8")
	}
	quoted, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	return string(quoted[1 : len(quoted)-1]), nil
}

// XML is the [Place] for text, an attribute's value or a CDATA section.
func XML(before, value, _ string, _ bool) (string, error) {
	if !xmltree.IsText(value) {
		return "", errors.New("the value has a character that XML cannot hold")
	}
	var out strings.Builder
	if err := xml.EscapeText(&out, []byte(value)); err != nil {
		return "", err
	}
	if strings.LastIndex(before, "<![CDATA[") > strings.LastIndex(before, "]]>") {
		return "]]>" + out.String() + "<![CDATA[", nil
	}
	return out.String(), nil
}

// OData is the [Place] for an OData expression that is not yet percent-encoded.
// Outside apostrophes, a value must be one word, such as a number or a date.
func OData(before, value, _ string, _ bool) (string, error) {
	if strings.Count(before, "'")%2 == 1 {
		return strings.ReplaceAll(value, "'", "''"), nil
	}
	if !bareLiteral.MatchString(value) {
		return "", errors.New("the value is not an OData number, date or GUID: put the placeholder in apostrophes")
	}
	return value, nil
}

// FileName is the [Place] for a file's path. What a file system would read as
// more than text is percent-encoded, and so is "%", so that different values
// keep different names.
func FileName(before, value, after string, last bool) (string, error) {
	starts := before == "" || strings.HasSuffix(before, "/")
	ends := after == "" && last || strings.HasPrefix(after, "/")
	if value == "" && starts {
		return "", errors.New("the value is empty, and starts a file's name")
	}
	if value == "" {
		return "", errEmpty
	}
	var out strings.Builder
	for i, c := range []byte(value) {
		// A leading dot hides a file, and Windows drops a trailing dot or space.
		edge := c == '.' && starts && i == 0 || (c == '.' || c == ' ') && ends && i == len(value)-1
		if edge || c < ' ' || c == 0x7F || strings.IndexByte(`/\:*?"<>|%`, c) >= 0 {
			fmt.Fprintf(&out, "%%%02X", c)
		} else {
			out.WriteByte(c)
		}
	}
	return out.String(), nil
}

// Body returns the [Place] for a body of the given media type.
func Body(contentType string) Place {
	mediaType, _, _ := strings.Cut(strings.ToLower(contentType), ";")
	switch mediaType = strings.TrimSpace(mediaType); {
	case strings.HasSuffix(mediaType, "json"):
		return JSON
	case strings.HasSuffix(mediaType, "xml"):
		return XML
	case mediaType == "application/x-www-form-urlencoded":
		return Query
	}
	return Text
}
