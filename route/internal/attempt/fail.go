package attempt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/waybill/waybill/route/internal/history"
	"github.com/waybill/waybill/saga"
)

// A consequence is what follows from a failed attempt.
type consequence struct {
	err error
	// due is the time of the next attempt, or zero if there is none.
	due time.Time
	// flags says why the attempt is not spent, if it is not.
	flags history.Flags
	// target is the one that could not be reached, if that is the reason.
	target string
}

// fail records a failed attempt, and when the next one is due.
func (a *attempt) fail(ctx context.Context, err error) error {
	now := a.runner.Now()
	if wait, _ := saga.RetryDelay(err); saga.IsBusy(err) && !a.hasCommitted && !saga.IsInDoubt(err) && a.runner.Postpone(now.Add(wait)) {
		return ErrStopped
	}
	v := a.consequenceOf(err, now)
	waitsOn := !v.due.IsZero() && v.target != "" && v.target == a.UnreachableTarget
	// The log has the outage already, and a day of waiting must not make it grow.
	if waitsOn && isHeldBack(err) && !a.hasCommitted && a.runner.Postpone(v.due) {
		return ErrStopped
	}
	e := failed(a.Call, v.err)
	e.Time = now
	e.Due = v.due.Truncate(time.Microsecond)
	e.Flags = v.flags
	e.Name = v.target
	if v.due.IsZero() {
		e.Flags |= history.Final
	}
	if a.doubt || len(a.unanswered) > 0 {
		e.Flags |= history.InDoubt
	}
	if len(a.unanswered) > 0 {
		e.Flags |= history.Unrepeatable
	}
	fx := a.scope.TakeEffects()
	if err := a.add(e, saga.Effects{Notes: fx.Notes, Warnings: fx.Warnings}); err != nil {
		return err
	}
	if v.target == "" { // an outage is logged once for all its calls
		a.scope.Log().Warn("attempt failed", "attempt", a.Spent+1, "final", v.due.IsZero(), "error", e.Text)
	}
	return a.commit(ctx, true)
}

func (a *attempt) consequenceOf(err error, now time.Time) consequence {
	mustNotRepeat := len(a.unanswered) > 0 || a.ep.AtMostOnce && a.doubt
	unreachable, isUnreachable := errors.AsType[*saga.UnreachableError](err)
	wait, isThrottled := saga.RetryDelay(err)
	switch {
	case mustNotRepeat && a.Reply == nil && a.lookup() == nil:
		if !errors.Is(err, saga.ErrInDoubt) {
			err = fmt.Errorf("%w: the call may have happened, so it is not sent again: %w", saga.ErrInDoubt, err)
		}
		return consequence{err: err}
	case saga.IsPermanent(err):
		return consequence{err: err}
	case isUnreachable && a.waitsOutOutages():
		return a.waitForTarget(err, unreachable.Target, now)
	case isThrottled:
		return a.putOff(err, wait, now)
	case a.Spent+1 >= a.ep.Retry.Attempts:
		return consequence{err: err}
	}
	waits := retryWaits(a.ep.Retry.Initial, a.ep.Retry.Max)
	for range min(a.Spent, 64) {
		waits.NextBackOff()
	}
	return consequence{err: err, due: now.Add(waits.NextBackOff())}
}

// putOff follows a Retry-After.
func (a *attempt) putOff(err error, wait time.Duration, now time.Time) consequence {
	policy := a.ep.Retry
	left := policy.MaxRetryAfter - a.PutOff
	wait = max(wait, policy.Initial)
	if wait > left {
		limit := &saga.LimitError{Limit: "Retry.MaxRetryAfter", Max: policy.MaxRetryAfter.String()}
		return consequence{err: fmt.Errorf("put off for a time that is %w: %w", limit, err)}
	}
	// Each refusal is stored, so a day of one-second waits must not be taken literally.
	wait = max(wait, min(a.PutOff/10, policy.Max, left))
	return consequence{err: err, due: now.Add(wait), flags: history.Throttled}
}

// waitForTarget puts the call off until the next probe of its target.
func (a *attempt) waitForTarget(err error, target string, now time.Time) consequence {
	most := a.ep.Retry.MaxOutage
	deadline := cmp.Or(a.UnreachableSince, now).Add(most)
	if !now.Before(deadline) {
		return consequence{err: fmt.Errorf("%w, and has been for %s (Retry.MaxOutage)", err, most), target: target}
	}
	due := a.nextProbe
	if held, ok := errors.AsType[*heldBack](err); ok {
		due = held.until
	} else if due.IsZero() { // the error is not the transport's, so no outage knows of it
		due = now.Add(a.ep.Retry.Max)
	}
	if due.After(deadline) {
		due = deadline
	}
	return consequence{err: err, due: due, flags: history.Unreachable, target: target}
}

// retryWaits returns the waits between attempts.
func retryWaits(initial, longest time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(min(initial, longest)),
		backoff.WithMaxInterval(longest),
		backoff.WithMultiplier(2),
		backoff.WithMaxElapsedTime(0),
	)
}

// cutOff ends a cancelled attempt without spending it. What it fails to store is
// as after a crash.
func (a *attempt) cutOff(ctx context.Context) error {
	var events []history.Event
	if a.hasIntended && len(a.unanswered) == 0 {
		events = append(events, history.Event{Kind: history.Sending, Flags: history.Withdrawn})
	}
	// If the call may have had its effect, the request is stored, so that not even
	// a deploy changes its bytes or its key.
	if a.doubt && a.Request != nil && a.Reply == nil && !a.storesIntent() {
		events = append(events, history.Event{Kind: history.Sending})
	}
	for _, e := range events {
		_ = a.add(e, saga.Effects{}) // only effects can be refused
	}
	if len(events) > 0 {
		_ = a.commit(ctx, true)
	}
	return ErrStopped
}
