package itinerary_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/testkit/sample"
	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// inConvoys makes the first letter of an invoice's number its convoy.
func (w *world) inConvoys() {
	for _, format := range []string{"xml", "edifact", "x12"} {
		edit(w.config.Inbound, format, func(c *itinerary.Inbound) {
			c.Convoy = "substring(normalize-space(//no | //BGM02 | //BPR01), 1, 1)"
		})
	}
}

// setting makes a map also set a variable, to the text at an XPath.
func (w *world) setting(mapName, variable, path string) {
	inner := w.options.Maps[mapName]
	value := transform.XPath(path, nil)
	w.options.Maps[mapName] = transform.Func(func(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
		text, err := value.Key(ctx, s, m)
		if err != nil {
			return m, err
		}
		s.SetVar(variable, text)
		return inner.Transform(ctx, s, m)
	})
}

func (w *world) submitWith(variable, value, body string) {
	w.Helper()
	sub := itinerary.Submission(text(body))
	sub.Vars = map[string]string{variable: value}
	_, err := w.engine.Submit(w.Context(), sub)
	require.NoError(w, err)
	settle()
}

func (w *world) correctTo(s *saga.Saga, body string) {
	w.Helper()
	require.NoError(w, w.engine.Correct(w.Context(), s.ID, text(body), operator()))
	settle()
}

// miscounted gives the first message of an interchange a wrong count in its trailer.
func miscounted(edi string) string {
	return strings.Replace(strings.Replace(edi, "UNT+3", "UNT+9", 1), "SE*3", "SE*9", 1)
}

func TestAFaultyMessageKeepsItsPlaceInItsConvoy(t *testing.T) {
	order := sample.Interchange("1", "x1")
	set := isa("A", "B", "RA", "820", "BPR*x1")
	for name, c := range map[string]struct{ bad, good string }{
		"UNT": {miscounted(order), order},
		"UNZ": {strings.Replace(order, "UNZ+1", "UNZ+5", 1), order},
		"SE":  {miscounted(set), set},
		"GE":  {strings.Replace(set, "GE*1", "GE*5", 1), set},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.inConvoys()
				w.start()
				w.submit(c.bad, sample.Interchange("2", "x2", "y1"), invoice("x3"))
				assert.Equal(w, []string{"y1"}, w.out.numbers())

				w.correctTo(w.onlyFailure(saga.ErrInvalid), c.good)
				assert.Equal(w, []string{"y1", "x1", "x2", "x3"}, w.out.numbers())
				w.requireAllDone()
			})
		})
	}
}

func TestEachRepairOfAFaultyMessageLetsItsConvoyGoOn(t *testing.T) {
	tolerate := func(w *world) {
		edit(w.config.Partners, "a", func(p *itinerary.Partner) { p.EDI.Options.Tolerate = append(p.EDI.Options.Tolerate, "count") })
		w.start()
	}
	for name, c := range map[string]struct {
		repair func(*world, *saga.Saga)
		want   []string
	}{
		"cancel":   {(*world).cancel, []string{"y1", "x2"}},
		"retry":    {func(w *world, _ *saga.Saga) { tolerate(w); w.retryAll() }, []string{"y1", "x1", "x2"}},
		"resubmit": {func(w *world, s *saga.Saga) { tolerate(w); w.resubmit(s) }, []string{"y1", "x1", "x2"}},
	} {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.inConvoys()
				w.start()
				w.submit(miscounted(sample.Interchange("1", "x1", "y1", "x2")))
				assert.Equal(w, []string{"y1"}, w.out.numbers())

				c.repair(w, w.onlyFailure(saga.ErrInvalid))
				assert.Equal(w, c.want, w.out.numbers())
				w.requireAllDone()
			})
		})
	}
}

func TestAMessageThatIsCorrectedInItsPlaceTakesItsDedupeKey(t *testing.T) {
	bubble(t, func(w *world) {
		w.inConvoys()
		edit(w.config.Inbound, "edifact", func(c *itinerary.Inbound) { c.DedupeKey = "//BGM02" })
		w.start()
		w.submit(miscounted(sample.Interchange("1", "x1", "x2")))
		w.correctTo(w.onlyFailure(saga.ErrInvalid), sample.Interchange("1", "x1"))
		w.submit(sample.Interchange("2", "x1"))
		assert.Equal(w, []string{"x1", "x2"}, w.out.numbers())
		w.onlyFailure(saga.ErrDedupeConflict)
	})
}

