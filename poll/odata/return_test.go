package odata_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll"
	"github.com/waybill/waybill/poll/odata"
	"github.com/waybill/waybill/saga"
)

// A steady service gives an entity the same values in a listing and through a link.
type steady struct {
	*erp
	signsLinks bool
	replied    int
	link       string
	// source has the same kind of receiver as the test's runs.
	source odata.Source
}

func (s *steady) page(numbers []string, linkKind, link string) string {
	s.replied++
	name := ""
	if s.signsLinks {
		name = signedLink("a", s.replied)
	}
	var entities []string
	for _, number := range numbers {
		entities = append(entities, fmt.Sprintf(`{"number":%q,"name":%q,"country":"","balance":0,"lastModifiedDateTime":null}`, number, name))
	}
	return fmt.Sprintf(`{"value":[%s],"@odata.%s":%q}`, strings.Join(entities, ","), linkKind, link)
}

// relists lets the link expire, if there is one, and lists these customers.
func (s *steady) relists(numbers ...string) {
	s.replies[s.link] = "410"
	s.link += "d"
	s.replies["Customers"] = s.page(numbers, "deltaLink", s.link)
}

func (s *steady) reports(numbers ...string) {
	s.replies[s.link] = s.page(numbers, "deltaLink", s.link)
}

// reconciled is for a person who deals with each gap at once.
func reconciled() odata.Source {
	return odata.Source{DeleteRemoved: true, Reconciled: time.Now().Add(day)}
}

// afterAGap starts a test when A and B were delivered, and B is deleted behind an expired link.
func afterAGap(t *testing.T, test func(t *testing.T, s *steady, run func() []string)) {
	for name, receive := range receivers() {
		for _, signsLinks := range []bool{false, true} {
			t.Run(fmt.Sprintf("%s, signed links %t", name, signsLinks), func(t *testing.T) {
				s := &steady{erp: newERP(t, nil), signsLinks: signsLinks, source: reconciled()}
				if name == "destination" {
					s.source.To = &picky{}
				}
				run := func() []string { return receive(s.erp, reconciled()) }
				s.relists("A", "B")
				require.Len(t, run(), 2)
				s.relists("A")
				test(t, s, run)
			})
		}
	}
}

func TestAnEntityThatWasDeletedInAGapComesBackOnce(t *testing.T) {
	afterAGap(t, func(t *testing.T, s *steady, run func() []string) {
		for range 2 {
			assert.Empty(t, run())
			s.reports("A", "B")
			assert.Equal(t, []string{"B"}, run())
			s.reports("A", "B")
			assert.Empty(t, run())
			s.relists("A", "B")
			assert.Empty(t, run(), "the next gap")
			s.relists("A")
		}
	})
}

func TestAnEntityMayComeBackInTheNextGap(t *testing.T) {
	afterAGap(t, func(t *testing.T, s *steady, run func() []string) {
		run()
		s.relists("A", "B")
		assert.Equal(t, []string{"B"}, run())
		s.reports("A", "B")
		assert.Empty(t, run())
	})
}

func TestANewCursorNeitherHidesNorRepeatsAReturn(t *testing.T) {
	afterAGap(t, func(t *testing.T, s *steady, run func() []string) {
		run()
		for _, want := range [][]string{{"B"}, nil} {
			require.NoError(t, s.poller(odata.Source{}).SetCursor(t.Context(), ""))
			s.relists("A", "B")
			assert.Equal(t, want, run())
		}
	})
}

func TestOnlyAListingThatEndsShowsWhatOutlastedAGap(t *testing.T) {
	afterAGap(t, func(t *testing.T, s *steady, run func() []string) {
		clock := s.stopClock()
		s.replies["Customers"] = s.page([]string{"B"}, "nextLink", "broken")
		s.replies["broken"] = "503"
		require.ErrorContains(t, s.try(s.source), "503")

		clock.Time = clock.Time.Add(time.Minute)
		s.replies["broken"] = "410"
		s.replies["Customers"] = s.page([]string{"A"}, "nextLink", "last")
		s.replies["last"] = s.page(nil, "deltaLink", s.link)
		assert.Empty(t, run())
		s.reports("A", "B")
		assert.Equal(t, []string{"B"}, run())
	})
}

func TestAReturnOutlastsAFailedWrite(t *testing.T) {
	s := &steady{erp: newERP(t, nil)}
	source := reconciled()
	s.relists("A", "B")
	s.give(source)
	s.relists("A")
	s.give(source)
	s.reports("A", "B")
	source.To = &picky{refuses: "B", err: errors.New("locked")}
	require.ErrorContains(t, s.try(source), "locked")
	assert.Equal(t, []string{"B"}, s.give(source))
}

func TestAnEngineGetsAnEntityThatComesBackAfterAGap(t *testing.T) {
	s := &steady{erp: newERP(t, nil)}
	engine := runEngine(t, s.store)
	p, err := poll.New(s.store, "sync", odata.Source{URL: s.URL + "/Customers"}, engine, nil)
	require.NoError(t, err)
	sagasAfterARun := func() int {
		_, err := p.RunOnce(t.Context())
		require.NoError(t, err)
		page, err := engine.Search(t.Context(), saga.Query{})
		require.NoError(t, err)
		return len(page.Sagas)
	}
	s.relists("A", "B")
	assert.Equal(t, 2, sagasAfterARun())
	s.relists("A")
	assert.Equal(t, 3, sagasAfterARun(), "one reports the gap")
	s.reports("A", "B")
	assert.Equal(t, 4, sagasAfterARun())
	assert.Equal(t, 4, sagasAfterARun())
}

func TestAReturnIsNoNewsWhereDeletionsAreNotWanted(t *testing.T) {
	for name, run := range receivers() {
		s := &steady{erp: newERP(t, nil)}
		source := odata.Source{KeepRemoved: true}
		s.relists("A", "B")
		run(s.erp, source)
		s.relists("A")
		run(s.erp, source)
		s.reports("A", "B")
		assert.Empty(t, run(s.erp, source), name)
	}
}

func TestANewTableNameRepeatsNoReturnToASink(t *testing.T) {
	s := &steady{erp: newERP(t, nil)}
	source := reconciled()
	s.relists("A", "B")
	s.sync(source)
	s.relists("A")
	s.sync(source)
	s.reports("B")
	assert.Equal(t, []string{"B"}, s.sync(source))
	source.Mappings = map[string]odata.Mapping{"Customers": {Table: "clients"}}
	s.relists("A", "B")
	assert.Empty(t, s.sync(source))
}
