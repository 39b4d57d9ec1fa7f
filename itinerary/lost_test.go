package itinerary_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
)

func TestALostFileHoldsUpNoneOfItsPartner(t *testing.T) {
	bubble(t, func(w *world) {
		w.sourcing(map[string]itinerary.SourceConfig{"a": {Partner: "a"}})
		edit(w.config.Inbound, "xml", func(c *itinerary.Inbound) { c.Convoy = "'all'" })
		w.start()
		w.recordsFrom("a", poll.Record{Key: "order.xml/lost/1", Revision: "1", Hold: poll.ErrFileLost})
		w.from("a", invoice("2"))
		assert.Equal(w, []string{"2"}, w.out.numbers())

		require.Len(w, w.failed(), 1)
		lost := w.failed()[0]
		assert.ErrorIs(w, lost.Failure, poll.ErrFileLost)
		assert.NotEmpty(w, itinerary.BuiltinCatalogue()[poll.ErrFileLost].Solutions)
		repair := route.Repair{By: "operator"}
		require.ErrorIs(w, w.engine.Retry(w.Context(), lost.ID, repair), route.ErrCannotRepair)
		require.NoError(w, w.engine.Correct(w.Context(), lost.ID, saga.Message{Body: []byte(invoice("1"))}, repair))
		settle()
		assert.Equal(w, []string{"2", "1"}, w.out.numbers())
	})
}
