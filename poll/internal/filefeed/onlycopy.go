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

func (s *scan) deliverUnsent(ctx context.Context) error {
	file := s.state.Unsent
	if file == nil {
		return nil
	}
	record := s.record(file.Name, file.Revision, file.Body)
	if file.Cut != "" {
		record.Key += "/cut/" + file.Revision // so that it holds up no later file of the name
		record.Hold = fmt.Errorf("%q may be incomplete (%s), and the server no longer offers it; "+
			"retry this saga if it is whole, or else cancel it and ask the sender for the file again", file.Name, file.Cut)
	}
	if err := s.Deliver(ctx, record); err != nil {
		return err
	}
	s.state.Unsent = nil
	return nil
}
