package transform

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/internal/xpath"
)

// This file tells a path that finds nothing because the document has nothing, from
// one that finds nothing because it has the wrong namespace.

const (
	instanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"
	// maxNamesakes bounds how many an error lists.
	maxNamesakes = 4
)

// A sighting is what a document has of a name that an expression asks for.
type sighting struct {
	wanted  xpath.Name
	present bool
	// elsewhere holds other namespaces in which the document has the local name.
	elsewhere []string
}

// sightings returns those of the names that the tree has in another namespace.
func sightings(tree *xmltree.Node, names []xpath.Name) []sighting {
	if tree == nil || len(names) == 0 {
		return nil
	}
	all := make([]sighting, len(names))
	for i, name := range names {
		all[i].wanted = name
	}
	nodes := tree.Tree().Nodes()
	for i := range nodes {
		n := &nodes[i]
		if n.Kind() != xmltree.ElementNode && n.Kind() != xmltree.AttributeNode {
			continue
		}
		for j := range all {
			all[j].note(n)
		}
	}
	return slices.DeleteFunc(all, func(s sighting) bool { return len(s.elsewhere) == 0 })
}

func (s *sighting) note(n *xmltree.Node) {
	if n.Local() != s.wanted.Local || n.Kind() != s.wanted.Kind {
		return
	}
	switch space := n.Space(); {
	case space == s.wanted.Space:
		s.present = true
	case space == document.Namespace, space == instanceNamespace, space == xmltree.XMLNamespace:
		// json:type and xsi:type stand beside a document's own @type, and are not it.
	case len(s.elsewhere) < maxNamesakes && !slices.Contains(s.elsewhere, space):
		s.elsewhere = append(s.elsewhere, space)
	}
}

// unprefixed returns the names in no namespace, for which the author chose none.
func unprefixed(names []xpath.Name) []xpath.Name {
	return slices.DeleteFunc(slices.Clone(names), func(name xpath.Name) bool { return name.Space != "" })
}

// checkValue fails if a wrong namespace may have decided a key or a split.
func (e *Expr) checkValue(ctx context.Context, v evaluation) error {
	names := e.compiled.Names()
	if len(v.found) > 0 {
		// As in if (/v1:Order) then…, a prefix may be there to tell namespaces apart.
		names = unprefixed(names)
	}
	return e.checkNamespaces(ctx, v, names, func(_ *xpath.Expr, other xpath.Sequence) bool {
		return slices.Equal(other.Strings(), v.found.Strings())
	})
}

// checkCondition fails if a missing namespace may have decided a condition.
func (e *Expr) checkCondition(ctx context.Context, v evaluation, verdict bool) error {
	return e.checkNamespaces(ctx, v, unprefixed(e.compiled.Names()), func(loose *xpath.Expr, other xpath.Sequence) bool {
		otherVerdict, err := loose.Bool(other)
		return err == nil && otherVerdict == verdict
	})
}

// checkNamespaces evaluates e again with the names' namespaces ignored, and fails
// unless that agrees with v.
func (e *Expr) checkNamespaces(ctx context.Context, v evaluation, names []xpath.Name, agrees func(*xpath.Expr, xpath.Sequence) bool) error {
	if v.foundNodes() {
		return nil
	}
	suspects := sightings(v.tree, names)
	if len(v.found) > 0 {
		// count(//Line) is right if there are such lines, whatever else is called Line.
		suspects = slices.DeleteFunc(suspects, func(s sighting) bool { return s.present })
	}
	if len(suspects) == 0 {
		return nil
	}
	ignoring := dialect()
	for _, s := range suspects {
		ignoring.AnySpace = append(ignoring.AnySpace, s.wanted)
	}
	loose, err := ignoring.Compile(e.source, e.namespaces)
	if err != nil {
		return e.fail(err)
	}
	other, err := loose.Evaluate(ctx, v.tree, &v.inputs)
	switch {
	case err == nil && agrees(loose, other):
		return nil
	case ctx.Err() != nil:
		return ctx.Err()
	}
	return e.fail(fmt.Errorf("%w: %s; bind a prefix to the document's namespace, or write *:%s for any",
		saga.ErrInvalid, describe(suspects), suspects[0].wanted.Local))
}

func describe(suspects []sighting) string {
	var clauses []string
	for _, s := range suspects[:min(len(suspects), maxNamesakes)] {
		var spaces []string
		for _, space := range s.elsewhere {
			spaces = append(spaces, xpath.SpaceInWords(space))
		}
		clauses = append(clauses, fmt.Sprintf("the path asks for %s in %s, but the document has it in %s",
			s.wanted.Local, xpath.SpaceInWords(s.wanted.Space), strings.Join(spaces, " and ")))
	}
	return strings.Join(clauses, "; ")
}
