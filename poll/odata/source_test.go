package odata_test

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll/odata"
	"github.com/waybill/waybill/saga"
)

func TestParseMetadata(t *testing.T) {
	m, err := odata.ParseMetadata([]byte(metadata))
	require.NoError(t, err)
	require.Len(t, m.Sets, 4)
	assert.Equal(t, []string{"number"}, m.Sets[0].Key)
	assert.Contains(t, m.Sets[0].Properties, odata.Property{Name: "balance", Type: "Edm.Decimal"})
	assert.Equal(t, []string{"order", "line"}, m.Sets[1].Key)
	assert.Equal(t, []odata.Property{
		{Name: "state", Type: "Example.Erp.State"}, {Name: "tags", Type: "Edm.Untyped"}, {Name: "to", Type: "Edm.Untyped"},
	}, m.Sets[1].Properties[5:])
	assert.Equal(t, odata.EntitySet{Name: "Sites", Type: "Example.Erp.Site", Key: []string{"postcode"}, Properties: []odata.Property{
		{Name: "postcode", Type: "Edm.Int32", Path: "address/code"}, {Name: "address", Type: "Edm.Untyped"}, {Name: "docks", Type: "Edm.Byte"},
	}}, m.Sets[2])

	m, err = odata.ParseMetadata([]byte(strings.Replace(metadata, `Abstract="true"`, `BaseType="erp.Customer"`, 1)))
	require.NoError(t, err, "types that derive from each other")
	assert.Equal(t, []string{"number"}, m.Sets[0].Key)

	for document, want := range map[string]string{
		"<html/>": "not OData $metadata", metadata[:500]: "malformed", strings.Replace(metadata, `"4.0"`, `"1.0"`, 1): "not of OData v4",
	} {
		_, err := odata.ParseMetadata([]byte(document))
		assert.ErrorContains(t, err, want)
	}
}

func TestTheMetadataIsFoundFromAnyURL(t *testing.T) {
	all := []string{"Customers", "Lines", "Sites", "companies"}
	for url, want := range map[string][]string{
		"":                              all,
		"/":                             all,
		"/$metadata":                    all,
		"/Customers/":                   {"Customers"},
		"/companies('a/b')":             {"companies('a/b')/Customers"},
		"/companies('a')/Customers":     {"companies('a')/Customers"},
		"/companies('a')/Lines":         {"companies('a')/Lines"},
		"/Sites/erp.Depot":              {"Sites/erp.Depot?$top=1", "Sites/erp.Depot"},
		"/Customers?cross-company=true": {"Customers?cross-company=true"},
	} {
		e := newERP(t, nil)
		e.replies["Sites/erp.Depot?$top=1"] = `{"@odata.context":"../$metadata#Sites/erp.Depot","value":[]}`
		e.sync(odata.Source{URL: e.URL + url})
		assert.Equal(t, want, e.requests, url)
	}
}

func TestSelectAndFilter(t *testing.T) {
	e := newERP(t, customers(1))
	const url = "/Customers?%24select=name&$filter=name eq 'a&b'"
	e.sync(odata.Source{URL: url})
	assert.Equal(t, []string{"Customers?$filter=name eq 'a%26b'&$select=number,name,lastModifiedDateTime"}, e.requests)
	e.sync(odata.Source{URL: url, Select: []string{"balance"}, Filter: "balance gt +1"})
	assert.Equal(t, []string{"Customers?$filter=balance gt %2B1&$select=number,balance,lastModifiedDateTime"}, e.requests)
	assert.JSONEq(t, `{"number":"C001","balance":0,"lastModifiedDateTime":"2024-01-01T09:00:00Z"}`, string(e.got[0].Message.Body))

	assert.ErrorContains(t, e.try(odata.Source{Select: []string{"nickname"}}), "has no property nickname")
	assert.ErrorContains(t, e.try(odata.Source{Modified: "name"}), "has no date or time name")
	assert.ErrorContains(t, e.try(odata.Source{URL: "/", Sets: []string{"Orders"}}), `no entity set "Orders"`)
}

func TestAnExpandedCollectionIsReadToItsEnd(t *testing.T) {
	e := newERP(t, nil)
	e.replies = map[string]string{
		"Customers?$expand=lines": `{"value":[{"number":"A","lines":[{"line":1}],"lines@odata.nextLink":"l2"}]}`,
		"l2":                      `{"value":[{"line":2}],"@odata.nextLink":"l3"}`,
		"l3":                      `{"value":[{"line":3}]}`,
	}
	const want = `{"number":"A","lines":[{"line":1},{"line":2},{"line":3}]}`
	e.sync(odata.Source{URL: "/Customers?$expand=lines"})
	assert.JSONEq(t, want, string(e.got[0].Message.Body))
	require.NoError(t, e.poller(odata.Source{}).Reset(t.Context()))
	e.sync(odata.Source{URL: "/Customers?$expand=lines", RunLastRequest: true})
	assert.JSONEq(t, want, string(e.got[0].Message.Body))
}

