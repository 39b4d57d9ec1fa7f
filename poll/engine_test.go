package poll_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
	"github.com/waybill/waybill/transform"
)

// newEngine has one route, which refuses the body "bad" and gives others to got.
func newEngine(t *testing.T, store saga.Store, got *collector) *route.Engine {
	engine, err := route.NewEngine(store, []route.Route{{
		Name: "records",
		Entries: []route.Entry{{Name: "in", Type: "Record", Check: transform.Func(
			func(_ context.Context, _ *saga.Scope, m saga.Message) (saga.Message, error) {
				if string(m.Body) == "bad" {
					return m, saga.Permanent(errors.New("a bad record"))
				}
				return m, nil
			})}},
		Endpoints: []endpoint.Endpoint{{Name: "out", Type: "Record", Transport: endpoint.TransportFunc(
			func(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
				if string(m.Body) == "B" {
					time.Sleep(time.Minute) // so that a later revision could overtake
				}
				_, err := got.SubmitAll(ctx, []saga.Submission{{Message: m, Vars: s.Vars()}})
				return m, err
			})}},
		Distribution: route.Distribution{"in": {"out"}},
	}}, &route.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	return engine
}

// runEngine runs an engine until the test ends.
func runEngine(t *testing.T, engine *route.Engine) {
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, engine.Run(t.Context())) })
	t.Cleanup(running.Wait)
}

func sagas(t *testing.T, store saga.Store, q saga.Query) []saga.Summary {
	page, err := store.Search(t.Context(), q)
	require.NoError(t, err)
	return page.Sagas
}

func TestAnEngineGetsEachChangeInOrder(t *testing.T) {
	for name, shared := range map[string]bool{"on the same store": true, "on another": false} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store, got := memory.New(), &collector{}
				engine := newEngine(t, store, got)
				runEngine(t, engine)

				var body string
				pollerStore := store
				if !shared {
					pollerStore = memory.New()
				}
				p := newPoller(t, pollerStore, poll.SourceFunc(func(ctx context.Context, run *poll.Run) error {
					return run.Deliver(ctx, poll.Page{Records: []poll.Record{record("x", "bad"), record("k", body)}})
				}), engine, nil)
				for _, body = range []string{"A", "A", "B", "A"} {
					runOnce(t, p)
				}
				assert.Equal(t, poll.Progress{Pages: 1, Records: 2, Repeats: 1}, status(t, p).Progress)
				pass(2 * time.Minute)
				assert.Equal(t, []string{"A", "B", "A"}, got.bodies())
				failed := sagas(t, store, saga.Query{States: []saga.State{saga.Failed}})
				require.Len(t, failed, 1)
				assert.Contains(t, failed[0].Reason, "a bad record")
				assert.Len(t, sagas(t, store, saga.Query{Fields: []saga.Field{{Name: poll.InterchangeID, Value: status(t, p).RunID}}}), 1)

				require.NoError(t, p.Reset(t.Context()))
				runOnce(t, p)
				pass(time.Minute)
				assert.Equal(t, []string{"A", "B", "A", "A"}, got.bodies())
			})
		})
	}
}

func TestRecordsKeepTheOrderOfTheirEntry(t *testing.T) {
	store := memory.New()
	engine, err := route.NewEngine(store, []route.Route{{
		Name:         "orders",
		Entries:      []route.Entry{{Name: "polled", Type: "Order", OrderKey: transform.Path("customer")}},
		Endpoints:    []endpoint.Endpoint{{Name: "keep", Type: "Order", TransformOnly: true, Request: transform.Chain()}},
		Distribution: route.Distribution{"polled": {"keep"}},
	}}, nil)
	require.NoError(t, err)
	held := record("held", `{"customer":"A"}`)
	held.Hold = errors.New("a person must look")
	records := []poll.Record{held, record("1", `{"customer":"A"}`), record("2", `{"customer":"A"}`), record("3", `{}`)}
	runOnce(t, newPoller(t, store, poll.SourceFunc(func(ctx context.Context, run *poll.Run) error {
		return run.Deliver(ctx, poll.Page{Records: records})
	}), engine, nil))

	orderKeys := map[string]string{}
	for _, s := range sagas(t, store, saga.Query{}) {
		orderKeys[s.DedupeKey] = s.OrderKey
	}
	assert.Equal(t, map[string]string{"feed/held": "feed/held", "feed/1": "A", "feed/2": "A", "feed/3": "feed/3"}, orderKeys)
}

// A dying store is that of a process that dies at its nth commit, before or
// after that takes effect.
type dying struct {
	saga.Store
	n     int
	after bool
}

