package edicodec

import (
	"fmt"

	"github.com/waybill/waybill/transform/internal/edisyntax"
	"github.com/waybill/waybill/transform/segment"
)

// message reads up to a message's trailer, or to the next envelope segment.
func (r *Reader) message() *segment.Message {
	s := &r.s
	s.split = false
	var end int64
	for tag := r.envelopeTag(); ; {
		s.inBody = tag == ""
		s.segment()
		s.inBody = false
		r.ends, end = append(r.ends, len(s.out)), s.offset()
		if tag == r.d.message.trailer || end > s.stop || !s.skipFiller() {
			break
		}
		tag = ""
		if !r.mayBeEnvelope() {
			continue
		}
		tag = r.envelopeTag()
		if tag != "" && tag != r.d.message.trailer {
			break
		}
	}
	r.checkInput()
	if r.err != nil {
		return nil
	}
	m := &segment.Message{Interchange: r.ic, Group: r.group, Segments: make([]segment.Segment, len(r.ends)), Raw: r.raw(r.begun, end)}
	text, start := string(s.out), 0
	for i, end := range r.ends {
		m.Segments[i] = unpacked(text[start:end])
		start = end
		if tag := m.Segments[i].Tag(); !edisyntax.IsTag(tag) && !s.findings.full(segment.KindSyntax) {
			s.findings.add(segment.Finding{Kind: segment.KindSyntax, Text: fmt.Sprintf("%.20q is not a segment tag; a delimiter may be unescaped before it", unpacked(tag)), Segment: r.first + i})
		}
	}
	for _, i := range [...]int{0, len(m.Segments) - 1} {
		if r.d.isEnvelope(m.Segments[i].Tag()) {
			m.Segments[i] = r.asText(m.Segments[i])
		}
	}
	r.d.identify(m)
	r.checkEnvelope(m)
	if refused := r.d.refusedMark(r.ic); refused != "" && hasDecimal(text, refused) {
		checkDecimals(m, refused, r.first, &s.findings)
	}
	m.Structure = structureOf(&r.opts, m.Type, m.Version)
	r.checkSegments(m)
	r.noteSpelling()
	m.Findings = judge(&r.opts, s.findings.take())
	for i := range m.Findings {
		m.Findings[i].Position = m.Findings[i].Segment - r.first + 1
	}
	if r.keep {
		r.ic.Messages = append(r.ic.Messages, m)
		r.items++
	}
	return m
}

// checkSegments settles what X12's separators mean in each of m's segments, and
// holds them to m's structure.
func (r *Reader) checkSegments(m *segment.Message) {
	var settle func(i int, it *segment.Item)
	if r.d.x12 && r.s.split {
		settle = func(i int, it *segment.Item) { r.settleSeparators(m, i, it) }
	}
	if m.Structure == nil {
		for i := 0; settle != nil && i < len(m.Segments); i++ {
			settle(i, nil)
		}
		return
	}
	for _, f := range r.d.check(m.Segments, m.Structure, &r.opts, settle) {
		f.Segment = r.first + f.Position - 1
		r.s.findings.add(f)
	}
}

// checkEnvelope checks a message's header and trailer, and counts it.
func (r *Reader) checkEnvelope(m *segment.Message) {
	l, trailer := r.d.message, m.Segments[len(m.Segments)-1]
	if trailer.Tag() != l.trailer {
		trailer = segment.Segment{}
	}
	report := func(fault segment.Fault, format string, args ...any) {
		r.s.findings.add(segment.Finding{Kind: segment.KindEnvelope, Text: fmt.Sprintf(format, args...), Tag: l.header, Segment: r.first, Fault: fault})
	}
	if m.Segments[0].Tag() != l.header {
		report(segment.Missing, "%.20q is outside any message: %s is missing", m.Segments[0], l.header)
		if isZero(trailer) {
			return
		}
		m.Reference = trailer.Value(2, 1)
	} else {
		if m.Type == "" {
			report(0, "%s names no message type", l.header)
		}
		if r.group == nil && (r.d.x12 || r.groups > 0) {
			report(segment.Misplaced, "the message is outside any group")
		}
		r.requireReference(l, m.Reference, r.first)
		if m.Reference != "" && !r.references.add(m.Reference) {
			f := r.d.duplicate(m.Reference)
			f.Segment = r.first
			r.s.findings.add(f)
		}
		r.checkTrailer(l, trailer, m.Reference, "segments", len(m.Segments))
	}
	if r.group != nil {
		r.members++
	} else {
		r.loose++
	}
}
