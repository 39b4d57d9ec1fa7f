package poll

import (
	"context"
	"strings"
)

// The sink knows a key's revision by the digest of the very bytes that it was given.
// So for a record that has a signed link or ignored members, a note says which bytes
// those were: "CONTENT BYTES", both as digests.

// firstForms gives such records of one page the revisions that they were delivered under.
type firstForms struct {
	run     *Run
	notes   map[string]Note
	changed map[string]bool
}

func newFirstForms(run *Run) firstForms {
	return firstForms{run: run, notes: map[string]Note{}, changed: map[string]bool{}}
}

// record returns r as the sink is to get it.
func (f firstForms) record(ctx context.Context, r listedRecord) (Record, error) {
	if r.Key == "" || !r.outline.LeavesOut() {
		return r.Record, nil
	}
	note, isRead := f.notes[r.Key]
	if !isRead {
		var err error
		if note, err = f.run.Note(ctx, r.Key); err != nil {
			return Record{}, err
		}
	}
	content, bytes, _ := strings.Cut(note.Text, " ")
	if content != r.Revision {
		bytes = digest(r.Message.Body)
		note.Text = r.Revision + " " + bytes
		f.changed[r.Key] = true
	}
	r.Revision = bytes
	f.notes[r.Key] = note
	return r.Record, nil
}

// toSave returns the notes that have changed.
func (f firstForms) toSave() []Note {
	var notes []Note
	for key := range f.changed {
		notes = append(notes, f.notes[key])
	}
	return notes
}