func TestARefusedSetHoldsUpNoOther(t *testing.T) {
	e, db := newERP(t, customers(1)), openSQLite(t)
	e.replies["Customers"] = "403"
	assert.ErrorContains(t, e.try(odata.Source{URL: "/", To: db}), "Customers: GET")
	assert.Equal(t, []string{"Lines", "Sites", "companies"}, query(t, db, `SELECT name FROM sqlite_schema WHERE type = 'table' ORDER BY 1`))
}

// A picky destination fails at one customer.
type picky struct {
	refuses string
	err     error
	got     []string
}

func (p *picky) Write(_ context.Context, _ odata.Table, rows []odata.Row) (int, error) {
	for i, row := range rows {
		number := strings.Trim(string(row.Values[0]), `"`)
		if number == p.refuses {
			return i, p.err
		}
		p.got = append(p.got, number)
	}
	return len(rows), nil
}

func TestWhatWasNotImportedIsImportedWithoutACall(t *testing.T) {
	e, to := newERP(t, customers(5)), &picky{refuses: "C004", err: errors.New("locked")}
	source := odata.Source{To: to, PageSize: 2}
	require.ErrorContains(t, e.try(source), "entity 2 of 2 in the page: locked")
	require.ErrorIs(t, e.try(source), to.err)
	assert.Zero(t, e.calls)

	to.refuses = "C005"
	require.ErrorIs(t, e.try(source), to.err)
	assert.Equal(t, []string{"Customers?$skip=4"}, e.requests)

	to.refuses = ""
	e.sync(source)
	assert.Zero(t, e.calls)
	assert.Equal(t, []string{"C001", "C002", "C003", "C004", "C005"}, to.got)
	e.sync(source)
	assert.Equal(t, "Customers?$filter=lastModifiedDateTime ge 2024-01-01T08:50:04Z", e.requests[0])
	assert.Len(t, to.got, 5)
}

func TestAReplyThatKeepsFailingIsFetchedAgain(t *testing.T) {
	for failures, err := range map[int]error{2: saga.Permanent(errors.New("bad")), 10: errors.New("bad")} {
		e, to := newERP(t, customers(2)), &picky{refuses: "C002", err: err}
		require.Error(t, e.try(odata.Source{To: to}))
		e.customers[1].Number = "mended"
		for range failures - 1 {
			require.Error(t, e.try(odata.Source{To: to}))
		}
		e.sync(odata.Source{To: to})
		assert.Equal(t, []string{"C001", "mended"}, to.got)
	}
}

func TestABadEntityLosesNoOther(t *testing.T) {
	e := newERP(t, customers(3))
	e.customers[1].Modified = new("yesterday")
	for range 2 {
		assert.ErrorContains(t, e.try(odata.Source{}), `entity Customers('C002'), property lastModifiedDateTime: "yesterday"`)
	}
	e.customers[1].Modified = nil
	assert.Equal(t, []string{"C001", "C002", "C003"}, e.sync(odata.Source{}))
}

func TestRunLastRequest(t *testing.T) {
	e, to := newERP(t, customers(3)), &picky{}
	assert.ErrorContains(t, e.try(odata.Source{RunLastRequest: true}), "no stored reply")
	e.sync(odata.Source{PageSize: 2})
	before, err := e.poller(odata.Source{}).Status(t.Context())
	require.NoError(t, err)

	e.sync(odata.Source{RunLastRequest: true, To: to})
	assert.Zero(t, e.calls)
	assert.Equal(t, []string{"C003"}, to.got)
	after, err := e.poller(odata.Source{}).Status(t.Context())
	require.NoError(t, err)
	assert.Equal(t, before.Cursor, after.Cursor)
}

func TestValidate(t *testing.T) {
	const url = "https://erp.test/Customers"
	for want, source := range map[string]odata.Source{
		"must start with http": {URL: "Customers"},
		"not a mode":           {URL: url, Mode: "all"},
		"can list its rows":    {URL: url, Mode: odata.Delete},
		"the URL has $top":     {URL: url + "?$top=5", Mode: odata.Delete},
		"stored reply":         {URL: url, Mode: odata.Delete, RunLastRequest: true},
		"a percent sign":       {URL: url + "?$filter=name eq '5%'"},
		"needs a DB":           {URL: url, To: odata.SQL{}},
		"no value":             {URL: url, Mappings: map[string]odata.Mapping{"Customers": {Constants: map[string]string{"company": ""}}}},
	} {
		assert.ErrorContains(t, source.Validate(), want)
	}
}

func TestAKeyThatADeltaLinkEchoesIsNotSaved(t *testing.T) {
	e := newERP(t, nil)
	const changes = "Customers?code=s3cret&$deltatoken=1"
	e.replies["Customers?code=s3cret"] = `{"value":[],"@odata.deltaLink":"` + changes + `"}`
	e.replies[changes] = `{"value":[{"number":"C001"}]}`
	source := odata.Source{URL: "/Customers?code=s3cret"}
	e.sync(source)
	status, err := e.poller(source).Status(t.Context())
	require.NoError(t, err)
	assert.Contains(t, status.Cursor, "deltatoken=1")
	assert.NotContains(t, status.Cursor, "s3cret")
	assert.Equal(t, []string{"C001"}, e.sync(source))
}
