// Package sftpconn opens SFTP connections for the transport and the poller.
package sftpconn

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"

	"github.com/waybill/waybill/internal/hostport"
	"github.com/waybill/waybill/saga"
)

// Settings has the fields of the public sftp.Server, which converts to it.
type Settings struct {
	Addr       string
	HostKey    string
	User       string
	Password   string
	PrivateKey []byte
	Passphrase string
	Timeout    time.Duration

	WeakAlgorithms string
}

// Validate reports the mistakes in s.
func (s Settings) Validate() error {
	_, err := s.config()
	return err
}

func (s Settings) config() (*ssh.ClientConfig, error) {
	config := &ssh.ClientConfig{User: s.User}
	errs := []error{s.pinHostKey(config), s.addAuth(config), s.chooseAlgorithms(config)}
	if !hostport.Valid(s.Addr) {
		errs = append(errs, errors.New("the SFTP server's Addr must be host or host:port"))
	}
	if s.User == "" {
		errs = append(errs, errors.New("the SFTP server has no User"))
	}
	if s.Timeout < 0 {
		errs = append(errs, errors.New("the SFTP server's Timeout is negative"))
	}
	return config, errors.Join(errs...)
}

func (s Settings) addAuth(config *ssh.ClientConfig) error {
	if len(s.PrivateKey) > 0 {
		signer, err := ssh.ParsePrivateKey(s.PrivateKey)
		if _, locked := errors.AsType[*ssh.PassphraseMissingError](err); locked && s.Passphrase != "" {
			signer, err = ssh.ParsePrivateKeyWithPassphrase(s.PrivateKey, []byte(s.Passphrase))
		}
		if err != nil {
			return fmt.Errorf("the SFTP PrivateKey must be in OpenSSH or PEM form, with its Passphrase: %w", err)
		}
		config.Auth = append(config.Auth, ssh.PublicKeys(signer))
	}
	if s.Password != "" {
		// Some servers ask for the password only as a prompt.
		config.Auth = append(config.Auth, ssh.Password(s.Password),
			ssh.KeyboardInteractive(func(_, _ string, questions []string, _ []bool) ([]string, error) {
				return slices.Repeat([]string{s.Password}, len(questions)), nil
			}))
	}
	if len(config.Auth) == 0 {
		return errors.New("the SFTP server needs a Password or a PrivateKey")
	}
	return nil
}

// A Conn is an SFTP session on a connection of its own.
type Conn struct {
	*sftp.Client
	socket net.Conn
	stop   func() bool
	// banner is the name that the SSH server gives.
	banner string
}

// IsOpenSSH reports whether OpenSSH's own SFTP answers. Its name alone does not show
// that, since it can run another. Nor do its extensions, which others have copied.
func (c *Conn) IsOpenSSH() bool {
	_, syncs := c.HasExtension("fsync@openssh.com")
	return syncs && strings.HasPrefix(c.banner, "SSH-2.0-OpenSSH_")
}

// Close ends the session and the connection.
func (c *Conn) Close() error {
	c.stop()
	err := c.socket.Close()
	_ = c.Client.Close() // only waits for its goroutines, now that the socket is gone
	return err
}

func (s Settings) hostPort() string {
	if _, _, err := net.SplitHostPort(s.Addr); err != nil {
		return net.JoinHostPort(strings.Trim(s.Addr, "[]"), "22")
	}
	return s.Addr
}

// Target names the server in a [saga.Intent].
func (s Settings) Target() string { return "sftp://" + s.hostPort() }

// Dial connects and logs in. The connection is cut when ctx ends, which makes
// every operation on it return. Errors are marked as not applied, and a
// connection that cannot be made as an outage.
func Dial(ctx context.Context, s Settings) (*Conn, error) {
	config, err := s.config()
	if err != nil {
		return nil, saga.NotApplied(saga.Permanent(err))
	}
	addr := s.hostPort()
	conn, err := dialEachKey(ctx, addr, config, time.Now().Add(cmp.Or(s.Timeout, 30*time.Second)))
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" && !errors.Is(ctx.Err(), context.Canceled) {
		return nil, saga.Unreachable(s.Target(), err)
	}
	if err != nil {
		return nil, saga.NotApplied(fmt.Errorf("connect to %s: %w", addr, cmp.Or(ctx.Err(), err)))
	}
	return conn, nil
}

// dialEachKey connects once for each kind of host key, until one is accepted.
// No credential is sent before that.
func dialEachKey(ctx context.Context, addr string, config *ssh.ClientConfig, deadline time.Time) (*Conn, error) {
	var firstRefusal error
	for {
		conn, err := dial(ctx, addr, config, deadline)
		if refusal, ok := errors.AsType[*hostKeyError](err); ok {
			firstRefusal = cmp.Or(firstRefusal, err)
			if askForAnotherKey(config, refusal.key) {
				continue
			}
			return nil, firstRefusal
		}
		if _, ok := errors.AsType[*ssh.AlgorithmNegotiationError](err); ok && firstRefusal != nil {
			return nil, firstRefusal // the server has no more keys
		}
		return conn, explainMismatch(err)
	}
}

func dial(ctx context.Context, addr string, config *ssh.ClientConfig, deadline time.Time) (_ *Conn, err error) {
	socket, err := (&net.Dialer{Deadline: deadline}).DialContext(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = socket.Close() })
	defer func() {
		if err != nil {
			stop()
			_ = socket.Close()
		}
	}()
	if err := socket.SetDeadline(deadline); err != nil {
		return nil, err
	}
	secure, channels, requests, err := ssh.NewClientConn(socket, addr, config)
	if err != nil {
		return nil, err
	}
	client, err := sftp.NewClient(ssh.NewClient(secure, channels, requests), sftp.UseConcurrentWrites(true))
	if err != nil {
		return nil, err
	}
	conn := &Conn{Client: client, socket: socket, stop: stop, banner: string(secure.ServerVersion())}
	return conn, socket.SetDeadline(time.Time{})
}
