package poll

import (
	"context"
	"errors"
	"path/filepath"
	"time"

	"github.com/waybill/waybill/poll/internal/filefeed"
	"github.com/waybill/waybill/saga"
)

// ErrFileChanged is the failure of a saga that holds the whole of a file whose
// writer went on after the file had been delivered.
const ErrFileChanged saga.Code = filefeed.ErrChanged

// ErrFileLost says that a server has given a file out for good, and that it was not
// stored. Only its sender or the server's operator can offer it again.
const ErrFileLost saga.Code = saga.ErrLost

// Folder is a [Source] that delivers each finished file in a folder, oldest
// first, with its name as its key. A file that arrives again is a new delivery,
// even with the same name and content.
//
// It leaves alone subfolders, links, hidden files, names that end in .tmp, .part
// and the like, and files that are empty or still being written.
//
// # Finished files
//
// A file is read to its end, whatever size is listed. A marker's ending may be in any
// letter case, and the marker is removed with the last of its files. An empty file with
// a marker is delivered.
//
// On Linux the kernel says whether a process has a file open for writing. That works on
// ext4, XFS, Btrfs, tmpfs and overlayfs, if the poller owns the file or has CAP_LEASE.
// A file that is known to be closed needs no Grace.
//
// With Remove, a file waits out its Grace as .waybill-….delivered, or under its own
// name if the account may not rename. The first run after that removes it. A sink that
// is no engine gets a file that has changed with [saga.Submission].Hold set.
//
// If a name is taken in Archive, the file's digest is added to it, and then the time.
//
// # Repeats
//
// A file that was stored, but not cleared away before a crash, is dropped as a repeat.
// So is one that stays and is touched, or is overwritten with the same bytes. One that
// stays, is missing in one run and comes back with another time is a new delivery.
//
// # Servers that give a file out once
//
// If a server hides a file when it is opened, the bytes go to [Run.SaveOnlyCopy] before
// they are handed over. The bytes of a transfer that was cut are stored as a failed
// saga, if the server still answers. The file is lost if the connection or the process
// fails before that commit, the run is stopped or loses its lease, or the file proves
// too large.
//
// A saga that has failed with [ErrFileLost] then names the file. It can only be corrected
// or cancelled. If the sink is no engine, or no entry takes an empty message, each run
// delivers the other files and fails with that error, until a person empties the cursor
// with [Control.SetCursor].
//
// If the name has another size or time once it was read, the bytes are saved until the
// next run reads it again. They are dropped if that file stays and starts with them, and
// are otherwise stored as a failed saga. So are the oldest, if it changes during more
// than three reads in a row.
//
// To know of a loss after a crash, the poller saves a file's name before it opens it.
// It spares itself that once the server has kept a file that was read, unless it has
// ever hidden one.
type Folder struct {
	Dir string
	// Pattern selects names as [path.Match] does, in any letter case.
	Pattern string
	// Archive is the folder, on the same file system, to which a file is moved
	// once it is stored. Nothing there is replaced. Remove deletes the file
	// instead. With neither it stays, and is delivered again when its content
	// changes.
	Archive string
	Remove  bool
	// Settle is how long a file's size and time must stay the same. A run that
	// finds files waits for that long. The default is 5 seconds.
	Settle time.Duration
	// Grace is how long a delivered file is watched, where the system cannot say
	// that its writer has closed it. If it changes in that time, a saga that has
	// failed with [ErrFileChanged] holds all of it. With Remove, it waits under
	// a hidden name. The default is one hour, and a negative value means none.
	Grace time.Duration
	// Marker, such as ".done", replaces Settle and Grace: order.csv is finished
	// when there is an order.csv.done or an order.done.
	Marker string
	// Type is that of the messages.
	Type string
}

func (f Folder) settings() filefeed.Settings {
	f.Dir, f.Archive = filepath.ToSlash(f.Dir), filepath.ToSlash(f.Archive)
	return filefeed.Settings(f)
}

// Validate reports the mistakes in f.
func (f Folder) Validate() error {
	if f.Dir == "" {
		return errors.New("a folder needs a Dir")
	}
	return f.settings().Validate()
}

// Poll delivers the files that are finished, each as a page.
func (f Folder) Poll(ctx context.Context, run *Run) error {
	return filefeed.Scan{
		Settings: f.settings(), FS: filefeed.Disk{}, Storage: run,
		Started: run.Started, Previous: run.Previous, Limits: run.Limits, Logger: run.Logger,
		Deliver: func(ctx context.Context, r filefeed.Record) error {
			record := Record{Key: r.Key, Revision: r.Revision, Message: r.Message, Hold: r.Hold, Vars: map[string]string{VarKey: r.Name}}
			return run.Deliver(ctx, Page{Records: []Record{record}, Detail: r.Name})
		},
	}.Run(ctx)
}
