package ftp_test

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/endpoint/ftp"
	"github.com/waybill/waybill/internal/testkit/ftptest"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

func TestOfTwoSagasWithOneNameOneFails(t *testing.T) {
	site := ftptest.Vsftpd(t, ftp.ExplicitTLS)
	out := endpoint.Endpoint{Name: "out", Type: "Order", Transport: ftp.Folder{Server: site.Server, Name: "{number}.xml"}}
	out.Retry.Initial = 50 * time.Millisecond
	engine, err := route.NewEngine(memory.New(), []route.Route{{
		Name: "r", Entries: []route.Entry{{Name: "in", Type: "Order"}},
		Endpoints: []endpoint.Endpoint{out}, Distribution: route.Distribution{"in": {"out"}},
	}}, &route.Options{Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	defer running.Wait()
	defer stop()
	running.Go(func() { _ = engine.Run(ctx) })

	delivered := files{}
	for i := range 20 {
		number := fmt.Sprint("PO-", i)
		vars := map[string]string{"number": number}
		subs := []saga.Submission{
			{Vars: vars, Message: saga.Message{Body: []byte("order")}},
			{Vars: vars, Message: saga.Message{Body: []byte("change")}},
		}
		receipts, err := engine.SubmitAll(ctx, subs)
		require.NoError(t, err)
		for j, receipt := range receipts {
			if _, err := engine.Wait(ctx, receipt.ID); err != nil {
				require.ErrorIs(t, err, endpoint.ErrFileExists)
				continue
			}
			require.NotContains(t, delivered, number+".xml")
			delivered[number+".xml"] = string(subs[j].Message.Body)
		}
	}
	assert.Len(t, delivered, 20)
	assert.Equal(t, delivered, site.Files(t))
}

// The calls share nothing but the server, as those of two hosts do.
func TestANameIsKeptForAWriterThatIsAboutToRename(t *testing.T) {
	t.Parallel()
	var hasPaused atomic.Bool
	paused, goOn := make(chan struct{}), make(chan struct{})
	site := ftptest.Start(t, ftptest.Quirks{Before: func(command, _ string) string {
		if command == "RNTO" && !hasPaused.Swap(true) {
			close(paused)
			<-goOn
		}
		return ""
	}})
	f := ftp.Folder{Server: site.Server, Name: "a"}
	first := make(chan error)
	go func() { first <- call(t, f, "order") }()
	<-paused

	err := call(t, f, "change")
	assert.ErrorContains(t, err, "another file is being written under that name")
	assert.False(t, saga.IsPermanent(err))
	assert.False(t, saga.IsInDoubt(err))
	assert.NoError(t, call(t, ftp.Folder{Server: site.Server, Name: "b"}, "other"))

	close(goOn)
	require.NoError(t, <-first)
	assert.Equal(t, files{"a": "order", "b": "other"}, site.Files(t))
}

func TestAWriterThatHasGoneKeepsNoName(t *testing.T) {
	site := ftptest.Start(t, ftptest.Quirks{Before: ftptest.Once("RNTO", ftptest.HangUp)})
	f := ftp.Folder{Server: site.Server, Name: "a"}
	require.Error(t, call(t, f, "order"))
	left := site.Files(t)
	require.Len(t, left, 1)
	for name := range left {
		require.NoError(t, os.Chtimes(filepath.Join(site.Dir, name), time.Time{}, time.Now().Add(-10*time.Minute)))
	}
	require.NoError(t, call(t, f, "change"))
	assert.Equal(t, "change", site.Files(t)["a"])
}
