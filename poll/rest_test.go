package poll_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

// An api is a loopback service that notes its requests.
type api struct {
	URL      string
	requests []string
}

func serve(t *testing.T, handler http.HandlerFunc) *api {
	a := &api{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		a.requests = append(a.requests, r.RequestURI)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	a.URL = server.URL
	return a
}

// pages serves the reply for each request's URI, and 410 for any other.
func pages(t *testing.T, replies map[string]string) *api {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		reply, ok := replies[r.RequestURI]
		if !ok {
			w.WriteHeader(http.StatusGone)
		}
		fmt.Fprint(w, reply)
	})
}

func page(next string, ids ...string) string {
	items := make([]string, len(ids))
	for i, id := range ids {
		items[i] = fmt.Sprintf(`{"id":%q}`, id)
	}
	return fmt.Sprintf(`{"items":[%s],"meta":{"next":%q}}`, strings.Join(items, ","), next)
}

func items(url string, pager poll.Pager) poll.REST {
	return poll.REST{URL: url, Pager: pager, Records: "items", Key: "id"}
}

func at(t *testing.T, text string) time.Time {
	when, err := time.Parse(time.RFC3339, text)
	require.NoError(t, err)
	return when
}

func TestPagers(t *testing.T) {
	for name, c := range map[string]struct {
		url     string
		pager   poll.Pager
		replies map[string]string
	}{
		"an empty page with a link, then an empty link": {"/v1/list", poll.NextLink("meta.next"), map[string]string{
			"/v1/list": page("?p=2", "A"), "/v1/list?p=2": page("/v1/more"), "/v1/more": page("", "B"),
		}},
		"a link that is only words": {"/v1/list", poll.NextLink("meta.next"), map[string]string{
			"/v1/list": page("page2", "A"), "/v1/page2": page("no more pages", "B"),
		}},
		"appended": {"/list?k=1&p=1", poll.AppendLink("meta.next"), map[string]string{
			"/list?k=1&p=1": page("?p=2", "A"), "/list?k=1&p=2": page("&q=3"), "/list?k=1&p=1&q=3": page("", "B"),
		}},
		"token": {"/list?t=[continuationToken]&k=1", poll.Token("meta.next"), map[string]string{
			"/list?k=1": page("a b&c/+", "A"), "/list?t=a%20b%26c%2F%2B&k=1": page("", "B"),
		}},
		"token in the path": {"/list/[continuationToken]", poll.Token("meta.next"), map[string]string{
			"/list/": page("x/y", "A"), "/list/x%2Fy": page("", "B"),
		}},
		"token with a first value": {"/?t={continuationToken | null: fallback *}", poll.Token("meta.next"), map[string]string{
			"/?t=%2A": page("x", "A"), "/?t=x": page("", "B"),
		}},
		"page numbers": {"/?p=[continuationToken]", poll.PageNumbers(1), map[string]string{
			"/?p=1": page("", "A"), "/?p=2": page("", "B"), "/?p=3": page(""),
		}},
		"offsets": {"/?o=[continuationToken]", poll.Offsets(), map[string]string{"/?o=0": page("", "A", "B"), "/?o=2": page("")}},
		"the host's": {"/?after=[continuationToken]", poll.PagerFunc(func(_ context.Context, r poll.Reply) (poll.Position, error) {
			last, err := r.Value(fmt.Sprintf("items[%d].id", r.Records-1))
			return poll.Position{Token: last}, err
		}), map[string]string{"/": page("", "A", "B"), "/?after=B": page("")}},
	} {
		t.Run(name, func(t *testing.T) {
			service, sink := pages(t, c.replies), &collector{}
			progress := runOnce(t, newPoller(t, memory.New(), items(service.URL+c.url, c.pager), sink, nil))
			assert.Equal(t, []string{"A", "B"}, sink.keys())
			assert.Len(t, service.requests, len(c.replies))
			assert.Equal(t, poll.Progress{Pages: len(c.replies), Records: 2}, progress)
		})
	}
}

