package itinerary

import (
	"context"

	"github.com/waybill/waybill/saga"
)

// convoys keeps the documents of a convoy in order on their way to one receiver.
type convoys struct {
	dir     *directory
	records *records
}

// convoyPrefix starts the name of a convoy that is read from a sender's documents.
func convoyPrefix(senderKey string) string { return senderKey + "/" }

// A queue is a place where a convoy's documents wait for each other.
type queue string

const (
	outboundQueue  queue = "outbound"
	hostRouteQueue queue = "route"
)

// orderKey returns the key of a document's convoy in a queue, or "" without one.
func (c *convoys) orderKey(ctx context.Context, q queue, r routing, to *partner) (string, error) {
	if r.transportConvoy == "" {
		return "", nil
	}
	if err := c.records.partnerKeys.settle(ctx); err != nil {
		return "", err
	}
	// Stored sagas may be queued by distribution. The document must not pass those.
	byDistribution := orderKey(r.test, string(q)+" "+r.distribution, r.transportConvoy)
	ahead, err := c.records.first(ctx, saga.Query{OrderKey: byDistribution, States: unfinished()})
	if err != nil || ahead.ID != "" {
		return byDistribution, err
	}
	return receiverOrderKey(q, r, to), nil
}

func receiverOrderKey(q queue, r routing, to *partner) string {
	return orderKey(r.test, key(string(q), to.key()), r.transportConvoy)
}

// keepingConvoy fails a step of an unbatched outbound itinerary that gives its document
// another convoy. The document has its place in a queue by then, and only a route of
// the host's has a further one.
func (c *convoys) keepingConvoy(act action) action {
	return func(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
		before := t.transportConvoy
		m, err := act(ctx, t, m)
		hasChanged := t.transportConvoy != before && t.transportConvoy != ""
		if err == nil && hasChanged && c.dir.distributions[t.distribution].Transport != "" {
			return m, Errorf(ErrReservedVariable, "the convoy %.100q is set too late to keep the document in order; set it in an inbound step", t.transportConvoy)
		}
		return m, err
	}
}

// leave lets the next saga in the queue go, as while this one waits for its
// acknowledgement. A saga gives up its order key only by joining a batch, so it
// becomes a batch of one.
func (c *convoys) leave(ctx context.Context, t *task, _ saga.Message) (saga.Message, error) {
	self, err := c.records.summary(ctx, t.SagaID)
	if err != nil || self.OrderKey == "" || self.BatchID != "" {
		return saga.Message{}, err
	}
	sub := t.child(sentRoute, t.inherited(), saga.Message{})
	sub.ID = saga.NewID()
	t.Spawn(sub)
	t.JoinBatch(sub.ID)
	return saga.Message{}, nil
}
