package poll

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file reads pages only to look at them: nothing is delivered, and the cursor stays.

// aside returns a listing of exactly one window.
func (l *listing) aside(from, to time.Time) *listing {
	aside := *l
	aside.LookBack = -1
	aside.cursor = restCursor{From: from, To: to, Lines: l.cursor.Lines}
	return &aside
}

// eachPage shows see the pages that have records.
func (l *listing) eachPage(ctx context.Context, see func(Reply, []listedRecord)) error {
	visited := fetch.Visited{}
	var lastPage []string
	for {
		at := l.position()
		reply, records, next, err := l.fetchPage(ctx, at)
		// A service may refuse a page past the last, or a window of no length.
		mayBeRefused := l.cursor.At != Position{} || l.cursor.overlapOnly()
		if mayBeRefused && isRefusal(err) {
			return nil
		}
		if err != nil {
			return err
		}
		if len(records) > 0 {
			see(reply, records)
		}
		if next == (Position{}) || next == at && l.isEmpty(reply) {
			return nil
		}
		ids := identities(records)
		if err := visited.Visit(fmt.Sprint(at), ids); err != nil {
			return err
		}
		// A service that ignores a page's number gives the same records under each.
		if _, counts := l.Pager.(counter); counts && slices.Equal(ids, lastPage) {
			return nil
		}
		lastPage = ids
		l.cursor.At = next
	}
}

func isRefusal(err error) bool {
	status := fetch.Status(err)
	return status != 0 && fetch.Stale(err) || status == http.StatusRequestedRangeNotSatisfiable
}

func (l *listing) isEmpty(reply Reply) bool {
	if l.Records != "" {
		return reply.Records == 0
	}
	page := l.splitPage(reply)
	return page.count().Parts == 0
}

// position returns that of the page at the cursor.
func (l *listing) position() Position {
	at := l.cursor.At
	if count, counts := l.Pager.(counter); counts && at.Token == "" {
		at.Token = strconv.Itoa(count.first)
	}
	return at
}

// fetchPage asks for a page, and reads its records.
func (l *listing) fetchPage(ctx context.Context, at Position) (reply Reply, records []listedRecord, next Position, err error) {
	request, err := l.requestAt(at)
	if err != nil {
		return reply, nil, next, err
	}
	reply = Reply{Position: at, limits: l.run.Limits}
	if reply.Message, err = fetch.Do(ctx, l.client, request); err != nil {
		return reply, nil, next, err
	}
	found, next, err := l.understand(ctx, request, &reply)
	if err != nil {
		return reply, nil, next, err
	}
	return reply, l.listed(reply, found), next, nil
}