func TestLinkHeader(t *testing.T) {
	service, sink := serve(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Add("Link", `</wrong>; title="a, b; rel=next"; rel=prev`)
		if r.URL.RawQuery == "" {
			w.Header().Add("Link", `</?ids=1,2>; rel="Next last"`)
		}
		fmt.Fprintf(w, `[{"id":%q}]`, r.RequestURI)
	}), &collector{}
	runOnce(t, newPoller(t, memory.New(), poll.REST{URL: service.URL, Pager: poll.LinkHeader(), Records: ".", Key: "id"}, sink, nil))
	assert.Equal(t, []string{"/", "/?ids=1,2"}, sink.keys())
}

func TestATokenIsEscapedInBodyAndHeader(t *testing.T) {
	for template, want := range map[string][]string{
		`{"t":"[continuationToken]"}`: {`application/json {"t":""}`, `application/json {"t":"\"\u003c"}`},
		`<t>[continuationToken]</t>`:  {`application/xml <t></t>`, `application/xml <t>&#34;&lt;</t>`},
	} {
		var bodies, headers []string
		service, sink := serve(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			bodies = append(bodies, r.Header.Get("Content-Type")+" "+string(body))
			headers = append(headers, r.Method+r.Header.Get("X-Token")+r.Header.Get("InterchangeId"))
			if len(bodies) == 1 {
				fmt.Fprint(w, `<r xmlns="urn:x"><o id="1"/><o id="2"/><next> "&lt; </next></r>`)
			} else {
				fmt.Fprint(w, `<r><next/></r>`)
			}
		}), &collector{}
		p := newPoller(t, memory.New(), poll.REST{
			URL: service.URL, Body: template, Header: saga.Header{"X-Token": "[continuationToken]"},
			Pager: poll.Token("r.next"), Records: "r.o", Key: "@id",
		}, sink, nil)
		runOnce(t, p)
		id := status(t, p).RunID
		assert.Equal(t, want, bodies)
		assert.Equal(t, []string{"POST" + id, `POST"<` + id}, headers)
		assert.Equal(t, []string{"1", "2"}, sink.keys())
		assert.Equal(t, []saga.Field{{Name: "InterchangeId", Value: id}}, sink.subs[0].Fields)
	}
}

func TestAPageCanBeOneMessage(t *testing.T) {
	service := pages(t, map[string]string{"/0": page("", "A", "B"), "/1": page(""), "/csv": "a;b\n"})
	sink := &collector{}
	runOnce(t, newPoller(t, memory.New(), poll.REST{URL: service.URL + "/csv"}, sink, nil))
	runOnce(t, newPoller(t, memory.New(), poll.REST{
		URL: service.URL + "/[continuationToken]", Pager: poll.PageNumbers(0), Records: "items", WholePage: true,
	}, sink, nil))
	assert.Equal(t, []string{"a;b\n", page("", "A", "B")}, sink.bodies())
}

func TestTheNextRunCarriesOnAfterFiftyPagesInTheSameWindow(t *testing.T) {
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		n, _ := strconv.Atoi(r.FormValue("t"))
		next := strconv.Itoa(n + 1)
		if n == 59 {
			next = ""
		}
		fmt.Fprint(w, page(next, strconv.Itoa(n)))
	})
	store, sink := &polltest.Clocked{Store: memory.New()}, &collector{}
	source := items(service.URL+"/?from={date.UseDateTimeDelta(2020-01-01) | date: yyyyMMdd}&to={date | date: yyyyMMdd}&t=[continuationToken]",
		poll.Token("meta.next"))
	for day, want := range []int{50, 10, 50} {
		store.Time = time.Date(2024, 3, day+1, 0, 0, 0, 0, time.UTC)
		assert.Equal(t, want, runOnce(t, newPoller(t, store, source, sink, nil)).Pages)
	}
	assert.Len(t, sink.keys(), 60)
	assert.Equal(t, "/?from=20200101&to=20240301&t=50", service.requests[50])
	assert.Equal(t, "/?from=20200101&to=20240301", service.requests[60], "tokens that count may be offsets, so the first page is checked")
	assert.Equal(t, "/?from=20240229&to=20240303", service.requests[61])
}

