package itinerary_test

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/internal/testkit/sample"
	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/saga"
)

var rewriteStored = flag.Bool("rewrite", false, "write testdata/stored.txt anew")

// The hub stores what testdata/stored.txt lists. Once a line has been released,
// every later version must read it, even if it writes another.
func TestWhatIsStoredKeepsItsForm(t *testing.T) {
	bubble(t, func(w *world) {
		w.awaitingAcks()
		w.batching(itinerary.BatchPolicy{Count: 2, Age: time.Hour})
		edit(w.config.Partners, "b", func(p *itinerary.Partner) { p.ControlNumbers.Start = 7 })
		edit(w.config.Inbound, "edifact", func(c *itinerary.Inbound) { c.DedupeKey, c.Convoy = "//BGM02", "'Å'" })
		w.start()
		w.submit(sample.Interchange("1", "1"), sample.Interchange("2", "2"), contrl("c", "UCI+7+A+B+7", "UCM+2+PAYMUL+4+12"))
		w.out.refusing(func(string) error { return saga.Permanent(errors.New("full")) })
		w.submit(invoice("3"), invoice("4"), invoice("5"), "R0006\nRx007\n", invoice("8"))
		w.submit(strings.Replace(sample.Interchange(strings.Repeat("9", 14), strings.Repeat("9", 600)), "UNZ+1", "UNZ+5", 1))
		kept := w.at(itinerary.StageDocument)
		require.NoError(w, w.engine.Cancel(w.Context(), kept[len(kept)-1].ID, operator())) // it holds up its convoy
		w.submit(sample.Interchange("3", strings.Repeat("9", 600)))

		lines, ids := map[string]bool{}, regexp.MustCompile(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|9{600}`)
		add := func(format string, args ...any) {
			lines[ids.ReplaceAllString(fmt.Sprintf(format, args...), "ID")] = true
		}
		for _, r := range w.engine.Routes() {
			names := []string{r.Entries[0].Name}
			for _, e := range r.Endpoints {
				if names = append(names, e.Name); e.Wait != nil {
					add("signal %s: %s", e.Name, e.Wait.Signal)
				}
			}
			add("route %s (%s): %s", r.Name, r.Version, strings.Join(names, ", "))
		}
		checkpoints, err := w.store.Checkpoints(w.Context(), saga.CheckpointQuery{Prefix: "waybill/itinerary/"})
		require.NoError(w, err)
		for _, cp := range checkpoints {
			add("checkpoint %s = %s", cp.Name, cp.Value)
		}
		for _, s := range w.find(saga.Query{}) {
			add("dedupe key <%s>", s.DedupeKey)
			add("order key <%s>", s.OrderKey)
			for name, v := range s.Vars {
				if strings.HasPrefix(name, "itinerary.") {
					add("variable %s = %s", name, v)
				}
			}
			for _, name := range []string{"await batch", "await acknowledgement"} {
				if step, _ := s.Step(name); step.Reply != nil {
					add("reply %s = %s", name, step.Reply.Body)
				}
			}
		}
		got := slices.Sorted(maps.Keys(lines))
		if *rewriteStored {
			require.NoError(w, os.WriteFile("testdata/stored.txt", []byte(strings.Join(got, "\n")+"\n"), 0o600))
		}
		want, err := os.ReadFile("testdata/stored.txt")
		require.NoError(w, err)
		assert.Equal(w, strings.Split(strings.TrimSpace(string(want)), "\n"), got)
	})
}
