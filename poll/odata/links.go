package odata

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"strings"

	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll/internal/outline"
)

// This file leaves out of a digest the links that a service may write anew in each
// reply. Digests are stored, so a value must always give the same one.

// withoutLinks returns what a digest covers of a value: all but the link annotations
// in it. found says that there were some.
func (l *listing) withoutLinks(value json.RawMessage) (_ json.RawMessage, found bool) {
	if value[0] != '{' && value[0] != '[' || !bytes.ContainsRune(value, '@') {
		return value, false
	}
	parsed, err := document.ParseJSON(value, l.run.Limits)
	if err != nil {
		return value, false
	}
	var kept []member
	for _, child := range parsed.Children {
		if isLinkAnnotation(child.Key) {
			found = true
			continue
		}
		rest, foundInside := l.withoutLinks(child.Bytes())
		kept = append(kept, member{child.Key, rest})
		found = found || foundInside
	}
	return object(kept), found
}

// isLinkAnnotation matches names such as photo@odata.mediaReadLink and
// @microsoft.graph.downloadUrl.
func isLinkAnnotation(name string) bool {
	_, term, _ := strings.Cut(name, "@")
	return strings.HasSuffix(term, "Link") || strings.HasSuffix(term, "Url")
}

// withoutSignatures returns a text that stands for an object, whatever the signatures
// of the expiring links in it. If there are none, that is the object itself.
func (l *listing) withoutSignatures(value json.RawMessage) (_ string, found bool) {
	// A signature is in a query, whose question mark may be escaped.
	if !bytes.ContainsRune(value, '?') && !bytes.Contains(value, []byte(`\u003`)) {
		return string(value), false
	}
	parsed, err := document.ParseJSON(value, l.run.Limits)
	if err != nil {
		return string(value), false
	}
	o := outline.Of(parsed, "", nil)
	if !o.Signed {
		return string(value), false
	}
	digest := o.Digest()
	return hex.EncodeToString(digest[:]), true
}
