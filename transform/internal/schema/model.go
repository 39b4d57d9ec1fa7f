// Package schema loads the documents of an XML Schema 1.0 into a plain model.
//
// [Load] reads the files, checks their syntax, builds the components, and then
// checks the components against each other. In the model every reference is a
// pointer, and each type holds all that it inherits. Every component keeps the
// element that defines it, for its line and its annotations. A model never
// changes, so goroutines may share it.
//
// Package validator checks documents against a model.
package schema

import (
	"math"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/internal/datatype"
)

// InstanceNamespace is the namespace of xsi:type and xsi:nil.
const InstanceNamespace = "http://www.w3.org/2001/XMLSchema-instance"

// A Schema holds the global components of all the files that were loaded.
type Schema struct {
	// Source is the xs:schema element of the first file.
	Source     *xmltree.Node
	Elements   map[xmltree.Key]*Element
	Attributes map[xmltree.Key]*Attribute
	// RootSpaces holds the namespaces of the documents that the schema is for. What it
	// imports from others is only a part of those.
	RootSpaces map[string]bool
	// Types includes the built-in ones.
	Types map[xmltree.Key]*Type
	// ComplexTypes lists named and anonymous ones, each at its [Type.Index].
	ComplexTypes []*Type
	AnyType      *Type
}

// An Element is an element declaration.
type Element struct {
	Name               *xmltree.Name
	Type               *Type
	Nillable, Abstract bool
	Preset             *Preset // nil if there is none
	Block, Final       Methods
	// Head is the element whose substitution group this one is in, or nil.
	Head *Element
	// Substitutes may stand wherever this element may.
	Substitutes []*Element
	Identities  []*Identity
	Source      *xmltree.Node
}

// An Attribute is an attribute declaration, or its use in a type.
type Attribute struct {
	Name     *xmltree.Name
	Type     *Type
	Required bool
	Preset   *Preset // nil if there is none
	Source   *xmltree.Node
}

// A Preset is a default or fixed value.
type Preset struct {
	Text  string
	Fixed bool
	// Source binds the prefixes in Text.
	Source *xmltree.Node
}

// Methods is a set of the ways in which one component can be made from another.
type Methods uint8

// The methods, as block and final name them.
const (
	ByExtension Methods = 1 << iota
	ByRestriction
	BySubstitution
	ByList
	ByUnion
)

// A Variety is one of the kinds of type.
type Variety uint8

// The varieties. All but Complex are simple.
const (
	Complex Variety = iota
	Atomic
	List
	Union
)

// A Type is a simple or complex type.
type Type struct {
	Name    *xmltree.Name // nil if anonymous
	Variety Variety
	Base    *Type   // nil for xs:anyType
	Method  Methods // ByExtension or ByRestriction
	Final   Methods
	// Text is the simple type of an element's text: the type itself if it is
	// simple, and nil if the content is elements, mixed or empty.
	Text   *Type
	Source *xmltree.Node // nil if built in

	// These describe a complex type.
	Index           int
	Content         *Particle // nil if the content is text or empty
	Mixed, Abstract bool
	Attributes      []*Attribute
	AnyAttribute    *Wildcard
	Block           Methods

	// These describe a simple type.
	Builtin datatype.Type // the nearest built-in ancestor of an atomic type
	Item    *Type         // of a list
	Members []*Type       // of a union
	Facets  Facets
	// Refers is set if a value can hold an xs:ID, xs:IDREF or xs:ENTITY, which
	// have a meaning in the document as a whole.
	Refers bool
	// qualified is set if a value can hold a prefix.
	qualified bool
	// size counts the types that checking one value can visit.
	size int
}

// Unbounded is the [Particle.Max] of maxOccurs="unbounded". No tree has so many nodes.
const Unbounded = math.MaxInt32

// A Particle is an element, a wildcard or a group, with how often it occurs.
type Particle struct {
	Min, Max int
	// Exactly one of these is set.
	Element  *Element
	Wildcard *Wildcard
	Group    *Group
	Source   *xmltree.Node
}

// Emptiable reports whether the particle is satisfied by no element at all.
func (p *Particle) Emptiable() bool { return p.Min == 0 || p.Group != nil && p.Group.Emptiable }

// A Compositor says how the particles of a group combine.
type Compositor uint8

// The compositors.
const (
	Sequence Compositor = iota
	Choice
	All
)

// A Group is a sequence, choice or all. All references to a named one share it.
type Group struct {
	Compositor Compositor
	Particles  []*Particle
	// Emptiable is set if one occurrence is satisfied by no element at all.
	Emptiable bool
}

// An Identity is an xs:unique, xs:key or xs:keyref.
type Identity struct {
	Name *xmltree.Name
	// Required is set for a key, which needs all its fields.
	Required bool
	// Refer is set for a keyref.
	Refer    *Identity
	Selector Selection
	Fields   []Selection
	Source   *xmltree.Node
}

// String returns the type's name for a message, or that of its nearest named ancestor.
func (t *Type) String() string {
	for t.Name == nil {
		t = t.Base
	}
	return t.Name.Written
}

// DerivesFrom reports whether t is base, or is made from it by no blocked method.
func (t *Type) DerivesFrom(base *Type, blocked Methods) bool {
	for step := t; step != nil; step = step.Base {
		if step == base {
			return true
		}
		if step.Method&blocked != 0 {
			break
		}
	}
	if blocked&ByRestriction != 0 {
		return false
	}
	for _, member := range base.Members {
		if t.DerivesFrom(member, blocked) {
			return true
		}
	}
	return false
}
