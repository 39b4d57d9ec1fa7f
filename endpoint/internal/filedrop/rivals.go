package filedrop

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/cenkalti/backoff/v4"
)

// Many servers replace on rename, so two calls could both find a name free and both
// take it. A temporary file therefore stands for a claim to its name. Each call makes
// its own before it looks for others, so of two calls at least one sees its rival.
// That needs nothing of a server but a listing, and holds between processes too.

const (
	// longestWait bounds how long a call waits for its rivals to give way.
	longestWait = 5 * time.Second
	// claimTime is the age at which a temporary file claims nothing, so that a
	// cancelled saga does not keep a name. If its call goes on after all, that sees
	// the newer file as a rival.
	claimTime = 3 * time.Minute
)

// A Lister is an [FS] whose Rename may replace a file that it should not.
type Lister interface {
	// Names returns the names that dir has now.
	Names(dir string) ([]string, error)
}

// awaitTurn returns nil once no other call may be about to take the file's name.
// Of calls that see each other, the one whose file sorts first waits, and the rest fail.
func (f File) awaitTurn(ctx context.Context, temp string) error {
	folder, ok := f.FS.(Lister)
	if !ok || f.Replace || f.hasOwnName {
		return nil
	}
	waits := backoff.NewExponentialBackOff(backoff.WithInitialInterval(50*time.Millisecond), backoff.WithMaxElapsedTime(longestWait))
	return backoff.Retry(func() error {
		rivals, err := f.rivals(folder, temp)
		if err != nil || len(rivals) == 0 {
			return backoff.Permanent(err)
		}
		first := slices.Min(rivals)
		busy := fmt.Errorf("another file is being written under that name, as %s", first)
		if first < temp {
			return backoff.Permanent(busy)
		}
		return busy
	}, backoff.WithContext(waits, ctx))
}

// rivals returns the temporary files by which other calls claim the same name as temp.
func (f File) rivals(folder Lister, temp string) ([]string, error) {
	dir, own := path.Split(temp)
	names, err := folder.Names(path.Clean(dir))
	if err != nil {
		return nil, err
	}
	var rivals []string
	for _, name := range names {
		isRival := strings.HasPrefix(name, namePrefix(f.Name)) && !isOfSameCall(name, own)
		if isRival && !f.hasLapsed(dir+name, temp) {
			rivals = append(rivals, dir+name)
		}
	}
	return rivals, nil
}

// hasLapsed goes by the time of the call's own file, which stands in for the folder's clock.
func (f File) hasLapsed(rival, own string) bool {
	theirs, err := f.FS.Lstat(rival)
	if err != nil {
		return errors.Is(err, fs.ErrNotExist)
	}
	ours, err := f.FS.Lstat(own)
	return err == nil && ours.ModTime().Sub(theirs.ModTime()) > claimTime
}
