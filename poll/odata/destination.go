package odata

import (
	"context"
	"encoding/json"
	"iter"
)

// A Destination takes the rows that a [Source] reads. In [Delta] it gets only those
// that are new or differ from what it was last given. It may get a row again after a
// crash or a failed Write, or an older one after a newer. If it has a method
// Validate() error, the source's Validate calls it.
type Destination interface {
	// Write applies rows in order, and returns how many of them are durable:
	// all, unless there is an error. For an empty page it gets none.
	Write(ctx context.Context, table Table, rows []Row) (int, error)
}

// DestinationFunc adapts a function to a [Destination].
type DestinationFunc func(ctx context.Context, table Table, rows []Row) (int, error)

// Write calls f.
func (f DestinationFunc) Write(ctx context.Context, table Table, rows []Row) (int, error) {
	return f(ctx, table, rows)
}

// A Lister is a [Destination] that can say what it has, as [Delete] needs. A whole
// listing gives it the rows that it lacks, even if it was given them before.
type Lister interface {
	Destination
	// Rows yields the rows that have the table's constants, with values for the
	// table's columns only. Write may remove rows that it has yielded.
	Rows(ctx context.Context, table Table) iter.Seq2[Row, error]
}

// A Table describes the rows of one entity set, after mapping.
type Table struct {
	Name    string
	Columns []Column
}

// A Column is one value of each row.
type Column struct {
	Name string
	// Type is as [Property.Type].
	Type string
	// Key says that the column is one of those that identify a row.
	Key bool
	// Modified says that the column tells a newer row from an older one.
	Modified bool
	// Constant, if not empty, is the text in every row. It is part of the key.
	Constant string
}

// A Row is an entity, or a change to one.
type Row struct {
	// Values has the JSON for each column, or nil if the entity has none. Times
	// are in UTC, and numbers are as the service wrote them, at times in quotes.
	Values []json.RawMessage
	// Partial says that a nil value is unchanged rather than null.
	Partial bool
	// Removed says that the entity is gone. Only the key has values.
	Removed bool

	// reason is the one that the service gave for a removal.
	reason string
	// dynamic holds the members that the metadata does not declare.
	dynamic []member
}

type member struct {
	name  string
	value json.RawMessage
}
