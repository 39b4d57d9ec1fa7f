package odata

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"strings"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file keeps the poller's sink from getting an entity again for its links alone.
//
// Such an entity has a note: its digest without the links, a space, and the revision
// under which it was offered. It keeps that revision while the digest stays. The digest
// cannot be the revision, since the sink may hold one from before there were notes.
//
// A note without a revision is that of a spared entity: one which an earlier release
// delivered, under a revision that is not known.

// offer adds an entry's record to out, unless the entity is spared.
func (l *listing) offer(ctx context.Context, e entry, out *poll.Page) error {
	sighted, isBack, err := l.sight(ctx, e.row)
	if err != nil {
		return err
	}
	record := l.record(e.row)
	digest, hasLinks := l.recordDigest(record)
	if !hasLinks || e.row.Removed {
		out.Records = append(out.Records, sighted.revise(record))
		return l.stopSparing(ctx, e.row)
	}
	note, err := l.loadNote(ctx, e.row)
	if err != nil {
		return err
	}
	noted, revision, _ := strings.Cut(note.Text, " ")
	wasSpared := note.Text == digest && l.cursor.Spares
	delivered := wasSpared || note.Text == "" && e.givenEarlier
	if delivered && !isBack && l.Mode == Delta && !l.RunLastRequest {
		note.Text = digest
		l.cursor.Spares = true
		return nil
	}
	if noted != digest || revision == "" {
		revision = defaultRevision(record)
	}
	note.Text = digest + " " + revision
	record.Revision = revision
	out.Records = append(out.Records, sighted.revise(record))
	return nil
}

// recordDigest is the same for two records that differ only in their links.
func (l *listing) recordDigest(record poll.Record) (digest string, hasLinks bool) {
	body, annotated := l.withoutLinks(record.Message.Body)
	content, signed := l.withoutSignatures(body)
	if !annotated && !signed {
		return "", false
	}
	return fetch.Digest(content), true
}

// defaultRevision is the one that the poller gives to a record without any.
func defaultRevision(record poll.Record) string {
	sum := sha256.Sum256(record.Message.Body)
	return hex.EncodeToString(sum[:])
}

// stopSparing is for a row without links. If its entity was spared and gets its links
// back, that is a change.
func (l *listing) stopSparing(ctx context.Context, row Row) error {
	if !l.cursor.Spares {
		return nil
	}
	note, err := l.loadNote(ctx, row)
	if err == nil && note.Text != "" {
		note.Text = noteUnknown
	}
	return err
}

// withdraw takes back what was offered in a page that has failed. The sink gets all
// of a page or none.
func (l *listing) withdraw(out *poll.Page) {
	if l.To == nil {
		out.Records = nil
		clear(l.notes)
	}
}
