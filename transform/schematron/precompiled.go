package schematron

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/datatype"
	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/stylesheet"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// precompiledRules are a stylesheet that writes SVRL.
type precompiledRules struct {
	name    string
	sheet   *stylesheet.Stylesheet
	subject subject
}

func loadPrecompiled(files *resolve.Files, source *xmltree.Node, name, phase string) (*precompiledRules, error) {
	if phase != "" && phase != "#DEFAULT" {
		return nil, fmt.Errorf("%s is precompiled, so the phase %q cannot be chosen", name, phase)
	}
	sheet, err := stylesheet.Load(files, name, stylesheet.Options{})
	if err != nil {
		return nil, err
	}
	x := &precompiledRules{name: name, sheet: sheet}
	for template := range source.Elements() {
		if kind(template) != "xsl:template" || !reportsFiring(template) {
			continue
		}
		namespaces := template.Namespaces()
		namespaces[""] = cmp.Or(attr(template, "xpath-default-namespace"), attr(source, "xpath-default-namespace"))
		if err := x.subject.add(attr(template, "match"), namespaces); err != nil {
			return nil, fmt.Errorf("%s: %w", name, err)
		}
	}
	return x, nil
}

// reportsFiring reports whether element holds an svrl:fired-rule at any depth.
func reportsFiring(element *xmltree.Node) bool {
	below := element.Tree().Nodes()[element.Content():element.End()]
	for i := range below {
		if n := &below[i]; n.Kind() == xmltree.ElementNode && svrlKind(n) == "fired-rule" {
			return true
		}
	}
	return false
}

// precompiledResult is the SVRL that precompiled rules wrote for one document.
type precompiledResult struct {
	heading
	output   *xmltree.Node
	subject  subject
	prefixes map[string]string // by namespace, for locations
}

func (x *precompiledRules) apply(ctx context.Context, doc *xmltree.Node, in stylesheet.Input) (result, error) {
	written, err := x.sheet.ApplyToTree(ctx, doc, in)
	if err != nil {
		return nil, err
	}
	output := written.FirstElement()
	if output == nil || svrlKind(output) != "schematron-output" {
		// Any other stylesheet would find nothing wrong with any document.
		return nil, fmt.Errorf("%s wrote no SVRL, so it is not a set of rules", x.name)
	}
	r := &precompiledResult{output: output, subject: x.subject, prefixes: map[string]string{}}
	r.heading = heading{title: attr(output, "title"), version: attr(output, "schemaVersion"), phase: attr(output, "phase")}
	for n := range output.Elements() {
		if svrlKind(n) == "ns-prefix-in-attribute-values" {
			ns := binding{attr(n, "prefix"), attr(n, "uri")}
			r.namespaces = append(r.namespaces, ns)
			r.prefixes[ns.uri] = cmp.Or(r.prefixes[ns.uri], ns.prefix)
		}
	}
	return r, nil
}

// svrlKind returns the local name of an element of SVRL, and otherwise "".
func svrlKind(element *xmltree.Node) string {
	if element.Space() != svrlSpace {
		return ""
	}
	return element.Local()
}

func isOutcome(element *xmltree.Node) bool {
	return svrlKind(element) == "failed-assert" || svrlKind(element) == "successful-report"
}

func (r *precompiledResult) missed(doc *xmltree.Node) bool {
	return !reportsFiring(r.output) && r.subject.excludes(doc)
}

// findings looks at every depth, since some compilers nest what others list.
func (r *precompiledResult) findings() (all []saga.Finding) {
	var ofRule string
	nodes := r.output.Tree().Nodes()
	for i := range nodes {
		switch n := &nodes[i]; {
		case n.Kind() != xmltree.ElementNode:
		case svrlKind(n) == "fired-rule":
			ofRule = severity(n)
		case isOutcome(n):
			all = append(all, saga.Finding{
				ID:       strings.Clone(attr(n, "id")),
				Flag:     strings.Clone(cmp.Or(severity(n), ofRule)),
				Text:     strings.Clone(outcomeText(n)),
				Location: strings.Clone(r.withPrefixes(attr(n, "location"))),
			})
		}
	}
	return all
}

func outcomeText(outcome *xmltree.Node) string {
	for n := range outcome.Elements() {
		if svrlKind(n) == "text" {
			return datatype.NormalizeSpace(n.String())
		}
	}
	return ""
}

// spelledName matches the ways in which compilers write a name in a location.
// Each alternative has a group for the local name and one for the namespace.
var spelledName = regexp.MustCompile(`\*:([^\[/]+)\[namespace-uri\(\)='([^']*)'\]` + // ISO's skeleton for XSLT 2.0
	`|\*\[local-name\(\)='([^']+)' and namespace-uri\(\)='([^']*)'\]` + // and for XSLT 1.0
	`|Q\{([^}]*)\}([^\[/]+)`) // SchXslt, with the namespace first

// withPrefixes writes a location as the rules would give it if not precompiled.
func (r *precompiledResult) withPrefixes(location string) string {
	return spelledName.ReplaceAllStringFunc(location, func(name string) string {
		groups := spelledName.FindStringSubmatch(name)
		return xpath.NameTest(groups[2]+groups[4]+groups[5], groups[1]+groups[3]+groups[6], r.prefixes)
	})
}

func (r *precompiledResult) write(w *svrlWriter) {
	started := false
	for n := range r.output.Elements() {
		started = started || svrlKind(n) == "active-pattern" || svrlKind(n) == "fired-rule" || isOutcome(n)
		if !started {
			continue
		}
		if flag := w.flags[attr(n, "id")]; flag != "" && isOutcome(n) {
			n = withFlag(n, flag)
		}
		w.out = xmltree.Append(w.out, n)
		w.out = append(w.out, '\n')
	}
}

// withFlag returns a copy of an outcome that has another flag.
func withFlag(outcome *xmltree.Node, flag string) *xmltree.Node {
	var b xmltree.Builder
	b.StartElement(outcome.Name(), 0)
	for _, declaration := range outcome.InScope() {
		b.Copy(declaration)
	}
	for attribute := range outcome.Attributes() {
		if attribute.QName() != "flag" {
			b.Copy(attribute)
		}
	}
	b.Attribute(xmltree.NewName("", "flag", ""), flag)
	for child := range outcome.Children() {
		b.Copy(child)
	}
	return b.Finish()
}
