// Package remotefolder polls a folder over a connection, for SFTP and FTP.
package remotefolder

import (
	"cmp"
	"context"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/filefeed"
)

// Validate reports the mistakes in a server's folder.
func Validate(folder poll.Folder) error { return settings(folder).Validate() }

// Poll delivers the files that are finished, as [poll.Folder] does on a local disk.
func Poll(ctx context.Context, run *poll.Run, folder poll.Folder, server filefeed.FS) error {
	deliver := func(ctx context.Context, file filefeed.Record) error {
		record := poll.Record{
			Key:      file.Key,
			Revision: file.Revision,
			Message:  file.Message,
			Hold:     file.Hold,
			Vars:     map[string]string{poll.VarKey: file.Name},
		}
		return run.Deliver(ctx, poll.Page{Records: []poll.Record{record}, Detail: file.Name})
	}
	return filefeed.Scan{
		Settings: settings(folder),
		FS:       server,
		Remote:   true,
		Storage:  run,
		Deliver:  deliver,
		CanHold:  run.CanHold(),
		Started:  run.Started,
		Previous: run.Previous,
		Limits:   run.Limits,
		Logger:   run.Logger,
	}.Run(ctx)
}

func settings(folder poll.Folder) filefeed.Settings {
	folder.Dir = cmp.Or(folder.Dir, ".") // where the login starts
	return filefeed.Settings(folder)
}
