package itinerary_test

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/internal/testkit/sample"
	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/saga"
)

// waysToSet gives a variable the first letter of each invoice's number, and submits them.
func waysToSet() map[string]func(w *world, variable string, numbers ...string) {
	return map[string]func(*world, string, ...string){
		"with a document": func(w *world, variable string, numbers ...string) {
			w.start()
			for _, number := range numbers {
				w.submitWith(variable, number[:1], invoice(number))
			}
		},
		"with an interchange": func(w *world, variable string, numbers ...string) {
			w.start()
			for _, number := range numbers {
				w.submitWith(variable, number[:1], sample.Interchange(number, number))
			}
		},
		"by a source": func(w *world, variable string, numbers ...string) {
			w.sourcing(map[string]itinerary.SourceConfig{"a": {Partner: "a"}})
			w.start()
			for _, number := range numbers {
				w.recordsFrom("a", poll.Record{Key: number, Message: text(invoice(number)), Vars: map[string]string{variable: number[:1]}})
			}
		},
		"by an inbound map": func(w *world, variable string, numbers ...string) {
			w.setting("in", variable, "substring(//no, 1, 1)")
			w.start()
			for _, number := range numbers {
				w.submit(invoice(number))
			}
		},
	}
}

func TestABatchingKeyThatIsSetOnTheWayInCounts(t *testing.T) {
	for name, submit := range waysToSet() {
		t.Run(name, func(t *testing.T) {
			bubble(t, func(w *world) {
				w.batching(itinerary.BatchPolicy{Count: 2})
				submit(w, itinerary.VarBatchingKey, "x1", "y1", "y2", "x2")
				assert.Equal(w, []string{"y1 y2", "x1 x2"}, w.out.numbers())
			})
		})
	}
}

func TestAConvoyThatIsSetOnTheWayInCounts(t *testing.T) {
	for _, variable := range []string{itinerary.VarFlowConvoy, itinerary.VarTransportConvoyKey} {
		for name, submit := range waysToSet() {
			t.Run(variable+" "+name, func(t *testing.T) {
				bubble(t, func(w *world) {
					w.out.refusing(func(body string) error {
						if numbersIn(body) == "x1" {
							return saga.Permanent(errors.New("no"))
						}
						return nil
					})
					submit(w, variable, "x1", "x2", "y1")
					w.out.refusing(nil)
					w.retryAll()
					assert.Equal(w, []string{"y1", "x1", "x2"}, w.out.numbers())
				})
			})
		}
	}
}

func TestAConvoyThatIsSetTooLateStopsTheDocument(t *testing.T) {
	for _, variable := range []string{itinerary.VarFlowConvoy, itinerary.VarTransportConvoyKey} {
		bubble(t, func(w *world) {
			w.setting("edifact", variable, "'x'")
			w.start()
			w.submit(invoice("1"))
			w.retryAll()
			assert.Contains(w, w.onlyFailure(itinerary.ErrReservedVariable).Reason, "in an inbound step")
			assert.Empty(w, w.out.bodies())
		})
	}
}

func TestAConvoyThatIsSetBeforeBatchOrdersTheBatches(t *testing.T) {
	bubble(t, func(w *world) {
		w.setting("edifact", itinerary.VarTransportConvoyKey, "'x'")
		batch, _ := failingBatch(w)
		w.out.refusing(nil)
		w.submit(invoice("3"), invoice("4"))
		require.NoError(w, w.engine.Retry(w.Context(), batch, operator()))
		settle()
		assert.Equal(w, []string{"1 2", "3 4"}, w.out.numbers())
	})
}
