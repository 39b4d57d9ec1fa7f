package xpath

import (
	"slices"
	"strconv"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/internal/datatype"
)

// A nodeTest selects nodes by kind and name. The zero value is node().
type nodeTest struct {
	nameKey              // a kind of 0 is any kind, and a local name of "" any name
	inSpace  bool        // the namespace must match
	exact    xmltree.Key // of the name, if it has both parts
	typed    bool        // it names a type
	never    bool        // it asks for a schema type, which no node here has
	document *nodeTest   // the test in document-node(element(...))
}

func (t *nodeTest) isExact() bool { return t.inSpace && t.local != "" && !t.never }

func (t *nodeTest) matches(n *Node) bool {
	switch {
	case t.kind != 0 && t.kind != n.Kind(), t.never:
		return false
	case t.inSpace && t.local != "":
		return t.exact == n.Name().Key
	case t.document != nil:
		matching := 0
		for c := range n.Children() {
			if t.document.matches(c) {
				matching++
			} else if c.Kind() == xmltree.ElementNode || c.Kind() == xmltree.TextNode {
				return false
			}
		}
		return matching == 1
	}
	return (t.local == "" || t.local == n.Local()) && (!t.inSpace || t.space == n.Space())
}

// String returns the test for a message, without its namespace or type.
func (t *nodeTest) String() string {
	words := [...]string{"node", "document-node", "element", "attribute", "text", "comment", "processing-instruction"}
	return words[t.kind] + "(" + t.local + ")"
}

// key returns a text that differs between different tests.
func (t *nodeTest) key() string {
	if t.document != nil {
		return "/" + t.document.key()
	}
	return strconv.Itoa(int(t.kind)) + strconv.FormatBool(t.inSpace) + strconv.FormatBool(t.never) + " " + t.local + " " + t.space
}

func isKindTest(name string) bool {
	switch name {
	case "node", "text", "comment", "processing-instruction", "document-node", "element", "attribute", "schema-element", "schema-attribute":
		return true
	}
	return false
}

func (p *parser) nodeTest(principal xmltree.Kind) nodeTest {
	if t := p.peek(0); isKindTest(t.text) && p.at(t.text, "(") {
		return p.kindTest()
	}
	test := nodeTest{nameKey: nameKey{kind: principal}}
	switch t := p.peek(0); {
	case p.accept("*"):
	case t.kind == nameToken && strings.HasPrefix(t.text, "*:"):
		test.local = p.next().text[2:]
	case t.kind == nameToken && strings.HasSuffix(t.text, ":*"):
		test.space, test.inSpace = p.static.expand(p.next().text, "").Space, true
	default:
		return p.nameTest(principal)
	}
	return test
}

func (p *parser) nameTest(kind xmltree.Kind) nodeTest {
	space := ""
	if kind == xmltree.ElementNode {
		space = p.static.Namespaces[""]
	}
	name := p.qname(space)
	asked := Name{kind, name.Space, name.Local}
	if p.asked != nil && !slices.Contains(p.asked, asked) {
		p.asked = append(p.asked, asked)
	}
	if slices.Contains(p.dialect.AnySpace, asked) {
		return nodeTest{nameKey: nameKey{kind: kind, local: name.Local}}
	}
	return nodeTest{nameKey: nameKey{kind, name.Space, name.Local}, inSpace: true, exact: xmltree.KeyOf(name.Space, name.Local)}
}

func (p *parser) kindTest() (test nodeTest) {
	word := p.next().text
	p.expect("(")
	switch word {
	case "text":
		test.kind = xmltree.TextNode
	case "comment":
		test.kind = xmltree.CommentNode
	case "processing-instruction":
		test.kind = xmltree.InstructionNode
		if t := p.peek(0); t.kind == nameToken || t.kind == stringToken {
			test.local = datatype.TrimSpace(t.text)
			if !datatype.IsNCName(test.local) {
				panic(p.expected("a name without a prefix"))
			}
			p.next()
		}
	case "document-node":
		test.kind = xmltree.DocumentNode
		if p.at("element", "(") || p.at("schema-element", "(") {
			test.document = new(p.kindTest())
		}
	case "element":
		test = p.namedKindTest(xmltree.ElementNode, "untyped", "anyType")
	case "attribute":
		test = p.namedKindTest(xmltree.AttributeNode, "untypedAtomic", "anyAtomicType", "anySimpleType", "anyType")
	case "schema-element", "schema-attribute":
		panic(unsupported("%s(), which needs a schema,", word))
	}
	p.expect(")")
	return test
}

// namedKindTest reads the inside of element(...) or attribute(...). types are
// those that an unvalidated node of the kind has.
func (p *parser) namedKindTest(kind xmltree.Kind, types ...string) nodeTest {
	test := nodeTest{nameKey: nameKey{kind: kind}}
	if p.at(")") {
		return test
	}
	if !p.accept("*") {
		test = p.nameTest(kind)
	}
	if !p.accept(",") {
		return test
	}
	name := p.qname(p.static.Namespaces[""])
	if kind == xmltree.ElementNode {
		p.accept("?")
	}
	if !HasType(name) {
		panic(errorf("XPST0008", "there is no type %s", name.Local))
	}
	test.typed = true
	test.never = !slices.Contains(types, name.Local)
	return test
}
