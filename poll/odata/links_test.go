package odata_test

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/poll/odata"
)

func signedLink(file string, signature int) string {
	return fmt.Sprintf("https://files.test/%s?se=%d&sig=%d", file, signature, signature)
}

// receivers make one run each, and return the numbers of the customers that were delivered.
func receivers() map[string]func(*erp, odata.Source) []string {
	return map[string]func(*erp, odata.Source) []string{"sink": (*erp).sync, "destination": (*erp).give}
}

func TestWhatDiffersInEachReply(t *testing.T) {
	// # stands for the reply's number.
	for members, comesAgain := range map[string]bool{
		`"@odata.etag":"#"`:                                              false,
		`"photo@odata.mediaReadLink":"?sig=#"`:                           false,
		`"lines":[{"line":1,"@odata.mediaReadLink":"?sig=#"}]`:           false,
		`"lines":[{"file":{"@graph.downloadUrl":"?sig=#"}}]`:             false,
		`"name":"/a?se=#&sig=#"`:                                         false,
		`"name":"\/a\u003fse\u003d#\u0026sig\u003d#"`:                    false,
		`"undeclared":"/a?se=#&sig=#"`:                                   false,
		`"lines":[{"@odata.editLink":"#"},{"url":"/?se=#&sig=#"}]`:       false,
		`"lines":[{"@odata.editLink":"a","@odata.id":"L(#)"}]`:           true,
		`"lines":[{"url":"/a?se=1&sig=1","@odata.mediaEtag":"#"}]`:       true,
		`"lines":[{"@odata.editLink":"a"},{"n":#},{"u":"/?se=1&sig=1"}]`: true,
		`"name":"/file#?se=1&sig=1"`:                                     true,
		`"name":"/a?version=#&se=1&sig=1"`:                               true,
		`"name":"/a?token=#"`:                                            true,
		`"@odata.etag":"1","name":"/a?se=#&sig=#","balance":#`:           true,
	} {
		for name, run := range receivers() {
			source := odata.Source{URL: "/Customers?$expand=lines"}
			e := newERP(t, nil)
			replies := 0
			e.before = func(http.ResponseWriter, *http.Request) {
				replies++
				e.replies["Customers?$expand=lines"] = `{"value":[{"number":"A",` + strings.ReplaceAll(members, "#", strconv.Itoa(replies)) + `}]}`
			}
			require.Len(t, run(e, source), 1)
			assert.Equal(t, comesAgain, len(run(e, source)) == 1, "%s: %s", name, members)
		}
	}
}

func TestAnEntityWithASignedLinkComesOnceForEachChange(t *testing.T) {
	for name, run := range receivers() {
		e := newERP(t, customers(1))
		clock := e.stopClock()
		for i, file := range []string{"a", "b", "a", "", "a"} {
			sign := func(signature int) {
				e.customers[0].Name = ""
				if file != "" {
					e.customers[0].Name = signedLink(file, 3*i+signature)
				}
			}
			sign(0)
			assert.Len(t, run(e, odata.Source{}), 1, "%s: change %d", name, i)
			sign(1)
			assert.Empty(t, run(e, odata.Source{}), "%s: the look back", name)
			sign(2)
			clock.Time = clock.Time.Add(day)
			assert.Empty(t, run(e, odata.Source{}), "%s: the daily listing", name)
		}
	}
}

func TestTheSinkGetsALinkWithItsSignature(t *testing.T) {
	e := newERP(t, nil)
	entity := `{"number":"A","name":"` + signedLink("a", 1) + `"}`
	e.replies["Customers"] = `{"value":[` + entity + `]}`
	e.sync(odata.Source{})
	assert.JSONEq(t, entity, string(e.got[0].Message.Body))
}

func TestAPageThatFailsLeavesNoTraceOfItsLinks(t *testing.T) {
	e := newERP(t, nil)
	lists := func(link, more string) {
		e.replies["Customers"] = `{"value":[{"number":"A","name":"` + link + `"}` + more + `]}`
	}
	lists(signedLink("a", 1), "")
	e.sync(odata.Source{})
	lists(signedLink("b", 2), `,{"name":"no key"}`)
	for range 2 {
		require.Error(t, e.try(odata.Source{}))
	}
	lists(signedLink("a", 3), "")
	assert.Empty(t, e.sync(odata.Source{}))
}
