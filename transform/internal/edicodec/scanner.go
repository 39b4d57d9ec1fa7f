package edicodec

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"slices"
	"strconv"
	"unicode/utf8"

	"github.com/waybill/waybill/transform/internal/edisyntax"
	"github.com/waybill/waybill/transform/segment"
)

const (
	byteOrderMark = "\xef\xbb\xbf"
	// lookahead is the most that the scanner needs to see of a header: an ISA with
	// line breaks in it.
	lookahead = 1024
)

// A scanner cuts a stream into segments and appends their text to out.
type scanner struct {
	in  io.Reader
	err error // of in
	// buf[pos:] is unread, and buf[0] is the input's byte number base. What is
	// within reach before pos is kept.
	buf  []byte
	pos  int
	base int64

	delims  edisyntax.Delimiters
	charset edisyntax.Charset
	// plain maps each byte that needs no thought to its text, and others to 0.
	plain       [256]byte
	x12, strict bool
	// marked is true after a byte order mark, and overridden once the mark has
	// made text of this interchange read otherwise than its character set would.
	marked, overridden bool
	// split is true once an X12 component or repetition separator has been read,
	// and rejoined once one in this interchange has proved to be text.
	split, rejoined bool
	// unterminated is the last segment that ran on into an envelope's segment on
	// the next line, or 0.
	unterminated int
	// inBody is true in a segment that is no envelope's, and so may hold prose.
	inBody bool
	// width is the one at which this interchange has proved to be wrapped, or 0.
	width int

	out []byte
	// start is where the current segment begins in out, and number counts it.
	start, number int
	// The scanner stops with tooLong once it is past the input's byte stop.
	stop     int64
	tooLong  error
	findings findingList
	run      []byte
}

func (s *scanner) offset() int64 { return s.base + int64(s.pos) }

// peek returns the unread bytes: at least n, unless the input ends first.
func (s *scanner) peek(n int) []byte {
	if len(s.buf)-s.pos < n && s.err == nil {
		s.fill(n)
	}
	return s.buf[s.pos:]
}

func (s *scanner) fill(n int) {
	if s.offset() > s.stop {
		s.err = s.tooLong
		return
	}
	if spent := s.pos - reach; spent > 0 && s.pos+n > cap(s.buf) {
		s.buf = s.buf[:copy(s.buf, s.buf[spent:])]
		s.base += int64(spent)
		s.pos = reach
	}
	// The buffer for a small input has less room, but more than the input has bytes.
	room := s.buf[len(s.buf):cap(s.buf)]
	got, err := io.ReadAtLeast(ioErrors{s}, room, min(s.pos+n-len(s.buf), len(room)))
	s.buf = s.buf[:len(s.buf)+got]
	if s.err == nil {
		s.err = err
	}
}

// ioErrors keeps the input's own error, so that a source's io.ErrUnexpectedEOF
// is not taken for the end of the file.
type ioErrors struct{ s *scanner }

func (r ioErrors) Read(p []byte) (n int, err error) {
	n, r.s.err = r.s.in.Read(p)
	return n, r.s.err
}

// use sets the delimiters and the character set for what follows.
func (s *scanner) use(d edisyntax.Delimiters, c edisyntax.Charset) {
	s.delims, s.charset = d, c
	s.overridden, s.rejoined = false, false
	s.unterminated = 0
	s.width = 0
	s.plain = [256]byte{'\t': '\t'}
	for b := byte(' '); b <= '~'; b++ {
		if !s.strict || !c.Excludes(rune(b)) {
			s.plain[b] = b
		}
	}
	for _, m := range [][2]string{{d.Element, edisyntax.ElementSep}, {d.Repetition, edisyntax.RepeatSep}, {d.Component, edisyntax.ComponentSep}, {d.Segment, "\x00"}, {d.Release, "\x00"}} {
		if len(m[0]) != 1 {
			continue
		}
		s.plain[m[0][0]] = m[1][0]
		if s.x12 && m[1] != edisyntax.ElementSep {
			s.plain[m[0][0]] = 0 // It may be text, so special must see it.
		}
	}
}

// isFiller reports whether b may lie between segments: white space, or the
// padding and end-of-file mark of older systems.
func isFiller(b byte) bool {
	return b == ' ' || b == '\t' || edisyntax.IsBreak(b) || b == 0 || b == 0x1a
}

// skipFiller moves to the next segment, and reports whether there is one.
func (s *scanner) skipFiller() bool {
	for ; s.pos < len(s.buf); s.pos++ { // The usual case, without calls.
		if b := s.buf[s.pos]; 'A' <= b && b <= 'Z' {
			return true
		} else if !edisyntax.IsBreak(b) {
			break
		}
	}
	for {
		b := s.peek(utf8.UTFMax)
		switch {
		case len(b) == 0:
			return false
		case 'A' <= b[0] && b[0] <= 'Z':
			return true
		case isFiller(b[0]):
			s.pos++
		case s.skip(byteOrderMark):
			s.marked = true
		case !s.skip(s.delims.Segment):
			return true
		}
	}
}

// at reports whether the unread input starts with text, which is not empty.
func (s *scanner) at(text string) bool {
	b := s.peek(len(text))
	return text != "" && len(b) >= len(text) && string(b[:len(text)]) == text
}

func (s *scanner) skip(text string) bool {
	ok := s.at(text)
	if ok {
		s.pos += len(text)
	}
	return ok
}

// unwrapped fills dst with the next bytes that are not line breaks, and
// consumes nothing.
func (s *scanner) unwrapped(dst []byte) []byte {
	n := 0
	for _, b := range s.peek(lookahead) {
		if n == len(dst) {
			break
		}
		if !edisyntax.IsBreak(b) {
			dst[n] = b
			n++
		}
	}
	return dst[:n]
}

