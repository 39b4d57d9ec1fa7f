// Package sftptest runs a real SSH server on loopback, for tests. Its SFTP is
// OpenSSH's sftp-server where that is installed, and otherwise pkg/sftp's.
package sftptest

import (
	"bytes"
	"cmp"
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"errors"
	"io"
	"net"
	"os/exec"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"github.com/stretchr/testify/require"
	"golang.org/x/crypto/ssh"

	"github.com/waybill/waybill/internal/sftpconn"
)

// OpenSSHBanner is a name that OpenSSH's sshd gives.
const OpenSSHBanner = "SSH-2.0-OpenSSH_9.2"

// A Server serves the local file system, starting in a temporary folder.
type Server struct {
	// Settings log in by password. They convert to the public sftp.Server.
	Settings sftpconn.Settings
	// Dir is the folder in which a login starts.
	Dir string
	// ClientKey is a key that the server also accepts.
	ClientKey *ecdsa.PrivateKey
	// Passwords counts the passwords that clients have sent.
	Passwords atomic.Int64

	// Fingerprints are those of the server's ECDSA and Ed25519 keys.
	Fingerprints []string

	quirky  *quirky
	openSSH string   // the program, if it is installed
	sockets sync.Map // of net.Conn
}

// Options make a server unusual.
type Options struct {
	// KeyExchanges and Ciphers, if set, are all that the server offers.
	KeyExchanges []string
	Ciphers      []string
	// With Quirks, Dir is the server's root.
	Quirks *Quirks
	// Banner is the name that the SSH server gives. The default is OpenSSH's if the
	// SFTP is.
	Banner string
	// NeedsOpenSSH skips the test where OpenSSH's sftp-server is not installed.
	NeedsOpenSSH bool
}

// Start runs a server until the test ends. It has two host keys, and Settings
// names the Ed25519 one.
func Start(t testing.TB) *Server {
	t.Helper()
	return StartWith(t, Options{})
}

// StartWith is Start for an unusual server.
func StartWith(t testing.TB, opts Options) *Server {
	t.Helper()
	s := &Server{Dir: t.TempDir()}
	if opts.Quirks != nil {
		s.quirky = &quirky{Quirks: *opts.Quirks, dir: s.Dir}
	}
	for _, dir := range []string{"/usr/lib/openssh", "/usr/libexec/openssh", "/usr/libexec", "/usr/lib/ssh"} {
		if program, err := exec.LookPath(dir + "/sftp-server"); err == nil {
			s.openSSH = program
		}
	}
	if s.openSSH == "" && opts.NeedsOpenSSH {
		t.Skip("OpenSSH's sftp-server is not installed")
	}
	if s.openSSH != "" && s.quirky == nil {
		opts.Banner = cmp.Or(opts.Banner, OpenSSHBanner)
	}
	private, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	s.ClientKey = private
	clientKey, err := ssh.NewPublicKey(private.Public())
	require.NoError(t, err)
	config := &ssh.ServerConfig{
		Config:        ssh.Config{KeyExchanges: opts.KeyExchanges, Ciphers: opts.Ciphers},
		ServerVersion: opts.Banner,
		PasswordCallback: func(c ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
			s.Passwords.Add(1)
			return admit(c.User() == s.Settings.User && string(password) == s.Settings.Password)
		},
		PublicKeyCallback: func(c ssh.ConnMetadata, key ssh.PublicKey) (*ssh.Permissions, error) {
			return admit(c.User() == s.Settings.User && bytes.Equal(key.Marshal(), clientKey.Marshal()))
		},
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	s.Settings = sftpconn.Settings{Addr: listener.Addr().String(), User: "partner", Password: rand.Text(), HostKey: s.addHostKeys(t, config)}

	var running sync.WaitGroup
	ctx := t.Context()
	running.Go(func() {
		for {
			socket, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { s.serve(ctx, socket, config) })
		}
	})
	t.Cleanup(func() {
		_ = listener.Close()
		running.Wait()
	})
	return s
}

// Disconnect cuts every open connection.
func (s *Server) Disconnect() {
	for socket := range s.sockets.Range {
		_ = socket.(net.Conn).Close()
	}
}

func admit(ok bool) (*ssh.Permissions, error) {
	if !ok {
		return nil, errors.New("denied")
	}
	return &ssh.Permissions{}, nil
}

func (s *Server) addHostKeys(t testing.TB, config *ssh.ServerConfig) string {
	preferred, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	require.NoError(t, err)
	signer, err := ssh.NewSignerFromKey(preferred)
	require.NoError(t, err)
	config.AddHostKey(signer)
	s.Fingerprints = append(s.Fingerprints, ssh.FingerprintSHA256(signer.PublicKey()))
	_, pinned, err := ed25519.GenerateKey(nil)
	require.NoError(t, err)
	signer, err = ssh.NewSignerFromKey(pinned)
	require.NoError(t, err)
	config.AddHostKey(signer)
	s.Fingerprints = append(s.Fingerprints, ssh.FingerprintSHA256(signer.PublicKey()))
	return string(ssh.MarshalAuthorizedKey(signer.PublicKey()))
}

func (s *Server) serve(ctx context.Context, socket net.Conn, config *ssh.ServerConfig) {
	s.sockets.Store(socket, true)
	defer s.sockets.Delete(socket)
	defer socket.Close()
	defer context.AfterFunc(ctx, func() { _ = socket.Close() })()
	_, channels, requests, err := ssh.NewServerConn(socket, config)
	if err != nil {
		return
	}
	go ssh.DiscardRequests(requests)
	for offer := range channels {
		channel, requests, err := offer.Accept()
		if err != nil {
			return
		}
		go func() {
			for r := range requests {
				_ = r.Reply(r.Type == "subsystem", nil)
			}
		}()
		s.session(channel)
		_ = channel.Close()
	}
}

// session speaks SFTP until the client goes.
func (s *Server) session(channel io.ReadWriteCloser) {
	if s.quirky != nil {
		_ = sftp.NewRequestServer(channel, s.quirky.handlers()).Serve()
	} else if s.openSSH != "" {
		server := exec.Command(s.openSSH)
		server.Dir, server.Stdin, server.Stdout = s.Dir, channel, channel
		_ = server.Run()
	} else if server, err := sftp.NewServer(channel, sftp.WithServerWorkingDirectory(s.Dir)); err == nil {
		_ = server.Serve()
	}
}
