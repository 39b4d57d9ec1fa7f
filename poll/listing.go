package poll

import (
	"context"
	"errors"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

const defaultTokenPages = 50

// A listing is one run of a [REST] source.
type listing struct {
	REST
	run    *Run
	client *endpoint.Client
	// windowed says that the request has a from-date.
	windowed bool
	// digest is that of the request, and source of all that decides what its pages are.
	digest, source string
	cursor         restCursor
	seen           *seenRecords
	readings       *readings
	history        passHistory
	// pages counts those that the run has read.
	pages int
	// resumed says that an earlier run left the position. Only such a one can have
	// gone stale: one that a person gave is not dropped in silence.
	resumed bool
	// openedEarlier says that an earlier run opened the window.
	openedEarlier bool
	// visited and lastPage tell when a pass goes round in a circle.
	visited  fetch.Visited
	lastPage []string
	size     listSize
	// foundList says that Records is the cursor's List, and not the host's word.
	foundList bool
	// foundNothing says that the last page was its window's first, and was empty.
	foundNothing bool

	// lastWindow is the one before this, once a table has needed it.
	lastWindow *deliveredWindow
	// newRows says how many rows like each of the last window's are new in this one.
	newRows map[fingerprint]int
	filter  dateFilter
	// reported has the identities that the service lists from some time to a window's end.
	reported map[[2]int64]map[fingerprint]bool
	// asked says that the run has asked for a page twice.
	asked bool
	// steady says, of each member that two replies had, whether it was always the same.
	steady map[string]bool
}

// Poll reads pages until they end or reach MaxPages.
func (s REST) Poll(ctx context.Context, run *Run) error {
	client, done, err := fetch.Client(s.Client, s.URL)
	if err != nil {
		return err
	}
	defer done()
	l := listing{
		REST: s, run: run, client: client, visited: fetch.Visited{},
		filter: s.dateFilter(), reported: map[[2]int64]map[fingerprint]bool{}, steady: map[string]bool{},
		windowed: s.uses(datevar.FromCall), digest: fetch.Digest(s.Method, s.URL, s.Body),
	}
	l.source = fetch.Digest(append([]string{l.digest, s.Records, s.Key}, s.Ignore...)...)
	if _, tokens := s.Pager.(tokenPager); tokens && s.MaxPages == 0 {
		l.MaxPages = defaultTokenPages
	}
	if err := l.readCursor(run.Cursor()); err != nil {
		return err
	}
	if l.seen, err = loadSeen(ctx, run, l.cursor.Seen); err != nil {
		return err
	}
	if l.readings, err = loadReadings(ctx, run, l.cursor.Readings); err != nil {
		return err
	}
	underWay := l.cursor.At != Position{}
	l.resumed = underWay && l.cursor.Request != ""
	l.openedEarlier = !l.cursor.To.IsZero()
	l.history = passHistory{lastPass: map[uint64]int{}, partial: underWay}
	if !underWay && len(l.seen.this) > 0 { // the request has changed in the middle of a pass
		if err := l.restart(ctx); err != nil {
			return err
		}
	}
	for more := true; more && err == nil && (l.MaxPages <= 0 || l.pages < l.MaxPages); {
		more, err = l.readPage(ctx)
	}
	if errors.Is(err, ErrLoop) {
		return errors.Join(err, l.restart(ctx))
	}
	if err != nil {
		return err
	}
	return l.recheck(ctx)
}

// restart gives up the pass under way, and saves the cursor at the window's start.
func (l *listing) restart(ctx context.Context) error {
	l.rewind()
	l.resumed = false
	l.history = passHistory{lastPass: map[uint64]int{}}
	l.visited, l.lastPage = fetch.Visited{}, nil
	writes, err := l.seen.endPass(ctx, keepAllPasses)
	if err != nil {
		return err
	}
	l.cursor.Seen = l.seen.id
	return l.run.saveWith(ctx, l.cursor.String(), writes)
}

// endPass delivers a pass's last page, and reports whether the run goes on. next
// is set if the feed is to be carried on from there.
func (l *listing) endPass(ctx context.Context, page filteredPage, next Position) (more bool, err error) {
	c := &l.cursor
	if err := l.checkFirstPage(ctx); err != nil {
		return false, err
	}
	keep := keepAllPasses
	page.writes = append(page.writes, l.readings.savePage()...)
	switch {
	case !l.windowed && !l.mayHaveSlipped(next):
		keep = keepNone
		l.closeWindow()
		if next != (Position{}) {
			c.At, c.Request = next, l.digest
		} else if l.listsSameRecordsAgain() {
			keep = keepThisPass
		}
	case l.windowed && l.complete():
		keep, more = l.moveWindow()
		forget, err := l.readings.endWindow(ctx)
		if err != nil {
			return false, err
		}
		page.writes = append(page.writes, forget...)
	case c.Passes.Done+1 >= mostPasses:
		l.run.Logger.WarnContext(ctx, "records keep moving between pages, so the next run reads the window again")
		l.rewind()
	default:
		l.listAgain()
		c.Request, more = l.digest, true
	}
	l.visited, l.lastPage = fetch.Visited{}, nil
	l.size = listSize{}
	seen, err := l.seen.endPass(ctx, keep)
	if err != nil {
		return false, err
	}
	page.writes = append(page.writes, seen...)
	return more, l.deliver(ctx, page)
}

// moveWindow closes a window that is read, and says which of its records the
// next can bring again and whether the run goes on.
func (l *listing) moveWindow() (keep retention, more bool) {
	c := &l.cursor
	wasOverlap, ofEarlierRun := c.overlapOnly(), l.openedEarlier
	l.closeWindow()
	l.history = passHistory{lastPass: map[uint64]int{}}
	l.openedEarlier = false
	switch {
	case wasOverlap:
		return keepThisPass, ofEarlierRun
	case len(l.seen.this) == 0 || l.lookBack() == 0 || !l.knowsRepeats():
		return keepNone, false
	}
	// The records' stamps are unknown here, so only the service can say which of
	// them the next window holds too. If all were remembered, a new record that is
	// the same as an old one would be taken for it.
	c.To, c.Request = c.From, l.digest
	return keepAllPasses, true
}

func (l *listing) deliver(ctx context.Context, page filteredPage) error {
	l.cursor.Seen, l.cursor.Readings = l.seen.id, l.readings.ids
	page.Cursor = l.cursor.String()
	return l.run.deliverFiltered(ctx, page)
}
