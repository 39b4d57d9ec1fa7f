package edifact

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/transform/internal/edicodec"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/segment"
)

// Actions (data element 0083). Each also holds for the levels below, but an
// acknowledged level's members can still be rejected one by one.
const (
	actionRejected     = "4"
	actionAcknowledged = "7"
)

// IsAck reports whether m is a CONTRL.
func IsAck(m *Message) bool { return m.Type == "CONTRL" }

// Acknowledge returns an interchange with a CONTRL that answers ic, which comes
// from [Parse]. It accepts each message whose Err is nil and rejects the others.
// It returns nil if ic holds only CONTRL messages, which are never answered.
//
// The envelope needs a Reference and a Time. Its parties, character set and
// version default to those of ic, as do its routing addresses, password and
// application reference. The answer is a test if and only if ic is one.
func Acknowledge(ic *Interchange, env Envelope, opts *Options) ([]byte, error) {
	if err := edicodec.Answerable(ic); err != nil {
		return nil, err
	}
	if len(ic.Messages) > 0 && !slices.ContainsFunc(ic.Messages, func(m *Message) bool { return !IsAck(m) }) {
		return nil, nil
	}
	echo := func(element int) []string { return edicodec.Echo(ic.Header, element, ic.Findings) }
	party := func(element int) Party {
		p := append(echo(element), "")
		return Party{ID: p[0], Qualifier: p[1]}
	}
	version, _ := strconv.Atoi(ic.Header.Value(1, 2))
	env.Sender, env.Receiver = cmp.Or(env.Sender, party(3)), cmp.Or(env.Receiver, party(2))
	env.Charset, env.Version = cmp.Or(env.Charset, echo(1)[0]), cmp.Or(env.Version, min(version, 4), 3)
	component := func(element, position int) string { return append(echo(element), "", "", "")[position-1] }
	var senderSub, receiverSub string
	if env.SenderRouting == "" {
		env.SenderRouting, senderSub = component(3, 3), component(3, 4)
	}
	if env.ReceiverRouting == "" {
		env.ReceiverRouting, receiverSub = component(2, 3), component(2, 4)
	}
	if env.Password == "" {
		env.Password, env.PasswordQualifier = component(6, 1), component(6, 2)
	}
	env.Application = cmp.Or(env.Application, component(7, 1))
	env.Test = ic.Test
	env.AckRequested = false
	env.Groups = false

	id := []string{"CONTRL", "D", "3", "UN"}
	if env.Version >= 4 {
		id = []string{"CONTRL", "4", "1", "UN"}
	} else if env.Version < 3 {
		id = []string{"CONTRL", "2", "2", "UN"}
	}
	uci, accepted := respond("UCI", ic.Findings, echo(5), echo(2), echo(3))
	if accepted && slices.ContainsFunc(ic.Messages, isStray) {
		uci = uci.With(5, []string{"33"})
	}
	segments := []segment.Segment{segment.New("UNH", nil, id), uci}
	if accepted {
		members := edicodec.ByGroup(ic)
		segments = appendMessages(segments, members[nil])
		for _, g := range ic.Groups {
			ucf, accepted := respond("UCF", g.Findings, edicodec.Echo(g.Header, 5, g.Findings), edicodec.Echo(g.Header, 2, g.Findings), edicodec.Echo(g.Header, 3, g.Findings))
			segments = append(segments, ucf)
			if accepted {
				segments = appendMessages(segments, members[g])
			}
		}
	}
	return write(env, senderSub, receiverSub, []*Message{{Segments: segments}}, edicodec.AnswerOptions(opts))
}

// isStray reports whether m is segments outside any message, with no reference
// by which they could be rejected.
func isStray(m *Message) bool { return m.Type == "" && m.Reference == "" }

// respond returns a UCI, UCF or UCM: the subject's identity, the action, and
// the first error that belongs to this level.
func respond(tag string, findings []segment.Finding, identity ...[]string) (s segment.Segment, accepted bool) {
	f, rejected := edicodec.FirstFatal(findings)
	if !rejected {
		return segment.New(tag, append(identity, []string{actionAcknowledged})...), true
	}
	elements := append(identity, []string{actionRejected})
	if !inBody(f) {
		elements = append(elements, []string{errorCode(f)}, []string{f.Tag})
	}
	if !inBody(f) && f.Kind.IsElement() {
		elements = append(elements, elementPosition(f))
	}
	return segment.New(tag, elements...), false
}

// inBody reports whether f concerns a message's own segments, which UCS reports.
func inBody(f segment.Finding) bool {
	return f.Position > 0 && f.Kind != segment.KindEnvelope && f.Tag != "UNH" && (f.Tag != "UNT" || f.Kind == segment.KindStructure)
}

func appendMessages(segments []segment.Segment, messages []*Message) []segment.Segment {
	for _, m := range messages {
		if isStray(m) || IsAck(m) {
			continue
		}
		unh := m.Segments[0]
		if unh.Tag() != "UNH" {
			unh = segment.Simple("UNT", m.Reference)
		}
		ucm, _ := respond("UCM", m.Findings, edicodec.Echo(unh, 1, m.Findings), edicodec.Echo(unh, 2, m.Findings))
		segments = appendErrors(append(segments, ucm), m.Findings)
	}
	return segments
}

