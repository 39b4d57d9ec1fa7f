package poll

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/plugin"
	"github.com/waybill/waybill/internal/template"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// REST is a [Source] that reads an HTTP API, in JSON or XML. Each request has
// the run's id in the header [InterchangeID].
//
// URL, Body and the values of Header are templates, in which each value is
// escaped for its place:
//
//	[continuationToken]               the pager's token; see [Token]
//	{date}                            when the listing began
//	{date.UseDateTimeDelta(START)}    when the last whole listing began, or else START
//	{interchange}, {guid}             the run's id, and a new UUID
//
// A date takes SetCstZone(ZONE) and AddSeconds(N) up to AddYears(N), and pipes
// such as "| date: dd.MM.yyyy" and "| error: fallback TEXT".
//
// For [Control.SetCursor], a cursor is an ISO 8601 time if there is a from-date,
// and otherwise a token or a page's URL.
//
// A fallback is not formatted. Without an "error:" pipe, [New] reports a wrong zone,
// call or format.
//
// # Paging
//
//   - A link to another scheme, host or port fails the run before anything is sent. But
//     if URL is https, an http link to the same host is followed at URL's origin, as a
//     service behind a proxy needs.
//   - The first request leaves out a query parameter or header that is only the token.
//     In a JSON body the token is then "" inside quotes and null outside.
//     "{continuationToken | null: fallback 0}" gives another first value.
//   - Token paging also ends at the same token with no records. The same records from
//     the same link fail the run with [ErrLoop].
//   - A saved link or token that gets 400, 404, 410 or 422 is dropped, and the window
//     is read again.
//   - A page that is asked for by number or offset is past the last if it gets 400,
//     404, 416 or 422. For a link, a 400 or 422 must mention the page, offset or range.
//     The run fails instead if a full page has announced a higher total, or if the
//     service speaks of a limit after a whole number of thousands of records.
//   - Such pages shift when a record leaves the list, so the window is listed until no
//     record leaves between two listings. After ten the run ends, and the next has the
//     same window. With neither a from-date nor a Key, that holds when a record of the
//     last run is missing.
//   - The same goes for a link or token under a name such as page, offset or skip, and
//     for a link with a number that counts pages or records. After tokens that count, the
//     first page is asked for again, and the window is listed again if that has changed.
//   - A Retry-After of up to a minute is waited out within the run, five times for a
//     request.
//
// # Records
//
// In XML, the parent element of Records must exist. A record that lacks its Key is
// known by a digest of its content, but the run fails if no record has ever had one.
//
// With neither a Key nor a from-date, records that the last run listed are dropped,
// unless Redeliver is set or the request has a {date}. A page that is one message is
// then a snapshot, which each run delivers whole.
//
// # Windows
//
// A window ends by the store's clock, or by the service's Date header if that is over a
// minute behind. LookBack never passes START or a time given to SetCursor, unless it is
// set together with a Key. Where clocks go back, a window whose times have no offset is
// widened over the repeated hour.
//
// Records without a Key are known by their content. Equal ones are counted, so each is
// delivered, unless they have an id and are on different numbered pages. A run that finds
// any lists the overlap once more, to learn which of them the next window holds.
//
// Without Records, repeats are cut out of a page that is one list: one array or
// repeated element, with only counts, links, tokens and the like beside it. Once pages
// have been a list, one with other content fails the run.
//
// Other pages may each be one document, so their windows overlap only those that were
// empty. Instead, each is asked for again ten minutes after its end. A page that has
// gained a list item, an XML element or a line is then held with [ErrLate], less the
// items and CSV rows that were delivered. CSV rows that the request itself gives twice,
// for want of a to-date or of a time of day, are cut out too.
//
// # Records that differ from what was delivered
//
// Members in Ignore are not compared, and neither are the signature and expiry of a link.
// Without a from-date, any other change is delivered.
//
// With one, the poller keeps a digest of each member of the last window's records. It
// knows a record by its Key or else by a member named id, uuid or guid. Of a
// record that has changed, it asks:
//
//  1. Does the service report the change? It lists the window from the delivery on, or
//     from a changed time in the record that is earlier. For a record that shows only its
//     creation, it lists from the minute after that. If that lacks the record, the change
//     is dropped, as one is that a filter on the creation time lists by the way. But a
//     change may have been late if the record does not show its stamp: if it has no
//     recent time, or if the from-date's name speaks of changes and no member's does.
//     With a Key and a LookBack of the host's own, every change counts as reported.
//  2. Does the change lie in values that differ in each reply? Unless a member such as
//     updatedAt has moved, it asks for the page again a second later, and leaves out the
//     members that differ again. A record that really changes in that second is
//     delivered by a later run.
//
// If nothing identifies the records, only a time that keeps step with the clock is left
// out. Any other member that differs in each reply fails the run, which names it.
//
// A window's digests are in memory during a run, and in the store until the next window
// has ended: 60 bytes for each record, and 16 for each value. In a window of over 10,000,
// the values of steady records that are over a day old are left out.
//
// # Replies that report a failure
//
// Without a Judge, a 2xx reply fails the run if it has one of these outside its
// records:
//
//   - error, errors, errorCode, Fault, exception or the like, unless that is empty,
//     null, false, zero, "none" or "ok"
//   - success or ok that is false, 0 or "no"; or timed_out that is true
//
// So does a reply without records that has one of these:
//
//   - status, result, code or the like that says failure, error or false, or is from
//     400 to 599
//   - one of those, or message, reason or the like, with words such as "internal
//     error", "too many", "timeout" or "denied"
//   - type, severity or level that is "error" or "fatal"
type REST struct {
	// Client supplies auth and other settings, and must be for URL's host. The
	// default sends no credentials.
	Client *endpoint.Client
	// Method is GET by default, or POST if there is a Body.
	Method string
	// URL is absolute.
	URL    string
	Header saga.Header
	Body   string
	// ContentType is that of Body. The default is application/xml if it starts
	// with "<", and otherwise application/json.
	ContentType string

	// Pager finds the next page. Without one there is a single page.
	Pager Pager
	// MaxPages ends a run, and the next one carries on from there. The default
	// is 50 for [Token] and no limit otherwise. A negative number is no limit.
	MaxPages int
	// LookBack starts each window that much earlier, for changes that commit
	// late. What is read twice is delivered once, which takes Records or a Key.
	// With either, or with pages that hold one list, the default is 10 minutes. A
	// negative time is none.
	LookBack time.Duration
	// Judge looks at each 2xx reply before it counts, and its result is ignored.
	// An error fails the run, and the page is asked for again. It takes the place
	// of the default, which refuses a reply that reports errors or a failure
	// beside its records.
	Judge transform.Transform

	// Records is the dotted path of the records, or "." for a reply that is an
	// array of them or JSON Lines. Each becomes a message. Without it, each page
	// becomes one.
	Records string
	// OmitsEmpty allows a JSON reply to have nothing at Records, not even [].
	OmitsEmpty bool
	// WholePage makes a page one message although Records is set. The records
	// that were delivered before are cut out, and a page without any is left out.
	WholePage bool
	// Key is the dotted path, within a message, of its [Record.Key].
	Key string
	// Ignore has the dotted paths, within a record, of members that are not its
	// content, such as a request's id. They are delivered, but a change in them alone
	// is no new revision.
	Ignore []string
	// Redeliver is for a source with neither a Key nor a from-date. Each run then
	// delivers all records, and not only those that the last run did not list.
	Redeliver bool
	// Type is that of the messages.
	Type string
}

