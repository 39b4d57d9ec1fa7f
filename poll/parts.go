package poll

import (
	"bytes"
	"crypto/sha256"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/outline"
)

// This file takes apart a page whose records are unknown, to compare it with another.
// Its parts are the items of its lists, or its lines if it is neither XML nor JSON.

// partDepth is how far below the top lists are looked for.
const partDepth = 6

// headName matches names in small letters, without "_" and "-".
var headName = regexp.MustCompile(`head(er)?$`)

// A part may be a record of its page.
type part struct {
	print fingerprint
	// identity is of its id, or zero.
	identity fingerprint
	// value is set in XML and JSON, and line otherwise.
	value document.Value
	line  []byte
	// isItem says that the page is well-formed without the part, and isPage that the
	// part is all of it.
	isItem, isPage bool
}

func (p part) text() []byte {
	if p.line != nil {
		return bytes.TrimSpace(p.line)
	}
	return p.value.Bytes()
}

// A splitPage is a page and its parts.
type splitPage struct {
	Reply
	parts []part
	// whole is the fingerprint of all that it holds.
	whole fingerprint

	ignore []string
	// ids is what the page says of its own identity. An invoice's line is another
	// part than the same line of another invoice.
	ids string
}

func (s REST) splitPage(reply Reply) splitPage {
	p := splitPage{Reply: reply, ignore: s.Ignore}
	switch {
	case reply.doc == nil:
		p.parts = linesOf(reply)
	case !holdsNothing(*reply.doc):
		p.splitDocument()
	}
	all := []byte("page")
	for _, part := range p.parts {
		all = append(all, part.print[:]...)
	}
	p.whole = printOf(sha256.Sum256(all))
	return p
}

func (p *splitPage) splitDocument() {
	root, path := *p.doc, ""
	if root.Kind == document.Element {
		root = root.Members()[0]
		path = root.Key
	}
	p.noteIDs(root, path)
	p.parts = p.partsIn(root, path, partDepth)
	if len(p.parts) == 0 {
		p.parts = []part{p.partOf(root, path, false)}
		p.parts[0].isPage = true
	}
}

func (p *splitPage) noteIDs(v document.Value, path string) {
	for _, member := range content(v) {
		name, at := strings.Map(plainLetter, member.Key), outline.PathTo(member, v, path)
		switch {
		case slices.Contains(p.ignore, at):
		case member.Kind == document.Object || isNested(member) && headName.MatchString(name):
			p.noteIDs(member, at)
		case outline.NamesID(name):
			p.ids += leafText(member) + "\n"
		}
	}
}

func (p *splitPage) partsIn(v document.Value, path string, depth int) []part {
	var parts []part
	if v.Kind == document.Array {
		for _, item := range v.Children {
			parts = append(parts, p.partOf(item, path, true))
		}
		return parts
	}
	members := content(v)
	count := map[string]int{}
	for _, member := range members {
		count[member.Key]++
	}
	for _, member := range members {
		at := outline.PathTo(member, v, path)
		isElement := member.Kind == document.Element
		isItem := isElement && (count[member.Key] > 1 || isNested(member) && isListOf(v.Key, member.Key))
		hasLists := member.Kind == document.Array || slices.ContainsFunc(member.Members(), isNested)
		switch {
		case echoName.MatchString(strings.Map(plainLetter, member.Key)):
		case hasLists && !isItem && depth > 1:
			parts = append(parts, p.partsIn(member, at, depth-1)...)
		case isItem || isElement && isNested(member): // XML does not show a list of one
			parts = append(parts, p.partOf(member, at, isItem))
		}
	}
	return parts
}

func (p *splitPage) partOf(v document.Value, path string, isItem bool) part {
	o := outline.Of(v, path, p.ignore)
	digest := o.Digest()
	found := part{print: printOf(sha256.Sum256(append(digest[:], p.ids...))), value: v, isItem: isItem}
	if identity := o.Identity(); identity != "" {
		found.identity = keyPrint(path + "\n" + identity + "\n" + p.ids)
	}
	return found
}

func (p part) prints() []fingerprint {
	if p.identity == (fingerprint{}) {
		return []fingerprint{p.print}
	}
	return []fingerprint{p.print, p.identity}
}

// prints returns what a later page and its parts are looked up in. In XML that is each
// element, since one that is alone in this page may be an item of a list in the next.
func (p *splitPage) prints() []fingerprint {
	prints := []fingerprint{p.whole}
	if p.doc != nil && p.doc.Kind == document.Element {
		return append(prints, p.elementPrints(*p.doc, "", partDepth+1)...)
	}
	for _, part := range p.parts {
		prints = append(prints, part.prints()...)
	}
	return prints
}

func (p *splitPage) elementPrints(v document.Value, path string, depth int) []fingerprint {
	var prints []fingerprint
	for _, member := range v.Members() {
		if member.Kind == document.Element && depth > 0 {
			at := outline.PathTo(member, v, path)
			prints = append(prints, p.partOf(member, at, false).prints()...)
			prints = append(prints, p.elementPrints(member, at, depth-1)...)
		}
	}
	return prints
}

// isOnePart reports whether the page has no lists.
func (p *splitPage) isOnePart() bool { return len(p.parts) == 1 && p.parts[0].isPage }

// A partCount counts pages without lists apart from the parts of the others, since
// such a page may be a record or may say that there is none.
type partCount struct {
	Pages int `json:"pages,omitempty"`
	Parts int `json:"parts,omitempty"`
}

func (p *splitPage) count() partCount {
	if p.isOnePart() {
		return partCount{Pages: 1}
	}
	return partCount{Parts: len(p.parts)}
}

func (c *partCount) add(other partCount) {
	c.Pages += other.Pages
	c.Parts += other.Parts
}

// pageLessParts returns a page as one message, less those of the cut parts that are items.
func (s REST) pageLessParts(p splitPage, cut []bool) Record {
	var values []document.Value
	var kept []byte
	for i, part := range p.parts {
		if cut[i] && part.isItem {
			values = append(values, part.value)
		} else {
			kept = append(kept, part.line...)
		}
	}
	if p.doc != nil || len(values) == 0 {
		return s.pageLess(p.Reply, values)
	}
	page := s.wholePage(p.Reply)
	page.Message.Body = kept
	return page
}
