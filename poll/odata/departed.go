package odata

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// This file is about entities that have left the filter. They still exist, and
// their rows must not keep the values with which they matched it.

// resolveRemovals replaces each entry of a delta link's page that may stand for
// such an entity with the entity itself. It returns the page's body.
func (l *listing) resolveRemovals(ctx context.Context, p page, body []byte) ([]byte, error) {
	replaced := false
	for i, raw := range p.entities {
		row, _, err := l.row(raw, true, l.run.Limits)
		mayExist := row.reason == "changed" || row.reason == "" && l.Filter != ""
		if err != nil || !row.Removed || !mayExist {
			continue // the import reports an entity that cannot be read
		}
		entity, err := l.current(ctx, row)
		if fetch.Status(err) == http.StatusNotFound {
			continue
		}
		if err != nil {
			return nil, fmt.Errorf("read %s, which has left the filter: %w", l.identity(row), err)
		}
		p.entities[i], replaced = entity, true
	}
	if !replaced {
		return body, nil
	}
	return p.marshal()
}

// current asks for a row's entity by its key.
func (l *listing) current(ctx context.Context, row Row) (json.RawMessage, error) {
	url, err := l.entityURL(row)
	if err != nil {
		return nil, err
	}
	url = l.address.withQuery(url, [2]string{"$expand", l.address.options["$expand"]}, [2]string{"$select", l.selects})
	reply, err := l.get(ctx, url, nil)
	if err != nil {
		return nil, err
	}
	entity, err := document.CheckJSON(reply.Body, l.run.Limits.Depth)
	if err != nil {
		return nil, err
	}
	x := expansion{job: l.job, base: url, size: len(entity)}
	return x.complete(ctx, entity)
}

// refreshDeparted is for a listing, whose filter hides the change by which an entity
// leaves it. It writes the current values of those whose rows the destination has.
func (l *listing) refreshDeparted(ctx context.Context, stampFilter string) error {
	lister, ok := l.To.(Lister)
	if !ok || l.Filter == "" || l.address.incomplete() != "" {
		return nil
	}
	if l.cursor.At.Whole || stampFilter == "" {
		return l.refreshUnlisted(ctx)
	}
	departed, err := l.changedOutside(ctx, stampFilter)
	if needsFilter(err) {
		return l.refreshUnlisted(ctx)
	}
	if err != nil || len(departed) == 0 {
		return err
	}
	keys := l.narrow(nil)
	var held []Row
	for row, err := range lister.Rows(ctx, keys.table) {
		if err != nil {
			return err
		}
		if departed[keys.identity(row)] {
			held = append(held, row)
		}
	}
	return l.refresh(ctx, keys, held)
}

// needsFilter reports whether err is how a service refuses a listing without the
// source's filter.
func needsFilter(err error) bool {
	status := fetch.Status(err)
	return status == http.StatusBadRequest || status == http.StatusForbidden
}

// refreshUnlisted goes by no stamp. It refreshes the rows that match the filter as
// they are stored, although the service no longer lists their entities under it.
func (l *listing) refreshUnlisted(ctx context.Context) error {
	p, err := l.newPruning(l.shape, l.Filter)
	if err != nil { // only the service can apply this filter, so any row may match it
		p, _ = l.newPruning(l.shape, "")
	}
	anyRow := false
	err = p.eachCovered(ctx, func(Row, bool) (more bool, err error) {
		anyRow = true
		return false, nil
	})
	if err != nil || !anyRow {
		return err
	}
	if err := p.listKeys(ctx); err != nil {
		return err
	}
	var unlisted []Row
	err = p.eachCovered(ctx, func(row Row, listed bool) (more bool, err error) {
		if !listed {
			unlisted = append(unlisted, row)
		}
		return true, nil
	})
	if err == nil && len(unlisted) > fewRows {
		unlisted, err = l.withoutDeleted(ctx, p.local, unlisted)
	}
	if err != nil {
		return err
	}
	return l.refresh(ctx, p.local, unlisted)
}

// fewRows are cheaper to ask for one by one than to look for in a listing.
const fewRows = 20

// withoutDeleted leaves out the rows, of the shape s, whose entities are gone. Such
// rows pile up, and each would cost a request in every run.
func (l *listing) withoutDeleted(ctx context.Context, s *shape, rows []Row) ([]Row, error) {
	gone := map[string]bool{}
	for _, row := range rows {
		gone[s.identity(row)] = true
	}
	err := l.eachKeyPage(ctx, l.narrow(nil), "", func(ids []string) error {
		for _, id := range ids {
			delete(gone, id)
		}
		return nil
	})
	if needsFilter(err) {
		return rows, nil
	}
	return slices.DeleteFunc(rows, func(row Row) bool { return gone[s.identity(row)] }), err
}

// changedOutside returns the identities of the changed entities that do not match
// the filter. It takes two listings of keys, as not every service has "not".
func (l *listing) changedOutside(ctx context.Context, stampFilter string) (map[string]bool, error) {
	keys := l.narrow(nil)
	outside := map[string]bool{}
	err := l.eachKeyPage(ctx, keys, stampFilter, func(ids []string) error {
		for _, id := range ids {
			outside[id] = true
		}
		return nil
	})
	if err != nil || len(outside) == 0 {
		return nil, err
	}
	err = l.eachKeyPage(ctx, keys, l.withFilter(stampFilter), func(ids []string) error {
		for _, id := range ids {
			delete(outside, id)
		}
		return nil
	})
	return outside, err
}

// refresh writes the current values of rows, which have the shape keys.
func (l *listing) refresh(ctx context.Context, keys *shape, rows []Row) error {
	for batch := range slices.Chunk(rows, batchRows) {
		if err := l.refreshBatch(ctx, keys, batch); err != nil {
			return err
		}
	}
	return nil
}

func (l *listing) refreshBatch(ctx context.Context, keys *shape, rows []Row) error {
	var current []Row
	for _, keyRow := range rows {
		row := Row{Values: make([]json.RawMessage, len(l.paths))}
		for n, i := range l.key {
			row.Values[i] = keyRow.Values[keys.key[n]]
		}
		entity, err := l.current(ctx, row)
		if fetch.Status(err) == http.StatusNotFound {
			continue
		}
		if err == nil {
			row, _, err = l.row(entity, false, l.run.Limits)
		}
		if err != nil {
			return fmt.Errorf("read %s, which has left the filter: %w", keys.identity(keyRow), err)
		}
		current = append(current, row)
	}
	return l.giveAndSave(ctx, current)
}
