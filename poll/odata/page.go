package odata

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/waybill/waybill/endpoint"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/fetch"
	"github.com/waybill/waybill/saga"
)

// A page is a reply that holds part of a collection. Its links are absolute.
type page struct {
	entities             []json.RawMessage
	context, next, delta string
	// count is the size of the whole collection, or 0 if it was not given.
	count int
}

// parsePage reads a reply from the URL from. Entities are only cut apart here,
// since a tree of a whole page takes ten times its size.
func parsePage(body []byte, from string, limits saga.Limits) (page, error) {
	var wire struct {
		Value      []json.RawMessage          `json:"value"`
		Error      map[string]json.RawMessage `json:"error"`
		Context    string                     `json:"@odata.context"`
		Context401 string                     `json:"@context"`
		Next       string                     `json:"@odata.nextLink"`
		Next401    string                     `json:"@nextLink"`
		NextV3     string                     `json:"odata.nextLink"`
		Delta      string                     `json:"@odata.deltaLink"`
		Delta401   string                     `json:"@deltaLink"`
		Count      json.Number                `json:"@odata.count"`
		Count401   json.Number                `json:"@count"`
	}
	text, err := document.CheckJSON(body, limits.Depth)
	if err == nil {
		err = json.Unmarshal(text, &wire)
	}
	if err == nil && wire.Value == nil {
		err = errors.New(`it has no array "value"`)
	}
	if err != nil {
		return page{}, saga.Permanent(fmt.Errorf("the reply is not an OData collection: %w: it starts %.100q", err, body))
	}
	if len(wire.Error) > 0 {
		reported, _ := document.Marshal(wire.Error) // it was parsed
		return page{}, fmt.Errorf("the reply reports an error beside its entities: %.200q", reported)
	}
	p := page{entities: wire.Value}
	p.count, _ = strconv.Atoi(string(cmp.Or(wire.Count, wire.Count401)))
	if link, _, _ := strings.Cut(cmp.Or(wire.Context, wire.Context401), "#"); link != "" {
		if p.context, err = fetch.Resolve(from, link); err != nil {
			return p, err
		}
	}
	resolve := func(link string) string {
		if link == "" || err != nil {
			return ""
		}
		base := cmp.Or(p.context, from)
		if link[0] == '?' { // $metadata has no pages
			base = from
		}
		link, err = fetch.Resolve(base, link)
		return link
	}
	p.next = resolve(cmp.Or(wire.Next, wire.Next401, wire.NextV3))
	p.delta = resolve(cmp.Or(wire.Delta, wire.Delta401))
	return p, err
}

// marshal returns a reply that [parsePage] reads as p.
func (p page) marshal() ([]byte, error) {
	return document.Marshal(struct {
		Value []json.RawMessage `json:"value"`
		Next  string            `json:"@odata.nextLink,omitempty"`
		Delta string            `json:"@odata.deltaLink,omitempty"`
	}{p.entities, p.next, p.delta})
}

// content tells a page from others under the same link, for a [fetch.Visited].
func (p page) content() []string {
	n := len(p.entities)
	if n == 0 {
		return nil
	}
	return []string{strconv.Itoa(n), string(p.entities[0]), string(p.entities[n-1])}
}

func (j *job) get(ctx context.Context, url string, extra saga.Header) (saga.Message, error) {
	header := saga.Header{"Accept": "application/json", "OData-MaxVersion": "4.0", poll.InterchangeID: j.run.ID}
	for name, value := range extra {
		header[name] = value
	}
	url = fetch.RestoreSecrets(j.URL, fetch.Secure(j.address.origin, url))
	return fetch.Do(ctx, j.client, endpoint.Request{URL: url, Header: header, Limits: j.run.Limits})
}

// getPage reads one page, and the rest of each expanded collection in it. If
// that changed the page, the reply's body is no longer the service's own.
func (j *job) getPage(ctx context.Context, url string, track bool) (saga.Message, page, error) {
	var prefer []string
	if j.PageSize > 0 {
		prefer = append(prefer, "odata.maxpagesize="+strconv.Itoa(j.PageSize))
	}
	if track {
		prefer = append(prefer, "odata.track-changes")
	}
	reply, err := j.get(ctx, url, saga.Header{"Prefer": strings.Join(prefer, ", ")})
	if err != nil {
		return reply, page{}, err
	}
	p, err := parsePage(reply.Body, url, j.run.Limits)
	if err != nil {
		return reply, p, err
	}
	x := expansion{job: j, base: cmp.Or(p.context, url), size: len(reply.Body)}
	for i, entity := range p.entities {
		if p.entities[i], err = x.complete(ctx, entity); err != nil {
			return reply, p, fmt.Errorf("an expanded collection: %w", err)
		}
	}
	if x.size > len(reply.Body) {
		reply.Body, err = p.marshal()
	}
	return reply, p, err
}

// An expansion follows the next links inside the entities of one page.
type expansion struct {
	*job
	base string
	size int
}

func (x *expansion) complete(ctx context.Context, raw json.RawMessage) (json.RawMessage, error) {
	if !bytes.Contains(raw, []byte(`nextLink"`)) {
		return raw, nil
	}
	v, err := document.ParseJSON(raw, x.run.Limits)
	if err != nil || v.Kind != document.Object && v.Kind != document.Array {
		return raw, err
	}
	var members []member
	for _, child := range v.Children {
		if strings.HasSuffix(child.Key, "@odata.nextLink") || strings.HasSuffix(child.Key, "@nextLink") {
			continue
		}
		value := json.RawMessage(child.Bytes())
		if link := control(v, child.Key, "nextLink").Text(); link != "" && child.Kind == document.Array {
			value, err = x.follow(ctx, child, link)
		}
		if err == nil {
			value, err = x.complete(ctx, value)
		}
		if err != nil {
			return nil, err
		}
		members = append(members, member{child.Key, value})
	}
	if v.Kind == document.Object {
		return object(members), nil
	}
	items := make([]json.RawMessage, len(members))
	for i, m := range members {
		items[i] = m.value
	}
	return document.Marshal(items)
}

func (x *expansion) follow(ctx context.Context, first document.Value, link string) (json.RawMessage, error) {
	items := []json.RawMessage{}
	for _, item := range first.Children {
		items = append(items, item.Bytes())
	}
	link, err := fetch.Resolve(x.base, link)
	if err != nil {
		return nil, err
	}
	for visited := (fetch.Visited{}); link != ""; {
		reply, err := x.get(ctx, link, nil)
		if err != nil {
			return nil, err
		}
		if x.size += len(reply.Body); x.size > x.run.Limits.MessageBytes {
			return nil, document.TooLarge(x.run.Limits)
		}
		p, err := parsePage(reply.Body, link, x.run.Limits)
		if err == nil {
			err = visited.Visit(link, p.content())
		}
		if err != nil {
			return nil, err
		}
		items, link = append(items, p.entities...), p.next
	}
	return document.Marshal(items)
}
