// Package filedrop delivers a message as a file, on any file system, so that a
// reader never sees half of it and a repeat never doubles or replaces one
// unnoticed.
package filedrop

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/waybill/waybill/internal/template"
	"github.com/waybill/waybill/saga"
)

// ErrExists means that the name is taken by a file that this call did not write.
const ErrExists saga.Code = "a different file has that name"

const (
	defaultName = "{saga.key}"
	longestName = 255 // bytes, on common file systems
)

// FS is a folder. Names are relative to it, with forward slashes.
type FS interface {
	Lstat(name string) (fs.FileInfo, error)
	Open(name string) (io.ReadCloser, error)
	// Create makes a file, and its parents within the folder. It fails if the
	// file exists, unless replace is set. The file is durable once it is closed.
	Create(name string, replace bool) (io.WriteCloser, error)
	// SomeNames returns as many of the names in dir as it can get quickly.
	SomeNames(dir string) []string
	// Rename fails if to exists, unless replace is set.
	Rename(from, to string, replace bool) error
	Remove(name string) error
}

// CreateFlags returns the flags with which an [FS] opens a file in Create.
func CreateFlags(replace bool) int {
	if replace {
		return os.O_WRONLY | os.O_CREATE | os.O_TRUNC
	}
	return os.O_WRONLY | os.O_CREATE | os.O_EXCL
}

// CheckName reports the mistakes in a name's template.
func CheckName(name string) error {
	_, err := checked(template.Parse(cmp.Or(name, defaultName)).Sample(template.FileName))
	return err
}

// Name expands a name's template.
func Name(name string, s *saga.Scope, m saga.Message) (string, error) {
	name, err := checked(template.Parse(cmp.Or(name, defaultName)).Expand(template.FileName, template.Scope(s, m)))
	return name, saga.NotApplied(saga.Permanent(err))
}

