package poll

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
)

// linesType matches the media types that are in use for JSON Lines.
var linesType = regexp.MustCompile(`(?i)nd-?json|json-?l|ldjson|stream\+json`)

// parseReply reads XML, JSON or JSON Lines. The last is read as an array.
func parseReply(m saga.Message, limits saga.Limits) (doc document.Value, lines bool, err error) {
	doc, err = document.Parse(m, limits)
	if err == nil {
		return doc, false, nil
	}
	text, textErr := xmltree.UTF8(m.Body, m.ContentType)
	if textErr != nil {
		return doc, false, err
	}
	var values [][]byte
	number := 0
	for line := range bytes.Lines(text) {
		number++
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		value, lineErr := document.CheckJSON(line, limits.Depth)
		if lineErr != nil && len(values) == 0 {
			return doc, false, err
		}
		if lineErr != nil {
			return doc, false, fmt.Errorf("line %d of the JSON Lines: %w", number, lineErr)
		}
		values = append(values, value)
	}
	if len(values) == 0 {
		return doc, false, err
	}
	doc, err = document.ParseJSON(jsonArray(values), limits)
	return doc, true, err
}

func jsonArray(values [][]byte) []byte {
	return slices.Concat([]byte("["), bytes.Join(values, []byte(",")), []byte("]"))
}

// split returns the records in a reply, and sets its count of them. A source
// without a path for records has the page as its one record.
func (l *listing) split(reply *Reply) ([]Record, error) {
	m := reply.Message
	declaredLines := linesType.MatchString(m.ContentType)
	mayBeEmpty := l.Records == "" || l.OmitsEmpty || declaredLines || l.cursor.Lines
	isFirst := l.cursor.At == Position{}
	if m.Status == http.StatusNoContent || mayBeEmpty && len(bytes.TrimSpace(m.Body)) == 0 {
		l.foundNothing = isFirst
		return nil, nil
	}
	if l.Records == "" && l.Key == "" && !l.windowed && l.Pager == nil { // nothing depends on what it says
		reply.Records = 1
		return []Record{l.wholePage(*reply)}, nil
	}
	doc, lines, err := parseReply(m, reply.limits)
	if err == nil && declaredLines && !lines && doc.Kind == document.Object && l.Records == "" && l.Key == "" {
		doc, err = document.ParseJSON(jsonArray([][]byte{doc.Bytes()}), reply.limits) // one line is a list too
		lines = true
	}
	if err == nil {
		reply.doc, reply.lines = &doc, lines
		l.cursor.Lines = l.cursor.Lines || lines
	} else if l.Records != "" || l.Key != "" { // otherwise the page need not be XML or JSON
		return nil, err
	}
	l.foundNothing = isFirst && reply.doc != nil && holdsNothing(doc)
	if l.windowed && !l.knowsRepeats() && isFirst {
		l.findList(doc)
	}
	records := []Record{l.wholePage(*reply)}
	if l.Records != "" {
		if records, err = l.items(doc); err != nil {
			return nil, err
		}
	}
	if err := l.checkList(doc); err != nil {
		return nil, err
	}
	reply.Records = len(records)
	if reply.doc == nil || l.Judge != nil {
		return records, nil
	}
	return records, l.reportedFailure(doc, records)
}

func (s REST) wholePage(reply Reply) Record {
	r := Record{Message: saga.Message{Type: s.Type, ContentType: reply.Message.ContentType, Body: reply.Message.Body}}
	if reply.doc != nil {
		r.Key = s.key(*reply.doc)
	}
	return r
}

// path is Records as package document takes it.
func (s REST) path() string {
	if s.Records == "." {
		return ""
	}
	return s.Records
}

// recordName is the last name in the records' path, without a prefix.
func (s REST) recordName() string {
	return s.Records[strings.LastIndexAny(s.Records, ".:")+1:]
}

func (s REST) items(doc document.Value) ([]Record, error) {
	path := s.path()
	items, found := doc.Items(path)
	if !found && doc.Kind == document.Element { // XML has no empty array
		parent := path[:max(strings.LastIndex(path, "."), 0)]
		found = parent != "" && len(doc.Find(parent)) > 0
	}
	if !found && !s.OmitsEmpty {
		return nil, saga.Permanent(fmt.Errorf("the reply has nothing at the records' path %s: it starts %.100q", s.Records, doc.Root().Bytes()))
	}
	records := make([]Record, len(items))
	for i, item := range items {
		records[i].Message = saga.Message{Type: s.Type, ContentType: item.ContentType(), Body: item.Bytes()}
		if !s.WholePage {
			records[i].Key = s.key(item)
		}
	}
	return records, nil
}

