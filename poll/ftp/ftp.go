// Package ftp polls a folder on an FTP server, over TLS unless plain FTP is asked for.
package ftp

import (
	"context"
	"errors"
	"io"
	"net/textproto"
	"slices"

	"github.com/waybill/waybill/endpoint/ftp"
	"github.com/waybill/waybill/internal/ftpconn"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/remotefolder"
)

// A Server says how to reach an FTP server and log in.
type Server = ftp.Server

// The values of a [Server]'s Security.
const (
	ExplicitTLS = ftp.ExplicitTLS
	ImplicitTLS = ftp.ImplicitTLS
	Plain       = ftp.Plain
)

// Source is a [poll.Source] that reads a folder on a server, with a login for
// each run.
type Source struct {
	Server Server
	// Folder's paths are the server's. The default Dir is where the login starts.
	Folder poll.Folder
}

// Validate reports the mistakes in s. It does not connect.
func (s Source) Validate() error {
	return errors.Join(s.Server.Validate(), remotefolder.Validate(s.Folder))
}

// Poll delivers the files that are finished, as [poll.Folder] does.
func (s Source) Poll(ctx context.Context, run *poll.Run) error {
	conn, err := ftpconn.Dial(ctx, ftpconn.Server[ftp.Security](s.Server).Settings())
	if err != nil {
		return err
	}
	defer conn.Close()
	return remotefolder.Poll(ctx, run, s.Folder, folder{conn})
}

// A folder tells a file that was missing from one that went in a failed transfer.
type folder struct{ *ftpconn.Conn }

// Open gives [fs.ErrNotExist] only if the server did not begin to give the file out.
// The connection gives it for any refusal after which the file is missing.
func (f folder) Open(name string) (io.ReadCloser, error) {
	file, err := f.Conn.Open(name)
	reply, ok := errors.AsType[*textproto.Error](err)
	if ok && slices.Contains([]int{noDataConnection, transferAborted, localError}, reply.Code) {
		return nil, reply
	}
	return file, err
}

// The replies that say that a transfer has failed.
const (
	noDataConnection = 425
	transferAborted  = 426
	localError       = 451
)
