package poll

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/saga"
)

// This file takes one page of a [listing], from its request to its delivery.

// readPage delivers the page at the cursor, and reports whether the run goes on.
func (l *listing) readPage(ctx context.Context) (more bool, err error) {
	at := l.position()
	request, err := l.requestAt(at)
	if err != nil {
		return false, err
	}
	numbered := l.numbered(request)
	l.notePlace(request, numbered)
	isFirst := l.cursor.At == Position{}
	asked := pageRequest{Position: at, isRepeatable: numbered || isFirst, time: time.Now()}
	message, err := fetch.Do(ctx, l.client, request)
	givenByHand := l.cursor.Request == ""
	switch {
	case numbered && !givenByHand && l.pastTheEnd(err):
		if err := l.size.checkEnd(l.cursor.Passes.This.Records, err); err != nil {
			return false, errors.Join(err, l.restart(ctx))
		}
		l.resumed = false
		return l.endPass(ctx, filteredPage{}, Position{})
	case l.resumed && fetch.Stale(err):
		l.run.Logger.WarnContext(ctx, "the saved page is refused, so the listing starts again", "error", err)
		return true, l.restart(ctx)
	case err != nil:
		return false, err
	}
	l.resumed = false
	l.pages++
	reply := Reply{Message: message, Position: at, limits: l.run.Limits}
	found, next, err := l.understand(ctx, request, &reply)
	if err != nil {
		return false, fmt.Errorf("page %d: %w", l.pages, err)
	}
	_, counts := l.Pager.(counter)
	asked.mayShareItsPlace = next != Position{} && (next == at || isFirst && !counts)
	return l.takePage(ctx, asked, reply, l.listed(reply, found), next)
}

// takePage delivers what is new in a page that was read, and reports whether the run goes on.
func (l *listing) takePage(ctx context.Context, asked pageRequest, reply Reply, records []listedRecord, next Position) (more bool, err error) {
	at := asked.Position
	l.noteClock(reply)
	if err := l.recognise(ctx, asked, records); errors.Is(err, errListAgain) {
		l.pages -= l.cursor.Passes.Pages + 1 // or MaxPages could end each run before this page
		return true, l.restart(ctx)
	} else if err != nil {
		return false, l.giveUpPage(ctx, asked, err)
	}
	if !l.WholePage {
		if err := l.checkKeys(ctx, records); err != nil {
			return false, fmt.Errorf("page %d: %w", l.pages, err)
		}
	}
	ids := identities(records)
	if err := l.visited.Visit(fmt.Sprint(at), ids); err != nil {
		return false, err
	}
	if _, counts := l.Pager.(counter); counts && len(ids) > 0 && slices.Equal(ids, l.lastPage) {
		return false, fmt.Errorf("%w: pages %d and %d are the same, as if the service ignored the number", ErrLoop, l.pages-1, l.pages)
	}
	l.lastPage = ids
	l.count(ids)
	if l.Pager != nil {
		l.size.note(reply, l.recordName())
	}
	page, err := l.withoutRepeats(ctx, reply, records)
	if err != nil {
		return false, fmt.Errorf("page %d: %w", l.pages, err)
	}
	if len(page.Records) > 0 && l.isRechecked() {
		if err := l.noteDelivered(ctx, reply, &page); err != nil {
			return false, l.giveUpPage(ctx, asked, err)
		}
	}
	// A feed of changes says "nothing new" with no records and the same token.
	caughtUp := next.Token != "" && next == at && reply.Records == 0
	if caughtUp || next == (Position{}) {
		return l.endPass(ctx, page, next)
	}
	l.cursor.At, l.cursor.Request = next, l.digest
	page.writes = slices.Concat(page.writes, l.seen.savePage(), l.readings.savePage())
	return true, l.deliver(ctx, page)
}

// giveUpPage returns the error of a page that was read and cannot be delivered. Its link
// may give the next page next time, so then the pass starts again, unless a quota is the cause.
func (l *listing) giveUpPage(ctx context.Context, asked pageRequest, err error) error {
	err = fmt.Errorf("page %d: %w", l.pages, err)
	if asked.isRepeatable || fetch.Status(err) == http.StatusTooManyRequests {
		return err
	}
	return errors.Join(err, l.restart(ctx))
}

func (l *listing) requestAt(at Position) (endpoint.Request, error) {
	if l.cursor.To.IsZero() {
		l.cursor.To = l.run.Started
	}
	at.URL = fetch.RestoreSecrets(l.URL, fetch.Secure(l.URL, at.URL))
	at.Suffix = fetch.RestoreSecrets(l.URL, at.Suffix)
	window := datevar.Window{From: l.cursor.From, LookBack: l.lookBack(), To: l.cursor.To, Range: l.windowed}
	request, err := l.request(variables{window: window, token: at.Token, run: l.run.ID, logger: l.run.Logger}, at)
	request.Limits = l.run.Limits
	return request, err
}

// understand returns a reply's records and the position after it.
func (l *listing) understand(ctx context.Context, request endpoint.Request, reply *Reply) (records []Record, next Position, err error) {
	if l.Judge != nil {
		if _, err := l.Judge.Transform(ctx, &saga.Scope{}, reply.Message); err != nil {
			return nil, next, fmt.Errorf("the judge refuses the reply: %w", err)
		}
	}
	records, err = l.split(reply)
	if err != nil || l.Pager == nil {
		return records, next, err
	}
	if next, err = l.Pager.Next(ctx, *reply); err == nil && next.URL != "" {
		next.URL, err = fetch.Resolve(request.URL, next.URL)
	}
	next.URL = fetch.HideSecrets(l.URL, next.URL)
	next.Suffix = fetch.HideSecrets(l.URL, next.Suffix)
	return records, next, err
}