// appendErrors appends a UCS for each fault of a whole segment, and one with
// UCDs for the faults in a segment's elements.
func appendErrors(segments []segment.Segment, findings []segment.Finding) []segment.Segment {
	const mostUCS = 999
	notes := edicodec.Notes(findings, inBody)
	for _, note := range notes[:min(len(notes), mostUCS)] {
		first := note[0]
		if first.Element == 0 {
			if first.Fault == segment.Missing {
				first.Position-- // UCS names the last segment before the gap.
			}
			segments = append(segments, segment.Simple("UCS", strconv.Itoa(first.Position), errorCode(first)))
			continue
		}
		segments = append(segments, segment.Simple("UCS", strconv.Itoa(first.Position)))
		for _, f := range note {
			segments = append(segments, segment.New("UCD", []string{errorCode(f)}, elementPosition(f)))
		}
	}
	return segments
}

// elementPosition returns S011, which counts the tag as the first element.
func elementPosition(f segment.Finding) []string {
	return []string{strconv.Itoa(f.Element + 1), edicodec.Optional(f.Component), edicodec.Optional(f.Repeat)}
}

// errorCode returns the syntax error (data element 0085) for a finding.
func errorCode(f segment.Finding) string {
	switch fault := f.Fault; {
	case f.Kind == segment.KindCount:
		return "29"
	case f.Kind == segment.KindReference:
		return "28"
	case f.Kind == segment.KindDuplicate:
		return "26"
	case f.Kind == segment.KindCharset, f.Kind == segment.KindEncoding, f.Kind == segment.KindLineBreak:
		return "21"
	case fault == segment.BadCharacter:
		return "37"
	case fault == segment.TooLong:
		return "39"
	case fault == segment.TooShort:
		return "40"
	case fault == segment.TooManyElements, fault == segment.TooManyComponents:
		return "16"
	case f.Kind == segment.KindType, f.Kind == segment.KindCode:
		return "12"
	case f.Kind == segment.KindDecimal, f.Kind == segment.KindSyntax && f.Element > 0:
		return "12"
	case f.Kind == segment.KindRejected:
		return "18"
	case f.Kind == segment.KindEnvelope && fault == segment.Misplaced:
		return "30"
	case f.Kind == segment.KindEnvelope, fault == segment.Missing:
		return "13"
	case fault == segment.TooManySegments, fault == segment.TooManyRepeats:
		return "35"
	case fault == segment.TooManyGroups:
		return "36"
	}
	return "15"
}

func errorText(code string) string {
	return cmp.Or(map[string]string{
		"2": "the syntax version or level is not supported", "7": "the interchange is for another recipient",
		"12": "a value is invalid", "13": "a required part is missing", "14": "a value is not supported at its place",
		"15": "a segment or element is not supported at its place", "16": "there are too many elements or components",
		"17": "there is no agreement", "18": "the error is unspecified", "19": "the decimal notation is invalid",
		"21": "a character is invalid", "23": "the sender is unknown", "24": "it is too old",
		"25": "the test indicator is not supported", "26": "it is a duplicate", "28": "the references do not match",
		"29": "the control count is wrong", "30": "groups and messages are mixed", "32": "the envelope is empty",
		"33": "segments lie outside any message", "35": "a segment or element repeats too often",
		"36": "a group repeats too often", "37": "a character is of the wrong type",
		"39": "an element is too long", "40": "an element is too short",
	}[code], "syntax error "+code)
}

// ReadAck reads a CONTRL. A spoiled message gives its Err.
func ReadAck(m *Message) (*Ack, error) {
	if err := m.Err(); err != nil {
		return nil, err
	}
	if !IsAck(m) || len(m.Segments) < 2 || m.Segments[1].Tag() != "UCI" {
		return nil, edicodec.Invalid("the message is not a CONTRL that starts with UCI")
	}
	uci := m.Segments[1]
	ack := &Ack{
		Reference: uci.Value(1, 1),
		Sender:    Party{ID: uci.Value(2, 1), Qualifier: uci.Value(2, 2)}, Receiver: Party{ID: uci.Value(3, 1), Qualifier: uci.Value(3, 2)},
	}
	ack.Test = m.Interchange != nil && m.Interchange.Test
	v := &ack.Overall
	var group, position string
	note := func(code, location string) {
		if code != "" {
			v.Reasons = append(v.Reasons, saga.Finding{ID: code, Text: errorText(code), Location: location})
		}
	}
	for _, s := range m.Segments {
		action := 0
		switch s.Tag() {
		case "UCI":
			v, action = &ack.Overall, 4
		case "UCF":
			group = s.Value(1, 1)
			ack.Groups = append(ack.Groups, segment.Verdict{Group: group})
			v, action = &ack.Groups[len(ack.Groups)-1], 4
		case "UCM":
			ack.Messages = append(ack.Messages, segment.Verdict{Group: group, Reference: s.Value(1, 1), Type: s.Value(2, 1)})
			v, action = &ack.Messages[len(ack.Messages)-1], 3
		case "UCS":
			position = "position " + s.Value(1, 1)
			note(s.Value(2, 1), position)
		case "UCD":
			element, _ := strconv.Atoi(s.Value(2, 1))
			note(s.Value(1, 1), position+", element "+strings.TrimSuffix(strconv.Itoa(max(element-1, 0))+"."+s.Value(2, 2), "."))
		case "FTX": // Not in the standard, but some national profiles explain themselves in it.
			if text := s.Repeats(4); text != nil {
				v.Reasons = append(v.Reasons, saga.Finding{Text: strings.Join(text[0], "")})
			}
		}
		if action == 0 {
			continue
		}
		switch code := s.Value(action, 1); code {
		case "1", "2", "3", actionAcknowledged:
			v.Status = Accepted
		case actionRejected, "6":
			v.Status = Rejected
		case "5", "8":
			v.Status = Received
		default:
			return nil, edicodec.Invalid("%s has the unknown action %q", s.Tag(), code)
		}
		note(s.Value(action+1, 1), s.Value(action+2, 1))
	}
	return ack, nil
}
