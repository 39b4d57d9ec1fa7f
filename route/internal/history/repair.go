package history

import (
	"cmp"
	"errors"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/waybill/waybill/saga"
)

// Stuck returns the calls that an operator can repair: those that have failed,
// and those that wait for a retry or a signal.
func (s *State) Stuck() (calls []*Call) {
	for _, c := range s.begun {
		if s.isStuck(c) {
			calls = append(calls, c)
		}
	}
	return calls
}

func (s *State) isStuck(c *Call) bool {
	if c != s.Find(c.Ref) || c.Settled() || c.Status == Open && c.Due.IsZero() && c.Awaits == "" {
		return false
	}
	// Once the saga has turned back, its forward calls stay as they are.
	return c.Ref.Undo || s.UndoBegan.IsZero() && !s.Cancelled
}

// IsHeldAsRepeat reports whether the message may be one that has come before. Such
// a saga can only be resubmitted or cancelled, so that retrying all that has
// failed posts no second invoice under one number.
func (s *State) IsHeldAsRepeat() bool {
	return s.Parked != nil && (s.Parked.Code == saga.ErrDedupeConflict || s.Parked.Code == saga.ErrPossibleDuplicate)
}

// IsLost reports whether the saga stands for a document whose bytes are gone, and no
// correction has supplied them.
func (s *State) IsLost() bool {
	entry := s.Steps[s.Accepted.Step]
	return entry != nil && len(entry.Failures) > 0 && entry.Failures[0].Code == saga.ErrLost && len(s.Message().Body) == 0
}

// ErrNoBytes refuses to run a saga that [State.IsLost].
var ErrNoBytes = errors.New("the document was lost; correct the saga with its bytes, or cancel it")

// Check says why a repair does not apply to the state, or returns nil.
func (s *State) Check(e *Event) error {
	switch {
	case e.Kind == Cancel:
		return nil
	case (e.Kind == Edit || e.Kind == Resolve || e.Kind == Correct) && e.message() == nil:
		return errors.New("no message was given")
	case e.Kind == Correct:
		return s.checkCorrection()
	case s.IsLost():
		return ErrNoBytes
	case e.Step == "" && (e.Kind != Retry || s.Parked == nil):
		return errors.New("the saga is not parked")
	case e.Step == "":
		return nil
	}
	c := s.Find(e.Call)
	switch {
	case c == nil || c.Settled() || len(c.Failures) != e.N || c.Status == Open && c.Due.IsZero() && c.Awaits == "":
		return errors.New("the step has moved on")
	case !e.Undo && (s.Cancelled || !s.UndoBegan.IsZero()):
		return errors.New("the saga is being undone")
	case e.Kind == Retry && c.Awaits != "":
		return errors.New("the step waits for a signal")
	case (e.Kind == Edit || e.Kind == Resolve) && e.Step == s.Accepted.Step:
		return errors.New("a received message can only be corrected")
	case e.Kind == Skip && e.Step == s.Accepted.Step && s.IsContainer():
		return errors.New("the documents have not been taken out; to give up, cancel the saga")
	case e.Kind == Edit && c.Reply != nil:
		return errors.New("the call has its reply, so an edited request would be a second call")
	case e.Kind == Edit && c.IsSplit:
		return errors.New("a for-each has no request of its own")
	case e.Kind == Repeat && c.Request == nil:
		return errors.New("the step has made no call")
	case s.has(c, Required):
		return s.checkRequired(c, e.Kind)
	}
	return nil
}

// has reports whether a call's step has a trait.
func (s *State) has(c *Call, trait Flags) bool { return s.Steps[c.Ref.Step].Traits&trait != 0 }

// checkRequired refuses what would end a required step with its work undone.
func (s *State) checkRequired(c *Call, kind Kind) error {
	makesNoCall := s.has(c, OnlyTransforms) || c.Awaits != ""
	switch {
	case kind == Skip:
		return errors.New("the step is required; to give up, cancel the saga")
	case kind == Resolve && (makesNoCall || !c.MayHaveEffect()):
		return errors.New("the step is required, and has certainly not been done")
	case kind == Edit && makesNoCall:
		return errors.New("the step is required, and has no request to edit")
	case kind == Repeat && s.has(c, Waits):
		return errors.New("the step is required, and its signal would not come again")
	}
	return nil
}

// checkCorrection allows a saga to start again only if nothing outside has seen it.
func (s *State) checkCorrection() error {
	switch {
	case s.Cancelled || !s.UndoBegan.IsZero():
		return errors.New("the saga is being undone")
	case s.Parked != nil:
		return errors.New("the saga is held for another reason than its message")
	case !slices.ContainsFunc(s.Stuck(), func(c *Call) bool { return c.Status == IsFailed }):
		return errors.New("no step has failed")
	}
	for _, c := range s.begun {
		if !s.has(c, FailureHook) && s.hasActed(c) {
			return fmt.Errorf("the step %s has already acted on the message", c.Ref)
		}
	}
	return nil
}

