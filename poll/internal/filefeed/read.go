package filefeed

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"path"

	"github.com/waybill/waybill/internal/document"
)

// A reading is what came of opening a file.
type reading struct {
	body []byte
	// err says why body is not the whole file.
	err error
	// opened is false if err is that of the request to open the file.
	opened  bool
	stamp   stamp
	writers Writers
	after   sighting
	// cut says why the body of a file that is gone may be only a part of it.
	cut string
}

// A sighting is what a look at a file has found, once it had been opened.
type sighting int

const (
	unseen sighting = iota // the look failed
	stayed
	altered
	gone
)

func (r *reading) isWorthStoring() bool {
	if r.err != nil {
		return r.cut != ""
	}
	return r.after != altered
}

// isReady reports whether a file still has the stamp, is not being written and is
// within the limit.
func (s *scan) isReady(ctx context.Context, name string, was stamp) (Writers, bool, error) {
	if ok, err := s.unchanged(name, was); !ok {
		return WritersUnknown, false, err
	}
	writers := writersOf(s.FS, name)
	if writers == WritersSome {
		s.Logger.WarnContext(ctx, "a file is left until its writer closes it", "file", path.Base(name))
		return writers, false, nil
	}
	if was.Size > int64(s.Limits.MessageBytes) {
		return writers, false, document.TooLarge(s.Limits)
	}
	return writers, true, nil
}

// read reads a file that is ready, and looks at what has become of it.
func (s *scan) read(name string, was stamp, writers Writers) *reading {
	got := &reading{stamp: was, writers: writers}
	file, err := s.FS.Open(name)
	got.err = err
	if err == nil {
		got.opened = true
		got.body, got.err = s.readAll(file)
	}
	now, err := s.look(name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		got.after = gone
		if got.err != nil && len(got.body) > 0 {
			got.cut = got.err.Error()
		}
	case err != nil:
		got.after = unseen
	case now == was:
		got.after = stayed
	case got.err == nil && now == stamp{int64(len(got.body)), was.Time}:
		got.after = stayed
		got.stamp = now // some servers learn a file's size only by sending it
	default:
		got.after = altered
	}
	return got
}

// readAll reads to the end, whatever size the file is said to have, and closes it.
func (s *scan) readAll(file io.ReadCloser) ([]byte, error) {
	defer file.Close()
	body, err := io.ReadAll(io.LimitReader(file, int64(s.Limits.MessageBytes)+1))
	if len(body) > s.Limits.MessageBytes {
		return nil, document.TooLarge(s.Limits)
	}
	return body, err
}
