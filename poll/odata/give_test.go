package odata_test

import (
	"context"
	"errors"
	"iter"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/poll/odata"
	"github.com/waybill/waybill/saga"
)

const day = 24 * time.Hour

// give makes one run, and returns the numbers of the customers that a host's
// destination got.
func (e *erp) give(source odata.Source) []string {
	e.t.Helper()
	to := &picky{}
	source.To = to
	e.sync(source)
	return to.got
}

// A hostTable is a host's own Lister.
type hostTable struct {
	picky
	db odata.SQL
}

func (h *hostTable) Write(ctx context.Context, t odata.Table, rows []odata.Row) (int, error) {
	_, _ = h.picky.Write(ctx, t, rows)
	return h.db.Write(ctx, t, rows)
}

func (h *hostTable) Rows(ctx context.Context, t odata.Table) iter.Seq2[odata.Row, error] {
	return h.db.Rows(ctx, t)
}

// take returns the numbers that were written since the last call.
func (h *hostTable) take() []string {
	got := h.got
	h.got = nil
	return got
}

func TestADestinationGetsWhatMovedNoStampWithinADay(t *testing.T) {
	e := newERP(t, customers(3))
	clock := e.stopClock()
	e.customers[0].Modified = stamp("07:00:00")
	assert.Len(t, e.give(odata.Source{}), 3)
	e.customers[0].Name = "changed under an old stamp"
	e.customers = append(e.customers, customer{Number: "unstamped"}, customer{Number: "very late", Modified: stamp("07:00:00")})
	assert.Empty(t, e.give(odata.Source{}))
	clock.Time = clock.Time.Add(day)
	assert.Empty(t, e.give(odata.Source{FullEvery: -1}))
	assert.Equal(t, []string{"C001", "unstamped", "very late"}, e.give(odata.Source{}))
	clock.Time = clock.Time.Add(day)
	assert.Empty(t, e.give(odata.Source{}))
}

func TestAServiceIsWrittenOnlyWhatHasChanged(t *testing.T) {
	var created []string
	target := polltest.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			created = append(created, r.URL.Path)
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.WriteHeader(http.StatusNoContent)
	}))
	e := newERP(t, customers(2))
	clock := e.stopClock()
	e.customers[0].Modified = stamp("07:00:00")
	source := odata.Source{To: odata.Service{Client: target}}
	e.sync(source)
	e.customers[0].Name = "changed under an old stamp"
	clock.Time = clock.Time.Add(day)
	e.sync(source)
	assert.Equal(t, []string{"/Customers('C001')", "/Customers('C002')", "/Customers('C001')"}, created)
}

func TestADestinationGetsNoRowOfABurstAgain(t *testing.T) {
	for name, source := range map[string]odata.Source{
		"in the look back":        {},
		"in a whole listing":      {FullEvery: time.Nanosecond},
		"for a calculated column": {Mappings: map[string]odata.Mapping{"Customers": {Calculated: []string{"balance"}}}},
	} {
		e := newERP(t, customers(1200))
		assert.Len(t, e.give(source), 1200, name)
		e.customers[1000].Balance = "7"
		assert.Equal(t, []string{"C1001"}, e.give(source), name)
		e.customers[1000].Balance = "0"
		assert.Equal(t, []string{"C1001"}, e.give(source), "a change back, %s", name)
	}
}

func TestOnlyDeltaSparesADestination(t *testing.T) {
	e := newERP(t, customers(3))
	e.customers[0].Modified = stamp("07:00:00")
	whole := odata.Source{FullEvery: time.Nanosecond}
	for _, source := range []odata.Source{{Mode: odata.Full}, {Mode: odata.Full}, {Mode: odata.FirstPage}, {RunLastRequest: true}} {
		assert.Len(t, e.give(source), 3)
		assert.Empty(t, e.give(whole))
	}
}

func TestResetAndRemoveForgetWhatADestinationWasGiven(t *testing.T) {
	e := newERP(t, customers(3))
	p := e.poller(odata.Source{})
	e.give(odata.Source{})
	require.NoError(t, p.SetCursor(t.Context(), ""))
	assert.Empty(t, e.give(odata.Source{}))
	require.NoError(t, p.Reset(t.Context()))
	assert.Len(t, e.give(odata.Source{}), 3)
	assert.Empty(t, e.give(odata.Source{}))

	require.NoError(t, p.Remove(t.Context()))
	left, err := e.store.Checkpoints(t.Context(), saga.CheckpointQuery{Prefix: "waybill/"})
	require.NoError(t, err)
	assert.Empty(t, left)
}

func TestAnotherTableOrCompanyGetsTheRowsToo(t *testing.T) {
	e := newERP(t, customers(2))
	for _, mapping := range []odata.Mapping{
		{}, {Table: "clients"}, {Constants: map[string]string{"company": "one"}}, {Constants: map[string]string{"company": "two"}},
	} {
		assert.Len(t, e.give(odata.Source{Mappings: map[string]odata.Mapping{"Customers": mapping}}), 2)
	}
}

