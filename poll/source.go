package poll

import (
	"context"

	"github.com/waybill/waybill/saga"
)

// A Source reads a feed. If it has a method Validate() error, [New] calls it.
type Source interface {
	// Poll reads what follows run.Cursor and gives it to run.Deliver, a page at
	// a time, until there is no more. A source that must acknowledge or remove
	// what it has read does so after Deliver has returned nil.
	//
	// ctx ends when the run times out, is stopped, or loses its lease.
	Poll(ctx context.Context, run *Run) error
}

// SourceFunc adapts a function to a [Source].
type SourceFunc func(ctx context.Context, run *Run) error

// Poll calls f.
func (f SourceFunc) Poll(ctx context.Context, run *Run) error { return f(ctx, run) }

// A Page is the unit in which records and cursor are saved.
type Page struct {
	Records []Record
	// Cursor is where to carry on after these records. It is stored and shown,
	// so it must hold no secret. Empty leaves the cursor as it is.
	Cursor string
	// Written counts records that the source has put in place itself, such as
	// rows of a table. They add to the progress, and a page that has only such
	// records is saved even if the run's context has just ended.
	Written int
	// Notes are saved together with the cursor.
	Notes []Note
	// Detail says where the run is, for people.
	Detail string
}

// A Record is one thing that a source has read.
type Record struct {
	Message saga.Message
	// Key identifies the record among those of its poller. Without one, the
	// record is delivered each time that it is read.
	Key string
	// Revision tells the states of one Key apart. The default is a digest of
	// the message's body.
	Revision string
	// OrderKey becomes the saga's. The default is the entry's or else, for a record
	// with a Key, one that keeps its revisions in order.
	OrderKey string
	// Vars and Fields become the saga's, beside those that the poller adds.
	Vars   map[string]string
	Fields []saga.Field
	// Hold stops the record for a person to decide on. See [saga.Submission].
	Hold error
}

// The variables that a poller gives each saga.
const (
	// VarPoller is the poller's name.
	VarPoller = "poll.name"
	// VarKey is the record's key, if it has one.
	VarKey = "poll.key"
	// InterchangeID is the run's id. It is also the name of a tracked field,
	// and of the header in which HTTP sources send it.
	InterchangeID = "InterchangeId"
)

// Progress counts what one run has done.
type Progress struct {
	Pages int `json:"pages,omitempty"`
	// Records counts all that were read, and Repeats those among them that had
	// been delivered before.
	Records int `json:"records,omitempty"`
	Repeats int `json:"repeats,omitempty"`
	// Detail is that of the last page.
	Detail string `json:"detail,omitempty"`
}
