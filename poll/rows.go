package poll

import (
	"context"
	"fmt"
	"slices"
)

// Two windows overlap of themselves if the request has no to-date, or a coarse one. In a
// table each line is a record, so there the repeats can be cut out without Records.

// cutRepeatedRows takes the rows that the last window delivered out of a table.
func (l *listing) cutRepeatedRows(ctx context.Context, page splitPage, out *filteredPage) error {
	if page.doc != nil || !slices.ContainsFunc(page.parts, func(p part) bool { return p.isItem }) {
		return nil
	}
	last, err := l.loadLastWindow(ctx)
	if err != nil {
		return err
	}
	isInLast := func(p part) bool { return p.isItem && last.prints[p.print] > 0 }
	if !slices.ContainsFunc(page.parts, isInLast) {
		return nil
	}
	if l.newRows == nil {
		if l.newRows, err = l.rowsSince(ctx, last); err != nil {
			return fmt.Errorf("ask which rows are new: %w", err)
		}
	}
	cut, kept := make([]bool, len(page.parts)), 0
	for i, p := range page.parts {
		if isInLast(p) {
			l.newRows[p.print]--
			cut[i] = l.newRows[p.print] < 0
		}
		if p.isItem && !cut[i] {
			kept++
		}
	}
	out.Records = []Record{l.pageLessParts(page, cut)}
	if kept == 0 {
		out.Records, out.dropped = nil, 1
	}
	return nil
}

// loadLastWindow returns the window before this one. It is empty if none is remembered.
func (l *listing) loadLastWindow(ctx context.Context) (*deliveredWindow, error) {
	if l.lastWindow != nil {
		return l.lastWindow, nil
	}
	windows, _, err := l.deliveredWindows(ctx)
	if err != nil {
		return nil, err
	}
	l.lastWindow = &deliveredWindow{}
	if len(windows) > 0 {
		l.lastWindow = windows[len(windows)-1]
	}
	return l.lastWindow, nil
}

// rowsSince counts how often each row has come since a window. An equal row may be a new
// record, so the service is asked for both windows as one.
func (l *listing) rowsSince(ctx context.Context, last *deliveredWindow) (map[fingerprint]int, error) {
	rows := map[fingerprint]int{}
	for f, n := range last.prints {
		rows[f] = -n
	}
	return rows, l.eachSplitPage(ctx, last.from, l.cursor.To, func(page splitPage) {
		for _, p := range page.parts {
			rows[p.print]++
		}
	})
}
