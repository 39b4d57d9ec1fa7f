package itinerary

import (
	"cmp"
	"context"
	"slices"

	"github.com/waybill/waybill/saga"
)

// A distributor takes a canonical document from its inbound itinerary to the
// outbound ones, once for each distribution.
type distributor struct {
	dir     *directory
	records *records
	convoys *convoys
	batches *batcher
}

// distribute starts an outbound itinerary for each distribution.
func (d *distributor) distribute(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
	receiver, err := d.dir.receiverOf(t)
	if err != nil {
		return m, err
	}
	// The document may have begun under names that are now former ones.
	st := t.inherited()
	st.receiver = receiver.name
	if sender := d.dir.partners[st.sender]; sender != nil {
		st.sender = sender.name
	}
	if canonical := d.dir.types[st.documentType]; canonical != nil {
		st.documentType = canonical.name
	}
	names, err := d.distributionsOf(st.routing)
	if err != nil {
		return m, err
	}
	names, err = d.withoutServed(ctx, t, m, names)
	if err != nil {
		return m, err
	}
	if len(names) > 1 { // so that a list can tell that a purge may have taken one of them
		t.Track(forkedField, "several")
	}
	for _, name := range names {
		st.distribution = name
		st.batchingKey = cmp.Or(t.batchingKey, name)
		st.config = d.dir.distributions[name].Outbound
		st.begin(d.dir.outbound[st.config].stepsFor(receiver))
		sub := t.child(st.itinerary.route(), st, m)
		sub.Fields = slices.Concat(st.fields(), businessFields(t))
		sub.OrderKey, err = d.convoys.orderKey(ctx, outboundQueue, st.routing, receiver)
		if err != nil {
			return m, err
		}
		t.Spawn(sub)
	}
	return m, nil
}

// businessFields returns what has been tracked, but for the parties, which the
// state has as they stand.
func businessFields(t *task) []saga.Field {
	return slices.DeleteFunc(slices.Clone(t.Fields), func(f saga.Field) bool { return f.Name == VarSender || f.Name == VarReceiver })
}

// distributionsOf returns the names of the distributions that a document follows.
func (d *distributor) distributionsOf(r routing) ([]string, error) {
	var names []string
	for name, candidate := range sorted(d.dir.distributions) {
		if candidate.Type == r.documentType && candidate.Test == r.test && covers(candidate.Sender, r.sender) && covers(candidate.Receiver, r.receiver) {
			names = append(names, name)
		}
	}
	switch {
	case names != nil:
		return names, nil
	case r.test:
		return nil, Errorf(ErrTestDocument, "no distribution takes tests of %q from %q to %q", r.documentType, r.sender, r.receiver)
	}
	return nil, Errorf(ErrNoDistribution, "for %q from %q to %q", r.documentType, r.sender, r.receiver)
}

func covers(party, name string) bool { return party == name || party == AnyPartner }

// admit runs before an outbound itinerary's first step, and holds back a document
// that must not go yet, or not at all.
func (d *distributor) admit(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
	if t.Replaces != "" {
		if err := d.checkResubmission(ctx, t); err != nil {
			return m, err
		}
	}
	return m, d.convoys.awaitBatches(ctx, t)
}
