// Package ftp delivers messages as files on an FTP server, over TLS unless plain
// FTP is asked for.
package ftp

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/waybill/waybill/endpoint/internal/filedrop"
	"github.com/waybill/waybill/internal/ftpconn"
	"github.com/waybill/waybill/saga"
)

// ErrCertificate means that the server's certificate is not accepted. No
// credential was sent.
const ErrCertificate saga.Code = ftpconn.ErrCertificate

// Security says how a connection is protected. The zero value is [ExplicitTLS].
type Security string

// With TLS, the files are protected as well as the login.
const (
	// ExplicitTLS starts TLS before the login, usually on port 21. A server that
	// refuses is not used.
	ExplicitTLS Security = ftpconn.Explicit
	// ImplicitTLS speaks TLS from the first byte, usually on port 990.
	ImplicitTLS Security = ftpconn.Implicit
	// Plain sends the password and the files unprotected.
	Plain Security = ftpconn.Plain
)

// A Server says how to reach an FTP server and log in. It prints as user@addr.
//
// Servers differ, and the client allows for it:
//
//   - A login that is answered with 421 is an outage.
//   - Transfers resume the login's TLS session by tickets. Go cannot resume by session
//     ID, so a TLS 1.2 server that requires resumption must allow tickets.
//   - Transfers go to the login's address, whichever the server announces.
//   - A server may report success for an upload that was cut, or 426 for a whole one.
//     So the temporary file's size is checked, and in doubt the file is read back. With
//     Direct, only the server's reply counts.
//   - A download that is shorter than its SIZE stays and fails the run, unless the
//     server has properly closed TLS after it. So a server that overstates sizes needs
//     TLS.
//   - 550 may mean "missing" or "not allowed". The listing decides, until SIZE has
//     worked in that folder.
//   - Without MLSD, sizes and times come from SIZE and MDTM. Without those too, each
//     look at a file lists its folder, which is slow in a large one.
//   - If the listing has an unknown format, the names come from NLST. A link then
//     counts as a file.
//   - A rename replaces a file. So before it, a write lists the folder for the temporary
//     files of other writes to that name. The server must list names that start with a dot.
//   - If the server ends an idle session, a poller's run logs in again.
//
// A listing may have 32 MiB, also that of an archive. FTP can neither flush a file to
// disk nor create it exclusively, so with Direct the name is checked just before the
// write.
type Server struct {
	// Addr is host or host:port. The default port is 21, or 990 with [ImplicitTLS].
	Addr     string
	User     string
	Password string
	Security Security
	// Fingerprint names the accepted certificates, for a server that has signed its
	// own. Each line is a SHA-256 digest in hexadecimal, with or without colons. The
	// issuer, the names and the dates are then not checked.
	Fingerprint string
	// TLS may give authorities in place of the system's, or a client certificate.
	// Its ClientSessionCache is not used.
	TLS *tls.Config
	// Timeout bounds connecting and logging in. The default is 30 seconds.
	Timeout time.Duration
}

// Validate reports the mistakes in s. It does not connect.
func (s Server) Validate() error { return s.settings().Validate() }

func (s Server) settings() ftpconn.Settings { return ftpconn.Server[Security](s).Settings() }

// Format prints user@addr, whatever the verb.
func (s Server) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.User+"@"+s.Addr) }

// LogValue keeps the credentials out of structured logs.
func (s Server) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(s)) }

// Folder is a transport that writes a message's body as a file on a server,
// with a login for each call. It treats names, existing files and repeats as
// [github.com/waybill/waybill/endpoint.Folder] does.
type Folder struct {
	Server Server
	// Dir must exist. The default is the folder in which the login starts.
	Dir string
	// Name is a template for the file's path in Dir. Missing subfolders are
	// made. The default is "{saga.key}".
	Name string
	// Replace allows a different file of that name to be replaced.
	Replace bool
	// Direct writes the file under its own name, for a drop box that allows no
	// rename, or that collects a file when it is closed. One that cannot be listed
	// also needs Replace. A write that is cut off fails with [saga.ErrInDoubt].
	Direct bool
}

// Validate reports the mistakes in f. It does not connect.
func (f Folder) Validate() error {
	return errors.Join(f.Server.Validate(), filedrop.CheckName(f.Name))
}

// LogValue keeps the server's credentials out of structured logs.
func (f Folder) LogValue() slog.Value { return slog.StringValue(fmt.Sprintf("%v:%s", f.Server, f.Dir)) }

// Call writes m's body.
func (f Folder) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	settings := f.Server.settings()
	dial := func(ctx context.Context, dir string) (filedrop.Connection, error) {
		conn, err := ftpconn.Dial(ctx, settings)
		return remoteFolder{conn: conn, dir: dir, direct: f.Direct}, err
	}
	return filedrop.Remote{
		Server:  fmt.Sprint(f.Server),
		Target:  settings.Target(),
		Dial:    dial,
		Dir:     f.Dir,
		Name:    f.Name,
		Replace: f.Replace,
		Direct:  f.Direct,
	}.Call(ctx, s, m)
}
