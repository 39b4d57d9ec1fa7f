package segment

import (
	"bytes"
	"slices"
	"strings"

	"github.com/waybill/waybill/transform/internal/edisyntax"
)

// unwrapped returns Raw without its line breaks if it was wrapped. Out of its file, the
// lines of a message no longer show their fixed width, so the breaks would look typed.
func (m *Message) unwrapped() []byte {
	d := m.Interchange.Delimiters
	breaksMatter := strings.ContainsAny(d.Segment, "\r\n") ||
		slices.ContainsFunc(m.Findings, func(f Finding) bool { return f.Kind == KindLineBreak }) ||
		slices.ContainsFunc(m.Segments, func(s Segment) bool { return edisyntax.BinaryElement(s.Tag()) > 0 })
	if breaksMatter {
		return m.Raw
	}
	lines := bytes.FieldsFunc(m.Raw, func(r rune) bool { return r == '\r' || r == '\n' })
	endsInSegment := func(line []byte) bool {
		rest, ended := bytes.CutSuffix(bytes.TrimRight(line, " \t"), []byte(d.Segment))
		return !ended || d.Release != "" && bytes.HasSuffix(rest, []byte(d.Release))
	}
	if !slices.ContainsFunc(lines, endsInSegment) {
		return m.Raw
	}
	return bytes.Join(lines, nil)
}
