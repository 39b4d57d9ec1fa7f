package filefeed

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io/fs"
	"net/url"
	"time"
)

const stateFormat = 1

// state is what a scan knows from earlier scans. It is stored as the poller's
// attachment, because a reset must not forget the files that were moved aside.
type state struct {
	Format int `json:"fileFeed"`
	// Present holds the files in the folder, by escaped name.
	Present map[string]*arrival `json:"present,omitempty"`
	// Moved holds the stored files that have left the folder and are still
	// watched or still to be removed, oldest first.
	Moved []*arrival `json:"moved,omitempty"`
	// Unsent is a file that the server gave out once and no longer has.
	Unsent *unsent `json:"unsent,omitempty"`
	// Habit is what the server was seen to do with a file that is read.
	Habit habit `json:"habit,omitempty"`
	// Opened holds the files that may have been given out, and are not stored.
	Opened []opening `json:"opened,omitempty"`
	// Lost holds those of them that have gone, until a person knows of it.
	Lost []loss `json:"lost,omitempty"`
	// Doubts holds those whose names have another stamp, until these are read again.
	Doubts []doubt `json:"doubts,omitempty"`
	// Replaced holds what was read of those that proved to have gone, until it is stored.
	Replaced []unsent `json:"replaced,omitempty"`
}

// An arrival is one appearance of a file under its name.
type arrival struct {
	Name fileName `json:"name"`
	// ID tells it from other arrivals under that name. It is empty for a file
	// that may have been delivered before the poller kept any state.
	ID    string `json:"id,omitempty"`
	Stamp stamp  `json:"stamp"`
	// Stored is what was delivered, at StoredAt.
	Stored   content   `json:"stored,omitzero"`
	StoredAt time.Time `json:"storedAt,omitzero"`
	// Delivered is the stamp with which a file that stays on a server was last
	// delivered.
	Delivered stamp `json:"delivered,omitzero"`
	// Earlier is what was delivered from this file before it changed.
	Earlier content `json:"earlier,omitzero"`
	// Finished is true if no writer can add to the file.
	Finished bool `json:"finished,omitempty"`
	// Target is the path to which the file is, or is about to be, moved.
	Target fileName `json:"target,omitempty"`
	// Remove is true if the file at Target is to be removed in the end.
	Remove bool `json:"remove,omitempty"`
	// GoneAt is when a file that the poller leaves in place was first missed.
	GoneAt time.Time `json:"goneAt,omitzero"`
}

type unsent struct {
	Name     fileName `json:"name"`
	Revision string   `json:"revision"`
	Body     []byte   `json:"body"`
	// Cut says why Body may be only a part of the file.
	Cut string `json:"cut,omitempty"`
}

// A stamp is what a file system says of a file. It only shows change: the size
// need not be true.
type stamp struct {
	Size int64 `json:"size"`
	// Time is in nanoseconds since 1970.
	Time int64 `json:"time"`
}

func stampOf(info fs.FileInfo) stamp { return stamp{info.Size(), info.ModTime().UnixNano()} }

// content identifies a file's bytes.
type content struct {
	Length int    `json:"length"`
	Digest string `json:"sha256"`
}

func contentOf(body []byte) content {
	sum := sha256.Sum256(body)
	return content{len(body), hex.EncodeToString(sum[:])}
}

// grewInto reports whether body is c with more after it.
func (c content) grewInto(body []byte) bool {
	return c.Length > 0 && c.Length < len(body) && contentOf(body[:c.Length]) == c
}

// A fileName is stored escaped, since JSON would alter one that is not UTF-8.
type fileName string

func (n fileName) escaped() string { return url.PathEscape(string(n)) }

func (n fileName) MarshalText() ([]byte, error) { return []byte(n.escaped()), nil }

func (n *fileName) UnmarshalText(text []byte) error {
	name, err := url.PathUnescape(string(text))
	*n = fileName(name)
	return err
}

func (s *scan) load(ctx context.Context) error {
	data, err := s.Storage.Attachment(ctx)
	if err != nil {
		return err
	}
	// Any other attachment is from a source that the poller had before.
	if bytes.HasPrefix(data, []byte(`{"fileFeed":`)) {
		if err := json.Unmarshal(data, &s.state); err != nil {
			return fmt.Errorf("read the folder's state: %w", err)
		}
	}
	if s.state.Format > stateFormat {
		return fmt.Errorf("the folder's state has format %d, which is from a later release", s.state.Format)
	}
	s.first = s.state.Format == 0
	s.state.Format = stateFormat
	if s.state.Present == nil {
		s.state.Present = map[string]*arrival{}
	}
	s.saved = data
	s.loadCursor()
	return nil
}

// save makes the state and the cursor durable, if they have changed.
func (s *scan) save(ctx context.Context) error {
	if s.state.Unsent != nil {
		return s.saveWith(ctx, s.Storage.SaveOnlyCopy)
	}
	return s.saveWith(ctx, s.Storage.Save)
}

func (s *scan) saveWith(ctx context.Context, save func(context.Context, string, []byte) error) error {
	data, err := json.Marshal(s.state)
	if err != nil {
		return err
	}
	if bytes.Equal(data, s.saved) {
		return s.saveCursor(ctx)
	}
	cursor, err := s.cursorText()
	if err != nil {
		return err
	}
	if err := save(ctx, cursor, data); err != nil {
		return err
	}
	s.saved = data
	return nil
}
