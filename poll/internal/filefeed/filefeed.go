// Package filefeed takes finished files from a folder on any file system, and
// clears each away only after it has been stored.
//
// A scan gives each file that has arrived an id, and saves that before it reads
// the file. The id is part of the record's revision, so a replay after a crash
// is a repeat, while the same bytes on another arrival are not.
package filefeed

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/waybill/waybill/saga"
)

// ErrChanged means that a file was written to after it had been delivered.
const ErrChanged saga.Code = "the file changed after it was delivered"

const (
	defaultSettle = 5 * time.Second
	defaultGrace  = time.Hour
)

// FS is a file system whose names have forward slashes.
type FS interface {
	ReadDir(dir string) ([]fs.FileInfo, error)
	Lstat(name string) (fs.FileInfo, error)
	// Open returns a reader that gives io.EOF only at the file's true end.
	Open(name string) (io.ReadCloser, error)
	MkdirAll(dir string) error
	Rename(from, to string) error
	Remove(name string) error
}

// writersOf says whether a program has the file open for writing. Neither SFTP nor
// FTP has such a question.
func writersOf(files FS, name string) Writers {
	if local, ok := files.(interface{ Writers(name string) Writers }); ok {
		return local.Writers(name)
	}
	return WritersUnknown
}

// Writers is what a file system knows of the programs that write a file.
type Writers int

// Only a local disk gives an answer other than WritersUnknown.
const (
	WritersUnknown Writers = iota
	WritersNone
	WritersSome
)

// Settings has the fields of the public poll.Folder, which converts to it.
type Settings struct {
	Dir     string
	Pattern string
	Archive string
	Remove  bool
	Settle  time.Duration
	Grace   time.Duration
	Marker  string
	Type    string
}

// Validate reports the mistakes in s.
func (s Settings) Validate() error {
	var errs []error
	if _, err := path.Match(s.Pattern, ""); err != nil || strings.Contains(s.Pattern, "/") {
		errs = append(errs, fmt.Errorf("%q is not a pattern for a file's name", s.Pattern))
	}
	if s.Archive != "" && s.Remove {
		errs = append(errs, errors.New("set Archive or Remove, not both"))
	}
	if s.Archive != "" && path.Clean(s.Archive) == path.Clean(s.Dir) {
		errs = append(errs, errors.New("the archive is the folder itself"))
	}
	if s.Settle < 0 {
		errs = append(errs, errors.New("the time to settle is negative"))
	}
	return errors.Join(errs...)
}

// clears reports whether a file leaves the folder once it is stored.
func (s Settings) clears() bool { return s.Archive != "" || s.Remove }

// Storage is the part of a poll.Run that keeps a scan's state between runs.
type Storage interface {
	Cursor() string
	Attachment(ctx context.Context) ([]byte, error)
	Save(ctx context.Context, cursor string, attachment []byte) error
	SaveOnlyCopy(ctx context.Context, cursor string, attachment []byte) error
}

// A Record is a file on its way to the sink. Its fields are those of the same
// names in a poll.Record.
type Record struct {
	Key      string
	Revision string
	Message  saga.Message
	Hold     error
	// Name is the file's name as it arrived.
	Name string
}

// A Scan is one pass over a folder.
type Scan struct {
	Settings
	FS FS
	// Remote is true for a server, which may hide a file once it is opened.
	Remote  bool
	Storage Storage
	// Deliver returns once the record is durable.
	Deliver func(context.Context, Record) error
	// CanHold is true if a record with a Hold is sure to wait for a person.
	CanHold bool

	// These are the poll.Run's.
	Started  time.Time
	Previous time.Time
	Limits   saga.Limits
	Logger   *slog.Logger
}