func (s REST) key(v document.Value) string {
	if s.Key == "" {
		return ""
	}
	key, _ := v.First(s.Key)
	return key.Text()
}

// checkKeys tells a wrong path, which fails the run, from a record that lacks
// its key, which is delivered under a digest of its content.
func (l *listing) checkKeys(ctx context.Context, page []listedRecord) error {
	if l.Key == "" || len(page) == 0 {
		return nil
	}
	l.cursor.Keyed = l.cursor.Keyed || slices.ContainsFunc(page, func(r listedRecord) bool { return r.Key != "" })
	if !l.cursor.Keyed {
		return saga.Permanent(fmt.Errorf("no record has a key at %s: the first starts %.100q", l.Key, page[0].Message.Body))
	}
	for i := range page {
		if r := &page[i]; r.Key == "" {
			r.Key = r.Revision
			l.run.Logger.WarnContext(ctx, "a record has no key, so its digest is used", "path", l.Key, "key", r.Key)
		}
	}
	return nil
}

// identities says which records a page has, whatever else changes in it.
func identities(page []listedRecord) []string {
	ids := make([]string, len(page))
	for i, r := range page {
		ids[i] = cmp.Or(r.Key, r.Revision)
	}
	return ids
}

// withoutRepeats returns the messages for a page's records, less the repeats that the
// sink would not know. It knows only a key's last revision, so those are the records
// without a key, and those that a later one replaces.
func (l *listing) withoutRepeats(ctx context.Context, reply Reply, records []listedRecord) (filteredPage, error) {
	last := map[string]int{}
	for i, r := range records {
		last[r.Key] = i
	}
	var page filteredPage
	repeats := make([]bool, len(records))
	notes := map[string]Note{}
	for i, r := range records {
		switch {
		case r.Key != "" && r.delivered != nil:
			repeats[i] = true
		case r.Key == "" && l.mayHaveShifted() && l.seen.hasTwin(r.revision) && (r.identity != fingerprint{} || !l.seen.confirmTwin(r.revision)):
			repeats[i] = true
		case r.Key == "" || last[r.Key] != i:
			repeats[i] = l.seen.add(r.revision)
		}
		if repeats[i] {
			page.dropped++
			continue
		}
		record, err := l.asFirstDelivered(ctx, r, notes)
		if err != nil {
			return page, err
		}
		page.Records = append(page.Records, record)
	}
	page.Notes = slices.Collect(maps.Values(notes))
	if !l.WholePage || len(page.Records) == 0 {
		return page, nil
	}
	whole := []listedRecord{{Record: page.Records[0]}}
	if l.Records != "" {
		whole[0].Record = l.pageWithout(reply, repeats)
		whole[0].identifyAs(sha256.Sum256(whole[0].Message.Body))
	}
	err := l.checkKeys(ctx, whole)
	page.Records = []Record{whole[0].Record}
	return page, err
}

// pageWithout returns a page as one message, less the records that are repeats.
func (s REST) pageWithout(reply Reply, repeats []bool) Record {
	items, _ := reply.doc.Items(s.path())
	var cut []document.Value
	for i, item := range items {
		if repeats[i] {
			cut = append(cut, item)
		}
	}
	return s.pageLess(reply, cut)
}

// pageLess returns a page as one message, less some items of its lists.
func (s REST) pageLess(reply Reply, cut []document.Value) Record {
	page := s.wholePage(reply)
	switch {
	case len(cut) == 0:
	case reply.lines:
		// The media type stays, but what is written here is in UTF-8.
		page.Message.ContentType, _, _ = strings.Cut(page.Message.ContentType, ";")
		kept, _ := document.ParseJSON(reply.doc.Without(cut), reply.limits) // it is less than what was parsed
		page.Message.Body = nil
		for _, line := range kept.Children {
			page.Message.Body = fmt.Appendf(page.Message.Body, "%s\n", line.Bytes())
		}
	default:
		page.Message = page.Message.WithBody(reply.doc.ContentType(), reply.doc.Without(cut))
	}
	return page
}
