package schematron

import (
	"cmp"
	"slices"

	"github.com/waybill/waybill/saga"
)

// A Report is what the rules found in one document.
type Report struct {
	// Findings holds the failed asserts and successful reports, by rule set, then
	// by pattern and then in document order.
	//
	// A Flag is that of the assert or report, or else of its rule; a role that
	// names a severity stands in for a missing flag. [Schema.Regrade] overrides it.
	// A Location is an XPath with the schema's prefixes.
	Findings []saga.Finding

	sections []section
	// unchecked holds a finding if the rules are for another kind of document.
	unchecked []saga.Finding
}

// A section is one rule set's part of a report.
type section struct {
	result
	flags map[string]string
}

func (r *Report) add(s section) {
	r.sections = append(r.sections, s)
	for _, f := range s.findings() {
		f.Flag = cmp.Or(s.flags[f.ID], f.Flag)
		r.Findings = append(r.Findings, f)
	}
}

// Warnings returns the findings whose flag is warning, warn, caution,
// information, informational, info, hint or notice, in any letter case.
func (r *Report) Warnings() []saga.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f saga.Finding) bool { return !isWarning(f.Flag) })
}

// Errors returns the findings that are not warnings. A document is valid if
// there are none.
func (r *Report) Errors() []saga.Finding {
	return slices.DeleteFunc(slices.Clone(r.Findings), func(f saga.Finding) bool { return isWarning(f.Flag) })
}

// Enforce ends a step as [Schema.Transform] does, for one that has called Check
// to keep the report. It records the warnings on s, which may be nil, and returns
// a [saga.FindingsError] if there are errors, or the rules are not for the document.
func (r *Report) Enforce(s *saga.Scope) error {
	if warnings := r.Warnings(); s != nil && len(warnings) > 0 {
		s.Warn(warnings...)
	}
	if findings := append(r.Errors(), r.unchecked...); len(findings) > 0 {
		return &saga.FindingsError{Findings: findings}
	}
	return nil
}
