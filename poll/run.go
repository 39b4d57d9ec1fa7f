package poll

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/waybill/waybill/saga"
)

// A Run is what a [Source] works through. Its fields are for reading, and its
// methods are safe for concurrent use.
//
// Once Deliver or Save has failed, the run has failed: both then return that
// error, so that no later cursor can pass the records that were not delivered.
type Run struct {
	// ID is unique to the run. Its sagas carry it as [InterchangeID].
	ID string
	// Poller is the poller's name.
	Poller string
	// Started is by the store's clock, in UTC.
	Started time.Time
	// Previous is when the run before this one started, if that succeeded.
	// Otherwise it is zero, and that run may have left work half done.
	Previous time.Time
	// Limits has no zero field.
	Limits saga.Limits
	// Logger is never nil.
	Logger *slog.Logger

	p        *Poller
	leasedAt time.Time
	// commits counts the starts and ends of commits, so it is odd during one.
	commits atomic.Int64

	mu       sync.Mutex
	saved    snapshot
	progress Progress
	err      error
	// attachment is the version of the attachment, once that is known.
	attachment *string
}

// Cursor returns the cursor as it was last saved. It is empty at first, and
// after a reset.
func (r *Run) Cursor() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return string(r.saved.Cursor)
}

// Deliver hands a page's records to the sink and saves its cursor. When it
// returns nil, both are durable.
func (r *Run) Deliver(ctx context.Context, page Page) error {
	return r.deliverFiltered(ctx, filteredPage{Page: page})
}

// A filteredPage is a page from which the source has dropped repeats itself.
type filteredPage struct {
	Page
	dropped int
	// writes remember the page's records, and commit with its cursor.
	writes []saga.CheckpointWrite
}

func (r *Run) deliverFiltered(ctx context.Context, page filteredPage) error {
	page.writes = slices.Concat(page.writes, r.noteWrites(page.Notes))
	if page.Written > 0 && len(page.Records) == 0 {
		// The records are in place. A shutdown at this moment must not make them repeats.
		var cancel context.CancelFunc
		ctx, cancel = outlast(ctx, r.p.opts.Lease)
		defer cancel()
	}
	progress, err := r.deliver(ctx, page)
	if err == nil && r.p.opts.OnProgress != nil {
		r.p.opts.OnProgress(progress)
	}
	return err
}

// outlast returns a context that ends grace after ctx does. A deadline from now
// would cut the commit of a large page short in every run.
func outlast(ctx context.Context, grace time.Duration) (context.Context, context.CancelFunc) {
	longer, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		pause(longer, grace, nil)
		cancel()
	})
	return longer, func() {
		stop()
		cancel()
	}
}

func (r *Run) deliver(ctx context.Context, page filteredPage) (Progress, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return Progress{}, r.err
	}
	progress := r.progress
	progress.Pages++
	progress.Records += len(page.Records) + page.Written + page.dropped
	progress.Detail = page.Detail
	cursor := cmp.Or(page.Cursor, string(r.saved.Cursor))
	handedOver := r.saved.HandedOver
	if len(page.Records) > 0 {
		handedOver++
	}
	save := saga.CommitterFunc(func(ctx context.Context, c saga.Change) (saga.Outcome, error) {
		c.Checkpoints = slices.Concat(c.Checkpoints, page.writes)
		return r.commit(ctx, c, place{cursor, progress, handedOver})
	})
	var repeats int
	if repeats, r.err = r.handOver(ctx, page.Records, save); r.err != nil {
		return Progress{}, r.err
	}
	progress.Repeats += repeats + page.dropped
	r.progress = progress
	r.p.meters.read(ctx, len(page.Records)+page.Written-repeats, repeats+page.dropped)
	return progress, nil
}

// Save saves a cursor, even an empty one, without counting a page. An
// attachment that is not nil replaces the poller's in the same commit.
func (r *Run) Save(ctx context.Context, cursor string, attachment []byte) error {
	return r.save(ctx, cursor, attachment, &backoff.StopBackOff{})
}

