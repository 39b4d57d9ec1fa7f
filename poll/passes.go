package poll

import (
	"context"
	"fmt"
	"hash/fnv"
)

// This file is about pages that are asked for by their number or offset. When a
// record leaves such a list, as one that is acknowledged does, another moves up
// to a page that was read already. So the window is listed again until no record
// can have been passed over. One listing of it is a pass.

// mostPasses ends a run whose list never comes to rest. The window stays.
const mostPasses = 10

// passes is what the cursor keeps of the passes over one window.
type passes struct {
	Done int   `json:"done,omitempty"`
	Last tally `json:"last,omitzero"`
	This tally `json:"this,omitzero"`
	// Numbered says that this pass has asked for a page by its place.
	Numbered bool `json:"numbered,omitempty"`
	// Counted says that its tokens have counted pages or records, so they may be places.
	Counted bool `json:"counted,omitempty"`
	// Pages counts those of this pass, and First is the tally of the first.
	Pages int   `json:"pages,omitempty"`
	First tally `json:"first,omitzero"`
}

// A tally is the same for two passes that listed the same records.
type tally struct {
	Records int    `json:"records"`
	Sum     uint64 `json:"sum,string"`
}

// A passHistory holds the records of the passes that one run has made.
type passHistory struct {
	// lastPass gives, by its hash, the last pass that listed each record.
	lastPass map[uint64]int
	// done counts the passes that are in lastPass from their first page on.
	done int
	// partial says that an earlier run began this pass.
	partial bool
}

func (t *tally) add(id string) (hashed uint64) {
	hash := fnv.New64a()
	hash.Write([]byte(id))
	t.Records++
	t.Sum += hash.Sum64()
	return hash.Sum64()
}

// count adds a page's records to the pass.
func (l *listing) count(ids []string) {
	p := &l.cursor.Passes
	for _, id := range ids {
		hashed := p.This.add(id)
		if l.windowed && l.Pager != nil {
			l.history.lastPass[hashed] = p.Done
		}
	}
	if p.Pages++; p.Pages == 1 {
		p.First = p.This
	}
}

// checkFirstPage takes tokens that count for places in the list, if its first page has
// changed since it was read. Most such tokens are none, and a long list is not read
// twice for nothing.
func (l *listing) checkFirstPage(ctx context.Context) error {
	p := &l.cursor.Passes
	if !p.Counted || p.Numbered || !l.windowed || !l.knowsRepeats() {
		return nil
	}
	aside := *l
	aside.cursor.At = Position{}
	_, records, _, err := aside.fetchPage(ctx, Position{})
	if err != nil {
		return fmt.Errorf("ask for the first page again: %w", err)
	}
	var now tally
	for _, id := range identities(records) {
		now.add(id)
	}
	p.Numbered = now != p.First
	return nil
}

// complete reports whether the pass that has just ended leaves no record of the
// window unread.
func (l *listing) complete() bool {
	p, h := l.cursor.Passes, l.history
	switch {
	case !p.Numbered:
		return true
	case !l.knowsRepeats() || l.cursor.Unrecorded: // another pass would deliver records twice
		return true
	case p.Done > 0 && p.This == p.Last:
		return true
	case p.Done < 2:
		return false
	case h.done == 0:
		// Passes that take several runs leave only their tallies to compare.
		return p.This.Records > p.Last.Records
	}
	// A request without a to-date may bring new records in every pass. They hide
	// no other as long as none has left the list.
	for _, pass := range h.lastPass {
		if pass == p.Done-1 {
			return false
		}
	}
	return true
}

// mayHaveShifted reports whether the pass can list one record on two pages, and another
// pass will follow it.
func (l *listing) mayHaveShifted() bool {
	return l.windowed && l.cursor.Passes.Numbered && l.knowsRepeats() && !l.cursor.Unrecorded
}

// mayHaveSlipped is for a source without a window, which forgets a record without a
// key once that has left the list. It reports whether one may only seem to have
// left, so that the next run would take it for new.
func (l *listing) mayHaveSlipped(next Position) bool {
	p := l.cursor.Passes
	atRest := p.Done > 0 && p.This == p.Last
	return next == Position{} && p.Numbered && !atRest && l.listsSameRecordsAgain() && l.seen.missesAny()
}

// listAgain starts another pass over the same window.
func (l *listing) listAgain() {
	p, h := l.cursor.Passes, &l.history
	l.cursor.At = Position{}
	l.cursor.Passes = passes{Done: p.Done + 1, Last: p.This}
	if !h.partial {
		h.done++
	}
	h.partial = false
}
