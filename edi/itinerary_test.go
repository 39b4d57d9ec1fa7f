package edi_test

import (
	"context"
	"testing"
	"testing/fstest"
	"testing/synctest"

	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/edi"
	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/itinerary"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

func TestReceivedDocumentGoesOnIntoAnItinerary(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		config, err := itinerary.Load(fstest.MapFS{"partners.yaml": {Data: []byte(`
documentTypes: {Invoice: {root: Invoice}}
inbound: {invoice: {type: Invoice, format: xml, root: Invoice, sender: /Invoice/@from, receiver: "'US'"}}
outbound: {books: {type: Invoice, format: json}}
partners: {mill: {identifiers: [{id: MILL}]}, us: {identifiers: [{id: US}]}}
distributions: {invoices: {sender: mill, receiver: us, type: Invoice, outbound: books, transport: erp}}
`)}}, "partners.yaml")
		require.NoError(t, err)
		booked := make(chan string, 10)
		erp := endpoint.TransportFunc(func(_ context.Context, _ *saga.Scope, m saga.Message) (saga.Message, error) {
			booked <- string(m.Body)
			return saga.Message{}, nil
		})
		store := memory.New()
		hub, err := itinerary.New(store, config, &itinerary.Options{Transports: map[string]endpoint.Transport{"erp": erp}})
		require.NoError(t, err)
		h := newHost(t, hostOptions{store: store, others: hub.Routes(), route: edi.RouteOptions{
			Forward: edi.ForwarderFunc(func(context.Context, *saga.Scope, edi.Document) (saga.Submission, bool, error) {
				return itinerary.Submission(saga.Message{}), true, nil
			}),
		}})

		doc := invoice("007")
		doc.File.Content = []byte(`<?xml version="1.0" encoding="windows-1251"?><Invoice from="MILL"><Item>` + "\xec\xf3\xea\xe0" + `</Item></Invoice>`)
		_, err = h.service.Send(t.Context(), key("007"), "seller", doc)
		require.NoError(t, err)
		require.NoError(t, h.syncOnce("buyer"))
		require.NoError(t, h.poller("buyer").Reset(t.Context()))
		require.NoError(t, h.syncOnce("buyer"))

		require.Empty(t, h.search(saga.Query{States: []saga.State{saga.Failed}}))
		require.Len(t, h.handled("buyer"), 2)
		require.Len(t, booked, 1)
		require.Contains(t, <-booked, `"Item":"мука"`)
	})
}

func TestAProvidersTestDocumentIsATestInAHub(t *testing.T) {
	for name, c := range map[string]struct {
		distribution string
		vars         map[string]string
		want         string
	}{
		"it is held without a distribution for tests": {},
		"it follows a distribution for tests": {
			distribution: "trial: {sender: mill, receiver: us, type: Invoice, outbound: books, transport: erp, test: true}",
			want:         "trial",
		},
		"the forwarder may call it live": {vars: map[string]string{itinerary.VarTest: "false"}, want: "live"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				config, err := itinerary.Load(fstest.MapFS{"partners.yaml": {Data: []byte(`
documentTypes: {Invoice: {root: Invoice}}
inbound: {invoice: {type: Invoice, format: xml, root: Invoice, sender: "'MILL'", receiver: "'US'"}}
outbound: {books: {type: Invoice, format: json}}
partners: {mill: {identifiers: [{id: MILL}]}, us: {identifiers: [{id: US}]}}
distributions:
  live: {sender: mill, receiver: us, type: Invoice, outbound: books, transport: erp}
  ` + c.distribution)}}, "partners.yaml")
				require.NoError(t, err)
				followed := make(chan string, 10)
				erp := endpoint.TransportFunc(func(_ context.Context, s *saga.Scope, _ saga.Message) (saga.Message, error) {
					followed <- s.Vars()[itinerary.VarDistribution]
					return saga.Message{}, nil
				})
				store := memory.New()
				hub, err := itinerary.New(store, config, &itinerary.Options{Transports: map[string]endpoint.Transport{"erp": erp}})
				require.NoError(t, err)
				h := newHost(t, hostOptions{store: store, others: hub.Routes(), route: edi.RouteOptions{
					Forward: edi.ForwarderFunc(func(context.Context, *saga.Scope, edi.Document) (saga.Submission, bool, error) {
						sub := itinerary.Submission(saga.Message{})
						sub.Vars = c.vars
						return sub, true, nil
					}),
				}})

				h.provider.Add("buyer-id", edi.Event{ID: "1", Documents: []edi.Document{{
					ID: "d", Type: "Invoice", Direction: edi.Inbound, Test: true,
					File:   edi.File{Content: []byte("<Invoice><No>1</No></Invoice>")},
					Status: edi.Status{Signing: edi.AwaitingRecipient},
				}}})
				require.NoError(t, h.syncOnce("buyer"))

				failed := h.search(saga.Query{States: []saga.State{saga.Failed}})
				if c.want == "" {
					require.Empty(t, followed)
					require.Len(t, failed, 1)
					require.Contains(t, failed[0].Reason, string(itinerary.ErrTestDocument))
					return
				}
				require.Empty(t, failed)
				require.Len(t, followed, 1)
				require.Equal(t, c.want, <-followed)
			})
		})
	}
}
