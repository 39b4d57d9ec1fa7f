package itinerary

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/flatfile"
)

// A disassembler takes files apart, into interchanges and then documents, and
// starts each document's inbound itinerary.
type disassembler struct {
	dir     *directory
	records *records
	acks    *acknowledger
	sweeper *sweeper
}

// fileOrderKey keeps the files that may hold a convoy's documents in order until
// their keys are known.
func (x *disassembler) fileOrderKey(_ context.Context, s *saga.Scope, m saga.Message) (string, error) {
	t, err := newTask(s)
	if err != nil {
		return "", err
	}
	if t.route == fileRoute { // set aside by another file
		return "", nil
	}
	// Documents can leave in the order of their files only if they keep it on the way.
	t.flowConvoy = cmp.Or(t.flowConvoy, t.transportConvoy)
	// Whether a file holds tests is not known yet.
	const test = false
	k := orderKey(test, "file", t.flowConvoy)
	mayHoldConvoy := func(c *inbound) bool {
		return c.convoy != nil && (t.encoded || x.dir.mayBeContainer(m) || c.mayRead(m))
	}
	if k == "" && slices.ContainsFunc(x.dir.inbound, mayHoldConvoy) {
		k = orderKey(test, "files", x.dir.convoyFormat())
	}
	t.ordered = k != ""
	t.save()
	return k, nil
}

// convoyFormat names the queue of the files that may hold convoys: after their EDI
// format if they all have the same.
func (d *directory) convoyFormat() string {
	var only Format
	for _, c := range d.inbound {
		switch {
		case c.convoy == nil:
		case !c.Format.isEDI() || only != "" && only != c.Format:
			return "other"
		default:
			only = c.Format
		}
	}
	return string(only)
}

// mayRead tells from a file's start whether it can be of this config's format.
func (c *inbound) mayRead(m saga.Message) bool {
	switch c.Format {
	case XML:
		return document.Sniff(m.Body) == document.XML
	case JSON:
		return document.Sniff(m.Body) == document.JSON
	case FlatFile:
		layout, err := c.layoutFor(m)
		return err == nil && flatfile.Detect(m.Body, layout)
	}
	return detectEDI(m.Body) == c.Format
}

// file is the step Disassemble of a file.
func (x *disassembler) file(ctx context.Context, t *task, m saga.Message) (saga.Message, error) {
	x.sweeper.sweep(ctx, t)
	err := x.decodeAndSplit(ctx, t, m)
	if saga.IsPermanent(err) && t.ordered && !failsInItsConvoy(t, err) {
		t.Spawn(t.child(fileRoute, t.asItCame(), m))
		t.Note("set aside, to fail without holding up other files")
		return saga.Message{}, nil
	}
	return saga.Message{}, err
}

// split spawns nothing if it fails for good.
func (x *disassembler) split(ctx context.Context, t *task, m saga.Message) error {
	if f := detectEDI(m.Body); f != "" {
		return x.splitInterchanges(ctx, t, f, m)
	}
	var structuredErr error
	if document.Sniff(m.Body) != document.Other {
		c, xml, err := x.recogniseStructured(ctx, t, m)
		if err == nil {
			return x.splitStructured(ctx, t, c, xml)
		}
		structuredErr = err // a flat file may also start with a bracket
	}
	var flat []*inbound
	for _, c := range x.dir.inbound {
		if c.Format == FlatFile && c.mayRead(m) {
			flat = append(flat, c)
		}
	}
	switch {
	case flat != nil:
		return x.splitFlat(ctx, t, flat, m)
	case structuredErr != nil:
		return structuredErr
	case isBlank(m.Body):
		return Errorf(ErrUnknownFormat, "the file is empty")
	}
	return Errorf(ErrUnknownFormat, "the file is not XML, JSON, EDIFACT or X12, and fits no layout; it starts %.40q%s", quotable(m.Body), x.misfits(t, m))
}

// quotable returns the start of a file without the elements of an ISA or UNB that
// follows something else, since they may hold a password.
func quotable(body []byte) []byte {
	start := body[:min(len(body), 200)]
	for _, tag := range []string{"ISA", "UNB"} {
		if i := bytes.Index(start, []byte(tag)); i >= 0 {
			start = start[:min(len(start), i+len(tag)+1)]
		}
	}
	return start
}

// recogniseStructured returns the config of XML or JSON, and the file as XML.
func (x *disassembler) recogniseStructured(ctx context.Context, t *task, m saga.Message) (*inbound, saga.Message, error) {
	if document.Sniff(m.Body) == document.JSON {
		xml, err := transform.JSONToXML(nil).Transform(ctx, t.Scope, m)
		if err != nil {
			return nil, m, err
		}
		c, err := choose(ctx, t, "JSON", x.dir.inbound, func(c *inbound) (saga.Message, bool) { return xml, c.Format == JSON })
		return c, xml, err
	}
	doc, err := document.ReadXML(t.Scope, m)
	if err != nil {
		return nil, m, err
	}
	root := doc.FirstElement()
	xml := relabel(m, document.XMLType)
	c, err := choose(ctx, t, "XML with the root "+element(root.Local(), root.Space()), x.dir.inbound, func(c *inbound) (saga.Message, bool) {
		return xml, c.Format == XML && (c.Root == "" || c.Root == root.Local() && c.Namespace == root.Space())
	})
	return c, xml, err
}

// choose returns the one config that recognises a document. view tells whether
// the document fits a config but for its Match, and gives it as XML.
func choose(ctx context.Context, t *task, what string, among []*inbound, view func(*inbound) (saga.Message, bool)) (*inbound, error) {
	var general, matching []*inbound
	var unanswered error
	for _, c := range among {
		xml, fits := view(c)
		if !fits {
			continue
		}
		if c.match == nil {
			general = append(general, c)
			continue
		}
		matches, err := c.match.Match(ctx, t.Scope, xml)
		switch {
		case saga.IsPermanent(err): // one config's match may be meaningless for another's documents
			unanswered = fmt.Errorf("the match of %q: %w", c.name, err)
		case err != nil:
			return nil, err
		case matches:
			matching = append(matching, c)
		}
	}
	if matching == nil && unanswered != nil {
		return nil, Errorf(ErrUnknownFormat, "%s: %w", what, unanswered)
	}
	if matching == nil {
		matching = general
	}
	switch len(matching) {
	case 0:
		return nil, Errorf(ErrUnknownFormat, "no inbound config recognises this %s", what)
	case 1:
		return matching[0], nil
	}
	return nil, Errorf(ErrAmbiguousFormat, "%q and %q both recognise this %s", matching[0].name, matching[1].name, what)
}

func (x *disassembler) splitStructured(ctx context.Context, t *task, c *inbound, xml saga.Message) error {
	if c.split == nil {
		return x.releaseOrHold(ctx, t, &part{config: c, xml: xml})
	}
	items, err := c.split.Split(ctx, t.Scope, xml)
	if err != nil {
		return err
	}
	if len(items) == 0 {
		return Errorf(saga.ErrInvalid, "the split of %q finds no document", c.name)
	}
	parts := make([]*part, len(items))
	for i, item := range items {
		parts[i] = &part{config: c, xml: item}
	}
	return x.releaseAll(ctx, t, parts)
}
