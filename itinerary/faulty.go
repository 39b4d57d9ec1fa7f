package itinerary

import (
	"context"
	"errors"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/segment"
)

// This file lets a faulty document fail in its place in its convoy, so that the later
// ones wait for its repair. It takes no dedupe key until then.

// releaseOrHold is release, but it queues a faulty part in its convoy, to fail there.
// It returns the fault of a part whose convoy cannot be told.
func (x *disassembler) releaseOrHold(ctx context.Context, t *task, p *part) error {
	fault := x.release(ctx, t, p)
	if !saga.IsPermanent(fault) {
		return fault
	}
	known, err := x.despiteFaults(ctx, t, *p)
	if err != nil && !saga.IsPermanent(err) {
		return err
	}
	if err != nil || known.convoy == "" {
		return fault
	}
	p.sender = known.sender
	p.convoy = known.convoy
	amongInterchanges := x.interchangeOrderKey(t.routing, p.sender)
	if x.mayPassInterchanges(t, p) {
		x.queue(t, p, amongInterchanges)
		return nil
	}
	// A kept part fails where it is, unless that would hold up all its sender's convoys.
	mustMove, err := x.isQueuedUnder(ctx, t, amongInterchanges)
	if err != nil {
		return err
	}
	if t.route == documentRoute && !mustMove {
		return fault
	}
	x.queue(t, p, documentOrderKey(t.test, p.convoy))
	return nil
}

// despiteFaults returns a copy of a part with its sender and its convoy.
func (x *disassembler) despiteFaults(ctx context.Context, t *task, p part) (part, error) {
	if p.edi != nil && p.config == nil && x.mayBeInConvoy(p.format, p.edi) {
		p.edi = withoutFindings(p.edi)
		// A message that lacks its structure is recognised all the same.
		if err := x.recogniseEDI(ctx, t, &p); p.config == nil {
			return p, err
		}
	}
	if p.config != nil {
		if err := p.readSender(ctx, t); err != nil {
			return p, err
		}
	}
	if err := x.dir.checkSender(t, p.sender); err != nil {
		return p, err
	}
	if t.flowConvoy != "" || p.config == nil {
		p.convoy = t.flowConvoy
		return p, nil
	}
	err := x.readConvoy(ctx, t, &p)
	return p, err
}

// withoutFindings returns a copy of a spoiled message that can be written as XML.
func withoutFindings(m *segment.Message) *segment.Message {
	clean := *m
	clean.Findings = nil
	clean.Interchange = new(*m.Interchange)
	clean.Interchange.Findings = nil
	if m.Group != nil {
		clean.Group = new(*m.Group)
		clean.Group.Findings = nil
	}
	return &clean
}

// failsInItsConvoy reports whether a faulty file is to hold up those behind it, since it
// was submitted in their convoy. Tests and live files share that queue, so a test does not.
func failsInItsConvoy(t *task, fault error) bool {
	return t.flowConvoy != "" && !t.test && !errors.Is(fault, ErrWrongSender)
}
