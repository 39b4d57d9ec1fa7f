package odata

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/waybill/waybill/poll"
)

// This file is about entities that come back after a gap. A person removes those that
// the fresh listing lacks, so they are news even with the values that they had before.
//
// A fresh listing has a number that is higher than those before it. The set's note has
// that of the last one that ended, and each entity that is read from then on has a
// sighting. These are notes, since they must outlast a cursor as digests and revisions do.

// A sighting is what is noted of an entity, beside its digest.
type sighting struct {
	// seen is the number of the latest fresh listing in or after which it was read.
	seen int64
	// missed is that of the latest one which lacked it, or zero.
	missed int64
}

const sightingFormat = "%d %d"

// relists reports whether a listing from m shows which entities a person is to keep.
func (l *listing) relists(m mark) bool {
	at := &l.cursor.At
	readsAll := !at.Changes && (at.Whole || l.modified < 0) && l.Mode != FirstPage
	return readsAll && !m.Gap.IsZero() && l.wantsRemovals() && (l.To == nil || l.keepsNotes())
}

// receiverKey is empty for the sink, which knows an entity whatever its table is called.
func (l *listing) receiverKey() string {
	if l.To == nil {
		return ""
	}
	return l.tableKey()
}

// loadRelisted returns the set's note.
func (l *listing) loadRelisted(ctx context.Context) (*poll.Note, error) {
	return l.loadNoteByKey(ctx, "relisted/"+l.receiverKey()+l.Name)
}

// listingNumbers returns the number of the last fresh listing that has ended, or zero,
// and the one under which entities are seen now.
func (l *listing) listingNumbers(relisted *poll.Note) (ended, current int64) {
	ended, _ = strconv.ParseInt(relisted.Text, 10, 64) // it is empty before the first
	if !l.cursor.At.Relists {
		return ended, ended
	}
	// A listing that starts again must not count what its first try has seen.
	return ended, max(ended+1, l.cursor.At.Started.UnixMicro())
}

// endRelisting is for the last page of a listing.
func (l *listing) endRelisting(relisted *poll.Note) {
	if l.cursor.At.Relists {
		_, current := l.listingNumbers(relisted)
		relisted.Text = strconv.FormatInt(current, 10)
	}
}

// sight notes that a row was read. isBack says that this is the first time since a
// fresh listing lacked it.
func (l *listing) sight(ctx context.Context, row Row) (s sighting, isBack bool, err error) {
	relisted, err := l.loadRelisted(ctx)
	if err != nil {
		return s, false, err
	}
	ended, current := l.listingNumbers(relisted)
	if current == 0 || row.Removed {
		return s, false, nil
	}
	note, err := l.loadNoteByKey(ctx, "sighting/"+l.receiverKey()+l.identity(row))
	if err != nil {
		return s, false, err
	}
	_, _ = fmt.Sscanf(note.Text, sightingFormat, &s.seen, &s.missed) // it is empty at first
	isBack = s.seen < ended
	if isBack {
		s.missed = ended
	}
	s.seen = max(s.seen, current)
	note.Text = fmt.Sprintf(sightingFormat, s.seen, s.missed)
	return s, isBack, nil
}

// revise keeps an entity that has come back from the revisions that it had before.
func (s sighting) revise(record poll.Record) poll.Record {
	if s.missed != 0 {
		record.Revision = fmt.Sprintf("%s/%d", cmp.Or(record.Revision, defaultRevision(record)), s.missed)
	}
	return record
}
