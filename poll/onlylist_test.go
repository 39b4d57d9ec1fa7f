package poll_test

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga/memory"
)

// pollerOf returns a poller whose service answers with what reply points to.
func pollerOf(t *testing.T, reply *string, source poll.REST) (*poll.Poller, *collector) {
	service := serve(t, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, *reply) })
	source.URL = service.URL + source.URL
	sink := &collector{}
	return newPoller(t, memory.New(), source, sink, nil), sink
}

const sinceLastRun = "/?from={date.UseDateTimeDelta(2024-01-01)}"

func TestALateCommitArrivesWithoutRecordsOrKey(t *testing.T) {
	s := newShop(t)
	source := s.source("")
	source.Records = ""
	source.Pager = poll.NextLink("next")
	sink := &collector{}
	pollAt := func(clock string) {
		s.store.Set(t, clock)
		runOnce(t, newPoller(t, s.store, source, sink, nil))
	}
	pollAt("09:00")
	s.add("09:58", "early")
	pollAt("10:00")
	s.add("09:59", "late")
	pollAt("10:05")
	pollAt("10:06")
	assert.Equal(t, []string{`{"items":[{"id":"early"}],"next":""}`, `{"items":[{"id":"late"}],"next":""}`}, sink.bodies())
}

func TestALateCommitArrivesAfterPagesThatShowedNoList(t *testing.T) {
	for _, c := range []struct{ empty, late string }{
		{``, `[{"id":"late"}]`},
		{`{}`, `{"generatedAt":"today","orders":[{"id":"late"}]}`},
		{`{"count":0,"orders":null}`, `{"count":1,"orders":[{"id":"late"}]}`},
		{`<Orders/>`, `<Orders><Order id="late"/></Orders>`},
		{``, "id;amount\nlate;1\n"},
	} {
		s, sink := newShop(t), &collector{}
		committed := false
		s.before = func(w http.ResponseWriter, r *http.Request) bool {
			reply := c.empty
			if committed && r.FormValue("from") <= "09:59" {
				reply = c.late
			}
			fmt.Fprint(w, reply)
			return true
		}
		source := s.source("")
		source.Records, source.Pager = "", poll.LinkHeader()
		for _, clock := range []string{"09:00", "10:00", "10:05", "10:06", "10:30"} {
			committed = clock > "10:00"
			s.store.Set(t, clock)
			runOnce(t, newPoller(t, s.store, source, sink, nil))
		}
		news := slices.DeleteFunc(sink.bodies(), func(body string) bool { return body == c.empty })
		assert.Equal(t, []string{c.late}, news)
	}
}

func TestOneLineOfJSONLinesIsAList(t *testing.T) {
	service, sink := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		fmt.Fprintln(w, `{"id":1}`)
	}), &collector{}
	p := newPoller(t, memory.New(), poll.REST{URL: service.URL + sinceLastRun}, sink, nil)
	runOnce(t, p)
	runOnce(t, p)
	assert.Equal(t, []string{`{"id":1}` + "\n"}, sink.bodies())
}

func TestNothingIsCutOutOfAPageThatMayBeOneDocument(t *testing.T) {
	for _, format := range []string{
		`{"number":%d,"lines":[{"item":"bolt"}]}`,
		`{"invoice":{"id":%d,"lines":[{"item":"bolt"}]}}`,
		`{"head":{"id":%d},"lines":[{"item":"bolt"}]}`,
		`<Invoice id="%d"><Line item="bolt"/><Line item="nut"/></Invoice>`,
	} {
		reply := fmt.Sprintf(format, 1)
		p, sink := pollerOf(t, &reply, poll.REST{URL: sinceLastRun})
		runOnce(t, p)
		reply = fmt.Sprintf(format, 2)
		runOnce(t, p)
		assert.Equal(t, []string{fmt.Sprintf(format, 1), reply}, sink.bodies())
	}
}

func TestAPageThatIsNoLongerOneListFailsTheRun(t *testing.T) {
	reply := `{"orders":[1]}`
	p, sink := pollerOf(t, &reply, poll.REST{URL: sinceLastRun})
	runOnce(t, p)
	for _, reply = range []string{`{"orders":[1],"returns":[2]}`, `{"message":"slow down"}`, `<html><p>Back soon</p></html>`, `[2]`} {
		assert.ErrorContains(t, runErr(t, p), "were a list at orders", reply)
	}
	for _, reply = range []string{`{"count":0}`, `{"orders":null}`, ``} {
		runOnce(t, p)
	}
	assert.Len(t, sink.bodies(), 1)
}

func TestARecordThatStaysOnAListComesOnce(t *testing.T) {
	for name, c := range map[string]struct {
		source poll.REST
		want   []string
	}{
		"by default":  {poll.REST{URL: "/", Records: "."}, []string{"1", "2", "2", "1"}},
		"redelivered": {poll.REST{URL: "/", Records: ".", Redeliver: true}, []string{"1", "1", "2", "2", "2", "1"}},
		"by day":      {poll.REST{URL: "/?day={date}", Records: "."}, []string{"1", "1", "2", "2", "2", "1"}},
	} {
		var reply string
		p, sink := pollerOf(t, &reply, c.source)
		for _, reply = range []string{`[1]`, `[1,2,2]`, `[2]`, `[1]`} {
			runOnce(t, p)
		}
		assert.Equal(t, c.want, sink.bodies(), name)
	}
}

func TestARecordThatSlipsBetweenPagesIsNotTakenForNew(t *testing.T) {
	s, sink := newShop(t), &collector{}
	s.add("09:00", "a", "b", "c", "d")
	acknowledge := false
	s.before = func(_ http.ResponseWriter, r *http.Request) bool {
		if acknowledge && r.FormValue("offset") == "2" {
			s.rows, acknowledge = s.rows[1:], false // "c" moves to the page that was read
		}
		return false
	}
	source := poll.REST{URL: serve(t, s.ServeHTTP).URL + "/?offset=[continuationToken]", Records: "items", Pager: poll.Offsets()}
	for run := range 3 {
		acknowledge = run == 1
		runOnce(t, newPoller(t, s.store, source, sink, nil))
	}
	assert.Len(t, sink.bodies(), 4)

	s.add("10:00", "a")
	runOnce(t, newPoller(t, s.store, source, sink, nil))
	assert.Equal(t, []string{`{"id":"a"}`}, sink.bodies()[4:], "a record that has really left is new when it comes again")
}
