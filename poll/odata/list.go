package odata

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// mostKeys bounds the memory, at eight bytes each, for noticing that an entity
// came twice in one listing.
const mostKeys = 1 << 20

// A listing imports the pages of one set.
type listing struct {
	*job
	*shape
	seed maphash.Seed
	keys []uint64
	// notes has those of the page under way, by their keys.
	notes map[string]*poll.Note
	// present has a hash of each key that the destination has, if it was asked.
	present map[uint64]bool
}

func (j *job) listing(s *shape) *listing {
	return &listing{job: j, shape: s, seed: maphash.MakeSeed(), notes: map[string]*poll.Note{}}
}

// firstURL returns the request for the entities that match filter.
func (j *job) firstURL(s *shape, filter string, more ...[2]string) string {
	options := maps.Clone(j.address.options)
	options["$filter"], options["$select"] = filter, s.selects
	for _, o := range more {
		options[o[0]] = o[1]
	}
	var sorted [][2]string
	for _, name := range slices.Sorted(maps.Keys(options)) {
		sorted = append(sorted, [2]string{name, options[name]})
	}
	return j.address.withQuery(s.URL, sorted...)
}

// start returns the first request of a listing, and notes its kind in the cursor.
func (l *listing) start(ctx context.Context) (url string, err error) {
	m, at := l.mark(l.shape), &l.cursor.At
	at.Changes = l.Mode == Delta && m.Link != "" && !l.calculated
	at.Whole = l.Mode != Delta || m.Since.IsZero() || l.wholeIsDue(l.shape, m)
	at.Relists = l.relists(m)
	switch {
	case l.Mode == FirstPage && l.PageSize > 0 && l.address.options["$top"] == "":
		return l.firstURL(l.shape, l.Filter, [2]string{"$top", strconv.Itoa(l.PageSize)}), nil
	case l.Mode == FirstPage:
		return l.firstURL(l.shape, l.Filter), nil
	case at.Changes:
		return m.Link, nil
	}
	changed := l.stampFilter(l.since(m))
	if err := l.refreshDeparted(ctx, changed); err != nil {
		return "", err
	}
	if l.Mode != Delta {
		return l.firstURL(l.shape, l.Filter), nil
	}
	if l.wholeIsDue(l.shape, m) {
		changed = l.stampFilter(l.cursor.From)
	}
	return l.firstURL(l.shape, l.withFilter(changed)), nil
}

// stampFilter returns the condition that an entity has changed from a time on. It
// is empty if there is no such time, or no modified field.
func (s *shape) stampFilter(since time.Time) string {
	if s.modified < 0 || since.IsZero() {
		return ""
	}
	layout := time.RFC3339Nano
	if s.table.Columns[s.modified].Type == edmDate {
		layout = time.DateOnly
	}
	// Not gt: another entity may yet get the same stamp.
	return s.paths[s.modified] + " ge " + since.UTC().Format(layout)
}

// withFilter adds the source's filter to a condition.
func (j *job) withFilter(condition string) string {
	if j.Filter == "" || condition == "" {
		return j.Filter + condition
	}
	return "(" + j.Filter + ") and " + condition
}

