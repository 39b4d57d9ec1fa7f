package sftp_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/internal/testkit/sftptest"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga"
)

func folders() map[string]poll.Folder {
	return map[string]poll.Folder{"stay": {}, "remove": {Remove: true, Grace: -1}, "archive": {Archive: "done"}}
}

func hiding() *sftptest.Quirks { return &sftptest.Quirks{HideOnOpen: true} }

// waysToLose each lose order.csv, which a mailbox lists with 5 bytes.
func waysToLose() map[string]func(*mailbox) {
	return map[string]func(*mailbox){
		"the process dies": func(m *mailbox) { m.dieOnceHidden("order.csv") },
		"the process dies, and the poller is reset": func(m *mailbox) {
			m.dieOnceHidden("order.csv")
			require.NoError(m, m.control().Reset(m.Context()))
		},
		"the connection drops": func(m *mailbox) {
			m.relay("order.csv", func() bool { return true })
			require.Error(m, m.run())
		},
		"the lease is lost": func(m *mailbox) {
			m.relay("order.csv", func() bool {
				m.endLease()
				return false
			})
			require.ErrorIs(m, m.run(), saga.ErrLeaseLost)
		},
		"the run is stopped": func(m *mailbox) {
			m.relay("order.csv", func() bool {
				assert.NoError(m, m.control().Disable(m.Context()))
				return false
			})
			require.ErrorIs(m, m.run(), poll.ErrStopped)
			require.NoError(m, m.control().Enable(m.Context()))
		},
		"it is too large": func(m *mailbox) {
			m.send("order.csv", "far more than is listed", 2)
			m.limits.MessageBytes = 10
			require.ErrorIs(m, m.run(), saga.ErrLimit)
		},
	}
}

func hidingFiveBytes() *sftptest.Quirks {
	five := func(int64) int64 { return 5 }
	return &sftptest.Quirks{HideOnOpen: true, ListedSize: five, StatSize: five}
}

func (m *mailbox) deliverOneAndLoseOne(lose func(*mailbox)) {
	m.send("first.csv", "first", 1)
	m.send("order.csv", "order", 2)
	lose(m)
	require.Empty(m, m.files())
}

const lostOrder = `"order.csv", listed with 5 bytes and the time 2024-01-02T00:00:00Z`

func TestRunsFailWithALostFileUntilAPersonKnows(t *testing.T) {
	for way, lose := range waysToLose() {
		for name, folder := range folders() {
			t.Run(way+"/"+name, func(t *testing.T) {
				m := newMailbox(t, hidingFiveBytes(), folder)
				m.deliverOneAndLoseOne(lose)
				m.send("order.csv", "later", 3)
				for range 2 {
					err := m.run()
					require.ErrorIs(t, err, poll.ErrFileLost)
					assert.Equal(t, 1, strings.Count(err.Error(), lostOrder), err)
					assert.ErrorContains(t, err, "ask the sender or the server's operator for it again")
				}
				assert.Equal(t, []string{"first", "later"}, m.got)

				require.NoError(t, m.control().SetCursor(t.Context(), ""))
				require.NoError(t, m.run())
				require.NoError(t, m.run())
				assert.Equal(t, []string{"first", "later"}, m.got)
			})
		}
	}
}

func TestAHiddenFileIsDeliveredOrNamedWhereverTheCrash(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			losses := 0
			for point, died := 0, true; died; point++ {
				m := newMailbox(t, hiding(), folder)
				m.send("a", "a", 1)
				m.send("b", "b", 2)
				died = m.dieAt(point)
				said := fmt.Sprint(m.run())
				for _, file := range []string{"a", "b"} {
					named := strings.Count(said, fmt.Sprintf("no longer offers %q", file))
					losses += named
					assert.Equal(t, slices.Contains(m.got, file), named == 0, "point %d: %s", point, said)
				}
			}
			assert.Equal(t, 2, losses)
		})
	}
}

func TestAnOrdinaryFolderLosesNothingWhereverTheCrash(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			for point, died := 0, true; died; point++ {
				m := newMailbox(t, &sftptest.Quirks{}, folder)
				m.send("a", "a", 1)
				died = m.dieAt(point)
				require.NoError(t, m.run(), "point %d", point)
				require.Contains(t, m.got, "a")
			}
		})
	}
}

