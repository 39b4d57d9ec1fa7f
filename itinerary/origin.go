package itinerary

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"slices"

	"github.com/waybill/waybill/saga"
)

// While a file is taken apart, each of its sagas has the name of the source that it
// came from. That decides how it is decoded, and in whose name it may speak.

// FieldSource is tracked, with the source's name, for each file from a source.
const FieldSource = "itinerary.source"

const (
	sourceVar = FieldSource
	// sealVar holds the seal while a submission is admitted. It is stored empty.
	sealVar = "itinerary.seal"
)

// seal shows that the hub itself has named a submission's source. A host may fill a
// submission's variables from outside, but nobody there knows this.
var seal = rand.Text()

// submittable lists the hub's variables that a source may give a file.
var submittable = [...]string{VarBatchingKey, VarFlowConvoy, VarTransportConvoyKey, VarTest}

// stamp makes sub the submission of a file from this source, whatever it said before.
func (s *source) stamp(sub saga.Submission) saga.Submission {
	var st state
	st.source = s.name
	st.encoded = s.decoders != nil
	if sub.Hold != nil {
		st.route = fileRoute // set aside from the start, so that no file queues behind it
	}
	vars := sealed(st.vars())
	for name, value := range sub.Vars {
		if !isReserved(name) || slices.Contains(submittable[:], name) {
			vars[name] = value
		}
	}
	sub.Vars = vars
	sub.Fields = append(slices.Clip(sub.Fields), saga.Field{Name: FieldSource, Value: s.name})
	sub.Route = fileRoute
	sub.Entry = Entry
	sub.Message.Type = ""
	return sub
}

// sealed adds the seal to the variables of a submission to the file route.
func sealed(vars map[string]string) map[string]string {
	if vars[sourceVar] != "" {
		vars[sealVar] = seal
	}
	return vars
}

// A fileMatcher takes any file, unless it falsely says that it is from a source.
type fileMatcher struct{ entryMatcher }

func (fileMatcher) Match(_ context.Context, s *saga.Scope, _ saga.Message) (bool, error) {
	if source, _ := s.Var(sourceVar); source == "" {
		return true, nil
	}
	given, _ := s.Var(sealVar)
	if subtle.ConstantTimeCompare([]byte(given), []byte(seal)) == 0 {
		return false, saga.Permanent(errors.New("only the hub's sources can set the variable " + sourceVar))
	}
	s.SetVar(sealVar, "")
	return true, nil
}

// checkSender fails if a document's source may not send in the name that it gives.
// It must come before the document takes a dedupe key or a place in a convoy, since
// those would be the other partner's.
func (d *directory) checkSender(t *task, sender Identifier) error {
	if t.source == "" {
		return nil
	}
	s, err := lookUp(d.sources, "source", t.source)
	if err != nil || s.senders == nil {
		return err
	}
	claimed := d.identify(sender)
	switch {
	case claimed == nil:
		return Errorf(ErrWrongSender, "the source %q is tied to %q, but the sender is %s, which no partner has", s.name, s.senders[0].name, spell(sender))
	case !slices.Contains(s.senders, claimed):
		return Errorf(ErrWrongSender, "the source %q is tied to %q, but the sender is %q", s.name, s.senders[0].name, claimed.name)
	}
	return nil
}

// decodeAndSplit is split for a file that may have to be decoded first. All that the
// file holds is split in this one step, so it keeps the file's place in its convoy.
func (x *disassembler) decodeAndSplit(ctx context.Context, t *task, m saga.Message) error {
	if !t.encoded {
		return x.unpackAndSplit(ctx, t, m)
	}
	s, err := lookUp(x.dir.sources, "source", t.source)
	if err != nil {
		return err
	}
	files, err := s.decoders.apply(ctx, t, m)
	if saga.IsPermanent(err) && t.Corrected {
		// An operator cannot sign as the partner, so a correction may be plain.
		if plainErr := x.unpackAndSplit(ctx, t, m); !errors.Is(plainErr, ErrUnknownFormat) {
			return plainErr
		}
	}
	if err != nil {
		return err
	}
	for _, file := range files {
		err := x.unpackAndSplit(ctx, t, file)
		if saga.IsPermanent(err) {
			// It fails alone, and in a form that an operator can read and correct.
			t.Spawn(t.child(fileRoute, t.inherited(), file))
		} else if err != nil {
			return err
		}
	}
	return nil
}

// asItCame returns the state of a child that is to read the same file again.
func (t *task) asItCame() state {
	st := t.inherited()
	st.encoded = t.encoded
	return st
}