func TestConnXiosDateExample(t *testing.T) {
	var got []string
	service := serve(t, func(w http.ResponseWriter, r *http.Request) {
		if got = append(got, r.FormValue("FromDate")+" to "+r.FormValue("ToDate")); len(got) == 2 {
			w.WriteHeader(http.StatusInternalServerError)
		}
	})
	store := &polltest.Clocked{Store: memory.New(), Time: at(t, "2024-06-10T08:24:35.240832Z")}
	p := newPoller(t, store, poll.REST{URL: service.URL + "/api/getStuff?FromDate={date.UseDateTimeDelta(1980-01-01T08:00:00.00)" +
		".SetCstZone(Central Europe Standard Time) | date: dd.MM.yyyy HH.mm.ss | error: fallback 2023-02-02T08:00:00.00}" +
		"&ToDate={date.SetCstZone(Central Europe Standard Time)}"}, &collector{}, nil)
	runOnce(t, p)
	store.Time = at(t, "2024-06-10T09:00:00Z")
	require.ErrorContains(t, runErr(t, p), "500")
	runOnce(t, p)
	require.NoError(t, p.SetCursor(t.Context(), "2024-01-01T00:00:00Z"))
	runOnce(t, p)
	assert.Equal(t, []string{
		"01.01.1980 09.00.00 to 2024-06-10T10:24:35.2408320",
		"10.06.2024 10.14.35 to 2024-06-10T11:00:00.0000000",
		"10.06.2024 10.14.35 to 2024-06-10T11:00:00.0000000",
		"01.01.2024 01.00.00 to 2024-06-10T11:00:00.0000000",
	}, got)
}

func TestPipes(t *testing.T) {
	var got string
	service := serve(t, func(_ http.ResponseWriter, r *http.Request) { got = r.Header.Get("X") })
	for template, want := range map[string]string{
		"{date.SetCstZone(Mars) | date: yyyy | error: fallback 2023-02-02T08:00:00.00}": "2023-02-02T08:00:00.00",
		"{date.UseDateTimeDelta | error: fallback first}":                               "first",
		"a{nope | error: remove}b":                                                      "ab",
		"{nope | error: ignore}":                                                        "{nope | error: ignore}",
		"{date | date: MMM | string: toUpper}":                                          "JUN",
	} {
		store := &polltest.Clocked{Store: memory.New(), Time: at(t, "2024-06-10T08:00:00Z")}
		runOnce(t, newPoller(t, store, poll.REST{URL: service.URL, Header: saga.Header{"X": template}}, nil, nil))
		assert.Equal(t, want, got)
	}
}

// changes serves the rows whose stamps, as text, are after from and up to to.
func changes(t *testing.T, stamps map[string]string) *api {
	return serve(t, func(w http.ResponseWriter, r *http.Request) {
		var ids []string
		for id, stamp := range stamps {
			if stamp > r.FormValue("from") && stamp <= r.FormValue("to") {
				ids = append(ids, id)
			}
		}
		slices.Sort(ids)
		fmt.Fprint(w, page("", ids...))
	})
}

