package sftptest

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"sync"

	"github.com/pkg/sftp"
)

// Quirks are the ways in which managed file transfer servers differ from a
// file system. With any of them, a rename replaces a file.
type Quirks struct {
	// HideOnOpen removes a file when it is opened for reading. A stat then gets
	// a general failure, as from IBM Sterling with an extractability count of 1.
	HideOnOpen bool
	// ListedSize and StatSize give the size that a listing and a stat report.
	ListedSize func(actual int64) int64
	StatSize   func(actual int64) int64
	// ReadBytes bounds the answer to one read.
	ReadBytes int
	// NoRename and NoStat refuse those requests. NoStat covers listings and reads.
	NoRename bool
	NoStat   bool
	// OnOpen is called with the path of a file that has been opened for reading.
	OnOpen func(path string)
	// OnList is called for each part of a listing, with the number of files that
	// were listed before it. Its error is the answer.
	OnList func(listed int) error
	// OnClose is called with the path of a file that was written, when it is
	// closed. Its error is the answer.
	OnClose func(path string) error
}

// quirky serves a folder, as the root, with quirks.
type quirky struct {
	Quirks
	dir    string
	hidden sync.Map // of paths
}

func (q *quirky) handlers() sftp.Handlers {
	return sftp.Handlers{FileGet: q, FilePut: q, FileCmd: q, FileList: q}
}

func (q *quirky) path(name string) string { return filepath.Join(q.dir, name) }

func (q *quirky) Fileread(r *sftp.Request) (io.ReaderAt, error) {
	if q.NoStat {
		return nil, sftp.ErrSSHFxPermissionDenied
	}
	file, err := os.Open(q.path(r.Filepath))
	if err != nil {
		return nil, err
	}
	if q.HideOnOpen {
		q.hidden.Store(r.Filepath, true)
		err = os.Remove(file.Name())
	}
	if q.OnOpen != nil {
		q.OnOpen(file.Name())
	}
	return shortReader{file, q.ReadBytes}, err
}

type shortReader struct {
	*os.File
	limit int
}

func (r shortReader) ReadAt(p []byte, offset int64) (int, error) {
	if r.limit > 0 {
		p = p[:min(len(p), r.limit)]
	}
	return r.File.ReadAt(p, offset)
}

func (q *quirky) Filewrite(r *sftp.Request) (io.WriterAt, error) {
	flags := os.O_WRONLY | os.O_CREATE
	if r.Pflags().Excl {
		flags |= os.O_EXCL
	}
	if r.Pflags().Trunc {
		flags |= os.O_TRUNC
	}
	file, err := os.OpenFile(q.path(r.Filepath), flags, 0o600)
	if err != nil {
		return nil, err
	}
	return collected{file, q.OnClose}, nil
}

type collected struct {
	*os.File
	onClose func(path string) error
}

func (c collected) Close() error {
	if err := c.File.Close(); err != nil || c.onClose == nil {
		return err
	}
	return c.onClose(c.Name())
}

func (q *quirky) Filecmd(r *sftp.Request) error {
	switch r.Method {
	case "Rename":
		if q.NoRename {
			return sftp.ErrSSHFxPermissionDenied
		}
		return os.Rename(q.path(r.Filepath), q.path(r.Target))
	case "Remove", "Rmdir":
		return os.Remove(q.path(r.Filepath))
	case "Mkdir":
		return os.Mkdir(q.path(r.Filepath), 0o700)
	}
	return sftp.ErrSSHFxOpUnsupported
}

func (q *quirky) Filelist(r *sftp.Request) (sftp.ListerAt, error) {
	if q.NoStat {
		return nil, sftp.ErrSSHFxPermissionDenied
	}
	if r.Method != "List" {
		info, err := os.Lstat(q.path(r.Filepath))
		if _, hidden := q.hidden.Load(r.Filepath); hidden && err != nil {
			return nil, errors.New("the message is not extractable")
		}
		return listing{sized{info, q.StatSize}}, err
	}
	entries, err := os.ReadDir(q.path(r.Filepath))
	var files listing
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			files = append(files, sized{info, q.ListedSize})
		}
	}
	if q.OnList != nil {
		return watchedListing{files, q.OnList}, err
	}
	return files, err
}

// A watchedListing comes one file at a time.
type watchedListing struct {
	listing
	onList func(listed int) error
}

func (w watchedListing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if err := w.onList(int(offset)); err != nil {
		return 0, err
	}
	return w.listing.ListAt(into[:1], offset)
}

type sized struct {
	fs.FileInfo
	report func(int64) int64
}

func (s sized) Size() int64 {
	if s.report == nil {
		return s.FileInfo.Size()
	}
	return s.report(s.FileInfo.Size())
}

type listing []fs.FileInfo

func (l listing) ListAt(into []fs.FileInfo, offset int64) (int, error) {
	if offset >= int64(len(l)) {
		return 0, io.EOF
	}
	return copy(into, l[offset:]), nil
}
