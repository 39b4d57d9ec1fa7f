package edifact_test

import (
	"encoding/json"
	"errors"
	"io"
	"math"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/internal/testkit/corpus"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
	"github.com/waybill/waybill/transform/edifact"
	"github.com/waybill/waybill/transform/segment"
)

const unb = "UNB+UNOC:3+A+B+260302:0930+1'"

// message wraps segments in a right UNH and UNT.
func message(ref string, body ...string) string {
	return "UNH+" + ref + "+ORDERS:D:96A:UN'" + strings.Join(body, "") + "UNT+" + strconv.Itoa(len(body)+2) + "+" + ref + "'"
}

// one returns an interchange with one message. The syntax is such as "UNOC:3".
func one(una, syntax string, body ...string) string {
	return una + "UNB+" + syntax + "+A+B+260302:0930+1'" + message("1", body...) + "UNZ+1+1'"
}

func parse(t *testing.T, text string, opts *edifact.Options) *edifact.Interchange {
	t.Helper()
	interchanges, err := edifact.Parse([]byte(text), opts)
	require.NoError(t, err)
	require.Len(t, interchanges, 1)
	return interchanges[0]
}

func apply(t *testing.T, tr transform.Transform, text string) (string, error) {
	m, err := tr.Transform(t.Context(), &saga.Scope{}, saga.Message{Body: []byte(text)})
	return string(m.Body), err
}

func must(t *testing.T, tr transform.Transform, text string) string {
	t.Helper()
	out, err := apply(t, tr, text)
	require.NoError(t, err)
	return out
}

func TestValues(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want [][]string
	}{
		"released release before the terminator": {one("", "UNOA:3", "FTX+AAI+++WHY??'", "FTX+AAI+++A???'B'"), [][]string{{"WHY?"}}},
		"released release and terminator":        {one("", "UNOA:3", "FTX+AAI+++A???'B'"), [][]string{{"A?'B"}}},
		"needless release":                       {one("", "UNOB:3", "COM++++ann?@example.org:EM'"), [][]string{{"ann@example.org", "EM"}}},
		"line break inside":                      {one("", "UNOA:3", "FTX+AAI+++ONE\n:TWO'"), [][]string{{"ONE", "TWO"}}},
		"line break after release":               {one("", "UNOA:3", "FTX+AAI+++1?\r\n+1'"), [][]string{{"1+1"}}},
		"line break inside a character":          {one("", "UNOW:4", "FTX+AAI+++\xc3\n\xbc'"), [][]string{{"ü"}}},
		"asterisk in version 3":                  {one("UNA:+.?*'", "UNOC:3", "FTX+AAI+++20*30'"), [][]string{{"20*30"}}},
		"asterisk in version 4":                  {one("UNA:+.?*'", "UNOC:4", "FTX+AAI+++20*30'"), [][]string{{"20"}, {"30"}}},
		"version 4 without UNA":                  {one("", "UNOC:4", "FTX+AAI+++20*30'"), [][]string{{"20"}, {"30"}}},
		"version 4 without repetition":           {one("UNA:+.? '", "UNOC:4", "FTX+AAI+++2 0*30'"), [][]string{{"2 0*30"}}},
		"no release character":                   {one("UNA:+.  '", "UNOC:3", "FTX+AAI+++a b?'"), [][]string{{"a b?"}}},
		"Latin-1":                                {one("", "UNOC:3", "NAD+BY+++M\xfcller \xff\xfe\xfd'"), [][]string{{"Müller ÿþý"}}},
		"Latin-2":                                {one("", "UNOD:3", "NAD+BY+++\xa3\xf3d\xbc'"), [][]string{{"Łódź"}}},
		"Latin-1 that is valid UTF-8":            {one("", "UNOC:3", "IMD++++NESCAF\xc9\xae Fu\xdf\xbb caf\xe9\xa0\xbb'"), [][]string{{"NESCAFÉ® Fuß» café\u00a0»"}}},
		"Latin-2 that is valid UTF-8":            {one("", "UNOD:3", "NAD++++SP\xd3\xa3KA CZ\xca\xa6\xc6'"), [][]string{{"SPÓŁKA CZĘŚĆ"}}},
		"Cyrillic that is valid UTF-8":           {one("", "UNOE:3", "NAD++++\xc2\xb8\xc5\xbe'"), [][]string{{"ТИХО"}}},
		"Cyrillic":                               {one("", "UNOE:3", "NAD+BY+++\xbc\xd8\xe0'"), [][]string{{"Мир"}}},
		"mark, indentation and padding":          {"\uFEFF\r\n" + one("", "UNOC:3", "\r\n\t FTX++++ e '") + "  \x00\x1a", [][]string{{" e "}}},
		"level B separators":                     {strings.NewReplacer("+", "\x1d", ":", "\x1f", "'", "\x1c").Replace(one("", "UNOB:1", "FTX++++a?:b'")), [][]string{{"a?", "b"}}},
		"line feed as terminator":                {strings.ReplaceAll(one("UNA:+.? '", "UNOC:3", "FTX++++a'"), "'", "\r\n"), [][]string{{"a"}}},
	} {
		t.Run(name, func(t *testing.T) {
			assert.True(t, edifact.Detect([]byte(c.text)))
			back := must(t, edifact.FromXML(nil), must(t, edifact.ToXML(nil), c.text))
			for _, text := range []string{c.text, back} {
				ic := parse(t, text, nil)
				assert.Empty(t, ic.AllFindings())
				assert.Equal(t, c.want, ic.Messages[0].Segments[1].Repeats(4))
			}
		})
	}
}

