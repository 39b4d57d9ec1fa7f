package odata

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/shopspring/decimal"

	"github.com/waybill/waybill/endpoint/odata"
	"github.com/waybill/waybill/internal/document"
	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/internal/datevar"
	"github.com/waybill/waybill/saga"
)

// field returns the member of v that has exactly that name.
func field(v document.Value, name string) (document.Value, bool) {
	for _, child := range v.Children {
		if child.Key == name {
			return child, true
		}
	}
	return document.Value{}, false
}

// control returns control information, such as @odata.id or 4.01's @id, of the
// named property or else of v itself.
func control(v document.Value, property, name string) document.Value {
	found, ok := field(v, property+"@odata."+name)
	if !ok {
		found, _ = field(v, property+"@"+name)
	}
	return found
}

func quote(s string) json.RawMessage {
	raw, _ := document.Marshal(s) // a string cannot fail
	return raw
}

func isNull(raw json.RawMessage) bool { return raw == nil || string(raw) == "null" }

// text returns a string's content, "" for null, and other JSON as it is.
func text(raw json.RawMessage) string {
	switch {
	case isNull(raw):
		return ""
	case raw[0] != '"':
		return string(raw)
	case bytes.IndexByte(raw, '\\') < 0:
		return string(raw[1 : len(raw)-1])
	}
	var s string
	_ = json.Unmarshal(raw, &s) // raw is a valid string
	return s
}

func object(members []member) json.RawMessage {
	out := []byte{'{'}
	for i, m := range members {
		if i > 0 {
			out = append(out, ',')
		}
		out = append(append(append(out, quote(m.name)...), ':'), m.value...)
	}
	return append(out, '}')
}

// row reads an entity. If it comes from a delta link, it may be partial or a
// removal. skip is true for what such a reply holds besides.
func (s *shape) row(raw json.RawMessage, fromDelta bool, limits saga.Limits) (row Row, skip bool, err error) {
	entity, err := document.ParseJSON(raw, limits)
	if err != nil {
		return row, false, err
	}
	if entity.Kind != document.Object {
		return row, false, saga.Permanent(fmt.Errorf("an entity is a JSON %v, not an object", entity.Kind))
	}
	row = Row{Values: make([]json.RawMessage, len(s.paths)), Partial: fromDelta}
	kind, id := control(entity, "", "context").Text(), control(entity, "", "id")
	removal := control(entity, "", "removed")
	switch {
	case strings.HasSuffix(kind, "/$link"), strings.HasSuffix(kind, "/$deletedLink"):
		return row, true, nil
	case strings.HasSuffix(kind, "/$deletedEntity") && removal.Kind != document.Object:
		removal = entity
		id, _ = field(entity, "id")
		entity = document.Value{} // its id is not a property
	}
	row.Removed = removal.Kind == document.Object
	reason, _ := field(removal, "reason")
	row.reason = reason.Text()
	for i, column := range s.table.Columns {
		if column.Constant != "" {
			row.Values[i] = quote(column.Constant)
		} else if column.Key || !row.Removed {
			row.Values[i] = valueAt(entity, s.paths[i])
		}
	}
	if err := s.completeKey(row.Values, id.Text()); err != nil {
		return row, false, saga.Permanent(fmt.Errorf("%w: %.100q", err, raw))
	}
	for i, column := range s.table.Columns {
		if column.Type == edmTime && !isNull(row.Values[i]) {
			t, err := datevar.Parse(text(row.Values[i]))
			if err != nil {
				return row, false, saga.Permanent(fmt.Errorf("entity %s, property %s: %w", s.identity(row), s.paths[i], err))
			}
			row.Values[i] = strconv.AppendQuote(nil, t.Format(time.RFC3339Nano))
		}
	}
	if s.declared != nil && !row.Removed {
		for _, child := range entity.Children {
			if !s.declared[child.Key] && !strings.ContainsAny(child.Key, "@#") {
				row.dynamic = append(row.dynamic, member{child.Key, child.Bytes()})
			}
		}
	}
	return row, false, nil
}

func valueAt(v document.Value, path string) json.RawMessage {
	for name := range strings.SplitSeq(path, "/") {
		var ok bool
		if v, ok = field(v, name); !ok {
			return nil
		} else if v.Kind == document.Null {
			break
		}
	}
	return v.Bytes()
}

