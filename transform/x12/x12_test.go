package x12_test

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/segment"
	"github.com/waybill/waybill/transform/x12"
)

func isa(repetition, version string) string {
	return "ISA*00*          *00*          *ZZ*A              *ZZ*B              *260302*0930*" + repetition + "*" + version + "*000000001*0*T*>~"
}

const gs = "GS*PO*A*B*20260302*0930*1*X*004010~"

func set(typ, number, body string) string {
	return "ST*" + typ + "*" + number + "~" + body + "SE*" + strconv.Itoa(strings.Count(body, "~")+2) + "*" + number + "~"
}

func wrap(header string, sets ...string) string {
	return header + gs + strings.Join(sets, "") + "GE*" + strconv.Itoa(len(sets)) + "*1~IEA*1*000000001~"
}

func one(typ, body string) string { return wrap(isa("U", "00401"), set(typ, "0001", body)) }

func parse(t *testing.T, text string, opts *x12.Options) *x12.Interchange {
	t.Helper()
	interchanges, err := x12.Parse([]byte(text), opts)
	require.NoError(t, err)
	require.Len(t, interchanges, 1)
	return interchanges[0]
}

func must(t *testing.T, tr transform.Transform, text string) string {
	t.Helper()
	m, err := tr.Transform(t.Context(), &saga.Scope{}, saga.Message{Body: []byte(text)})
	require.NoError(t, err)
	return string(m.Body)
}

// rules returns options with one structure, whose items are given in YAML.
func rules(t *testing.T, typ, items string) *x12.Options {
	t.Helper()
	s := segment.Structure{Type: typ}
	require.NoError(t, yaml.Unmarshal([]byte("["+items+"]"), &s.Items))
	return &x12.Options{Structures: []segment.Structure{s}}
}

func envelope() x12.Envelope {
	return x12.Envelope{Sender: x12.Party{ID: "A"}, Receiver: x12.Party{ID: "B"}, Reference: "1", Test: true, Time: time.Date(2026, 3, 2, 9, 30, 0, 0, time.UTC)}
}

func TestRepetitionSeparator(t *testing.T) {
	for header, want := range map[string][][]string{
		isa("U", "00401"): {{"NUT^9"}}, isa("U", "00501"): {{"NUT^9"}}, isa("^", "00401"): {{"NUT^9"}}, isa("^", "00402"): {{"NUT"}, {"9"}},
	} {
		text := wrap(header, set("271", "0001", "EB*1**NUT^9~"))
		opts := rules(t, "271", `{segment: EB, elements: [{}, {}, {type: ID, repeats: 99}]}`)
		assert.Equal(t, want, parse(t, text, opts).Messages[0].Segments[1].Repeats(3), header)
		assert.Equal(t, text, must(t, x12.FromXML(nil), must(t, x12.ToXML(opts), text)))
	}
}

func TestWrappedAtAnyWidth(t *testing.T) {
	text := one("850", "PO1*1*2*EA*5**BP*NUT9~")
	want := must(t, x12.ToXML(nil), text)
	for _, lineBreak := range []string{"\n", "\r\n"} {
		for width := 1; width < len(text); width++ {
			var wrapped strings.Builder
			for i := 0; i < len(text); i += width {
				wrapped.WriteString(text[i:min(i+width, len(text))] + lineBreak)
			}
			assert.Equal(t, want, must(t, x12.ToXML(nil), wrapped.String()), "width %d", width)
		}
	}
}

func TestALineBreakThatWouldJoinWordsIsAFinding(t *testing.T) {
	text := strings.ReplaceAll(one("850", "MSG*Gate 1\r\n2 pallets~"), "~", "~\r\n")
	_, err := x12.ToXML(nil).Transform(t.Context(), nil, saga.Message{Body: []byte(text)})
	assert.ErrorContains(t, err, "a line break stands inside the value")
	assert.ErrorContains(t, err, "MSG01")
}

