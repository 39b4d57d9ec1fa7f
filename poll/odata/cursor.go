package odata

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// A cursor holds how far each set has been read, and the listing under way.
type cursor struct {
	// Format is zero for the first two.
	Format int `json:"format,omitempty"`
	// From is the start that a person gave, for sets that have no mark.
	From  time.Time       `json:"from,omitzero"`
	Marks map[string]mark `json:"sets,omitempty"`
	At    position        `json:"at,omitzero"`
	// Spares says that an entity was kept from the sink, as one that an earlier
	// release had delivered.
	Spares bool `json:"spares,omitempty"`
}

// A mark is where the next delta of one set starts. It moves only when a
// listing has ended.
type mark struct {
	// Scope is a digest of the request and the columns for which the mark holds.
	Scope string    `json:"scope"`
	Since time.Time `json:"since,omitzero"`
	Link  string    `json:"link,omitempty"`

	// Collection is a digest of the set's URL. It outlasts a new filter or column.
	Collection string `json:"collection,omitempty"`
	// Gap is when a link was given up, until the deletions that it held are dealt with.
	Gap time.Time `json:"gap,omitzero"`

	// Earliest bounds the look back from Since. What lies before it was never wanted.
	Earliest time.Time `json:"earliest,omitzero"`
	// Moved is when Since last moved, and Whole when a listing last took no
	// account of it. Both are by the store's clock.
	Moved time.Time `json:"moved,omitzero"`
	Whole time.Time `json:"whole,omitzero"`
	// Settled says that a listing began a whole look back after Moved, so every
	// change with a stamp before Since has been read.
	Settled bool `json:"settled,omitempty"`
	// Earlier is set until every row that an earlier release gave has a note.
	Earlier *earlierRows `json:"earlier,omitempty"`
}

// A position is a listing under way.
type position struct {
	Set string `json:"set"`
	// Source is a digest of the settings for which the position holds.
	Source string `json:"source"`
	// Link is the page to read. It is empty for the first.
	Link string `json:"link,omitempty"`
	// Changes says that the listing began at a delta link.
	Changes bool `json:"changes,omitempty"`
	// Held is set while the stored reply is that page, and not all imported.
	Held *highWater `json:"held,omitempty"`

	// Whole says that the listing takes no account of the mark.
	Whole bool `json:"whole,omitempty"`
	// Relists says that it is the fresh listing after a gap, and notes the entities that it has.
	Relists bool `json:"relists,omitempty"`
	// Started is by the store's clock.
	Started time.Time `json:"started,omitzero"`
	// Earlier is set if an earlier release began the listing.
	Earlier *earlierRows `json:"earlier,omitempty"`

	// Began is by the service's clock, and Newest is the latest stamp read.
	Began  time.Time `json:"began,omitzero"`
	Newest time.Time `json:"newest,omitzero"`
	// Read counts entities, and Count is how many the service announced.
	Read  int `json:"read,omitempty"`
	Count int `json:"count,omitempty"`
	// Unsorted says that the entities do not come in the order of their stamps.
	Unsorted bool `json:"unsorted,omitempty"`
}

// A highWater mark says how much of the stored reply is imported.
type highWater struct {
	Done     int `json:"done"`
	Failures int `json:"failures,omitempty"`
}

func (c cursor) String() string {
	text, _ := document.Marshal(c) // every time in it was parsed
	return string(text)
}

func (j *job) readCursor() (err error) {
	if text := j.run.Cursor(); strings.HasPrefix(text, "{") {
		err = j.decodeCursor(text)
	} else if text != "" {
		j.cursor.From, err = datevar.Parse(text)
	}
	if err != nil {
		return fmt.Errorf("read the cursor: %w", err)
	}
	j.cursor.Format = notesFormat
	return nil
}

func (j *job) decodeCursor(text string) error {
	if err := json.Unmarshal([]byte(text), &j.cursor); err != nil {
		return err
	}
	if j.cursor.At.Source != j.digest() {
		j.cursor.At = position{}
	}
	return j.upgradeCursor(text)
}

// digest is stored, so the same settings must always give the same one.
func (j *job) digest() string {
	type layout struct {
		Table              string
		Columns, Constants map[string]string
	}
	layouts := map[string]layout{}
	for set, m := range j.Mappings {
		layouts[set] = layout{Table: m.Table, Columns: m.Columns, Constants: m.Constants}
	}
	return fetch.Digest(j.URL, string(j.Mode), j.Filter, j.Modified, fmt.Sprintf("%q %q %q", j.Sets, j.Select, layouts))
}

// scope changes when entities that were read before must be read again.
func (j *job) scope(s *shape) string {
	return fetch.Digest(j.firstURL(s, j.Filter), fmt.Sprint(s.table, s.paths))
}

// mark returns the mark of a set if it still holds, and otherwise a fresh one.
func (j *job) mark(s *shape) mark {
	m := j.cursor.Marks[s.Name]
	scope := j.scope(s)
	collection := fetch.Digest(j.address.withQuery(s.URL))
	if m.Scope == scope {
		m.Collection = collection // an earlier release stored none
		return m
	}
	fresh := mark{Scope: scope, Collection: collection, Since: j.cursor.From, Earliest: j.cursor.From}
	if m.Collection == collection {
		fresh.Gap = m.Gap
		if m.Link != "" {
			fresh.Gap = j.run.Started
		}
	}
	return fresh
}

func (j *job) setMark(s *shape, m mark) {
	if j.cursor.Marks == nil {
		j.cursor.Marks = map[string]mark{}
	}
	j.cursor.Marks[s.Name] = m
}
