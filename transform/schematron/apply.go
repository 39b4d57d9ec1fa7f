package schematron

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/stylesheet"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// A pass is one pattern applied to one document.
type pass struct {
	pattern  *pattern
	document string  // "" for the message itself
	firings  []int32 // the rule that each node matched
	outcomes []outcome
}

// An outcome is a failed assert or a successful report.
type outcome struct {
	firing  int
	check   *check
	finding saga.Finding
	notes   []rendering
}

// compiledResult is what compiled rules found in one document.
type compiledResult struct {
	*compiledRules
	passes []pass
}

func (x *compiledRules) apply(ctx context.Context, doc *xpath.Node, in stylesheet.Input) (result, error) {
	report, run := &compiledResult{compiledRules: x}, x.newRun(ctx, doc, in)
	for _, p := range x.patterns {
		if p.documents == nil {
			if err := report.add(run, pass{pattern: p}, doc); err != nil {
				return nil, err
			}
			continue
		}
		uris, err := run.Evaluate(p.documents, doc)
		if err != nil {
			return nil, fmt.Errorf("evaluating the documents %s: %w", p.documents, err)
		}
		for _, uri := range uris.Strings() {
			other, err := run.Load(xpath.ResolveURI(x.base, uri))
			if err == nil {
				err = report.add(x.newRun(ctx, doc, in), pass{pattern: p, document: uri}, other)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return report, nil
}

func (x *compiledRules) newRun(ctx context.Context, doc *xpath.Node, in stylesheet.Input) *xpath.Run {
	run := x.program.NewRun(ctx, doc, &xpath.Inputs{Now: in.Now, Zone: in.Now.Location()})
	x.startLibrary(run, in)
	return run
}

// add makes a pass over doc.
func (r *compiledResult) add(run *xpath.Run, p pass, doc *xpath.Node) error {
	matches, err := run.Match(p.pattern.contexts, doc)
	if err != nil {
		return err
	}
	p.firings = make([]int32, len(matches))
	for i, f := range matches {
		p.firings[i] = int32(f.Pattern)
		for _, k := range p.pattern.rules[f.Pattern].checks {
			value, err := run.Test(k.test, f.Node)
			if err == nil && value == k.firesOn {
				var o outcome
				o, err = k.describe(run, f.Node, r.prefixes)
				o.firing = i
				p.outcomes = append(p.outcomes, o)
			}
			if err != nil {
				name := cmp.Or(k.id, "the test "+datatype.NormalizeSpace(k.test.String()))
				return fmt.Errorf("evaluating %s at %s: %w", name, xpath.PathTo(f.Node, r.prefixes), err)
			}
		}
	}
	r.passes = append(r.passes, p)
	return nil
}

func (r *compiledResult) missed(doc *xpath.Node) bool {
	fired := slices.ContainsFunc(r.passes, func(p pass) bool { return len(p.firings) > 0 })
	return !fired && r.subject.excludes(doc)
}

func (r *compiledResult) findings() (all []saga.Finding) {
	for _, p := range r.passes {
		for _, o := range p.outcomes {
			all = append(all, o.finding)
		}
	}
	return all
}

func (k *check) describe(run *xpath.Run, at *xpath.Node, prefixes map[string]string) (outcome, error) {
	o, subject := outcome{check: k}, at
	if k.subject != nil {
		items, err := run.Evaluate(k.subject, at)
		if err != nil {
			return o, err
		}
		if nodes, _ := items.Nodes(); len(nodes) > 0 {
			subject = nodes[0]
		}
	}
	for _, n := range k.notes {
		rendered, err := n.message.render(run, at)
		if err != nil {
			return o, err
		}
		o.notes = append(o.notes, rendered)
	}
	rendered, err := k.message.render(run, at)
	o.finding = saga.Finding{ID: k.id, Flag: k.severity, Text: rendered.text, Location: xpath.PathTo(subject, prefixes)}
	return o, err
}