func TestTheRepeatedHourOfAutumnLosesNothing(t *testing.T) {
	const local = ".SetCstZone(Europe/Budapest) | date: s}"
	stamps, store, sink := map[string]string{}, &polltest.Clocked{Store: memory.New()}, &collector{}
	p := newPoller(t, store, items(changes(t, stamps).URL+"/?from={date.UseDateTimeDelta(2024-01-01)"+local+"&to={date"+local, nil), sink, nil)
	stamps["summer"], store.Time = "2024-10-27T02:40:00", at(t, "2024-10-27T00:50:00Z")
	runOnce(t, p)
	stamps["winter"], store.Time = "2024-10-27T02:10:00", at(t, "2024-10-27T01:20:00Z")
	runOnce(t, p)
	assert.Equal(t, []string{"summer", "winter"}, sink.keys())
	assert.Contains(t, status(t, p).Cursor, `"from":"2024-10-27T01:20:00Z"`)
}

func TestLookBackFindsALateCommit(t *testing.T) {
	stamps, store, sink := map[string]string{}, &polltest.Clocked{Store: memory.New()}, &collector{}
	source := items(changes(t, stamps).URL+"/?from={date.UseDateTimeDelta(2024-01-01) | date: T}&to={date | date: T}", nil)
	source.LookBack = time.Minute
	p := newPoller(t, store, source, sink, nil)
	stamps["A"], store.Time = "10:00:00", at(t, "2024-01-01T10:00:00Z")
	runOnce(t, p)
	stamps["B"], store.Time = "10:00:00", at(t, "2024-01-01T10:05:00Z")
	runOnce(t, p)
	assert.Equal(t, []string{"A", "B"}, sink.keys())
}

func TestALoopEndsTheRunAndLeavesTheWindow(t *testing.T) {
	service := pages(t, map[string]string{"/2020": page("/2", "A"), "/2": page("/3", "B"), "/3": page("/2", "C")})
	p := newPoller(t, memory.New(), items(service.URL+"/{date.UseDateTimeDelta(2020-01-01) | date: yyyy}", poll.NextLink("meta.next")), &collector{}, nil)
	for range 2 {
		require.ErrorIs(t, runErr(t, p), poll.ErrLoop)
	}
	assert.Equal(t, slices.Repeat([]string{"/2020", "/2", "/3", "/2"}, 2), service.requests)

	same := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page("", "A")) })
	p = newPoller(t, memory.New(), items(same.URL+"/?p=[continuationToken]", poll.PageNumbers(1)), &collector{}, nil)
	assert.ErrorContains(t, runErr(t, p), "ignored the number")
}

func TestOneLinkMayGiveFreshPages(t *testing.T) {
	replies := []string{page("/more", "A"), page("/more", "B"), page("", "C")}
	service, sink := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, replies[0])
		replies = replies[1:]
	}), &collector{}
	runOnce(t, newPoller(t, memory.New(), items(service.URL, poll.NextLink("meta.next")), sink, nil))
	assert.Equal(t, []string{"A", "B", "C"}, sink.keys())
}

func TestAStartingTokenMayBeJSON(t *testing.T) {
	service, sink := pages(t, map[string]string{"/?t=%7B%22pk%22%3A7%7D": page("", "B")}), &collector{}
	p := newPoller(t, memory.New(), items(service.URL+"/?t=[continuationToken]", poll.Token("meta.next")), sink, nil)
	require.NoError(t, p.SetCursor(t.Context(), `{"pk":7}`))
	runOnce(t, p)
	assert.Equal(t, []string{"B"}, sink.keys())
}

func TestAFeedThatIsCaughtUpKeepsItsToken(t *testing.T) {
	replies := map[string]string{"/?t=1": page("2", "B"), "/?t=2": page("2")}
	service, sink := pages(t, replies), &collector{}
	p := newPoller(t, memory.New(), items(service.URL+"/?t=[continuationToken]", poll.Token("meta.next")), sink, nil)
	require.NoError(t, p.SetCursor(t.Context(), "1"))
	runOnce(t, p)
	replies["/?t=2"], replies["/?t=3"] = page("3", "C"), page("3")
	runOnce(t, p)
	assert.Equal(t, []string{"/?t=1", "/?t=2", "/?t=2", "/?t=3"}, service.requests)
	assert.Equal(t, []string{"B", "C"}, sink.keys())
}

