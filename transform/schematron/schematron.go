// Package schematron validates XML messages against ISO Schematron rules, such
// as those of EN 16931, Peppol and XRechnung. It is pure Go.
//
// The query bindings xslt2 and xpath2 give XPath 2.0 with exact decimals. The
// binding xslt, which is the default, gives its XPath 1.0 compatibility mode.
// Rules that are published precompiled, as XSLT that writes SVRL, load too.
// Whatever is not supported is an error that names it.
//
// Official rules are written for processors that compile them to XSLT. These points
// follow such processors:
//
//   - A pattern's variable is visible in other patterns, unless several declare that
//     name.
//   - A variable is evaluated only if a test needs it.
//   - If the document causes an error in the predicate of a rule's context, the node
//     does not match. But a value of the wrong type, as in string(Code) = 380, fails
//     the check, since it would switch the rule off.
//   - The prefixes xs, xsd and fn need no ns.
//
// document(), doc() and a pattern's documents resolve against the main file. A path
// that starts with "/" or ".." is evaluated once for all the nodes that share its
// start, so a rule for each line may use the invoice's totals. Precompiled rules that
// write no SVRL give an error, never a pass.
package schematron

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"time"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/stylesheet"
)

// A Schema is one or more sets of rules, and a [transform.Transform] that passes
// valid messages on unchanged. It is safe for concurrent use.
type Schema struct{ sets []ruleSet }

// A ruleSet is the rules of one file, with the host's settings for them.
type ruleSet struct {
	rules rules // nil if it stands for a Schema that was never loaded
	zone  *time.Location
	flags map[string]string // by the id of an assert or report
}

// rules are compiled from Schematron, or precompiled.
type rules interface {
	apply(ctx context.Context, doc *xmltree.Node, in stylesheet.Input) (result, error)
}

// A result is what one set of rules found in one document.
type result interface {
	head() *heading
	findings() []saga.Finding
	// missed reports whether no rule fired because the rules are not for such a document.
	missed(doc *xmltree.Node) bool
	// write writes the SVRL from the first pattern on.
	write(*svrlWriter)
}

// Options adjust [Load].
type Options struct {
	// Phase names the phase whose patterns are checked. "#ALL" checks every
	// pattern. The default, also written "#DEFAULT", is the schema's
	// defaultPhase, or every pattern if it has none. Precompiled rules have the
	// phase that they were compiled for, and refuse any other setting.
	Phase string
	// Locations maps the URLs that the rules include or read to files in the file
	// system. A key that ends in a slash also stands for every URL that starts
	// with it, and its value is then a folder.
	Locations map[string]string
	// TimeZone is the zone of current-date(), and of the dates and times that
	// have none. The default is UTC, so that every machine gives the same verdict.
	TimeZone *time.Location
}

// Load compiles the rules that have the given name in fsys: a Schematron schema,
// or a stylesheet that one was compiled to. opts may be nil.
//
// What the rules include is read from fsys and nowhere else; a location that is
// a URL, or that leads out of fsys, is an error. The same holds for documents
// that they read with document(), doc() or a pattern's documents attribute.
// Those are read when first needed, and kept.
func Load(fsys fs.FS, name string, opts *Options) (*Schema, error) {
	opts = cmp.Or(opts, &Options{})
	rules, err := load(fsys, name, opts)
	if err != nil {
		return nil, fmt.Errorf("schematron: %w", err)
	}
	return &Schema{[]ruleSet{{rules: rules, zone: cmp.Or(opts.TimeZone, time.UTC)}}}, nil
}

func load(fsys fs.FS, name string, opts *Options) (rules, error) {
	files, err := resolve.New(fsys, opts.Locations)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	doc, err := files.Parse(name)
	if err != nil {
		return nil, err
	}
	if doc.FirstElement().Space() == stylesheet.Namespace {
		return loadPrecompiled(files, doc.FirstElement(), name, opts.Phase)
	}
	return compile(files, doc.FirstElement(), opts.Phase)
}

