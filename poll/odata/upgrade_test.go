package odata_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll/internal/polltest"
	"github.com/waybill/waybill/poll/odata"
)

// An upgraded service has a store that an earlier release wrote.
type upgraded struct {
	*erp
	clock  *polltest.Clocked
	source odata.Source
}

func restore(t *testing.T, file string, all []customer) upgraded {
	e := newERP(t, all)
	polltest.Restore(t, e.store, "testdata/"+file+".json")
	return upgraded{erp: e, clock: e.stopClock(), source: odata.Source{Client: polltest.Client(e), URL: polltest.Origin + "/svc/Customers"}}
}

// firstFormat has read C001 and C002 and, if it did not finish, its destination took
// only the first.
func firstFormat(t *testing.T, file string) upgraded {
	u := restore(t, "format1/"+file, customers(3))
	u.source.Mappings = map[string]odata.Mapping{"Customers": {Table: "clients", Columns: map[string]string{"number": "number"}}}
	return u
}

// secondFormat has read four customers in two pages and, if it did not finish, its
// destination took all but the last. C001 is older than the look back.
func secondFormat(t *testing.T, file string) upgraded {
	u := restore(t, "format2/"+file, customers(4))
	u.customers[0].Modified = stamp("07:00:00")
	u.pageSize = 2
	return u
}

func (u upgraded) run() []string { return u.give(u.source) }

func (u upgraded) runADayLater() []string {
	u.clock.Time = u.clock.Time.Add(day)
	return u.run()
}

func TestASinkGoesOnFromTheFirstFormat(t *testing.T) {
	u := firstFormat(t, "finished")
	assert.Equal(t, []string{"C003"}, u.sync(u.source))
	assert.Empty(t, u.sync(u.source))
	assert.Contains(t, u.requests[0], "ge 2024-01-01T08:50:02Z")
}

// withLinks has given a sink three customers in the first format. C001 and C002 have a
// signed link for a name, and C003, which is at the mark, has one that stays the same.
func withLinks(t *testing.T) upgraded {
	u := restore(t, "format1/links", customers(3))
	u.customers[2].Name = signedLink("c", 0)
	replies := 0
	u.before = func(http.ResponseWriter, *http.Request) {
		replies++
		for i, c := range u.customers[:2] {
			if c.Name != "none" {
				u.customers[i].Name = signedLink("a", replies)
			}
		}
	}
	return u
}

func TestASinkGetsNoEntityAgainForItsLinksAfterAnUpgrade(t *testing.T) {
	u := withLinks(t)
	assert.Empty(t, u.sync(u.source))
	assert.Empty(t, u.sync(u.source))
	u.clock.Time = u.clock.Time.Add(day)
	assert.Empty(t, u.sync(u.source))

	u.customers[0].Balance = "7"
	u.clock.Time = u.clock.Time.Add(day)
	assert.Equal(t, []string{"C001"}, u.sync(u.source))
	u.source.Mode = odata.Full
	assert.Equal(t, []string{"C002"}, u.sync(u.source), "Full takes nothing as delivered")
}

func TestALinkThatGoesAndComesBackAfterAnUpgradeIsTwoChanges(t *testing.T) {
	u := withLinks(t)
	u.sync(u.source)
	for _, name := range []string{"none", "a link"} {
		u.customers[0].Name = name
		assert.Equal(t, []string{"C001"}, u.sync(u.source), name)
	}
}

func TestADestinationGoesOnFromTheFirstFormat(t *testing.T) {
	u := firstFormat(t, "finished")
	u.customers = append(u.customers, customer{Number: "unstamped"})
	assert.Equal(t, []string{"C002", "C003"}, u.run(), "only the row at the mark comes again, as it did in every run")
	assert.Empty(t, u.run())
	assert.Contains(t, u.requests[0], "$filter")
	u.customers = append(u.customers, customer{Number: "very late", Modified: stamp("07:00:00")})
	assert.Equal(t, []string{"very late"}, u.runADayLater())

	u = firstFormat(t, "unfinished")
	assert.Equal(t, []string{"C002"}, u.run())
	assert.Zero(t, u.calls)
	assert.Equal(t, []string{"C003"}, u.run())
	assert.Empty(t, u.runADayLater())
}

func TestADestinationGoesOnFromTheSecondFormat(t *testing.T) {
	u := secondFormat(t, "finished")
	u.customers[1].Name = "changed under the same stamp"
	u.customers = append(u.customers, customer{Number: "late", Modified: stamp("08:55:00")})
	assert.Equal(t, []string{"C002", "late"}, u.run())
	u.customers[0].Name = "changed under an old stamp"
	assert.Equal(t, []string{"C001"}, u.runADayLater())

	u = secondFormat(t, "unfinished")
	assert.Equal(t, []string{"C004"}, u.run())
	assert.Empty(t, u.run())
	u.customers[0].Name = "changed under an old stamp"
	assert.Equal(t, []string{"C001"}, u.runADayLater())
}

func TestAnUpgradeThatIsInterruptedRepeatsNothing(t *testing.T) {
	u := secondFormat(t, "finished")
	u.customers = append(u.customers, customer{Number: "old", Modified: stamp("06:00:00")})
	u.replies["Customers?$skip=2"] = "503"
	to := &picky{}
	u.source.To = to
	require.Error(t, u.try(u.source))
	assert.Empty(t, to.got)
	clear(u.replies)
	assert.Empty(t, u.run())
	assert.Empty(t, u.runADayLater())
}

func TestAnUpgradeLosesNothingThatAWholeListingWouldHaveFound(t *testing.T) {
	for name, edit := range map[string]func(*odata.Source){
		"FullEvery": func(s *odata.Source) { s.FullEvery = time.Hour },
		"Calculated": func(s *odata.Source) {
			s.Mappings = map[string]odata.Mapping{"Customers": {Calculated: []string{"balance"}}}
		},
	} {
		u := secondFormat(t, "finished")
		edit(&u.source)
		u.customers[0].Balance = "7"
		assert.Equal(t, []string{"C001"}, u.runADayLater(), name)
		assert.Empty(t, u.runADayLater(), name)
	}
}

func TestAnUpgradeMakesNoWholeListingThatIsTurnedOff(t *testing.T) {
	u := secondFormat(t, "finished")
	u.source.FullEvery = -1
	assert.Empty(t, u.run())
	assert.Contains(t, u.requests[0], "$filter")
	u.source.FullEvery = 0
	assert.Empty(t, u.run())
}

func TestAResetAfterAnUpgradeDeliversEverything(t *testing.T) {
	u := secondFormat(t, "finished")
	u.run()
	require.NoError(t, u.poller(u.source).Reset(t.Context()))
	assert.Len(t, u.run(), 4)
}
