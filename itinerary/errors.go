package itinerary

import (
	"fmt"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/route"
	"github.com/waybill/waybill/saga"
)

// The codes of the flow errors that this package reports. [BuiltinCatalogue]
// explains each.
const (
	ErrUnknownFormat    saga.Code = "unknown format"
	ErrAmbiguousFormat  saga.Code = "ambiguous format"
	ErrUnknownPartner   saga.Code = "unknown partner"
	ErrWrongSender      saga.Code = "sender is not the source's partner"
	ErrNoDistribution   saga.Code = "no distribution"
	ErrNotConfigured    saga.Code = "no longer configured"
	ErrNotCanonical     saga.Code = "not the canonical format"
	ErrBatchFailed      saga.Code = "batch failed"
	ErrBatchCancelled   saga.Code = "batch cancelled"
	ErrBatchSealed      saga.Code = "batch sealed"
	ErrLeftOut          saga.Code = "left out of its batch"
	ErrRejected         saga.Code = "rejected by the partner"
	ErrUnmatchedAck     saga.Code = "unmatched acknowledgement"
	ErrTestDocument     saga.Code = "test document"
	ErrNoStructure      saga.Code = "no structure"
	ErrNoGuide          saga.Code = "no guide"
	ErrEmptyResult      saga.Code = "empty result"
	ErrReservedVariable saga.Code = "reserved variable"
	ErrMaybeRenamed     saga.Code = "partner may have been renamed"
	ErrAlreadyPassedOn  saga.Code = "already passed on"
)

// Errorf returns a flow error: it fails its step at once, and is stored with a
// code that a [Catalogue] explains. The format is that of [fmt.Errorf].
func Errorf(code saga.Code, format string, args ...any) error {
	return saga.Permanent(fmt.Errorf("%w: %w", code, fmt.Errorf(format, args...)))
}

// An Explanation tells people what an error code means.
type Explanation struct {
	// Technical is for developers, and Plain for those who handle the documents.
	Technical string   `yaml:"technical"`
	Plain     string   `yaml:"plain"`
	Causes    []string `yaml:"causes"`
	Solutions []string `yaml:"solutions"`
}

// A Catalogue explains error codes, such as that of a [saga.Failure].
type Catalogue map[saga.Code]Explanation

