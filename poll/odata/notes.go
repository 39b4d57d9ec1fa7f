package odata

import (
	"context"
	"strconv"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file keeps a note in the store for each row: a digest of what the destination
// was last given. Keys and digests are stored, so a row must always give the same ones.

const (
	noteRemoved = "removed"
	// noteUnknown equals no digest, so whatever comes next for the row is news.
	noteUnknown = "unknown"
)

// keepsNotes reports whether the source must tell repeats itself. The poller does
// that for its sink, and to SQL a repeat makes no difference.
func (j *job) keepsNotes() bool {
	switch j.To.(type) {
	case nil, SQL, *SQL:
		return false
	}
	return true
}

// noteKey is the same for a shape that is narrowed to its key.
func (s *shape) noteKey(row Row) string {
	return s.tableKey() + s.identity(row)
}

func (s *shape) tableKey() string {
	key := strconv.Quote(s.table.Name)
	for _, column := range s.table.Columns {
		if column.Constant != "" {
			key += strconv.Quote(column.Constant)
		}
	}
	return key
}

// loadNote returns a row's note. A change to it is saved with the page.
func (l *listing) loadNote(ctx context.Context, row Row) (*poll.Note, error) {
	return l.loadNoteByKey(ctx, l.noteKey(row))
}

func (l *listing) loadNoteByKey(ctx context.Context, key string) (*poll.Note, error) {
	if l.notes[key] == nil {
		note, err := l.run.Note(ctx, key)
		if err != nil {
			return nil, err
		}
		l.notes[key] = &note
	}
	return l.notes[key], nil
}

// doubt notes that the destination may or may not have taken rows.
func (l *listing) doubt(rows []Row) {
	for _, row := range rows {
		if note := l.notes[l.noteKey(row)]; note != nil {
			note.Text = noteUnknown
		}
	}
}

// deliver ends a page, and saves the notes that have changed with it.
func (l *listing) deliver(ctx context.Context, out poll.Page) error {
	for _, note := range l.notes {
		out.Notes = append(out.Notes, *note)
	}
	clear(l.notes)
	return l.run.Deliver(ctx, out)
}

// rowDigest is the same for two rows of an entity that have the same effect.
func (l *listing) rowDigest(row Row) string {
	if row.Removed {
		return noteRemoved
	}
	members := l.table.members(row)
	keepsOthers := row.Partial && len(members) < len(row.Values)
	for i, m := range members {
		members[i].value, _ = l.withoutLinks(m.value)
	}
	content, _ := l.withoutSignatures(object(members))
	return fetch.Digest(content, strconv.FormatBool(keepsOthers))
}