func TestAFaultyMessageAndItsSendersCorrectionAreDeliveredOnce(t *testing.T) {
	bubble(t, func(w *world) {
		w.inConvoys()
		edit(w.config.Inbound, "edifact", func(c *itinerary.Inbound) { c.DedupeKey = "//BGM02" })
		w.start()
		w.submit(miscounted(sample.Interchange("1", "x1")), sample.Interchange("2", "x1"))
		assert.Empty(w, w.out.numbers())

		w.correctTo(w.onlyFailure(saga.ErrInvalid), sample.Interchange("1", "x1"))
		w.cancel(w.onlyFailure(saga.ErrDedupeConflict))
		assert.Equal(w, []string{"x1"}, w.out.numbers())
		w.requireAllDone()
	})
}

func TestADocumentWithoutItsDedupeKeyKeepsItsPlaceInItsConvoy(t *testing.T) {
	numbered := func(id, number string) string {
		return fmt.Sprintf(`<inv from="A" to="B" id="%s"><no>%s</no></inv>`, id, number)
	}
	for _, besideEDI := range []bool{false, true} {
		bubble(t, func(w *world) {
			w.inConvoys()
			edit(w.config.Inbound, "xml", func(c *itinerary.Inbound) { c.DedupeKey = "/inv/@id" })
			if !besideEDI {
				delete(w.config.Inbound, "edifact")
				delete(w.config.Inbound, "x12")
			}
			w.start()
			w.submit(numbered("", "x1"), numbered("2", "x2"), numbered("3", "y1"))
			assert.Equal(w, []string{"y1"}, w.out.numbers())

			w.correctTo(w.onlyFailure(saga.ErrInvalid), numbered("1", "x1"))
			w.submit(numbered("1", "x1"))
			assert.Equal(w, []string{"y1", "x1", "x2"}, w.out.numbers())
			w.requireAllDone()
		})
	}
}

func TestACorrectionThatChangesTheDedupeKeyKeepsThePlace(t *testing.T) {
	bubble(t, func(w *world) {
		w.inConvoys()
		edit(w.config.Inbound, "xml", func(c *itinerary.Inbound) { c.DedupeKey = "//no" })
		w.start()
		w.submit(`<inv from="A" to="Z"><no>x0</no></inv>`, invoice("x2"))
		w.correctTo(w.onlyFailure(itinerary.ErrUnknownPartner), invoice("x1"))
		w.submit(invoice("x1"))
		assert.Equal(w, []string{"x1", "x2"}, w.out.numbers())
		w.requireAllDone()
	})
}

func TestAnUnreadableFileKeepsItsPlaceInTheConvoyThatItWasSubmittedIn(t *testing.T) {
	bubble(t, func(w *world) {
		w.start()
		w.submitWith(itinerary.VarFlowConvoy, "x", "<inv>")
		w.submitWith(itinerary.VarFlowConvoy, "x", invoice("x2"))
		w.submitWith(itinerary.VarFlowConvoy, "y", invoice("y1"))
		assert.Equal(w, []string{"y1"}, w.out.numbers())

		w.correctTo(w.onlyFailure(saga.ErrMalformed), invoice("x1"))
		assert.Equal(w, []string{"y1", "x1", "x2"}, w.out.numbers())
	})
}

func TestAFaultyDocumentInAnothersNameHoldsUpNoConvoy(t *testing.T) {
	bubble(t, func(w *world) {
		w.inConvoys()
		w.sourcing(map[string]itinerary.SourceConfig{"c": {Partner: "c"}})
		w.start()
		w.from("c", invoice("x1"), miscounted(sample.Interchange("1", "x2")))
		w.submit(invoice("x3"))
		assert.Equal(w, []string{"x3"}, w.out.numbers())
	})
}

// keyedBatches batches invoices in twos, by the second letter of their number.
func (w *world) keyedBatches() {
	w.inConvoys()
	w.batching(itinerary.BatchPolicy{Count: 2, Age: time.Hour})
	w.setting("edifact", itinerary.VarBatchingKey, "substring(//no, 2, 1)")
}

func TestAConvoyHoldsAcrossBatchingKeys(t *testing.T) {
	bubble(t, func(w *world) {
		w.keyedBatches()
		w.start()
		w.submit(invoice("xA1"), invoice("xB2"), invoice("yB1"), invoice("zB1"))
		assert.Equal(w, []string{"yB1 zB1"}, w.out.numbers(), "other convoys go on")
		assert.Contains(w, w.outbound("xB2").Reason, "is ahead in the convoy")

		w.start()
		w.submit(invoice("vA1"), invoice("xB3"))
		pass(time.Minute)
		assert.Equal(w, []string{"yB1 zB1", "xA1 vA1", "xB2 xB3"}, w.out.numbers())
		w.requireAllDone()
		w.requireNoLeftovers()
	})
}