// Combine returns a schema that applies all the given ones, in order, for one
// report. A chain of them would stop at the first that finds an error.
func Combine(schemas ...*Schema) *Schema {
	all := &Schema{}
	for _, x := range schemas {
		all.sets = append(all.sets, x.ruleSets()...)
	}
	return all
}

// ruleSets returns a copy of x's sets. For a schema that was never loaded it has
// one that fails [Schema.Validate], so that no rules go missing unnoticed.
func (x *Schema) ruleSets() []ruleSet {
	if x == nil || len(x.sets) == 0 {
		return []ruleSet{{}}
	}
	return slices.Clone(x.sets)
}

// Regrade returns a schema like x, whose findings have other flags. flags maps the
// id of an assert or report to its new flag, such as "warning" or "fatal". An id
// that no rule has does nothing. x stays as it is, and shares its compiled rules.
func (x *Schema) Regrade(flags map[string]string) *Schema {
	sets := x.ruleSets()
	for i := range sets {
		merged := map[string]string{}
		maps.Copy(merged, sets[i].flags)
		maps.Copy(merged, flags)
		delete(merged, "") // it would stand for every rule without an id
		sets[i].flags = merged
	}
	return &Schema{sets}
}

// Validate lets an engine refuse a Schema that was never loaded. To validate a
// document, call [Schema.Check] or [Schema.Transform].
func (x *Schema) Validate() error {
	if slices.ContainsFunc(x.ruleSets(), func(set ruleSet) bool { return set.rules == nil }) {
		return errors.New("schematron: the schema was not made by Load")
	}
	return nil
}

// Transform returns m unless its body breaks a rule, in which case it returns a
// [saga.FindingsError] with the report's [Report.Errors]. Either way it records
// the [Report.Warnings] with [saga.Scope.Warn].
//
// It also refuses a document on which no rule fired, if the rules' contexts start from
// other roots or the document has none of their namespaces. That finding has the ID
// "SCHEMATRON". It is not the standard's, so [Report.Findings] lacks it.
func (x *Schema) Transform(ctx context.Context, s *saga.Scope, m saga.Message) (saga.Message, error) {
	report, err := x.Check(ctx, s, m)
	if err == nil {
		err = report.Enforce(s)
	}
	if err != nil {
		return saga.Message{}, err
	}
	return m, nil
}

// Check applies the rules to m's body and reports what they find. s, which may
// be nil, gives the limits and the time that current-date() reads.
//
// An error means that there is no verdict: the body is malformed or past a
// limit, or a test could not be evaluated, as when it adds up an amount that is
// not a number. It is permanent unless ctx ended.
func (x *Schema) Check(ctx context.Context, s *saga.Scope, m saga.Message) (*Report, error) {
	if err := x.Validate(); err != nil {
		return nil, saga.Permanent(err)
	}
	if s == nil {
		s = &saga.Scope{}
	}
	report, err := x.check(ctx, s, m)
	if err != nil {
		return nil, fmt.Errorf("schematron: %w", err)
	}
	return report, nil
}

func (x *Schema) check(ctx context.Context, s *saga.Scope, m saga.Message) (*Report, error) {
	ctx, end, err := document.BeginWork(ctx, s, m)
	if err != nil {
		return nil, err
	}
	defer end()

	doc, err := document.ReadXML(s, m)
	if err != nil {
		return nil, err
	}
	now := s.Time
	if now.IsZero() {
		now = time.Now()
	}
	report := &Report{}
	for _, set := range x.sets {
		result, err := set.rules.apply(ctx, doc, stylesheet.Input{Now: now.In(set.zone), Limits: s.Limits})
		if err != nil && ctx.Err() != nil {
			return nil, context.Cause(ctx)
		} else if err != nil {
			return nil, saga.Permanent(err)
		}
		report.add(section{result, set.flags})
	}
	if !slices.ContainsFunc(report.sections, func(s section) bool { return !s.missed(doc) }) {
		report.unchecked = []saga.Finding{notForDocument(doc)}
	}
	return report, nil
}
