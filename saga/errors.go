package saga

import (
	"errors"
	"fmt"
	"strings"
	"time"
)

// A Code is an error that keeps its identity in the store: if a step fails
// with an error that wraps a Code, the stored [Failure] matches it under
// [errors.Is]. Hosts may define their own.
type Code string

func (c Code) Error() string { return string(c) }

// The codes of failures that the library itself reports.
const (
	// ErrMalformed means that a document is not well-formed.
	ErrMalformed Code = "malformed document"
	// ErrInvalid means that a document breaks a rule. See [FindingsError].
	ErrInvalid Code = "invalid document"
	// ErrLimit means that input is past a limit. See [LimitError].
	ErrLimit Code = "limit exceeded"
	// ErrInDoubt means that a call which must not be repeated may or may not have happened.
	ErrInDoubt Code = "in doubt"
	// ErrPanic means that host code panicked.
	ErrPanic Code = "panic"
	// ErrNoSignal means that a signal did not arrive in time.
	ErrNoSignal Code = "no signal in time"
	// ErrCrashLoop means that the process kept dying while it ran the saga.
	ErrCrashLoop Code = "crash loop"
	// ErrRouteChanged means that the saga's route lacks an endpoint that it needs.
	ErrRouteChanged Code = "route changed"
	// ErrLost is the [Submission].Hold of a document whose bytes are gone. Its saga has
	// nothing to run, so it can only be corrected or cancelled.
	ErrLost Code = "the document was lost before it was stored"
)

// The marks that steer retries. Each wraps an error and keeps its text.
type (
	permanentError  struct{ error }
	busyError       struct{ error }
	retryAfterError struct {
		error
		wait time.Duration
	}
	outcomeError struct {
		error
		inDoubt bool
	}
)

func (e *permanentError) Unwrap() error  { return e.error }
func (e *busyError) Unwrap() error       { return e.error }
func (e *retryAfterError) Unwrap() error { return e.error }
func (e *outcomeError) Unwrap() error    { return e.error }

// Permanent marks err as one that another attempt cannot cure, so the step
// fails at once. It returns nil for nil.
func Permanent(err error) error {
	if err == nil {
		return nil
	}
	return &permanentError{err}
}

// IsPermanent reports whether err is marked by [Permanent].
func IsPermanent(err error) bool {
	_, ok := errors.AsType[*permanentError](err)
	return ok
}

// RetryAfter marks err as a request to come back after wait. That spends no
// attempt. It returns nil for nil.
func RetryAfter(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return &retryAfterError{err, wait}
}

// RetryDelay returns the wait that [RetryAfter] put on err.
func RetryDelay(err error) (wait time.Duration, ok bool) {
	if e, ok := errors.AsType[*retryAfterError](err); ok {
		return e.wait, true
	}
	return 0, false
}

// Busy is [RetryAfter] for a call that has not been tried, since it must wait for
// its turn. An engine stores and logs no failure for it, and sets no limit to the
// total wait. It returns nil for nil.
func Busy(err error, wait time.Duration) error {
	if err == nil {
		return nil
	}
	return NotApplied(RetryAfter(&busyError{err}, wait))
}

// IsBusy reports whether err is marked by [Busy].
func IsBusy(err error) bool {
	_, ok := errors.AsType[*busyError](err)
	return ok
}

// NotApplied marks a call's error as certain to have had no effect, such as a
// refused connection. It returns nil for nil.
func NotApplied(err error) error {
	if err == nil {
		return nil
	}
	return &outcomeError{err, false}
}

// InDoubt marks a call's error as one that may have had its effect although
// it is permanent or names a delay. It returns nil for nil.
func InDoubt(err error) error {
	if err == nil {
		return nil
	}
	return &outcomeError{err, true}
}

// IsInDoubt reports whether a call that returned err may have had its effect.
// The outermost [NotApplied] or [InDoubt] decides. Without one, an error marked
// by [Permanent] or [RetryAfter] is a refusal, and any other is in doubt.
func IsInDoubt(err error) bool {
	if e, ok := errors.AsType[*outcomeError](err); ok {
		return e.inDoubt
	}
	_, delayed := RetryDelay(err)
	return err != nil && !delayed && !IsPermanent(err)
}

// A ReplyError is a failed call that got an answer. The reply is stored with
// the failure.
type ReplyError struct {
	Reply Message
	Err   error
}

func (e *ReplyError) Error() string { return e.Err.Error() }
func (e *ReplyError) Unwrap() error { return e.Err }

// A Finding is one thing that a validator or reader has to say about a
// document.
type Finding struct {
	// ID names the rule, such as "BR-CO-10".
	ID string `json:"id,omitempty"`
	// Flag is the severity in the rule set's words, such as "fatal" or "warning".
	Flag string `json:"flag,omitempty"`
	Text string `json:"text"`
	// Location is a path, line or segment in the document.
	Location string `json:"location,omitempty"`
}

// String returns the finding on one line.
func (f Finding) String() string {
	s := f.Text
	if f.ID != "" && !strings.Contains(s, f.ID) {
		s = f.ID + ": " + s
	}
	if f.Location != "" {
		s += " (at " + f.Location + ")"
	}
	return s
}

// A FindingsError refuses a document for the reasons that it lists. It is
// permanent and matches [ErrInvalid].
type FindingsError struct {
	Findings []Finding
}

func (e *FindingsError) Error() string {
	switch n := len(e.Findings); n {
	case 0:
		return string(ErrInvalid)
	case 1:
		return fmt.Sprintf("%s: %s", ErrInvalid, e.Findings[0])
	default:
		return fmt.Sprintf("%s: %s, and %d more", ErrInvalid, e.Findings[0], n-1)
	}
}

// Unwrap returns [ErrInvalid], marked as permanent.
func (e *FindingsError) Unwrap() error { return Permanent(ErrInvalid) }
