package odata

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/plugin"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/saga"
)

// A Mode says what a run of a [Source] does.
type Mode string

// The modes.
const (
	// Delta imports what has changed since the last whole listing, and at first
	// everything. It is the default. It deletes nothing, unless
	// [Source.DeleteRemoved] is set.
	Delta Mode = "delta"
	// Full imports everything and deletes nothing.
	Full Mode = "full"
	// FirstPage imports one page of each set.
	FirstPage Mode = "first-page"
	// Delete removes the rows whose entities the service no longer has, and
	// imports nothing. It needs a [Lister]. It acts only after a whole listing,
	// on rows that match the filter, and asks for each entity by its key first.
	Delete Mode = "delete"
)

// A Source is a [poll.Source] that reads an OData v4 service.
//
// Each reply is stored before it is imported. If the destination fails, the
// next run imports the rest of that reply without calling the service.
//
// For [poll.Control.SetCursor], a cursor is the ISO 8601 time from which
// [Delta] is to read.
type Source struct {
	// Client supplies auth and other settings, and must be for URL's host. The
	// default sends no credentials.
	Client *endpoint.Client
	// URL is that of an entity set, or of a service or an entity (such as a
	// company) for all the sets there. Its query goes with each listing.
	URL string
	// Sets narrows all the sets to these.
	Sets []string
	Mode Mode

	// Filter and Select override the URL's $filter and $select.
	Filter string
	Select []string
	// PageSize is the most entities to ask for in a page. Zero is the server's.
	PageSize int

	// Modified names the property with the time of an entity's last change. By
	// default Delta asks for a delta link, and failing that uses a property with
	// a name such as lastModifiedDateTime. With neither it reads everything.
	Modified string
	// LookBack starts each delta that much earlier, for changes that commit late.
	// The default is 10 minutes, and a negative time is none.
	LookBack time.Duration
	// FullEvery is how often a delta by the modified field reads every entity, for
	// the changes that moved no stamp. The default is 24 hours, and a negative time
	// is never.
	FullEvery time.Duration
	// DeleteRemoved gives To the deletions that a delta link reports.
	DeleteRemoved bool
	// KeepRemoved keeps those deletions from the poller's sink too, which is
	// otherwise told of each. See [VarChange].
	KeepRemoved bool
	// Reconciled is when a person last removed what the service no longer has. It
	// ends the failures that report a delta link which had expired by then.
	Reconciled time.Time
	// AllowEmpty lets Delete remove every row within its filter. It does the same for
	// DeleteRemoved after a delta link has expired.
	AllowEmpty bool
	// RunLastRequest imports the stored reply, which is the last page that any
	// run of this poller read. It makes no call and leaves the cursor alone.
	RunLastRequest bool

	// Mappings are by the set's name.
	Mappings map[string]Mapping
	// To takes the rows. If it is nil, each is delivered to the poller's sink as
	// a JSON object whose message type is the table's name. See also [VarChange].
	To Destination
}

// Validate reports the mistakes in s. It does not call the service.
func (s Source) Validate() error {
	_, done, clientErr := fetch.Client(s.Client, s.URL)
	if clientErr == nil {
		done()
	}
	a, err := parseAddress(s.URL)
	errs := []error{clientErr, err}
	fail := func(format string, args ...any) { errs = append(errs, fmt.Errorf(format, args...)) }
	if !slices.Contains([]Mode{"", Delta, Full, FirstPage, Delete}, s.Mode) {
		fail("%q is not a mode: use full, delta, first-page or delete", s.Mode)
	}
	if s.PageSize < 0 {
		fail("PageSize cannot be negative")
	}
	if s.DeleteRemoved && s.KeepRemoved {
		fail("set DeleteRemoved or KeepRemoved, not both")
	}
	if s.Mode == Delete {
		if _, ok := s.To.(Lister); !ok {
			fail("the delete mode needs a destination that can list its rows, such as SQL")
		}
		if s.RunLastRequest {
			fail("the delete mode cannot act on a stored reply")
		}
		if option := a.incomplete("$search"); option != "" {
			fail("the delete mode needs a whole listing, and the URL has %s", option)
		}
	}
	for _, set := range slices.Sorted(maps.Keys(s.Mappings)) {
		for column, value := range s.Mappings[set].Constants {
			if column == "" || value == "" {
				fail("a constant of %s has no name or no value", set)
			}
		}
	}
	if s.To != nil {
		if err := plugin.Check(s.To); err != nil {
			fail("the destination: %w", err)
		}
	}
	return errors.Join(errs...)
}