func TestWrappedAtAnyWidth(t *testing.T) {
	text := one("UNA:+.? '", "UNOC:3", "FTX+AAI+++M\xfcller?'s'", "UNS+S'")
	want := must(t, edifact.ToXML(nil), text)
	for width := 1; width < len(text); width++ {
		var wrapped strings.Builder
		for i := 0; i < len(text); i += width {
			wrapped.WriteString(text[i:min(i+width, len(text))] + "\r\n")
		}
		assert.Equal(t, want, must(t, edifact.ToXML(nil), wrapped.String()), "width %d", width)
	}
}

func TestDecimalMark(t *testing.T) {
	for _, c := range []struct{ una, syntax, refused string }{
		{"", "UNOC:3", ""}, {"UNA:+.?*'", "UNOC:4", ""}, {"UNA:+.? '", "UNOC:3", "12,50"}, {"UNA:+,? '", "UNOC:3", "12.50"},
	} {
		for _, number := range []string{"12,50", "12.50"} {
			text := one(c.una, c.syntax, "MOA+77:"+number+"'", "FTX+1,5+1.5'")
			xml, err := apply(t, edifact.ToXML(nil), text)
			if number == c.refused {
				assert.ErrorContains(t, err, "decimal mark")
				continue
			}
			require.NoError(t, err)
			assert.Contains(t, xml, "<MOA01.2>12.50</MOA01.2>")
			assert.Contains(t, xml, "<FTX01.1>1,5</FTX01.1>")
			if c.refused != "" {
				assert.Equal(t, text, must(t, edifact.FromXML(nil), xml))
			}
		}
	}
}

