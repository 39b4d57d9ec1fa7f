package itinerary

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/waybill/waybill/internal/label"
	"github.com/waybill/waybill/saga"
)

// A document gives up its place in its convoy's queue when it joins a batch, and only
// batches with the same batch key wait for each other. So this file puts a later
// document off until an earlier one's batch has been sent. The document waits outside
// any batch, and no batch waits for it, so two convoys cannot block each other.

// longestConvoyWait bounds the wait for another document's batch. It is past the
// longest time for which a monthly batch is open.
const longestConvoyWait = 35 * 24 * time.Hour

// awaitBatches waits for the earlier documents in the distributions that this one does
// not follow. In each that it follows, it has a copy that keeps the order there.
func (c *convoys) awaitBatches(ctx context.Context, t *task) error {
	to := c.dir.partners[t.receiver]
	if t.transportConvoy == "" || to == nil || to.Batch == nil {
		return nil
	}
	if err := c.awaitOtherTypes(ctx, t, to); err != nil {
		return err
	}
	return c.awaitOtherSenders(ctx, t)
}

func (c *convoys) awaitOtherTypes(ctx context.Context, t *task, to *partner) error {
	if err := c.records.partnerKeys.settle(ctx); err != nil {
		return err
	}
	for name, other := range sorted(c.dir.types) {
		if other == c.dir.types[t.documentType] {
			continue
		}
		members, err := c.records.all(ctx, saga.Query{
			OrderKey: receiverOrderKey(outboundQueue, t.routing, to),
			States:   []saga.State{saga.Running, saga.Waiting, saga.Failed},
			Fields:   []saga.Field{{Name: VarDocumentType, Value: name}},
		})
		if err != nil {
			return err
		}
		if err := c.awaitSent(ctx, members); err != nil {
			return err
		}
	}
	return nil
}

// awaitOtherSenders is for a convoy that the host has named, which senders may share.
func (c *convoys) awaitOtherSenders(ctx context.Context, t *task) error {
	from := c.dir.partners[t.sender]
	if from == nil || strings.HasPrefix(t.transportConvoy, convoyPrefix(from.key())) {
		return nil
	}
	for name, other := range sorted(c.dir.distributions) {
		isAlike := other.Type == t.documentType && other.Test == t.test && covers(other.Receiver, t.receiver)
		if !isAlike || covers(other.Sender, from.name) {
			continue
		}
		if err := c.awaitDistribution(ctx, t, name); err != nil {
			return err
		}
	}
	return nil
}

// awaitOtherKeys waits for the earlier documents in the same distribution. It runs just
// before Batch, since any step until then may change the batching key.
func (c *convoys) awaitOtherKeys(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
	if t.transportConvoy == "" {
		return m, nil
	}
	return m, c.awaitDistribution(ctx, t, t.distribution)
}

// awaitDistribution waits for the earlier documents in one distribution that are in a
// batch with another batch key. The last of them has waited for the rest, so the search
// ends there, however long the convoy is.
func (c *convoys) awaitDistribution(ctx context.Context, t *task, distribution string) error {
	self, err := c.records.summary(ctx, t.SagaID)
	if err != nil || self.OrderKey == "" {
		return err
	}
	earlier := saga.Query{
		OrderKey: self.OrderKey,
		Until:    self.Created.Add(time.Microsecond),
		Limit:    2, // usually this saga and the one before
	}
	// A search by field is dear, and pays only where the convoy may have no such saga.
	if distribution != t.distribution {
		earlier.Fields = []saga.Field{{Name: VarDistribution, Value: distribution}}
	}
	for {
		page, err := c.records.engine().Search(ctx, earlier)
		if err != nil {
			return err
		}
		for _, s := range page.Sagas {
			if label.Value(s, VarDistribution) != distribution {
				continue
			}
			isLast, err := c.awaitDocument(ctx, t, s)
			if err != nil || isLast {
				return err
			}
		}
		if page.Next == "" {
			return nil
		}
		earlier.After = page.Next
		earlier.Limit = min(2*earlier.Limit, saga.DefaultPageSize)
	}
}

// awaitDocument waits for the batch of a saga, or of its resubmission. It reports whether
// that saga has had its turn after all that are older, which a resubmission may not have.
func (c *convoys) awaitDocument(ctx context.Context, t *task, s saga.Summary) (isLast bool, _ error) {
	if s.ID == t.SagaID || s.State == saga.Queued {
		return false, nil
	}
	ahead, err := c.records.load(ctx, s.ID)
	for err == nil && ahead.ReplacedBy != "" {
		ahead, err = c.records.load(ctx, ahead.ReplacedBy)
	}
	if errors.Is(err, saga.ErrNotFound) { // purged, so it has ended
		return false, nil
	}
	if err != nil {
		return false, err
	}
	isLast = ahead.Replaces == "" && ahead.State != saga.Cancelled
	if ahead.State.Finished() || ahead.batchKey() == t.batchKey() {
		return isLast, nil
	}
	return isLast, c.awaitSent(ctx, []saga.Summary{ahead.Summary})
}

func (c *convoys) awaitSent(ctx context.Context, members []saga.Summary) error {
	seen := map[string]bool{}
	for _, member := range members {
		if member.BatchID == "" || seen[member.BatchID] {
			continue
		}
		seen[member.BatchID] = true
		batch, err := c.records.summary(ctx, member.BatchID)
		if err != nil {
			return err
		}
		if batch.State != saga.Completed {
			return saga.RetryAfter(fmt.Errorf("saga %s is ahead in the convoy, and its batch has not been sent", member.ID), time.Second)
		}
	}
	return nil
}
