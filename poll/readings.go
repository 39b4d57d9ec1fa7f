package poll

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"strings"

	"github.com/waybill/waybill/poll/internal/outline"
	"github.com/waybill/waybill/saga"
)

// readings remembers how records read when they were delivered, for as long as
// each window lists them again. The checkpoints read/ID/… have those of one
// window, and commit with the cursor.
type readings struct {
	store  saga.Store
	prefix string
	ids    readingIDs
	// byKey has those of each key, or of each identity where there is none.
	byKey   map[fingerprint][]*reading
	byPrint map[fingerprint]*reading
	// unsaved has the readings that this window has listed since the last commit.
	unsaved []*reading
}

// readingIDs name the readings of the last window and of the one under way. They
// are in the cursor, so whatever replaces the cursor forgets the readings.
type readingIDs struct {
	Last string `json:"last,omitempty"`
	This string `json:"this,omitempty"`
}

// A reading is a record as it was delivered.
type reading struct {
	head readingHead
	sums outline.Sums
	// window is the id of the last window that has the reading.
	window string
}

// In the store, a reading is its head and then its sums.
type readingHead struct {
	// Key is zero if nothing identifies the record.
	Key      fingerprint
	Revision outline.Digest
	// Until is the end of the window that delivered it, in nanoseconds since 1970.
	Until int64
	Sums  uint32
}

func keyPrint(key string) fingerprint {
	if key == "" {
		return fingerprint{}
	}
	return printOf(sha256.Sum256([]byte(key)))
}

func loadReadings(ctx context.Context, run *Run, ids readingIDs) (*readings, error) {
	r := &readings{
		store: run.p.store, prefix: dataName(run.p.name, "read/"), ids: ids,
		byKey: map[fingerprint][]*reading{}, byPrint: map[fingerprint]*reading{},
	}
	for _, id := range []string{ids.Last, ids.This} {
		if id == "" {
			continue
		}
		found, err := r.store.Checkpoints(ctx, saga.CheckpointQuery{Prefix: r.prefix + id + "/"})
		if err != nil {
			return nil, fmt.Errorf("load the records that were read: %w", err)
		}
		for _, c := range found {
			if err := r.decode(c.Value, id); err != nil {
				return nil, fmt.Errorf("load the records that were read from %s: %w", c.Name, err)
			}
		}
	}
	return r, nil
}

func (r *readings) decode(value []byte, window string) error {
	for rest := bytes.NewReader(value); rest.Len() > 0; {
		read := &reading{window: window}
		if err := binary.Read(rest, binary.BigEndian, &read.head); err != nil {
			return err
		}
		read.sums = make(outline.Sums, min(int(read.head.Sums), rest.Len()))
		if err := binary.Read(rest, binary.BigEndian, read.sums); err != nil {
			return err
		}
		r.index(read)
	}
	return nil
}

func (r *readings) index(read *reading) {
	f := printOf(read.head.Revision)
	if same := r.byPrint[f]; same != nil {
		*same = *read
		return
	}
	r.byPrint[f] = read
	if read.head.Key != (fingerprint{}) {
		r.byKey[read.head.Key] = append(r.byKey[read.head.Key], read)
	}
}

// keep notes that the window under way lists a record, which was or is now
// delivered as read.
func (r *readings) keep(read *reading) {
	if r.ids.This == "" {
		r.ids.This = saga.NewID()
	}
	if read.window == r.ids.This {
		return
	}
	read.window = r.ids.This
	r.index(read)
	r.unsaved = append(r.unsaved, read)
}

// savePage returns the write that stores what was kept since the last one.
func (r *readings) savePage() []saga.CheckpointWrite {
	if len(r.unsaved) == 0 {
		return nil
	}
	var value []byte
	for _, read := range r.unsaved {
		// Both have a fixed size, so neither can fail.
		value, _ = binary.Append(value, binary.BigEndian, read.head)
		value, _ = binary.Append(value, binary.BigEndian, read.sums)
	}
	r.unsaved = nil
	return []saga.CheckpointWrite{{Name: r.prefix + r.ids.This + "/" + saga.NewID(), Value: value}}
}

// endWindow returns the writes that forget the records which the window did not list.
func (r *readings) endWindow(ctx context.Context) ([]saga.CheckpointWrite, error) {
	stored, err := r.store.Checkpoints(ctx, saga.CheckpointQuery{Prefix: r.prefix})
	if err != nil {
		return nil, fmt.Errorf("load the records that were read: %w", err)
	}
	var writes []saga.CheckpointWrite
	for _, c := range stored {
		if !strings.HasPrefix(c.Name, r.prefix+r.ids.This+"/") {
			writes = append(writes, saga.CheckpointWrite{Name: c.Name, Version: c.Version, Delete: true})
		}
	}
	r.ids = readingIDs{Last: r.ids.This}
	return writes, nil
}
