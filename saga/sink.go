package saga

import (
	"context"
	"fmt"
)

// A Submission asks for a saga to be started for a message.
type Submission struct {
	// Route and Entry narrow the entries that the message may match. Without
	// them it is matched by its type and protocol and by the entries' matchers.
	Route string
	Entry string

	Message Message
	// Vars are the saga's first variables.
	Vars map[string]string
	// Fields are tracked from the start.
	Fields []Field

	// DedupeKey makes a repeat within the route return the first saga. The same
	// key with another body is refused with [ErrDedupeConflict].
	DedupeKey string
	// DedupeAliases are other spellings of DedupeKey, such as those of an earlier
	// configuration. Each counts as DedupeKey does.
	DedupeAliases []string
	// DedupeRoute names the route whose dedupe keys these count among, for messages
	// that may start on either of two. The default is the saga's own.
	DedupeRoute string
	// Fingerprint stands for the content of a message that has no key of its own,
	// so that a repeat may or may not be meant. A later submission with the same
	// one, to any route, is refused with [ErrDedupeConflict] or, with KeepRefused,
	// held as [ErrPossibleDuplicate].
	Fingerprint string
	// Revision turns DedupeKey into the key of a record that changes, as a
	// poller sees it: the submission is a repeat only if Revision equals that
	// of the last one admitted under the key. Such a key never expires.
	Revision string
	// OrderKey makes the sagas that share it, on any route, run one at a time
	// in order of acceptance. It overrides the entry's.
	OrderKey string
	// FallbackOrderKey is the order key if neither OrderKey nor the entry gives one.
	FallbackOrderKey string

	// KeepRefused is for a sender that cannot take a message back, such as a
	// poller. A message that its entry refuses, or whose key conflicts, is
	// then stored as a failed saga, where an operator can see it.
	KeepRefused bool
	// Hold is a reason why a person must decide on the message. An engine
	// stores it as a saga that has failed with this error, and a retry runs it.
	// [ErrLost] is the exception.
	Hold error
	// ID is the saga's id, for a caller that must know it beforehand. It must
	// never have been used. Leave it empty otherwise.
	ID string
}

// A Receipt says that a message is durable.
type Receipt struct {
	// ID is the saga's id.
	ID string
	// Duplicate is true if the message was a repeat and ID is the first saga's.
	Duplicate bool
}

// A SubmissionError says which of several submissions was refused.
type SubmissionError struct {
	// Index counts from 0.
	Index int
	Err   error
}

func (e *SubmissionError) Error() string { return fmt.Sprintf("submission %d: %v", e.Index, e.Err) }
func (e *SubmissionError) Unwrap() error { return e.Err }

// A Sink takes responsibility for messages.
type Sink interface {
	// SubmitAll returns a receipt for each submission, in order, once all are
	// durable. After an error the caller must assume that none is, and may
	// submit them all again.
	SubmitAll(ctx context.Context, subs []Submission) ([]Receipt, error)
}

// SinkFunc adapts a function to a [Sink].
type SinkFunc func(ctx context.Context, subs []Submission) ([]Receipt, error)

// SubmitAll calls f.
func (f SinkFunc) SubmitAll(ctx context.Context, subs []Submission) ([]Receipt, error) {
	return f(ctx, subs)
}

// A TxSink is a Sink that keeps its sagas in a [Store] and lets the caller
// commit them. A poller on the same store uses that to save records and cursor
// together.
type TxSink interface {
	Sink
	// Store returns the store that the sink's sagas are in.
	Store() Store
	// SubmitTx is SubmitAll through tx. It succeeds only through one
	// successful tx.Commit, which it calls also if subs is empty.
	SubmitTx(ctx context.Context, tx Committer, subs []Submission) ([]Receipt, error)
}