// advance consumes n bytes that unwrapped has returned.
func (s *scanner) advance(n int) {
	for ; n > 0; s.pos++ {
		if !edisyntax.IsBreak(s.buf[s.pos]) {
			n--
		}
	}
}

// segment appends the next segment to out. The end of the input also ends it.
func (s *scanner) segment() {
	s.start = len(s.out)
	s.number++
	if s.x12 && s.buf[s.pos] == 'B' {
		s.binarySegment()
	}
	for {
		in := s.peek(1)
		if len(in) == 0 {
			s.out = s.out[:s.start+len(bytes.TrimRight(s.out[s.start:], " \t"))]
			return
		}
		in = in[:min(len(in), 256)]
		if cap(s.out)-len(s.out) < len(in) {
			s.out = slices.Grow(s.out, len(in))
		}
		n := translate(s.out[len(s.out):len(s.out)+len(in)], in, &s.plain)
		s.out = s.out[:len(s.out)+n]
		s.pos += n
		if end := s.delims.Segment; n < len(in) && len(end) == 1 && in[n] == end[0] {
			s.pos++
			return
		}
		if n < len(in) && (s.skip(s.delims.Segment) || s.special()) {
			return
		}
	}
}

// translate copies plain bytes to dst, and returns how many there were.
func translate(dst, src []byte, plain *[256]byte) int {
	dst = dst[:len(src)]
	for i, b := range src {
		t := plain[b]
		if t == 0 {
			return i
		}
		dst[i] = t
	}
	return len(src)
}

// special consumes what is neither plain nor the terminator. It reports
// whether that ended the input.
func (s *scanner) special() bool {
	switch b := s.buf[s.pos]; {
	case edisyntax.IsBreak(b):
		s.skipBreaks()
		if !s.x12 && startsEnvelopeSegment(s.peek(4), s.delims.Element) {
			s.unterminated = s.number
		} else if s.endsInWord() {
			s.checkJoin()
		}
	case b == 0x1a && len(s.peek(2)) == 1:
		s.pos++
	case s.skip(s.delims.Release):
		if s.skipBreaks() && !s.atDelimiter() && s.endsInWord() {
			s.checkJoin()
		}
		if len(s.peek(1)) == 0 {
			return true
		}
		if s.strict && !s.atDelimiter() {
			s.note(segment.KindSyntax, "a release character stands before the ordinary character %q", s.buf[s.pos:s.pos+1])
		}
		s.character()
	case s.skip(s.delims.Element):
		s.out = append(s.out, edisyntax.ElementSep...)
	case s.skip(s.delims.Repetition):
		s.out = append(s.out, edisyntax.RepeatSep...)
		s.split = true
	case s.skip(s.delims.Component):
		s.out = append(s.out, edisyntax.ComponentSep...)
		s.split = true
	default:
		s.character()
	}
	return false
}

func (s *scanner) atDelimiter() bool {
	d := &s.delims
	return s.at(d.Segment) || s.at(d.Element) || s.at(d.Component) || s.at(d.Repetition) || s.at(d.Release)
}

// note records a finding at the value that is being read.
func (s *scanner) note(kind segment.Kind, format string, args ...any) {
	if s.findings.full(kind) {
		return
	}
	f := segment.Finding{Kind: kind, Text: fmt.Sprintf(format, args...), Segment: s.number}
	text := s.out[s.start:]
	if tag, _, ok := bytes.Cut(text, []byte(edisyntax.ElementSep)); ok && edisyntax.IsTag(string(tag)) {
		repeat := text[max(bytes.LastIndexByte(text, edisyntax.ElementSep[0]), bytes.LastIndexByte(text, edisyntax.RepeatSep[0])):]
		f.Tag = string(tag)
		f.Element = bytes.Count(text, []byte(edisyntax.ElementSep))
		f.Component = bytes.Count(repeat, []byte(edisyntax.ComponentSep)) + 1
	}
	if n := len(s.findings.list); n > 0 {
		if last := s.findings.list[n-1]; last.Kind == kind && last.Segment == f.Segment && last.Element == f.Element && last.Component == f.Component {
			s.findings.counts[findingClass{kind: kind}]++ // One finding for a value is enough, but the work counts.
			return
		}
	}
	s.findings.add(f)
}

// binarySegment reads a BIN or BDS up to its terminator. The data becomes base64.
func (s *scanner) binarySegment() {
	if !s.at("BIN") && !s.at("BDS") {
		return
	}
	head := s.peek(64)
	head = head[:min(len(head), 64)]
	element := edisyntax.BinaryElement(string(head[:3]))
	parts := bytes.SplitN(head, []byte(s.delims.Element), element+1)
	if len(parts) <= element || len(parts[0]) != 3 {
		s.note(segment.KindSyntax, "%s has no data", head[:3])
		return
	}
	size, err := strconv.ParseUint(string(parts[element-1]), 10, 31)
	if err != nil {
		s.note(segment.KindSyntax, "the length in %s is %q, not a number", head[:3], parts[element-1])
		return
	}
	for _, p := range parts[:element] {
		s.decode(p)
		s.out = append(s.out, edisyntax.ElementSep...)
	}
	s.pos += len(head) - len(parts[element])
	s.run = s.run[:0]
	for len(s.run) < int(size) && len(s.peek(1)) > 0 {
		n := min(int(size)-len(s.run), len(s.buf)-s.pos)
		s.run = append(s.run, s.buf[s.pos:s.pos+n]...)
		s.pos += n
	}
	s.out = base64.StdEncoding.AppendEncode(s.out, s.run)
	if s.skipBreaks(); !s.at(s.delims.Segment) {
		s.note(segment.KindSyntax, "the binary data does not end after its length of %d bytes", size)
	}
}
