package xpath

import (
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
)

// A Name is that of an element or attribute.
type Name struct {
	Kind         xmltree.Kind
	Space, Local string
}

// SpaceInWords names a namespace in an error.
func SpaceInWords(space string) string {
	if space == "" {
		return "no namespace"
	}
	return fmt.Sprintf("the namespace %.200q", space)
}

// Names returns the whole names that an expression from [Compile] tests for, each
// once. The result must not be modified.
func (e *Expr) Names() []Name { return e.names }

// A Step is an element's name in a pattern.
type Step struct {
	Name
	// AnySpace is set for *:name, and AtRoot for the first step of /name.
	AnySpace, AtRoot bool
}

// StepsOf returns the elements that a valid pattern names outside its predicates. It
// reads only tokens, so it needs none of the pattern's variables and functions.
func StepsOf(pattern string, namespaces map[string]string) (steps []Step, err error) {
	defer Catch(&err)
	static := &Static{Namespaces: namespaces}
	tokens := lex(pattern)
	symbolAt := func(i int, symbols ...string) bool {
		return i >= 0 && tokens[i].kind == symbolToken && slices.Contains(symbols, tokens[i].text)
	}
	depth := 0
	for i, t := range tokens {
		switch {
		case symbolAt(i, "["):
			depth++
		case symbolAt(i, "]"):
			depth--
		case depth > 0, t.kind != nameToken:
		case symbolAt(i+1, "(", "::"), symbolAt(i-1, "@", "$"):
		case symbolAt(i-1, "::") && tokens[i-2].text == "attribute":
		default:
			written, anySpace := strings.CutPrefix(t.text, "*:")
			name := static.expand(written, namespaces[""])
			steps = append(steps, Step{
				Name:     Name{xmltree.ElementNode, name.Space, name.Local},
				AnySpace: anySpace,
				AtRoot:   symbolAt(i-1, "/") && (i == 1 || symbolAt(i-2, "|", "(")),
			})
		}
	}
	return steps, nil
}
