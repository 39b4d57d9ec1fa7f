package sftp_test

import (
	"context"
	"log/slog"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/unpack"
)

// feedEngine makes the sink an engine that passes any body on to booked.
func (m *mailbox) feedEngine(entry route.Entry) (engine *route.Engine, booked chan string) {
	booked = make(chan string, 10)
	book := endpoint.TransportFunc(func(_ context.Context, _ *saga.Scope, msg saga.Message) (saga.Message, error) {
		booked <- string(msg.Body)
		return msg, nil
	})
	entry.Name = "in"
	entry.Type = "Order"
	engine, err := route.NewEngine(m.store, []route.Route{{
		Name: "orders", Entries: []route.Entry{entry},
		Endpoints:    []endpoint.Endpoint{{Name: "book", Type: "Order", Transport: book}},
		Distribution: route.Distribution{"in": {"book"}},
	}}, &route.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(m, err)
	m.sink = engine
	return engine, booked
}

func (m *mailbox) start(engine *route.Engine) {
	var running sync.WaitGroup
	m.Cleanup(running.Wait)
	running.Go(func() { _ = engine.Run(m.Context()) })
}

// sagas returns the number of all sagas, and the ids of those for lost files.
func (m *mailbox) sagas(engine *route.Engine) (all int, lost []string) {
	page, err := engine.Search(m.Context(), saga.Query{})
	require.NoError(m, err)
	for _, s := range page.Sagas {
		whole, err := engine.Load(m.Context(), s.ID)
		require.NoError(m, err)
		if len(whole.Message.Body) == 0 {
			lost = append(lost, s.ID)
		}
	}
	return len(page.Sagas), lost
}

func TestAFailedSagaNamesALostFile(t *testing.T) {
	for way, lose := range waysToLose() {
		t.Run(way, func(t *testing.T) {
			m := newMailbox(t, hidingFiveBytes(), poll.Folder{Remove: true})
			engine, booked := m.feedEngine(route.Entry{})
			m.deliverOneAndLoseOne(lose)
			require.NoError(t, m.run())
			m.send("order.csv", "later", 3)
			require.NoError(t, m.run())
			all, lost := m.sagas(engine)
			require.Equal(t, 3, all)
			require.Len(t, lost, 1)

			m.start(engine)
			assert.ElementsMatch(t, []string{"first", "later"}, []string{<-booked, <-booked})
			_, err := engine.Wait(t.Context(), lost[0])
			require.ErrorIs(t, err, poll.ErrFileLost)
			assert.ErrorContains(t, err, lostOrder)
		})
	}
}

func TestALostFileRunsOnlyWithItsBytes(t *testing.T) {
	for name, entry := range map[string]route.Entry{
		"plain": {}, "unpacking": {Unpack: unpack.Unpacker{Formats: []unpack.Format{unpack.Zip()}}},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMailbox(t, hiding(), poll.Folder{Remove: true})
			engine, booked := m.feedEngine(entry)
			m.send("order.csv", "order", 2)
			m.dieOnceHidden("order.csv")
			require.NoError(t, m.run())
			_, lost := m.sagas(engine)
			require.Len(t, lost, 1)
			m.start(engine)
			ctx := t.Context()
			repair := route.Repair{By: "operator"}
			_, err := engine.Wait(ctx, lost[0])
			require.ErrorIs(t, err, poll.ErrFileLost)

			require.ErrorIs(t, engine.Retry(ctx, lost[0], repair), route.ErrCannotRepair)
			require.ErrorIs(t, engine.Skip(ctx, lost[0], repair), route.ErrCannotRepair)
			_, err = engine.Resubmit(ctx, lost[0], repair)
			require.ErrorIs(t, err, route.ErrCannotRepair)
			retried, err := engine.RetryAll(ctx, saga.Query{}, repair)
			require.NoError(t, err)
			assert.Zero(t, retried)

			require.NoError(t, engine.Correct(ctx, lost[0], saga.Message{Body: []byte("order")}, repair))
			assert.Equal(t, "order", <-booked)
		})
	}
}

func TestEachHiddenFileGivesOneSagaWhereverTheCrash(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			for point, died := 0, true; died; point++ {
				m := newMailbox(t, hiding(), folder)
				engine, _ := m.feedEngine(route.Entry{})
				m.send("a", "a", 1)
				m.dieOnceHidden("a")
				m.send("b", "b", 2)
				m.send("c", "c", 3)
				died = m.dieAt(point)
				require.NoError(t, m.run())
				require.NoError(t, m.run())
				all, lost := m.sagas(engine)
				assert.Equal(t, 3, all, "point %d", point)
				assert.NotEmpty(t, lost)
			}
		})
	}
}

func TestRunsFailWithALostFileThatNoEntryTakes(t *testing.T) {
	m := newMailbox(t, hidingFiveBytes(), poll.Folder{Remove: true})
	hasBody := transform.MatcherFunc(func(_ context.Context, _ *saga.Scope, msg saga.Message) (bool, error) {
		return len(msg.Body) > 0, nil
	})
	engine, _ := m.feedEngine(route.Entry{Match: hasBody})
	m.deliverOneAndLoseOne(func(m *mailbox) { m.dieOnceHidden("order.csv") })
	require.ErrorIs(t, m.run(), poll.ErrFileLost)
	m.send("order.csv", "later", 3)
	require.ErrorContains(t, m.run(), lostOrder)
	all, _ := m.sagas(engine)
	assert.Equal(t, 2, all)

	require.NoError(t, m.control().SetCursor(t.Context(), ""))
	require.NoError(t, m.run())
}
