package odata

import (
	"cmp"
	"time"

	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file is about the changes that a filter on the modified field would miss.
// A look back finds those that commit late, and a whole listing now and then finds
// the rest.

const defaultFullEvery = 24 * time.Hour

// since returns the stamp from which a delta reads. It is zero for everything.
func (j *job) since(m mark) time.Time {
	switch {
	case m.Since.IsZero():
		return m.Since
	case j.LookBack > 0:
		return m.Since.Add(-j.LookBack)
	case j.LookBack < 0 || m.Settled:
		return m.Since
	}
	lookBack := min(fetch.DefaultLookBack, m.Since.Sub(m.Earliest))
	return m.Since.Add(-lookBack)
}

// wholeIsDue reports whether a delta must read the entities whose stamps are old too.
func (j *job) wholeIsDue(s *shape, m mark) bool {
	if s.calculated {
		return true
	}
	every := cmp.Or(j.FullEvery, defaultFullEvery)
	if every < 0 {
		return false
	}
	return m.Earlier.coversOldStamps() || !m.Whole.IsZero() && j.run.Started.Sub(m.Whole) >= every
}

// moveSince moves m to the end of a listing by stamp.
func (l *listing) moveSince(m *mark) {
	at := &l.cursor.At
	// A change made after the listing began may be on a page that was read before
	// it, so no later stamp counts.
	began := at.Began
	if l.table.Columns[l.modified].Type == edmDate {
		began = began.AddDate(0, 0, -1) // the service's day may be behind UTC's
	}
	since := at.Newest
	if since.After(began) {
		since = began
	}
	switch {
	case since.After(m.Since) || m.Moved.IsZero():
		if since.After(m.Since) {
			m.Since = since
		}
		m.Moved, m.Settled = l.run.Started, false
	case !at.Started.IsZero() && at.Started.Sub(m.Moved) >= fetch.DefaultLookBack:
		m.Settled = true
	}
	if at.Whole || m.Whole.IsZero() {
		m.Whole = l.run.Started
	}
}
