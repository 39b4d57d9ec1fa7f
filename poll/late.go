package poll

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/datevar"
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
	err := l.eachSplitPage(ctx, w.to, w.to, func(page splitPage) {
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
	err = l.eachSplitPage(ctx, w.from, w.to, func(page splitPage) {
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
	areKnown := make([][]bool, len(changed))
	for i, page := range changed {
		areKnown[i] = takeParts(page, known)
	}
	for n, page := range changed {
		isKnown := areKnown[n]
		for i, part := range page.parts {
			if !isKnown[i] && known[part.identity] > 0 { // it has only changed
				known[part.identity]--
				isKnown[i] = true
			}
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
		if isKnown[i] {
			known[part.identity]--
		}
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

// eachSplitPage shows see the pages of a window that have parts.
func (l *listing) eachSplitPage(ctx context.Context, from, to time.Time, see func(splitPage)) error {
	aside := l.aside(from, to)
	aside.Records, aside.foundList = "", false // a later window may have been found to be one list
	return aside.eachPage(ctx, func(reply Reply, _ []listedRecord) {
		if page := l.splitPage(reply); len(page.parts) > 0 {
			see(page)
		}
	})
}

// hasToDate reports whether the request has a date beside its from-date.
func (s REST) hasToDate() bool {
	return slices.ContainsFunc(s.expressions(), func(e string) bool {
		return strings.HasPrefix(strings.TrimSpace(e), "date") && !strings.Contains(e, datevar.FromCall)
	})
}
