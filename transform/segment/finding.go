package segment

import (
	"fmt"
	"strings"

	"github.com/waybill/waybill/transform/internal/edisyntax"

	"github.com/waybill/waybill/saga"
)

// A Kind is a class of findings.
type Kind string

// The kinds that [Options] can tolerate.
const (
	KindCount     Kind = "count"     // a trailer's count is wrong
	KindReference Kind = "reference" // a trailer's reference is not its header's
	KindDuplicate Kind = "duplicate" // an earlier message in the group has the same reference
	KindStructure Kind = "structure" // a segment is missing, misplaced or too frequent
	KindCharset   Kind = "charset"   // text is UTF-8 under another set, or outside a strict one
	KindDecimal   Kind = "decimal"   // a number has another decimal mark than UNA
	KindSeparator Kind = "separator" // an X12 separator may have been meant as text
	KindLineBreak Kind = "linebreak" // a line break in a value may have been meant as text
)

// The kinds of findings on elements, each named after its rule. [Options] can
// tolerate them too.
const (
	KindRequired  Kind = "required"  // a required element or component has no value
	KindType      Kind = "type"      // a value is not of its type, or does not match its pattern
	KindLength    Kind = "length"    // a value is too short or too long
	KindCode      Kind = "code"      // a value is not one of the codes
	KindCondition Kind = "condition" // a Condition does not hold
	KindSurplus   Kind = "surplus"   // an element, component or repeat is one too many, or unused
	// KindElement stands for all of these in Options.Tolerate. No finding has it.
	KindElement Kind = "element"
)

// IsElement reports whether k is a kind of finding on elements.
func (k Kind) IsElement() bool {
	switch k {
	case KindRequired, KindType, KindLength, KindCode, KindCondition, KindSurplus, KindElement:
		return true
	}
	return false
}

// The kinds that always spoil a message, since data is or may be lost.
const (
	KindEnvelope Kind = "envelope" // a header or trailer is missing or misplaced
	KindEncoding Kind = "encoding" // bytes cannot be read as text
	KindSyntax   Kind = "syntax"   // a segment is not well-formed
	KindRejected Kind = "rejected" // the host rejects the message, or a TA1 an earlier interchange
)

// A Fault refines a kind, as far as acknowledgements tell faults apart.
type Fault int

// The faults of structures, envelopes and elements.
const (
	Missing Fault = iota + 1
	Misplaced
	TooManySegments
	TooManyGroups
	Unused
	TooManyElements
	TooManyComponents
	TooManyRepeats
	TooShort
	TooLong
	BadCharacter
	BadDate
	BadTime
	BadPattern
	Excluded
)

// A Finding is a fault in an interchange that does not stop the reader.
type Finding struct {
	Kind Kind
	Text string
	// Expected and Found are set where two values differ. For a count,
	// Expected is the true number and Found is what the trailer says. For an
	// element, Expected is the rule and Found is the value.
	Expected, Found string
	// Tag names the segment at fault, or the one that is missing.
	Tag string
	// Segment counts from 1 in the input, without UNA, and Position from 1 in
	// the message. Element and Component count from 1. Each is 0 if it does
	// not apply.
	Segment, Position, Element, Component int
	// Tolerated is true if the options let the finding pass.
	Tolerated bool
	// Fault says what exactly is wrong, or is 0 if the kind says it all.
	Fault Fault `json:",omitempty"`
	// Number is the element's number in the standard's dictionary, if its rules
	// give one. Repeat counts from 1, and is 0 for an element that occurs once.
	Number string `json:",omitempty"`
	Repeat int    `json:",omitempty"`
}

// Saga converts the finding. Its ID is the kind, and its flag is "fatal", or
// "warning" if it is tolerated.
func (f Finding) Saga() saga.Finding {
	out := saga.Finding{ID: string(f.Kind), Flag: "fatal", Text: f.Text}
	if f.Tolerated {
		out.Flag = "warning"
	}
	var at []string
	if f.Segment > 0 {
		at = append(at, fmt.Sprint("segment ", f.Segment))
	} else if f.Position > 0 {
		at = append(at, fmt.Sprint("position ", f.Position))
	}
	switch {
	case f.Component > 0:
		at = append(at, edisyntax.Place{Element: f.Element, Component: f.Component}.Name(f.Tag))
	case f.Element > 0:
		at = append(at, fmt.Sprintf("%s%02d", f.Tag, f.Element))
	case f.Tag != "":
		at = append(at, f.Tag)
	}
	out.Location = strings.Join(at, ", ")
	return out
}

// String returns the finding on one line.
func (f Finding) String() string { return f.Saga().String() }
