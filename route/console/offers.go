package console

import (
	"slices"
	"strconv"

	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
)

// This file decides which repairs are offered. They are among those that the
// engine takes, less the ones that could not help.

// wholeSaga stands in the place of a call's index.
const wholeSaga = -1

// offers reports whether to offer a repair for the call at index i, or for wholeSaga.
func (s *subject) offers(name string, i int) bool {
	switch {
	case s.stage == itinerary.StageHelper && name != retry:
		return false // other sagas rely on it to end by itself
	case route.IsFollowUp(s.Summary) && name != retry && name != cancel && name != resubmit:
		return false // it has no document to edit, and only its hook can do its work
	case i == wholeSaga:
		return s.offersForSaga(name)
	}
	step := s.Steps[i]
	if name != retry && !step.Undo && s.awaitsBatch() {
		return false // only the batch can deliver the document
	}
	takes := step.Repairs
	switch name {
	case retry:
		return canRetry(step)
	case edit:
		return takes.Edit && len(step.Failures) > 0 && (s.holdsDocument() || step.Request != nil && !takes.EditsMessage)
	case repeat:
		sends := s.stage == itinerary.NoStage || step.Step == itinerary.Send
		return takes.Repeat && sends && (step.Reply != nil || step.InDoubt || lastCode(step) == saga.ErrInDoubt)
	case resolve:
		// The result of a step that makes no call would reach only some of the later
		// steps. An edit reaches all.
		return takes.Resolve && !takes.EditsMessage
	case skip:
		return takes.Skip
	}
	return false
}

func (s *subject) offersForSaga(name string) bool {
	switch name {
	case retry:
		return s.canRetryParked() || s.retriableCalls() > 1
	case correct:
		return s.Correctable && s.holdsDocument() && !s.editCorrectsAny()
	case resubmit:
		if s.failedAs(saga.ErrLost) {
			return false
		}
		return s.stage != itinerary.StageBatch && s.stage != itinerary.StageResend && s.resubmission == "" && !s.takenApart
	case cancel:
		return !s.State.Finished()
	}
	return false
}

// editCorrects reports whether an edit of a call is a correction of the document.
// It is if there is no request to edit.
func (s *subject) editCorrects(step saga.Step) bool {
	return step.Repairs.EditsMessage || step.Repairs.Edit && step.Request == nil && s.Correctable
}

func (s *subject) editCorrectsAny() bool {
	return slices.ContainsFunc(s.Steps, func(step saga.Step) bool { return len(step.Failures) > 0 && s.editCorrects(step) })
}

// isPastRetry reports whether a retry after this failure could double a document,
// so that the engine sends nothing for it.
func isPastRetry(code saga.Code) bool {
	return slices.Contains([]saga.Code{saga.ErrInDoubt, saga.ErrDedupeConflict, saga.ErrPossibleDuplicate, route.ErrCannotRepair}, code)
}

// mayYieldToRetry is also false for a partner's rejection, which a retry would only read again.
func mayYieldToRetry(code saga.Code) bool { return !isPastRetry(code) && code != itinerary.ErrRejected }

func canRetry(step saga.Step) bool {
	return step.Repairs.Retry && len(step.Failures) > 0 && mayYieldToRetry(lastCode(step))
}

// canRetryParked reports whether the saga has failed as a whole, and can be retried.
func (s *subject) canRetryParked() bool {
	return s.Failure != nil && s.Failure.Step == "" && !isPastRetry(s.Failure.Code)
}

func (s *subject) retriableCalls() (n int) {
	for _, step := range s.Steps {
		if canRetry(step) {
			n++
		}
	}
	return n
}

// A button leads to another page, such as the one that confirms a repair.
type button struct {
	Label, Link string
	Grave       bool
}

// label names a repair of the call at index i, or of wholeSaga, after what it is for.
func (s *subject) label(r repair, i int) string {
	switch {
	case i != wholeSaga && s.isVerdict(s.Steps[i]):
		return r.forVerdict(s.Steps[i]).Label
	case r.name == retry && i == wholeSaga && !s.canRetryParked():
		return "Retry everything"
	case r.name != cancel:
		return r.Label
	case route.IsFollowUp(s.Summary):
		return "Give up"
	case s.stage == itinerary.StageBatch:
		return "Cancel batch"
	case s.stage >= itinerary.StageOutbound:
		return "Cancel delivery"
	}
	return r.Label
}

// buttons returns the repairs for the call at index i, or for wholeSaga.
func (s *subject) buttons(i int) (all []button) {
	call := ""
	if i != wholeSaga {
		call = strconv.Itoa(i)
	}
	for _, r := range repairs() {
		if !s.offers(r.name, i) {
			continue
		}
		grave := r.Grave || r.name == edit && s.Steps[i].InDoubt
		all = append(all, button{s.label(r, i), link("repair", "id", s.ID, "do", r.name, "call", call), grave})
	}
	return all
}
