package sftp_test

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/testkit/sftptest"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/sftp"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

// A lateStore has a clock that a test can put forward.
type lateStore struct {
	saga.Store
	ahead atomic.Int64
	// commit, if set, takes the place of the store's.
	commit saga.CommitterFunc
}

func (s *lateStore) Commit(ctx context.Context, c saga.Change) (saga.Outcome, error) {
	if s.commit != nil {
		return s.commit(ctx, c)
	}
	return s.Store.Commit(ctx, c)
}

func (s *lateStore) Now(ctx context.Context) (time.Time, error) {
	now, err := s.Store.Now(ctx)
	return now.Add(time.Duration(s.ahead.Load())), err
}

// A mailbox is a server and a poller that reads it.
type mailbox struct {
	*testing.T
	server *sftptest.Server
	store  *lateStore
	folder poll.Folder
	// sink is a function that collects in got, unless a test sets another.
	sink    saga.Sink
	got     []string
	sinkErr error
	limits  saga.Limits
}

func newMailbox(t *testing.T, quirks *sftptest.Quirks, folder poll.Folder) *mailbox {
	folder.Settle = time.Millisecond
	m := &mailbox{T: t, server: sftptest.StartWith(t, sftptest.Options{Quirks: quirks}), store: &lateStore{Store: memory.New()}, folder: folder}
	m.sink = saga.SinkFunc(func(_ context.Context, subs []saga.Submission) ([]saga.Receipt, error) {
		if m.sinkErr == nil {
			m.got = append(m.got, string(subs[0].Message.Body))
		}
		return nil, m.sinkErr
	})
	return m
}

// run makes a run in a new process, as it were.
func (m *mailbox) run() error {
	source := sftp.Source{Server: sftp.Server(m.server.Settings), Folder: m.folder}
	p, err := poll.New(m.store, "partner", source, m.sink, &poll.Options{Logger: slog.New(slog.DiscardHandler), Limits: m.limits})
	require.NoError(m, err)
	_, err = p.RunOnce(m.Context())
	return err
}

func (m *mailbox) put(name, content string) {
	require.NoError(m, os.WriteFile(filepath.Join(m.server.Dir, name), []byte(content), 0o600))
}

// files lists the folder without the archive.
func (m *mailbox) files() (names []string) {
	entries, err := os.ReadDir(m.server.Dir)
	require.NoError(m, err)
	for _, entry := range entries {
		if !entry.IsDir() {
			names = append(names, entry.Name())
		}
	}
	return names
}

func TestAMailboxThatHidesAFileOnceItIsOpened(t *testing.T) {
	for name, folder := range map[string]poll.Folder{"stay": {}, "remove": {Remove: true}, "archive": {Archive: "done"}} {
		t.Run(name, func(t *testing.T) {
			m := newMailbox(t, &sftptest.Quirks{HideOnOpen: true}, folder)
			m.put("order.csv", "one")
			require.NoError(t, m.run())
			assert.Equal(t, []string{"one"}, m.got)

			// The same comes again, and the sink is away when it is read.
			m.put("order.csv", "one")
			require.NoError(t, os.Chtimes(filepath.Join(m.server.Dir, "order.csv"), time.Time{}, time.Now().Add(time.Hour)))
			m.sinkErr = errors.New("away")
			require.ErrorIs(t, m.run(), m.sinkErr)
			require.Empty(t, m.files())
			m.sinkErr = nil
			require.NoError(t, m.run())
			require.NoError(t, m.run())
			assert.Equal(t, []string{"one", "one"}, m.got)
		})
	}
}

func TestAHiddenFileOutlastsAFailingStore(t *testing.T) {
	for _, applied := range []bool{false, true} {
		m := newMailbox(t, &sftptest.Quirks{HideOnOpen: true}, poll.Folder{Remove: true})
		m.put("order.csv", "one")
		failures := 0
		m.store.commit = func(ctx context.Context, c saga.Change) (saga.Outcome, error) {
			if len(m.files()) > 0 || failures == 3 {
				return m.store.Store.Commit(ctx, c)
			}
			failures++
			if applied {
				_, err := m.store.Store.Commit(ctx, c)
				assert.NoError(t, err)
			}
			return saga.Outcome{}, errors.New("the connection was cut")
		}
		require.NoError(t, m.run())
		require.NoError(t, m.run())
		assert.Equal(t, 3, failures)
		assert.Equal(t, []string{"one"}, m.got)
	}
}

