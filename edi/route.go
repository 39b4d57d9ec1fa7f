package edi

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/plugin"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// A Repository is where the host keeps documents. Each method inserts or
// replaces by box and id, so that a repeat does no harm. Calls for one box come
// one at a time, in order.
type Repository interface {
	// SaveDocument saves a whole document, with its status.
	SaveDocument(ctx context.Context, box string, doc Document) error
	// SaveStatus replaces a document's status and leaves the rest. The document
	// may be one that was never saved, if it is older than the box's feed.
	SaveStatus(ctx context.Context, box, documentID string, status Status) error
	// SaveSignature is called after the call for the signature's document.
	SaveSignature(ctx context.Context, box string, signature Signature) error
}

// HandlerFunc adapts a function of an event to an [endpoint.Transport]. Its
// reply is empty.
type HandlerFunc func(ctx context.Context, s *saga.Scope, e Event) error

// Call calls f with the event in m.
func (f HandlerFunc) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	e, err := Decode(m)
	if err != nil {
		return saga.Message{}, err
	}
	return saga.Message{}, f(ctx, s, e)
}

// A Forwarder chooses the received documents that go on, into an itinerary or
// another route.
type Forwarder interface {
	// Forward returns the submission for doc and true, or false to leave it. If
	// the submission has no body, it gets the document's content. For a test
	// document, the variable "itinerary.test" is "true" unless the submission sets
	// it, so a hub keeps the document from its live distributions.
	Forward(ctx context.Context, s *saga.Scope, doc Document) (saga.Submission, bool, error)
}

// ForwarderFunc adapts a function to a [Forwarder].
type ForwarderFunc func(ctx context.Context, s *saga.Scope, doc Document) (saga.Submission, bool, error)

// Forward calls f.
func (f ForwarderFunc) Forward(ctx context.Context, s *saga.Scope, doc Document) (saga.Submission, bool, error) {
	return f(ctx, s, doc)
}

// RouteOptions are the settings of [Service.Route].
type RouteOptions struct {
	// Name is "edi" by default.
	Name string
	// Handlers are the host's own endpoints. They run in this order, before the
	// standard handler, and each gets the event unless it names another Input.
	// One with a Hook runs on that hook instead.
	Handlers []endpoint.Endpoint
	// Forward is asked about each inbound document, once the repository has it.
	// A document goes on once, even if its box is reset, for as long as the
	// engine's dedupe window lasts. One that its entry refuses is kept as a
	// failed saga, and does not hold up the box.
	Forward Forwarder
	// Sink takes the forwarded documents. By default they become child sagas on
	// the engine that runs this route, which Temporal's cannot do.
	Sink saga.Sink
}

const entryName = "event"

// testVar is itinerary.VarTest, spelled out since neither package imports the other.
const testVar = "itinerary.test"

// Route returns the route for the events of all boxes. Its steps, in order:
//
//	event    the entry, for submissions that have the variable [FieldEvent]
//	check    [Event.Check]
//	…        the host's handlers
//	save     the standard handler, which writes to repository
//	forward  if there is a [Forwarder]
//
// The result is plain data, which the host may change further. The engine
// reports its mistakes. opts may be nil.
func (v *Service) Route(repository Repository, opts *RouteOptions) route.Route {
	opts = cmp.Or(opts, &RouteOptions{})
	check := HandlerFunc(func(_ context.Context, _ *saga.Scope, e Event) error { return e.Check() })
	r := route.Route{
		Name:    cmp.Or(opts.Name, "edi"),
		Entries: []route.Entry{{Name: entryName, Type: EventType, Match: transform.MatcherFunc(fromSync)}},
		Endpoints: slices.Concat(
			[]endpoint.Endpoint{{Name: "check", Transport: check}},
			opts.Handlers,
			[]endpoint.Endpoint{{Name: "save", Transport: saver{repository}}},
		),
		Distribution: route.Distribution{},
	}
	if opts.Forward != nil {
		r.Endpoints = append(r.Endpoints, endpoint.Endpoint{Name: "forward", Transport: forwarder{v, opts.Forward, opts.Sink}})
	}
	previous := entryName
	for i := range r.Endpoints {
		e := &r.Endpoints[i]
		e.Type = cmp.Or(e.Type, EventType)
		if e.Hook == "" {
			e.Input = cmp.Or(e.Input, entryName)
			r.Distribution[previous], previous = []string{e.Name}, e.Name
		}
	}
	return r
}

