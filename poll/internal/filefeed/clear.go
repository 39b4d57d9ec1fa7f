package filefeed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
)

// A writer that has paused keeps its file through a rename, but writes into
// nothing after a removal. So a stored file is always moved, to the archive or
// to a hidden name, and watched there until its grace is over.

// maxWatched is how many of the latest moved files each scan looks at. Older
// ones get their look when their grace is over.
const maxWatched = 100

// chooseTarget finds a free path for a stored file.
func (s *scan) chooseTarget(a *arrival) error {
	a.Remove = s.Remove
	if s.Remove {
		unique := contentOf([]byte(a.ID + "/" + string(a.Name) + "/" + a.StoredAt.String()))
		a.Target = fileName(path.Join(s.Dir, ".waybill-"+unique.Digest[:24]+".delivered"))
		return nil
	}
	if err := s.FS.MkdirAll(s.Archive); err != nil {
		return fmt.Errorf("make the archive: %w", err)
	}
	name := string(a.Name)
	ext := path.Ext(name)
	withDigest := strings.TrimSuffix(name, ext) + "." + a.Stored.Digest[:16]
	withTime := withDigest + "." + strconv.FormatInt(s.now().UnixNano(), 10)
	for _, choice := range []string{name, withDigest + ext, withTime + ext} {
		target := path.Join(s.Archive, choice)
		_, err := s.FS.Lstat(target)
		if errors.Is(err, fs.ErrNotExist) {
			a.Target = fileName(target)
			return nil
		}
		if err != nil {
			return err
		}
	}
	return errors.New("the archive has no free name for it")
}

// clear moves a stored file to its target, unless it has changed.
func (s *scan) clear(file candidate) error {
	if file.Target == "" {
		return nil
	}
	// The marker goes first: left behind, it would vouch for the next file of
	// that name while that is still being written.
	ok, err := s.unchanged(s.path(file.arrival), file.Stamp)
	if ok {
		err = s.clearMarker(file.marker)
	}
	if ok && err == nil && !file.Remove {
		err = s.stillFree(string(file.Target))
	}
	if !ok || err != nil {
		file.Target = ""
		return err
	}
	err = s.FS.Rename(s.path(file.arrival), string(file.Target))
	if err != nil {
		return s.clearInPlace(file.arrival, err)
	}
	s.moved(file.arrival)
	return nil
}

func (s *scan) stillFree(target string) error {
	_, err := s.FS.Lstat(target)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return cmp.Or(err, fmt.Errorf("%s: %w", target, fs.ErrExist))
}

// clearMarker removes a marker once all its files are stored.
func (s *scan) clearMarker(m *marker) error {
	if m == nil {
		return nil
	}
	m.stored++
	if m.stored < m.files {
		return nil
	}
	if err := s.FS.Remove(path.Join(s.Dir, m.name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return nil
}

// clearInPlace follows a rename that failed. An account may be allowed to remove
// files but not to rename them, and then a file waits under its own name.
func (s *scan) clearInPlace(a *arrival, renameErr error) error {
	if refused, _ := s.unchanged(s.path(a), a.Stamp); !refused {
		return renameErr // the next scan finds out where the file is
	}
	a.Target = ""
	if !a.Remove {
		return renameErr
	}
	if !s.graceIsOver(a) {
		return nil
	}
	if err := s.FS.Remove(s.path(a)); err != nil {
		return err
	}
	delete(s.state.Present, a.Name.escaped())
	return nil
}

func (s *scan) moved(a *arrival) {
	delete(s.state.Present, a.Name.escaped())
	s.state.Moved = append(s.state.Moved, a)
}

// findMoved finds out which of the moves that a scan had planned took place
// before it was cut short. A file under such a name is then a new arrival,
// however like the last it is.
func (s *scan) findMoved(names map[string]bool) error {
	for _, a := range s.state.Present {
		if a.Target == "" {
			continue
		}
		target, err := s.look(string(a.Target))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			return fmt.Errorf("look for %s: %w", a.Target, err)
		}
		// Someone else may have taken the name in the archive meanwhile.
		another := names[string(a.Name)] && !a.Remove && target.Size < a.Stamp.Size
		if err == nil && !another {
			s.moved(a)
		} else {
			a.Target = ""
		}
	}
	return nil
}

func (s *scan) graceIsOver(a *arrival) bool {
	return a.Finished || s.now().Sub(a.StoredAt) >= cmp.Or(s.Grace, defaultGrace)
}

// A change is a moved file with the new stamp that it was seen to have.
type change struct {
	*arrival
	now stamp
}

func (s *scan) changedSinceMoved() []change {
	var changes []change
	for i, a := range s.state.Moved {
		if len(s.state.Moved)-i > maxWatched && !s.graceIsOver(a) {
			continue
		}
		// An error shows when the file's grace is over.
		now, err := s.look(string(a.Target))
		if err == nil && now != a.Stamp {
			changes = append(changes, change{a, now})
		}
	}
	return changes
}

// holdChanged stores all of a moved file that has other content and has settled
// again, for a person to decide on.
func (s *scan) holdChanged(ctx context.Context, c change) error {
	writers, ok, err := s.isReady(ctx, string(c.Target), c.now)
	if !ok {
		s.problem(c.arrival, err)
		return nil
	}
	got := s.read(string(c.Target), c.now, writers)
	if !got.isWorthStoring() {
		s.problem(c.arrival, got.err)
		return nil
	}
	if whole := contentOf(got.body); whole != c.Stored {
		if err := s.Deliver(ctx, s.heldRecord(c.arrival, c.Stored, got.body)); err != nil {
			return err
		}
		c.Stored = whole
		c.StoredAt = s.now()
		c.Finished = got.writers == WritersNone
	}
	c.Stamp = got.stamp
	return nil
}

// endGrace stops watching the moved files that have not changed in their grace,
// and removes those that are to go.
func (s *scan) endGrace(ctx context.Context) {
	s.state.Moved = slices.DeleteFunc(s.state.Moved, func(a *arrival) bool {
		if ctx.Err() != nil || !s.graceIsOver(a) {
			return false
		}
		now, err := s.look(string(a.Target))
		if err == nil && now != a.Stamp {
			return false // the next scan reads it
		}
		if err == nil && a.Remove {
			err = s.FS.Remove(string(a.Target))
		}
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.problem(a, err)
			return false
		}
		return true
	})
}
