package poll

import (
	"context"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/outline"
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
func (l *listing) judgeChanges(ctx context.Context, m *matcher) ([]doubt, error) {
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
		stamps := l.stampsOf(*r, before)
		if stamps.moved && l.filter.byChange {
			continue
		}
		isReported, err := l.reports(ctx, before, stamps.since)
		switch {
		case err != nil:
			return nil, fmt.Errorf("ask what has changed: %w", err)
		case !isReported && !l.mayHideStamp(stamps):
			m.take(r, before)
		case isReported && stamps.moved, l.isSteady(*r):
		default:
			doubts = append(doubts, doubt{place: i, before: before, isReported: isReported})
		}
	}
	return doubts, nil
}

// A dateFilter is what a request shows of the stamp that its from-date is compared with.
type dateFilter struct {
	byChange, byCreation bool
	// zone is that of the service's times without an offset.
	zone *time.Location
}

// dateFilter reads the name before the from-date, such as updated_since.
func (s REST) dateFilter() dateFilter {
	for _, text := range s.templates() {
		if before, after, ok := strings.Cut(text, datevar.FromCall); ok {
			name := before[strings.LastIndexAny(before, "?&,")+1:]
			variable, _, _ := strings.Cut(before[strings.LastIndex(before, "{")+1:]+after, "}")
			return dateFilter{byChange: outline.NamesChange(name), byCreation: outline.NamesCreation(name), zone: datevar.ZoneIn(variable)}
		}
	}
	return dateFilter{zone: time.UTC}
}

// stamps is what the times in a changed record say.
type stamps struct {
	// shown says that it has the time of its last change, and moved that this is new.
	shown, moved bool
	// explain says that one of them shows why the window lists the record.
	explain bool
	// since is from when a window must list it, if the service reports the change.
	since time.Time
}

func (l *listing) stampsOf(r listedRecord, before *reading) stamps {
	start := l.cursor.From.Add(-l.lookBack())
	delivery := time.Unix(0, before.head.Until)
	if delivery.Before(l.cursor.From) { // the windows since then have not reported it
		delivery = l.cursor.From
	}
	var changed outline.Paths
	if len(before.sums) > 0 {
		changed = before.sums.Differences(r.outline.Sums)
	}
	var s stamps
	for path, member := range r.outline.Members {
		t, isTime := outline.ParseTime(member.Text, l.filter.zone)
		if !isTime || r.outline.Ignored[path] {
			continue
		}
		isStamp := outline.NamesChange(member.Name)
		s.shown = s.shown || isStamp
		s.moved = s.moved || isStamp && changed[path]
		// A day allows for coarse dates, and for a zone that the request does not name.
		s.explain = s.explain || isStamp || !changed[path] && t.After(start.AddDate(0, 0, -1))
		if changed[path] && t.Before(delivery) && !t.Before(start.Truncate(time.Second)) && t.After(s.since) {
			s.since = t
		}
	}
	if s.since.IsZero() {
		s.since = delivery
	}
	return s
}

// mayHideStamp reports whether a change may have been committed late, although no time
// in its record says so.
func (l *listing) mayHideStamp(s stamps) bool {
	if l.filter.byChange {
		return !s.shown
	}
	return !l.filter.byCreation && !s.explain
}

// hasTimeSince reports whether any of r's members is a time from then on.
func (l *listing) hasTimeSince(r listedRecord, then time.Time) bool {
	for _, member := range r.outline.Members {
		if t, isTime := outline.ParseTime(member.Text, l.filter.zone); isTime && !t.Before(then) {
			return true
		}
	}
	return false
}

// reports says whether the window from since on lists a delivered record. What has
// changed since this window's end is left to the next.
func (l *listing) reports(ctx context.Context, before *reading, since time.Time) (bool, error) {
	isOfThisPass := before.head.Until == l.cursor.end().UnixNano() && l.cursor.Passes.Done == 0 && !l.cursor.overlapOnly()
	if isOfThisPass { // the service lists each of the record's states
		return true, nil
	}
	if !since.Before(l.cursor.end()) {
		return false, nil
	}
	span := [2]int64{since.Unix(), l.cursor.To.UnixNano()} // stamps are often whole seconds
	if l.reported[span] == nil {
		listed, err := l.identitiesSince(ctx, time.Unix(since.Unix(), 0))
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