// fromSync keeps out a message that names no type, and so agrees with any entry.
// A partner's document must never be taken for an event.
func fromSync(_ context.Context, s *saga.Scope, _ saga.Message) (bool, error) {
	_, ok := s.Var(FieldEvent)
	return ok, nil
}

// A saver is the standard handler.
type saver struct{ repository Repository }

func (h saver) Validate() error {
	if plugin.IsNil(h.repository) {
		return errors.New("there is no repository")
	}
	return nil
}

func (h saver) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	return HandlerFunc(h.save).Call(ctx, s, m)
}

func (h saver) save(ctx context.Context, _ *saga.Scope, e Event) error {
	for _, doc := range e.Documents {
		var err error
		if doc.StatusOnly {
			err = h.repository.SaveStatus(ctx, e.Box, doc.ID, doc.Status)
		} else {
			err = h.repository.SaveDocument(ctx, e.Box, doc)
		}
		if err != nil {
			return fmt.Errorf("save document %q: %w", doc.ID, err)
		}
	}
	for _, signature := range e.Signatures {
		if err := h.repository.SaveSignature(ctx, e.Box, signature); err != nil {
			return fmt.Errorf("save signature %q: %w", signature.ID, err)
		}
	}
	return nil
}

type forwarder struct {
	service *Service
	chooser Forwarder
	sink    saga.Sink
}

func (f forwarder) Validate() error {
	errs := []error{f.service.Validate()}
	if plugin.IsNil(f.chooser) {
		errs = append(errs, fmt.Errorf("RouteOptions.Forward %w", plugin.ErrNil))
	}
	if f.sink != nil && plugin.IsNil(f.sink) {
		errs = append(errs, fmt.Errorf("RouteOptions.Sink %w", plugin.ErrNil))
	}
	return errors.Join(errs...)
}

// NeedsStore names what only route.Engine can run, so that Temporal refuses it.
func (f forwarder) NeedsStore() string {
	if f.sink != nil {
		return ""
	}
	return "RouteOptions.Forward without a Sink"
}

func (f forwarder) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	return HandlerFunc(f.forward).Call(ctx, s, m)
}

func (f forwarder) forward(ctx context.Context, s *saga.Scope, e Event) error {
	var subs []saga.Submission
	for _, doc := range e.Documents {
		if doc.StatusOnly || doc.Direction != Inbound {
			continue
		}
		sub, chosen, err := f.chooser.Forward(ctx, s, doc)
		if err == nil && chosen {
			sub, err = f.complete(ctx, s, e.Box, doc, sub)
			subs = append(subs, sub)
		}
		if err != nil {
			return fmt.Errorf("forward document %q: %w", doc.ID, err)
		}
	}
	if f.sink != nil && len(subs) > 0 {
		_, err := f.sink.SubmitAll(ctx, subs)
		return err
	}
	for _, sub := range subs {
		s.Spawn(sub)
	}
	return nil
}

// complete adds to sub what the host's forwarder may leave out.
func (f forwarder) complete(ctx context.Context, s *saga.Scope, box string, doc Document, sub saga.Submission) (_ saga.Submission, err error) {
	if len(sub.Message.Body) == 0 {
		sub.Message = sub.Message.WithBody(cmp.Or(sub.Message.ContentType, doc.File.ContentType), doc.File.Content)
		if doc.Deferred {
			sub.Message.Body, err = f.service.Content(ctx, s, box, doc.ID)
		}
	}
	vars := map[string]string{FieldBox: box, FieldDocument: doc.ID}
	if doc.Test {
		vars[testVar] = "true"
	}
	maps.Copy(vars, sub.Vars)
	sub.Vars, sub.KeepRefused = vars, true
	sub.Fields = slices.Concat(sub.Fields, []saga.Field{{Name: FieldBox, Value: box}}, doc.fields())
	if sub.DedupeKey == "" {
		sub.DedupeKey = fmt.Sprintf("%s%x", PollerPrefix, sha256.Sum256(fmt.Appendf(nil, "%q%q", box, doc.ID)))
	}
	return sub, err
}
