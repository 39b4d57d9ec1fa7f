// Package template is the library's one {variable} language.
//
// A placeholder is a name in braces. A name starts with a letter or "_" and
// goes on with letters, digits, "_", "-" and ".". Arguments in parentheses or
// pipes may follow, as in {date.AddDays(-1) | date: yyyy}; they mean something
// only to a [Resolver]. Every other brace is text, so JSON needs no escaping.
// {{name}} gives the text {name}.
//
// An empty value is refused where it would change what is addressed: in a URL's
// path, in a $filter and in a file's name. {name | optional} allows it there.
package template

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/waybill/waybill/saga"
)

const expression = `[\pL_][\pL\pN_.\-]*(?:(?:\(|\s*\|)[^{}]*)?`

var placeholder = regexp.MustCompile(`\{\{` + expression + `\}\}|\{` + expression + `\}`)

var optionalPipe = regexp.MustCompile(`\s*\|\s*optional\s*$`)

// ErrUnresolved is what a [Resolver] returns for a name that it does not know.
var ErrUnresolved = errors.New("no such variable")

// A Resolver returns the unescaped value of what stands between a
// placeholder's braces.
type Resolver func(expression string) (string, error)

// A Template is parsed text. It is safe for concurrent use.
type Template struct {
	text        []string // one more than expressions
	expressions []string
}

// Parse finds the placeholders in text. Any text is a template.
func Parse(text string) Template {
	var t Template
	literal, from := "", 0
	for _, at := range placeholder.FindAllStringIndex(text, -1) {
		literal += text[from:at[0]]
		from = at[1]
		inner := text[at[0]+1 : at[1]-1]
		if inner[0] == '{' {
			literal += inner
			continue
		}
		t.text, t.expressions, literal = append(t.text, literal), append(t.expressions, inner), ""
	}
	t.text = append(t.text, literal+text[from:])
	return t
}

// Expressions returns what stands in each placeholder, in order.
func (t Template) Expressions() []string { return t.expressions }

// Expand replaces each placeholder with its value, escaped for place. Values
// are not expanded again. Every error is permanent and names the placeholder,
// never the value.
func (t Template) Expand(place Place, resolve Resolver) (string, error) {
	var out strings.Builder
	for i, text := range t.text {
		out.WriteString(text)
		if i == len(t.expressions) {
			break
		}
		name := t.expressions[i]
		if strings.Contains(name, "|") { // most have no pipe, and this runs for each call
			name = optionalPipe.ReplaceAllString(name, "")
		}
		value, err := resolve(name)
		if err == nil {
			value, err = place(out.String(), value, t.text[i+1], i+1 == len(t.expressions))
		}
		if errors.Is(err, errEmpty) {
			if name != t.expressions[i] {
				continue
			}
			err = fmt.Errorf("%w; if that is meant, write {%s | optional}", err, name)
		}
		if err != nil {
			return "", saga.Permanent(fmt.Errorf("{%s}: %w", t.expressions[i], err))
		}
		out.WriteString(value)
	}
	return out.String(), nil
}

// Sample expands t with a harmless value for every placeholder, so that a
// template can be checked before there is a message.
func (t Template) Sample(place Place) (string, error) {
	return t.Expand(place, func(string) (string, error) { return "1", nil })
}

// Scope resolves the variables of s and, where no variable has the name,
// saga.id, saga.route, saga.step, saga.item, saga.key (the idempotency key),
// saga.date (of the step, in UTC) and header.NAME (from m).
func Scope(s *saga.Scope, m saga.Message) Resolver {
	return func(name string) (string, error) {
		if v, ok := s.Var(name); ok {
			return v, nil
		}
		var v string
		switch name {
		case "saga.id":
			v = s.SagaID
		case "saga.route":
			v = s.Route
		case "saga.step":
			v = s.Step
		case "saga.item":
			v = strconv.Itoa(s.Item)
		case "saga.key":
			v = s.IdempotencyKey
		case "saga.date":
			v = s.Time.UTC().Format(time.DateOnly)
		default:
			if field, ok := strings.CutPrefix(name, "header."); ok {
				v = m.Header.Get(field)
			}
		}
		if v == "" {
			return "", ErrUnresolved
		}
		return v, nil
	}
}