// Validate reports the mistakes in s.
func (s REST) Validate() error {
	_, done, err := fetch.Client(s.Client, s.URL)
	if err == nil {
		done()
	}
	errs := []error{err}
	now := time.Now()
	_, err = s.request(variables{window: datevar.Window{From: now, To: now}, token: "1", run: "1", sample: true}, Position{})
	errs = append(errs, err)
	_, counts := s.Pager.(counter)
	if _, reads := s.Pager.(tokenPager); (reads || counts) && !s.uses(tokenName) {
		errs = append(errs, errors.New("the pager needs [continuationToken] in the URL, the body or a header"))
	}
	if s.Pager == nil && s.uses(tokenName) {
		errs = append(errs, errors.New("[continuationToken] needs a pager"))
	}
	if counts && s.Records == "" {
		errs = append(errs, errors.New("paging by number or offset needs Records, to know when it ends"))
	}
	if s.LookBack > 0 && s.Key == "" && s.Records == "" {
		errs = append(errs, errors.New("LookBack needs a Key or Records, to drop what is read twice"))
	}
	if s.Redeliver && (s.Key != "" || s.uses(datevar.FromCall)) {
		errs = append(errs, errors.New("a source with a Key or a from-date cannot have Redeliver"))
	}
	for _, path := range s.Ignore {
		if path == "" || strings.Contains(path, "[") {
			errs = append(errs, fmt.Errorf("%q cannot be ignored: give a dotted path without an index", path))
		}
	}
	if s.Pager != nil && plugin.IsNil(s.Pager) {
		errs = append(errs, fmt.Errorf("the pager %w", plugin.ErrNil))
	}
	if s.Judge != nil {
		if err := plugin.Check(s.Judge); err != nil {
			errs = append(errs, fmt.Errorf("the judge: %w", err))
		}
	}
	return errors.Join(errs...)
}

