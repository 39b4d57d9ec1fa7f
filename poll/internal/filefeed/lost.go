package filefeed

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"time"

	"github.com/waybill/waybill/saga"
)

// A loss is a file that has gone from its server since it was opened, and is not stored.
type loss struct {
	opening
	Why string `json:"why"`
	// Reported is true if the cursor counts it.
	Reported bool `json:"reported,omitempty"`
}

func (l loss) err() error {
	listed := time.Unix(0, l.Stamp.Time).UTC().Format(time.RFC3339)
	return fmt.Errorf("%w: the server no longer offers %q, listed with %d bytes and the time %s (%s); "+
		"ask the sender or the server's operator for it again", saga.ErrLost, l.Name, l.Stamp.Size, listed, l.Why)
}

// findLost looks for the files that earlier scans have opened and not stored.
func (s *scan) findLost() {
	s.state.Opened = slices.DeleteFunc(s.state.Opened, func(o opening) bool {
		now, err := s.look(path.Join(s.Dir, string(o.Name)))
		if err != nil && !errors.Is(err, fs.ErrNotExist) {
			s.problem(&arrival{Name: o.Name}, err)
			return false
		}
		const why = "a run was cut short while it fetched it"
		switch {
		case err != nil:
			s.state.Lost = append(s.state.Lost, loss{opening: o, Why: why})
		case now != o.Stamp:
			s.addDoubt(doubt{opening: o, Why: why})
		}
		return true
	})
}

// reportLost makes a failed saga of each loss. Where it cannot, it returns the error
// with which runs fail until a person knows of the losses.
func (s *scan) reportLost(ctx context.Context) error {
	if len(s.state.Lost) == 0 {
		return nil
	}
	// A person must not dismiss a loss that no error has named.
	named := s.state.Lost[:min(len(s.state.Lost), maxProblems)]
	var errs []error
	for i := range named {
		named[i].Reported = true
		errs = append(errs, named[i].err())
	}
	errs = append(errs, errors.New("once you have asked, set the poller's cursor to nothing"))
	s.cursor.Lost = len(named)
	// This is saved first, since a run can save nothing once a sink has refused a record.
	err := s.save(ctx)
	if err == nil && s.CanHold {
		err = s.holdLost(ctx)
		if err == nil {
			return nil
		}
	}
	return errors.Join(append(errs, err)...)
}

// holdLost hands the losses over. After a crash, their keys make them repeats.
func (s *scan) holdLost(ctx context.Context) error {
	for _, l := range s.state.Lost {
		record := s.record(l.Name, l.ID, nil)
		record.Key += "/lost/" + l.ID // so that it holds up no later file of the name
		record.Hold = l.err()
		if err := s.Deliver(ctx, record); err != nil {
			return err
		}
	}
	s.state.Lost = nil
	s.cursor.Lost = 0
	return s.save(ctx)
}
