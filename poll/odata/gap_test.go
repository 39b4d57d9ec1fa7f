package odata_test

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/poll/odata"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

const gapText = "the delta link of Customers was no longer valid"

// tracked returns a service that lists A and B, with the delta link "first".
func tracked(t *testing.T) *erp {
	e := newERP(t, nil)
	e.lists("first", "A", "B")
	return e
}

// lists makes the service have these customers, and end their listing with a link.
func (e *erp) lists(link string, numbers ...string) {
	e.customers = nil
	var entities []string
	for _, number := range numbers {
		e.customers = append(e.customers, customer{Number: number})
		entities = append(entities, `{"number":"`+number+`"}`)
	}
	e.replies["Customers"] = `{"value":[` + strings.Join(entities, ",") + `],"@odata.deltaLink":"` + link + `"}`
	e.replies[link] = `{"value":[],"@odata.deltaLink":"` + link + `"}`
}

// expire refuses the first link, and goes on with these customers.
func (e *erp) expire(numbers ...string) {
	e.replies["first"] = "410"
	e.lists("second", numbers...)
}

func TestRowsThatWereDeletedBehindAnExpiredLinkAreRemoved(t *testing.T) {
	e, db := tracked(t), openSQLite(t)
	source := odata.Source{To: db, DeleteRemoved: true}
	e.sync(source)
	e.expire("A", "C")
	e.replies["Customers('B')"] = "503"
	require.ErrorContains(t, e.try(source), gapText)
	assert.Equal(t, []string{"A", "B", "C"}, numbers(t, db))

	delete(e.replies, "Customers('B')")
	e.sync(source)
	assert.Equal(t, []string{"A", "C"}, numbers(t, db))
	e.sync(source)
	assert.Equal(t, []string{"second"}, e.requests)
}

func TestAnExpiredLinkEmptiesNoTableWithoutLeave(t *testing.T) {
	e, db := tracked(t), openSQLite(t)
	source := odata.Source{To: db, DeleteRemoved: true}
	e.sync(source)
	e.expire()
	for range 2 {
		require.ErrorIs(t, e.try(source), odata.ErrWouldEmpty)
	}
	assert.Len(t, numbers(t, db), 2)
	source.AllowEmpty = true
	e.sync(source)
	assert.Empty(t, numbers(t, db))
}

func TestAnExpiredLinkRemovesNoRowThatMayBeOutsideTheListing(t *testing.T) {
	for _, query := range []string{"?$search=x", "?$filter=length(name) eq 0"} {
		e, db := tracked(t), openSQLite(t)
		e.before = func(http.ResponseWriter, *http.Request) { e.replies["Customers"+query] = e.replies["Customers"] }
		source := odata.Source{URL: "/Customers" + query, To: db, DeleteRemoved: true}
		e.sync(source)
		e.expire("A")
		require.ErrorContains(t, e.try(source), gapText, query)
		assert.Len(t, numbers(t, db), 2, query)
		source.Reconciled = time.Now()
		e.sync(source)
	}
}

func TestAnEngineHoldsOneSagaForAnExpiredLink(t *testing.T) {
	for name, shared := range map[string]bool{"on the same store": true, "on another": false} {
		t.Run(name, func(t *testing.T) {
			e, ctx := tracked(t), t.Context()
			engine := runEngine(t, e.store)
			if !shared {
				e.store = memory.New()
			}
			p, err := poll.New(e.store, "sync", odata.Source{URL: e.URL + "/Customers"}, engine, nil)
			require.NoError(t, err)
			for range 3 {
				_, err = p.RunOnce(ctx)
				require.NoError(t, err)
				e.expire("A", "C")
			}

			page, err := engine.Search(ctx, saga.Query{})
			require.NoError(t, err)
			require.Len(t, page.Sagas, 4)
			held := 0
			for _, s := range page.Sagas {
				if _, err := engine.Wait(ctx, s.ID); err != nil {
					held++
					require.ErrorIs(t, err, saga.ErrLost)
					require.ErrorContains(t, err, gapText)
					require.ErrorIs(t, engine.Retry(ctx, s.ID, route.Repair{By: "operator"}), route.ErrCannotRepair)
				}
			}
			assert.Equal(t, 1, held)
		})
	}
}

