package ftp

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"hash"
	"io"
	"io/fs"
	"path"

	"github.com/waybill/waybill/endpoint/internal/filedrop"
	"github.com/waybill/waybill/internal/ftpconn"
)

// remoteFolder is a [filedrop.Connection].
type remoteFolder struct {
	conn   *ftpconn.Conn
	dir    string
	direct bool
}

func (r remoteFolder) CheckDir() error { return r.conn.CheckDir(r.dir) }

func (r remoteFolder) Close() error { return r.conn.Close() }

func (r remoteFolder) path(name string) string { return path.Join(r.dir, name) }

func (r remoteFolder) Lstat(name string) (fs.FileInfo, error)  { return r.conn.Lstat(r.path(name)) }
func (r remoteFolder) Open(name string) (io.ReadCloser, error) { return r.conn.Open(r.path(name)) }
func (r remoteFolder) Remove(name string) error                { return r.conn.Remove(r.path(name)) }

// SomeNames costs nothing: a write has listed the folder to see that its name is free.
func (r remoteFolder) SomeNames(dir string) []string { return r.conn.KnownNames(r.path(dir)) }

// Names makes r a [filedrop.Lister].
func (r remoteFolder) Names(dir string) ([]string, error) {
	_, err := r.conn.ReadDir(r.path(dir))
	return r.SomeNames(dir), err
}

func (r remoteFolder) Create(name string, replace bool) (io.WriteCloser, error) {
	// FTP cannot create a file exclusively. A temporary name is known to be free.
	if r.direct && !replace {
		if _, err := r.Lstat(name); !errors.Is(err, fs.ErrNotExist) {
			return nil, cmp.Or(err, fs.ErrExist)
		}
	}
	file, err := r.conn.Create(r.path(name))
	if err != nil && path.Dir(name) != "." {
		filedrop.MakeParents(r.dir, name, r.conn.Mkdir)
		file, err = r.conn.Create(r.path(name))
	}
	if err != nil || r.direct {
		return file, err
	}
	return &checkedFile{file: file, folder: r, name: name, digest: sha256.New()}, nil
}

func (r remoteFolder) Rename(from, to string, replace bool) error {
	// A server that hides this file would also hide one that the rename replaces.
	if _, err := r.Lstat(from); err != nil {
		return err
	}
	err := r.conn.Rename(r.path(from), r.path(to))
	if err == nil || !replace || errors.Is(err, fs.ErrNotExist) || errors.Is(err, errors.ErrUnsupported) {
		return err
	}
	// Servers on Windows do not rename over a file.
	if r.Remove(to) != nil {
		return err
	}
	return r.conn.Rename(r.path(from), r.path(to))
}

// A checkedFile is compared with what the server holds when it is closed. Servers
// report success for an upload that was cut, and failure for one that is whole.
type checkedFile struct {
	file   io.WriteCloser
	folder remoteFolder
	name   string
	size   int64
	digest hash.Hash
}

func (f *checkedFile) Write(p []byte) (int, error) {
	f.size += int64(len(p))
	f.digest.Write(p)
	return f.file.Write(p)
}

func (f *checkedFile) Close() error {
	verdict := f.file.Close()
	info, err := f.folder.Lstat(f.name)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return verdict // after a success, the rename reports the file as taken
	case err != nil:
		return cmp.Or(verdict, err)
	case verdict == nil && info.Size() == f.size:
		return nil
	case verdict != nil && !ftpconn.IsAborted(verdict):
		return verdict
	case f.readsBack():
		return nil
	}
	return cmp.Or(verdict, fmt.Errorf("the server holds %d bytes of the %d that were sent", info.Size(), f.size))
}

func (f *checkedFile) readsBack() bool {
	file, err := f.folder.Open(f.name)
	if err != nil {
		return false
	}
	defer file.Close()
	digest := sha256.New()
	_, err = io.Copy(digest, io.LimitReader(file, f.size+1))
	return err == nil && bytes.Equal(digest.Sum(nil), f.digest.Sum(nil))
}