func TestARowThatADeltaLinkRemovedComesBack(t *testing.T) {
	const entity = `{"number":"A","name":"","country":"","balance":0,"lastModifiedDateTime":null}`
	const removal = `{"@removed":{},"number":"A"}`
	for _, deletes := range []bool{true, false} {
		e := newERP(t, nil)
		source := odata.Source{DeleteRemoved: deletes}
		reports := func(entities ...string) []string {
			e.replies["Customers"] = `{"value":[` + strings.Join(entities, ",") + `],"@odata.deltaLink":"d"}`
			e.replies["d"] = e.replies["Customers"]
			return e.give(source)
		}
		assert.Len(t, reports(entity, entity), 1)
		assert.Empty(t, reports(entity))
		assert.Equal(t, deletes, len(reports(removal)) == 1)
		assert.Empty(t, reports(removal))
		assert.Len(t, reports(entity), 1)
	}
}

func TestAWholeRowIsNoRepeatOfAPartialOne(t *testing.T) {
	e := newERP(t, nil)
	e.replies["Customers"] = `{"value":[{"number":"A","name":"Ann"}],"@odata.deltaLink":"d"}`
	e.replies["d"] = `{"value":[{"number":"A","country":"NO"}]}`
	for range 2 {
		assert.Len(t, e.give(odata.Source{}), 1)
	}
	assert.Empty(t, e.give(odata.Source{}))
	e.replies["Customers"] = e.replies["d"]
	e.replies["d"] = "410"
	assert.Len(t, e.give(odata.Source{}), 1, "the name is now null")
}

func TestARowThatTheDeleteModeRemovedComesBack(t *testing.T) {
	for poller, wait := range map[string]time.Duration{"sync": 0, "another": day} {
		e := newERP(t, customers(2))
		clock := e.stopClock()
		to := &hostTable{db: openSQLite(t)}
		e.sync(odata.Source{To: to})

		e.customers = customers(1)
		deleter, err := poll.New(e.store, poller, odata.Source{URL: e.URL + "/Customers", Mode: odata.Delete, To: to}, nil, nil)
		require.NoError(t, err)
		_, err = deleter.RunOnce(t.Context())
		require.NoError(t, err)
		assert.Equal(t, []string{"C001", "C002", "C002"}, to.take())

		e.customers = customers(2)
		clock.Time = clock.Time.Add(wait)
		e.sync(odata.Source{To: to})
		assert.Equal(t, []string{"C002"}, to.take(), poller)
	}
}

func TestAnEntityThatLeftTheFilterIsGivenOnceAndMayReturn(t *testing.T) {
	e := newERP(t, customers(2))
	to := &hostTable{db: openSQLite(t)}
	source := odata.Source{To: to, Filter: "country eq 'NO'"}
	e.sync(source)
	to.take()
	for _, country := range []string{"SE", "NO"} {
		e.customers[0].Country = country
		e.sync(source)
		e.sync(source)
		assert.Equal(t, []string{"C001"}, to.take(), country)
	}
}

func TestARowWhoseWriteFailedIsGivenEvenIfItChangesBack(t *testing.T) {
	e := newERP(t, customers(1))
	e.give(odata.Source{})
	e.customers[0].Name = "perhaps written"
	for range 2 {
		require.Error(t, e.try(odata.Source{To: &picky{refuses: "C001", err: saga.Permanent(errors.New("no answer"))}}))
	}
	e.customers = customers(1)
	assert.Equal(t, []string{"C001"}, e.give(odata.Source{}))
}

func TestAShutdownAfterAWriteRepeatsNothing(t *testing.T) {
	e := newERP(t, customers(2))
	ctx, shutDown := context.WithCancel(t.Context())
	to := odata.DestinationFunc(func(context.Context, odata.Table, []odata.Row) (int, error) {
		shutDown()
		return 1, context.Canceled
	})
	_, err := e.poller(odata.Source{To: to}).RunOnce(ctx)
	require.Error(t, err)
	assert.Equal(t, []string{"C002"}, e.give(odata.Source{}))
}

// A countingStore counts the checkpoints that are read and written, but for the poller's state.
type countingStore struct {
	saga.Store
	touched atomic.Int64
}

func (s *countingStore) Checkpoints(ctx context.Context, q saga.CheckpointQuery) ([]saga.Checkpoint, error) {
	found, err := s.Store.Checkpoints(ctx, q)
	if !strings.Contains(q.Name, "/state/") {
		s.touched.Add(int64(len(found)))
	}
	return found, err
}

func (s *countingStore) Commit(ctx context.Context, c saga.Change) (saga.Outcome, error) {
	s.touched.Add(int64(len(c.Checkpoints) - 1))
	return s.Store.Commit(ctx, c)
}

func TestTheWorkOfADeltaDoesNotGrowWithTheSet(t *testing.T) {
	e := newERP(t, customers(2000))
	store := &countingStore{Store: e.store}
	e.store = store
	e.customers[0].Modified = stamp("11:00:00")
	e.give(odata.Source{})
	store.touched.Store(0)
	e.customers[1].Modified = stamp("11:00:01")
	assert.Equal(t, []string{"C002"}, e.give(odata.Source{}))
	assert.Less(t, store.touched.Load(), int64(10))
}