// templates returns all of s's, in a fixed order.
func (s REST) templates() []string {
	all := []string{s.URL, s.Body}
	for _, name := range slices.Sorted(maps.Keys(s.Header)) {
		all = append(all, s.Header[name])
	}
	return all
}

// expressions returns what all of s's placeholders say.
func (s REST) expressions() []string {
	var all []string
	for _, text := range s.templates() {
		all = append(all, template.Parse(braced(text)).Expressions()...)
	}
	return all
}

// uses reports whether a placeholder mentions name.
func (s REST) uses(name string) bool {
	return slices.ContainsFunc(s.expressions(), func(e string) bool { return strings.Contains(e, name) })
}

func (s REST) request(v variables, at Position) (endpoint.Request, error) {
	r := endpoint.Request{Method: s.Method, URL: at.URL, Header: saga.Header{InterchangeID: v.run}}
	var errs []error
	note := func(text string, err error) string {
		errs = append(errs, err)
		return text
	}
	if r.URL == "" {
		r.URL = withSuffix(note(v.url(s.URL)), at.Suffix)
	}
	for name, value := range s.Header {
		r.Header[name] = note(v.expand(value, template.Header, ""))
	}
	if s.Body != "" {
		r.Method = cmp.Or(s.Method, http.MethodPost)
		r.ContentType = cmp.Or(s.ContentType, s.Header.Get("Content-Type"))
		if r.ContentType == "" && document.Sniff([]byte(s.Body)) == document.XML {
			r.ContentType = document.XMLType
		}
		r.ContentType = cmp.Or(r.ContentType, document.JSONType)
		r.Body = []byte(note(v.expand(s.Body, template.Body(r.ContentType), "null")))
	}
	return r, errors.Join(errs...)
}

func withSuffix(url, suffix string) string {
	if suffix == "" || suffix[0] != '?' && suffix[0] != '&' {
		return url + suffix
	}
	path, query, _ := strings.Cut(url, "?")
	added := strings.Split(suffix[1:], "&")
	kept := slices.DeleteFunc(strings.Split(query, "&"), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		return name == "" || slices.ContainsFunc(added, func(a string) bool { return strings.HasPrefix(a, name+"=") })
	})
	return path + "?" + strings.Join(append(kept, added...), "&")
}
