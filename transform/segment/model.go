package segment

import (
	"slices"

	"github.com/waybill/waybill/transform/internal/edisyntax"

	"github.com/waybill/waybill/saga"
)

// A Party is the sender or receiver of an interchange.
type Party struct {
	ID string `yaml:"id"`
	// Qualifier says what kind of identifier ID is, such as "14" or "ZZ".
	Qualifier string `yaml:"qualifier"`
}

// An Interchange is the outer envelope: UNB to UNZ, or ISA to IEA.
type Interchange struct {
	// Sender, Receiver, Reference, Test and AckRequested are read from Header.
	Sender, Receiver   Party
	Reference          string
	Test, AckRequested bool
	// Trailer is zero until it has been read.
	Header, Trailer Segment
	Delimiters      Delimiters
	// Services holds X12's segments between ISA and the first group, such as TA1.
	Services []Segment
	// Groups and Messages list the contents, the messages of all groups
	// included. A streaming reader leaves them empty.
	Groups   []*Group
	Messages []*Message
	// Findings concern the envelope itself.
	Findings []Finding
	// Raw is the interchange's part of the bytes given to Parse, and RawHeader is
	// Raw up to the end of the header. Where a byte order mark gave the encoding,
	// both start with UTF-8's.
	Raw, RawHeader []byte

	// UNA is true if an EDIFACT interchange starts with that segment.
	UNA bool
	// Encoding names the text's encoding if it is not the declared one.
	Encoding string
	// SeparatorsInText is true if X12 text holds the component or repetition
	// separator, and it has proved to be text. Such text is then written back.
	SeparatorsInText bool
	// Limits are those that it was read under. They also bound its XML.
	Limits saga.Limits
}

// A Group is a functional group: UNG to UNE, or GS to GE.
type Group struct {
	// FunctionalID says what the group holds: GS01, such as "IN", or UNG's
	// message type. It and Reference are read from Header.
	FunctionalID, Reference string
	Header, Trailer         Segment
	// Findings concern the envelope itself.
	Findings []Finding
	// RawHeader is the header's part of the bytes given to Parse.
	RawHeader []byte
}

// A Message is one business document: UNH to UNT, or ST to SE. Segments that
// lie outside any message are read as a message with no Type and a finding.
type Message struct {
	// Type is such as "INVOIC" or "810", and Version such as "D96A" or
	// "004010". They and Reference are read from the headers.
	Type, Version, Reference string
	// Segments includes the header and the trailer. For writing, the trailer
	// may be left out.
	Segments []Segment
	Findings []Finding
	// Interchange and Group enclose the message. Group may be nil.
	Interchange *Interchange
	Group       *Group
	// Structure is the one that nests the message in XML, or nil if it is flat.
	Structure *Structure
	// Raw is the message's part of the bytes given to Parse.
	Raw []byte
}

// Err returns a [saga.FindingsError] if the message is spoiled: by a finding of
// its own, or of the group or interchange around it, that is not tolerated.
func (m *Message) Err() error {
	all := m.Findings
	if m.Group != nil {
		all = slices.Concat(all, m.Group.Findings)
	}
	if m.Interchange != nil {
		all = slices.Concat(all, m.Interchange.Findings)
	}
	return refusal(all)
}

// Reject spoils the message for a reason of the host's, so that an
// acknowledgement rejects it.
func (m *Message) Reject(reason string) {
	m.Findings = append(m.Findings, Finding{Kind: KindRejected, Text: reason})
}

// Alone returns an interchange that holds only this message, with the headers
// and the message byte for byte as they came, and new trailers. It can be kept
// and parsed again under other options. A message that was wrapped loses its
// line breaks. It is nil unless Parse read the message.
func (m *Message) Alone() []byte {
	ic := m.Interchange
	if ic == nil || m.Raw == nil {
		return nil
	}
	e := edisyntax.Encoder{
		X12:              ic.Header.Tag() == "ISA",
		Delimiters:       edisyntax.Delimiters(ic.Delimiters),
		Charset:          edisyntax.CharsetOf(edisyntax.Segment(ic.Header), ic.Encoding),
		SeparatorsInText: ic.SeparatorsInText,
		Out:              slices.Clone(ic.RawHeader),
	}
	groupTrailer, trailer := "UNE", "UNZ"
	if e.X12 {
		groupTrailer, trailer = "GE", "IEA"
	}
	if m.Group != nil {
		e.Out = append(e.Out, m.Group.RawHeader...)
	}
	e.Out = append(e.Out, m.unwrapped()...)
	// A reference that cannot be written leaves its trailer out, which is a
	// finding for the next reader as the reference was for this one.
	if m.Group != nil {
		_ = e.Segment(edisyntax.Segment(Simple(groupTrailer, "1", m.Group.Reference)))
	}
	_ = e.Segment(edisyntax.Segment(Simple(trailer, "1", ic.Reference)))
	return e.Out
}

// AllFindings returns the findings of the interchange's messages, of its groups
// and of itself.
func (ic *Interchange) AllFindings() []Finding {
	var all []Finding
	for _, m := range ic.Messages {
		all = append(all, m.Findings...)
	}
	for _, g := range ic.Groups {
		all = append(all, g.Findings...)
	}
	return append(all, ic.Findings...)
}

func refusal(findings []Finding) error {
	var fatal []saga.Finding
	for _, f := range findings {
		if !f.Tolerated {
			fatal = append(fatal, f.Saga())
		}
	}
	if fatal == nil {
		return nil
	}
	return &saga.FindingsError{Findings: fatal}
}
