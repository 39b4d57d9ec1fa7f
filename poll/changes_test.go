package poll_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

type order struct {
	id, status       string
	created, updated time.Time
}

// An orderBook lists orders two to a page by one of their stamps, in whole seconds. It
// is its poller's sink too.
type orderBook struct {
	t      *testing.T
	orders []*order
	// parameter names the from-date, and byCreation says which stamp it is for.
	parameter  string
	byCreation bool
	// precision is that of the stamps, and isExclusive says that one must be after the from-date.
	precision   time.Duration
	isExclusive bool
	lookBack    time.Duration
	// show writes the members that an order has beside its id and status.
	show func(order) string
	// acknowledges has the route change each order that it gets.
	acknowledges bool
	store        saga.Store
	got          []string
}

func showsBoth(o order) string {
	return fmt.Sprintf(`,"createdAt":%q,"updatedAt":%q`, o.created.Format(time.RFC3339), o.updated.Format(time.RFC3339))
}

func showsCreation(o order) string { return fmt.Sprintf(`,"date":%d`, o.created.Unix()) }
func showsNone(order) string       { return "" }

func showsAge(o order) string {
	return showsBoth(o) + fmt.Sprintf(`,"age":"%d minutes ago"`, time.Since(o.created)/time.Minute)
}

func (b *orderBook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	from, err := time.Parse(time.RFC3339, r.FormValue(b.parameter))
	assert.NoError(b.t, err)
	var records []json.RawMessage
	for _, o := range b.orders {
		stamp := o.updated
		if b.byCreation {
			stamp = o.created
		}
		precision := max(b.precision, time.Second)
		if stamp = stamp.Truncate(precision); stamp.After(from) || stamp.Equal(from) && !b.isExclusive {
			shown := order{created: o.created.Truncate(precision), updated: o.updated.Truncate(precision)}
			records = append(records, fmt.Appendf(nil, `{"id":%q,"status":%q%s}`, o.id, o.status, b.show(shown)))
		}
	}
	offset, _ := strconv.Atoi(r.FormValue("offset"))
	assert.NoError(b.t, json.NewEncoder(w).Encode(append([]json.RawMessage{}, records[min(offset, len(records)):min(offset+2, len(records))]...)))
}

func (b *orderBook) SubmitAll(_ context.Context, subs []saga.Submission) ([]saga.Receipt, error) {
	for _, sub := range subs {
		var got struct{ ID, Status string }
		assert.NoError(b.t, json.Unmarshal(sub.Message.Body, &got))
		b.got = append(b.got, got.ID+" "+got.Status)
		if b.acknowledges {
			b.change(got.ID, "taken", 0)
		}
	}
	return make([]saga.Receipt, len(subs)), nil
}

// add adds orders that were stamped a while ago.
func (b *orderBook) add(ago time.Duration, ids ...string) {
	for _, id := range ids {
		b.orders = append(b.orders, &order{id, "new", time.Now().Add(-ago), time.Now().Add(-ago)})
	}
}

func (b *orderBook) change(id, status string, ago time.Duration) {
	for _, o := range b.orders {
		if o.id == id {
			o.status, o.updated = status, time.Now().Add(-ago)
		}
	}
}

// poll makes a run, and lets a minute pass.
func (b *orderBook) poll(key string) {
	source := poll.REST{
		Client: polltest.Client(b), Pager: poll.Offsets(), Records: ".", Key: key, LookBack: b.lookBack,
		URL: polltest.Origin + "/?" + b.parameter + "={date.UseDateTimeDelta(1999-01-01)}&offset=[continuationToken]",
	}
	runOnce(b.t, newPoller(b.t, b.store, source, b, nil))
	time.Sleep(time.Minute)
}

