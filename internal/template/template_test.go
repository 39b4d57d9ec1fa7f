package template_test

import (
	"encoding/json"
	"encoding/xml"
	"flag"
	"fmt"
	"io/fs"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/waybill/waybill/internal/template"
	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/saga"
)

func expand(place template.Place, text, value string) (string, error) {
	return template.Parse(text).Expand(place, func(string) (string, error) { return value, nil })
}

func ExampleTemplate_Expand() {
	fmt.Println(expand(template.JSON, `{"buyer": {"name": "{name}"}}`, `Ida "I" Ek`))
	// Output: {"buyer": {"name": "Ida \"I\" Ek"}} <nil>
}

func TestPlaces(t *testing.T) {
	const refused = ""
	for _, c := range []struct {
		place             template.Place
		text, value, want string
	}{
		{template.Text, `{} {"a":{"b":1}} { v } {{v}} {v}`, "{v}", `{} {"a":{"b":1}} { v } {v} {v}`},
		{template.URL, "/a/{v}?q={v}", "x/y z+&#?", "/a/x%2Fy%20z%2B%26%23%3F?q=x%2Fy%20z%2B%26%23%3F"},
		{template.URL, "/C('{v}')", "O'Neil", "/C('O%27%27Neil')"},
		{template.URL, "/C?$filter=a eq '{v}' or b eq 'R/{v}'", "'", "/C?$filter=a eq '%27%27' or b eq 'R/%27%27'"},
		{template.URL, "/C?$filter=at gt {v}", "2025-01-01T00:00:00+01:00", "/C?$filter=at gt 2025-01-01T00%3A00%3A00%2B01%3A00"},
		{template.URL, "/C?$filter=id eq {v}", "1 or true", refused},
		{template.URL, "/C?$filter=id eq 1&q={v}", "a b", "/C?$filter=id eq 1&q=a%20b"},
		{template.URL, "/a/{v}", "", refused},
		{template.URL, "/a/{v}/b", "..", refused},
		{template.URL, "/a/{v}{v}", ".", refused},
		{template.URL, "/a?q={v}", "", "/a?q="},
		{template.URL, "/a/{v}.json", "", refused},
		{template.URL, "/Orders('{v}')/lines", "", refused},
		{template.URL, "/Orders({v})", "", refused},
		{template.URL, "/Orders?$filter=No eq '{v}'", "", refused},
		{template.URL, "/Orders?$filter=No eq '1'&q='{v}'", "", "/Orders?$filter=No eq '1'&q=''"},
		{template.URL, "/Items(No='1',Variant='{v | optional}')", "", "/Items(No='1',Variant='')"},
		{template.URL, "/a/{v|optional}", "", refused},
		{template.FileName, "order-{v}.xml", "", refused},
		{template.FileName, "order{v|optional}.xml", "", "order.xml"},
		{template.URL, "https://{v}/a", "x", refused},
		{template.URL, "https://erp.example{v}", "x", refused},
		{template.URL, "{v}://erp.example", "http", refused},
		{template.Header, "{v}", "a\r\nB: c", refused},
		{template.Header, "x {v}", "é\t1", "x é\t1"},
		{template.JSON, `{"n":{v}}`, "1.10", `{"n":1.10}`},
		{template.JSON, `{"n":{v}}`, `1,"admin":true`, refused},
		{template.JSON, `{"n":{v}}`, "007", refused},
		{template.JSON, `{"a\"":"{v}"}`, "007", `{"a\"":"007"}`},
		{template.JSON, `"{v}"`, "\xff", refused},
		{template.XML, `<a>{v}</a>`, "\x00", refused},
		{template.OData, "a eq '{v}'", "O'Neil", "a eq 'O''Neil'"},
		{template.OData, "a eq {v}", "'x'", refused},
		{template.FileName, "in/{v}.xml", `../a\b:1%`, "in/%2E.%2Fa%5Cb%3A1%25.xml"},
		{template.FileName, "{v}/a", "..", "%2E%2E/a"},
		{template.FileName, "{v}.xml", "", refused},
		{template.FileName, "{v}", "Åsa 1.2.xml", "Åsa 1.2.xml"},
		{template.Body("application/soap+xml; charset=utf-8"), "{v}", "<", "&lt;"},
		{template.Body("Application/JSON"), `"{v}"`, `"`, `"\""`},
		{template.Body("application/x-www-form-urlencoded"), "a={v}", "&", "a=%26"},
		{template.Body("text/plain"), "{v}", "<&", "<&"},
	} {
		got, err := expand(c.place, c.text, c.value)
		assert.Equal(t, c.want, got, "%s with %q", c.text, c.value)
		assert.Equal(t, c.want == refused, saga.IsPermanent(err), "%s with %q: %v", c.text, c.value, err)
	}
}

