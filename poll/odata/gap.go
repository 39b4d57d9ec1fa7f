package odata

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga"
)

// This file is about the gap between a delta link that is given up and the listing
// that replaces it. Nothing reports the entities that were deleted in it. Only a Lister
// knows which keys it was given, so for others a person must find them.

// wantsRemovals reports whether a deletion that a delta link reports has any effect.
func (j *job) wantsRemovals() bool {
	switch j.To.(type) {
	case nil:
		return !j.KeepRemoved
	case Service, *Service:
		return false
	}
	return j.DeleteRemoved
}

// hasGap reports whether the run has a gap of a set to close.
func (j *job) hasGap(s *shape) bool {
	return j.Mode == Delta && !j.cursor.Marks[s.Name].Gap.IsZero()
}

// closeGap follows a listing that has ended. The new link reports each deletion from
// here on, so what is compared now stays right. The gap stays if there is an error.
func (j *job) closeGap(ctx context.Context, s *shape) error {
	if !j.hasGap(s) {
		return nil
	}
	m := j.cursor.Marks[s.Name]
	found := m.Gap.Truncate(time.Second) // as the errors give it
	_, canList := j.To.(Lister)
	var held []poll.Record
	switch {
	case !j.wantsRemovals(), !j.Reconciled.Before(found):
	case canList:
		if err := j.pruneGap(ctx, s); err != nil {
			return fmt.Errorf("%w; the source could not do that itself: %w", j.errUnreconciled(s, found), err)
		}
	case j.To == nil && j.run.CanHold():
		held = append(held, j.gapRecord(s, m.Gap))
	default:
		return saga.Permanent(j.errUnreconciled(s, found))
	}
	m.Gap = time.Time{}
	j.setMark(s, m)
	err := j.run.Deliver(ctx, poll.Page{Records: held, Cursor: j.cursor.String(), Detail: s.Name})
	if err != nil && held != nil {
		return fmt.Errorf("%w; no saga could be stored for that: %w", j.errUnreconciled(s, found), err)
	}
	return err
}

func (j *job) pruneGap(ctx context.Context, s *shape) error {
	if option := j.address.incomplete("$search"); option != "" {
		return saga.Permanent(errors.New("cannot tell which rows " + option + " covers"))
	}
	return j.prune(ctx, s)
}

// gapRecord returns a record that an engine keeps as a failed saga. It has no body, and
// [saga.ErrLost] keeps a retry from running it.
func (j *job) gapRecord(s *shape, found time.Time) poll.Record {
	return poll.Record{
		Key:     s.Name + "/gap/" + found.Format(time.RFC3339Nano),
		Message: saga.Message{Type: s.table.Name, ContentType: document.JSONType},
		Vars:    map[string]string{VarChange: changeRemoved},
		Hold:    fmt.Errorf("%w: %s, and then cancel this saga", saga.ErrLost, j.describeGap(s, found)),
	}
}

func (j *job) errUnreconciled(s *shape, found time.Time) error {
	return fmt.Errorf("%s, and then set Source.Reconciled to %s", j.describeGap(s, found), found.Format(time.RFC3339))
}

func (j *job) describeGap(s *shape, found time.Time) string {
	missed := "were deleted"
	if j.Filter != "" {
		missed += " or left the filter"
	}
	return fmt.Sprintf("the delta link of %s was no longer valid at %s, so the entities that %s since its last use were not reported; "+
		"compare your copy with the service, remove those that are gone", s.Name, found.Format(time.RFC3339), missed)
}
