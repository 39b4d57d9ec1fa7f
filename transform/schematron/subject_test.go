package schematron_test

import (
	"errors"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/schematron"
)

// ruleFor returns one rule that every node keeps, as Schematron and precompiled.
func ruleFor(t *testing.T, context string) []*schematron.Schema {
	t.Helper()
	precompiled := `<xsl:stylesheet version="2.0" xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:f="urn:f"
		xmlns:svrl="http://purl.oclc.org/dsdl/svrl" xmlns="http://www.w3.org/1999/xhtml">
		<xsl:template match="/"><svrl:schematron-output><xsl:apply-templates mode="m"/></svrl:schematron-output></xsl:template>
		<xsl:template match="` + context + `" mode="m"><svrl:fired-rule/></xsl:template>
	</xsl:stylesheet>`
	return []*schematron.Schema{
		load(t, files(`<pattern><rule context="`+context+`"><assert test="true()">ok</assert></rule></pattern>`), ""),
		load(t, fstest.MapFS{"rules/main.sch": {Data: []byte(precompiled)}}, ""),
	}
}

func enforce(t *testing.T, rules *schematron.Schema, doc string) error {
	t.Helper()
	_, err := rules.Transform(t.Context(), &saga.Scope{}, saga.Message{Body: []byte(doc)})
	return err
}

func TestRulesRefuseAnotherKindOfDocument(t *testing.T) {
	for _, c := range [][2]string{
		{"/f:Invoice", `<Note xmlns="urn:c"/>`},
		{"/f:Invoice/f:Line | /f:CreditNote", `<Order xmlns="urn:f"/>`},
		{"/Invoice", `<Order/>`},
		{"f:Line[Note]/@id", `<Invoice><Line id="1"/></Invoice>`},
		{"Line", `<Invoice xmlns="urn:f"><Line/></Invoice>`},
	} {
		for _, rules := range ruleFor(t, c[0]) {
			refusal, ok := errors.AsType[*saga.FindingsError](enforce(t, rules, c[1]))
			require.True(t, ok, c)
			assert.Equal(t, "SCHEMATRON", refusal.Findings[0].ID)
			assert.Contains(t, refusal.Findings[0].Text, "No rule applies")
			assert.Empty(t, check(t, rules, c[1]).Findings, "the report stays the standard's")
		}
	}
}

func TestRulesForAnAbsentPartPass(t *testing.T) {
	for _, c := range [][2]string{
		{"/f:Invoice/f:Discount", `<Invoice xmlns="urn:f"/>`},
		{"/f:Invoice[f:Country = 'DE']", `<Invoice xmlns="urn:f"/>`},
		{"/*:Invoice/*:Discount", `<Invoice xmlns="urn:c"/>`},
		{"/*/f:Discount", `<Invoice xmlns="urn:c"><ID xmlns="urn:f"/></Invoice>`},
		{"Discount", `<Invoice/>`},
		{"@currency", `<Invoice xmlns="urn:f"/>`},
	} {
		for _, rules := range ruleFor(t, c[0]) {
			assert.NoError(t, enforce(t, rules, c[1]), c)
		}
	}
}

func TestOneOfSeveralSetsIsEnough(t *testing.T) {
	both := schematron.Combine(ruleFor(t, "/f:Invoice")[0], ruleFor(t, "/f:Order")[0])
	assert.NoError(t, enforce(t, both, `<Order xmlns="urn:f"/>`))
	assert.ErrorIs(t, enforce(t, both, `<Note xmlns="urn:f"/>`), saga.ErrInvalid)
}
