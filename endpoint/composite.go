package endpoint

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/waybill/waybill/internal/verdict"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// A Call is one of the calls of a [Composite]. Name and Transport are required.
type Call struct {
	// Name is unique within the composite.
	Name string
	// Input names the earlier call whose result is the input. The default is the
	// composite's own.
	Input string
	// Request builds the request from the input. It and Transport find the
	// earlier calls' results in [saga.Scope].Responses, under their names.
	Request   transform.Transform
	Transport Transport
	// Judge looks at the reply before it counts. An error fails the attempt, and
	// a retry makes this call again. The endpoint's own Judge cannot do that,
	// since it sees the calls only after they have counted.
	Judge transform.Transform
	// Response builds the result from the reply, and may set variables for later
	// calls. If it fails, the call is not made again.
	Response transform.Transform
	// Lookup decides whether this call is sent again if it is in doubt. It gets the
	// call's request, and the reply that it finds is the call's. The endpoint's own
	// Lookup is asked only about the last call, and ends the whole step.
	Lookup Lookup
}

// Composite returns a transport that makes the calls in order, each with its
// own idempotency key, and replies <Calls><Call name="…">…</Call>…</Calls>. A
// retry leaves out the calls that succeeded.
//
// Once a call has succeeded, any failure is marked [saga.InDoubt], because the
// step has happened in part and an undo must not pass it over.
//
// An operator's edited request reaches only the calls that have not succeeded. So does
// the repeat after a [Lookup] has found nothing.
func Composite(calls ...Call) Transport { return composite(slices.Clone(calls)) }

type composite []Call

func (c composite) Validate() error {
	if len(c) == 0 {
		return errors.New("the composite has no calls")
	}
	var errs []error
	earlier := map[string]bool{}
	for _, call := range c {
		report := func(err error) {
			if err != nil {
				errs = append(errs, fmt.Errorf("call %q: %w", call.Name, err))
			}
		}
		if call.Name == "" || earlier[call.Name] {
			report(errors.New("it needs a name of its own"))
		}
		if call.Input != "" && !earlier[call.Input] {
			report(fmt.Errorf("its input %q is not an earlier call", call.Input))
		}
		if call.Transport == nil {
			report(errors.New("it has no transport"))
		}
		report(validate(call.Request))
		report(validate(call.Transport))
		report(validate(call.Judge))
		report(validate(call.Response))
		report(validate(call.Lookup))
		earlier[call.Name] = true
	}
	return errors.Join(errs...)
}

func (c composite) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	if err := c.Validate(); err != nil {
		return saga.Message{}, refuse(err)
	}
	responses := map[string]saga.Message{}
	maps.Copy(responses, s.Responses)
	parts := make([]transform.Part, len(c))
	for i, call := range c {
		input := m
		if call.Input != "" {
			input = responses[call.Input]
		}
		result, err := s.Once(ctx, call.Name, func(ctx context.Context, sub *saga.Scope) (saga.Message, error) {
			sub.Responses = maps.Clone(responses)
			return call.send(ctx, sub, input)
		})
		replied := err == nil
		if replied && call.Response != nil {
			result, err = call.Response.Transform(ctx, s, result)
		}
		if err != nil {
			if replied || i > 0 {
				err = saga.InDoubt(err)
			}
			return saga.Message{}, fmt.Errorf("call %q: %w", call.Name, err)
		}
		responses[call.Name], parts[i] = result, transform.Part{Name: call.Name, Message: result}
	}
	merged, err := transform.MergeXML("Calls", "Call").Merge(ctx, s, parts)
	return merged, saga.InDoubt(err)
}

func (c Call) send(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	err := ctx.Err()
	if err == nil && c.Request != nil {
		m, err = c.Request.Transform(ctx, s, m)
	}
	if err != nil {
		return saga.Message{}, saga.NotApplied(err)
	}
	reply, err := c.Transport.Call(ctx, s, m)
	if err != nil || c.Judge == nil {
		return reply, err
	}
	if _, err := c.Judge.Transform(ctx, s, reply); err != nil {
		refusal := saga.InDoubt(&saga.ReplyError{Reply: reply, Err: fmt.Errorf("the reply was refused: %w", err)})
		if verdict.IsGiven(ctx, err) {
			refusal = saga.Repeatable(refusal)
		}
		return saga.Message{}, refusal
	}
	return reply, nil
}
