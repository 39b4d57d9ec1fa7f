package odata

import (
	"context"
	"encoding/json"
	"maps"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file takes over a cursor from a release that kept no notes. Until a whole
// listing has noted every row, a row without a note is delivered only if that
// release would have delivered it too.

// notesFormat is the first format of the cursor that goes with notes.
const notesFormat = 3

// earlierRows describes the rows that a destination was given without a note.
type earlierRows struct {
	// Before is the stamp from which the earlier release would have read on. It is
	// zero if that would have read everything.
	Before time.Time  `json:"before,omitzero"`
	Recent recentRows `json:"recent,omitempty"`
}

// recentRows has the newest rows that a cursor of the second format listed, by a
// digest of their keys.
type recentRows map[string]struct {
	Digest string `json:"d"`
}

// upgradeCursor completes the cursor, which was read from text.
func (j *job) upgradeCursor(text string) error {
	if j.cursor.Format >= notesFormat || j.To != nil && !j.keepsNotes() {
		return nil
	}
	var old struct {
		Marks map[string]earlierRows `json:"sets"`
		At    earlierRows            `json:"at"`
	}
	if err := json.Unmarshal([]byte(text), &old); err != nil {
		return err
	}
	for set, m := range j.cursor.Marks {
		m.Earlier = j.earlierRows(m, m.Moved.IsZero(), old.Marks[set].Recent)
		j.cursor.Marks[set] = m
	}
	if at := &j.cursor.At; at.Link != "" || at.Held != nil {
		at.Earlier = &earlierRows{Recent: recentRows{}}
		maps.Copy(at.Earlier.Recent, old.Marks[at.Set].Recent)
		maps.Copy(at.Earlier.Recent, old.At.Recent)
	}
	return nil
}

// earlierRows returns what an earlier release had delivered when it reached m.
func (j *job) earlierRows(m mark, firstFormat bool, recent recentRows) *earlierRows {
	switch {
	case m.Link != "": // the link brings no old rows
		return nil
	case firstFormat: // it had no look back by default
		m.Earliest = m.Since
	case j.To == nil: // the second format gave a sink the daily listing, with each new link
		return nil
	case j.FullEvery > 0: // its next whole listing would have found changes behind old stamps
		return &earlierRows{Recent: recent}
	}
	return &earlierRows{Before: j.since(m), Recent: recent}
}

// coversOldStamps reports whether rows are taken as given for their stamps alone. The
// sooner they are noted, the fewer changes can hide behind that.
func (e *earlierRows) coversOldStamps() bool { return e != nil && !e.Before.IsZero() }

// earlier returns the rows of this listing that were given without a note, or nil.
func (l *listing) earlier() *earlierRows {
	if l.cursor.At.Earlier != nil {
		return l.cursor.At.Earlier
	}
	return l.mark(l.shape).Earlier
}

// includes reports whether a row, of the shape s, is among e.
func (e *earlierRows) includes(s *shape, row Row) bool {
	if e == nil || s.modified < 0 || row.Partial {
		return false
	}
	const digits = 16
	if recent, ok := e.Recent[fetch.Digest(s.identity(row))[:digits]]; ok {
		return recent.Digest == fetch.Digest(string(object(s.table.members(row))))[:digits]
	}
	if !e.coversOldStamps() || s.calculated {
		return false
	}
	before := e.Before
	if s.table.Columns[s.modified].Type == edmDate {
		before = before.Truncate(24 * time.Hour) // the filter has only the day
	}
	stamp, err := datevar.Parse(text(row.Values[s.modified]))
	return err != nil || stamp.Before(before)
}

// settleEarlier brings m up to a listing that has ended. complete says that no entity
// can have slipped between its pages.
func (l *listing) settleEarlier(ctx context.Context, m *mark, complete bool) {
	switch at := &l.cursor.At; {
	case at.Earlier != nil: // its first pages left no notes
		m.Earlier = l.earlierRows(*m, at.Started.IsZero(), at.Earlier.Recent)
	case at.Whole && complete:
		leftOut := l.To != nil || l.cursor.Spares
		if leftOut && m.Earlier.coversOldStamps() && l.Mode == Delta && !l.calculated {
			l.run.Logger.WarnContext(ctx, "rows with old stamps are taken as delivered by the earlier release: "+
				"run the full mode once if it may have missed changes", "set", l.Name, "before", m.Earlier.Before)
		}
		m.Earlier = nil
	}
}
