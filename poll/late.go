package poll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file finds what a window has gained since its pages were delivered.

// lateRecords returns the pages that have gained something, each to be held.
func (l *listing) lateRecords(ctx context.Context, w *deliveredWindow) ([]Record, error) {
	first, err := l.gains(ctx, w)
	if err != nil || len(first.pages) == 0 {
		return nil, err
	}
	// A part with a restless member is unknown in each reply, but never the same twice.
	if err := letClocksMove(ctx); err != nil {
		return nil, err
	}
	second, err := l.gains(ctx, w)
	if err != nil {
		return nil, err
	}
	isLate := first.hasGrown && second.hasGrown
	for f := range second.prints {
		isLate = isLate || first.prints[f]
	}
	if !isLate {
		return nil, nil
	}
	return second.pages, nil
}

// windowGains is what a window has that was not delivered.
type windowGains struct {
	pages  []Record
	prints map[fingerprint]bool
	// hasGrown says that it has more parts than it had.
	hasGrown bool
}

func (l *listing) gains(ctx context.Context, w *deliveredWindow) (windowGains, error) {
	known, expected := maps.Clone(w.prints), w.count
	// Without a to-date, or with a coarse one, the request gives later windows' records too.
	err := l.eachPage(ctx, w.to, w.to, func(page splitPage) {
		expected.add(page.count())
		for _, f := range page.prints() {
			known[f]++
		}
	})
	if err != nil {
		return windowGains{}, err
	}
	var listed partCount
	var changed []splitPage
	sumsUpUntilNow := l.Pager == nil && !l.hasToDate()
	err = l.eachPage(ctx, w.from, w.to, func(page splitPage) {
		if page.isOnePart() && (sumsUpUntilNow || w.count.Pages == 0) { // in the second case its lists have emptied
			return
		}
		listed.add(page.count())
		// The pages that are as they were take their parts first, since others may have equal ones.
		if known[page.whole]--; known[page.whole] >= 0 {
			takeParts(page, known)
		} else {
			changed = append(changed, page)
		}
	})
	gains := windowGains{prints: map[fingerprint]bool{}, hasGrown: listed.Parts > expected.Parts || listed.Pages > expected.Pages}
	for _, page := range changed {
		isKnown := takeParts(page, known)
		for i, part := range page.parts {
			if !isKnown[i] {
				gains.prints[part.print] = true
			}
		}
		if slices.Contains(isKnown, false) {
			gains.pages = append(gains.pages, l.heldPage(page, isKnown, w.to))
		}
	}
	return gains, err
}

// takeParts says which of a page's parts are known, and counts those off.
func takeParts(page splitPage, known map[fingerprint]int) []bool {
	isKnown := make([]bool, len(page.parts))
	for i, part := range page.parts {
		known[part.print]--
		isKnown[i] = known[part.print] >= 0
	}
	return isKnown
}

func (s REST) heldPage(page splitPage, isKnown []bool, windowEnd time.Time) Record {
	held := s.pageLessParts(page, isKnown)
	first := page.parts[slices.Index(isKnown, false)]
	held.Hold = fmt.Errorf("%w: up to %s it now has %.80q; take out of this message whatever was delivered before, "+
		"and retry this saga, or else cancel it; with REST.Records, late records are delivered by themselves",
		ErrLate, windowEnd.Format(time.RFC3339), first.text())
	return held
}

// eachPage lists a window, and neither delivers it nor moves the cursor.
func (l *listing) eachPage(ctx context.Context, from, to time.Time, see func(splitPage)) error {
	aside := *l
	aside.Records, aside.foundList, aside.LookBack = "", false, -1
	aside.cursor = restCursor{From: from, To: to}
	visited := fetch.Visited{}
	for {
		at := aside.cursor.At
		reply, records, next, err := aside.fetchPage(ctx, at)
		// A service may refuse a page past the last, or a window of no length.
		if fetch.Status(err) != 0 && fetch.Stale(err) && (at != Position{} || from.Equal(to)) {
			return nil
		}
		if err != nil {
			return err
		}
		page := l.splitPage(reply)
		if len(page.parts) > 0 {
			see(page)
		}
		caughtUp := next == at && page.count().Parts == 0
		if next == (Position{}) || caughtUp {
			return nil
		}
		if err := visited.Visit(fmt.Sprint(at), identities(records)); err != nil {
			return err
		}
		aside.cursor.At = next
	}
}

// hasToDate reports whether the request has a date beside its from-date.
func (s REST) hasToDate() bool {
	return slices.ContainsFunc(s.expressions(), func(e string) bool {
		return strings.HasPrefix(strings.TrimSpace(e), "date") && !strings.Contains(e, datevar.FromCall)
	})
}
