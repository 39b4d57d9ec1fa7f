package poll_test

import (
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/saga"
)

// An export writes a window's records as a page that is not one plain list.
type export struct{ contentType, page, record, between string }

var exports = map[string]export{
	"two lists":       {"application/json", `{"shop":"north","orders":[%s],"returns":[{"id":"R"}]}`, `{"id":"%s"}`, ","},
	"XML":             {"application/xml", `<Export><Shop>north</Shop>%s</Export>`, `<Row id="%s"/>`, ""},
	"XML with a head": {"application/xml", `<E><Head><Shop>north</Shop></Head><Orders>%s</Orders></E>`, `<Order><Id>%s</Id></Order>`, ""},
	"CSV":             {"text/csv", "id;amount\r\n%s", "%s;1\r\n", ""},
}

func (e export) of(ids ...string) string { return fmt.Sprintf(e.page, e.records(ids)) }

func (e export) records(ids []string) string {
	records := make([]string, len(ids))
	for i, id := range ids {
		records[i] = fmt.Sprintf(e.record, id)
	}
	return strings.Join(records, e.between)
}

// An exporter is a shop that answers with exports, and the poller's sink.
type exporter struct {
	*shop
	source poll.REST
	sink   collector
	// nonce gives the text for NONCE in a reply.
	nonce func() string
}

func newExporter(t *testing.T, e export, toDate bool) *exporter {
	x := &exporter{shop: newShop(t), nonce: saga.NewID}
	x.before = func(w http.ResponseWriter, r *http.Request) bool {
		w.Header().Set("Content-Type", e.contentType)
		fmt.Fprint(w, strings.ReplaceAll(e.of(x.listed(r)...), "NONCE", x.nonce()))
		return true
	}
	x.source = poll.REST{Client: polltest.Client(x.shop), URL: polltest.Origin + "/?from={date.UseDateTimeDelta(2024-01-01) | date: HH:mm}"}
	if toDate {
		x.source.URL += "&to={date | date: HH:mm}"
	}
	return x
}

// heldAfter polls at each time, and returns all that has been held as late.
func (x *exporter) heldAfter(clocks ...string) []string {
	for _, clock := range clocks {
		x.store.Set(x.t, clock)
		runOnce(x.t, newPoller(x.t, x.store, x.source, &x.sink, nil))
	}
	var held []string
	for _, sub := range x.sink.subs {
		if errors.Is(sub.Hold, poll.ErrLate) {
			held = append(held, string(sub.Message.Body))
		}
	}
	return held
}

func forEachExport(t *testing.T, test func(t *testing.T, x *exporter, e export)) {
	for name, e := range exports {
		for _, toDate := range []bool{true, false} {
			t.Run(fmt.Sprintf("%s, to-date %t", name, toDate), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) { test(t, newExporter(t, e, toDate), e) })
			})
		}
	}
}

func TestALateRecordOfAPageThatIsNotOneListIsHeld(t *testing.T) {
	forEachExport(t, func(t *testing.T, x *exporter, e export) {
		x.add("09:58", "A")
		x.heldAfter("10:00")
		x.add("09:59", "late")
		x.add("10:03", "B")
		x.heldAfter("10:05")
		x.add("10:12", "C")
		held := x.heldAfter("10:15", "10:30", "11:00")
		assert.Equal(t, []string{strings.Replace(e.of("late"), `{"id":"R"}`, "", 1)}, held)
		delivered := slices.DeleteFunc(x.sink.bodies(), func(body string) bool { return body == e.of() || body == held[0] })
		assert.Equal(t, []string{e.of("A"), e.of("B"), e.of("C")}, delivered)
	})
}

func TestAWindowThatHasGainedNothingHoldsNothing(t *testing.T) {
	forEachExport(t, func(t *testing.T, x *exporter, _ export) {
		x.add("09:50", "A", "B", "C")
		x.heldAfter("10:00")
		x.rows = x.rows[2:] // two are acknowledged
		x.add("10:00", "of the same minute")
		x.add("10:03", "D")
		assert.Empty(t, x.heldAfter("10:05", "10:15", "10:30", "11:00"))
		left, err := x.store.Checkpoints(t.Context(), saga.CheckpointQuery{Prefix: "waybill/poll/data/feed/recheck/"})
		require.NoError(t, err)
		assert.LessOrEqual(t, len(left), 1, "only the last window waits for its check")
	})
}

func TestAWindowOfRestlessRecordsIsHeldOnlyIfItHasGrown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExporter(t, export{"application/json", `{"shop":"north","orders":[%s]}`, `{"name":"%s","nonce":"NONCE"}`, ","}, true)
		x.add("09:58", "A")
		assert.Empty(t, x.heldAfter("10:00", "10:15"))
		x.add("10:20", "B")
		x.heldAfter("10:30")
		x.add("10:29", "late")
		held := x.heldAfter("10:45")
		require.Len(t, held, 1)
		assert.Contains(t, held[0], `"late"`)
	})
}

