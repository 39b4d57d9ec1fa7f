package itinerary

import (
	"time"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/segment"
)

// The variables that steps, maps and file names can read. Only VarBatchingKey and
// the two of convoys can be changed by them.
const (
	// VarNext names the step that is to run: the step itself while it runs, and
	// "" after the last.
	VarNext = "Next"
	// VarItinerary lists all steps of the itinerary, and VarActualItinerary
	// those that have completed, separated by semicolons.
	VarItinerary       = "Itinerary"
	VarActualItinerary = "ActualItinerary"
	// VarBatchingKey may be set by the submission, or by a step before Batch. If it
	// is empty when the document is distributed, it becomes the distribution's name.
	// Documents with different keys never share a batch.
	VarBatchingKey = "BatchingKey"
	// VarFlowConvoy is the key under which documents keep their order. It comes
	// from the submission's variables, or else from Inbound.Convoy. An inbound step
	// may change it, which orders the document from its distribution on.
	VarFlowConvoy = "FlowConvoy"
	// VarTransportConvoyKey orders the documents for each receiver, up to their
	// delivery. It is the same as VarFlowConvoy, unless the submission or an inbound
	// step sets it.
	VarTransportConvoyKey = "TransportConvoyKey"

	// VarSender and VarReceiver are partners' names. They, VarDocumentType and
	// VarDistribution are also tracked fields.
	VarSender       = "sender"
	VarReceiver     = "receiver"
	VarDocumentType = "documentType"
	VarDistribution = "distribution"
	// VarDocumentConfig names the document config of this itinerary.
	VarDocumentConfig = "documentConfig"
	// VarControlNumber is set, and tracked, by Assemble. See [ControlNumbers].
	VarControlNumber = "controlNumber"
	// VarTest is "true", and tracked, for a test document. It is not set for a live
	// one. An interchange's envelope sets it, and so may a submission.
	VarTest = "itinerary.test"
)

// ownPrefix starts the names of the hub's own variables.
const ownPrefix = "itinerary."

// A state is all that the hub knows of one saga. It is stored as the saga's
// variables, under the names that [variables] gives.
type state struct {
	routing
	disassemblyState
	batchState

	// route marks a submission as the hub's own, and names the route that it is for.
	route string
	// newReceiver is the partner that a custom step has given to [Reroute].
	newReceiver string
	// ackWithin is set while a document waits for its acknowledgement.
	ackWithin time.Duration
	// handedOver marks a document that went to a route of the host's, not to a transport.
	handedOver bool
}

// routing is the part of a state that children inherit and the host can read.
type routing struct {
	sender, receiver string
	documentType     string
	distribution     string
	config           string
	test             bool
	// source is set while a file from one of Config.Sources is taken apart.
	source string

	itinerary, done steps
	next            string

	batchingKey                 string
	flowConvoy, transportConvoy string
	controlNumber               string
}

type disassemblyState struct {
	// ordered marks a file that others are queued behind.
	ordered bool
	// encoded marks a file that its source's steps have yet to decode.
	encoded bool
	// lines lists where the documents of a flat file start that are still to be read.
	lines []string
	// admitted marks a document that has been admitted under its convoy and its
	// dedupe keys, which keys lists.
	admitted bool
	keys     []string
	// onlyKeys marks a saga that has nothing to do but hold its keys.
	onlyKeys bool
	// lostFindings holds the faults of an EDI message that its copy does not show,
	// since that has new trailers and no neighbours.
	lostFindings []segment.Finding
	// ta1 is the place of the TA1 that the saga records, if it records one.
	ta1 *int
}

type batchState struct {
	// batchID is the batch that the saga is, has joined or serves.
	batchID string

	// A member has these. slot names its checkpoint, size is its size when
	// assembled alone, messages counts its EDI messages, and checksum is that of
	// the fragment that those two are of.
	slot, checksum string
	size, messages int

	// A batch has the rest. openName names the checkpoint by which documents find it.
	openName string
	closes   time.Time
	// placeID is the saga that holds the batch's place in its convoy.
	placeID string
	// members is set once the batch is sealed, unless no member is left.
	members []memberRef
	// membersFailed is set if members may have failed with the batch.
	membersFailed bool
}

// fields returns the variables that are also tracked.
func (r routing) fields() []saga.Field {
	var tracked []saga.Field
	add := func(name, value string) {
		if value != "" {
			tracked = append(tracked, saga.Field{Name: name, Value: value})
		}
	}
	add(VarSender, r.sender)
	add(VarReceiver, r.receiver)
	add(VarDocumentType, r.documentType)
	add(VarDistribution, r.distribution)
	if r.test {
		add(VarTest, "true")
	}
	return tracked
}

// begin puts the document before the first step of an itinerary.
func (r *routing) begin(it steps) {
	r.itinerary = it
	r.done = nil
	r.next = it[0]
}

// advance records that a step has completed.
func (r *routing) advance(step string) {
	r.done = append(r.done, step)
	r.next = r.itinerary.after(step)
}
