package poll_test

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

const shopURL = polltest.Origin +
	"/?from={date.UseDateTimeDelta(2024-01-01) | date: HH:mm}&to={date | date: HH:mm}&offset=[continuationToken]"

// A shop is a service that lists a window's rows by offset, two to a page, and
// the store and sink of its poller. The stamps are not in the records.
type shop struct {
	t     *testing.T
	rows  []shopRow
	store *polltest.Clocked
	// got has the id of each record that the sink was given.
	got []string
	// acknowledges takes each delivered record off the list.
	acknowledges bool
	// idName is "id" unless it is set.
	idName string
	// extra writes further members of a record.
	extra func(id string) string
	// before sees each request, and reports whether it has answered it.
	before func(http.ResponseWriter, *http.Request) bool
}

type shopRow struct{ id, stamp string }

func newShop(t *testing.T) *shop { return &shop{t: t, store: &polltest.Clocked{Store: memory.New()}} }

func (s *shop) add(stamp string, ids ...string) {
	for _, id := range ids {
		s.rows = append(s.rows, shopRow{id, stamp})
	}
}

// listed returns the ids in a request's window.
func (s *shop) listed(r *http.Request) []string {
	var found []string
	for _, row := range s.rows {
		if row.stamp >= r.FormValue("from") && (r.FormValue("to") == "" || row.stamp <= r.FormValue("to")) {
			found = append(found, row.id)
		}
	}
	return found
}

func (s *shop) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if s.before != nil && s.before(w, r) {
		return
	}
	var records []string
	for _, id := range s.listed(r) {
		members := fmt.Sprintf(`%q:%q`, cmp.Or(s.idName, "id"), id)
		if s.extra != nil {
			members += "," + s.extra(id)
		}
		records = append(records, "{"+members+"}")
	}
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	next := ""
	if offset+2 < len(records) {
		next = fmt.Sprintf("?from=%s&to=%s&offset=%d", r.FormValue("from"), r.FormValue("to"), offset+2)
	}
	records = records[min(offset, len(records)):min(offset+2, len(records))]
	fmt.Fprintf(w, `{"items":[%s],"next":%q}`, strings.Join(records, ","), next)
}

func (s *shop) SubmitAll(_ context.Context, subs []saga.Submission) ([]saga.Receipt, error) {
	for _, sub := range subs {
		id := strings.Split(string(sub.Message.Body), `"`)[3]
		s.got = append(s.got, id)
		if s.acknowledges {
			s.rows = slices.DeleteFunc(s.rows, func(row shopRow) bool { return row.id == id })
		}
	}
	return make([]saga.Receipt, len(subs)), nil
}

func (s *shop) source(key string) poll.REST {
	return poll.REST{Client: polltest.Client(s), URL: shopURL, Pager: poll.Offsets(), Records: "items", Key: key}
}

// pollAt makes a run at a time of day, as after a restart, and returns what it delivered.
func (s *shop) pollAt(clock string, source poll.REST) []string {
	s.t.Helper()
	s.store.Set(s.t, clock)
	before := len(s.got)
	runOnce(s.t, newPoller(s.t, s.store, source, s, nil))
	return s.got[before:]
}

func withAndWithoutKey(t *testing.T, test func(t *testing.T, s *shop, source poll.REST)) {
	for name, key := range map[string]string{"keyed": "id", "keyless": ""} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := newShop(t)
				test(t, s, s.source(key))
			})
		})
	}
}

func ids(n int) []string {
	all := make([]string, n)
	for i := range all {
		all[i] = strconv.Itoa(i)
	}
	return all
}

func TestALateCommitArrivesOnceByDefault(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shop, source poll.REST) {
		s.add("09:58", "A", "B", "C")
		assert.Equal(t, []string{"A", "B", "C"}, s.pollAt("10:00", source))
		s.add("09:57", "late")
		assert.Equal(t, []string{"late"}, s.pollAt("10:01", source))
		for _, clock := range []string{"10:02", "10:09", "10:30", "11:00"} {
			assert.Empty(t, s.pollAt(clock, source), clock)
		}
		left, err := s.store.Checkpoints(t.Context(), saga.CheckpointQuery{Prefix: "waybill/poll/data/feed/seen/"})
		require.NoError(t, err)
		assert.Empty(t, left)
	})
}

