package poll

import (
	"context"
	"fmt"
	"maps"
	"time"
)

// This file decides whether a record that differs from its delivered reading is news.
// It is if the service reports it: if a window that starts at the delivery lists it. A
// change that was committed late has an earlier stamp, so then the window starts there.

// A doubt is a change that is news unless it lies in restless members.
type doubt struct {
	// place is the record's in its page.
	place  int
	before *reading
	// isReported is false for a change that may have a late stamp which the record does not show.
	isReported bool
}

// judgeChanges takes for repeats the changed records that are no news, and returns those in doubt.
func (m *matcher) judgeChanges(ctx context.Context) ([]doubt, error) {
	var doubts []doubt
	for i := range m.page {
		r := &m.page[i]
		if r.delivered != nil {
			continue
		}
		before := m.closest(*r)
		if before == nil {
			continue
		}
		stamps := m.stampsOf(*r, before)
		if stamps.moved && m.filter.byChange || stamps.isOfAnotherRecord {
			continue
		}
		isReported, err := m.reports(ctx, before, m.reportedSince(stamps))
		switch {
		case err != nil:
			return nil, fmt.Errorf("ask what has changed: %w", err)
		case !isReported && !m.mayHideStamp(stamps):
			m.take(r, before)
		case isReported && stamps.moved, m.isSteady(*r):
		default:
			doubts = append(doubts, doubt{place: i, before: before, isReported: isReported})
		}
	}
	return doubts, nil
}

// reports says whether the window from since on lists a delivered record. What has
// changed since this window's end is left to the next.
func (l *listing) reports(ctx context.Context, before *reading, since time.Time) (bool, error) {
	isOfThisPass := before.head.Until == l.cursor.end().UnixNano() && l.cursor.Passes.Done == 0 && !l.cursor.overlapOnly()
	switch {
	case isOfThisPass: // the service lists each of the record's states
		return true, nil
	case l.LookBack > 0 && l.keysSuffice(): // the host looks back in order to see changes
		return true, nil
	case !since.Before(l.cursor.end()):
		return false, nil
	}
	span := [2]int64{since.UnixNano(), l.cursor.To.UnixNano()}
	if l.reported[span] == nil {
		listed, err := l.identitiesSince(ctx, since)
		if err != nil {
			return false, err
		}
		l.reported[span] = listed
	}
	return l.reported[span][before.head.Key], nil
}

// identitiesSince lists a window until nothing new comes, since its pages may shift.
func (l *listing) identitiesSince(ctx context.Context, since time.Time) (map[fingerprint]bool, error) {
	all := map[fingerprint]bool{}
	for range mostPasses {
		pages, listed := 0, map[fingerprint]bool{}
		err := l.aside(since, l.cursor.To).eachPage(ctx, func(_ Reply, records []listedRecord) {
			pages++
			for _, r := range records {
				listed[r.identity] = true
			}
		})
		if err != nil {
			return nil, err
		}
		known := len(all)
		maps.Copy(all, listed)
		if pages <= 1 || len(all) == known {
			break
		}
	}
	return all, nil
}