func TestAFileIsReadToItsEndWhateverItsSizeIsSaidToBe(t *testing.T) {
	half := func(n int64) int64 { return n / 2 }
	double := func(n int64) int64 { return n * 2 }
	zero := func(int64) int64 { return 0 }
	content := strings.Repeat("0123456789", 50_000)
	for name, quirks := range map[string]sftptest.Quirks{
		"smaller":             {ListedSize: half, StatSize: half},
		"larger":              {ListedSize: double, StatSize: double},
		"zero":                {ListedSize: zero, StatSize: zero},
		"zero in the listing": {ListedSize: zero},
		"short reads":         {ReadBytes: 10_000},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMailbox(t, &quirks, poll.Folder{Archive: "done"})
			m.put("order.csv", content)
			require.NoError(t, m.run())
			require.Len(t, m.got, 1)
			assert.True(t, m.got[0] == content, "got %d bytes", len(m.got[0]))
			assert.Empty(t, m.files())
		})
	}
}

func TestAFailedSagaHoldsAFileWhoseWriterPaused(t *testing.T) {
	for name, c := range map[string]struct {
		quirks *sftptest.Quirks
		folder poll.Folder
	}{
		"archive":           {nil, poll.Folder{Archive: "done"}},
		"remove":            {nil, poll.Folder{Remove: true}},
		"remove, no rename": {&sftptest.Quirks{NoRename: true}, poll.Folder{Remove: true}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMailbox(t, c.quirks, c.folder)
			booked := make(chan string, 4)
			engine, err := route.NewEngine(m.store, []route.Route{{
				Name: "orders", Entries: []route.Entry{{Name: "in", Type: "Order"}},
				Endpoints: []endpoint.Endpoint{{Name: "book", Type: "Order", Transport: endpoint.TransportFunc(
					func(_ context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
						booked <- s.Vars()[poll.VarKey] + ": " + string(m.Body)
						return m, nil
					})}},
				Distribution: route.Distribution{"in": {"book"}},
			}}, &route.Options{Logger: slog.New(slog.DiscardHandler)})
			require.NoError(t, err)
			m.sink = engine

			writer, err := os.Create(filepath.Join(m.server.Dir, "order.csv"))
			require.NoError(t, err)
			_, err = writer.WriteString("half")
			require.NoError(t, err)
			require.NoError(t, m.run())
			require.NoError(t, m.run())
			_, err = writer.WriteString(" and half")
			require.NoError(t, errors.Join(err, writer.Close()))
			require.NoError(t, m.run())
			m.store.ahead.Store(int64(61 * time.Minute))
			require.NoError(t, m.run())
			assert.Empty(t, m.files())
			m.store.ahead.Store(0)

			page, err := m.store.Search(t.Context(), saga.Query{})
			require.NoError(t, err)
			require.Len(t, page.Sagas, 2)
			held := page.Sagas[0].ID

			ctx, stop := context.WithTimeout(t.Context(), time.Minute)
			stopped := make(chan error)
			go func() { stopped <- engine.Run(ctx) }()
			defer func() { stop(); <-stopped }()
			assert.Equal(t, "order.csv: half", <-booked)
			_, err = engine.Wait(ctx, held)
			require.ErrorIs(t, err, poll.ErrFileChanged)
			require.Empty(t, booked)
			require.NoError(t, engine.Retry(ctx, held, route.Repair{By: "operator"}))
			assert.Equal(t, "order.csv: half and half", <-booked)
		})
	}
}

func TestARemovedFileWaitsOutItsGraceUnderAHiddenName(t *testing.T) {
	m := newMailbox(t, nil, poll.Folder{Remove: true})
	m.put("order.csv", "one")
	require.NoError(t, m.run())
	m.put("order.csv", "one")
	require.NoError(t, poll.NewControl(m.store, "partner").Reset(t.Context()))
	require.NoError(t, m.run())
	require.Len(t, m.files(), 2)
	assert.NotContains(t, m.files(), "order.csv")

	m.folder.Grace = -1
	m.put("last.csv", "two")
	require.NoError(t, m.run())
	assert.Empty(t, m.files())
	assert.Equal(t, []string{"one", "one", "two"}, m.got)
}