func TestASumUntilNowIsNotTakenForALateRecord(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExporter(t, export{"application/json", `{"sold":"%s"}`, "%s", "+"}, false)
		x.add("09:58", "A")
		x.heldAfter("10:00")
		x.add("10:03", "B")
		assert.Empty(t, x.heldAfter("10:15", "10:30"))
	})
}

func TestALateDocumentOnAPageOfItsOwnIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExporter(t, export{}, true)
		x.source.Pager = poll.LinkHeader()
		const invoice = `{"number":%q,"lines":[{"item":"bolt"}]}`
		x.before = func(w http.ResponseWriter, r *http.Request) bool {
			rest := slices.DeleteFunc(x.listed(r), func(id string) bool { return id <= r.FormValue("after") })
			if len(rest) > 0 {
				w.Header().Set("Link", fmt.Sprintf(`<?from=%s&to=%s&after=%s>; rel="next"`, r.FormValue("from"), r.FormValue("to"), rest[0]))
				fmt.Fprintf(w, invoice, rest[0])
			}
			return true
		}
		x.add("09:58", "1", "3")
		x.heldAfter("10:00")
		x.rows[0] = shopRow{"2", "09:59"} // the first is acknowledged
		x.add("10:05", "4")
		assert.Equal(t, []string{fmt.Sprintf(invoice, "2")}, x.heldAfter("10:15", "10:30"))
	})
}

func TestNoWindowIsCheckedAfterAResetOrWithoutALookBack(t *testing.T) {
	for name, change := range map[string]func(*exporter){
		"reset":        func(x *exporter) { require.NoError(x.t, poll.NewControl(x.store, "feed").Reset(x.t.Context())) },
		"no look back": func(x *exporter) { x.source.LookBack = -1 },
	} {
		t.Run(name, func(t *testing.T) {
			x := newExporter(t, exports["CSV"], true)
			x.add("09:58", "A")
			x.heldAfter("10:00")
			x.add("09:59", "late")
			change(x)
			assert.Empty(t, x.heldAfter("10:15", "10:30"))
		})
	}
}

func TestAnEngineHoldsALateRecordAsAFailedSaga(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		x := newExporter(t, exports["two lists"], true)
		store := x.store.Store
		time.Sleep(10 * time.Hour)
		x.source.URL = strings.Replace(x.source.URL, "2024-01-01", "2000-01-01", 1)
		engine := newEngine(t, store, &collector{})
		runEngine(t, engine)
		p := newPoller(t, store, x.source, engine, nil)
		x.add("09:58", "A")
		runOnce(t, p)
		x.add("09:59", "late")
		time.Sleep(15 * time.Minute)
		runOnce(t, p)
		pass(time.Minute)
		failed := sagas(t, store, saga.Query{States: []saga.State{saga.Failed}})
		require.Len(t, failed, 1)
		assert.Contains(t, failed[0].Reason, `it now has "{\"id\":\"late\"}"`)
	})
}

func TestARecordThatHasOnlyChangedIsNotLate(t *testing.T) {
	for name, e := range map[string]export{
		"JSON": {"application/json", `{"shop":"north","orders":[%s]}`, `{"id":"%s","status":"NONCE"}`, ","},
		"XML":  {"application/xml", `<Export><Shop>north</Shop>%s</Export>`, `<Row id="%s" status="NONCE"/>`, ""},
		"CSV":  {"text/csv", "Order;Status\n%s", "%s;NONCE\n", ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			x := newExporter(t, e, true)
			status := "new"
			x.nonce = func() string { return status }
			x.add("09:58", "A", "B")
			x.heldAfter("10:00")
			status = "taken"
			x.add("09:59", "late")
			assert.Equal(t, []string{strings.Replace(e.of("late"), "NONCE", status, 1)}, x.heldAfter("10:15"), name)
		})
	}
}

func TestARowThatTwoWindowsListComesOnce(t *testing.T) {
	for name, e := range map[string]export{
		"plain":                   exports["CSV"],
		"digits in the header":    {"text/csv", "id,address1,2024\n%s", "%s,Oak St,1\n", ""},
		"a cell of several lines": {"text/csv", "id,address,size\n%s", "%s,\"Oak \"\"St\"\" 2\nBerlin\",5\" pipe\n", ""},
		"no header":               {"text/csv", "%s", "%s,1.50\n", ""},
	} {
		t.Run(name, func(t *testing.T) { testRowsAtTheEdge(t, e) })
	}
}

func testRowsAtTheEdge(t *testing.T, e export) {
	for _, toDate := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			x := newExporter(t, e, toDate)
			x.add("09:58", "sale")
			x.add("10:00", "edge")
			x.heldAfter("10:00")
			x.add("10:03", "sale")
			x.add("10:05", "edge")
			assert.Empty(t, x.heldAfter("10:05", "10:06", "10:20"))
			delivered := slices.DeleteFunc(x.sink.bodies(), func(body string) bool { return body == e.of() })
			assert.Equal(t, []string{e.of("sale", "edge"), e.of("edge", "sale")}, delivered)
		})
	}
}
