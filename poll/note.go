package poll

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill/waybill/saga"
)

// A Note is what a source remembers of one record that it puts in place itself,
// such as a digest by which to tell a repeat. Get it from [Run.Note], set its Text,
// and add it to [Page.Notes]. It is written only if Text has changed. A reset forgets
// all notes.
type Note struct {
	// Text is empty if nothing is noted.
	Text string

	name    string
	version string
	// stored is the Text that the store has.
	stored string
}

// Note reads the note under key from the store. What it returns can be saved once.
func (r *Run) Note(ctx context.Context, key string) (Note, error) {
	c, err := saga.LoadCheckpoint(ctx, r.p.store, dataName(r.p.name, "note/"+digest([]byte(key))[:32]))
	if err != nil {
		return Note{}, fmt.Errorf("load a note: %w", err)
	}
	note := Note{name: c.Name, version: c.Version}
	if text, current := strings.CutPrefix(string(c.Value), r.notePrefix()); current {
		note.Text = text
		note.stored = text
	}
	return note, nil
}

// notePrefix starts each note that was saved since the last reset.
func (r *Run) notePrefix() string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.saved.Epoch + "/"
}

func (r *Run) noteWrites(notes []Note) []saga.CheckpointWrite {
	prefix := r.notePrefix()
	var writes []saga.CheckpointWrite
	for _, note := range notes {
		if note.Text != note.stored {
			writes = append(writes, saga.CheckpointWrite{Name: note.name, Version: note.version, Value: []byte(prefix + note.Text)})
		}
	}
	return writes
}