// completeKey takes what values lack of the key from the entity's id: a URL
// such as Lines(order='7',line=1), or the bare key that Dataverse gives.
func (s *shape) completeKey(values []json.RawMessage, id string) error {
	for n, i := range s.key {
		if !isNull(values[i]) {
			continue
		}
		if decoded, err := url.PathUnescape(id); err == nil {
			segments := splitOutside(decoded, '/')
			literals := segments[len(segments)-1]
			if _, inner, ok := strings.Cut(literals, "("); ok {
				literals = strings.TrimSuffix(inner, ")")
			}
			for _, part := range splitOutside(literals, ',') {
				pair := splitOutside(part, '=')
				if part != "" && (len(pair) == 1 && len(s.key) == 1 || len(pair) == 2 && pair[0] == s.Key[n]) {
					values[i] = fromLiteral(pair[len(pair)-1], s.table.Columns[i].Type)
				}
			}
		}
		if isNull(values[i]) {
			return errors.New("an entity has no value for its key " + s.Key[n])
		}
	}
	return nil
}

func fromLiteral(literal, edmType string) json.RawMessage {
	if _, quoted, ok := strings.Cut(literal, "'"); ok {
		literal = strings.ReplaceAll(strings.TrimSuffix(quoted, "'"), "''", "'")
	}
	return typed(literal, edmType)
}

// typed returns the JSON for the text of a value of the given type.
func typed(value, edmType string) json.RawMessage {
	if (isNumber(edmType) || edmType == edmBoolean || edmType == edmUntyped) && json.Valid([]byte(value)) {
		return json.RawMessage(value)
	}
	return quote(value)
}

// canonical returns the one spelling of a value.
func canonical(raw json.RawMessage, edmType string) string {
	value := text(raw)
	switch {
	case edmType == edmGUID:
		return strings.ToLower(value)
	case isNumber(edmType) && strings.ContainsAny(value, ".eE"):
		if d, err := decimal.NewFromString(value); err == nil && max(d.Exponent(), -d.Exponent()) < 400 {
			return d.String()
		}
	}
	return value
}

// identity returns a text that is the same for all rows of one entity.
func (s *shape) identity(row Row) string {
	parts := make([]string, len(s.key))
	for n, i := range s.key {
		parts[n] = canonical(row.Values[i], s.table.Columns[i].Type)
		if !isNumber(s.table.Columns[i].Type) {
			parts[n] = "'" + strings.ReplaceAll(parts[n], "'", "''") + "'"
		}
	}
	return s.Name + "(" + strings.Join(parts, ",") + ")"
}

// entityURL returns the URL of a row's entity, without a query.
func (s *shape) entityURL(row Row) (string, error) {
	key := make(odata.Key, len(s.key))
	for n, i := range s.key {
		key[n] = odata.KeyPart{Name: s.Key[n], Type: s.table.Columns[i].Type, Value: text(row.Values[i])}
	}
	predicate, err := key.Predicate()
	return s.URL + predicate, err
}

// members returns a row's values under their columns' names.
func (t Table) members(row Row) []member {
	members := make([]member, 0, len(t.Columns))
	for i, column := range t.Columns {
		if value := row.Values[i]; value != nil {
			if isNumber(column.Type) && value[0] == '"' {
				value = typed(text(value), column.Type)
			}
			members = append(members, member{column.Name, value})
		}
	}
	return members
}

// VarChange is the variable that tells a route what a message is: "full" for an
// entity, and from a delta link "partial" for the values that have changed or
// "removed" for the key of an entity that is gone.
const VarChange = "odata.change"

const changeRemoved = "removed"

func (s *shape) record(row Row) poll.Record {
	r := poll.Record{
		Key:     s.identity(row),
		Message: saga.Message{Type: s.table.Name, ContentType: document.JSONType, Body: object(append(s.table.members(row), row.dynamic...))},
		Vars:    map[string]string{VarChange: "full"},
	}
	if row.Removed {
		r.Vars[VarChange], r.Revision = changeRemoved, changeRemoved
	} else if row.Partial {
		r.Vars[VarChange] = "partial"
	}
	return r
}