func TestCredentialsDoNotFollowALink(t *testing.T) {
	other := pages(t, nil)
	for _, link := range []string{other.URL + "/2", strings.TrimPrefix(other.URL, "http:") + "/2"} {
		service := pages(t, map[string]string{"/": page(link, "A")})
		source := items(service.URL, poll.NextLink("meta.next"))
		source.Client = endpoint.NewClient(service.URL, &endpoint.ClientOptions{Auth: endpoint.Bearer("secret")})
		p := newPoller(t, memory.New(), source, &collector{}, nil)
		require.ErrorIs(t, runErr(t, p), endpoint.ErrOtherHost)
		require.ErrorIs(t, runErr(t, p), endpoint.ErrOtherHost)
	}
	assert.Empty(t, other.requests)
}

func TestASavedLinkThatGoesBadIsDropped(t *testing.T) {
	replies := map[string]string{"/": page("/old", "A")}
	store, sink := memory.New(), &collector{}
	source := items(pages(t, replies).URL, poll.NextLink("meta.next"))
	source.MaxPages = 1
	runOnce(t, newPoller(t, store, source, sink, nil))
	replies["/"], replies["/new"], source.MaxPages = page("/new", "A"), page("", "B"), 0
	runOnce(t, newPoller(t, store, source, sink, nil))
	assert.Equal(t, []string{"A", "B"}, sink.keys())
}

func TestATokenThatExpiresMidRunIsRenewedOnce(t *testing.T) {
	for _, refused := range []int{1, 2} {
		var issued atomic.Int32
		service, sink := serve(t, func(w http.ResponseWriter, r *http.Request) {
			token, _ := strconv.Atoi(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "))
			switch n, _ := strconv.Atoi(r.FormValue("p")); {
			case r.URL.Path == "/token":
				w.Header().Set("Content-Type", "application/json")
				fmt.Fprintf(w, `{"access_token":"%d","token_type":"Bearer","expires_in":3600}`, issued.Add(1))
			case n == 3 && token <= refused:
				w.WriteHeader(http.StatusUnauthorized)
			case n <= 3:
				fmt.Fprint(w, page("", strconv.Itoa(n)))
			default:
				fmt.Fprint(w, page(""))
			}
		}), &collector{}
		source := items(service.URL+"/?p=[continuationToken]", poll.PageNumbers(1))
		source.Client = endpoint.NewClient(service.URL, &endpoint.ClientOptions{Auth: endpoint.ClientCredentials(service.URL+"/token", "id", "secret", nil)})
		progress, err := newPoller(t, memory.New(), source, sink, nil).RunOnce(t.Context())
		assert.EqualValues(t, 2, issued.Load())
		if refused == 1 {
			require.NoError(t, err)
			assert.Equal(t, poll.Progress{Pages: 4, Records: 3}, progress)
		} else {
			assert.ErrorContains(t, err, "401")
		}
	}
}

type roundTripper func(*http.Request) *http.Response

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r), nil }

func TestAShortRetryAfterIsWaitedOutAndALongOneIsPlanned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		waits := []string{"20", "600"}
		source := poll.REST{URL: "http://api.test/"}
		source.Client = endpoint.NewClient(source.URL, &endpoint.ClientOptions{HTTPClient: &http.Client{
			Transport: roundTripper(func(*http.Request) *http.Response {
				header := http.Header{"Retry-After": {waits[0]}}
				waits = waits[1:]
				return &http.Response{StatusCode: http.StatusTooManyRequests, Header: header, Body: http.NoBody}
			}),
		}})
		p := newPoller(t, memory.New(), source, nil, nil)
		require.ErrorContains(t, runErr(t, p), "429")
		s := status(t, p)
		assert.Equal(t, 620*time.Second, s.NextRun.Sub(s.LastRun))
	})
}