func TestCharacterSets(t *testing.T) {
	for _, c := range []struct {
		syntax, value  string
		kind           edifact.Kind
		encoding, want string
	}{
		{"UNOA:3", "\xfc", segment.KindEncoding, "ISO-8859-1", "ü"},
		{"UNOA:3", "ü", edifact.KindCharset, "UTF-8", "ü"},
		{"UNOW:4", "\xfc", segment.KindEncoding, "latin1", "ü"},
		{"UNOC:3", "\x80", segment.KindEncoding, "windows-1252", "€"},
		{"UNOF:3", "\xff", segment.KindEncoding, "windows-1251", "я"},
		{"UNOC:3", "ü", edifact.KindCharset, "UTF-8", "ü"},
		{"UNOC:3", "Ü", edifact.KindCharset, "UTF-8", "Ü"},
		{"UNOC:3", "ż", edifact.KindCharset, "UTF-8", "ż"},
		{"UNOC:3", "\uFFFD", edifact.KindCharset, "UTF-8", "\uFFFD"},
		{"UNOC:3", "да", edifact.KindCharset, "UTF-8", "да"},
		{"UNOD:3", "ó", edifact.KindCharset, "UTF-8", "ó"},
		{"UNOE:3", "да", edifact.KindCharset, "UTF-8", "да"},
	} {
		text := one("", c.syntax, "NAD+BY+:"+c.value+"'")
		findings := parse(t, text, nil).Messages[0].Findings
		require.Len(t, findings, 1, c)
		assert.Equal(t, c.kind, findings[0].Kind)
		assert.Contains(t, findings[0].Text, c.syntax[:4])
		assert.Equal(t, "segment 3, NAD02.2", findings[0].Saga().Location)

		xml := must(t, edifact.ToXML(&edifact.Options{Encoding: c.encoding}), text)
		assert.Contains(t, xml, ">"+c.want+"<")
		assert.Equal(t, text, must(t, edifact.FromXML(nil), xml))
	}
}

func TestUTF8UnderLatin1IsNamedAndNeverGuessed(t *testing.T) {
	text := one("", "UNOC:3", "NAD+BY+Müller'")
	_, err := apply(t, edifact.ToXML(nil), text)
	assert.ErrorContains(t, err, `"ü" is in UTF-8, but the character set is UNOC`)
	xml := must(t, edifact.ToXML(&edifact.Options{Tolerate: []edifact.Kind{edifact.KindCharset}}), text)
	assert.Contains(t, xml, "Müller")
	assert.Equal(t, text, must(t, edifact.FromXML(nil), xml))
}

func TestStrict(t *testing.T) {
	strict := &edifact.Options{Strict: true}
	for _, syntax := range []string{"UNOA:3", "UNOB:3"} {
		text := one("", syntax, "COM+A@B'")
		assert.ErrorContains(t, parse(t, text, strict).Messages[0].Err(), "'@' is outside the character set "+syntax[:4])
		_, err := apply(t, edifact.FromXML(strict), must(t, edifact.ToXML(nil), text))
		assert.ErrorContains(t, err, "COM01.1")
	}
	assert.NoError(t, parse(t, one("", "UNOA:3", `FTX+AZ09 .,-()/=!"%&*;<>?+?:???''`), strict).Messages[0].Err())
	assert.ErrorContains(t, parse(t, one("", "UNOB:3", "COM+ann?@example.org:EM'"), strict).Messages[0].Err(), "release character")
	lower := one("", "UNOA:3", "FTX+abc'")
	assert.ErrorContains(t, parse(t, lower, strict).Messages[0].Err(), "'a' is outside the character set UNOA")
	_, err := apply(t, edifact.FromXML(strict), must(t, edifact.ToXML(nil), lower))
	assert.ErrorContains(t, err, "FTX01.1")
}

func TestAFaultSpoilsOnlyItsMessage(t *testing.T) {
	for bad, want := range map[string]segment.Finding{
		"UNH+2+X'BGM'UNT+7+2'":      {Kind: edifact.KindCount, Tag: "UNT", Segment: 6, Position: 3, Element: 1, Expected: "3", Found: "7"},
		"UNH+2+X'BGM'UNT+3+9'":      {Kind: edifact.KindReference, Tag: "UNT", Segment: 6, Position: 3, Element: 2, Expected: "2", Found: "9"},
		"UNH+2+X'BGM'":              {Kind: edifact.KindEnvelope, Tag: "UNT", Segment: 5, Position: 2, Expected: "UNT"},
		"BGM'UNT+3+2'":              {Kind: edifact.KindEnvelope, Tag: "UNH", Segment: 4, Position: 1},
		"UNH+2+X'FTX+O'Ma'UNT+4+2'": {Kind: segment.KindSyntax, Segment: 6, Position: 3},
		"UNH+2+X'FTX+\x01'UNT+3+2'": {Kind: segment.KindEncoding, Tag: "FTX", Segment: 5, Position: 2, Element: 1},
	} {
		text := unb + message("1") + bad + message("3") + "UNZ+3+1'"
		messages := parse(t, text, nil).Messages
		require.Len(t, messages, 3, bad)
		assert.NoError(t, errors.Join(messages[0].Err(), messages[2].Err()), bad)
		require.ErrorIs(t, messages[1].Err(), saga.ErrInvalid)
		_, err := edifact.MessageXML(messages[1])
		assert.Equal(t, messages[1].Err(), err)
		f := messages[1].Findings[0]
		assert.Equal(t, want, segment.Finding{Kind: f.Kind, Tag: f.Tag, Segment: f.Segment, Position: f.Position, Element: f.Element, Expected: f.Expected, Found: f.Found})

		tolerant := parse(t, text, &edifact.Options{Tolerate: []edifact.Kind{edifact.KindCount, edifact.KindReference}}).Messages[1]
		assert.Equal(t, want.Kind == edifact.KindCount || want.Kind == edifact.KindReference, tolerant.Err() == nil, bad)
		assert.NotEmpty(t, tolerant.Findings)
	}
}

