package endpoint

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/waybill/waybill/saga"
)

// errSettled ends a look-up: the calls from there on have not been made.
var errSettled = errors.New("the doubt is settled")

// LookupWith returns what the engine uses in place of the endpoint's own Lookup, which
// may be nil. That one speaks for the whole step, so it cannot settle an earlier call:
// "found" would leave out the calls after it, and "not found" would repeat it.
func (c composite) LookupWith(ofStep Lookup) Lookup {
	hasOwn := slices.ContainsFunc(c, func(call Call) bool { return call.lookup(nil) != nil })
	if ofStep == nil && !hasOwn {
		return nil
	}
	return LookupFunc(func(ctx context.Context, s *saga.Scope, request saga.Message) (saga.Message, bool, error) {
		return c.lookUp(ctx, s, request, ofStep)
	})
}

func (c Call) lookup(otherwise Lookup) Lookup {
	own := c.Lookup
	if own == nil {
		own = otherwise
	}
	if inner, ok := c.Transport.(composite); ok {
		return inner.LookupWith(own)
	}
	return own
}

// lookUp runs the composite with look-ups in place of its calls. The first call without
// a stored reply is the one in doubt, and a reply that is found is stored as its own.
func (c composite) lookUp(ctx context.Context, s *saga.Scope, request saga.Message, ofStep Lookup) (reply saga.Message, found bool, err error) {
	var asked bool
	lookups := slices.Clone(c)
	for i, call := range c {
		lookups[i].Transport = TransportFunc(func(ctx context.Context, sub *saga.Scope, m saga.Message) (saga.Message, error) {
			if asked {
				return saga.Message{}, errSettled
			}
			asked = true
			var forStep Lookup
			if i == len(c)-1 && ofStep != nil {
				forStep = LookupFunc(func(ctx context.Context, _ *saga.Scope, _ saga.Message) (saga.Message, bool, error) {
					var err error
					reply, found, err = ofStep.Lookup(ctx, s, request)
					return saga.Message{}, false, err
				})
			}
			return call.find(ctx, sub, m, forStep)
		})
	}
	_, err = lookups.Call(ctx, s, request)
	if errors.Is(err, errSettled) {
		return reply, found, nil
	}
	// Without an error, every call has its reply, and running the composite sends nothing.
	return saga.Message{}, false, err
}

// find returns the reply of a call that has happened, and errSettled for one that has not.
func (c Call) find(ctx context.Context, s *saga.Scope, request saga.Message, otherwise Lookup) (saga.Message, error) {
	lookup := c.lookup(otherwise)
	if lookup == nil {
		return saga.Message{}, saga.Permanent(errors.New("it has no Lookup of its own; repeat the call if it did not arrive"))
	}
	reply, found, err := lookup.Lookup(ctx, s, request)
	switch {
	case err != nil:
		return saga.Message{}, fmt.Errorf("look it up: %w", err)
	case !found:
		return saga.Message{}, errSettled
	}
	return reply, nil
}