func TestExpressionsReachTheResolverWhole(t *testing.T) {
	from := "date.UseDateTimeDelta(1980-01-01T08:00:00.00).SetCstZone(Central Europe Standard Time) | date: dd.MM.yyyy | error: fallback x"
	assert.Equal(t, []string{from, "date | date: o", "größe"},
		template.Parse(`{"a":"{`+from+`}","b":{"c":"{date | date: o}","d":{größe}}}`).Expressions())
}

func TestScope(t *testing.T) {
	s := &saga.Scope{SagaID: "s", Route: "r", Step: "e", Item: 2, IdempotencyKey: "k", Time: time.Date(2025, 3, 4, 0, 0, 0, 0, time.UTC)}
	s.SetVar("empty", "")
	resolve := template.Scope(s, saga.Message{Header: saga.Header{"X-Tenant": "t"}})
	got, err := template.Parse("{saga.id} {saga.route} {saga.step} {saga.item} {saga.key} {saga.date} {header.x-tenant}{empty}").Expand(template.Text, resolve)
	require.NoError(t, err)
	assert.Equal(t, "s r e 2 k 2025-03-04 t", got)
	_, err = template.Parse("{nope}").Expand(template.Text, resolve)
	assert.ErrorIs(t, err, template.ErrUnresolved)
	assert.ErrorContains(t, err, "{nope}")
}

func TestAnyValueReadsBack(t *testing.T) {
	require.NoError(t, flag.Set("rapid.seed", "1"))
	piece := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{"]]>", "..", "/", `"`, "'", "&", "%2F", "\r\n", `\`}))
	rapid.Check(t, func(t *rapid.T) {
		value := "v" + strings.Join(rapid.SliceOfN(piece, 0, 5).Draw(t, "pieces"), "")
		in := func(place template.Place, text string) string {
			got, err := expand(place, text, value)
			require.NoError(t, err)
			return got
		}
		var object map[string]string
		require.NoError(t, json.Unmarshal([]byte(in(template.JSON, `{"a":"{v}","b":"{v}"}`)), &object))
		assert.Equal(t, map[string]string{"a": value, "b": value}, object)

		u, err := url.Parse(in(template.URL, "/a/{v}?q={v}"))
		require.NoError(t, err)
		assert.Equal(t, "/a/"+value, u.Path)
		assert.Equal(t, url.Values{"q": {value}}, u.Query())

		name := in(template.FileName, "{v}")
		assert.True(t, fs.ValidPath(name) && !strings.ContainsAny(name, `/\`), name)
		decoded, err := url.PathUnescape(name)
		require.NoError(t, err)
		assert.Equal(t, value, decoded)

		if xmltree.IsText(value) {
			var element struct {
				A    string `xml:"a,attr"`
				B, C string
			}
			require.NoError(t, xml.Unmarshal([]byte(in(template.XML, `<e a='{v}'><C><![CDATA[{v}]]></C><B>{v}</B></e>`)), &element))
			assert.Equal(t, []string{value, value, value}, []string{element.A, element.B, element.C})
		}
	})
}

func TestAnEmptyValueIsRefusedByName(t *testing.T) {
	s := &saga.Scope{}
	s.SetVar("order", "")
	s.SetVar("variant", "red")
	resolve := template.Scope(s, saga.Message{})

	_, err := template.Parse("/Orders('{order}')").Expand(template.URL, resolve)
	assert.ErrorContains(t, err, "{order}: the value is empty")
	assert.True(t, saga.IsPermanent(err))

	got, err := template.Parse("/Items('{variant | optional}')").Expand(template.URL, resolve)
	require.NoError(t, err)
	assert.Equal(t, "/Items('red')", got)
}