var errDead = errors.New("the process has died")

func (s *dying) Commit(ctx context.Context, c saga.Change) (saga.Outcome, error) {
	if s.n--; s.n > 0 {
		return s.Store.Commit(ctx, c)
	}
	if s.n == 0 && s.after {
		_, _ = s.Store.Commit(ctx, c)
	}
	return saga.Outcome{}, errDead
}

// atEachCrash runs the source to its death at each commit in turn, then to its
// end in another process, and checks the result.
func atEachCrash(t *testing.T, commits int, setUp func(t *testing.T) (poll.Source, func(saga.Store))) {
	for n := range 2 * commits {
		t.Run(fmt.Sprint(n), func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				source, check := setUp(t)
				store := memory.New()
				doomed := &dying{Store: store, n: n/2 + 1, after: n%2 == 1}
				require.ErrorIs(t, runErr(t, newPoller(t, doomed, source, newEngine(t, doomed, nil), nil)), errDead)
				runOnce(t, newPoller(t, store, source, newEngine(t, store, nil), nil))
				check(store)
			})
		})
	}
}

// counting delivers three pages of two records. They have no keys, so only the
// commit with the cursor keeps them from doubling.
func counting(each func(page int)) poll.Source {
	return poll.SourceFunc(func(ctx context.Context, run *poll.Run) error {
		for n, _ := strconv.Atoi(run.Cursor()); n < 3; n++ {
			each(n)
			if err := run.Deliver(ctx, poll.Page{Records: []poll.Record{record("", "a"), record("", "b")}, Cursor: strconv.Itoa(n + 1)}); err != nil {
				return err
			}
		}
		return nil
	})
}

func TestRecordsAndCursorCommitTogether(t *testing.T) {
	atEachCrash(t, 5, func(t *testing.T) (poll.Source, func(saga.Store)) {
		return counting(func(int) {}), func(store saga.Store) { assert.Len(t, sagas(t, store, saga.Query{}), 6) }
	})
}

// A slow store takes minutes to admit sagas, and renews nothing meanwhile.
type slow struct {
	saga.Store
	busy atomic.Bool
}

func (s *slow) Commit(ctx context.Context, c saga.Change) (saga.Outcome, error) {
	if len(c.Admissions) > 0 {
		s.busy.Store(true)
		defer s.busy.Store(false)
		time.Sleep(2 * time.Minute)
	}
	return s.Store.Commit(ctx, c)
}

func (s *slow) Renew(ctx context.Context, r saga.RenewRequest) ([]saga.LeaseStatus, error) {
	if s.busy.Load() {
		<-ctx.Done()
		return nil, ctx.Err()
	}
	return s.Store.Renew(ctx, r)
}

func TestAPageMayTakeLongerToCommitThanTheLease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &slow{Store: memory.New()}
		runOnce(t, newPoller(t, store, counting(func(int) {}), newEngine(t, store, nil), nil))
		assert.Len(t, sagas(t, store, saga.Query{}), 6)
	})
}

func TestEachFileGivesOneSagaWhereverTheCrash(t *testing.T) {
	atEachCrash(t, 9, func(t *testing.T) (poll.Source, func(saga.Store)) {
		dir := t.TempDir()
		write(t, dir, "a.xml", "A")
		write(t, dir, "b.xml", "A")
		return poll.Folder{Dir: dir, Archive: filepath.Join(dir, "done")}, func(store saga.Store) {
			assert.Len(t, sagas(t, store, saga.Query{}), 2)
			assert.Equal(t, []string{"done"}, names(t, dir))
			assert.Equal(t, []string{"a.xml", "b.xml"}, names(t, filepath.Join(dir, "done")))
		}
	})
}

func write(t *testing.T, dir, name, content string) {
	require.NoError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
}

func names(t *testing.T, dir string) []string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	var all []string
	for _, e := range entries {
		all = append(all, e.Name())
	}
	return all
}

func TestAnEngineOnAnotherStoreGetsRecordsWithoutAKeyOnceWhereverTheCrash(t *testing.T) {
	for n := range 8 {
		synctest.Test(t, func(t *testing.T) {
			own, theirs := memory.New(), memory.New()
			engine, source := newEngine(t, theirs, nil), counting(func(int) {})
			doomed := &dying{Store: own, n: n/2 + 1, after: n%2 == 1}
			require.ErrorIs(t, runErr(t, newPoller(t, doomed, source, engine, nil)), errDead)
			runOnce(t, newPoller(t, own, source, engine, nil))
			assert.Len(t, sagas(t, theirs, saga.Query{}), 6, "three equal pages of two, crash %d", n)
		})
	}
}
