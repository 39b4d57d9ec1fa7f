package itinerary

import (
	"context"
	"slices"
	"time"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// version is that of every route. A stored saga runs only on a route that has the
// endpoints that it began with, so none may be added, removed or renamed under it.
const version = "1"

// The names of the hub's own steps that other steps look for.
const (
	handedOver      = "handed over"
	disassembleStep = "Disassemble"
	collectStep     = "collect documents"
	reportStep      = "report outcome"
	followStep      = "follow batch"
	outcomeStep     = "await batch"
	ackStep         = "await acknowledgement"
	overdueStep     = "overdue acknowledgement"
)

// The message types of the hub's routes.
const (
	typeFile        = "Partner File"
	typeInterchange = "Interchange"
	typeDocument    = "Partner Document"
	typeBatch       = "Batch"
	typeAck         = "Acknowledgement"
	typeResend      = "Resend"
)

// A compiler turns a directory into routes, whose endpoints its other fields serve.
type compiler struct {
	dir     *directory
	records *records
	numbers *numberer
	convoys *convoys

	disassembler *disassembler
	converter    *converter
	distributor  *distributor
	assembler    *assembler
	dispatcher   *dispatcher
	batcher      *batcher
	acknowledger *acknowledger
}

func newCompiler(store saga.Store, dir *directory) *compiler {
	r := &records{store: store, partnerKeys: &partnerKeys{dir: dir, store: store}}
	numbers := &numberer{dir: dir, records: r}
	acks := &acknowledger{dir: dir, records: r, numbers: numbers}
	batches := &batcher{dir: dir, records: r}
	convoys := &convoys{dir: dir, records: r}
	return &compiler{
		dir:          dir,
		records:      r,
		numbers:      numbers,
		convoys:      convoys,
		disassembler: &disassembler{dir: dir, records: r, acks: acks, sweeper: &sweeper{records: r}},
		converter:    &converter{dir: dir},
		distributor:  &distributor{dir: dir, records: r, convoys: convoys, batches: batches},
		assembler:    &assembler{dir: dir, records: r, numbers: numbers},
		dispatcher:   &dispatcher{dir: dir, convoys: convoys},
		batcher:      batches,
		acknowledger: acks,
	}
}

func (c *compiler) routes() []route.Route {
	routes := []route.Route{
		c.fileRoute(),
		c.disassembly(interchangeRoute, typeInterchange, c.disassembler.interchange),
		c.documentRoute(),
		line(answerRoute, typeAck, transforming(Assemble, c.acknowledger.assembleAnswer), c.sending(c.dispatcher.sendAnswer)),
		line(resendRoute, typeResend, c.sending(c.dispatcher.sendAgain)),
		line(placeRoute, typeBatch, endpoint.Endpoint{Name: "hold place", Request: action(giveTurn), Wait: &endpoint.Wait{Signal: endedSignal}}),
		line(endRoute, typeBatch, local("check batch", c.batcher.checkEnd), c.reviving()),
		line(sentRoute, typeInterchange, endpoint.Endpoint{Name: "interchange sent", TransformOnly: true}),
	}
	for _, it := range c.dir.everyItinerary() {
		for _, r := range c.itineraryRoutes(it) {
			// Itineraries with the same steps share their routes.
			if !slices.ContainsFunc(routes, func(other route.Route) bool { return other.Name == r.Name }) {
				routes = append(routes, r)
			}
		}
	}
	return routes
}

func (c *compiler) disassembly(name, messageType string, act action) route.Route {
	return line(name, messageType, required(local(disassembleStep, logged(disassembleStep, c.disassembler.once(act)))))
}

func (c *compiler) documentRoute() route.Route {
	r := c.disassembly(documentRoute, typeDocument, c.disassembler.document)
	// It waits only for the store. More at once would just fill the memory when a
	// large file has come.
	r.Concurrency = 128
	return r
}

func (c *compiler) fileRoute() route.Route {
	r := c.disassembly(fileRoute, typeFile, c.disassembler.file)
	r.Entries = []route.Entry{{Name: Entry, Type: typeFile, Match: fileMatcher{}, OrderKey: transform.KeyerFunc(c.disassembler.fileOrderKey)}}
	r.Distribution = route.Distribution{Entry: {disassembleStep}}
	return r
}

func (c *compiler) itineraryRoutes(it steps) []route.Route {
	switch it.stage() {
	case StageInbound:
		return []route.Route{c.inboundRoute(it)}
	case StageOutbound:
		return []route.Route{c.outboundRoute(it, c.endpoints(it, it))}
	}
	before := c.endpoints(it, it[:slices.Index(it, Batch)])
	return []route.Route{c.outboundRoute(it, append(before, c.memberEndpoints()...)), c.batchRoute(it)}
}

func (c *compiler) inboundRoute(it steps) route.Route {
	endpoints := c.endpoints(it, it)
	endpoints[0].Request = transform.Chain(action(c.disassembler.readCorrectedParties), endpoints[0].Request)
	distribute := local("find distributions", c.distributor.distribute)
	distribute.Request = transform.Chain(action(c.disassembler.takeCorrectedKeys), distribute.Request)
	return line(it.route(), typeDocument, append(endpoints, required(distribute))...)
}

// outboundRoute puts a check before an outbound itinerary's endpoints, and the wait
// for an acknowledgement after them.
func (c *compiler) outboundRoute(it steps, endpoints []endpoint.Endpoint) route.Route {
	first := &endpoints[0]
	if first.Request == nil {
		first.Request = action(c.distributor.admit)
	} else {
		first.Request = transform.Chain(action(c.distributor.admit), first.Request)
	}
	*first = required(*first)
	if first.Name != Send {
		first.Retry.MaxRetryAfter = longestConvoyWait
	}
	return line(it.route(), typeDocument, append(endpoints, c.ackEndpoints()...)...)
}

// endpoints compiles some steps of an itinerary, none of which is Batch.
func (c *compiler) endpoints(it, some steps) []endpoint.Endpoint {
	var endpoints []endpoint.Endpoint
	for _, step := range some {
		endpoints = append(endpoints, c.endpoint(it, step))
	}
	return endpoints
}

func (c *compiler) endpoint(it steps, step string) endpoint.Endpoint {
	converting := func(act action) endpoint.Endpoint {
		if it.stage() == StageOutbound && slices.Index(it, step) < slices.Index(it, Send) {
			act = c.convoys.keepingConvoy(act)
		}
		return transforming(step, act)
	}
	switch step {
	case TransformToCdm:
		return required(transforming(step, c.converter.toCanonical))
	case TrackCdm:
		return transforming(step, c.converter.track)
	case TransformFromCdm:
		return required(converting(c.converter.fromCanonical))
	case Assemble:
		return required(converting(c.assembler.assemble))
	case Send:
		return c.sending(c.dispatcher.send)
	}
	return converting(c.converter.custom(step, it.stage()))
}

func (c *compiler) memberEndpoints() []endpoint.Endpoint {
	b := c.batcher
	joined := condition(func(st state) bool { return st.batchID != "" })
	return []endpoint.Endpoint{
		required(endpoint.Endpoint{
			Name:      Batch,
			Request:   transform.Chain(action(c.convoys.awaitOtherKeys), action(b.prepareMember)),
			Transport: action(noCall),
			Retry:     endpoint.Retry{MaxRetryAfter: longestConvoyWait},
			Response:  concluded(Batch, advancing(Batch, b.join)),
			Undo:      &endpoint.Undo{Request: action(b.withdraw), Transport: action(noCall)},
		}),
		required(endpoint.Endpoint{Name: followStep, When: joined, Wait: &endpoint.Wait{Signal: progressSignal}, Response: action(b.follow)}),
		required(endpoint.Endpoint{Name: outcomeStep, When: joined, Wait: &endpoint.Wait{Signal: outcomeSignal}, Response: action(b.takeOutcome)}),
	}
}

// batchRoute returns the route of an itinerary's batches.
func (c *compiler) batchRoute(it steps) route.Route {
	b := c.batcher
	closes := deadline(func(t *task) time.Time { return t.closes })
	inConvoy := condition(func(st state) bool { return st.placeID != "" })
	collecting := []endpoint.Endpoint{
		required(endpoint.Endpoint{
			Name:      "open batch",
			Request:   action(c.convoys.leaveIfCopy),
			Transport: action(refuseCopy),
			Retry:     endpoint.Retry{Initial: reviveEvery},
			Undo:      &endpoint.Undo{Request: action(b.abandon), Transport: action(b.revive)},
		}),
		{Name: collectStep, Wait: &endpoint.Wait{Signal: closeSignal, Until: closes, Optional: true}},
		required(local("close batch", b.close)),
		{Name: "await turn", When: inConvoy, Wait: &endpoint.Wait{Signal: turnSignal}},
		required(transforming(Batch, b.seal)),
	}
	delivering := c.endpoints(it, it.afterBatch())
	for i := range delivering {
		delivering[i].When = condition(func(st state) bool { return st.members != nil })
	}
	reportFailure := local("report failure", b.reportFailure)
	reportFailure.Hook = endpoint.OnFailed
	reporting := []endpoint.Endpoint{local(reportStep, b.reportSent), c.reviving(), reportFailure}
	return line(it.batchRoute(), typeBatch, slices.Concat(collecting, delivering, reporting)...)
}

func (c *compiler) reviving() endpoint.Endpoint {
	return endpoint.Endpoint{
		Name:      "revive documents",
		When:      condition(func(st state) bool { return st.membersFailed }),
		Transport: action(c.batcher.revive),
		Retry:     endpoint.Retry{Initial: reviveEvery},
	}
}

// ackEndpoints end every outbound itinerary. They are skipped unless an
// acknowledgement is expected.
func (c *compiler) ackEndpoints() []endpoint.Endpoint {
	expected := condition(func(st state) bool { return st.ackWithin > 0 })
	due := deadline(func(t *task) time.Time { return t.Time.Add(t.ackWithin) })
	return []endpoint.Endpoint{
		{
			Name:     ackStep,
			When:     expected,
			Request:  action(c.convoys.leave),
			Wait:     &endpoint.Wait{Signal: ackSignal, Until: due, Optional: true},
			Response: action(takeVerdict),
		},
		{
			Name:     overdueStep,
			When:     expected,
			Request:  action(reportOverdue),
			Wait:     &endpoint.Wait{Signal: ackSignal},
			Response: action(takeVerdict),
		},
	}
}

// local returns an endpoint that makes no call.
func local(name string, act action) endpoint.Endpoint {
	return endpoint.Endpoint{Name: name, TransformOnly: true, Request: act}
}

// transforming returns a step of an itinerary that makes no call.
func transforming(step string, act action) endpoint.Endpoint {
	return local(step, logged(step, advancing(step, act)))
}

func (c *compiler) sending(act action) endpoint.Endpoint {
	return required(endpoint.Endpoint{Name: Send, Transport: act, Policy: c.dispatcher.policy})
}

// required marks a step without which a document would be lost, or go out in the
// wrong form.
func required(e endpoint.Endpoint) endpoint.Endpoint {
	e.Required = true
	return e
}

// noCall is the transport of an endpoint that needs one only to have an undo.
func noCall(_ context.Context, _ *task, m saga.Message) (saga.Message, error) { return m, nil }

func deadline(of func(*task) time.Time) func(*saga.Scope, saga.Message) (time.Time, error) {
	return func(s *saga.Scope, _ saga.Message) (time.Time, error) {
		t, err := newTask(s)
		if err != nil {
			return time.Time{}, err
		}
		return of(t), nil
	}
}

// An entryMatcher takes the hub's own submissions to a route. Without a route it
// takes all.
type entryMatcher struct{ route string }

func (e entryMatcher) Match(_ context.Context, s *saga.Scope, _ saga.Message) (bool, error) {
	meantFor, _ := s.Var(routeVar)
	return e.route == "" || meantFor == e.route, nil
}

// NeedsStore names what only route.Engine can run, so that Temporal refuses it.
func (entryMatcher) NeedsStore() string { return "an itinerary" }

// line returns a route whose endpoints run one after the other. Only the hub's own
// submissions match its entry.
func line(name, messageType string, endpoints ...endpoint.Endpoint) route.Route {
	r := route.Route{
		Name:         name,
		Version:      version,
		Entries:      []route.Entry{{Name: handedOver, Type: messageType, Match: entryMatcher{route: name}}},
		Endpoints:    endpoints,
		Distribution: route.Distribution{},
	}
	// holder is the last step that may have changed the document. The response of
	// Send is the transport's reply, and that of TrackCdm may be an operator's.
	previous, holder := handedOver, handedOver
	for i := range endpoints {
		e := &endpoints[i]
		e.Type = messageType
		if e.Hook != "" {
			continue
		}
		r.Distribution[previous] = []string{e.Name}
		if holder != previous {
			e.Input = holder
		}
		previous = e.Name
		if e.Name != Send && e.Name != TrackCdm {
			holder = e.Name
		}
	}
	return r
}
