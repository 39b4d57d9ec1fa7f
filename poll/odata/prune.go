package odata

import (
	"context"
	"encoding/json"
	"fmt"
	"hash/maphash"
	"net/http"
	"slices"
	"strings"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/poll/internal/odatafilter"
	"github.com/waybill/waybill/saga"
)

// ErrWouldEmpty means that [Delete] found none of a table's rows in the
// service, which is more often a fault than the truth. Nothing was deleted.
// See [Source.AllowEmpty].
const ErrWouldEmpty saga.Code = "the delete would leave no row"

// A pruning compares a destination's rows with the keys that the service lists for one set.
type pruning struct {
	*job
	// keys is the set narrowed to its key, and local to its key and what the
	// filter reads.
	keys, local *shape
	filter      *odatafilter.Filter
	seed        maphash.Seed
	// listed has the digest of each key in the service, sorted. If two collide,
	// a row stays until the next run, which has another seed.
	listed []uint64
}

// narrow returns s with only its key and the given paths.
func (s *shape) narrow(paths []string) *shape {
	n := &shape{collection: s.collection, table: Table{Name: s.table.Name}, modified: -1, key: make([]int, len(s.key))}
	var selects []string
	for i, column := range s.table.Columns {
		if !column.Key && !slices.Contains(paths, s.paths[i]) {
			continue
		}
		if at := slices.Index(s.key, i); at >= 0 {
			n.key[at], selects = len(n.paths), append(selects, s.paths[i])
		}
		column.Modified = false
		n.table.Columns, n.paths = append(n.table.Columns, column), append(n.paths, s.paths[i])
	}
	n.selects = strings.Join(selects, ",")
	return n
}

// newPruning returns an error if a stored row cannot be held against the filter.
func (j *job) newPruning(s *shape, filter string) (*pruning, error) {
	parsed, err := odatafilter.Parse(filter)
	if err != nil {
		return nil, err
	}
	for _, path := range parsed.Properties() {
		if !slices.Contains(s.paths, path) {
			return nil, fmt.Errorf("%s is not a column", path)
		}
	}
	return &pruning{job: j, keys: s.narrow(nil), local: s.narrow(parsed.Properties()), filter: parsed, seed: maphash.MakeSeed()}, nil
}

func (j *job) prune(ctx context.Context, s *shape) error {
	// A row that is gone from the service can only be held against the filter here.
	p, err := j.newPruning(s, j.Filter)
	if err != nil {
		return saga.Permanent(fmt.Errorf("cannot tell which rows the filter covers: %w", err))
	}
	if err := p.listKeys(ctx); err != nil {
		return err
	}
	if !j.AllowEmpty {
		if err := p.checkAnyListed(ctx); err != nil {
			return err
		}
	}
	var gone []Row
	flush := func() error {
		if len(gone) == 0 {
			return nil
		}
		batch := gone
		gone = nil
		return j.listing(p.keys).giveAndSave(ctx, batch)
	}
	err = p.eachCovered(ctx, func(row Row, listed bool) (more bool, err error) {
		if listed {
			return true, nil
		}
		if exists, err := p.exists(ctx, row); exists || err != nil {
			return err == nil, err
		}
		removal := Row{Removed: true, Values: make([]json.RawMessage, 0, len(p.keys.paths))}
		for i, column := range p.local.table.Columns {
			if column.Key {
				removal.Values = append(removal.Values, row.Values[i])
			}
		}
		if gone = append(gone, removal); len(gone) == batchRows {
			return true, flush()
		}
		return true, nil
	})
	if err != nil {
		return err
	}
	return flush()
}

func (p *pruning) listKeys(ctx context.Context) error {
	err := p.eachKeyPage(ctx, p.keys, p.Filter, func(ids []string) error {
		for _, id := range ids {
			p.listed = append(p.listed, maphash.String(p.seed, id))
		}
		return p.run.Deliver(ctx, poll.Page{Detail: p.keys.Name})
	})
	slices.Sort(p.listed)
	return err
}

// eachKeyPage lists the identities of the entities that match filter. keys is a
// shape that is narrowed to its key.
func (j *job) eachKeyPage(ctx context.Context, keys *shape, filter string, visit func(ids []string) error) error {
	visited := fetch.Visited{}
	for url := j.firstURL(keys, filter, [2]string{"$expand", ""}); url != ""; {
		_, page, err := j.getPage(ctx, url, false)
		if err == nil {
			err = visited.Visit(url, page.content())
		}
		if err != nil {
			return err
		}
		ids := make([]string, len(page.entities))
		for i, entity := range page.entities {
			row, _, err := keys.row(entity, false, j.run.Limits)
			if err != nil {
				return err
			}
			ids[i] = keys.identity(row)
		}
		if err := visit(ids); err != nil {
			return err
		}
		url = page.next
	}
	return nil
}

// checkAnyListed fails if the filter covers rows and the listing has none of them.
func (p *pruning) checkAnyListed(ctx context.Context) error {
	covered, anyListed := 0, false
	err := p.eachCovered(ctx, func(_ Row, listed bool) (bool, error) {
		covered, anyListed = covered+1, listed
		return !listed, nil
	})
	if err == nil && covered > 0 && !anyListed {
		return saga.Permanent(fmt.Errorf("%w: the service lists none of the %d rows; set AllowEmpty if that is right", ErrWouldEmpty, covered))
	}
	return err
}

// eachCovered visits the destination's rows that match the filter.
func (p *pruning) eachCovered(ctx context.Context, visit func(row Row, listed bool) (more bool, err error)) error {
	s := p.local
	for row, err := range p.To.(Lister).Rows(ctx, s.table) {
		if err != nil {
			return err
		}
		covered := p.filter.Match(func(path string) odatafilter.Value {
			i := slices.Index(s.paths, path)
			return odatafilter.Value{Null: isNull(row.Values[i]), Text: text(row.Values[i]), Kind: kind(s.table.Columns[i].Type)}
		})
		if !covered {
			continue
		}
		_, listed := slices.BinarySearch(p.listed, maphash.String(p.seed, s.identity(row)))
		if more, err := visit(row, listed); !more || err != nil {
			return err
		}
	}
	return nil
}

func kind(edmType string) odatafilter.Kind {
	switch {
	case isNumber(edmType):
		return odatafilter.Number
	case edmType == edmTime, edmType == edmDate:
		return odatafilter.Time
	case edmType == edmString:
		return odatafilter.String
	}
	return odatafilter.Word
}

// exists asks for an entity by its key. Only a 404 says that it is gone.
func (p *pruning) exists(ctx context.Context, row Row) (bool, error) {
	url, err := p.local.entityURL(row)
	if err == nil {
		_, err = p.get(ctx, p.address.withQuery(url), nil)
	}
	if fetch.Status(err) == http.StatusNotFound {
		return false, nil
	}
	return err == nil, err
}
