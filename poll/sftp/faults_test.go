package sftp_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga"
)

func (m *mailbox) control() *poll.Control { return poll.NewControl(m.store, "partner") }

// send puts a file that is listed with the given day of January 2024.
func (m *mailbox) send(name, content string, day int) {
	m.put(name, content)
	require.NoError(m, os.Chtimes(filepath.Join(m.server.Dir, name), time.Time{}, time.Date(2024, 1, day, 0, 0, 0, 0, time.UTC)))
}

func (m *mailbox) has(name string) bool { return slices.Contains(m.files(), name) }

// withdrawAll takes the files away, as their sender or another consumer may.
func (m *mailbox) withdrawAll() {
	for _, name := range m.files() {
		require.NoError(m, os.Remove(filepath.Join(m.server.Dir, name)))
	}
}

// dieAt makes a run whose process dies at a point: 0 is before its first commit, 1 is
// after that, 2 is before the second. It reports whether the run got that far.
func (m *mailbox) dieAt(point int) bool {
	commits := 0
	return m.dieWhen(func(ctx context.Context, c saga.Change) bool {
		commits++
		if commits <= point/2 {
			return false
		}
		if point%2 == 1 {
			_, _ = m.store.Store.Commit(ctx, c)
		}
		return true
	})
}

// dieWhen makes a run that can save nothing from some commit on, and ends its lease.
func (m *mailbox) dieWhen(dies func(context.Context, saga.Change) bool) (died bool) {
	m.store.commit = func(ctx context.Context, c saga.Change) (saga.Outcome, error) {
		if died = died || dies(ctx, c); died {
			return saga.Outcome{}, fmt.Errorf("the process has died: %w", saga.ErrBadChange) // a refusal is not tried again
		}
		return m.store.Store.Commit(ctx, c)
	}
	_ = m.run()
	m.store.commit = nil
	m.endLease()
	return died
}

func (m *mailbox) endLease() {
	all, err := m.store.Checkpoints(m.Context(), saga.CheckpointQuery{Prefix: "waybill/poll/state/"})
	require.NoError(m, err)
	for _, c := range all {
		release := saga.CheckpointWrite{Name: c.Name, Version: c.Version, Value: c.Value, Token: c.Token}
		_, err := m.store.Commit(m.Context(), saga.Change{ID: saga.NewID(), Checkpoints: []saga.CheckpointWrite{release}})
		require.NoError(m, err)
	}
}

func (m *mailbox) dieOnceHidden(name string) {
	require.True(m, m.dieWhen(func(context.Context, saga.Change) bool { return !m.has(name) }))
}

// relay puts a proxy before the server. Once the named file has gone, it calls
// interfere before it passes on the server's answer, and hangs up if that says so.
func (m *mailbox) relay(name string, interfere func() (hangUp bool)) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(m, err)
	upstream := m.server.Settings.Addr
	m.server.Settings.Addr = listener.Addr().String()
	var running sync.WaitGroup
	m.Cleanup(func() {
		m.server.Disconnect()
		_ = listener.Close()
		running.Wait()
	})
	var done atomic.Bool
	watch := writerFunc(func(p []byte) (int, error) {
		_, err := os.Stat(filepath.Join(m.server.Dir, name))
		if err != nil && !done.Swap(true) && interfere() {
			return 0, io.ErrClosedPipe
		}
		return len(p), nil
	})
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			server, err := net.Dial("tcp", upstream)
			if !assert.NoError(m, err) {
				return
			}
			running.Go(func() {
				defer server.Close()
				_, _ = io.Copy(server, client)
			})
			running.Go(func() {
				defer client.Close()
				_, _ = io.Copy(io.MultiWriter(watch, client), server)
			})
		}
	})
}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }
