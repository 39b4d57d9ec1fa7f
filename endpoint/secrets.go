package endpoint

import (
	"bytes"
	"encoding/json"
	"html"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/secretname"
	"github.com/waybill/waybill/internal/template"
	"github.com/waybill/waybill/saga"
)

const redacted = "REDACTED"

// A short secret may also be an ordinary word or number. These are the shortest
// that are looked for in a successful reply, whose content must survive.
const (
	shortestInHeader = 8
	shortestInBody   = 16
)

// secrets are the texts that a request carried and that must not come back in
// a reply or an error.
type secrets []string

func (s *secrets) add(values ...string) {
	for _, v := range values {
		if v != "" {
			*s = append(*s, v)
		}
	}
}

func (s *secrets) addHeader(h saga.Header) {
	for name, value := range h {
		if secretname.Is(name) {
			_, afterScheme, _ := strings.Cut(value, " ")
			s.add(value, afterScheme)
		}
	}
}

func (s *secrets) addQuery(query string) {
	params, _ := url.ParseQuery(query) // returns all that it can read
	for name, values := range params {
		if secretname.Is(name) {
			s.add(values...)
		}
	}
}

// spellings returns each secret of at least the given length in the ways that
// a server may echo it, longest first.
func (s secrets) spellings(shortest int) []string {
	var all []string
	for _, v := range s {
		if len(v) >= shortest {
			quoted, _ := json.Marshal(v) // cannot fail for a string
			all = append(all, v, url.QueryEscape(v), template.PercentEncode(v), html.EscapeString(v),
				string(quoted[1:len(quoted)-1]), strings.ReplaceAll(v, "/", `\/`))
		}
	}
	slices.Sort(all)
	all = slices.Compact(all)
	slices.SortStableFunc(all, func(a, b string) int { return len(b) - len(a) })
	return all
}

func scrub(text string, spellings []string) string {
	for _, secret := range spellings {
		text = strings.ReplaceAll(text, secret, redacted)
	}
	return text
}

// scrubReply drops the headers that hold secrets and blanks echoes of s.
func (s secrets) scrubReply(reply saga.Message, credentialHeader string) saga.Message {
	inHeader, inBody := s.spellings(1), s.spellings(1)
	if succeeded(reply.Status) {
		inHeader, inBody = s.spellings(shortestInHeader), s.spellings(shortestInBody)
	}
	header := make(saga.Header, len(reply.Header))
	for name, value := range reply.Header {
		if !secretname.Is(name) && !strings.EqualFold(name, credentialHeader) {
			header[name] = scrub(value, inHeader)
		}
	}
	reply.Header, reply.ContentType = header, scrub(reply.ContentType, s.spellings(shortestInBody))
	for _, secret := range inBody {
		if bytes.Contains(reply.Body, []byte(secret)) {
			reply.Body = bytes.ReplaceAll(reply.Body, []byte(secret), []byte(redacted))
		}
	}
	return reply
}

// scrubLinks blanks a key where a link has it under its parameter's name. There even a
// short one cannot be anything else.
func scrubLinks(reply saga.Message, c Credential) saga.Message {
	if c.Query == "" || c.Value == "" || len(c.Value) >= shortestInBody {
		return reply
	}
	spellings := secrets{c.Value}.spellings(1)
	for i, spelling := range spellings {
		spellings[i] = regexp.QuoteMeta(spelling)
	}
	// Between parameters, XML has &amp; and JSON may have \u0026.
	echo := regexp.MustCompile(`((?:[?&]|&amp;|\\u0026)` + regexp.QuoteMeta(template.PercentEncode(c.Query)) + `=)` +
		`(?:` + strings.Join(spellings, "|") + `)([&"'<>#\\\s]|$)`)
	const blanked = "${1}" + redacted + "${2}"
	for name, value := range reply.Header {
		reply.Header[name] = echo.ReplaceAllString(value, blanked)
	}
	if echo.Match(reply.Body) {
		reply.Body = echo.ReplaceAll(reply.Body, []byte(blanked))
	}
	return reply
}

// scrubError covers what others put in an error, such as a host's RoundTripper.
func (s secrets) scrubError(err error) error {
	if text := scrub(err.Error(), s.spellings(shortestInHeader)); text != err.Error() {
		return &scrubbedError{text, err}
	}
	return err
}

type scrubbedError struct {
	text string
	err  error
}

func (e *scrubbedError) Error() string { return e.text }
func (e *scrubbedError) Unwrap() error { return e.err }
