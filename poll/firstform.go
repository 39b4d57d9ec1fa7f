package poll

import (
	"context"
	"strings"
)

// The sink knows a key's revision by the digest of the very bytes that it was given.
// So for a record that has a signed link or ignored members, a note says which bytes
// those were: "CONTENT BYTES", both as digests.

// asFirstDelivered returns r as the sink is to get it, under the revision that it was
// first delivered with. notes has those of its page, by their keys.
func (l *listing) asFirstDelivered(ctx context.Context, r listedRecord, notes map[string]Note) (Record, error) {
	if r.Key == "" || !r.outline.LeavesOut() {
		return r.Record, nil
	}
	note, isRead := notes[r.Key]
	if !isRead {
		var err error
		if note, err = l.run.Note(ctx, r.Key); err != nil {
			return Record{}, err
		}
	}
	content, bytes, _ := strings.Cut(note.Text, " ")
	if content != r.Revision {
		bytes = digest(r.Message.Body)
		note.Text = r.Revision + " " + bytes
	}
	r.Revision = bytes
	notes[r.Key] = note
	return r.Record, nil
}
