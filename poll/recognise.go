package poll

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/outline"
)

// This file gives each record its revision. A record that was delivered before gets
// the revision that it had then, even if the service has written something else into
// it for this reply, so everything that drops repeats sees it as one.

// manyReadings is how many are kept before the service is asked whether they are needed.
const manyReadings = 10_000

// A listedRecord is a record as one reply has it.
type listedRecord struct {
	Record
	outline  outline.Outline
	revision outline.Digest
	// delivered is how the record read when it was delivered, if that is known.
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
func (l *listing) recognise(ctx context.Context, request endpoint.Request, at Position, page []listedRecord) error {
	// Without a window, a value that keeps changing may be the very thing that is polled.
	if !l.windowed || !l.knowsRepeats() || len(page) == 0 {
		return nil
	}
	l.matchRevisions(page)
	l.matchWithout(page, make([]outline.Paths, len(page)))
	if l.worthAskingAgain(page) {
		restless, err := l.askAgain(ctx, request, at, page)
		if err != nil {
			return err
		}
		l.matchWithout(page, restless)
	}
	for i := range page {
		l.remember(&page[i])
	}
	return nil
}

// matchRevisions finds the records that read just as they did.
func (l *listing) matchRevisions(page []listedRecord) {
	for i := range page {
		r := &page[i]
		if read := l.readings.byPrint[printOf(r.revision)]; read != nil && read.head.Key == keyPrint(r.Key) {
			r.delivered = read
		}
	}
}

// matchWithout finds the records that read as they did but for the ignored members
// and those that restless has for each.
func (l *listing) matchWithout(page []listedRecord, restless []outline.Paths) {
	missing := l.missing(page)
	for i := range page {
		r := &page[i]
		if r.delivered != nil {
			continue
		}
		members := r.outline.Ignored.And(restless[i])
		isSame := func(read *reading) bool {
			return read.head.Key == keyPrint(r.Key) && read.sums.EqualWithout(r.outline.Sums, members)
		}
		if last := l.readings.byKey[keyPrint(r.Key)]; last != nil && isSame(last) {
			r.delivered = last
		} else if len(members) > 0 {
			r.delivered = missing.take(isSame)
		}
		if r.delivered != nil {
			r.identifyAs(r.delivered.head.Revision)
		}
	}
}

// missingReadings has a reading once for each time that a pass has yet to list it.
type missingReadings []*reading

// take removes the first reading that fits, and returns it or nil. Records mostly
// keep their order, so that is one near the front.
func (m *missingReadings) take(fits func(*reading) bool) *reading {
	i := slices.IndexFunc(*m, fits)
	if i < 0 {
		return nil
	}
	read := (*m)[i]
	(*m)[i] = (*m)[0]
	*m = (*m)[1:]
	return read
}

// missing returns the records that are known by their content, and that an earlier
// pass listed more often than this one has, up to the end of page.
func (l *listing) missing(page []listedRecord) missingReadings {
	if !slices.ContainsFunc(page, func(r listedRecord) bool { return r.delivered == nil }) {
		return nil // none is looked for
	}
	inPage := map[fingerprint]int{}
	for _, r := range page {
		inPage[printOf(r.revision)]++
	}
	var missing missingReadings
	for _, read := range l.readings.inOrder {
		f := printOf(read.head.Revision)
		expected := l.seen.earlier[f] - l.seen.this[f]
		if l.keysSuffice() && read.head.Key == (fingerprint{}) {
			expected = 1 // its content stands in for the key that it lacks
		}
		for range expected - inPage[f] {
			missing = append(missing, read)
		}
	}
	return missing
}

// worthAskingAgain reports whether a second reply could show that one of the page's
// records is not new, or spare the keeping of many readings.
func (l *listing) worthAskingAgain(page []listedRecord) bool {
	if l.cursor.FirstLookBack || !l.asked && len(l.readings.byPrint) > manyReadings {
		return true
	}
	anyMissing := len(l.missing(page)) > 0
	return slices.ContainsFunc(page, func(r listedRecord) bool {
		isKnown := l.readings.byKey[keyPrint(r.Key)] != nil
		return r.delivered == nil && !l.isSteady(r) && (isKnown || anyMissing)
	})
}

// isSteady reports whether each of r's members has been the same in two replies of this run.
func (l *listing) isSteady(r listedRecord) bool {
	for path, member := range r.outline.Members {
		if member.Text != "" && !l.steady[path] && !r.outline.Ignored[path] {
			return false
		}
	}
	return true
}

func (l *listing) remember(r *listedRecord) {
	key := keyPrint(r.Key)
	switch {
	case r.delivered != nil:
		l.readings.keep(r.delivered)
	case !l.isSteady(*r) || l.readings.byKey[key] != nil: // otherwise its revision is enough
		head := readingHead{Key: key, Revision: r.revision, Sums: uint32(len(r.outline.Sums))}
		l.readings.keep(&reading{head: head, sums: r.outline.Sums})
	}
}