func TestAnEngineGetsALateCommitOnceWhereverTheCrash(t *testing.T) {
	atEachCrash(t, 10, func(t *testing.T) (poll.Source, func(saga.Store)) {
		s := newShop(t)
		s.add("00:00", "A", "A", "B")
		source := s.source("")
		source.URL = polltest.Origin + "/?since={date.UseDateTimeDelta(1999-12-31)}&offset=[continuationToken]"
		return source, func(store saga.Store) {
			s.add("00:00", "late")
			time.Sleep(time.Minute)
			runOnce(t, newPoller(t, store, source, newEngine(t, store, nil), nil))
			assert.Len(t, sagas(t, store, saga.Query{}), 4)
		}
	})
}

func TestEqualRecordsWithoutAKeyAreEachDelivered(t *testing.T) {
	s := newShop(t)
	s.idName = "event"
	s.add("09:00", "sale", "x", "y")
	s.add("09:55", "sale")
	assert.Equal(t, []string{"sale", "x", "y", "sale"}, s.pollAt("10:00", s.source("")))
	s.add("10:30", "sale")
	assert.Equal(t, []string{"sale"}, s.pollAt("11:00", s.source("")))
	s.add("11:30", "sale")
	assert.Equal(t, []string{"sale"}, s.pollAt("12:00", s.source("")))
}

// addAndPollAtRandom adds 40 records, each up to nine minutes late, and polls until all can have come.
func (s *shop) addAndPollAtRandom(random *rand.Rand, source poll.REST) {
	source.MaxPages = random.IntN(4)
	clock := func(minute int) string { return fmt.Sprintf("%02d:%02d", minute/60, minute%60) }
	minute := 60
	for _, id := range ids(40) {
		s.add(clock(minute-random.IntN(10)), id)
		if random.IntN(4) == 0 {
			minute += random.IntN(12)
			s.pollAt(clock(minute), source)
		}
	}
	for range 150 {
		minute++
		s.pollAt(clock(minute), source)
	}
}

func TestEveryRecordArrivesOnceWhateverTheTiming(t *testing.T) {
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			s.acknowledges = seed%3 == 0
			s.addAndPollAtRandom(rand.New(rand.NewPCG(seed, 1)), s.source([]string{"", "id"}[seed%2]))
			assert.ElementsMatch(t, ids(40), s.got, "seed %d", seed)
		})
	}
}

func TestTheLookBackStopsAtAStartThatAPersonGave(t *testing.T) {
	s := newShop(t)
	s.add("09:58", "unwanted")
	source := s.source("id")
	source.URL = strings.Replace(shopURL, "2024-01-01", "2024-01-01T09:59", 1)
	s.pollAt("10:00", source)
	s.pollAt("10:01", source)
	require.NoError(t, poll.NewControl(s.store, "feed").SetCursor(t.Context(), "2024-01-01T11:00:00Z"))
	s.add("10:59", "skipped")
	s.pollAt("11:01", source)
	s.pollAt("11:02", source)
	assert.Empty(t, s.got)
}

func TestALongerLookBackDoublesNothing(t *testing.T) {
	s := newShop(t)
	source := s.source("")
	s.add("09:30", "A")
	s.pollAt("10:00", source)
	source.LookBack = time.Hour
	s.pollAt("10:01", source)
	assert.Equal(t, []string{"A"}, s.got)
}

func TestAResetForgetsRecordsWithoutAKey(t *testing.T) {
	s := newShop(t)
	s.add("09:59", "A")
	s.pollAt("10:00", s.source(""))
	require.NoError(t, poll.NewControl(s.store, "feed").Reset(t.Context()))
	assert.Equal(t, []string{"A"}, s.pollAt("10:01", s.source("")))
}

func TestAServiceWhoseClockIsBehindLosesNothing(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shop, source poll.REST) {
		s.before = func(w http.ResponseWriter, _ *http.Request) bool {
			w.Header().Set("Date", s.store.Time.Add(-time.Hour).Format(http.TimeFormat))
			return false
		}
		s.add("08:59", "A")
		s.pollAt("10:00", source)
		s.add("09:03", "B")
		s.pollAt("10:05", source)
		s.pollAt("10:10", source)
		assert.Equal(t, []string{"A", "B"}, s.got)
	})
}

