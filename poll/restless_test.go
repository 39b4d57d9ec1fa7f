package poll_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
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

// These write a member that differs in each reply.
func nonce() string { return fmt.Sprintf(`"meta":{"nonce":%q}`, saga.NewID()) }
func clock() string { return fmt.Sprintf(`"retrievedAt":%q`, time.Now().Format(time.RFC3339)) }
func countdown() string {
	return fmt.Sprintf(`"expiresIn":%d`, 2_000_000_000-time.Now().Unix())
}

func shuffled() string {
	return []string{`"a":1,"b":2`, `"b":2,"a":1`}[rand.IntN(2)]
}

func signedLink() string {
	return fmt.Sprintf(`"pdf":"https://files.test/1.pdf?X-Amz-Expires=60\u0026X-Amz-Signature=%s"`, saga.NewID())
}

// inBubble runs a test with a shop whose records have an extra member, and a clock that
// moves at once.
func inBubble(t *testing.T, name string, extra func() string, test func(t *testing.T, s *shop)) {
	t.Run(name, func(t *testing.T) {
		synctest.Test(t, func(t *testing.T) {
			s := newShop(t)
			s.extra = func(string) string { return extra() }
			test(t, s)
		})
	})
}

func TestAValueThatDiffersInEachReplyRepeatsNoRecord(t *testing.T) {
	for name, c := range map[string]struct {
		key, idName string
		extra       func() string
		ignore      []string
	}{
		"keyed nonce":       {"id", "id", nonce, nil},
		"keyed clock":       {"id", "id", clock, nil},
		"keyed countdown":   {"id", "id", countdown, nil},
		"keyed link":        {"id", "id", signedLink, nil},
		"keyless nonce":     {"", "id", nonce, nil},
		"keyless shuffled":  {"", "name", shuffled, nil},
		"anonymous clock":   {"", "name", clock, nil},
		"anonymous link":    {"", "name", signedLink, nil},
		"anonymous ignored": {"", "name", nonce, []string{"meta"}},
	} {
		inBubble(t, name, c.extra, func(t *testing.T, s *shop) {
			s.idName = c.idName
			source := s.source(c.key)
			source.Ignore = c.ignore
			s.add("09:58", "A", "B", "C")
			assert.Equal(t, []string{"A", "B", "C"}, s.pollAt("10:00", source))
			s.add("09:57", "late")
			s.add("10:01", "new")
			assert.Equal(t, []string{"late", "new"}, s.pollAt("10:01", source))
			for _, at := range []string{"10:02", "10:09", "10:30", "11:00"} {
				assert.Empty(t, s.pollAt(at, source), at)
			}
			left, err := s.store.Checkpoints(t.Context(), saga.CheckpointQuery{Prefix: "waybill/poll/data/feed/read/"})
			require.NoError(t, err)
			assert.Empty(t, left)
		})
	}
}

func TestARealChangeArrivesBesideAValueThatDiffersInEachReply(t *testing.T) {
	inBubble(t, "keyed", nonce, func(t *testing.T, s *shop) {
		status := map[string]string{}
		s.extra = func(id string) string {
			return fmt.Sprintf(`"fields":[{"name":"status","value":%q},{"name":"ticket","value":%q}]`, status[id], saga.NewID())
		}
		s.add("09:58", "A", "B")
		s.pollAt("10:00", s.source("id"))
		for i, now := range []string{"paid", "", "paid"} {
			status["B"] = now // its stamp stays, as if it were committed late
			assert.Equal(t, []string{"B"}, s.pollAt("10:0"+strconv.Itoa(i+1), s.source("id")))
		}
		assert.Empty(t, s.pollAt("10:05", s.source("id")))
	})
}

func TestARecordThatChangesBetweenTwoRepliesArrivesOnceItRests(t *testing.T) {
	inBubble(t, "keyed", nonce, func(t *testing.T, s *shop) {
		stock, selling := 100, false
		s.extra = func(string) string {
			if selling {
				stock--
			}
			return fmt.Sprintf(`"stock":%d`, stock)
		}
		s.add("09:58", "A")
		s.pollAt("10:00", s.source("id"))
		selling = true
		assert.Empty(t, s.pollAt("10:01", s.source("id")))
		selling = false
		assert.Equal(t, []string{"A"}, s.pollAt("10:02", s.source("id")))
		assert.Empty(t, s.pollAt("10:03", s.source("id")))
	})
}

