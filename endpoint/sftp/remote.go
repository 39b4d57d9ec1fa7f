package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"time"

	"github.com/pkg/sftp"

	"github.com/waybill/waybill/endpoint/internal/filedrop"
	"github.com/waybill/waybill/internal/sftpconn"
)

// listingTime bounds what a write spends on looking for abandoned files.
const listingTime = 500 * time.Millisecond

// remoteFolder is a [filedrop.Connection].
type remoteFolder struct {
	conn   *sftpconn.Conn
	dir    string
	direct bool
}

// classify makes the server's "operation unsupported" match the standard error.
func classify(err error) error {
	if status, ok := errors.AsType[*sftp.StatusError](err); ok && errors.Is(status.FxCode(), sftp.ErrSSHFxOpUnsupported) {
		return fmt.Errorf("%w: %w", errors.ErrUnsupported, err)
	}
	return err
}

func (r remoteFolder) CheckDir() error {
	_, err := r.conn.Stat(r.dir)
	return classify(err)
}

func (r remoteFolder) Close() error { return r.conn.Close() }

func (r remoteFolder) path(name string) string { return path.Join(r.dir, name) }

func (r remoteFolder) Open(name string) (io.ReadCloser, error) { return r.conn.Open(r.path(name)) }
func (r remoteFolder) Remove(name string) error                { return r.conn.Remove(r.path(name)) }

func (r remoteFolder) Lstat(name string) (fs.FileInfo, error) {
	info, err := r.conn.Lstat(r.path(name))
	return info, classify(err)
}

func (r remoteFolder) SomeNames(dir string) []string {
	ctx, cancel := context.WithTimeout(context.Background(), listingTime)
	defer cancel()
	files, _ := r.conn.ReadDirContext(ctx, r.path(dir)) // any that it got will do
	return namesOf(files)
}

func namesOf(files []fs.FileInfo) []string {
	names := make([]string, len(files))
	for i, file := range files {
		names[i] = file.Name()
	}
	return names
}

func (r remoteFolder) Create(name string, replace bool) (io.WriteCloser, error) {
	// Not every server can create exclusively, and a temporary name is free.
	flags := filedrop.CreateFlags(replace || !r.direct)
	file, err := r.conn.OpenFile(r.path(name), flags)
	if err != nil && path.Dir(name) != "." {
		filedrop.MakeParents(r.dir, name, r.conn.Mkdir)
		file, err = r.conn.OpenFile(r.path(name), flags)
	}
	if err != nil {
		return nil, classify(err)
	}
	if version, _ := r.conn.HasExtension("fsync@openssh.com"); version == "1" {
		return syncedFile{file}, nil
	}
	return file, nil
}

// A syncedFile is on the server's disk once it is closed.
type syncedFile struct{ *sftp.File }

func (f syncedFile) Close() error { return errors.Join(f.Sync(), f.File.Close()) }

func (r remoteFolder) Rename(from, to string, replace bool) error {
	if replace {
		if _, ok := r.conn.HasExtension("posix-rename@openssh.com"); ok {
			return classify(r.conn.PosixRename(r.path(from), r.path(to)))
		}
		if err := r.Remove(to); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	// By the protocol, this fails if the new name exists.
	return classify(r.conn.Rename(r.path(from), r.path(to)))
}

// A replacingFolder is on a server whose rename may replace a file, against the protocol.
type replacingFolder struct{ remoteFolder }

// Names makes r a [filedrop.Lister]. A folder that may not be listed counts as empty,
// since it must still take files.
func (r replacingFolder) Names(dir string) ([]string, error) {
	files, err := r.conn.ReadDir(r.path(dir))
	if isDenial(files, err) {
		// A passing fault can look the same.
		files, err = r.conn.ReadDir(r.path(dir))
	}
	if isDenial(files, err) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("look for other writers of the name: %w", err)
	}
	return namesOf(files), nil
}

// isDenial reports whether the server has answered a request for a listing with nothing
// but an error. Servers differ in which they use.
func isDenial(files []fs.FileInfo, err error) bool {
	_, isStatus := errors.AsType[*sftp.StatusError](err)
	isAnswer := isStatus || errors.Is(err, fs.ErrPermission) || errors.Is(err, fs.ErrNotExist)
	return isAnswer && len(files) == 0
}