func TestAnEnvelopeSpoilsOnlyItsContents(t *testing.T) {
	group := func(ref, une string) string { return "UNG+ORDERS+A+B+260302:0930+" + ref + "'" + message(ref) + une }
	text := unb + group("1", "UNE+2+1'") + group("2", "") + group("3", "UNE+1+3'") + "UNZ+3+1'" +
		unb + message("4") + one("UNA:+,? '", "UNOC:3")
	interchanges, err := edifact.Parse([]byte(text+"junk"), nil)
	require.ErrorIs(t, err, saga.ErrMalformed)
	var spoiled []bool
	for _, ic := range interchanges {
		for _, m := range ic.Messages {
			spoiled = append(spoiled, m.Err() != nil)
		}
	}
	assert.Equal(t, []bool{true, true, false, true, false}, spoiled)
	assert.Equal(t, unb+message("4"), string(interchanges[1].Raw))
	assert.Equal(t, unb+group("3", "UNE+1+3'")+"UNZ+1+1'", string(interchanges[0].Messages[2].Alone()))

	var events []string
	for r := edifact.NewReader(strings.NewReader(text), nil); ; {
		m, err := r.Next()
		if errors.Is(err, io.EOF) {
			break
		}
		if findings, ok := errors.AsType[*saga.FindingsError](err); ok {
			events = append(events, findings.Findings[0].ID)
			continue
		}
		require.NoError(t, err)
		events = append(events, m.Reference)
	}
	assert.Equal(t, []string{"1", "count", "2", "envelope", "3", "4", "envelope", "1"}, events)
}

func TestAFileCutShortIsNeverAccepted(t *testing.T) {
	text := "UNA:+.? 'UNB+UNOC:3+A+B+260302:0930+123'" + message("1", "BGM+220'") + "UNZ+1+123'"
	for n := range len(text) - 1 {
		_, err := apply(t, edifact.ToXML(nil), text[:n])
		assert.True(t, saga.IsPermanent(err), "%q: %v", text[:n], err)

		r := edifact.NewReader(io.MultiReader(strings.NewReader(text[:n]), iotest.ErrReader(io.ErrUnexpectedEOF)), nil)
		for err = nil; err == nil; {
			_, err = r.Next()
		}
		assert.ErrorIs(t, err, io.ErrUnexpectedEOF, "%q", text[:n])
	}
}

type endless byte

func (e endless) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = byte(e)
	}
	return len(p), nil
}

func TestLimits(t *testing.T) {
	text := unb + message("1") + message("2") + "UNZ+2+1'"
	for name, limits := range map[string]saga.Limits{"MessageBytes": {MessageBytes: 60}, "Items": {Items: 1}, "Depth": {Depth: 5}} {
		_, err := edifact.ToXML(nil).Transform(t.Context(), &saga.Scope{Limits: limits}, saga.Message{Body: []byte(text)})
		assert.ErrorIs(t, err, saga.ErrLimit)
		assert.ErrorContains(t, err, name)
	}
	for _, b := range []endless{'A', '\n', '\'', 0xfc, '?', 1} {
		in := io.MultiReader(strings.NewReader(unb+"UNH+1+X'FTX+"), b)
		_, err := edifact.NewReader(in, &edifact.Options{Limits: saga.Limits{MessageBytes: 200_000}}).Next()
		assert.ErrorIs(t, err, saga.ErrLimit, b)
	}
}

