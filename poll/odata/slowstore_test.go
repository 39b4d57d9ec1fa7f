package odata_test

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/poll/odata"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/saga/memory"
)

// A slowStore takes a second for each checkpoint that it writes.
type slowStore struct{ saga.Store }

func (s slowStore) Commit(ctx context.Context, c saga.Change) (saga.Outcome, error) {
	time.Sleep(time.Duration(len(c.Checkpoints)) * time.Second)
	return s.Store.Commit(ctx, c)
}

func TestAPageIsSavedEvenIfThatTakesLongerThanALease(t *testing.T) {
	for _, run := range []func(*erp, odata.Source) []string{(*erp).sync, (*erp).give} {
		synctest.Test(t, func(t *testing.T) {
			e := &erp{t: t, customers: customers(600), pageSize: 1000, store: slowStore{memory.New()}}
			source := odata.Source{Client: polltest.Client(e), URL: polltest.Origin + "/svc/Customers"}
			assert.Len(t, run(e, source), 600)
			assert.Empty(t, run(e, source))
		})
	}
}
