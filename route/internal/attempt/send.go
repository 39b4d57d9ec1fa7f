package attempt

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/verdict"
	"github.com/waybill/waybill/route/internal/history"
	"github.com/waybill/waybill/saga"
)

// call gets the reply, and leaves it pending.
func (a *attempt) call(ctx context.Context) error {
	if a.ep.TransformOnly {
		if err := a.judge(ctx, *a.Request); err != nil {
			return err
		}
		a.Reply = a.Request
		return a.record(history.Event{Kind: history.Replied})
	}
	a.work.release() // a call may take minutes
	release, err := a.runner.Acquire(ctx, a.ep.Target)
	if err != nil {
		return err
	}
	reply, err := a.send(ctx)
	release()
	if err != nil {
		return err
	}
	// From here on the call has had its effect, whatever else goes wrong.
	wasInDoubt := a.doubt
	a.doubt = true
	if err := CheckSize("reply", reply, a.route.Limits); err != nil {
		return err
	}
	if err := a.judge(ctx, reply); err != nil {
		// A judge that gives a verdict has found the target's own failure reply.
		if verdict.IsGiven(ctx, err) {
			a.doubt = wasInDoubt
			a.unanswered = nil
		}
		return &saga.ReplyError{Reply: reply, Err: fmt.Errorf("the reply was refused: %w", err)}
	}
	e := history.Event{Kind: history.Replied, Messages: history.One(reply)}
	if err := a.record(e); err != nil {
		return &saga.ReplyError{Reply: reply, Err: err}
	}
	if a.ep.Response != nil || a.pending.ReachesOutside() {
		// The reply is safe before any more host code runs.
		if err := a.commit(ctx, false); err != nil {
			return saga.Permanent(&saga.ReplyError{Reply: reply, Err: err})
		}
	}
	a.Reply = &e.Messages[0]
	a.doubt = false
	a.unanswered = nil
	return nil
}

func (a *attempt) judge(ctx context.Context, reply saga.Message) (err error) {
	if a.ep.Judge == nil {
		return nil
	}
	if err := a.work.reserve(ctx, reply); err != nil {
		return err
	}
	_, err = run(ctx, a.work, a.ep.Judge.Transform, reply)
	return err
}

func (a *attempt) send(ctx context.Context) (saga.Message, error) {
	if len(a.unanswered) > 0 || a.ep.AtMostOnce && (a.Sending || a.InDoubt) && !a.Cleared {
		reply, found, err := a.lookUp(ctx)
		if found || err != nil {
			return reply, err
		}
	}
	defer a.abandonProbes()
	// A host's own transport may not announce its target, but has named it before.
	if err := a.awaitTarget(a.UnreachableTarget); err != nil {
		return saga.Message{}, err
	}
	if err := a.storeSending(ctx); err != nil {
		return saga.Message{}, err
	}
	reply, late, err := guardCall(ctx, a, func(ctx context.Context) (saga.Message, error) {
		a.scope.Calling = true
		defer func() { a.scope.Calling = false }()
		return a.ep.Transport.Call(ctx, a.scope, *a.Request)
	})
	if late {
		err = fmt.Errorf("no reply within %s (Endpoint.Timeout): %w", a.ep.Timeout, err)
	}
	if ctx.Err() == nil {
		a.learnOfOutages(err)
	}
	if err != nil && a.lastWasUnrepeatable && saga.IsRepeatable(err) {
		// The error is that of the last call, which therefore has its answer.
		a.unanswered = a.unanswered[:len(a.unanswered)-1]
	}
	a.doubt = a.doubt || saga.IsInDoubt(err)
	return reply, err
}

// storeSending stores the intent of an endpoint that asks for that.
func (a *attempt) storeSending(ctx context.Context) error {
	if !a.storesIntent() {
		return nil
	}
	intent := history.Event{Kind: history.Sending}
	if a.ep.Undo != nil {
		intent.Flags = history.Undoable
	}
	if err := a.record(intent); err != nil {
		return err
	}
	return a.commit(ctx, false)
}

