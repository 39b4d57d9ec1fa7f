package document

import (
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
)

// Members returns an object's members, or an element's attributes and child
// elements. Each has its name, without a prefix, as its Key.
func (v Value) Members() []Value {
	if v.Kind == Object {
		return v.Children
	}
	if v.Kind != Element {
		return nil
	}
	var members []Value
	for a := range v.node.Attributes() {
		members = append(members, Value{Kind: String, Key: a.Local(), node: a})
	}
	for c := range v.node.Elements() {
		members = append(members, Value{Kind: Element, Key: c.Local(), node: c})
	}
	return members
}

// OwnText is [Value.Text], less the text of an element's child elements.
func (v Value) OwnText() string {
	if v.Kind != Element {
		return v.Text()
	}
	var text strings.Builder
	for child := range v.node.Children() {
		if child.Kind() == xmltree.TextNode {
			text.WriteString(child.String())
		}
	}
	return text.String()
}
