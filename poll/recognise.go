package poll

import (
	"context"
	"crypto/sha256"
	"encoding/hex"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/outline"
)

// This file finds the records of a window that were delivered before. Windows overlap
// and are listed again of the poller's own accord, so that must make no record new: not
// by a value that the service writes into each reply, nor by a change that the service
// does not report, as when it filters by the time of creation.

// manyReadings is how many are kept whole before the service is asked whether they are needed.
const manyReadings = 10_000

// A listedRecord is a record as one reply has it.
type listedRecord struct {
	Record
	outline  outline.Outline
	revision outline.Digest
	// identity is of its key or, without one, of what seems to be its id. It may be zero.
	identity fingerprint
	// delivered is how the record read when it was delivered, if it is a repeat.
	delivered *reading
}

func (r *listedRecord) identifyAs(revision outline.Digest) {
	r.revision = revision
	r.Revision = hex.EncodeToString(revision[:])
}

// listed gives a reply's records the revisions that their content has.
func (l *listing) listed(reply Reply, records []Record) []listedRecord {
	var values []document.Value
	if reply.doc != nil && l.Records == "" {
		values = []document.Value{*reply.doc}
	} else if reply.doc != nil {
		values, _ = reply.doc.Items(l.path())
	}
	page := make([]listedRecord, len(records))
	for i, record := range records {
		r := &page[i]
		r.Record = record
		if values != nil {
			r.outline = outline.Of(values[i], "", l.Ignore)
		}
		r.identity = keyPrint(r.Key)
		if r.Key == "" {
			r.identity = keyPrint(r.outline.Identity())
		}
		if r.outline.LeavesOut() {
			r.identifyAs(r.outline.Digest())
		} else {
			r.identifyAs(sha256.Sum256(r.Message.Body))
		}
	}
	return page
}

// recognise finds the records of a page that were delivered before, and remembers
// the page's records for the listings that follow.
func (l *listing) recognise(ctx context.Context, at pageRequest, page []listedRecord) error {
	// Without a window, a value that keeps changing may be the very thing that is polled.
	if !l.windowed || !l.knowsRepeats() || len(page) == 0 {
		return nil
	}
	m := l.newMatcher(page)
	m.matchWithout(nil)
	listings := len(l.reported)
	doubts, err := m.judgeChanges(ctx)
	if err != nil {
		return err
	}
	if len(l.reported) > listings && at.mayShareItsPlace {
		return errListAgain // the other listing may have moved this one's place
	}
	if len(doubts) > 0 || m.mayMissAnonymous() || !l.asked && len(l.readings.byPrint) > manyReadings {
		restless, err := l.askAgain(ctx, at, page)
		if err != nil {
			return err
		}
		m.matchWithout(restless)
		m.settle(doubts, restless)
	}
	for i := range page {
		l.remember(&page[i])
	}
	return nil
}

func (l *listing) remember(r *listedRecord) {
	if r.delivered != nil {
		l.readings.keep(r.delivered)
		return
	}
	read := &reading{head: readingHead{Key: r.identity, Revision: r.revision, Until: l.cursor.end().UnixNano()}}
	// Most records of a long first window are too old to be listed again.
	isSpared := len(l.readings.byPrint) > manyReadings && l.isSteady(*r) && !l.hasTimeSince(*r, l.cursor.To.AddDate(0, 0, -1))
	if !isSpared {
		read.sums = r.outline.Sums
		read.head.Sums = uint32(len(read.sums))
	}
	l.readings.keep(read)
}