// SaveOnlyCopy is [Run.Save] for an attachment that cannot be read again. It goes
// on after ctx has ended, and while the store fails it tries for five minutes.
func (r *Run) SaveOnlyCopy(ctx context.Context, cursor string, attachment []byte) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Minute)
	defer cancel()
	waits := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxInterval(time.Second))
	return r.save(ctx, cursor, attachment, backoff.WithContext(waits, ctx))
}

func (r *Run) save(ctx context.Context, cursor string, attachment []byte, waits backoff.BackOff) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err != nil {
		return r.err
	}
	change := saga.Change{ID: saga.NewID()}
	if attachment != nil {
		if r.attachment == nil {
			if _, r.err = r.loadAttachment(ctx); r.err != nil {
				return r.err
			}
		}
		change.Checkpoints = []saga.CheckpointWrite{{Name: r.attachmentName(), Version: *r.attachment, Value: attachment}}
		r.attachment = &change.ID
	}
	// The store knows the change by its ID, should a try that failed have been applied.
	r.err = backoff.Retry(func() error {
		_, err := r.commit(ctx, change, r.at(cursor))
		if saga.IsRefusal(err) {
			return backoff.Permanent(err)
		}
		return err
	}, waits)
	return r.err
}

// saveWith saves a cursor and other checkpoints, without counting a page.
func (r *Run) saveWith(ctx context.Context, cursor string, writes []saga.CheckpointWrite) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.err == nil {
		_, r.err = r.commit(ctx, saga.Change{ID: saga.NewID(), Checkpoints: writes}, r.at(cursor))
	}
	return r.err
}

// Attachment returns what was last attached with [Run.Save], by any run, or nil.
// It is for what is too large for a cursor, such as a reply. A reset keeps it.
func (r *Run) Attachment(ctx context.Context) ([]byte, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.loadAttachment(ctx)
}

func (r *Run) attachmentName() string { return dataName(r.p.name, "attachment") }

func (r *Run) loadAttachment(ctx context.Context) ([]byte, error) {
	c, err := saga.LoadCheckpoint(ctx, r.p.store, r.attachmentName())
	if err != nil {
		return nil, fmt.Errorf("load the attachment: %w", err)
	}
	r.attachment = &c.Version
	return c.Value, nil
}

// A place is how far a run has come.
type place struct {
	cursor     string
	progress   Progress
	handedOver int64
}

// at returns the run's place with another cursor.
func (r *Run) at(cursor string) place { return place{cursor, r.progress, r.saved.HandedOver} }

// commit adds the run's place to c and commits it, provided that the run still
// holds its lease and has not been stopped.
func (r *Run) commit(ctx context.Context, c saga.Change, to place) (saga.Outcome, error) {
	r.commits.Add(1)
	defer r.commits.Add(1)
	others := slices.Clip(c.Checkpoints)
	for s := r.saved; ; {
		s.Cursor = []byte(to.cursor)
		s.Progress = to.progress
		s.HandedOver = to.handedOver
		w, err := s.write(r.ID, r.p.opts.Lease)
		if err != nil {
			return saga.Outcome{}, err
		}
		c.Checkpoints = append(others, w)
		outcome, err := r.p.store.Commit(ctx, c)
		if err == nil {
			s.version = c.ID
			r.saved = s
			return outcome, nil
		}
		if !errors.Is(err, saga.ErrCheckpointChanged) {
			return outcome, err
		}
		// A control that lets the run go on, such as a trigger, is merged.
		latest, heldErr := r.reload(ctx)
		if heldErr != nil {
			return outcome, fmt.Errorf("%w (%w)", heldErr, saga.ErrCheckpointChanged)
		}
		if latest.version == s.version { // another of the change's checkpoints
			return outcome, err
		}
		s = latest
	}
}

// close ends the use of r, and returns the run's error given the source's.
func (r *Run) close(err error) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		err = r.err
	}
	r.err = errors.New("the run has ended")
	return err
}
