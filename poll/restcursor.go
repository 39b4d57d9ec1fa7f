package poll

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/poll/internal/fetch"
)

// restCursor holds the window and the position within it, so they are saved
// together.
type restCursor struct {
	From time.Time `json:"from,omitzero"`
	// Earliest bounds the look back from From. What lies before it was never
	// wanted, or could not be told from a repeat.
	Earliest time.Time `json:"earliest,omitzero"`
	// To, At and Request are set while a listing is unfinished. Request is a
	// digest of the templates for which At holds.
	To      time.Time `json:"to,omitzero"`
	At      Position  `json:"at,omitzero"`
	Request string    `json:"request,omitempty"`
	// Behind is how far the service's clock was behind the store's at To.
	Behind time.Duration `json:"behind,omitempty"`
	Passes passes        `json:"passes,omitzero"`

	// Seen names the [seenRecords] that belong to this cursor.
	Seen string `json:"seen,omitempty"`
	// Readings names the [readings] that do.
	Readings readingIDs `json:"readings,omitzero"`
	// PagesComeOnce says that one of this window's links did not give the same page twice.
	PagesComeOnce bool `json:"pagesComeOnce,omitempty"`
	// Recheck names the windows that are to be checked for late records.
	Recheck string `json:"recheck,omitempty"`
	// Identity is a digest of the settings that told one record from another.
	// Cursors of the first format have none.
	Identity string `json:"identity,omitempty"`
	// Unrecorded says that the window's first pages are not among those seen.
	Unrecorded bool `json:"unrecorded,omitempty"`

	// Keyed says that a record has had a key, so the key's path is right.
	Keyed bool `json:"keyed,omitempty"`
	// List is the path of the one list that the pages of a source without Records
	// were found to have.
	List string `json:"list,omitempty"`
	// Lines says that a reply was JSON Lines, so an empty one has no records.
	Lines bool `json:"lines,omitempty"`
}

func (c restCursor) String() string {
	text, _ := document.Marshal(c) // the times are the store's, or were parsed
	return string(text)
}

// end is when the window ends by the service's clock.
func (c restCursor) end() time.Time { return c.To.Add(-c.Behind) }

// overlapOnly reports whether the window is only the overlap before From.
func (c restCursor) overlapOnly() bool { return !c.To.IsZero() && c.To.Equal(c.From) }

func (l *listing) readCursor(text string) (err error) {
	// A token that a person gives may be JSON too.
	var saved restCursor
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	identity := fetch.Digest(l.Records, l.Key, strconv.FormatBool(l.WholePage))
	switch {
	case text == "":
	case text[0] == '{' && decoder.Decode(&saved) == nil:
		l.cursor = saved
		if saved.Request != l.digest {
			l.rewind()
		}
		if saved.Identity != identity {
			l.excludeDelivered()
		}
	case l.windowed:
		l.cursor.From, err = datevar.Parse(text)
		l.cursor.Earliest = l.cursor.From
	case l.uses(tokenName):
		l.cursor.At.Token = text
	default:
		l.cursor.At.URL = text
	}
	if err != nil {
		return fmt.Errorf("read the cursor: %w", err)
	}
	if l.windowed {
		l.cursor.Identity = identity
	}
	if l.cursor.List != "" && l.windowed && !l.knowsRepeats() {
		l.useList()
	}
	return nil
}

// excludeDelivered keeps the look back away from records that were delivered
// without a trace by which these settings would know them.
func (l *listing) excludeDelivered() {
	c := &l.cursor
	if !l.windowed {
		return
	}
	c.Earliest = c.From
	c.Unrecorded = c.At != Position{}
	c.Readings = readingIDs{}
}

// keysSuffice reports whether each record is a message with a key, so that the
// poller knows a repeat however old it is.
func (l *listing) keysSuffice() bool { return l.Key != "" && !l.WholePage }

// knowsRepeats reports whether a record that is read again can be told. It cannot
// inside a page that is passed on unread.
func (l *listing) knowsRepeats() bool { return l.Records != "" || l.Key != "" }

// listsSameRecordsAgain reports whether, in a source without a window, a record
// that two runs in a row list is one record. It need not be if the request names
// a date. A page is a snapshot, which would be wrong without its old records.
func (l *listing) listsSameRecordsAgain() bool {
	return l.Records != "" && !l.WholePage && !l.Redeliver && !l.uses("date")
}

// lookBack returns how long before the cursor's From the window starts.
func (l *listing) lookBack() time.Duration {
	switch {
	case l.LookBack < 0:
		return 0
	case l.LookBack > 0 && l.keysSuffice():
		return l.LookBack
	}
	return min(cmp.Or(l.LookBack, fetch.DefaultLookBack), l.cursor.From.Sub(l.cursor.Earliest))
}

// noteClock notes a service whose clock is behind the store's. It stamps later
// changes with times before To, so the next window must start by its clock.
func (l *listing) noteClock(reply Reply) {
	const tolerance = time.Minute // the look back covers this much
	date, err := http.ParseTime(reply.Message.Header.Get("Date"))
	behind := l.cursor.To.Sub(date)
	if err == nil && behind > tolerance && l.windowed && l.LookBack >= 0 && l.knowsRepeats() {
		l.cursor.Behind = max(l.cursor.Behind, behind)
	}
}

// rewind goes back to the first page, and lets the window end at a later time.
func (l *listing) rewind() {
	c := &l.cursor
	c.To, c.Behind = time.Time{}, 0
	c.At, c.Request = Position{}, ""
	c.Passes = passes{}
}

// closeWindow makes the next window start where this one ended.
func (l *listing) closeWindow() {
	c := &l.cursor
	if l.windowed {
		if !l.keysSuffice() && !c.From.IsZero() {
			c.Earliest = c.From.Add(-l.lookBack())
		}
		c.From = c.end()
		// A window whose records cannot be told is not read again, unless it had none.
		if c.Unrecorded || !l.knowsRepeats() && !l.foundNothing {
			c.Earliest = c.From
		}
		if c.From.Before(c.Earliest) {
			c.From = c.Earliest
		}
	}
	c.Unrecorded = false
	c.PagesComeOnce = false
	l.rewind()
}