func forEachBook(t *testing.T, books map[string]orderBook, test func(t *testing.T, b *orderBook, key string)) {
	for name, book := range books {
		for _, key := range []string{"id", ""} {
			t.Run(name+", key "+key, func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					time.Sleep(time.Until(time.Date(2024, 1, 1, 10, 0, 20, 3e8, time.UTC))) // runs start within a second
					b := book
					b.store = memory.New()
					b.t = t
					test(t, &b, key)
				})
			})
		}
	}
}

func TestAChangeThatTheServiceDoesNotReportIsNoNews(t *testing.T) {
	forEachBook(t, map[string]orderBook{
		"both stamps":       {parameter: "from", show: showsBoth},
		"creation only":     {parameter: "from", show: showsCreation},
		"named, no stamp":   {parameter: "created_after", show: showsNone},
		"named, with stamp": {parameter: "created_after", show: showsBoth},
	}, func(t *testing.T, b *orderBook, key string) {
		b.byCreation, b.acknowledges = true, true
		b.add(time.Minute, "A", "B", "C")
		b.poll(key)
		b.add(2*time.Minute, "late")
		for range 3 {
			b.poll(key)
		}
		assert.Equal(t, []string{"A new", "B new", "C new", "late new"}, b.got)
	})
}

func TestEachChangeThatTheServiceReportsArrivesOnceEvenIfLate(t *testing.T) {
	forEachBook(t, map[string]orderBook{
		"both stamps":          {parameter: "from", show: showsBoth},
		"exclusive":            {parameter: "since", show: showsBoth, isExclusive: true},
		"creation only":        {parameter: "since", show: showsCreation},
		"no stamp":             {parameter: "from", show: showsNone},
		"a slow clock":         {parameter: "from", show: showsAge},
		"named, with stamp":    {parameter: "updated_since", show: showsBoth},
		"named, creation only": {parameter: "updated_since", show: showsCreation},
		"named, a slow clock":  {parameter: "updated_since", show: showsAge},
	}, func(t *testing.T, b *orderBook, key string) {
		b.add(time.Minute, "A", "B", "C")
		b.poll(key)
		b.change("A", "paid", 10*time.Second)
		b.change("C", "paid late", 70*time.Second)
		for range 3 {
			b.poll(key)
		}
		assert.Equal(t, []string{"A new", "B new", "C new", "A paid", "C paid late"}, b.got)
	})
}

func TestASecondChangeWithinTheSecondOfARunArrives(t *testing.T) {
	forEachBook(t, map[string]orderBook{
		"unnamed":    {parameter: "from", show: showsBoth},
		"named":      {parameter: "updated_since", show: showsBoth},
		"exclusive":  {parameter: "since", show: showsBoth, isExclusive: true},
		"in minutes": {parameter: "updated_since", show: showsBoth, precision: time.Minute},
	}, func(t *testing.T, b *orderBook, key string) {
		b.add(0, "A")
		b.poll(key)
		b.orders[0].status = "paid"
		b.poll(key)
		assert.Equal(t, []string{"A new", "A paid"}, b.got)
	})
}

func TestALookBackOfTheHostsOwnFollowsChangesOfRecentRecords(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := &orderBook{t: t, store: memory.New(), parameter: "created_after", byCreation: true, show: showsBoth, lookBack: 24 * time.Hour}
		b.add(time.Minute, "A", "B")
		b.poll("id")
		b.change("A", "paid", 0)
		b.poll("id")
		b.poll("id")
		assert.Equal(t, []string{"A new", "B new", "A paid"}, b.got)
	})
}

func TestAKeysRevisionsOnSeveralPagesAreNotReplayed(t *testing.T) {
	forEachBook(t, map[string]orderBook{"history": {parameter: "from", show: showsBoth}}, func(t *testing.T, b *orderBook, key string) {
		b.add(time.Minute, "A", "B", "A")
		b.orders[2].status = "paid"
		for range 3 {
			b.poll(key)
		}
		assert.Equal(t, []string{"A new", "B new", "A paid"}, b.got)
	})
}
