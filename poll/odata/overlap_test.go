package odata_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/poll/odata"
)

// stopClock gives e a store whose time the test moves.
func (e *erp) stopClock() *polltest.Clocked {
	store := &polltest.Clocked{Store: e.store}
	store.Set(e.t, "10:00")
	e.store = store
	return store
}

func TestALateCommitArrivesOnceByDefault(t *testing.T) {
	e := newERP(t, customers(3))
	e.sync(odata.Source{})
	e.customers = append(e.customers, customer{Number: "late", Modified: stamp("08:55:00")})
	assert.Equal(t, []string{"late"}, e.sync(odata.Source{}))
	assert.Empty(t, e.sync(odata.Source{}))

	e, to := newERP(t, customers(3)), &picky{}
	e.sync(odata.Source{To: to})
	e.customers = append(e.customers, customer{Number: "late", Modified: stamp("08:55:00")})
	e.customers[1].Name = "changed under the same stamp"
	for range 2 {
		e.sync(odata.Source{To: to})
	}
	assert.Equal(t, []string{"C001", "C002", "C003", "C002", "late"}, to.got)
}

func TestTheLookBackEndsWhenNothingCanStillCommit(t *testing.T) {
	e := newERP(t, customers(1))
	clock := e.stopClock()
	e.sync(odata.Source{})
	for _, step := range [][2]string{{"10:09", "08:50"}, {"10:10", "08:50"}, {"10:11", "09:00"}} {
		clock.Set(t, step[0])
		e.sync(odata.Source{})
		assert.Equal(t, []string{"Customers?$filter=lastModifiedDateTime ge 2024-01-01T" + step[1] + ":00Z"}, e.requests)
	}
	e.customers[0].Modified = stamp("09:30:00")
	e.sync(odata.Source{})
	e.customers = append(e.customers, customer{Number: "late", Modified: stamp("09:29:00")})
	assert.Equal(t, []string{"late"}, e.sync(odata.Source{}))
}

func TestWhatMovedNoStampArrivesWithinADay(t *testing.T) {
	e := newERP(t, customers(4))
	clock := e.stopClock()
	e.customers[3].Modified = stamp("09:45:00")
	e.onSecondPage(func() { e.customers = e.customers[1:] })
	source := odata.Source{PageSize: 2}
	assert.Equal(t, []string{"C001", "C002", "C004"}, e.sync(source))
	e.customers = append(e.customers, customer{Number: "unstamped"}, customer{Number: "very late", Modified: stamp("07:00:00")})
	assert.Empty(t, e.sync(source))
	clock.Time = clock.Time.Add(24 * time.Hour)
	assert.Equal(t, []string{"C003", "unstamped", "very late"}, e.sync(source))
	e.sync(source)
	assert.Contains(t, e.requests[0], "$filter")
}

func TestADeltaLinkDeletesNothingUnlessAsked(t *testing.T) {
	e, db := newERP(t, nil), openSQLite(t)
	e.replies = map[string]string{
		"Customers": `{"value":[{"number":"A"}],"@odata.deltaLink":"d"}`,
		"d":         `{"value":[{"@removed":{"reason":"deleted"},"number":"A"}],"@odata.deltaLink":"d"}`,
	}
	for range 2 {
		e.sync(odata.Source{To: db})
	}
	assert.Equal(t, []string{"A"}, numbers(t, db))
	e.sync(odata.Source{To: db, DeleteRemoved: true})
	assert.Empty(t, numbers(t, db))
}

func TestAnEntityThatLeavesTheFilterGetsItsCurrentValues(t *testing.T) {
	const filter, countries = "country eq 'NO'", `SELECT number, country FROM "Customers" ORDER BY 1`
	for _, removal := range []string{
		`{"@removed":{"reason":"changed"},"@id":"Customers('A')"}`,
		`{"@removed":{},"number":"A"}`,
		`{"@odata.context":"#Customers/$deletedEntity","id":"Customers('A')","reason":"changed"}`,
	} {
		e, db := newERP(t, []customer{{Number: "A", Country: "SE"}}), openSQLite(t)
		e.replies = map[string]string{
			"Customers?$filter=" + filter: `{"value":[{"number":"A","country":"NO"}],"@odata.deltaLink":"d"}`,
			"d":                           `{"value":[` + removal + `],"@odata.deltaLink":"d"}`,
		}
		source := odata.Source{To: db, Filter: filter, DeleteRemoved: true}
		for range 2 {
			e.sync(source)
		}
		assert.Equal(t, []string{"A|SE"}, query(t, db, countries), removal)
		assert.Equal(t, []string{"A"}, e.sync(odata.Source{RunLastRequest: true}), "the stored reply has the entity")
	}

	t.Run("by stamp", func(t *testing.T) {
		onBothDatabases(t, func(t *testing.T, db odata.SQL) {
			e := newERP(t, customers(3))
			e.customers[2].Country = "DE"
			source := odata.Source{To: db, Filter: filter}
			e.sync(source)
			e.customers[0].Country, e.customers[0].Modified = "SE", stamp("10:00:00")
			e.customers[2].Modified = stamp("10:00:00")
			e.sync(source)
			assert.Equal(t, []string{"C001|SE", "C002|NO"}, query(t, db, countries))
		})
	})
}

