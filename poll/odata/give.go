package odata

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"

	"github.com/waybill/waybill/poll"
)

// This file gives rows to the destination, and spares it those that it has.

// An entry is a row on its way to the destination.
type entry struct {
	row Row
	// skip is for what is not imported at all.
	skip bool
	// givenEarlier says that an earlier release gave the row, if it has no note.
	givenEarlier bool
}

// give writes the entries that are news, and counts them in out. It returns how
// many entries are dealt with.
func (l *listing) give(ctx context.Context, batch []entry, out *poll.Page) (int, error) {
	if err := l.loadPresent(ctx); err != nil {
		return 0, err
	}
	var rows []Row
	var places []int // of each row in batch
	for i, e := range batch {
		news, err := l.admit(ctx, e)
		if err != nil {
			l.doubt(rows)
			return 0, err
		}
		if news {
			rows = append(rows, e.row)
			places = append(places, i)
		}
	}
	n, err := l.To.Write(ctx, l.table, rows)
	if err == nil || n >= len(rows) {
		out.Written += len(rows)
		return len(batch), err
	}
	n = max(n, 0)
	out.Written += n
	l.doubt(rows[n:])
	return places[n], err
}

// giveAndSave writes rows that belong to no stored page, and saves their notes.
func (l *listing) giveAndSave(ctx context.Context, rows []Row) error {
	batch := make([]entry, len(rows))
	for i, row := range rows {
		batch[i].row = row
	}
	out := poll.Page{Detail: l.Name}
	_, err := l.give(ctx, batch, &out)
	return errors.Join(err, l.deliver(ctx, out))
}

// admit reports whether the destination is to get an entry, and notes it as given.
func (l *listing) admit(ctx context.Context, e entry) (bool, error) {
	if !l.keepsNotes() || e.skip && !e.row.Removed {
		return !e.skip, nil
	}
	note, err := l.loadNote(ctx, e.row)
	if err != nil {
		return false, err
	}
	if e.skip { // the row must be news if it comes back, whoever deletes it meanwhile
		note.Text = noteUnknown
		return false, nil
	}
	_, isBack, err := l.sight(ctx, e.row)
	if err != nil {
		return false, err
	}
	digest := l.rowDigest(e.row)
	repeat := note.Text == digest || note.Text == "" && e.givenEarlier
	note.Text = digest
	missing := l.markPresent(e.row)
	return !repeat || isBack || missing || l.Mode != Delta || l.RunLastRequest, nil
}

// loadPresent asks a [Lister] which rows it has, once in each whole listing after the
// first. The notes do not show what the delete mode of another poller has removed.
func (l *listing) loadPresent(ctx context.Context) error {
	lister, ok := l.To.(Lister)
	if !ok || !l.keepsNotes() || l.Mode != Delta || l.present != nil {
		return nil
	}
	listedBefore := l.cursor.Marks[l.Name].Scope == l.scope(l.shape)
	if at := &l.cursor.At; !at.Whole || at.Changes || !listedBefore {
		return nil
	}
	keys := l.narrow(nil)
	l.present = map[uint64]bool{}
	for row, err := range lister.Rows(ctx, keys.table) {
		if err != nil {
			return fmt.Errorf("list the destination's rows: %w", err)
		}
		l.present[maphash.String(l.seed, keys.identity(row))] = true
	}
	return nil
}

// markPresent reports whether the destination was known to lack a row until now.
func (l *listing) markPresent(row Row) (wasMissing bool) {
	if l.present == nil {
		return false
	}
	key := maphash.String(l.seed, l.identity(row))
	wasMissing = !l.present[key]
	l.present[key] = true
	return wasMissing
}