// BuiltinCatalogue returns the explanations of the library's own codes. The
// caller may add to it. [Hub.Catalogue] also has those of a configuration.
func BuiltinCatalogue() Catalogue {
	const retry = "Correct the configuration, reload it, and retry the document."
	const askSender = "Ask the sender for a corrected document, and cancel this one."
	type list = []string
	return Catalogue{
		ErrUnknownFormat: {
			"No inbound document config recognises the document.", "We do not know what kind of document this is.",
			list{"The partner sends a new kind or version of document.", "The file is not a business document."},
			list{"Add an inbound config for it, reload the configuration, and retry the document.", "Cancel it if it is not wanted."},
		},
		ErrAmbiguousFormat: {
			"Several inbound document configs recognise the document equally well.", "We cannot tell which of several kinds of document this is.",
			list{"Two configs have the same root, message type or layout, and no match that tells them apart."}, list{retry},
		},
		ErrUnknownPartner: {
			"No single partner has the identifier that the document gives.", "We do not know who sent this document, or whom it is for.",
			list{"The partner is new, or uses another identifier or qualifier.", "The config's sender or receiver path finds nothing."},
			list{"Add the identifier to a partner, reload the configuration, and retry the document."},
		},
		ErrWrongSender: {
			"The document came from a source that is tied to a partner, and names another sender.", "This document says that it is from someone other than who sent it, so it was held.",
			list{"The partner uses an identifier that we do not have for it.", "The partner sends for another company.", "The document is forged."},
			list{"Ask the partner. If the document is right, add the identifier to the partner or the other company to the source's sendsFor, reload the configuration, and retry.", "Cancel it."},
		},
		ErrNoDistribution: {
			"No distribution has this sender, receiver and document type.", "Nobody has said where this document should go.",
			list{"These partners have not exchanged this type of document before."}, list{"Add a distribution, reload the configuration, and retry the document."},
		},
		ErrNotConfigured: {
			"The partner, document config or distribution that the document began with is not in the configuration.",
			"The set-up changed while this document was on its way.",
			list{"It was renamed or removed.", "An engine runs with an older configuration."}, list{retry},
		},
		ErrNotCanonical: {
			"The result of TransformToCdm lacks the root element of its document type.", "The document could not be converted to our own format.",
			list{"The map is missing, is the wrong one, or does not match the document."}, list{retry},
		},
		ErrBatchFailed: {
			"The batch that holds the document has failed.", "This document is in a shipment that could not be sent.",
			list{"The batch could not be assembled or delivered; its own error says why."},
			list{"Retry the batch. Its documents then go on by themselves."},
		},
		ErrBatchCancelled: {
			"The batch that held the document was cancelled.", "This document was in a shipment that was called off.",
			list{"An operator cancelled or resubmitted the batch."},
			list{"Resubmit the document to put it in a new batch, unless the partner already has it.", "Cancel the document."},
		},
		ErrBatchSealed: {
			"The document cannot be withdrawn, because its batch has been sealed.", "It is too late to take this document out of its shipment.",
			list{"The document was cancelled or resubmitted after its batch had closed."},
			list{"Cancel the batch if it has not been sent, and retry the document.", "Cancel the document without undo. The partner still gets it."},
		},
		ErrLeftOut: {
			"The document could no longer be assembled when its batch closed.", "This document was left out of a shipment. The others went on.",
			list{"The partner's settings or the layout changed while the batch was open."},
			list{"Correct the configuration, reload it, and resubmit the document."},
		},
		ErrRejected: {
			"The partner's CONTRL, 997, 999 or TA1 rejects the message.", "The partner got this document but refused it.",
			list{"The message breaks the partner's syntax rules; the findings say which."},
			list{"Correct the map or the settings, and resubmit the document."},
		},
		ErrUnmatchedAck: {
			"A CONTRL, 997, 999 or TA1 rejects something for which no document is waiting.", "The partner refused a delivery, and we cannot tell which documents it held.",
			list{"The partner's awaitAck is not set.", "The interchange was answered before, or sent by another system."},
			list{"Search for the control number and resubmit those documents. Then cancel this acknowledgement."},
		},
		ErrTestDocument: {
			"The document is marked as a test, and no distribution takes tests of it.", "This is a test, so it was kept away from the live systems.",
			list{"The partner is testing its connection.", "The partner has gone live, but still marks its interchanges as tests."},
			list{"Cancel it, and ask the partner to send it as live if it was meant so.", "Add a distribution with test: true, reload the configuration, and retry the document."},
		},
		ErrNoStructure: {
			"The inbound config's maps get messages that a structure nests, and there is none for this version.", "The partner sends a version of this document that we are not set up for.",
			list{"The partner has moved to another version.", "The config names no version, and its map is written for segments that are not nested."},
			list{"Add a structure for the version, or an inbound config with that version and a map of its own. Then reload the configuration, and retry the document.", "If the maps read both shapes, set anyShape: true."},
		},
		ErrNoGuide: {
			"The receiver has a guide for this message type, but none that holds for this version and structure.", "We could not check this document against the partner's rules, so it was not sent.",
			list{"The envelope's version differs from the guide's.", "The guide is written for a schema that this outbound config does not have."}, list{retry},
		},
		ErrEmptyResult: {
			"A map, pipeline or step gave no document.", "The conversion left nothing of this document.",
			list{"The map is written for another root element or namespace."}, list{retry},
		},
		ErrReservedVariable: {
			"A custom step set a variable that decides where the document goes.", "The program has a fault, so the document was stopped before it could go astray.",
			list{"The step has a variable of its own with one of the hub's names.", "The step means to change the receiver.", "An outbound map or step sets a convoy."},
			list{"Rename the variable, or change the receiver (with itinerary.Reroute) or the convoy in an inbound step. Then retry."},
		},
		ErrMaybeRenamed: {
			"The receiver has no control numbers, and the store has some for a name that no partner has.", "We cannot tell which number this shipment should have.",
			list{"The partner was renamed.", "Another partner was removed, and this one is new."},
			list{"List the old name under the partner's formerly, or else give it a controlNumbers.start. Then reload the configuration, and retry."},
		},
		ErrAlreadyPassedOn: {
			"Another saga of the same document has delivered it, or still may.", "This is a second copy of a document, so it was not sent.",
			list{"Several stages of the document were resubmitted.", "The document left while it was being resubmitted."},
			list{"Cancel this copy.", "If the other attempt has not delivered, cancel that one and retry this.", "If the receiver is to get the changed document as well, resubmit this copy."},
		},
		saga.ErrPossibleDuplicate: {
			"The same sender has sent the same document to the same receiver before, and it has no dedupe key.", "We have had this very document before.",
			list{"The sender has sent it again by mistake.", "It is meant to repeat, as a standing order is."},
			list{"Cancel it, or resubmit it if it is to be delivered as well.", "If such documents always repeat, set repeats: true in their inbound config."},
		},
		saga.ErrMalformed: {
			"The document is not well-formed.", "The file is damaged and cannot be read.",
			list{"It was cut off in transfer.", "It is in another encoding than it declares."}, list{askSender},
		},
		saga.ErrInvalid: {
			"The document breaks a rule of its syntax, schema or Schematron.", "The document has mistakes, which are listed with it.",
			list{"The sender's data is wrong or incomplete.", "A value does not fit the receiver's format."},
			list{askSender, "If the rule or the map is wrong, correct it and retry or resubmit the document."},
		},
		saga.ErrLimit: {
			"The document is past one of the engine's limits.", "The document is too large or takes too long.",
			list{"It is unusually large or deeply nested.", "A map does not finish."}, list{"Raise the limit that the error names, and retry."},
		},
		saga.ErrLost: {
			"A server that gives a file out only once has done so, and the file was not stored.", "A file was lost while we fetched it. The error gives its name, size and time.",
			list{"The connection or the process ended during the transfer.", "The file is larger than the limit."},
			list{"Ask the sender or the server's operator for the file again, and cancel this one.", "If you get the file in another way, correct this one with it."},
		},
		saga.ErrInDoubt: {
			"A call may or may not have had its effect.", "We cannot tell whether the receiver got this document.",
			list{"The connection or the process ended during the delivery."},
			list{"Ask the receiver. Resolve it as done if it arrived, and otherwise send it again."},
		},
		saga.ErrUnreachable: {
			"No connection to the target could be made. Its calls wait, and go on by themselves once it answers.", "The receiver's system cannot be reached, so the document has not been sent.",
			list{"The system is down, or the network is.", "The address or the port is wrong."},
			list{"Wait if the outage is known, and otherwise tell those who run the system.", "If the document has failed because the outage was too long, retry it."},
		},
		saga.ErrPanic: {
			"A map, step or transport of the host's panicked.", "The program has a fault.",
			list{"The code does not expect this document."}, list{"Find the stack in the log, correct the code, and retry."},
		},
		saga.ErrNoSignal: {
			"A step waited for a signal until its deadline.", "An answer that we waited for did not come in time.",
			list{"The other side is late, or answered under another key."}, list{"Retry to wait again, or skip the wait."},
		},
		saga.ErrCrashLoop: {
			"The process stopped again and again while it ran this saga.", "This document keeps stopping the program, so it was set aside.",
			list{"It uses up the memory, or crashes native code."}, list{"Find the cause in the process's log, and then retry."},
		},
		saga.ErrRouteChanged: {
			"The saga's route has other endpoints than it began with, under the same version.", "The program changed while this document was on its way.",
			list{"A route was edited without a new version."}, list{"Register the old route again, or retry to go on with the new one."},
		},
		saga.ErrDedupeConflict: {
			"A different message came before under the same interchange reference or dedupe key.", "We already have another document with this number from this sender.",
			list{"The sender has sent a corrected document under the old number.", "The sender's numbers have started again."},
			list{"Compare the two. Resubmit this one if it is to be delivered as well, and otherwise cancel it."},
		},
		route.ErrNoEntry: {
			"No entry of a route matches the message.", "No process takes this document.",
			list{"The route is missing, or its entry does not match."}, list{"Correct the route or the distribution, and retry."},
		},
		route.ErrSeveralEntries: {
			"Several entries match the message.", "More than one process would take this document.",
			list{"The submission names neither route nor entry."}, list{"Name the entry, and retry."},
		},
		route.ErrCannotRepair: {
			"A repair does not fit the saga's state.", "This document cannot be mended in that way.",
			list{"A message that its entry refused was retried, and has no dedupe key."}, list{"Resubmit it, or cancel it."},
		},
		unreadableCode: {
			"The saga's stored log cannot be decoded.", "The record of this document cannot be read.",
			list{"A newer version of the library wrote it.", "The database is damaged."}, list{"Upgrade the program or restore the record, and retry."},
		},
		notAppliedCode: {
			"At least one request of an OData batch was not applied, or is not known to be.", "The receiver took only some of these changes, or none.",
			list{"The service refused a request; the reply says which."}, list{"Remove the cause and retry."},
		},
		unknownBoxCode: {
			"No EDI box has this name.", "We do not have the mailbox that this document needs.",
			list{"The box was renamed or removed."}, list{retry},
		},
		unknownProviderCode: {
			"The box's provider is not registered.", "We cannot reach the service that runs this mailbox.",
			list{"The provider's name is misspelt, or the program does not register it."}, list{retry},
		},
		unsupportedCode: {
			"The box's provider lacks this operation.", "The service that runs this mailbox cannot do this.",
			list{"The route was written for another provider."}, list{"Do it in another way, and skip it here."},
		},
		noDocumentCode: {
			"The provider has no such document in this box.", "The service that runs this mailbox cannot find the document.",
			list{"It was deleted, or belongs to another box."}, list{"Look for it at the provider. Retry if it is there, and otherwise cancel."},
		},
		endpoint.ErrFileExists: {
			"A file with other content has the name that the delivery needs.", "The receiver already has another file of this name.",
			list{"The file name is not unique.", "The receiver has not collected the earlier file."},
			list{"Put {controlNumber} or {saga.key} in the name, or wait until the file is collected. Then retry."},
		},
		endpoint.ErrOtherHost: {
			"A request or a redirect leads away from the host that the client is configured for.", "The delivery was sent on to an address that we do not trust, so it was stopped.",
			list{"The receiver's service has moved."}, list{"Confirm the address with the partner, configure it, and retry."},
		},
		hostKeyCode: {
			"The SFTP server's key is not the configured one.", "The receiver's server could not prove who it is, so nothing was sent.",
			list{"The server has a new key.", "The address leads to another server."}, list{"Confirm the key with the partner, configure it, and retry."},
		},
		terminatedCode: {
			"A stylesheet stopped itself with xsl:message.", "The conversion refused this document; the error says why.",
			list{"The document has something that the map does not handle."}, list{askSender, "Extend the map, and retry."},
		},
	}
}

// The codes that are unexported, or in packages that this one must not import.
const (
	unreadableCode      saga.Code = "unreadable log"
	notAppliedCode      saga.Code = "batch not applied in full"
	unknownBoxCode      saga.Code = "unknown box"
	unknownProviderCode saga.Code = "unknown provider"
	unsupportedCode     saga.Code = "unsupported operation"
	noDocumentCode      saga.Code = "document not found"
	hostKeyCode         saga.Code = "wrong host key"
	terminatedCode      saga.Code = "stopped by the stylesheet"
)
