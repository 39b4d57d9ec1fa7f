package filefeed

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"slices"

	"github.com/waybill/waybill/saga"
)

// A mailbox may hide a file once it is opened. So a scan announces a file in the
// store before it opens it, and takes that back in the commit that saves its bytes.
// A file that is still announced and has gone is lost.
//
// After a crash, a file that was withdrawn looks just the same. So nothing is
// announced for a server that is known to keep its files.

// A habit is what a server does with a file that is read. It is empty until one is.
type habit string

const (
	keeps habit = "keeps"
	// hides is for good, since a mailbox may hide only some of its files.
	hides habit = "hides"
)

// An opening is a file that a server was, or is about to be, asked for.
type opening struct {
	// ID is new for each try.
	ID    string   `json:"id"`
	Name  fileName `json:"name"`
	Stamp stamp    `json:"stamp"`
}

var errNoBytes = errors.New("the server sent none of its bytes")

func (s *scan) mayHide() bool { return s.Remote && s.state.Habit != keeps }

// isDelivered reports whether nothing would be lost with the file as it is now.
func (a *arrival) isDelivered() bool {
	if a.Stored != (content{}) {
		return true
	}
	return a.Delivered == a.Stamp && a.Delivered != stamp{}
}

// readArrival returns nil unless the file is finished and there is something to
// store. Its error ends the scan.
func (s *scan) readArrival(ctx context.Context, a *arrival) (*reading, error) {
	writers, ok, err := s.isReady(ctx, s.path(a), a.Stamp)
	if !ok {
		s.problem(a, err)
		return nil, nil
	}
	var got *reading
	if s.Remote && !a.isDelivered() {
		got, err = s.readFromServer(ctx, a)
	} else {
		got = s.read(s.path(a), a.Stamp, writers)
		s.resolveDoubts(a.Name, got)
	}
	if err != nil {
		return nil, err
	}
	if !got.isWorthStoring() {
		s.problem(a, got.err)
		return nil, nil
	}
	return got, nil
}

// readFromServer reads a file so that its loss would be known.
func (s *scan) readFromServer(ctx context.Context, a *arrival) (*reading, error) {
	o := opening{ID: saga.NewID(), Name: a.Name, Stamp: a.Stamp}
	announced := s.mayHide()
	if announced {
		if err := s.announce(ctx, o); err != nil {
			return nil, err
		}
	}
	got := s.read(s.path(a), a.Stamp, WritersUnknown)
	s.judge(got)
	s.resolveDoubts(a.Name, got)
	inState := s.retract(o)

	failed := !got.isWorthStoring()
	// A server that keeps its files has hidden none by refusing to open it.
	givenOut := got.opened || announced && !errors.Is(got.err, fs.ErrNotExist)
	switch {
	case failed && got.after == gone && givenOut:
		s.state.Lost = append(s.state.Lost, loss{opening: o, Why: got.err.Error()})
		return got, s.saveWith(ctx, s.Storage.SaveOnlyCopy)
	case !announced:
		return got, nil
	case got.after == altered && givenOut && !s.wasUnwritten(got):
		s.addDoubt(doubt{opening: o, Body: got.body, Why: cmp.Or(got.err, errNoBytes).Error()})
		return got, s.saveWith(ctx, s.Storage.SaveOnlyCopy)
	case failed && got.after == unseen && givenOut:
		s.state.Opened = append(s.state.Opened, o) // the next scan looks for it
		return got, s.save(ctx)
	case !failed && got.after != stayed:
		return got, nil // the commit that saves the bytes takes the announcement back
	case inState:
		return got, s.save(ctx)
	}
	return got, s.saveCursor(ctx)
}

// wasUnwritten reports whether a file was empty, with no marker to make that its content.
func (s *scan) wasUnwritten(got *reading) bool {
	return got.err == nil && len(got.body) == 0 && got.stamp.Size == 0 && s.Marker == ""
}

// announce writes to the state, which outlasts a reset. After a file that stayed it
// writes to the cursor, since only a mailbox is worth the whole state for each file.
func (s *scan) announce(ctx context.Context, o opening) error {
	if s.lastStayed {
		s.cursor.Opening = &o
		return s.saveCursor(ctx)
	}
	s.state.Opened = append(s.state.Opened, o)
	return s.save(ctx)
}

// retract takes an announcement back, for the next save. It reports whether that was
// in the state.
func (s *scan) retract(o opening) (inState bool) {
	s.cursor.Opening = nil
	at := slices.Index(s.state.Opened, o)
	if at >= 0 {
		s.state.Opened = slices.Delete(s.state.Opened, at, at+1)
	}
	return at >= 0
}

// judge learns the server's habit from a reading, and reads that in its light.
func (s *scan) judge(got *reading) {
	s.lastStayed = got.after == stayed || got.after == altered
	switch {
	case !got.opened:
	case got.after == stayed && len(got.body) > 0:
		s.state.Habit = cmp.Or(s.state.Habit, keeps)
	case got.after == gone:
		s.state.Habit = hides
	}
	if got.after == gone && got.err == nil && len(got.body) == 0 && got.stamp.Size > 0 {
		got.err = errNoBytes
	}
}
