package itinerary

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/segment"
)

// A part is one document on its way out of a file.
type part struct {
	// edi, format and from are set for an EDI message, and source is then what it came in.
	edi    *segment.Message
	format Format
	from   *partner
	source saga.Message

	// config and xml are set once the document is recognised.
	config *inbound
	xml    saga.Message

	sender, receiver Identifier
	// reference is what the config's dedupeKey finds.
	reference string
	convoy    string
	// oneOfMany is true in a file of more than manyParts documents.
	oneOfMany bool
}

// manyParts is the number of documents past which each is checked for being a
// repeat in a saga of its own. A step that starts n sagas is committed once more for
// each that is held, so a large file that came twice would cost n² otherwise.
const manyParts = 100

// examine recognises a part and reads its parties and keys. After an error, p holds
// what has been read so far.
func (x *disassembler) examine(ctx context.Context, t *task, p *part) error {
	if p.edi != nil {
		if err := x.recogniseEDI(ctx, t, p); err != nil {
			return err
		}
	}
	if err := p.readParties(ctx, t); err != nil {
		return err
	}
	if err := x.dir.checkSender(t, p.sender); err != nil {
		return err
	}
	if err := p.readReference(ctx, t); err != nil {
		return err
	}
	return x.readConvoy(ctx, t, p)
}

func (x *disassembler) readConvoy(ctx context.Context, t *task, p *part) error {
	convoy, err := p.read(ctx, t, "convoy", p.config.convoy)
	if convoy != "" {
		convoy = convoyPrefix(x.dir.keyOf(p.sender)) + convoy
	}
	p.convoy = cmp.Or(t.flowConvoy, convoy)
	return err
}

// readParties replaces the envelope's parties with those that the config finds.
func (p *part) readParties(ctx context.Context, t *task) error {
	if err := p.readSender(ctx, t); err != nil {
		return err
	}
	if p.config.receiver != nil {
		id, err := p.read(ctx, t, "receiver", p.config.receiver)
		if err != nil {
			return err
		}
		p.receiver = Identifier{ID: id}
	}
	return nil
}

func (p *part) readSender(ctx context.Context, t *task) error {
	if p.config.sender == nil {
		return nil
	}
	id, err := p.read(ctx, t, "sender", p.config.sender)
	if err != nil {
		return err
	}
	p.sender = Identifier{ID: id}
	return nil
}

func (p *part) readReference(ctx context.Context, t *task) (err error) {
	p.reference, err = p.read(ctx, t, "dedupeKey", p.config.dedupeKey)
	if err == nil && p.reference == "" && p.config.dedupeKey != nil {
		return Errorf(saga.ErrInvalid, "the dedupeKey of %q finds nothing", p.config.name)
	}
	return err
}

// read returns the text at one of the config's XPaths, or "" if that is not set.
func (p *part) read(ctx context.Context, t *task, setting string, path *transform.Expr) (string, error) {
	if path == nil {
		return "", nil
	}
	text, err := path.Key(ctx, t.Scope, p.xml)
	if err != nil {
		return "", fmt.Errorf("the %s of %q: %w", setting, p.config.name, err)
	}
	return strings.TrimSpace(text), nil
}