func (s *State) hasActed(c *Call) bool {
	isEntry := c.Ref.Step == s.Accepted.Step
	calls := !isEntry && !s.has(c, OnlyTransforms)
	return c.reachedOutside || c.Pinned && c.Generation == 0 || calls && (c.MayHaveEffect() || c.Awaits != "")
}

// EditsMessage reports whether an edit of c is a correction of the saga's message.
// A step that makes no call has no request, and an edit of its result alone would
// leave the steps that read the message with the faulty one.
func (s *State) EditsMessage(c *Call) bool {
	makesNoCall := c.Ref.Step == s.Accepted.Step || s.has(c, OnlyTransforms)
	return makesNoCall && !s.has(c, FailureHook) && s.checkCorrection() == nil
}

// HasRepair reports whether the repair with this id was asked for, and whether it
// then came too late.
func (s *State) HasRepair(id string) (made, ignored bool) {
	ignored = true
	for _, e := range s.events {
		if id != "" && e.RepairID == id {
			made = true
			ignored = ignored && e.Has(Ignored)
		}
	}
	return made, made && ignored
}

func (s *State) repair(e *Event) {
	s.Repaired = append(s.Repaired, e.Step)
	c := s.Find(e.Call)
	switch {
	case e.Kind == Cancel:
		s.Cancelled = true
		s.NoUndo = s.NoUndo || e.Has(NoUndo)
		s.Refused = s.Refused || e.Has(Refused)
		s.Parked = nil
		s.Successor = cmp.Or(e.Name, s.Successor)
	case e.Kind == Correct:
		s.correct(e.message())
	case c == nil:
		s.Adopting = s.Adopting || s.Parked != nil && s.Parked.Code == saga.ErrRouteChanged
		s.Parked = nil
	default:
		s.repairCall(c, e)
	}
}

// correct starts the saga again, from its entry's check. The timeline keeps what
// came before.
func (s *State) correct(m *saga.Message) {
	s.Correction = m
	s.begun = nil
	for name, c := range s.Steps {
		// The new requests must not come under the keys of the old ones.
		generation := c.Generation
		for i := range c.Items {
			generation = max(generation, c.Items[i].Generation)
		}
		s.Steps[name] = &Call{Ref: c.Ref, Progress: Progress{Generation: generation + 1}}
	}
	s.begin(saga.Call{Step: s.Accepted.Step}) // the entry is always the first step
}

func (s *State) repairCall(c *Call, e *Event) {
	c.Status = Open
	c.Finished = time.Time{}
	c.Due = time.Time{}
	c.Awaits = ""
	c.Spent = 0
	c.PutOff = 0
	c.UnreachableSince = time.Time{}
	c.Repaired = true
	c.ToSkip = e.Kind == Skip
	switch e.Kind {
	case Retry:
		// A mended transform gets its chance only if the old request has certainly
		// left no trace. Otherwise a new one, with its new key, could double it.
		c.Rebuild = c.Request != nil && !c.Pinned && !c.MayHaveEffect()
	case Edit:
		c.Request = e.message()
		c.Key = ""
		c.Generation++
		c.Pinned = true
		c.edited = true
		c.allowOneMore()
	case Repeat:
		if c.Reply != nil {
			c.Reply = nil
			c.SubCalls = nil
			c.InDoubt = true
		}
		c.allowOneMore()
	case Skip:
		if e.Item != 0 || e.Undo {
			s.settle(c, IsSkipped, e)
		}
	case Resolve:
		c.Reply = e.message()
		c.Sending = false
		c.Unanswered = nil
	}
}

// allowOneMore lets the request go out as it is, in spite of any doubt.
func (c *Call) allowOneMore() {
	c.InDoubt = c.InDoubt || len(c.Unanswered) > 0
	c.Unanswered = nil
	c.Rebuild = false
	c.Cleared = true
}

// Posted yields the events of a post, marking each repair that no longer applies
// as ignored. The caller applies one before it takes the next.
func (s *State) Posted(p saga.Posted, running map[saga.Call]bool) iter.Seq[Event] {
	return func(yield func(Event) bool) {
		events, err := new(Codec).Read(p.Data)
		if err != nil {
			events = []Event{{Kind: Noted, Text: "a signal could not be read: " + err.Error()}}
		}
		for _, e := range events {
			e.Time = p.Time
			isTooLate := running[e.Call] || e.Kind == Correct && len(running) > 0
			if e.IsRepair() && (isTooLate || s.Check(&e) != nil) {
				e.Flags |= Ignored
			}
			if !yield(e) {
				return
			}
		}
	}
}