func checked(name string, err error) (string, error) {
	if err != nil {
		return "", fmt.Errorf("file name: %w", err)
	}
	if !fs.ValidPath(name) || name == "." || strings.Contains(name, `\`) {
		return "", fmt.Errorf("file name %q is not a path inside the folder, in UTF-8 and with forward slashes", name)
	}
	for part := range strings.SplitSeq(name, "/") {
		if len(part) > longestName {
			return "", fmt.Errorf("file name %.40q… is longer than %d bytes", part, longestName)
		}
	}
	return name, nil
}

// A File is one delivery.
type File struct {
	FS      FS
	Name    string
	Body    []byte
	Replace bool
	// Direct leaves out the temporary name, and every look at the folder.
	Direct bool

	// acceptsSame says that a file with this name and these bytes counts as written.
	acceptsSame bool
	// hasOwnName says that no other call writes this name.
	hasOwnName bool
}

// Deliver writes the file under a temporary name, records that in the scope,
// and renames it. The record lets a later attempt tell how far this one came.
func (f File) Deliver(ctx context.Context, s *saga.Scope) (saga.Message, error) {
	// Under a name that holds the call's key, such a file is the call's own.
	f.hasOwnName = s.IdempotencyKey != "" && strings.Contains(f.Name, s.IdempotencyKey)
	f.acceptsSame = f.hasOwnName
	var err error
	if again, _ := s.Var(VarResend); again == "true" {
		f.Name, err = f.deliverAgain(ctx, s)
	} else {
		f.acceptsSame = f.acceptsSame || f.Replace
		err = f.deliverOnce(ctx, s)
	}
	if err != nil {
		return saga.Message{}, fmt.Errorf("write %s: %w", f.Name, err)
	}
	body, err := json.Marshal(struct {
		Name string `json:"name"`
		Size int    `json:"size"`
	}{f.Name, len(f.Body)})
	return saga.Message{ContentType: "application/json", Body: body}, err
}

func (f File) deliverOnce(ctx context.Context, s *saga.Scope) error {
	if f.Direct {
		return f.deliverDirect(ctx, s)
	}
	return f.deliver(ctx, s)
}

var errAlreadyThere = errors.New("the same file is already there")

func (f File) deliver(ctx context.Context, s *saga.Scope) error {
	for n := 1; ; n++ {
		try := f.try(n)
		fresh := false
		record, err := s.Once(ctx, "write "+try, func(context.Context, *saga.Scope) (saga.Message, error) {
			fresh = true
			temp, err := f.stage(stem(s, f.Name, try))
			return saga.Message{Body: []byte(temp)}, err
		})
		if errors.Is(err, errAlreadyThere) {
			s.Note(f.Name + ": " + err.Error())
			return nil
		} else if err != nil {
			// The temporary file stays, since the record may have been stored.
			return saga.NotApplied(suggestDirect(err))
		}
		temp := string(record.Body)
		f.sweep(temp)
		if fresh {
			f.removeAbandoned(temp)
			return f.publish(ctx, s, try, temp)
		}
		if marked(ctx, s, "withdraw "+try) {
			_ = f.FS.Remove(temp) // in case a crash came before that
			continue
		}
		staged, err := f.compare(temp)
		if err != nil {
			return err
		}
		switch staged {
		case same:
			return f.publish(ctx, s, try, temp)
		case different: // damaged by a crash, and never published
			f.withdraw(ctx, s, try, temp)
			continue
		}
		if final, err := f.compare(f.Name); err != nil || final == same {
			return err
		}
		if err := doubt(ctx, s, try, "an earlier attempt wrote the file and it is gone, so it was probably collected"); err != nil {
			return err
		}
	}
}

// free returns nil if the file may take its name.
func (f File) free() error {
	switch found, err := f.compare(f.Name); {
	case err != nil:
		return err
	case found == same && f.acceptsSame:
		return errAlreadyThere
	case found == same && !f.Replace:
		// A reader would get one file for two documents, or else one document twice.
		return saga.Permanent(fmt.Errorf("%w, though with the same content; skip the step if it is the same document, "+
			"or else retry when the file has been collected", ErrExists))
	case found == different && !f.Replace:
		return saga.Permanent(ErrExists)
	}
	return nil
}

// stage writes the first temporary file of the stem that is not there. Those
// before it are from attempts that died, or from one that has lost its lease
// and still writes, so their names cannot be used again.
func (f File) stage(stem string) (string, error) {
	temp := tempName{path.Join(path.Dir(f.Name), stem), 1}
	for ; ; temp.n++ {
		if _, err := f.FS.Lstat(temp.String()); errors.Is(err, fs.ErrNotExist) {
			break
		} else if err != nil {
			return "", err
		}
	}
	if err := f.free(); err != nil {
		if errors.Is(err, errAlreadyThere) || errors.Is(err, ErrExists) {
			f.sweep(temp.String())
		}
		return "", err
	}
	file, err := f.FS.Create(temp.String(), false)
	if err == nil {
		err = fill(file, f.Body)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		_ = f.FS.Remove(temp.String()) // or else the next attempt does
	}
	return temp.String(), err
}

func fill(file io.WriteCloser, body []byte) error {
	_, err := file.Write(body)
	return errors.Join(err, file.Close())
}

// publish gives temp the file's name.
func (f File) publish(ctx context.Context, s *saga.Scope, try, temp string) error {
	// FTP servers and some SFTP servers replace on rename, so look first.
	err := f.awaitTurn(ctx, temp)
	if err == nil {
		err = f.free()
	}
	if err == nil {
		err = f.FS.Rename(temp, f.Name, f.Replace)
		if err == nil {
			return nil
		}
		_, lookErr := f.FS.Lstat(temp)
		if errors.Is(err, fs.ErrNotExist) && errors.Is(lookErr, fs.ErrNotExist) {
			return doubt(ctx, s, try, "the temporary file was taken before it could be renamed ("+directHint+")")
		}
		if lookErr != nil {
			return saga.InDoubt(err) // the next attempt finds out
		}
		err = cmp.Or(f.free(), explainNoRename(err))
	}
	if errors.Is(err, errAlreadyThere) || f.isPublished(temp) {
		_ = f.FS.Remove(temp)
		return nil
	}
	f.withdraw(ctx, s, try, temp)
	return saga.NotApplied(err)
}

// isPublished reports whether the file under the name is temp itself, as after a
// move by a hard link that was cut short.
func (f File) isPublished(temp string) bool {
	staged, err := f.FS.Lstat(temp)
	if err != nil {
		return false
	}
	final, err := f.FS.Lstat(f.Name)
	return err == nil && os.SameFile(staged, final)
}

func explainNoRename(err error) error {
	err = fmt.Errorf("rename: %w (%s)", err, directHint)
	if refused(err) {
		return saga.Permanent(err)
	}
	return err
}

// withdraw removes a temporary file that was not published. It was the proof of
// that, so a record takes its place first.
func (f File) withdraw(ctx context.Context, s *saga.Scope, try, temp string) {
	if _, err := mark(ctx, s, "withdraw "+try); err == nil {
		_ = f.FS.Remove(temp) // or else the next attempt does
	}
}

type likeness int

const (
	absent likeness = iota
	same
	different
)

func (f File) compare(name string) (likeness, error) {
	info, err := f.FS.Lstat(name)
	if err == nil && (!info.Mode().IsRegular() || info.Size() != int64(len(f.Body))) {
		return different, nil
	}
	var r io.ReadCloser
	if err == nil {
		r, err = f.FS.Open(name)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return absent, nil
	} else if err != nil {
		return absent, err
	}
	defer r.Close()
	content, err := io.ReadAll(io.LimitReader(r, int64(len(f.Body))+1))
	if bytes.Equal(content, f.Body) {
		return same, err
	}
	return different, err
}
