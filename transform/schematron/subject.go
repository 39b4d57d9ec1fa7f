package schematron

import (
	"fmt"
	"slices"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// A subject is the elements that a set's contexts name. It tells why no rule fired:
// the document may lack an optional part, or be of a kind that the rules are not for.
type subject []xpath.Step

func (s *subject) add(context string, namespaces map[string]string) error {
	steps, err := xpath.StepsOf(context, namespaces)
	*s = append(*s, steps...)
	return err
}

// excludes reports whether the contexts show that they are not for doc. They do if
// they start from other roots, or if doc has none of their namespaces.
func (s subject) excludes(doc *xmltree.Node) bool {
	root := doc.FirstElement()
	namesRoot := func(step xpath.Step) bool {
		return (step.Local == root.Local() || step.Local == "*") && isInSpaceOf(step, root)
	}
	switch {
	case len(s) == 0, slices.ContainsFunc(s, namesRoot):
		return false
	case slices.ContainsFunc(s, func(step xpath.Step) bool { return step.AtRoot }):
		return true
	}
	seen := map[string]bool{}
	nodes := doc.Tree().Nodes()
	for i := range nodes {
		n := &nodes[i]
		if n.Kind() != xmltree.ElementNode || seen[n.Space()] {
			continue
		}
		seen[n.Space()] = true
		if slices.ContainsFunc(s, func(step xpath.Step) bool { return isInSpaceOf(step, n) }) {
			return false
		}
	}
	return true
}

func isInSpaceOf(step xpath.Step, n *xmltree.Node) bool {
	return step.AnySpace || step.Space == n.Space()
}

// notForDocument is the finding for a document that every set excludes.
func notForDocument(doc *xmltree.Node) saga.Finding {
	root := doc.FirstElement()
	space := xpath.SpaceInWords(root.Space())
	text := fmt.Sprintf("No rule applies: the rules are for another kind of document. Its root is %.200s in %s.", root.Local(), space)
	return saga.Finding{ID: "SCHEMATRON", Flag: "fatal", Text: text, Location: "/"}
}
