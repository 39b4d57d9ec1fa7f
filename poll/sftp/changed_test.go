package sftp_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/internal/testkit/sftptest"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
)

// A busyFolder is one in which something happens while a file is read. Its sink
// marks what it is told to hold.
type busyFolder struct {
	*mailbox
	next atomic.Pointer[func()]
}

func newBusyFolder(t *testing.T, quirks *sftptest.Quirks, folder poll.Folder) *busyFolder {
	b := &busyFolder{}
	quirks.OnOpen = func(string) {
		if happen := b.next.Swap(nil); happen != nil {
			(*happen)()
		}
	}
	b.mailbox = newMailbox(t, quirks, folder)
	b.sink = saga.SinkFunc(func(_ context.Context, subs []saga.Submission) ([]saga.Receipt, error) {
		body := string(subs[0].Message.Body)
		if subs[0].Hold != nil {
			body = "held " + body
		}
		b.got = append(b.got, body)
		return nil, nil
	})
	return b
}

func (b *busyFolder) runWhile(happen func()) error {
	b.next.Store(&happen)
	return b.run()
}

// changeWhileRead makes a run during which order.csv gets a content and a time.
func (b *busyFolder) changeWhileRead(content string, day int) {
	require.NoError(b, b.runWhile(func() { b.send("order.csv", content, day) }))
}

func (b *busyFolder) cutWhileRead() {
	require.Error(b, b.runWhile(b.server.Disconnect))
}

// withdrawWhileRead makes an ordinary server look like a mailbox.
func (b *busyFolder) withdrawWhileRead() {
	b.send("withdrawn.csv", "withdrawn", 1)
	require.NoError(b, b.runWhile(b.withdrawAll))
	b.got = nil
}

func TestAFileThatChangesWhileItIsReadIsDeliveredOnce(t *testing.T) {
	for change, contents := range map[string][]string{
		"touched": {"half"}, "appended to": {"half+rest"}, "appended to twice": {"half+more", "half+more+rest"},
	} {
		for name, folder := range folders() {
			for _, seemsToHide := range []bool{false, true} {
				t.Run(fmt.Sprint(change, "/", name, "/", seemsToHide), func(t *testing.T) {
					b := newBusyFolder(t, &sftptest.Quirks{}, folder)
					if seemsToHide {
						b.withdrawWhileRead()
					}
					b.send("order.csv", "half", 1)
					for i, content := range contents {
						b.changeWhileRead(content, 2+i)
					}
					require.NoError(t, b.run())
					require.NoError(t, b.run())
					assert.Equal(t, contents[len(contents)-1:], b.got)
				})
			}
		}
	}
}

func TestAFileThatIsTouchedWhileItIsReadKeepsItsMarker(t *testing.T) {
	b := newBusyFolder(t, &sftptest.Quirks{}, poll.Folder{Remove: true, Marker: ".done"})
	b.send("order.csv", "one", 1)
	b.put("order.done", "")
	b.changeWhileRead("one", 2)
	require.NoError(t, b.run())
	assert.Equal(t, []string{"one"}, b.got)
	assert.Empty(t, b.files())
}

func TestAFileThatGrowsAfterACutIsNotLost(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			b := newBusyFolder(t, &sftptest.Quirks{}, folder)
			b.send("order.csv", "half", 1)
			b.cutWhileRead()
			b.send("order.csv", "half+rest", 2)
			require.NoError(t, b.run())
			require.NoError(t, b.run())
			assert.Equal(t, []string{"half+rest"}, b.got)
		})
	}
}

func TestAMailboxsFirstFileIsLostThoughAnotherHasItsName(t *testing.T) {
	b := newBusyFolder(t, hiding(), poll.Folder{Remove: true})
	b.send("order.csv", "order", 2)
	b.cutWhileRead()
	b.send("order.csv", "order and more", 3)
	require.ErrorContains(t, b.run(), lostOrder)
	assert.Equal(t, []string{"order and more"}, b.got)
}

func TestAMailboxsFileIsHeldWhateverTheNextOfItsNameHolds(t *testing.T) {
	for _, next := range []string{"one", "one more", "two"} {
		for name, quirks := range map[string]*sftptest.Quirks{"true size": hiding(), "false size": hidingFiveBytes()} {
			t.Run(next+"/"+name, func(t *testing.T) {
				b := newBusyFolder(t, quirks, poll.Folder{Remove: true})
				b.send("order.csv", "one", 1)
				b.changeWhileRead(next, 2)
				require.NoError(t, b.run())
				require.NoError(t, b.run())
				assert.Equal(t, []string{"held one", next}, b.got)
			})
		}
	}
}

func TestAFileIsHeldIfTheNextOfItsNameIsWithdrawn(t *testing.T) {
	b := newBusyFolder(t, hiding(), poll.Folder{Remove: true})
	b.send("order.csv", "one", 1)
	b.changeWhileRead("two", 2)
	b.withdrawAll()
	require.NoError(t, b.run())
	assert.Equal(t, []string{"held one"}, b.got)
}

func TestAFileIsHeldIfAnotherTakesItsNameAndStays(t *testing.T) {
	b := newBusyFolder(t, &sftptest.Quirks{}, poll.Folder{Archive: "done"})
	b.send("order.csv", "one", 1)
	require.NoError(t, b.runWhile(func() {
		assert.NoError(t, os.Remove(filepath.Join(b.server.Dir, "order.csv")))
		b.send("order.csv", "two", 2)
	}))
	require.NoError(t, b.run())
	assert.ElementsMatch(t, []string{"held one", "two"}, b.got)
}

func TestABacklogOfLikeFilesDoesNotWaitForItsEnd(t *testing.T) {
	const files = 6
	b := newBusyFolder(t, hiding(), poll.Folder{Remove: true})
	b.send("order.csv", "one", 1)
	for day := 2; day <= files; day++ {
		b.changeWhileRead("one", day)
	}
	assert.NotEmpty(t, b.got)
	require.NoError(t, b.run())
	assert.Len(t, b.got, files)
}

func TestTwoHiddenFilesOfOneNameGiveTwoSagasWhereverTheCrash(t *testing.T) {
	for name, folder := range folders() {
		t.Run(name, func(t *testing.T) {
			for point, died := 0, true; died; point++ {
				b := newBusyFolder(t, hiding(), folder)
				engine, _ := b.feedEngine(route.Entry{})
				b.send("order.csv", "one", 1)
				b.changeWhileRead("one more", 2)
				died = b.dieAt(point)
				require.NoError(t, b.run())
				require.NoError(t, b.run())
				all, _ := b.sagas(engine)
				assert.Equal(t, 2, all, "point %d", point)
			}
		})
	}
}