func (j *job) list(ctx context.Context, s *shape) error {
	l, at := j.listing(s), &j.cursor.At
	fresh := position{Set: s.Name, Source: j.digest()}
	if at.Set != s.Name {
		*at = fresh
	}
	track := l.asksForLink()
	resumed := at.Link != ""
	for visited := (fetch.Visited{}); at.Set != ""; resumed = false {
		url := at.Link
		if url == "" {
			first, err := l.start(ctx)
			if err != nil {
				return err
			}
			url = first
		}
		asked := time.Now()
		reply, p, err := j.getPage(ctx, url, track)
		status := fetch.Status(err)
		switch {
		case resumed && fetch.Stale(err):
			j.run.Logger.WarnContext(ctx, "the saved page is refused, so the listing starts again", "set", s.Name, "error", err)
			*at = fresh
			continue
		case at.Link == "" && at.Changes && status != 0 && fetch.Stale(err):
			j.run.Logger.WarnContext(ctx, "the delta link is refused, so all is read again", "set", s.Name, "error", err)
			m := j.mark(s)
			j.setMark(s, mark{Scope: m.Scope, Collection: m.Collection, Gap: j.run.Started})
			track = l.asksForLink()
			continue
		case at.Link == "" && track && (status == http.StatusBadRequest || status == http.StatusNotImplemented):
			track = false // Dataverse refuses the preference where it cannot honour it
			continue
		case err != nil:
			return err
		}
		if at.Link == "" {
			at.Started, at.Began = j.run.Started, j.run.Started
			at.Count = p.count
			if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil {
				at.Began = date.Add(-time.Since(asked)).Truncate(time.Second).UTC()
			}
		}
		if err := visited.Visit(url, p.content()); err != nil {
			*at = position{}
			return errors.Join(err, j.run.Save(ctx, j.cursor.String(), nil))
		}
		if at.Changes {
			if reply.Body, err = l.resolveRemovals(ctx, p, reply.Body); err != nil {
				return err
			}
		}
		if err := l.store(ctx, url, reply.Body); err != nil {
			return err
		}
		if err := l.importPage(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

// asksForLink reports whether the service is asked to track changes.
func (l *listing) asksForLink() bool {
	goesByStamp := l.modified >= 0 && !l.mark(l.shape).Since.IsZero()
	return l.Mode == Delta && l.Modified == "" && !l.calculated && !goesByStamp
}

// observe keeps what the mark depends on.
func (l *listing) observe(row Row) {
	at := &l.cursor.At
	at.Read++
	if l.modified < 0 || at.Changes {
		return
	}
	if len(l.keys) < mostKeys {
		l.keys = append(l.keys, maphash.String(l.seed, l.identity(row)))
	}
	if stamp, err := datevar.Parse(text(row.Values[l.modified])); err != nil {
		return
	} else if stamp.Before(at.Newest) {
		at.Unsorted = true
	} else {
		at.Newest = stamp
	}
}

// advance moves the cursor past a page that is imported.
func (l *listing) advance(ctx context.Context, p page) {
	at := &l.cursor.At
	at.Held = nil
	if p.next != "" && l.Mode != FirstPage {
		at.Link = fetch.HideSecrets(l.Source.URL, p.next)
		return
	}
	defer func() { *at = position{} }()
	if l.Mode == FirstPage || l.address.incomplete() != "" {
		return
	}
	m := l.mark(l.shape)
	reason := l.signOfShift()
	// Only the link that Delta follows knows what was deleted before a run of Full.
	keepsLink := m.Link != "" && !at.Changes
	switch {
	case p.delta != "" && l.Modified == "" && !l.calculated && !keepsLink:
		m.Link, m.Since = fetch.HideSecrets(l.Source.URL, p.delta), time.Time{}
	case at.Changes: // without a new link, the old one still gives every change
	case reason != "":
		l.run.Logger.WarnContext(ctx, "entities moved between pages, so the next run reads them again", "set", l.Name, "sign", reason)
	case l.modified >= 0:
		l.moveSince(&m)
	}
	l.settleEarlier(ctx, &m, reason == "")
	l.setMark(l.shape, m)
}

// signOfShift returns the sign, if there is one, that an entity may have slipped
// from a page that was not yet read to one that was. Such an entity keeps its
// old stamp, so no later delta would find it.
func (l *listing) signOfShift() string {
	at := &l.cursor.At
	slices.Sort(l.keys)
	switch all := len(l.keys); {
	case at.Link == "": // there was one page
	case len(slices.Compact(l.keys)) < all:
		return "an entity came twice"
	case at.Read < at.Count:
		return fmt.Sprintf("%d of %d entities came", at.Read, at.Count)
	case all < at.Read && !at.Unsorted && !at.Newest.Before(at.Began):
		return "the listing is in the order of its stamps, and one changed meanwhile"
	}
	return ""
}