// releaseAll lets each part that cannot be released fail in a saga of its own.
func (x *disassembler) releaseAll(ctx context.Context, t *task, parts []*part) error {
	for _, p := range parts {
		p.oneOfMany = len(parts) > manyParts
		err := x.releaseOrHold(ctx, t, p)
		if saga.IsPermanent(err) {
			t.Spawn(x.keep(t, p, t.inherited()))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// release starts the inbound itinerary of a part. One with a convoy goes by way of
// the document route, which is the same for every itinerary and for a part that
// cannot go on yet. All dedupe keys count as that route's.
func (x *disassembler) release(ctx context.Context, t *task, p *part) error {
	if err := x.examine(ctx, t, p); err != nil {
		return err
	}
	if x.mayPassInterchanges(t, p) {
		x.queue(t, p, x.interchangeOrderKey(t.routing, p.sender))
		return nil
	}
	keys, err := x.documentKeys(ctx, t, p)
	if err != nil {
		return err
	}
	// The key differs from those that it was admitted under if an operator has
	// corrected the document, or if its sender has become known.
	hasNewKey := keys != nil && t.keys != nil && !slices.Contains(t.keys, keys[0])
	switch {
	case t.admitted && !hasNewKey:
		return x.startInbound(t, p, nil)
	case !hasNewKey && p.convoy == "" && !p.oneOfMany && (keys == nil || x.canTakeKeysAlong(p)):
		return x.startInbound(t, p, keys)
	}
	// Under a key that this saga holds, the part would be a repeat of itself.
	keys = slices.DeleteFunc(keys, func(k string) bool { return slices.Contains(t.keys, k) })
	hasPlace, err := x.isQueuedUnder(ctx, t, documentOrderKey(t.test, p.convoy))
	if err != nil {
		return err
	}
	if hasPlace { // an admission would put the part behind those that have waited for it
		return x.startInbound(t, p, keys)
	}
	t.Spawn(x.admission(t, p, keys))
	return nil
}

// queue starts a saga that examines a part again when it is its turn.
func (x *disassembler) queue(t *task, p *part, orderKey string) {
	sub := x.keep(t, p, t.inherited())
	sub.OrderKey = orderKey
	t.Spawn(sub)
}

// isQueuedUnder reports whether the task is that of a kept part with this order key.
func (x *disassembler) isQueuedUnder(ctx context.Context, t *task, orderKey string) (bool, error) {
	if t.route != documentRoute || orderKey == "" {
		return false, nil
	}
	self, err := x.records.summary(ctx, t.SagaID)
	return self.OrderKey == orderKey, err
}

func documentOrderKey(test bool, convoy string) string { return orderKey(test, "document", convoy) }

// canTakeKeysAlong reports whether a part's inbound saga can hold its dedupe keys,
// which saves a stage. A key stands for the bytes that the document route would get,
// and must be held even while a partner is unknown.
func (x *disassembler) canTakeKeysAlong(p *part) bool {
	return p.edi == nil && x.dir.identify(p.sender) != nil && x.dir.identify(p.receiver) != nil
}

// mayPassInterchanges reports whether a part comes straight from its file, while
// others of its convoy may come in interchanges, which is one stage longer.
func (x *disassembler) mayPassInterchanges(t *task, p *part) bool {
	return p.convoy != "" && t.ordered && slices.ContainsFunc(x.dir.inbound, func(c *inbound) bool {
		return c.Format.isEDI() && (c.convoy != nil || t.flowConvoy != "")
	})
}

// admission returns the submission of a part under its dedupe keys and its convoy.
func (x *disassembler) admission(t *task, p *part, keys []string) saga.Submission {
	st := t.inherited()
	st.admitted = true
	st.keys = slices.Concat(t.keys, keys)
	sub := x.keep(t, p, st)
	sub.OrderKey = documentOrderKey(t.test, p.convoy)
	setKeys(&sub, keys)
	return sub
}

func (x *disassembler) startInbound(t *task, p *part, keys []string) error {
	sender := x.dir.identify(p.sender)
	if sender == nil {
		return Errorf(ErrUnknownPartner, "the sender is %s", spell(p.sender))
	}
	receiver := x.dir.identify(p.receiver)
	if receiver == nil {
		return Errorf(ErrUnknownPartner, "the receiver is %s", spell(p.receiver))
	}
	st := state{routing: routing{
		sender:          sender.name,
		receiver:        receiver.name,
		documentType:    p.config.Type,
		config:          p.config.name,
		test:            t.test,
		batchingKey:     t.batchingKey,
		flowConvoy:      p.convoy,
		transportConvoy: cmp.Or(t.transportConvoy, p.convoy),
	}}
	st.begin(p.config.steps)
	sub := t.child(st.itinerary.route(), st, p.xml)
	sub.Fields = st.fields()
	sub.OrderKey = orderKey(t.test, "inbound", p.convoy)
	sub.DedupeRoute = documentRoute
	setKeys(&sub, keys)
	sub.Fingerprint = p.fingerprint(sender, receiver, t.test)
	t.Spawn(sub)
	t.Track(VarSender, sender.name)
	t.Track(VarReceiver, receiver.name)
	return nil
}

// keep returns the submission of a part to the document route.
func (x *disassembler) keep(t *task, p *part, st state) saga.Submission {
	m := p.xml
	if p.edi == nil {
		st.config = p.config.name
	} else {
		m = p.source.WithBody(p.source.ContentType, p.edi.Alone())
		st.lostFindings = lostFindings(p.edi)
	}
	sub := t.child(documentRoute, st, m)
	sub.Fields = x.partyFields(p.sender, p.receiver, t.test)
	return sub
}

// document is the step Disassemble of a part that was kept.
func (x *disassembler) document(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
	if t.onlyKeys {
		return saga.Message{}, nil
	}
	if t.ta1 != nil {
		return saga.Message{}, x.acks.recordTA1(ctx, t, m)
	}
	if detectEDI(m.Body) == "" {
		c, err := x.dir.inboundOf(t)
		if err != nil {
			return m, err
		}
		return saga.Message{}, x.releaseOrHold(ctx, t, &part{config: c, xml: m})
	}
	r, err := x.dir.receiveKept(t, m)
	if err != nil {
		return m, err
	}
	if r.format.syntax().isAck(r.Messages[0]) {
		return saga.Message{}, x.acks.recordAck(ctx, t, r)
	}
	return saga.Message{}, x.release(ctx, t, x.part(r, r.Messages[0], m))
}
