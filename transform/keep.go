package transform

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/plugin"

	"github.com/waybill/waybill/saga"
)

// SetVar returns a transform that sets the variable name to what value reads
// from the message, such as an [XPath] or a [Path]. The message passes on
// unchanged.
func SetVar(name string, value Keyer) Transform { return setVar{name, value} }

type setVar struct {
	name  string
	value Keyer
}

func (t setVar) Validate() error { return checkKeeper("SetVar", t.name, plugin.Check(t.value)) }

func checkKeeper(who, name string, valueErr error) error {
	if name == "" {
		valueErr = errors.Join(errors.New("the name is empty"), valueErr)
	}
	if valueErr != nil {
		return saga.Permanent(fmt.Errorf("%s %q: %w", who, name, valueErr))
	}
	return nil
}

func (t setVar) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	if err := t.Validate(); err != nil {
		return saga.Message{}, err
	}
	value, err := t.value.Key(ctx, s, m)
	if err != nil {
		return saga.Message{}, err
	}
	cmp.Or(s, &saga.Scope{}).SetVar(t.name, value)
	return m, nil
}

// Track returns a transform that makes the saga findable under the field name by
// each distinct value that values finds. The message passes on unchanged. Empty
// values are left out, and one longer than [saga.MaxKeyBytes] becomes a warning on
// the saga. More than Limits.Items matches are refused.
func Track(name string, values *Expr) Transform { return track{name, values} }

type track struct {
	name   string
	values *Expr
}

func (t track) Validate() error { return checkKeeper("Track", t.name, t.values.Validate()) }

func (t track) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	if err := t.Validate(); err != nil {
		return saga.Message{}, err
	}
	v, err := t.values.evaluate(ctx, s, m)
	if err != nil {
		return saga.Message{}, err
	}
	if l := document.Limits(s); len(v.found) > l.Items {
		return saga.Message{}, tooManyItems(l)
	}
	s = cmp.Or(s, &saga.Scope{})
	seen := map[string]bool{"": true}
	for _, item := range v.found {
		switch value := item.String(); {
		case len(value) > saga.MaxKeyBytes:
			s.Warn(saga.Finding{Flag: "warning", Text: fmt.Sprintf(
				"%s is not tracked for %.40q…, which is longer than %d bytes", t.name, value, saga.MaxKeyBytes)})
		case !seen[value]:
			seen[value] = true
			s.Track(t.name, strings.Clone(value))
		}
	}
	return m, nil
}
