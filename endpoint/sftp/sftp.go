// Package sftp delivers messages as files on an SFTP server.
package sftp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"time"

	"github.com/waybill/waybill/endpoint/internal/filedrop"
	"github.com/waybill/waybill/internal/sftpconn"
	"github.com/waybill/waybill/saga"
)

// ErrHostKey means that the server's key is not in [Server].HostKey. No
// credential was sent.
const ErrHostKey saga.Code = sftpconn.ErrHostKey

// A Server says how to reach an SFTP server and log in. It prints as user@addr.
//
// The client offers the algorithms that golang.org/x/crypto/ssh holds to be sound, with
// diffie-hellman-group16-sha512 and diffie-hellman-group-exchange-sha256 among them.
// After those come diffie-hellman-group14-sha1, hmac-sha1-96 and ssh-rsa.
// WeakAlgorithms may add diffie-hellman-group1-sha1,
// diffie-hellman-group-exchange-sha1, aes128-cbc, 3des-cbc, arcfour, arcfour128 and
// arcfour256.
type Server struct {
	// Addr is host or host:port.
	Addr string
	// HostKey is required. It has one accepted key on each line: as in a .pub
	// file, as ssh-keyscan prints it, or as a fingerprint ("SHA256:…").
	HostKey string
	User    string
	// Password or PrivateKey is required.
	Password string
	// PrivateKey is in OpenSSH or PEM form. Passphrase unlocks it.
	PrivateKey []byte
	Passphrase string
	// Timeout bounds connecting and logging in. The default is 30 seconds.
	Timeout time.Duration
	// WeakAlgorithms names further key exchanges and ciphers that an old server
	// needs, with commas between them: "diffie-hellman-group1-sha1,aes128-cbc".
	WeakAlgorithms string
}

// Validate reports the mistakes in s. It does not connect.
func (s Server) Validate() error { return sftpconn.Settings(s).Validate() }

// Format prints user@addr, whatever the verb.
func (s Server) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, s.User+"@"+s.Addr) }

// LogValue keeps the credentials out of structured logs.
func (s Server) LogValue() slog.Value { return slog.StringValue(fmt.Sprint(s)) }

// Folder is a transport that writes a message's body as a file on a server,
// over a connection for each call. It treats names, existing files and repeats
// as [github.com/waybill/waybill/endpoint.Folder] does.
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
	// stat or rename, or that collects a file when it is closed. A write that is
	// cut off fails with [saga.ErrInDoubt].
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
	settings := sftpconn.Settings(f.Server)
	dial := func(ctx context.Context, dir string) (filedrop.Connection, error) {
		conn, err := sftpconn.Dial(ctx, settings)
		if err != nil {
			return nil, err
		}
		folder := remoteFolder{conn: conn, dir: dir, direct: f.Direct}
		if conn.IsOpenSSH() {
			return folder, nil // its rename refuses a taken name
		}
		return replacingFolder{folder}, nil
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
