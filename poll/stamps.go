package poll

import (
	"cmp"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/outline"
)

// This file reads what a request and a changed record show of the stamp that the
// service filters by.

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
	// delivery is up to when the record is known to have been as it was delivered.
	delivery time.Time
	// shown says that it has the time of its last change, moved that this is new, and
	// inMinutes that it may have been cut to a whole minute.
	shown, moved, inMinutes bool
	// explain says that one of them shows why the window lists the record.
	explain bool
	// isOfAnotherRecord says that the time of its creation differs.
	isOfAnotherRecord bool
	// Of the times in the window before delivery, late is the last that is new, and
	// unchanged the last that is not.
	late, unchanged time.Time
}

func (l *listing) stampsOf(r listedRecord, before *reading) stamps {
	// The windows since its delivery have not reported the record.
	s := stamps{delivery: later(time.Unix(0, before.head.Until), l.cursor.From)}
	var changed outline.Paths
	if len(before.sums) > 0 {
		changed = before.sums.Differences(r.outline.Sums)
	}
	start := l.cursor.From.Add(-l.lookBack()).Truncate(time.Minute)
	for path, member := range r.outline.Members {
		t, isTime := outline.ParseTime(member.Text, l.filter.zone)
		if isTime && !r.outline.Ignored[path] {
			s.add(member, t, changed[path], start)
		}
	}
	return s
}

// add notes a member that is a time. start is the window's.
func (s *stamps) add(member outline.Member, t time.Time, isNew bool, start time.Time) {
	if outline.NamesChange(member.Name) {
		s.shown = true
		s.explain = true
		s.moved = s.moved || isNew
		s.inMinutes = s.inMinutes || t.Equal(t.Truncate(time.Minute))
	}
	if isNew && member.IsOwn && outline.NamesCreation(member.Name) {
		s.isOfAnotherRecord = true
	}
	// A day allows for coarse dates, and for a zone that the request does not name.
	if !isNew && t.After(start.AddDate(0, 0, -1)) {
		s.explain = true
	}
	switch {
	case t.Before(start) || !t.Before(s.delivery):
	case isNew:
		s.late = later(s.late, t)
	default:
		s.unchanged = later(s.unchanged, t)
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}

// reportedSince returns from when a window lists a record, if the service reports its change.
func (l *listing) reportedSince(s stamps) time.Time {
	isOfThisWindow := !s.delivery.Before(l.cursor.end())
	if l.filter.byCreation || isOfThisWindow && s.late.IsZero() {
		return s.delivery
	}
	// After the time of creation, only a stamp that the record does not show can list it.
	afterCreation := s.unchanged.Truncate(time.Minute).Add(time.Minute)
	if s.late.IsZero() && !s.shown && !s.unchanged.IsZero() && afterCreation.Before(s.delivery) {
		return afterCreation
	}
	// The service may cut its stamps, and may list only what is after the from-date.
	precision := time.Second
	if s.inMinutes && l.filter.byChange {
		precision = time.Minute
	}
	return cmp.Or(s.late, s.delivery).Truncate(precision).Add(-time.Second)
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