func TestTheXMLIsBoundedToo(t *testing.T) {
	text := one("", "UNOC:4", "FTX+1:2:3+***4'")
	size := len(must(t, edifact.ToXML(nil), text))
	must(t, edifact.ToXML(&edifact.Options{Limits: saga.Limits{MessageBytes: size}}), text)
	must(t, edifact.ToXML(&edifact.Options{Limits: saga.Limits{MessageBytes: math.MaxInt}}), text)
	for limit := len(text); limit < size; limit++ {
		_, err := apply(t, edifact.ToXML(&edifact.Options{Limits: saga.Limits{MessageBytes: limit}}), text)
		require.ErrorIs(t, err, saga.ErrLimit)
		require.ErrorContains(t, err, "the XML is over the limit")
	}
}

func TestBadOptions(t *testing.T) {
	opts := &edifact.Options{
		Encoding: "UTF-16", Tolerate: []edifact.Kind{segment.KindEncoding}, LineBreak: "crlf",
		Delimiters: segment.Delimiters{Element: "|", Component: "|"},
		Structures: []segment.Structure{{Type: "X", Items: []segment.Item{{Group: "SG1"}}}},
	}
	_, err := edifact.Parse([]byte(one("", "UNOC:3")), opts)
	for _, cause := range []string{"UTF-16", `tolerate "encoding"`, "crlf", "both the element and the component", "SG1 must start"} {
		assert.ErrorContains(t, err, cause)
		assert.ErrorContains(t, edifact.FromXML(opts).(transform.Validator).Validate(), cause)
	}
}

func TestStructureFindings(t *testing.T) {
	opts := &edifact.Options{Structures: edifact.Structures()}
	for body, want := range map[string][]string{
		"BGM DTM NAD RFF DTM NAD LIN QTY LIN UNS MOA": nil,
		"DTM UNS":                             {"2 BGM is missing before DTM"},
		"BGM DTM LIN":                         {"5 UNS is missing before UNT"},
		"BGM BGM DTM UNS":                     {"3 BGM occurs more than 1 times"},
		"BGM DTM ZZZ UNS":                     {"4 ZZZ is not allowed at this place"},
		"BGM DTM CNT NAD LIN QTY UNS":         {"4 CNT is not allowed at this place"},
		"BGM DTM CUX CUX CUX CUX CUX CUX UNS": {"9 SG7 occurs more than 5 times"},
	} {
		text := one("", "UNOC:3", strings.Fields(strings.ReplaceAll(body+" ", " ", "' "))...)
		var got []string
		for _, f := range parse(t, text, opts).Messages[0].Findings {
			got = append(got, strconv.Itoa(f.Position)+" "+f.Text)
		}
		assert.Equal(t, want, got, body)

		// A tolerated finding loses no segment, and the writer checks too.
		xml := must(t, edifact.ToXML(&edifact.Options{Structures: opts.Structures, Tolerate: []edifact.Kind{edifact.KindStructure}}), text)
		assert.Equal(t, text, must(t, edifact.FromXML(nil), xml))
		_, err := apply(t, edifact.FromXML(opts), xml)
		assert.Equal(t, want == nil, err == nil, body)
	}
}

func TestStructuresMatchTheDirectory(t *testing.T) {
	data, err := os.ReadFile(corpus.Path(t, "edi", "structures", "d96a.json"))
	require.NoError(t, err)
	var want map[string][]segment.Item
	require.NoError(t, json.Unmarshal(data, &want))
	got := map[string][]segment.Item{}
	for _, s := range edifact.Structures() {
		got[s.Type] = s.Items
	}
	assert.Equal(t, want, got)
}