// runEngine runs an engine that takes any customer, until the test ends.
func runEngine(t *testing.T, store saga.Store) *route.Engine {
	accept := endpoint.TransportFunc(func(_ context.Context, _ *saga.Scope, m saga.Message) (saga.Message, error) { return m, nil })
	engine, err := route.NewEngine(store, []route.Route{{
		Name:         "customers",
		Entries:      []route.Entry{{Name: "in", Type: "Customers"}},
		Endpoints:    []endpoint.Endpoint{{Name: "out", Type: "Customers", Transport: accept}},
		Distribution: route.Distribution{"in": {"out"}},
	}}, &route.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	var running sync.WaitGroup
	t.Cleanup(running.Wait)
	running.Go(func() { _ = engine.Run(t.Context()) })
	return engine
}

func TestRunsFailAfterAnExpiredLinkUntilAPersonHasReconciled(t *testing.T) {
	for name, source := range map[string]odata.Source{"a function": {}, "a destination": {To: &picky{}, DeleteRemoved: true}} {
		e := tracked(t)
		clock := e.stopClock()
		e.sync(source)
		e.expire("A")
		source.Reconciled = clock.Time
		clock.Set(t, "11:00")
		require.ErrorContains(t, e.try(source), gapText, name)
		assert.Empty(t, e.got, name)

		clock.Set(t, "12:00")
		e.replies["second"] = `{"value":[{"number":"C"}],"@odata.deltaLink":"second"}`
		require.ErrorContains(t, e.try(source), "set Source.Reconciled to 2024-01-01T11:00:00Z", name)
		if to, ok := source.To.(*picky); ok {
			assert.Equal(t, []string{"A", "B", "C"}, to.got)
		} else {
			assert.Len(t, e.got, 1)
		}

		source.Reconciled = time.Date(2024, 1, 1, 11, 0, 0, 0, time.UTC)
		assert.Empty(t, e.sync(source), name)
		assert.Equal(t, []string{"second"}, e.requests, name)
	}
}

func TestAGapOutlastsAFailedImport(t *testing.T) {
	e := tracked(t)
	e.give(odata.Source{DeleteRemoved: true})
	e.expire("A", "C")
	require.ErrorContains(t, e.try(odata.Source{DeleteRemoved: true, To: &picky{refuses: "C", err: errors.New("locked")}}), "locked")
	require.ErrorContains(t, e.try(odata.Source{DeleteRemoved: true, To: &picky{}}), gapText)
}

func TestAnExpiredLinkIsNoNewsWhereDeletionsAreNotWanted(t *testing.T) {
	db := openSQLite(t)
	target := polltest.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodGet {
			w.WriteHeader(http.StatusNotFound)
		}
	}))
	for _, source := range []odata.Source{
		{KeepRemoved: true}, {To: &picky{}}, {To: db}, {To: odata.Service{Client: target}, DeleteRemoved: true},
	} {
		e := tracked(t)
		e.sync(source)
		e.expire("A")
		assert.Empty(t, e.sync(source))
	}
	assert.Len(t, numbers(t, db), 2)
}

func TestNewColumnsHideNoDeletionButAnotherServiceStartsAfresh(t *testing.T) {
	e, db := tracked(t), openSQLite(t)
	source := odata.Source{To: db, DeleteRemoved: true}
	e.sync(source)
	e.lists("second", "A")
	e.replies["Customers?$select=number,lastModifiedDateTime"] = e.replies["Customers"]
	source.Select = []string{"number"}
	e.sync(source)
	assert.Equal(t, []string{"A"}, numbers(t, db))

	source.URL = newERP(t, customers(1)).URL + "/Customers"
	e.sync(source)
	assert.Equal(t, []string{"A", "C001"}, numbers(t, db))
}

func TestARunOfFullHidesNoDeletion(t *testing.T) {
	e := tracked(t)
	e.sync(odata.Source{})
	e.lists("second", "A")
	e.replies["first"] = `{"value":[{"@removed":{},"number":"B"}],"@odata.deltaLink":"second"}`
	assert.Empty(t, e.sync(odata.Source{Mode: odata.Full}))
	assert.Equal(t, []string{"B"}, e.sync(odata.Source{}))
}
