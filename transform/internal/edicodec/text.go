package edicodec

import (
	"bytes"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/internal/charset"
	"github.com/waybill/waybill/transform/internal/edisyntax"
	"github.com/waybill/waybill/transform/segment"
)

// character consumes data: one ASCII byte, or a run of other bytes.
func (s *scanner) character() {
	b := s.buf[s.pos]
	s.pos++
	if b >= utf8.RuneSelf {
		s.run = append(s.run[:0], b)
		for {
			if s.skipBreaks() {
				s.checkJoin()
			}
			if len(s.peek(1)) == 0 || s.buf[s.pos] < utf8.RuneSelf || s.atDelimiter() {
				break
			}
			s.run = append(s.run, s.buf[s.pos])
			s.pos++
		}
		s.decode(s.run)
		return
	}
	if !edisyntax.IsText(rune(b)) {
		s.note(segment.KindEncoding, "the control byte %02X is outside the character set %s", b, s.charset.Name)
	} else if s.strict && s.charset.Excludes(rune(b)) {
		s.note(segment.KindCharset, "%q is outside the character set %s", b, s.charset.Name)
	}
	s.out = append(s.out, b)
}

// decode appends a run of bytes as text, or notes why they are none.
func (s *scanner) decode(raw []byte) {
	const advice = "; name the partner's encoding in the options"
	set := s.charset
	if s.marked && (set.Encoding != unicode.UTF8 || set.ASCII) {
		set = edisyntax.Charset{Name: "UTF-8 (by the byte order mark)", Encoding: unicode.UTF8}
		s.overridden = true
	}
	// The space keeps the start of a run from being taken for a byte order mark.
	text, err := charset.Decode(append([]byte{' '}, raw...), set.Encoding)
	isUTF8 := err != nil && charset.Garbles(set.Encoding, raw)
	if err == nil {
		text = text[1:]
	} else {
		text = bytes.ToValidUTF8(raw, []byte("?"))
	}
	switch {
	case err != nil && !isUTF8, bytes.ContainsFunc(text, func(r rune) bool { return !edisyntax.IsText(r) }):
		s.note(segment.KindEncoding, "the bytes % .8X are outside the character set %s"+advice, raw, set.Name)
	case isUTF8, set.ASCII && utf8.RuneCount(text) < len(text):
		s.note(segment.KindCharset, "%.8q is in UTF-8, but the character set is %s"+advice, raw, set.Name)
	}
	s.out = append(s.out, text...)
}

func isUTF16(data []byte) bool {
	_, enc := charset.CutMark(data)
	return enc != nil && enc != unicode.UTF8
}

// withoutUTF16 returns a file that is marked as UTF-16 in UTF-8, with that mark.
// The scanner needs an encoding in which each delimiter is its ASCII byte.
func withoutUTF16(data []byte) ([]byte, error) {
	if !isUTF16(data) {
		return data, nil
	}
	text, err := charset.Decode(data, nil)
	if err != nil {
		return nil, Malformed("%v", err)
	}
	return append([]byte(byteOrderMark), text...), nil
}