func TestAnEntityThatLeavesTheFilterWithoutAStampGetsItsCurrentValues(t *testing.T) {
	const filter = "country eq 'NO'"
	calculated := map[string]odata.Mapping{"Customers": {Calculated: []string{"country"}}}
	for name, source := range map[string]odata.Source{
		"in the full mode":               {Filter: filter, Mode: odata.Full},
		"by a calculated property":       {Filter: filter, Mappings: calculated},
		"when a whole listing is due":    {Filter: filter, FullEvery: time.Nanosecond},
		"by a filter for servers only":   {Filter: filter + " and length(name) eq 0", Mode: odata.Full},
		"where a listing needs a filter": {Filter: filter},
	} {
		t.Run(name, func(t *testing.T) {
			e, db := newERP(t, customers(30)), openSQLite(t)
			if name == "where a listing needs a filter" {
				e.before = func(_ http.ResponseWriter, r *http.Request) {
					if strings.HasSuffix(r.URL.Path, "Customers") && !strings.Contains(r.FormValue("$filter"), filter) {
						e.replies[e.requests[len(e.requests)-1]] = "403"
					}
				}
			}
			source.To = db
			e.sync(source)
			e.customers = e.customers[:2]
			e.customers[0].Country = "SE"
			e.sync(source)
			assert.Equal(t, []string{"C001|SE", "C002|NO", "C003|NO"}, query(t, db, `SELECT number, country FROM "Customers" ORDER BY 1 LIMIT 3`))
			if e.before == nil {
				assert.Less(t, len(e.requests), 10, "deleted entities are not asked for one by one")
			}
		})
	}
}

func TestNoCalculatedColumnOfAPresetGoesStale(t *testing.T) {
	for set, property := range map[string]string{"vendors": "balance", "items": "inventory", "salesOrders": "totalAmountIncludingTax"} {
		mapping := odata.BusinessCentral("")[set]
		mapping.Table = "Customers"
		require.Contains(t, mapping.Columns, property)
		mapping.Columns = map[string]string{property: "calculated"}

		// The service's "balance" plays the calculated property.
		e, db := newERP(t, customers(2)), openSQLite(t)
		e.customers[0].Modified = stamp("01:00:00")
		client := polltest.Client(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			e.ServeHTTP(renaming{w, strings.NewReplacer(`"balance"`, `"`+property+`"`)}, r)
		}))
		source := odata.Source{Client: client, URL: polltest.Origin + "/svc/Customers", To: db, Mappings: map[string]odata.Mapping{"Customers": mapping}}
		e.sync(source)
		e.customers[0].Balance = "7"
		e.sync(source)
		assert.Equal(t, []string{"7", "0"}, query(t, db, `SELECT calculated FROM "Customers" ORDER BY number`), set)

		mapping.Columns = map[string]string{"name": "name"}
		source.Mappings["Customers"] = mapping
		for range 2 {
			e.sync(source)
		}
		assert.Contains(t, e.requests[0], "$filter", "without the column")
	}
}

type renaming struct {
	http.ResponseWriter
	names *strings.Replacer
}

func (r renaming) Write(b []byte) (int, error) {
	return r.names.WriteString(r.ResponseWriter, string(b))
}

func TestAPageWithAnErrorIsNotTheEnd(t *testing.T) {
	e := newERP(t, nil)
	e.replies["Customers"] = `{"value":[],"error":{"code":"Timeout"}}`
	assert.ErrorContains(t, e.try(odata.Source{}), "Timeout")
}

func TestLinksThatSayHTTPBehindAProxy(t *testing.T) {
	e := newERP(t, nil)
	e.replies = map[string]string{
		"Customers": `{"@odata.context":"http://api.test/svc/$metadata#Customers","value":[{"number":"A"}],"@odata.nextLink":"2"}`,
		"2":         `{"value":[{"number":"B"}],"@odata.deltaLink":"http://api.test/svc/d"}`,
		"d":         `{"value":[{"number":"C"}]}`,
	}
	source := odata.Source{Client: polltest.Client(e), URL: polltest.Origin + "/svc/Customers"}
	assert.Equal(t, []string{"A", "B"}, e.sync(source))
	assert.Equal(t, []string{"C"}, e.sync(source))
}