// incomplete returns an option that makes a listing leave entities out, or "".
func (a address) incomplete(more ...string) string {
	for _, option := range append(more, "$top", "$skip", "$skiptoken", "$deltatoken", "$apply") {
		if a.options[option] != "" {
			return option
		}
	}
	return ""
}

// A job is one run of a source.
type job struct {
	Source
	run     *poll.Run
	client  *endpoint.Client
	address address
	cursor  cursor
	// several says that the URL stands for all the sets there.
	several bool
}

// Poll makes one run in s.Mode. A set that the service refuses for good fails
// the run, but only after the other sets have had their turn.
func (s Source) Poll(ctx context.Context, run *poll.Run) error {
	client, done, err := fetch.Client(s.Client, s.URL)
	if err != nil {
		return err
	}
	defer done()
	j := &job{Source: s, run: run, client: client}
	if j.address, err = parseAddress(s.URL); err != nil {
		return err
	}
	j.Mode, j.Filter = cmp.Or(s.Mode, Delta), cmp.Or(s.Filter, j.address.options["$filter"])
	if err := j.readCursor(); err != nil {
		return err
	}
	if s.RunLastRequest {
		return j.importLast(ctx)
	}
	if j.Mode != Delete && j.cursor.At.Held != nil {
		if finished, err := j.importHeld(ctx); finished || err != nil {
			return err
		}
	}
	collections, err := j.collections(ctx)
	if err != nil {
		return err
	}
	return j.each(ctx, collections)
}

func (j *job) collections(ctx context.Context) ([]collection, error) {
	m, all, err := j.discover(ctx)
	if err != nil {
		return nil, err
	}
	j.several = all[0].URL != j.address.prefix(len(j.address.segments))
	var chosen []collection
	for _, name := range j.Sets {
		at := slices.IndexFunc(all, func(c collection) bool { return c.Name == name })
		if at < 0 {
			return nil, saga.Permanent(fmt.Errorf("there is no entity set %q at the URL", name))
		}
		chosen = append(chosen, all[at])
	}
	if chosen == nil {
		chosen = all
	}
	for i := range chosen {
		j.resolvePaths(m, &chosen[i])
	}
	return chosen, nil
}

// each works through the collections, from the one that the last run stopped in.
func (j *job) each(ctx context.Context, collections []collection) error {
	first := 0
	if j.Mode != Delete {
		first = max(slices.IndexFunc(collections, func(c collection) bool { return c.Name == j.cursor.At.Set }), 0)
	}
	var errs []error
	// The sets before it come last, so that a set that keeps failing holds up no
	// other for good.
	for _, c := range slices.Concat(collections[first:], collections[:first]) {
		err := j.one(ctx, c)
		if err == nil {
			continue
		}
		errs = append(errs, fmt.Errorf("%s: %w", c.Name, err))
		refused := saga.IsPermanent(err) || fetch.Status(err) == http.StatusInternalServerError || fetch.Status(err) == http.StatusNotImplemented
		if !refused || j.Mode != Delete && j.cursor.At.Held != nil {
			break
		}
	}
	return errors.Join(errs...)
}

// one does the run's work on one collection.
func (j *job) one(ctx context.Context, c collection) error {
	s, err := j.shape(c)
	if err != nil {
		return err
	}
	if j.Mode == Delete {
		return j.prune(ctx, s)
	}
	if err := j.list(ctx, s); err != nil {
		return err
	}
	return j.closeGap(ctx, s)
}
