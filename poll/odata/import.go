package odata

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga"
)

const (
	// batchRows is the most rows that a destination gets at once.
	batchRows = 1000
	// A reply that fails this often is fetched again, in case the fault is in an
	// entity that has since been put right.
	mostFailures = 10
)

// A replyHeader is the first line of a stored reply. It has all that importing needs,
// so not even the metadata is fetched.
type replyHeader struct {
	Collection collection
	Several    bool
	// From is the request's URL, without its query.
	From    string
	Changes bool
}

// store saves a reply, with a high-water mark at its start.
func (l *listing) store(ctx context.Context, from string, body []byte) error {
	path, _, _ := bytes.Cut([]byte(from), []byte("?"))
	head, err := document.Marshal(replyHeader{Collection: l.collection, Several: l.several, From: string(path), Changes: l.cursor.At.Changes})
	if err != nil {
		return err
	}
	l.cursor.At.Held = &highWater{}
	return l.run.Save(ctx, l.cursor.String(), slices.Concat(head, []byte("\n"), body))
}

// stored returns the stored reply.
func (j *job) stored(ctx context.Context) (*listing, page, replyHeader, error) {
	var head replyHeader
	attachment, err := j.run.Attachment(ctx)
	if err != nil {
		return nil, page{}, head, err
	}
	line, body, _ := bytes.Cut(attachment, []byte("\n"))
	if json.Unmarshal(line, &head) != nil {
		return nil, page{}, head, saga.Permanent(errors.New("this poller has no stored reply"))
	}
	j.several = head.Several
	s, err := j.shape(head.Collection)
	if err != nil {
		return nil, page{}, head, err
	}
	p, err := parsePage(body, head.From, j.run.Limits)
	return j.listing(s), p, head, err
}

// importLast imports all of the stored reply.
func (j *job) importLast(ctx context.Context) error {
	l, p, head, err := j.stored(ctx)
	if err != nil {
		return err
	}
	j.cursor.At.Changes = head.Changes
	out := poll.Page{Detail: l.Name}
	if _, err := l.write(ctx, p.entities, &out); err != nil {
		l.withdraw(&out)
		return errors.Join(fmt.Errorf("%s: %w", l.Name, err), l.deliver(ctx, out))
	}
	return l.deliver(ctx, out)
}

// importHeld imports what is above the high-water mark, and reports whether
// that was all that the run had to do.
func (j *job) importHeld(ctx context.Context) (finished bool, err error) {
	l, p, _, err := j.stored(ctx)
	if err != nil {
		return false, err
	}
	if err := l.importPage(ctx, p); err != nil {
		return false, fmt.Errorf("%s: %w", l.Name, err)
	}
	return j.cursor.At.Set == "" && !j.several && !j.hasGap(l.shape), nil
}

// importPage imports the stored page from its high-water mark on, and moves
// either the cursor or the mark.
func (l *listing) importPage(ctx context.Context, p page) error {
	relisted, err := l.loadRelisted(ctx)
	if err != nil {
		return err
	}
	held := l.cursor.At.Held
	before := l.cursor.At
	out := poll.Page{Detail: l.Name}
	done, err := l.write(ctx, p.entities[min(held.Done, len(p.entities)):], &out)
	if err == nil {
		if p.next == "" {
			l.endRelisting(relisted)
		}
		l.advance(ctx, p)
		out.Cursor = l.cursor.String()
		if err = l.deliver(ctx, out); err != nil {
			l.cursor.At = before
		}
		return err
	}
	l.withdraw(&out)
	if l.To == nil { // the records commit with the cursor or not at all
		l.cursor.At = before
		done = 0
	}
	held.Done += done
	held.Failures++
	if held.Failures >= mostFailures || held.Failures > 1 && saga.IsPermanent(err) {
		l.cursor.At.Held = nil
		l.cursor.At.Read -= held.Done
	}
	err = fmt.Errorf("import entity %d of %d in the page: %w", held.Done+1, len(p.entities), err)
	out.Cursor = l.cursor.String()
	return errors.Join(err, l.deliver(ctx, out))
}

// write gives entities to the destination or else adds them to out. It returns
// how many are dealt with.
func (l *listing) write(ctx context.Context, entities []json.RawMessage, out *poll.Page) (done int, err error) {
	for first := true; first || done < len(entities); first = false {
		batch, readErr := l.readBatch(entities[done:])
		n, err := l.writeBatch(ctx, batch, out)
		for _, e := range batch[:n] {
			if !e.skip {
				l.observe(e.row)
			}
		}
		done += n
		if err != nil || readErr != nil {
			return done, errors.Join(err, readErr)
		}
	}
	return done, nil
}

// readBatch reads the first entities, up to one that cannot be read.
func (l *listing) readBatch(entities []json.RawMessage) ([]entry, error) {
	var batch []entry
	earlier := l.earlier()
	for _, entity := range entities[:min(len(entities), batchRows)] {
		row, skip, err := l.row(entity, l.cursor.At.Changes, l.run.Limits)
		if err != nil {
			return batch, err
		}
		skip = skip || row.Removed && !l.passesOn(row)
		batch = append(batch, entry{row: row, skip: skip, givenEarlier: earlier.includes(l.shape, row)})
	}
	return batch, nil
}

// passesOn reports whether a removal that a delta link reports is imported.
func (l *listing) passesOn(removal Row) bool {
	// Such an entity could not be read by its key, which does not show it to be gone.
	onlyChanged := removal.reason == "changed"
	return !onlyChanged && !l.KeepRemoved && (l.To == nil || l.DeleteRemoved)
}

// writeBatch returns how many entries are dealt with.
func (l *listing) writeBatch(ctx context.Context, batch []entry, out *poll.Page) (int, error) {
	if l.To != nil {
		return l.give(ctx, batch, out)
	}
	for i, e := range batch {
		if e.skip {
			continue
		}
		if err := l.offer(ctx, e, out); err != nil {
			return i, err
		}
	}
	return len(batch), nil
}