func TestARecordWithoutItsKeyIsNotLost(t *testing.T) {
	sink := &collector{}
	p := newPoller(t, memory.New(), items(pages(t, map[string]string{"/": "\ufeff" + `{"items":[{"n":1},{"id":7},{"n":2}]}`}).URL, nil), sink, nil)
	runOnce(t, p)
	runOnce(t, p)
	assert.Equal(t, []string{`{"n":1}`, `{"id":7}`, `{"n":2}`}, sink.bodies())
}

func TestABadReplyFailsTheRun(t *testing.T) {
	for reply, want := range map[string]string{
		`{"error":"quota"}`:                "nothing at the records' path items",
		`<html><body>Log in</body></html>`: "nothing at the records' path items",
		`{"items":[{"id":1}`:               "malformed",
		``:                                 "empty",
		`{"items":[{"ID":1}]}`:             "no record has a key at id",
		`{"items":[],"meta":{"next":{}}}`:  "not a link or token",
		strings.Repeat(" ", 2000):          "Limits.MessageBytes",
	} {
		source := items(pages(t, map[string]string{"/": reply}).URL, poll.NextLink("meta.next"))
		p := newPoller(t, memory.New(), source, &collector{}, &poll.Options{Limits: saga.Limits{MessageBytes: 1000}})
		assert.ErrorContains(t, runErr(t, p), want)
		assert.Empty(t, status(t, p).Cursor)
	}
	source := items(pages(t, map[string]string{"/": `{}`}).URL, nil)
	source.OmitsEmpty = true
	p := newPoller(t, memory.New(), source, nil, nil)
	assert.Equal(t, poll.Progress{Pages: 1}, runOnce(t, p))
}

func TestRESTValidate(t *testing.T) {
	const url = "https://api.test/"
	for want, source := range map[string]poll.REST{
		"must start with http":      {URL: "/orders"},
		"no such variable":          {URL: url + "{tenant}"},
		"not a pipe":                {URL: url, Body: `{"a":"{date | upper}"}`},
		"not a Windows or IANA":     {URL: url + "?a={date.SetCstZone(Mars)}"},
		"needs [continuationToken]": {URL: url, Pager: poll.Token("next")},
		"needs a pager":             {URL: url + "[continuationToken]"},
		"needs Records":             {URL: url + "[continuationToken]", Pager: poll.Offsets()},
		"needs a Key":               {URL: url, LookBack: time.Minute},
	} {
		assert.ErrorContains(t, source.Validate(), want)
	}
}

func TestAKeyThatALinkEchoesIsNotSaved(t *testing.T) {
	for name, c := range map[string]struct {
		query string
		auth  endpoint.Auth
	}{
		"in the URL":  {query: "?api_key=s3%2Fcret"},
		"in the Auth": {auth: endpoint.APIKeyInQuery("api_key", "s3/cret")},
	} {
		t.Run(name, func(t *testing.T) {
			service := serve(t, func(w http.ResponseWriter, r *http.Request) {
				assert.Equal(t, []string{"s3/cret"}, r.URL.Query()["api_key"])
				if r.FormValue("after") == "" {
					fmt.Fprint(w, page("/?"+r.URL.RawQuery+"&after=A", "A"))
					return
				}
				fmt.Fprint(w, page("", "B"))
			})
			source, sink := items(service.URL+"/"+c.query, poll.NextLink("meta.next")), &collector{}
			source.Client = endpoint.NewClient(service.URL, &endpoint.ClientOptions{Auth: c.auth})
			source.MaxPages = 1
			p := newPoller(t, memory.New(), source, sink, nil)
			runOnce(t, p)
			assert.Contains(t, status(t, p).Cursor, "after=A")
			assert.NotContains(t, status(t, p).Cursor, "cret")
			runOnce(t, p)
			assert.Equal(t, []string{"A", "B"}, sink.keys())
		})
	}
}
