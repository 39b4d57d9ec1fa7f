package edifact_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/transform/edifact"
	"github.com/waybill/waybill/transform/segment"
)

// fold breaks each line of text after every so many characters.
func fold(text string, width int) string {
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		for part := range slices.Chunk([]rune(line), width) {
			lines = append(lines, string(part))
		}
	}
	return strings.Join(lines, "\n")
}

func TestALineBreakInAValueWithoutSpacesIsAFindingIfSegmentsHaveLinesOfTheirOwn(t *testing.T) {
	text := strings.ReplaceAll(one("", "UNOW:4", "FTX+AAI+++Main\nStreet'"), "'", "'\n")
	_, err := apply(t, edifact.ToXML(nil), text)
	assert.ErrorContains(t, err, "a line break")
}

func TestALineBreakThatWouldJoinWordsIsAFinding(t *testing.T) {
	for _, value := range []string{"Gate 1\r\n2 pallets", "Gate 1\n\n2", "Gate 1\r2", "Gate 1?\n2", "Gate 1\n?+2", "Zu Fuß\nÜber", "Zu Fuß\n2"} {
		plain := one("", "UNOW:4", "BGM+220+PO-2026-0001'", "FTX+AAI+++"+value+"'", "UNS+S'")
		for _, text := range []string{plain, plain + "\r\n", strings.ReplaceAll(plain, "'", "'\r\n")} {
			_, err := apply(t, edifact.ToXML(nil), text)
			require.ErrorContains(t, err, "a line break", "%q", text)
			assert.ErrorContains(t, err, "segment 4, FTX04")
			m := parse(t, text, nil).Messages[0]
			assert.Error(t, parse(t, string(m.Alone()), nil).Messages[0].Err(), "%q", text)
		}
	}

	text := one("", "UNOC:3", "FTX+AAI+++Gate 1\r\n2 pallets'")
	m := parse(t, text, &edifact.Options{Tolerate: []edifact.Kind{"linebreak"}}).Messages[0]
	require.NoError(t, m.Err())
	assert.Equal(t, segment.KindLineBreak, m.Findings[0].Kind)
	assert.Equal(t, "Gate 12 pallets", m.Segments[1].Value(4, 1))
}

func TestATypedLineBreakInAWrappedFileIsAFinding(t *testing.T) {
	words := strings.Repeat("word", 50)
	text := fold(one("", "UNOC:3", "FTX+AAI+++"+words+"\n"+words+"'"), 80)
	findings := parse(t, text, nil).AllFindings()
	require.Len(t, findings, 1)
	assert.Equal(t, segment.KindLineBreak, findings[0].Kind)
}

func TestALineBreakThatJoinsNoWordsIsIgnored(t *testing.T) {
	for _, body := range []string{"FTX+AAI+++1 \n2'", "FTX+AAI+++1\n 2'", "FT\nX+AAI+++\n1 2\n'"} {
		ic := parse(t, one("", "UNOC:3", body), nil)
		assert.Empty(t, ic.AllFindings(), "%q", body)
		assert.Equal(t, "1 2", ic.Messages[0].Segments[1].Value(4, 1))
	}
}

func TestWaysToWrap(t *testing.T) {
	value := strings.Repeat("Größe", 20)
	long := message("1", "FTX+AAI+++"+value+"'")
	header := "UNB+UNOW:4+A+B+260302:0930+1'"
	text := header + long + strings.ReplaceAll(long, "+1", "+2") + "UNZ+2+1'"
	for name, wrapped := range map[string]string{
		"by characters":            fold(text, 50),
		"after a byte order mark":  "\uFEFF" + fold(text, 50),
		"only long segments":       fold(strings.ReplaceAll(text, "'", "'\n"), 80),
		"one break":                fold(text, 256),
		"files that were joined":   fold(text, 80) + "\n" + fold(text, 72),
		"interchanges in a stream": fold(strings.Repeat(text, 400), 80),
	} {
		interchanges, err := edifact.Parse([]byte(wrapped), nil)
		require.NoError(t, err, name)
		for _, ic := range interchanges {
			require.Empty(t, ic.AllFindings(), name)
			// A hub reads these parts again, and their lines start elsewhere.
			require.Empty(t, parse(t, string(ic.Raw), nil).AllFindings(), name)
			for _, m := range ic.Messages {
				alone := parse(t, string(m.Alone()), nil)
				require.Empty(t, alone.AllFindings(), name)
				require.Equal(t, value, alone.Messages[0].Segments[1].Value(4, 1), name)
			}
		}
	}
}
