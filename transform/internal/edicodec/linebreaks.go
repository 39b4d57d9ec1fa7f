package edicodec

import (
	"bytes"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/transform/internal/edisyntax"
	"github.com/waybill/waybill/transform/segment"
)

// A line break inside a segment is no data. That is right for a file that is wrapped at
// a fixed width, but one that a person typed would turn "Gate 1⏎2 pallets" into "Gate 12
// pallets". This file tells the two apart by the lengths of the lines around the break.

const (
	// reach and nearLines bound what is looked at on each side of a break.
	reach     = 8 << 10
	nearLines = 8
)

// skipBreaks passes line breaks that do not end a segment, and reports whether there were any.
func (s *scanner) skipBreaks() bool {
	from := s.offset()
	for b := s.peek(1); len(b) > 0 && edisyntax.IsBreak(b[0]) && !s.at(s.delims.Segment); b = s.peek(1) {
		s.pos++
	}
	return s.offset() > from
}

// endsInWord reports whether out ends inside a value, and with no space.
func (s *scanner) endsInWord() bool {
	text := s.out[s.start:]
	if len(text) <= len("TAG") {
		return false
	}
	switch last := text[len(text)-1]; last {
	case edisyntax.ElementSep[0], edisyntax.RepeatSep[0], edisyntax.ComponentSep[0]:
		return false
	default:
		return !isFiller(last)
	}
}

// atWord reports whether the value goes on, and with no space.
func (s *scanner) atWord() bool {
	b := s.peek(1)
	if len(b) == 0 || isFiller(b[0]) {
		return false
	}
	isUTF8 := s.marked || s.charset.Encoding == unicode.UTF8
	if isUTF8 && !utf8.RuneStart(b[0]) {
		return false // Nobody types a break into a character.
	}
	return s.at(s.delims.Release) || !s.atDelimiter()
}

// checkJoin notes the break that has just been passed, after a word, if another word
// follows and wrapping does not explain it.
func (s *scanner) checkJoin() {
	if !s.inBody || !s.atWord() || s.isWrapped() {
		return
	}
	s.note(segment.KindLineBreak, "a line break stands inside the value, and the file is not wrapped at that width; "+
		"correct the text, or tolerate linebreak findings to join the two parts")
}

// isWrapped reports whether the line that has just ended was cut at a fixed width.
func (s *scanner) isWrapped() bool {
	s.peek(reach)
	before := s.buf[max(s.pos-reach, 0):s.pos]
	after := s.buf[s.pos:min(s.pos+reach, len(s.buf))]
	_, line := cutLastLine(before)
	if len(line) == s.width || utf8.RuneCount(line) == s.width {
		return true
	}
	lines, at := linesAround(before, after)
	// One break does not show a width. It was hardly typed into a value without spaces.
	if len(lines) == 2 && at == 0 && len(lines[0]) >= len(lines[1]) && !s.valueHasSpace() {
		return true
	}
	// Programs count bytes or characters.
	for _, measure := range []func([]byte) int{func(b []byte) int { return len(b) }, utf8.RuneCount} {
		widths := make([]int, len(lines))
		for i, line := range lines {
			widths[i] = measure(line)
		}
		if isFixedWidth(widths, at) {
			s.width = widths[at]
			return true
		}
		// An interchange that was cut out of a wrapped file starts in mid-line.
		isFirstLine := at == 0 && s.offset() <= reach
		if isFirstLine && len(widths) > 2 && widths[0] < widths[1] && isFixedWidth(widths, 1) {
			return true
		}
	}
	return false
}

func (s *scanner) valueHasSpace() bool {
	text := s.out[s.start:]
	start := bytes.LastIndexAny(text, edisyntax.ElementSep+edisyntax.RepeatSep+edisyntax.ComponentSep)
	return bytes.Contains(text[start+1:], []byte(" "))
}

// isFixedWidth wants two signs that a line was cut, since any one may be chance.
func isFixedWidth(widths []int, at int) bool {
	width := widths[at]
	isUsual := slices.Contains([]int{64, 70, 72, 76, 78, 80, 100, 128, 132, 255, 256, 512, 1024, 2048, 4096}, width)
	isLongest := width == slices.Max(widths)
	isRepeated := slices.Contains(widths[:at], width) || slices.Contains(widths[at+1:], width)
	// Files that were joined may differ in width. Short segments are often equal by chance.
	isInBlock := width >= 40 && equalInARow(widths, at) >= 3
	return isUsual && isLongest || isUsual && isRepeated || isLongest && isRepeated || isInBlock
}

// equalInARow counts the adjacent lines that are as wide as the one at at.
func equalInARow(widths []int, at int) int {
	from, to := at, at
	for from > 0 && widths[from-1] == widths[at] {
		from--
	}
	for to < len(widths) && widths[to] == widths[at] {
		to++
	}
	return to - from
}

// linesAround returns the lines near a break, and the index of the one that it ends.
func linesAround(before, after []byte) (lines [][]byte, at int) {
	for {
		var line []byte
		before, line = cutLastLine(before)
		lines = append(lines, line)
		if len(before) == 0 || len(lines) > nearLines {
			break
		}
	}
	slices.Reverse(lines)
	at = len(lines) - 1
	for line := range bytes.FieldsFuncSeq(after, func(r rune) bool { return r == '\r' || r == '\n' }) {
		lines = append(lines, line)
		if len(lines) > at+nearLines {
			break
		}
	}
	return lines, at
}

// cutLastLine takes off the last line that is not empty.
func cutLastLine(text []byte) (rest, line []byte) {
	text = bytes.TrimRight(text, "\r\n")
	start := len(text)
	for start > 0 && !edisyntax.IsBreak(text[start-1]) {
		start--
	}
	return text[:start], bytes.TrimPrefix(text[start:], []byte(byteOrderMark))
}
