package segment

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/waybill/waybill/transform/internal/edisyntax"

	"github.com/waybill/waybill/saga"
)

// Options are one partner's settings for reading and writing. A nil *Options
// means the defaults. They load from YAML.
type Options struct {
	// Encoding overrides the character set that an interchange declares. It is
	// the IANA name of UTF-8 or of a single-byte superset of ASCII. A byte order
	// mark overrides it in turn, and so does the content type of a transform's message.
	Encoding string `yaml:"encoding"`
	// Tolerate lists the kinds of findings that spoil nothing. A kind of finding
	// on elements may be followed by a place, as in "length N102" or "code NAD".
	Tolerate []Kind `yaml:"tolerate"`
	// Strict holds EDIFACT to the letter: only the characters of UNOA and UNOB
	// under those, and no release character before an ordinary character.
	Strict bool `yaml:"strict"`
	// Structures nest and check the messages that they match. The first match
	// is used. Other messages are flat.
	Structures []Structure `yaml:"structures"`
	// Delimiters are used for writing. An empty field keeps its default.
	Delimiters Delimiters `yaml:"delimiters"`
	// Replace gives the text to write in a message for a character that the
	// character set lacks, or that is an X12 delimiter. ReplaceOthers, unless it
	// is empty, is written for those that Replace does not list. Without either,
	// such a character is an error. Characters that can be written never change.
	Replace       map[string]string `yaml:"replace"`
	ReplaceOthers string            `yaml:"replaceOthers"`
	// LineBreak is written after each segment: "", "\n" or "\r\n".
	LineBreak string `yaml:"lineBreak"`
	// Limits bound the input. A transform takes zero fields from its scope.
	Limits saga.Limits `yaml:"-"`
}

// Delimiters are an interchange's service characters. X12 has no Release or
// Decimal.
type Delimiters struct {
	Segment    string `yaml:"segment"`
	Element    string `yaml:"element"`
	Component  string `yaml:"component"`
	Repetition string `yaml:"repetition"`
	Release    string `yaml:"release"`
	Decimal    string `yaml:"decimal"`
}

// Validate reports every mistake in the options. Nil options have none.
func (o *Options) Validate() error {
	if o == nil {
		return nil
	}
	errs := []error{edisyntax.Delimiters(o.Delimiters).Check(), o.Limits.Validate()}
	if o.Encoding != "" {
		_, err := edisyntax.NamedCharset(o.Encoding)
		errs = append(errs, err)
	}
	for _, k := range o.Tolerate {
		errs = append(errs, checkTolerable(k))
	}
	for from := range o.Replace {
		if utf8.RuneCountInString(from) != 1 {
			errs = append(errs, fmt.Errorf("cannot replace %q: it is not one character", from))
		}
	}
	if !slices.Contains([]string{"", "\n", "\r\n"}, o.LineBreak) {
		errs = append(errs, fmt.Errorf(`the line break is %q, not "\n" or "\r\n"`, o.LineBreak))
	}
	for _, s := range o.Structures {
		errs = append(errs, s.validate())
	}
	return saga.Permanent(errors.Join(errs...))
}

// placeName matches a tag, an element or a component.
var placeName = regexp.MustCompile(`^[A-Z][A-Z0-9]{1,2}(\d\d(\.[1-9]\d?)?)?$`)

func checkTolerable(entry Kind) error {
	kind, place, hasPlace := strings.Cut(string(entry), " ")
	switch {
	case Kind(kind).IsElement() && hasPlace && !placeName.MatchString(place):
		return fmt.Errorf("cannot tolerate %q: the place is not such as NAD, N102 or QTY01.2", entry)
	case Kind(kind).IsElement():
	case !slices.Contains([]Kind{KindCount, KindReference, KindStructure, KindCharset, KindDecimal, KindDuplicate, KindSeparator, KindLineBreak}, entry):
		return fmt.Errorf("cannot tolerate %q: only count, reference, structure, charset, decimal, duplicate, separator and linebreak, "+
			"and element, required, type, length, code, condition and surplus", entry)
	}
	return nil
}
