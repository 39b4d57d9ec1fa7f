package poll

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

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

// A pageRequest is how the page under way was asked for.
type pageRequest struct {
	Position
	time time.Time
	// isRepeatable is false for a link or token that may give the next page each time.
	isRepeatable bool
	// mayShareItsPlace says that the next page's link need not say which page that is,
	// as when the service keeps one place for all of a client's listings.
	mayShareItsPlace bool
}

// askAgain returns the restless members of those of a page's records that a second
// reply has too, by their places in the page.
func (l *listing) askAgain(ctx context.Context, at pageRequest, page []listedRecord) (map[int]outline.Paths, error) {
	l.asked = true
	restless := map[int]outline.Paths{}
	if l.cursor.PagesComeOnce && !at.isRepeatable {
		return restless, nil
	}
	if err := letClocksMove(ctx); err != nil {
		return nil, err
	}
	aside := *l // nothing that this reply says moves the cursor
	_, again, _, err := aside.fetchPage(ctx, at.Position)
	if err != nil && (l.cursor.At == Position{} || !isRefusal(err)) {
		return nil, fmt.Errorf("ask for it again: %w", err)
	}
	pairs := pairByIdentity(page, again)
	if slices.ContainsFunc(page, func(r listedRecord) bool { return r.identity == fingerprint{} }) && !l.keysSuffice() {
		if pairs, err = pairByContent(page, again, time.Since(at.time)); err != nil {
			return nil, err
		}
	}
	if len(pairs) == 0 && len(again) > 0 && !at.isRepeatable {
		l.cursor.PagesComeOnce = true
		return nil, errListAgain // the second reply's page must not be skipped
	}
	for i, second := range pairs {
		restless[i] = restlessIn(page[i].outline, second)
		l.noteSteady(second, restless[i])
	}
	return restless, nil
}

func (l *listing) noteSteady(record outline.Outline, restless outline.Paths) {
	for path, member := range record.Members {
		if _, isJudged := l.steady[member.Name]; restless[path] || !isJudged && member.Text != "" {
			l.steady[member.Name] = !restless[path]
		}
	}
}

// knownRestless returns those of r's members that are ignored, or have differed in two replies of this run.
func (l *listing) knownRestless(r listedRecord) outline.Paths {
	members := maps.Clone(r.outline.Ignored)
	for path, member := range r.outline.Members {
		if isSteady, isJudged := l.steady[member.Name]; isJudged && !isSteady {
			members[path] = true
		}
	}
	return members
}

// isSteady reports whether each of r's members has been the same in two replies of this run.
func (l *listing) isSteady(r listedRecord) bool {
	for path, member := range r.outline.Members {
		if member.Text != "" && !l.steady[member.Name] && !r.outline.Ignored[path] {
			return false
		}
	}
	return true
}

// pairs has the second reading of a page's records, by their places in the page.
type pairs map[int]outline.Outline

func pairByIdentity(page, again []listedRecord) pairs {
	byIdentity := map[fingerprint][]outline.Outline{}
	for _, r := range again {
		byIdentity[r.identity] = append(byIdentity[r.identity], r.outline)
	}
	delete(byIdentity, fingerprint{})
	count := map[fingerprint]int{}
	for _, r := range page {
		count[r.identity]++
	}
	found := pairs{}
	for i, r := range page {
		// If one of a key's several records has gone, the others cannot be paired.
		if same := byIdentity[r.identity]; len(same) == count[r.identity] {
			found[i], byIdentity[r.identity] = same[0], same[1:]
			count[r.identity]--
		}
	}
	return found
}

// pairByContent pairs records that have no identity. Two that differ may be two records,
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
		rests[first.Sums.Without(first.Ignored.Union(differing))] = true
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
