package route

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/route/internal/attempt"
	"github.com/waybill/waybill/route/internal/history"
	"github.com/waybill/waybill/saga"
)

// Resubmit starts a new saga for the same message, with any correction, on the
// newest version of its route. It passes the dedupe keys that the original holds,
// and takes its place in its order. An original that has not finished is cancelled,
// and undone, first.
//
// A saga is resubmitted only once: asking again returns the same new saga, as a
// Duplicate. A message that was kept without its dedupe key takes that key now. If
// it has come again meanwhile, the receipt is a Duplicate for that saga or, if the
// bodies differ, the new saga is held as [saga.ErrDedupeConflict].
func (e *Engine) Resubmit(ctx context.Context, id string, r Repair) (saga.Receipt, error) {
	for {
		receipt, err := e.resubmit(ctx, id, r)
		if !errors.Is(err, saga.ErrFinished) { // else it has finished since it was loaded
			return receipt, err
		}
	}
}

func (e *Engine) resubmit(ctx context.Context, id string, r Repair) (saga.Receipt, error) {
	record, state, err := e.replay(ctx, id)
	if err != nil {
		return saga.Receipt{}, err
	}
	if state.IsLost() {
		return saga.Receipt{}, fmt.Errorf("%w: %w", ErrCannotRepair, history.ErrNoBytes)
	}
	if state.IsContainer() && state.Steps[record.Entry].Settled() {
		return saga.Receipt{}, fmt.Errorf("%w: the saga is a container whose documents have sagas of their own; resubmit those", ErrCannotRepair)
	}
	if err := e.checkNotOutdated(ctx, &record, state); err != nil {
		return saga.Receipt{}, err
	}
	cancel, err := attempt.Repairs(state, r.event(history.Cancel))
	if err != nil {
		return saga.Receipt{}, err
	}
	a, err := e.arrivalAgain(ctx, &record, state)
	if err != nil {
		return saga.Receipt{}, err
	}
	a.Events = append(a.Events, history.Event{Kind: history.Resubmitted, Name: id, By: r.By, Why: r.Why})
	c := saga.Change{ID: saga.NewID()}
	if !record.State.Finished() {
		// The new saga waits for the old one, which tells it when it has ended.
		a.Events[0].Name = id
		cancel[0].Name = a.ID
		c.Posts = []saga.Post{post(id, cancel...)}
		c.Posts[0].ID = "resubmitted"
	}
	a.KeepIfRefused = true
	out, err := e.store([]*attempt.Arrival{a}, c.ID, func(admission saga.Change) (saga.Outcome, error) {
		c.Admissions = admission.Admissions
		return e.storage.commit(ctx, c, briefly)
	})
	if err != nil {
		return saga.Receipt{}, err
	}
	e.scheduler.posted(c.Posts)
	e.scheduler.expect(nil)
	nothingToUndo := len(c.Posts) > 0 && (!state.Undoable || r.WithoutUndo)
	return out.Admitted[0].Receipt, e.cancelStranded(ctx, &record, nothingToUndo)
}

// checkNotOutdated refuses to open a polled container whose record has changed since.
// Its documents would displace the later ones, which the poller would then bring again.
func (e *Engine) checkNotOutdated(ctx context.Context, record *saga.Record, state *history.State) error {
	if !attempt.OpensRevision(state) || record.DedupeKey == "" {
		return nil
	}
	later := saga.Query{Route: record.Route, DedupeKey: record.DedupeKey, Since: record.Created.Add(time.Microsecond)}
	return e.storage.eachSaga(ctx, later, func(s saga.Summary) error {
		if s.ParentID == record.ID {
			return nil
		}
		return fmt.Errorf("%w: a later version of this file has come, as saga %s; cancel this one, or correct it to deliver it as well", ErrCannotRepair, s.ID)
	})
}

// arrivalAgain makes a new arrival of a saga's message. It has passed its entry
// once, so it needs no matching.
func (e *Engine) arrivalAgain(ctx context.Context, record *saga.Record, state *history.State) (*attempt.Arrival, error) {
	version, err := e.newestVersion(ctx, record)
	if err != nil {
		return nil, err
	}
	a := &attempt.Arrival{}
	a.Identity = saga.Identity{
		ID: saga.NewID(), Route: record.Route, Version: version, Entry: record.Entry,
		ParentID: record.ID, DedupeKey: record.DedupeKey, OrderKey: record.OrderKey,
	}
	a.InPlaceOf = record.ID
	a.Keys = []saga.DedupeKey{{Key: "resubmitted/" + hashed(record.ID), Window: e.opts.DedupeWindow}}

	accepted := state.Accepted
	accepted.Time = time.Time{}
	accepted.Name = ""
	accepted.Shape = ""
	accepted.Messages = history.One(state.Message())
	accepted.TraceContext = e.telemetry.Accept(ctx, a.Identity)
	if state.Correction != nil {
		accepted.Flags |= history.Unchecked // its variables are those of the original
	}
	if l := e.laneOf(a); l != nil {
		route := l.route.Load().Route
		p := route.Plans[a.Entry]
		if p == nil {
			return nil, fmt.Errorf("%w: version %q of route %q has no entry %q", ErrCannotRepair, version, record.Route, a.Entry)
		}
		accepted.Shape = p.Shape
		a.Route = route
		e.intake().AddDocumentKey(ctx, a, state, record.DedupeKey, e.storage.now())
	}
	a.Events = []history.Event{accepted}
	a.Labels = attempt.Labels(state.Message())
	a.Labels.Fields = accepted.Fields
	return a, nil
}

// newestVersion returns that of a saga's route. An engine that lacks the route
// takes it from the engines that run.
func (e *Engine) newestVersion(ctx context.Context, record *saga.Record) (string, error) {
	served, err := e.served(ctx)
	version := record.Version
	for _, v := range append(served, e.table.Load().versions()...) {
		if v.Route == record.Route {
			version = v.Version
		}
	}
	return version, err
}