func TestTheOverlapRepeatsNoRevisionOfAKey(t *testing.T) {
	service, sink := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `{"items":[{"id":1,"is":"sent"},{"id":1,"is":"paid"}]}`)
	}), &collector{}
	p := newPoller(t, memory.New(), items(service.URL+"/?from={date.UseDateTimeDelta(2024-01-01)}", nil), sink, nil)
	runOnce(t, p)
	runOnce(t, p)
	assert.Len(t, sink.subs, 2)
}

func TestRepeatsAreCutOutOfAWholePage(t *testing.T) {
	for _, c := range []struct{ path, first, second, want string }{
		{"r", `{"r":[1]}`, `{"same":[1, 2], "r":[1, 2], "n":2}`, `{"same":[1,2],"r":[2],"n":2}`},
		{"", `[1]`, `[1,2]`, `[2]`},
		{"", `{"orders":[1],"next":null}`, `{"orders":[1,2],"next":null}`, `{"orders":[2],"next":null}`},
		{"", `{"data":{"total":1,"items":[1]}}`, `{"data":{"total":2,"items":[1,2]}}`, `{"data":{"total":2,"items":[2]}}`},
		{"", `<Orders><Order id="1"/></Orders>`, `<Orders><Order id="1"/><Order id="2"/></Orders>`, `<Orders><Order id="2"/></Orders>`},
		{".", "1\n2\n", "1\n2\n3\n", "3\n"},
		{"l.o", `<l xmlns="u"><o>1</o></l>`, `<l xmlns="u" n="2"><o>1</o><o><o>1</o></o></l>`, `<l xmlns="u" n="2"><o><o>1</o></o></l>`},
	} {
		reply, sink := c.first, &collector{}
		service := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, reply) })
		source := poll.REST{URL: service.URL + "/?from={date.UseDateTimeDelta(2024-01-01)}", Records: c.path, WholePage: c.path != ""}
		p := newPoller(t, memory.New(), source, sink, nil)
		runOnce(t, p)
		reply = c.second
		runOnce(t, p)
		runOnce(t, p)
		assert.Equal(t, []string{c.first, c.want}, sink.bodies())
	}
}

func TestRecordsThatLeaveTheListHideNoOthers(t *testing.T) {
	for name, pager := range map[string]poll.Pager{"offsets": poll.Offsets(), "links with offsets": poll.NextLink("next")} {
		t.Run(name, func(t *testing.T) {
			withAndWithoutKey(t, func(t *testing.T, s *shop, source poll.REST) {
				source.Pager, s.acknowledges = pager, true
				s.add("08:00", ids(100)...)
				assert.ElementsMatch(t, ids(100), s.pollAt("10:00", source))
				assert.Contains(t, status(t, newPoller(t, s.store, source, s, nil)).Cursor, `"from":"2024-01-01T10:00:00Z"`)
			})
		})
	}
}

func TestABusyFeedWithoutAToDateMovesItsWindow(t *testing.T) {
	s := newShop(t)
	source := s.source("id")
	source.URL = strings.Replace(shopURL, "&to={date | date: HH:mm}", "", 1)
	s.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if r.FormValue("offset") == "0" {
			s.add("10:00", strconv.Itoa(len(s.rows)))
		}
		return false
	}
	assert.Equal(t, ids(3), s.pollAt("10:00", source))
	assert.Contains(t, status(t, newPoller(t, s.store, source, s, nil)).Cursor, `"from":"2024-01-01T10:00:00Z"`)
}

func TestAListingThatStartsAgainRepeatsNoRecordWithoutAKey(t *testing.T) {
	replies := map[string]string{"/": page("/old", "A")}
	store, sink := memory.New(), &collector{}
	source := poll.REST{URL: pages(t, replies).URL, Pager: poll.NextLink("meta.next"), Records: "items", MaxPages: 1}
	runOnce(t, newPoller(t, store, source, sink, nil))
	replies["/"], replies["/new"] = page("/new", "A"), page("", "B")
	source.MaxPages = 0
	runOnce(t, newPoller(t, store, source, sink, nil))
	assert.Equal(t, []string{`{"id":"A"}`, `{"id":"B"}`}, sink.bodies())
}