func TestAWithdrawnFileIsNotLostWhereverTheCrash(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			m := newMailbox(t, &sftptest.Quirks{}, folder)
			m.send("first", "first", 1)
			require.NoError(t, m.run())
			for point, died := 0, true; died; point++ {
				m.send(fmt.Sprint("a", point), "a", 2)
				m.send(fmt.Sprint("b", point), "b", 3)
				died = m.dieAt(point)
				m.withdrawAll()
				require.NoError(t, m.run(), "point %d", point)
			}
		})
	}
}

func TestAFileThatGoesWhileTheSinkIsAwayIsNotLost(t *testing.T) {
	m := newMailbox(t, &sftptest.Quirks{}, poll.Folder{Remove: true})
	m.put("order.csv", "one")
	m.sinkErr = errors.New("away")
	require.ErrorIs(t, m.run(), m.sinkErr)
	m.withdrawAll()
	require.NoError(t, m.run())
}

func TestAFileThatGoesJustBeforeItIsOpenedIsNotLost(t *testing.T) {
	for name, quirks := range map[string]*sftptest.Quirks{"ordinary": {}, "mailbox": hiding()} {
		t.Run(name, func(t *testing.T) {
			// The last commit before a file is opened is its announcement.
			for last := range 4 {
				m := newMailbox(t, quirks, poll.Folder{Remove: true})
				m.put("order.csv", "one")
				commits := 0
				m.store.commit = func(ctx context.Context, c saga.Change) (saga.Outcome, error) {
					if commits == last {
						m.withdrawAll()
					}
					commits++
					return m.store.Store.Commit(ctx, c)
				}
				_ = m.run()
				require.NoError(t, m.run(), "commit %d", last)
			}
		})
	}
}

func TestAFileIsKeptIfTheNextOfItsNameShowsWhileItIsRead(t *testing.T) {
	m := newMailbox(t, hiding(), poll.Folder{Remove: true})
	m.send("order.csv", "one", 1)
	m.relay("order.csv", func() bool {
		m.send("order.csv", "two", 2)
		return false
	})
	require.NoError(t, m.run())
	require.NoError(t, m.run())
	assert.Equal(t, []string{"one", "two"}, m.got)
}

func TestALossIsKnownAfterAFileThatStayed(t *testing.T) {
	m := newMailbox(t, hiding(), poll.Folder{Remove: true})
	m.send("hidden.csv", "hidden", 0)
	m.send("kept.csv", "kept", 1)
	m.relay("kept.csv", func() bool {
		m.send("kept.csv", "kept", 1)
		return false
	})
	m.send("order.csv", "order", 2)
	m.dieOnceHidden("order.csv")
	status, err := m.control().Status(t.Context())
	require.NoError(t, err)
	assert.Contains(t, status.Cursor, "order.csv")

	err = m.run()
	require.ErrorContains(t, err, lostOrder)
	assert.NotContains(t, err.Error(), "kept.csv")
	assert.Equal(t, []string{"hidden", "kept"}, m.got)
}

func TestAnOrdinaryFolderCostsOneCommitForEachFile(t *testing.T) {
	const files = 200
	m := newMailbox(t, &sftptest.Quirks{}, poll.Folder{})
	for i := range files {
		m.put(fmt.Sprint(i), "x")
	}
	var commits, large int
	m.store.commit = func(ctx context.Context, c saga.Change) (saga.Outcome, error) {
		commits++
		if slices.ContainsFunc(c.Checkpoints, func(w saga.CheckpointWrite) bool { return len(w.Value) > 2000 }) {
			large++
		}
		return m.store.Store.Commit(ctx, c)
	}
	require.NoError(t, m.run())
	assert.LessOrEqual(t, commits, files+6)
	assert.LessOrEqual(t, large, 4)

	commits = 0
	large = 0
	require.NoError(t, m.run())
	assert.LessOrEqual(t, commits, files+2)
	assert.Zero(t, large)
}

func TestAStateWithoutOpenedFilesStillOpens(t *testing.T) {
	m := newMailbox(t, hiding(), poll.Folder{Remove: true})
	const earlier = `{"fileFeed":1,"present":{"gone.csv":{"name":"gone.csv","id":"1","stamp":{"size":3,"time":1}}},` +
		`"unsent":{"name":"kept.csv","revision":"2","body":"a2VwdA=="}}`
	source := poll.SourceFunc(func(ctx context.Context, run *poll.Run) error {
		return run.Save(ctx, "another source's", []byte(earlier))
	})
	p, err := poll.New(m.store, "partner", source, nil, nil)
	require.NoError(t, err)
	_, err = p.RunOnce(t.Context())
	require.NoError(t, err)

	m.put("order.csv", "one")
	require.NoError(t, m.run())
	assert.Equal(t, []string{"kept", "one"}, m.got)
}