func TestRecordsThatCannotBeToldApartStopTheRunUntilASettingDecides(t *testing.T) {
	inBubble(t, "keyless", nonce, func(t *testing.T, s *shop) {
		s.idName = "name"
		source := s.source("")
		s.add("09:58", "A", "B", "C")
		s.store.Set(t, "10:00")
		for range 2 {
			assert.ErrorContains(t, runErr(t, newPoller(t, s.store, source, s, nil)), "differ at meta.nonce from one reply to the next")
		}
		s.add("09:59", "late")
		source.Ignore = []string{"meta.nonce"}
		s.pollAt("10:01", source)
		s.pollAt("10:02", source)
		assert.Equal(t, []string{"A", "B", "C", "late"}, s.got)
	})
}

func TestAListThatMovesUpBetweenTwoRepliesLosesNothing(t *testing.T) {
	constant := func() string { return `"type":"order"` }
	for step := 1; step <= 3; step++ {
		inBubble(t, strconv.Itoa(step), constant, func(t *testing.T, s *shop) {
			s.add("09:58", ids(40)...)
			s.idName = "name"
			s.acknowledgeSlowly(func() int { return step })
			s.pollAt("10:00", s.source(""))
			s.pollAt("10:01", s.source(""))
			assert.ElementsMatch(t, ids(40), s.got)
		})
	}
}

func TestRestlessRecordsArriveOnceWhateverTheTiming(t *testing.T) {
	for seed := range uint64(8) {
		inBubble(t, strconv.Itoa(int(seed)), []func() string{clock, nonce}[seed%2], func(t *testing.T, s *shop) {
			s.idName = []string{"name", "id"}[seed%2]
			source := s.source([]string{"", "id"}[seed%2])
			s.addAndPollAtRandom(rand.New(rand.NewPCG(seed, 2)), source)
			assert.ElementsMatch(t, ids(40), s.got)
		})
	}
}

func TestAnEngineGetsARestlessRecordOnceWhereverTheCrash(t *testing.T) {
	atEachCrash(t, 7, func(t *testing.T) (poll.Source, func(saga.Store)) {
		s := newShop(t)
		s.extra = func(string) string { return nonce() }
		s.add("00:00", "A", "B", "C")
		source := s.source("id")
		source.URL = polltest.Origin + "/?since={date.UseDateTimeDelta(1999-12-31)}&offset=[continuationToken]"
		return source, func(store saga.Store) {
			time.Sleep(time.Minute)
			runOnce(t, newPoller(t, store, source, newEngine(t, store, nil), nil))
			assert.Len(t, sagas(t, store, saga.Query{}), 3)
		}
	})
}

// A scroll's link gives the next page each time that it is asked for.
func TestAskingTwiceSkipsNoPageOfAScroll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all, next, sink := []string{"A", "B", "C", "D"}, 0, &collector{}
		version := map[string]int{}
		client := polltest.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if next++; r.URL.Path != "/scroll" {
				next = 0
			}
			if next >= len(all) {
				fmt.Fprint(w, `{"items":[]}`)
				return
			}
			fmt.Fprintf(w, `{"items":[{"id":%q,"version":%d}],"next":"/scroll"}`, all[next], version[all[next]])
		}))
		source := poll.REST{Client: client, URL: polltest.Origin + sinceLastRun, Pager: poll.NextLink("next"), Records: "items", Key: "id"}
		p := newPoller(t, memory.New(), source, sink, nil)
		runOnce(t, p)
		version["B"], version["C"] = 1, 1
		time.Sleep(time.Minute)
		runOnce(t, p)
		assert.Equal(t, []string{"A", "B", "C", "D", "B", "C"}, sink.keys())
	})
}

func TestALargeWindowKeepsLittleOfSteadyRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pages, size = 14, 1000
		client := polltest.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			page, _ := strconv.Atoi(r.FormValue("after"))
			records := make([]string, size)
			for i := range records {
				records[i] = fmt.Sprintf(`{"id":%d}`, page*size+i)
			}
			fmt.Fprintf(w, `{"items":[%s],"more":%t,"after":"%d"}`, strings.Join(records, ","), page+1 < pages, page+1)
		}))
		source := poll.REST{Client: client, URL: polltest.Origin + sinceLastRun + "&after=[continuationToken]",
			Pager: poll.Token("after"), MaxPages: pages, Records: "items", Key: "id"}
		store := memory.New()
		assert.Equal(t, pages*size, runOnce(t, newPoller(t, store, source, &collector{}, nil)).Records)
		kept, err := store.Checkpoints(t.Context(), saga.CheckpointQuery{Prefix: "waybill/poll/data/feed/read/"})
		require.NoError(t, err)
		require.Len(t, kept, pages)
		assert.Less(t, len(kept[pages-1].Value), len(kept[0].Value))
	})
}