// The files were written by the first release. It polled at 09:00 and at 10:00,
// when it got A, B and C or, if it did not finish, A and B.
func TestCursorsAndKeysOfTheFirstFormat(t *testing.T) {
	for file, c := range map[string]struct {
		key  string
		want []string
	}{
		"keyed":              {"id", []string{"D", "late"}},
		"keyless":            {"", []string{"D", "late"}},
		"keyed-unfinished":   {"id", []string{"C", "D", "late"}},
		"keyless-unfinished": {"", []string{"C", "D", "late"}},
	} {
		t.Run(file, func(t *testing.T) {
			s := newShop(t)
			polltest.Restore(t, s.store, "testdata/format1/"+file+".json")
			s.add("08:55", "of an earlier window")
			s.add("09:58", "A", "B", "C")
			s.add("10:01", "D")
			s.pollAt("10:02", s.source(c.key))
			s.pollAt("10:03", s.source(c.key))
			s.add("10:02", "late")
			s.pollAt("10:04", s.source(c.key))
			assert.Equal(t, c.want, s.got)
		})
	}
}

// acknowledgeSlowly has a route take up to most delivered records off the list between requests.
func (s *shop) acknowledgeSlowly(most func() int) {
	s.before = func(http.ResponseWriter, *http.Request) bool {
		for range most() {
			if i := slices.IndexFunc(s.rows, func(row shopRow) bool { return slices.Contains(s.got, row.id) }); i >= 0 {
				s.rows = slices.Delete(s.rows, i, i+1)
			}
		}
		return false
	}
}

func TestRecordsThatLeaveTheListAtTheirOwnPaceHideNoOthers(t *testing.T) {
	for seed := range uint64(150) {
		s, random := newShop(t), rand.New(rand.NewPCG(seed, 3))
		s.add("08:00", ids(30)...)
		s.acknowledgeSlowly(func() int { return random.IntN(4) })
		for _, clock := range []string{"10:00", "10:01", "10:02"} {
			s.pollAt(clock, s.source("id"))
		}
		require.ElementsMatch(t, ids(30), s.got, "seed %d", seed)
	}
}

func TestAnOffsetUnderAnyNameHidesNoRecord(t *testing.T) {
	for _, name := range []string{"sysparm_offset", "startPosition", "$skiptoken", "cursor"} {
		for _, pager := range []poll.Pager{poll.NextLink("next"), poll.Token("token")} {
			s := newShop(t)
			s.acknowledges = true
			s.add("08:00", ids(20)...)
			s.before = func(w http.ResponseWriter, r *http.Request) bool {
				all := s.listed(r)
				offset, _ := strconv.Atoi(r.FormValue(name))
				link, token := "", ""
				if offset+2 < len(all) {
					token = strconv.Itoa(offset + 2)
					link = fmt.Sprintf("?from=%s&%s=%s", r.FormValue("from"), name, token)
				}
				page := all[min(offset, len(all)):min(offset+2, len(all))]
				fmt.Fprintf(w, `{"items":[%s],"next":%q,"token":%q}`, exports["two lists"].records(page), link, token)
				return true
			}
			source := s.source("id")
			source.Pager = pager
			source.URL = polltest.Origin + "/?from={date.UseDateTimeDelta(2024-01-01) | date: HH:mm}&" + name + "=[continuationToken]"
			assert.ElementsMatch(t, ids(20), s.pollAt("10:00", source), name)
		}
	}
}

func TestARecordWithoutAKeyThatIsPushedOntoTheNextPageComesOnce(t *testing.T) {
	withAndWithoutKey(t, func(t *testing.T, s *shop, source poll.REST) {
		s.add("09:58", "D", "C", "B", "A")
		s.before = func(_ http.ResponseWriter, r *http.Request) bool {
			if r.FormValue("offset") == "2" && len(s.rows) == 4 {
				s.rows = slices.Insert(s.rows, 0, shopRow{"E", "10:00"})
			}
			return false
		}
		s.pollAt("10:00", source)
		s.pollAt("10:01", source)
		assert.ElementsMatch(t, []string{"A", "B", "C", "D", "E"}, s.got)
	})
}
