package filefeed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"mime"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/waybill/waybill/saga"
)

const (
	// maxGroups bounds how often a scan saves its state before it moves files.
	// The state grows with the folder, so once for each file would be quadratic.
	maxGroups = 20
	// maxProblems bounds the files that a scan's error names.
	maxProblems = 10
)

// scan is a Scan in progress. Its methods return the errors that end the scan,
// and pass those that concern one file to problem.
type scan struct {
	Scan
	began time.Time
	state state
	// cursor is saved with the state, and also by itself.
	cursor cursor
	// saved is the state as it is in the store.
	saved []byte
	// first is true if no scan has saved a state yet.
	first bool
	// lastStayed is true if the file that was opened last was still there afterwards.
	lastStayed bool
	problems   []error
}

// Run stores the finished files, oldest first. A file that cannot be read or
// cleared away fails the scan, but only after the others have had their turn.
func (s Scan) Run(ctx context.Context) error {
	running := &scan{Scan: s, began: time.Now()}
	if err := running.run(ctx); err != nil {
		return err
	}
	// This comes last, so that a lost file holds up no other.
	lost := running.reportLost(ctx)
	return errors.Join(lost, errors.Join(running.problems...))
}

func (s *scan) run(ctx context.Context) error {
	if err := s.load(ctx); err != nil {
		return err
	}
	if err := s.deliverUnsent(ctx); err != nil {
		return err
	}
	files, err := s.list()
	if err != nil {
		return err
	}
	s.findLost()
	s.giveUpUnlisted(files)
	changed := s.changedSinceMoved()
	if err := s.save(ctx); err != nil {
		return err
	}
	// Two looks need no agreement between clocks, and see through a copy that
	// keeps an old time. A marker makes them unnecessary.
	if len(changed) > 0 || len(files) > 0 && s.Marker == "" {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(cmp.Or(s.Settle, defaultSettle)):
		}
	}
	for _, c := range changed {
		if err := s.holdChanged(ctx, c); err != nil {
			return err
		}
	}
	for group := range slices.Chunk(files, len(files)/maxGroups+1) {
		if err := s.take(ctx, group); err != nil {
			return err
		}
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	if err := s.holdReplaced(ctx); err != nil {
		return err
	}
	s.endGrace(ctx)
	return s.save(ctx)
}

// now is by the store's clock.
func (s *scan) now() time.Time { return s.Started.Add(time.Since(s.began)) }

func (s *scan) path(a *arrival) string { return path.Join(s.Dir, string(a.Name)) }

func (s *scan) problem(a *arrival, err error) {
	if err != nil && len(s.problems) < maxProblems {
		s.problems = append(s.problems, fmt.Errorf("file %q: %w", a.Name, err))
	}
}

// take stores the finished files of a group, saves where they will go, and
// moves them there.
func (s *scan) take(ctx context.Context, group []candidate) error {
	var stored []candidate
	for _, file := range group {
		if err := ctx.Err(); err != nil {
			return err
		}
		toClear, err := s.store(ctx, file)
		if err != nil {
			return err
		}
		if toClear {
			s.problem(file.arrival, s.chooseTarget(file.arrival))
			stored = append(stored, file)
		}
	}
	if len(stored) == 0 {
		return nil
	}
	if err := s.save(ctx); err != nil {
		return err
	}
	for _, file := range stored {
		s.problem(file.arrival, s.clear(file))
	}
	return nil
}

// store delivers a file if it is finished, and reports whether it is now to be
// cleared away.
func (s *scan) store(ctx context.Context, file candidate) (toClear bool, err error) {
	got, err := s.readArrival(ctx, file.arrival)
	if got == nil {
		return false, err
	}
	if len(got.body) == 0 && s.Marker == "" {
		s.Logger.WarnContext(ctx, "an empty file is left until it has content", "file", file.Name)
		return false, nil
	}
	file.Stamp = got.stamp
	stored := contentOf(got.body)
	// Without an id, this is the revision that a poller gives any record.
	revision := file.ID + stored.Digest
	only := &unsent{file.Name, revision, got.body, got.cut}
	switch {
	case got.after == gone:
		return false, s.storeOnlyCopy(ctx, file, only)
	case file.Earlier.grewInto(got.body):
		err = s.Deliver(ctx, s.heldRecord(file.arrival, file.Earlier, got.body))
	case got.after == unseen && s.mayHide():
		err = s.saveAndDeliver(ctx, only)
	default:
		err = s.Deliver(ctx, s.record(file.Name, revision, got.body))
	}
	if err != nil {
		return false, err
	}
	if !s.clears() {
		if s.Remote {
			file.Delivered = file.Stamp
		}
		return false, nil
	}
	if file.Stored != stored {
		file.Stored = stored
		file.StoredAt = s.now()
	}
	// A marker that several files share may have been meant for only one.
	marked := file.marker != nil && file.marker.files == 1
	file.Finished = file.Finished || marked || got.writers == WritersNone
	return true, nil
}

func (s *scan) record(name fileName, revision string, body []byte) Record {
	// The table's charset is a guess, which would overrule the file's own.
	contentType, _, _ := strings.Cut(mime.TypeByExtension(path.Ext(string(name))), ";")
	return Record{
		Name: string(name), Key: string(name), Revision: revision,
		Message: saga.Message{Type: s.Type, ContentType: contentType, Body: body},
	}
}

// heldRecord is for the whole of a file of which a part was delivered. Its key
// is its own, so that it neither waits for that part nor holds up the next file
// of the name.
func (s *scan) heldRecord(a *arrival, delivered content, body []byte) Record {
	record := s.record(a.Name, a.ID+contentOf(body).Digest, body)
	record.Key += "/changed/" + a.ID
	record.Hold = fmt.Errorf("%w: %q had %d bytes then, and this saga holds all %d; "+
		"undo what the first delivery did, then retry this saga, or else cancel it", ErrChanged, a.Name, delivered.Length, len(body))
	return record
}