func TestWithoutAWindowOnlySignaturesAndIgnoredMembersAreNoChange(t *testing.T) {
	const s3 = "https://b.test/1.pdf?X-Amz-Date=%d&X-Amz-Expires=60&X-Amz-Signature=%[1]d"
	for _, c := range []struct {
		record string
		ignore []string
		want   int
	}{
		{`{"id":1,"pdf":"` + s3 + `"}`, nil, 1},
		{`{"id":1,"pdf":"https://b.test/1.pdf?sv=2024&st=%d&se=%[1]d&sig=%[1]d"}`, nil, 1},
		{`{"id":1,"pdf":"https://b.test/1.pdf?version=%d&Expires=1&Signature=1"}`, nil, 2},
		{`{"id":1,"pdf":"https://b.test/get?token=%d&expires=1"}`, nil, 2},
		{`{"id":1,"price":%d}`, nil, 2},
		{`{"id":1,"lines":[{"seen":%d}]}`, []string{"lines.seen"}, 1},
		{`{"id":1,"lines":[{"seenBy":%d}]}`, []string{"lines.seen"}, 2},
		{`<r xmlns:m="u"><id>1</id><m:meta at="%d"/></r>`, []string{"r.m:meta.@at"}, 1},
		{`<r><id>1</id><note>%d<b>x</b></note><meta at="%[1]d"/></r>`, []string{"r.meta"}, 2},
	} {
		var reply string
		key := map[byte]string{'{': "id", '<': "r.id"}[c.record[0]]
		p, sink := pollerOf(t, &reply, poll.REST{URL: "/", Key: key, Ignore: c.ignore})
		for n := range 2 {
			reply = fmt.Sprintf(c.record, n)
			runOnce(t, p)
		}
		require.Len(t, sink.bodies(), c.want, c.record)
		assert.Equal(t, fmt.Sprintf(c.record, 0), sink.bodies()[0])
	}
	assert.ErrorContains(t, poll.REST{URL: polltest.Origin, Ignore: []string{"lines[0].seen"}}.Validate(), "without an index")
}

// The first release got A, B and C at 10:00, and kept only their revisions.
func TestTheFirstLookBackAfterAnUpgradeRepeatsNoRestlessRecord(t *testing.T) {
	for name, extra := range map[string]func() string{"nonce": nonce, "link": signedLink} {
		inBubble(t, name, extra, func(t *testing.T, s *shop) {
			polltest.Restore(t, s.store, "testdata/format1/keyed.json")
			s.add("09:58", "A", "B", "C")
			s.add("10:01", "D")
			s.pollAt("10:02", s.source("id"))
			s.add("10:01", "late")
			s.pollAt("10:03", s.source("id"))
			assert.Equal(t, []string{"D", "late"}, s.got)
		})
	}
}

func TestARecordThatHasNotChangedDoesNotComeAgainOnceAMemberIsIgnored(t *testing.T) {
	seen, store, sink := 1, memory.New(), &collector{}
	service := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintf(w, `{"items":[{"id":1,"seen":%d}]}`, seen) })
	source := items(service.URL, nil)
	runOnce(t, newPoller(t, store, source, sink, nil))
	source.Ignore = []string{"seen"}
	for ; seen <= 3; seen++ {
		runOnce(t, newPoller(t, store, source, sink, nil))
	}
	assert.Len(t, sink.subs, 1)
}

func TestSettingIgnoreRepeatsNothingInTheOverlap(t *testing.T) {
	inBubble(t, "keyed", nonce, func(t *testing.T, s *shop) {
		source := s.source("id")
		s.add("09:58", "A", "B", "C")
		s.pollAt("10:00", source)
		source.Ignore = []string{"meta"}
		s.pollAt("10:01", source)
		s.pollAt("10:02", source)
		assert.Equal(t, []string{"A", "B", "C"}, s.got)
	})
}
