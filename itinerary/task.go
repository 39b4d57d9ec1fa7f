package itinerary

import (
	"context"
	"fmt"
	"strings"

	"github.com/waybill/waybill/endpoint/receipt"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform"
)

// A task is one run of one of the hub's steps. The step changes the state's
// fields, and the changes are stored with its result.
type task struct {
	*saga.Scope
	state
	// saved holds the variables as the scope has them.
	saved [len(variables)]string
	// canAwaitReceipt is true in a Send whose route has a step for that.
	canAwaitReceipt bool
	// isLookingUp is true if that Send is only to settle the doubt about an earlier one.
	isLookingUp bool
}

func newTask(s *saga.Scope) (*task, error) {
	t := &task{Scope: s}
	for i, v := range variables[:] {
		t.saved[i], _ = s.Var(v.name)
		if err := v.read(&t.state, t.saved[i]); err != nil {
			return nil, err
		}
	}
	return t, nil
}

// save gives the scope the fields that have changed.
func (t *task) save() {
	for i, v := range variables[:] {
		if text := v.format(&t.state); text != t.saved[i] {
			t.SetVar(v.name, text)
			t.saved[i] = text
		}
	}
}

// An action is the work of a step. It is a transform, and also a transport.
type action func(ctx context.Context, t *task, m saga.Message) (saga.Message, error)

func (act action) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	t, err := newTask(s)
	if err != nil {
		return m, err
	}
	m, err = act(ctx, t, m)
	if err == nil {
		t.save()
	}
	return m, err
}

func (act action) Call(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	return act.Transform(ctx, s, m)
}

// A condition decides by a saga's state whether a step runs.
type condition func(state) bool

func (holds condition) Match(_ context.Context, s *saga.Scope, _ saga.Message) (bool, error) {
	t, err := newTask(s)
	return err == nil && holds(t.state), err
}

// runHostCode runs a map, a custom step or a transport on the step's own scope.
// Those share the variables with the hub, so it puts back each that is not theirs
// to change, and returns their names.
func (t *task) runHostCode(ctx context.Context, code transform.Func, m saga.Message) (_ saga.Message, restored []string, err error) {
	t.save()
	convoy := t.flowConvoy
	m, err = code(ctx, t.Scope, m)
	for i, v := range variables[:] {
		text, _ := t.Var(v.name)
		switch {
		case text == t.saved[i]:
		case v.open:
			t.saved[i] = text
			_ = v.parse(&t.state, text) // the open ones are plain text
		default:
			t.SetVar(v.name, t.saved[i])
			restored = append(restored, v.name)
		}
	}
	// Only the second key orders deliveries, so it follows the first until it is set itself.
	if t.transportConvoy == convoy {
		t.transportConvoy = t.flowConvoy
	}
	return m, restored, err
}

func (t *task) warnRestored(what string, names []string) {
	for _, name := range names {
		t.warnf("%s set the variable %q, which is the hub's and keeps its value; use another name", what, name)
	}
}

func (t *task) warnf(format string, args ...any) {
	t.Warn(saga.Finding{Flag: "warning", Text: fmt.Sprintf(format, args...)})
}

// trial returns a task like t, with other variables, whose effects go nowhere.
func (t *task) trial(vars map[string]string) (*task, error) {
	s := &saga.Scope{
		SagaID: t.SagaID, Route: t.Route, Step: t.Step, Attempt: t.Attempt, Time: t.Time,
		Limits: t.Limits, Cache: t.Cache, Turn: t.Turn,
	}
	s.StartWith(vars)
	return newTask(s)
}

// inherited returns the state that a child starts from.
func (t *task) inherited() state { return state{routing: t.routing} }

// passedOn returns the variables that a child in this state starts with: its own,
// and those that the host has set.
func (t *task) passedOn(st state) map[string]string {
	vars := st.vars()
	for name, value := range t.Vars() {
		_, isSet := vars[name]
		if !isSet && !strings.HasPrefix(name, ownPrefix) && name != receipt.ProofVar && (value == "" || !isVariable(name)) {
			vars[name] = value
		}
	}
	return vars
}

// child returns a submission to one of the hub's routes.
func (t *task) child(route string, st state, m saga.Message) saga.Submission {
	st.route = route
	m.Type = ""
	vars := t.passedOn(st)
	if route == fileRoute {
		vars = sealed(vars)
	}
	return saga.Submission{Route: route, Message: m, Vars: vars, KeepRefused: true}
}
