package poll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/poll/internal/outline"
	"github.com/waybill/waybill/saga"
)

// This file finds the restless members of records: those that differ from one reply
// to the next. It asks for a page twice, and compares.
//
// A record that really changes between the two replies looks restless too. That loses
// nothing: the change is after this window's end, so the next window has the record,
// and compares it with the reading that was delivered.

// betweenReplies lets a time in whole seconds move on.
const betweenReplies = 1100 * time.Millisecond

// errListAgain gives up the pass under way, but not the run.
var errListAgain = errors.New("the window must be listed again")

func letClocksMove(ctx context.Context) error {
	pause(ctx, betweenReplies, nil)
	return ctx.Err()
}

// askAgain returns the restless members of each of a page's records.
func (l *listing) askAgain(ctx context.Context, request endpoint.Request, at Position, page []listedRecord) ([]outline.Paths, error) {
	l.asked = true
	isFirst := l.cursor.At == Position{}
	if l.cursor.PagesComeOnce && !isFirst {
		return slices.Repeat([]outline.Paths{l.restlessInAll}, len(page)), nil
	}
	if err := letClocksMove(ctx); err != nil {
		return nil, err
	}
	aside := *l // nothing that this reply says moves the cursor
	_, again, _, err := aside.fetchPage(ctx, at)
	if err != nil && (isFirst || !fetch.Stale(err)) {
		return nil, fmt.Errorf("ask for it again: %w", err)
	}
	pairs := pairByKey(page, again)
	if !l.keysSuffice() {
		if pairs, err = pairByContent(page, again, time.Since(l.requested)); err != nil {
			return nil, err
		}
	}
	if len(pairs) == 0 && !isFirst && !l.numbered(request) {
		// A link may give the next page each time, and that one must not be skipped.
		l.cursor.PagesComeOnce = true
		return nil, errListAgain
	}
	restless := l.learn(page, pairs)
	return restless, l.checkFirstLookBack(page, restless)
}

// pairs has the second reading of a page's records, by their places in the page.
type pairs map[int]outline.Outline

func pairByKey(page, again []listedRecord) pairs {
	byKey := map[string][]outline.Outline{}
	for _, r := range again {
		byKey[r.Key] = append(byKey[r.Key], r.outline)
	}
	found := pairs{}
	for i, r := range page {
		if same := byKey[r.Key]; len(same) > 0 && r.Key != "" {
			found[i], byKey[r.Key] = same[0], same[1:]
		}
	}
	return found
}

// pairByContent pairs records that have no key. Two that differ may be two records,
// as when the list moves up, so only a clock's step is taken for restless. If anything
// else seems to be, nothing tells a new record from an old one, and that is an error.
func pairByContent(page, again []listedRecord, passed time.Duration) (pairs, error) {
	unchanged := pairUnchanged(page, again)
	var doubt error
	// Records may have come or gone at either end.
	for _, shift := range []int{0, len(again) - len(page)} {
		inPlace, moved := pairs{}, false
		for i := max(0, -shift); i < len(page) && i+shift < len(again); i++ {
			inPlace[i] = again[i+shift].outline
			_, isUnchanged := unchanged[i]
			moved = moved || isUnchanged && inPlace[i].Digest() != page[i].outline.Digest()
		}
		if moved || len(inPlace) == 0 {
			continue
		}
		differing, allClocks := inPlace.differences(page, passed)
		if allClocks {
			return inPlace, nil
		}
		if inPlace.seemSameRecords(page, differing) {
			doubt = errRestless(page, differing)
		}
	}
	return unchanged, doubt
}

func pairUnchanged(page, again []listedRecord) pairs {
	listedAgain := map[outline.Digest]bool{}
	for _, r := range again {
		listedAgain[r.outline.Digest()] = true
	}
	unchanged := pairs{}
	for i, r := range page {
		if listedAgain[r.outline.Digest()] {
			unchanged[i] = r.outline
		}
	}
	return unchanged
}

// differences returns the members that differ in any pair, and whether each is a clock.
func (p pairs) differences(page []listedRecord, passed time.Duration) (differing outline.Paths, allClocks bool) {
	differing, allClocks = outline.Paths{}, true
	for i, second := range p {
		first := page[i].outline
		for path := range restlessIn(first, second) {
			differing[path] = true
			allClocks = allClocks && outline.IsClock(first.Members[path].Text, second.Members[path].Text, passed)
		}
	}
	return differing, allClocks
}

func restlessIn(first, second outline.Outline) outline.Paths {
	differing := first.Sums.Differences(second.Sums)
	maps.DeleteFunc(differing, func(path outline.Path, _ bool) bool { return first.Ignored[path] })
	return differing
}

// seemSameRecords reports whether each pair seems to be one record, although they
// differ. In a list that has moved up, all that tells records apart would differ.
func (p pairs) seemSameRecords(page []listedRecord, differing outline.Paths) bool {
	rests := map[outline.Digest]bool{}
	for i := range p {
		first := page[i].outline
		rests[first.Sums.Without(first.Ignored.And(differing))] = true
	}
	isAlone := len(page) == 1 && len(p) == 1 && len(differing) < len(page[0].outline.Sums)
	return len(rests) > 1 || isAlone
}

func errRestless(page []listedRecord, differing outline.Paths) error {
	names := map[string]bool{}
	for _, r := range page {
		for path := range differing {
			if member, ok := r.outline.Members[path]; ok {
				names[member.Name] = true
			}
		}
	}
	return saga.Permanent(fmt.Errorf("the records differ at %.200s from one reply to the next, and have no key, "+
		"so new ones cannot be told from delivered ones; set REST.Key, or list that in REST.Ignore if it is not their content",
		strings.Join(slices.Sorted(maps.Keys(names)), ", ")))
}

// learn notes which members are steady, and returns the restless ones of each record.
func (l *listing) learn(page []listedRecord, p pairs) []outline.Paths {
	restless := make([]outline.Paths, len(page))
	count := map[outline.Path]int{}
	for i, second := range p {
		restless[i] = restlessIn(page[i].outline, second)
		for path := range restless[i] {
			count[path]++
		}
		for path, member := range second.Members {
			if _, judged := l.steady[path]; !judged && member.Text != "" {
				l.steady[path] = true
			}
		}
	}
	// One record alone may really have changed, so it says nothing about others.
	l.restlessInAll = outline.Paths{}
	for path, n := range count {
		l.steady[path] = false
		if n == len(p) && n > 1 {
			l.restlessInAll[path] = true
		}
	}
	for i := range page {
		if _, paired := p[i]; !paired {
			restless[i] = l.restlessInAll
		}
	}
	return restless
}

// checkFirstLookBack gives up the look back into a window whose records were delivered
// without their readings, if their revisions do not suffice.
func (l *listing) checkFirstLookBack(page []listedRecord, restless []outline.Paths) error {
	if !l.cursor.FirstLookBack {
		return nil
	}
	l.cursor.FirstLookBack = false
	for i, r := range page {
		if r.outline.LeavesOut() || len(restless[i]) > 0 {
			l.cursor.Earliest = l.cursor.From
			return errListAgain
		}
	}
	return nil
}