// intend is the scope's Intended. subCall is "" for the step's own call.
func (a *attempt) intend(ctx context.Context, subCall string, intent saga.Intent) error {
	a.mu.Lock()
	a.lastWasUnrepeatable = false
	a.mu.Unlock()
	if err := a.awaitTarget(intent.Target); err != nil {
		return err
	}
	// An at-most-once endpoint has stored a stricter intent.
	if !intent.Unrepeatable || a.lookingUp || a.ep.AtMostOnce {
		return nil
	}
	err := a.add(history.Event{Kind: history.Sending, Flags: history.Unrepeatable, Name: subCall}, saga.Effects{})
	if err == nil {
		err = a.commit(ctx, false)
	}
	if err != nil {
		return err
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.unanswered = append(slices.Clip(a.unanswered), subCall)
	a.lastWasUnrepeatable = true
	a.hasIntended = true
	return nil
}

func (a *attempt) recordSubCall(ctx context.Context, call saga.SubCall) error {
	// A transform's time limit is for the work from one stored result to the next.
	if c := a.work.clock.Load(); c != nil {
		c.pause()
		defer c.restart()
	}
	err := CheckSize("reply", call.Reply, a.route.Limits)
	if err == nil {
		err = a.add(history.Event{Kind: history.SubCalled, Name: call.Name, Messages: history.One(call.Reply)}, call.Effects)
	}
	if err == nil {
		err = a.commit(ctx, false)
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.lastWasUnrepeatable = false
	if err == nil {
		a.unanswered = history.WithoutSubCall(a.unanswered, call.Name)
	}
	return saga.InDoubt(err)
}

// severalCalls is a transport that knows which of its calls is in doubt, as a composite does.
type severalCalls interface {
	LookupWith(ofStep endpoint.Lookup) endpoint.Lookup
}

// lookup returns what can settle a doubt about the call, or nil.
func (a *attempt) lookup() endpoint.Lookup {
	if t, ok := a.ep.Transport.(severalCalls); ok {
		return t.LookupWith(a.ep.Lookup)
	}
	return a.ep.Lookup
}

// lookUp settles the doubt about an earlier call that must not be repeated blindly.
func (a *attempt) lookUp(ctx context.Context) (reply saga.Message, found bool, err error) {
	a.doubt = true
	lookup := a.lookup()
	if lookup == nil {
		return reply, false, fmt.Errorf("%w: the call may have happened, so it is not sent again; resolve the step, or repeat the call", saga.ErrInDoubt)
	}
	defer a.abandonProbes()
	if err := a.awaitTarget(a.UnreachableTarget); err != nil {
		return reply, false, err
	}
	a.lookingUp = true
	found, _, err = guardCall(ctx, a, func(ctx context.Context) (found bool, err error) {
		reply, found, err = lookup.Lookup(ctx, a.scope, *a.Request)
		return found, err
	})
	a.lookingUp = false
	if ctx.Err() == nil {
		a.learnOfOutages(err)
	}
	if err != nil {
		return reply, false, fmt.Errorf("%w: the look-up failed: %w", saga.ErrInDoubt, err)
	}
	if !found {
		a.doubt = false
		a.unanswered = nil
		err = a.record(history.Event{Kind: history.NotFound})
	}
	return reply, found, err
}

// waitsOutOutages is false for an endpoint that has asked for a number of attempts.
func (a *attempt) waitsOutOutages() bool { return a.ep.Retry.MaxOutage > 0 }

// awaitTarget fails if target has an outage, and this call is not to probe it.
func (a *attempt) awaitTarget(target string) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	if target == "" || !a.waitsOutOutages() || slices.Contains(a.probes, target) {
		return nil
	}
	isProbe, err := a.route.Shared.Outages.admit(keyOf(target, a.ep.Retry), a.runner.Now(), a.Repaired)
	if isProbe {
		a.probes = append(a.probes, target)
	}
	return saga.NotApplied(err)
}

// learnOfOutages tells the engine's other calls what this one's result shows.
func (a *attempt) learnOfOutages(err error) {
	outages := &a.route.Shared.Outages
	unreachable, failed := errors.AsType[*saga.UnreachableError](err)
	switch {
	case !a.waitsOutOutages():
		return
	case failed && !isHeldBack(err):
		wasProbe := slices.Contains(a.probes, unreachable.Target)
		var isNews bool
		a.nextProbe, isNews = outages.failed(keyOf(unreachable.Target, a.ep.Retry), a.runner.Now(), unreachable, wasProbe)
		if isNews {
			a.scope.Log().Warn("the target is unreachable; its calls wait", "target", unreachable.Target, "until", a.nextProbe, "error", unreachable.Err)
		}
	}
	for _, target := range a.probes {
		if !failed || target != unreachable.Target {
			outages.ended(keyOf(target, a.ep.Retry))
			a.scope.Log().Info("the target is reachable again", "target", target)
		}
	}
	a.probes = nil
}

// abandonProbes lets other calls probe if this one was stopped.
func (a *attempt) abandonProbes() {
	for _, target := range a.probes {
		a.route.Shared.Outages.abandoned(keyOf(target, a.ep.Retry))
	}
	a.probes = nil
}
