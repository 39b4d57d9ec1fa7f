//go:build unix

package main

import (
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestARenamedFileDoesNotStartOnAnEmptyStore(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	order := s.read("samples/north-retail.edi")
	hub := start(t, "-config", s.config())
	require.Equal(t, http.StatusAccepted, status(hub.url+"/documents", order))
	s.await("to-partners/north-retail-1.edi")
	hub.stop()

	// A second hub is really new, and another program's database says nothing.
	s.write("customers.db", "SQLite format 3\x00")
	s.write("test.yaml", "{}")
	start(t, "-config", s.path("test.yaml")).stop()

	require.NoError(t, os.Rename(s.config(), s.path("prod.yaml")))
	hub = launch(t, "-config", s.path("prod.yaml"))
	hub.await(`rename partners\.db .* to prod\.db|The console`)
	require.NoFileExists(t, s.path("prod.db"))
	require.Equal(t, 1, hub.exit())
	start(t, "-config", s.path("test.yaml")).stop()
	start(t, "-config", s.path("prod.yaml"), "-store", "memory").stop()

	require.NoError(t, os.Rename(s.path("partners.db"), s.path("prod.db")))
	hub = start(t, "-config", s.path("prod.yaml"))
	next := strings.NewReplacer("771", "772", "PO-1001", "PO-1002").Replace(order)
	require.Equal(t, http.StatusAccepted, status(hub.url+"/documents", next))
	require.Contains(t, s.await("to-partners/north-retail-2.edi"), "UCI+772+")
	hub.stop()

	s.write("third.yaml", "{}")
	start(t, "-config", s.path("third.yaml")).stop()
}