func TestDelimiters(t *testing.T) {
	for _, d := range [][]string{{"~", "\n"}, {"~", "\r"}, {"~", "…", "*", "¦"}, {"~", "\x85"}, {"~", "\x1c", "*", "\x1d", ">", "\x1f", "^", "\x1e"}, {">", `\`, "*", `"`}} {
		text := strings.NewReplacer(d...).Replace(wrap(isa("^", "00501"), set("850", "0001", "HI*a>b^c~")))
		assert.True(t, x12.Detect([]byte(text)))
		opts := rules(t, "850", `{segment: HI, elements: [{repeats: 2, components: [{}, {}]}]}`)
		assert.Equal(t, [][]string{{"a", "b"}, {"c"}}, parse(t, text, opts).Messages[0].Segments[1].Repeats(1), "%q", d)
		assert.Equal(t, text, must(t, x12.FromXML(nil), must(t, x12.ToXML(opts), text)))
	}
	assert.False(t, x12.Detect([]byte("ISAAC,1\n")))
}

func TestISAWithoutPadding(t *testing.T) {
	text := one("850", "")
	assert.Equal(t, text, must(t, x12.FromXML(nil), must(t, x12.ToXML(nil), strings.ReplaceAll(text, " ", ""))))
}

func TestBinaryData(t *testing.T) {
	text := strings.Replace(one("275", "BIN*6*DATA~"), "DATA", "~*\n\x00\xff>", 1)
	xml := must(t, x12.ToXML(nil), text)
	assert.Contains(t, xml, "<BIN02.1>fioKAP8+</BIN02.1>")
	assert.Equal(t, text, must(t, x12.FromXML(nil), xml))
	assert.ErrorContains(t, parse(t, one("275", "BIN*2*DATA~"), nil).Messages[0].Err(), "does not end after its length")
}

func TestEncoding(t *testing.T) {
	text := one("850", "N1*BY*M\xfcller~")
	assert.ErrorContains(t, parse(t, text, nil).Messages[0].Err(), "FC are outside the character set UTF-8")
	assert.Equal(t, "Müller", parse(t, text, &x12.Options{Encoding: "windows-1252"}).Messages[0].Segments[1].Value(2, 1))
}

func TestTA1ThatRejectsIsNeverMissed(t *testing.T) {
	const cause = `the partner rejects the interchange "000000017" with the note code "025"`
	header := isa("U", "00401")
	assert.Empty(t, parse(t, header+"TA1*000000017*260302*0930*A*000~IEA*0*000000001~", nil).Findings)

	header += "TA1*000000017*260302*0930*R*025~"
	text := wrap(header, set("850", "0001", "BEG~"))
	ic := parse(t, text, nil)
	require.Len(t, ic.Findings, 1)
	assert.Equal(t, cause, ic.Findings[0].Text)
	assert.NoError(t, ic.Messages[0].Err(), "it is about another interchange")
	assert.Equal(t, text, must(t, x12.FromXML(nil), must(t, x12.ToXML(nil), text)))

	r := x12.NewReader(strings.NewReader(header+"IEA*0*000000001~"+one("850", "BEG~")), nil)
	_, err := r.Next()
	assert.ErrorContains(t, err, cause)
	m, err := r.Next()
	require.NoError(t, err)
	assert.NoError(t, m.Err())
}

func TestHierarchy(t *testing.T) {
	opts := &x12.Options{Structures: x12.Structures()}
	text := one("856", "BSN~HL*1**S~N1~N3~HL*2*1*O~HL*3*2*I~LIN~HL*4*1*O~CTT~")
	xml := must(t, x12.ToXML(opts), text)
	var outline []string
	for line := range strings.Lines(xml[strings.Index(xml, "<BSN"):strings.Index(xml, "<SE>")]) {
		name, _, _ := strings.Cut(strings.TrimLeft(line, " <"), ">")
		outline = append(outline, name)
	}
	assert.Equal(t, "BSN HLLoop HL N1Loop N1 N3 /N1Loop HLLoop HL HLLoop HL LIN /HLLoop /HLLoop HLLoop HL /HLLoop /HLLoop CTT ", strings.Join(outline, " "))
	assert.Equal(t, text, must(t, x12.FromXML(opts), xml))

	assert.ErrorContains(t, parse(t, one("856", "BSN~HL*1*7~"), opts).Messages[0].Err(), `names the parent "7"`)
	assert.ErrorContains(t, parse(t, one("856", "BSN~HL*1~HL*1~"), opts).Messages[0].Err(), "occurs twice")

	deep := "BSN~"
	for i := range 1001 {
		deep += "HL*" + strconv.Itoa(i+1) + "*" + strconv.Itoa(i) + "~"
	}
	_, err := x12.MessageXML(parse(t, one("856", deep), opts).Messages[0])
	assert.ErrorIs(t, err, saga.ErrLimit)
}

func TestWrite(t *testing.T) {
	order := func(s segment.Segment) *x12.Message {
		return &x12.Message{Segments: []segment.Segment{segment.New("ST", []string{"850"}), s}}
	}
	n1 := segment.New("N1", []string{"BY"}, nil)
	out, err := x12.Write(envelope(), []*x12.Message{order(n1), order(n1)}, nil)
	require.NoError(t, err)
	assert.Equal(t, wrap(isa("U", "00401"), set("850", "0001", "N1*BY~"), set("850", "0002", "N1*BY~")), string(out))

	for _, value := range []string{"20*30", "a~b", "a>b", "a\nb"} {
		_, err := x12.Write(envelope(), []*x12.Message{order(n1.With(2, []string{value}))}, nil)
		assert.ErrorContains(t, err, "segment 2, N102.1")
	}
	out, err = x12.Write(envelope(), []*x12.Message{order(n1.With(2, []string{"20*30"}))}, &x12.Options{Delimiters: segment.Delimiters{Element: "|"}})
	require.NoError(t, err)
	assert.Contains(t, string(out), "N1|BY|20*30~")

	for cause, change := range map[string]func(*x12.Envelope){
		"ISA06": func(e *x12.Envelope) { e.Sender.ID = "0123456789012345" }, "ISA08": func(e *x12.Envelope) { e.Receiver.ID = "" },
		"9 digits": func(e *x12.Envelope) { e.Reference = "1234567890" }, "version": func(e *x12.Envelope) { e.Version = "4010" },
	} {
		env := envelope()
		change(&env)
		_, err := x12.Write(env, []*x12.Message{order(n1)}, nil)
		assert.ErrorContains(t, err, cause)
	}
	_, err = x12.Write(envelope(), []*x12.Message{order(n1), {Segments: []segment.Segment{segment.New("ST", []string{"810"})}}}, nil)
	assert.ErrorContains(t, err, "cannot share a group")
}

func TestAcknowledge(t *testing.T) {
	good, header := "BEG~PO1~", isa("U", "00401")
	for text, want := range map[string]string{
		one("850", good): "AK2*850*0001~AK5*A~AK9*A*1*1*1~",
		wrap(header, set("850", "0001", good), "ST*850*0002~"+good+"SE*9*0003~", set("850", "0003", "PO1*\xff~"), "ST*850*0004~"+good): "AK2*850*0001~AK5*A~" +
			"AK2*850*0002~AK5*R*4*3~AK2*850*0003~AK3*BEG*2**3~AK3*PO1*2**8~AK4*1**6~AK5*R*5~AK2*850*0004~AK5*R*2~AK9*P*4*4*1~",
		strings.Replace(one("850", good), "GE*1", "GE*2", 1):   "AK9*R*2*1*0*5~",
		strings.Replace(one("850", good), "IEA*1", "IEA*2", 1): "AK9*R*1*1*0~",
	} {
		ic := parse(t, text, &x12.Options{Structures: x12.Structures()})
		out, err := x12.Acknowledge(ic, x12.Envelope{Reference: "5", Time: envelope().Time}, nil)
		require.NoError(t, err)
		assert.Contains(t, string(out), "*T*>~GS*FA*B*A*20260302*0930*5*X*004010~ST*997*0001~AK1*PO*1~"+want+"SE*")

		answer := parse(t, string(out), nil)
		ack, err := x12.ReadAck(answer.Messages[0])
		require.NoError(t, err)
		assert.Equal(t, ic.Sender, ack.Sender)
		for _, m := range ic.Messages {
			assert.Equal(t, m.Err() == nil, ack.For("1", m.Reference).Status == x12.Accepted)
		}
		again, err := x12.Acknowledge(answer, envelope(), nil)
		require.NoError(t, err)
		assert.Nil(t, again, "a 997 is not answered")
	}
}

func TestImpliedVerdicts(t *testing.T) {
	for body, want := range map[string]segment.Status{
		"AK9*A*2*2*2~": x12.Accepted, "AK9*R*2*2*0*1~": x12.Rejected, "AK9*P*2*2*1~": x12.Received,
		"AK2*850*0002~AK5*R*5~AK9*P*2*2*1~": x12.Accepted, "AK2*850*0002~AK5*R*5~AK9*P*3*3*1~": x12.Received,
		"AK2*850*0001~IK5*E*5~AK9*E*1*1*1~": x12.Accepted, "AK2*850*0001~AK5*A~AK9*R*1*1*0*5~": x12.Rejected,
	} {
		ack, err := x12.ReadAck(parse(t, one("997", "AK1*PO*7~"+body), nil).Messages[0])
		require.NoError(t, err)
		assert.Equal(t, want, ack.For("", "0001").Status, body)
	}
	_, err := x12.ReadAck(parse(t, one("997", "AK1*PO*7~"), nil).Messages[0])
	assert.True(t, errors.Is(err, saga.ErrInvalid))
}

func TestAFaultIsNotHiddenByAnAnswerOrByNewTrailers(t *testing.T) {
	m, err := x12.NewReader(strings.NewReader(isa("U", "00401")+gs+"ST*850*0001~BEG~"), nil).Next()
	require.NoError(t, err)
	_, err = x12.Acknowledge(m.Interchange, envelope(), nil)
	assert.ErrorContains(t, err, "from Parse")
	_, err = x12.Write(envelope(), []*x12.Message{m}, nil)
	assert.ErrorContains(t, err, "cut short")
}
