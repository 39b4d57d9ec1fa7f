package poll

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/saga"
)

// Windows can overlap only if a record that comes again can be told. So a source
// with a from-date and no Records looks whether its pages are nothing but a list.
// A page with anything else, such as an invoice's number beside its lines, may be
// one document, and nothing is ever cut out of that.

// aboutThePage matches the names, in small letters and without "_" and "-", of
// members that describe a page and are not its content.
var aboutThePage = regexp.MustCompile(`^(@.*|odata\..*|links?|meta|metadata|paging|pagination|warnings|schemalocation|` +
	`(total|record|item|result)?(count|size)|total(pages|items|records|results|elements|entries)?|` +
	`(next|prev|previous|first|last|self|current|continuation)?(page)?(link|url|token|cursor|number|size)?|` +
	`generated(at|on)|servertime|(request|correlation|trace)id|apiversion|took|` +
	`pages|perpage|offset|limit|skip|top|hasmore|more|done|status|success|ok)$`)

// findList looks for the records of a source that does not say where they are.
func (l *listing) findList(doc document.Value) {
	path := "."
	if doc.Kind != document.Array {
		path = onlyList(content(doc), "")
	}
	if path == "" || l.LookBack < 0 {
		return
	}
	l.cursor.List = path
	l.useList()
}

// useList keeps each page one message, and lets its repeats be cut out.
func (l *listing) useList() {
	l.Records = l.cursor.List
	l.WholePage = true
	l.OmitsEmpty = true
	l.foundList = true
}

// onlyList returns the path of the list that members are or lead to, or "".
func onlyList(members []document.Value, parent string) string {
	if len(members) == 0 {
		return ""
	}
	first := members[0]
	differs := func(m document.Value) bool { return m.Key != first.Key || !isNested(m) }
	if slices.ContainsFunc(members, differs) || strings.ContainsAny(first.Key, ".[]:") {
		return ""
	}
	if first.Kind == document.Array || len(members) > 1 {
		return first.Key
	}
	if first.Kind == document.Element && isListOf(parent, first.Key) {
		return first.Key
	}
	if inner := onlyList(content(first), first.Key); inner != "" {
		return first.Key + "." + inner
	}
	return ""
}

// isListOf reports whether an element's name shows it to be a list, even of one, as
// Orders and ArrayOfOrder do.
func isListOf(parent, child string) bool {
	return strings.Contains(strings.ToLower(parent), strings.ToLower(child))
}

// content returns v's members, less those that describe the page.
func content(v document.Value) []document.Value {
	return slices.DeleteFunc(slices.Clone(v.Members()), func(m document.Value) bool {
		name := strings.Map(plainLetter, m.Key)
		// A bare "number" is more likely a document's.
		return name != "number" && (aboutThePage.MatchString(name) || errorName.MatchString(name))
	})
}

// holdsNothing reports whether v is an empty page, such as <Orders/> or
// {"count":0,"orders":null}. It does not show where later pages have their list.
func holdsNothing(v document.Value) bool {
	switch {
	case v.Kind == document.Array:
		return len(v.Children) == 0
	case len(v.Members()) == 0:
		return leafText(v) == ""
	}
	members := content(v)
	holdsSomething := func(m document.Value) bool { return !holdsNothing(m) }
	return len(members) > 0 && !slices.ContainsFunc(members, holdsSomething)
}

func isNested(v document.Value) bool { return v.Kind == document.Array || len(v.Members()) > 0 }

// checkList refuses a page that is not the list which the earlier ones were. What
// else it holds would be lost if its records were all repeats.
func (l *listing) checkList(doc document.Value) error {
	if !l.foundList || l.Records == "." || !hasMoreThan(doc, strings.Split(l.Records, ".")) {
		return nil
	}
	return saga.Permanent(fmt.Errorf("the earlier replies were a list at %s, but this one starts %.100q; "+
		"if it is right, set Records and WholePage, or a negative LookBack", l.Records, doc.Root().Bytes()))
}

// hasMoreThan reports whether v has content that is not on the path. Beside the
// path, a plain value does no harm.
func hasMoreThan(v document.Value, path []string) bool {
	if len(path) == 0 {
		return false
	}
	members := content(v)
	onPath := slices.ContainsFunc(members, func(m document.Value) bool { return m.Key == path[0] })
	return v.Kind == document.Array || slices.ContainsFunc(members, func(m document.Value) bool {
		if m.Key == path[0] {
			return hasMoreThan(m, path[1:])
		}
		return isNested(m) || !onPath
	})
}
