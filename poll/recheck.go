package poll

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/saga"
)

// Windows cannot overlap if their pages may each be one document, because nothing may
// be cut out of those. So such a window is asked for once more when its late records
// have had their time. What it has gained is held for a person.

// ErrLate is the failure of a saga that holds what a [REST] source's window has gained
// since it was delivered.
const ErrLate saga.Code = "the service has added to a window that was delivered"

// A deliveredPage is what the checkpoint recheck/ID/FROM/… keeps of a page, until its
// window is checked. ID is in the cursor.
type deliveredPage struct {
	// From and To are the dates of its request.
	From time.Time `json:"from,omitzero"`
	To   time.Time `json:"to"`
	// Source is a digest of the settings that it was read with.
	Source string    `json:"source"`
	Count  partCount `json:"count"`
	// Prints are fingerprints, end to end.
	Prints []byte `json:"prints"`
}

// A deliveredWindow is all the pages of one.
type deliveredWindow struct {
	from, to time.Time
	count    partCount
	prints   map[fingerprint]int
	// forget has the writes that delete its checkpoints.
	forget []saga.CheckpointWrite
}

func (l *listing) recheckPrefix() string { return dataName(l.run.p.name, "recheck/") }

// windowPrefix is that of the checkpoints of the window under way.
func (l *listing) windowPrefix() string {
	return l.recheckPrefix() + l.cursor.Recheck + "/" + l.cursor.From.UTC().Format(time.RFC3339Nano) + "/"
}

// isRechecked reports whether the window under way must be checked later.
func (l *listing) isRechecked() bool {
	return l.windowed && !l.knowsRepeats() && l.LookBack >= 0 && !l.cursor.Unrecorded
}

// noteDelivered adds to out the write that has its window checked, and cuts repeated rows out of it.
func (l *listing) noteDelivered(ctx context.Context, reply Reply, out *filteredPage) error {
	split := l.splitPage(reply)
	if len(split.parts) == 0 {
		return nil
	}
	page := deliveredPage{From: l.cursor.From.Add(-l.lookBack()), To: l.cursor.To, Source: l.source, Count: split.count()}
	for _, f := range split.prints() {
		page.Prints = append(page.Prints, f[:]...)
	}
	if l.cursor.Recheck == "" {
		l.cursor.Recheck = saga.NewID()
	}
	value, _ := json.Marshal(page) // the times are the store's, or were parsed
	out.writes = append(out.writes, saga.CheckpointWrite{Name: l.windowPrefix() + saga.NewID(), Value: value})
	return l.cutRepeatedRows(ctx, split, out)
}

// recheck checks the windows that are due, oldest first.
func (l *listing) recheck(ctx context.Context) error {
	if l.cursor.Recheck == "" {
		return nil
	}
	windows, obsolete, err := l.deliveredWindows(ctx)
	if err != nil {
		return err
	}
	if len(obsolete) > 0 {
		if err := l.run.saveWith(ctx, l.cursor.String(), obsolete); err != nil {
			return err
		}
	}
	for _, w := range windows {
		if l.run.Started.Sub(w.to) < fetch.DefaultLookBack {
			break
		}
		held, err := l.lateRecords(ctx, w)
		if err != nil {
			err = fmt.Errorf("look for late records in the window that ended at %s: %w", w.to.Format(time.RFC3339), err)
			if fetch.Stale(err) { // it will never be given again, and must not keep the others from their checks
				return errors.Join(err, l.run.saveWith(ctx, l.cursor.String(), w.forget))
			}
			return err
		}
		if len(held) == 0 {
			err = l.run.saveWith(ctx, l.cursor.String(), w.forget)
		} else {
			err = l.deliver(ctx, filteredPage{Page: Page{Records: held}, writes: w.forget})
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// deliveredWindows returns the closed windows that are unchecked, and the writes that
// delete those of another cursor or other settings.
func (l *listing) deliveredWindows(ctx context.Context) (_ []*deliveredWindow, obsolete []saga.CheckpointWrite, err error) {
	stored, err := l.run.p.store.Checkpoints(ctx, saga.CheckpointQuery{Prefix: l.recheckPrefix()})
	if err != nil {
		return nil, nil, fmt.Errorf("load the windows to check: %w", err)
	}
	windows := map[string]*deliveredWindow{}
	for _, c := range stored {
		var page deliveredPage
		if err := json.Unmarshal(c.Value, &page); err != nil {
			return nil, nil, fmt.Errorf("load the window to check from %s: %w", c.Name, err)
		}
		forget := saga.CheckpointWrite{Name: c.Name, Version: c.Version, Delete: true}
		prefix := c.Name[:strings.LastIndex(c.Name, "/")+1]
		if !strings.HasPrefix(prefix, l.recheckPrefix()+l.cursor.Recheck+"/") || page.Source != l.source || l.LookBack < 0 {
			obsolete = append(obsolete, forget)
			continue
		}
		if windows[prefix] == nil {
			windows[prefix] = &deliveredWindow{from: page.From, prints: map[fingerprint]int{}}
		}
		windows[prefix].add(page, forget)
	}
	delete(windows, l.windowPrefix())
	return slices.SortedFunc(maps.Values(windows), func(a, b *deliveredWindow) int { return a.to.Compare(b.to) }), obsolete, nil
}

func (w *deliveredWindow) add(page deliveredPage, forget saga.CheckpointWrite) {
	w.to = later(w.to, page.To) // a window that starts again ends later
	w.count.add(page.Count)
	for f := range slices.Chunk(page.Prints, len(fingerprint{})) {
		w.prints[fingerprint(f)]++
	}
	w.forget = append(w.forget, forget)
}