func TestAConvoyHoldsAcrossBatchingKeysInEachDistribution(t *testing.T) {
	bubble(t, func(w *world) {
		w.keyedBatches()
		w.config.Distributions["copy"] = itinerary.Distribution{Sender: "a", Receiver: "b", Type: "Invoice", Outbound: "edifact", Transport: "acks"}
		w.start()
		w.submit(invoice("xA1"), invoice("xB2"), invoice("yB1"), invoice("vA1"))
		pass(time.Minute)
		assert.Equal(w, []string{"xA1 vA1", "yB1 xB2"}, w.out.numbers())
		assert.Equal(w, []string{"xA1 vA1", "yB1 xB2"}, w.acks.numbers())
	})
}

func TestConvoysThatCrossBetweenTwoBatchesBothGoOn(t *testing.T) {
	bubble(t, func(w *world) {
		w.keyedBatches()
		w.batching(itinerary.BatchPolicy{Age: 48 * time.Hour})
		w.engine, w.stop = w.launch(w.store, route.Options{PollInterval: time.Hour, Retry: endpoint.Retry{Max: time.Hour}})
		w.submit(invoice("xA1"), invoice("yB1"), invoice("xB2"), invoice("yA2"))
		pass(100 * time.Hour)
		sent := strings.Fields(strings.Join(w.out.numbers(), " "))
		require.ElementsMatch(w, []string{"xA1", "yB1", "xB2", "yA2"}, sent)
		assert.Regexp(w, "xA1.*xB2", sent)
		assert.Regexp(w, "yB1.*yA2", sent)
		w.requireAllDone()
	})
}

func TestAConvoyHoldsAcrossBatchingKeysAfterRepairs(t *testing.T) {
	bubble(t, func(w *world) {
		w.keyedBatches()
		w.batching(itinerary.BatchPolicy{Count: 3})
		w.start()
		w.submit(invoice("xA€"), invoice("xB2"))
		edit(w.config.Partners, "b", func(p *itinerary.Partner) { p.EDI.EDIFACT.Charset = "UNOY" })
		w.start()
		w.resubmit(w.onlyFailure(saga.ErrInvalid))

		w.submit(invoice("yC1"), invoice("yC2"))
		w.cancel(w.outbound("yC2"))
		w.submit(invoice("yB3"))
		require.Len(w, w.open(), 2)
		w.closeAll()
		pass(time.Minute)
		w.closeAll()
		require.Len(w, w.out.numbers(), 3)
		assert.ElementsMatch(w, []string{"xB2", "yB3"}, strings.Fields(w.out.numbers()[2]))
	})
}

func TestASubmittedConvoyHoldsAcrossTheBatchesOfTwoSenders(t *testing.T) {
	for _, distributions := range []int{1, 2} {
		bubble(t, func(w *world) {
			w.batching(itinerary.BatchPolicy{Count: 2})
			w.config.Partners["c"] = itinerary.Partner{Identifiers: []itinerary.Identifier{{ID: "C"}}}
			if distributions == 1 {
				edit(w.config.Distributions, "main", func(d *itinerary.Distribution) { d.Sender = itinerary.AnyPartner })
			} else {
				w.config.Distributions["other"] = itinerary.Distribution{Sender: "c", Receiver: "b", Type: "Invoice", Outbound: "edifact", Transport: "out"}
			}
			w.start()
			w.submitWith(itinerary.VarFlowConvoy, "x", invoiceFrom("A", "x1"))
			w.submitWith(itinerary.VarFlowConvoy, "x", invoiceFrom("C", "x2"))
			w.submitWith(itinerary.VarFlowConvoy, "y", invoiceFrom("C", "y1"))
			w.submitWith(itinerary.VarFlowConvoy, "z", invoiceFrom("A", "z1"))
			pass(time.Minute)
			assert.Equal(w, []string{"x1 z1", "y1 x2"}, w.out.numbers())
		})
	}
}

func TestTheCopiesOfADocumentDoNotWaitForEachOthersBatches(t *testing.T) {
	bubble(t, func(w *world) {
		w.batching(itinerary.BatchPolicy{Count: 2})
		w.config.Distributions["copy"] = itinerary.Distribution{Sender: "a", Receiver: "b", Type: "Invoice", Outbound: "edifact", Transport: "acks"}
		w.start()
		w.submitWith(itinerary.VarFlowConvoy, "x", invoice("x1"))
		w.submitWith(itinerary.VarFlowConvoy, "x", invoice("x2"))
		assert.Equal(w, []string{"x1 x2"}, w.out.numbers())
		assert.Equal(w, []string{"x1 x2"}, w.acks.numbers())
	})
}
