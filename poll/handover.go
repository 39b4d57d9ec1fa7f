package poll

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill/waybill/saga"
)

// maxKeyBytes leaves room, within [saga.MaxKeyBytes], for what is put before a key.
const maxKeyBytes = 300

// handOver gives records to the sink, commits once through save, and returns
// the number of repeats.
func (r *Run) handOver(ctx context.Context, records []Record, save saga.Committer) (repeats int, err error) {
	subs := make([]saga.Submission, len(records))
	for i := range records {
		subs[i] = r.submission(&records[i])
	}
	var receipts []saga.Receipt
	switch {
	case len(subs) == 0:
		_, err = save.Commit(ctx, saga.Change{ID: saga.NewID()})
	case r.p.txSink != nil:
		receipts, err = r.p.txSink.SubmitTx(ctx, save, subs)
	case r.p.sink == nil:
		err = errors.New("the source has records to deliver, but the poller has no sink")
	default:
		receipts, repeats, err = r.submitThenSave(ctx, records, subs, save)
	}
	if refused, ok := errors.AsType[*saga.SubmissionError](err); ok && r.p.txSink != nil && refused.Index < len(records) {
		err = fmt.Errorf("record %.80q: %w", records[refused.Index].Key, err)
	}
	for _, receipt := range receipts {
		if receipt.Duplicate {
			repeats++
		}
	}
	return repeats, err
}

// submitThenSave serves a sink that cannot commit with the cursor. A function
// has no memory of keys, so the last revision of each is kept in the store.
func (r *Run) submitThenSave(ctx context.Context, records []Record, subs []saga.Submission, save saga.Committer) (receipts []saga.Receipt, repeats int, err error) {
	change := saga.Change{ID: saga.NewID()}
	if _, remembers := r.p.sink.(saga.TxSink); !remembers {
		all := len(subs)
		if subs, change.Checkpoints, err = r.dropRepeats(ctx, subs); err != nil {
			return nil, 0, err
		}
		repeats = all - len(subs)
	} else {
		r.keyByPlace(records, subs)
	}
	if len(subs) > 0 {
		if _, err := r.reload(ctx); err != nil {
			return nil, 0, err
		}
		if receipts, err = r.p.sink.SubmitAll(ctx, subs); err != nil {
			return nil, 0, fmt.Errorf("hand over: %w", err)
		}
	}
	// The sink has the page. A shutdown at this moment must not make it a repeat.
	ctx, cancel := outlast(ctx, r.p.opts.Lease)
	defer cancel()
	_, err = save.Commit(ctx, change)
	return receipts, repeats, err
}

// keyByPlace lets an engine on another store drop the records without a key, should
// their page come again because its cursor was not saved. Each is known by its content
// and by the last page before it, so an equal record of a later page is a new one.
func (r *Run) keyByPlace(records []Record, subs []saga.Submission) {
	s := &r.saved
	page := fmt.Sprintf("%d/%s/%d/", s.Created.UnixNano(), s.Epoch, s.HandedOver)
	earlier := map[string]int{}
	for i := range subs {
		if sub := &subs[i]; sub.DedupeKey == "" {
			content := cmp.Or(records[i].Revision, digest(sub.Message.Body))
			earlier[content]++
			place := digest(fmt.Appendf(nil, "%s%s/%d", page, content, earlier[content]))
			sub.DedupeKey = storable(url.PathEscape(r.Poller) + "/" + place)
			sub.Revision = place
		}
	}
}

// dropRepeats returns the submissions that are news, and the writes that
// remember them.
func (r *Run) dropRepeats(ctx context.Context, subs []saga.Submission) (news []saga.Submission, writes []saga.CheckpointWrite, err error) {
	written := map[string]int{}
	for _, sub := range subs {
		if sub.DedupeKey == "" {
			news = append(news, sub)
			continue
		}
		at, ok := written[sub.DedupeKey]
		if !ok {
			last, err := saga.LoadCheckpoint(ctx, r.p.store, dataName(r.p.name, "key/"+digest([]byte(sub.DedupeKey))))
			if err != nil {
				return nil, nil, err
			}
			if string(last.Value) == sub.Revision {
				continue
			}
			at, written[sub.DedupeKey] = len(writes), len(writes)
			writes = append(writes, saga.CheckpointWrite{Name: last.Name, Version: last.Version})
		}
		if string(writes[at].Value) != sub.Revision {
			writes[at].Value = []byte(sub.Revision)
			news = append(news, sub)
		}
	}
	return news, writes, nil
}

func (r *Run) submission(rec *Record) saga.Submission {
	opts := &r.p.opts
	sub := saga.Submission{
		Route: opts.Route, Entry: opts.Entry, Message: rec.Message, KeepRefused: true, Hold: rec.Hold,
		OrderKey: storable(rec.OrderKey),
		Vars:     map[string]string{VarPoller: r.Poller, InterchangeID: r.ID},
		Fields:   append(slices.Clip(rec.Fields), saga.Field{Name: InterchangeID, Value: r.ID}),
	}
	if rec.Key != "" {
		sub.Vars[VarKey] = rec.Key
		sub.DedupeKey = storable(url.PathEscape(r.Poller) + "/" + rec.Key)
		if sub.Revision = storable(rec.Revision); sub.Revision == "" {
			sub.Revision = digest(rec.Message.Body)
		}
		sub.Revision = r.saved.Epoch + "/" + sub.Revision
		if !opts.EntryOrder {
			sub.FallbackOrderKey = sub.DedupeKey
		}
		if rec.Hold != nil { // it waits for a person, and the entry's other records must not
			sub.OrderKey = cmp.Or(sub.OrderKey, sub.DedupeKey)
		}
	}
	maps.Copy(sub.Vars, rec.Vars)
	return sub
}

// storable returns key or, if a store could not index that, its digest.
func storable(key string) string {
	if len(key) > maxKeyBytes || !utf8.ValidString(key) || strings.IndexByte(key, 0) >= 0 {
		return digest([]byte(key))
	}
	return key
}

func digest(b []byte) string {
	sum := sha256.Sum256(b)
	return hex.EncodeToString(sum[:])
}
