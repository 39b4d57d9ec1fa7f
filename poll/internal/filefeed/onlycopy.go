package filefeed

import (
	"context"
	"fmt"
)

// storeOnlyCopy delivers a file that the server has hidden since it was read.
func (s *scan) storeOnlyCopy(ctx context.Context, file candidate, only *unsent) error {
	if s.clears() {
		delete(s.state.Present, file.Name.escaped())
	} else {
		file.GoneAt = s.now()
	}
	if err := s.saveAndDeliver(ctx, only); err != nil {
		return err
	}
	if s.clears() {
		s.problem(file.arrival, s.clearMarker(file.marker))
	}
	return nil
}

// saveAndDeliver puts a file into the state first, so that it outlives a shutdown
// or a failure.
func (s *scan) saveAndDeliver(ctx context.Context, only *unsent) error {
	s.state.Unsent = only
	if err := s.save(ctx); err != nil {
		return fmt.Errorf("file %q was read but not stored, and the server may not offer it again: %w", only.Name, err)
	}
	return s.deliverUnsent(ctx)
}

// deliverUnsent delivers the files that only the state has, oldest first.
func (s *scan) deliverUnsent(ctx context.Context) error {
	if err := s.holdReplaced(ctx); err != nil {
		return err
	}
	if s.state.Unsent == nil {
		return nil
	}
	if err := s.Deliver(ctx, s.unsentRecord(*s.state.Unsent)); err != nil {
		return err
	}
	s.state.Unsent = nil
	return nil
}

func (s *scan) holdReplaced(ctx context.Context) error {
	for _, file := range s.state.Replaced {
		if err := s.Deliver(ctx, s.unsentRecord(file)); err != nil {
			return err
		}
	}
	s.state.Replaced = nil
	return nil
}

func (s *scan) unsentRecord(file unsent) Record {
	record := s.record(file.Name, file.Revision, file.Body)
	if file.Cut != "" {
		record.Key += "/cut/" + file.Revision // so that it holds up no later file of the name
		record.Hold = fmt.Errorf("%q may be incomplete (%s), and the server no longer offers it; "+
			"retry this saga if it is whole, or else cancel it and ask the sender for the file again", file.Name, file.Cut)
	}
	return record
}
