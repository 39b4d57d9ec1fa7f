package xslt_test

import (
	"context"
	"encoding/xml"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/waybill/waybill/saga"
	"github.com/waybill/waybill/transform/xslt"
)

// The expected values follow from the C# that BizTalk generates, and from the
// .NET Framework's documented behaviour.
func TestFunctoids(t *testing.T) {
	scope := &saga.Scope{Time: time.Date(2024, 2, 28, 9, 5, 7, 0, time.UTC)}
	for call, want := range map[string]string{
		"StringConcat('a', 1, '')":           "a1",
		"StringLeft('Söhne', '2.9')":         "Sö",
		"StringLeft('ab', 5)":                "ab",
		"StringLeft('ab', -1)":               "",
		"StringLeft('ab', 'x')":              "",
		"StringRight('Söhne', 4)":            "öhne",
		"StringRight('ab', 5)":               "ab",
		"StringRight('ab', 0)":               "",
		"StringSubstring('abcdef', 2, 4)":    "bcd",
		"StringSubstring('abcdef', 5, 99)":   "ef",
		"StringSubstring('abcdef', 0, 2)":    "",
		"StringSubstring('abcdef', 4, 3)":    "",
		"StringUpperCase('straße é µ')":      "STRAßE É µ",
		"StringLowerCase('ÉA')":              "éa",
		"StringTrimLeft('&#160; a ')":        "a ",
		"StringTrimRight(' a&#9; ')":         " a",
		"StringSize('é😀') + 1":               "4",
		"StringFind('Söhne', 'h')":           "3",
		"StringFind('abc', '')":              "0",
		"StringFind('abc', 'B')":             "0",
		"LogicalEq('007', '7.0')":            "true",
		"LogicalEq('a', 'A')":                "false",
		"LogicalEq('NaN', 'NaN')":            "false",
		"LogicalNe('', '0')":                 "true",
		"LogicalGt('10', '9')":               "true",
		"LogicalGt('10', '9x')":              "false",
		"LogicalGte('1e1', '10')":            "true",
		"LogicalLt('Z', 'a')":                "true",
		"LogicalLte('2', '1')":               "false",
		"LogicalAnd(' TRUE ', '0.5', 1 = 1)": "true",
		"LogicalAnd('true', '-1')":           "false",
		"LogicalOr('yes', '0', '')":          "false",
		"LogicalOr('false', '2')":            "true",
		"LogicalNot('false')":                "true",
		"LogicalExistence(boolean(/a))":      "true",
		"LogicalExistence(boolean(/b))":      "false",
		"LogicalIsString(' ')":               "true",
		"LogicalIsString('')":                "false",
		"LogicalIsNumeric(' -1,234.5e3 ')":   "true",
		"LogicalIsNumeric('1.234,5')":        "false",
		"LogicalIsNumeric('0x10')":           "false",
		"LogicalIsNumeric('1e999')":          "false",
		"LogicalIsDate('2024-02-29')":        "true",
		"LogicalIsDate('2023-02-29')":        "false",
		"LogicalIsDate('13/01/2024')":        "false",
		"LogicalIsDate('20240229')":          "false",
		"LogicalIsDate('9:30 pm')":           "true",
		"LogicalIsDate('')":                  "false",
		"MathAdd('0.1', '0.2')":              "0.3",
		"MathAdd('1,000', 2, 3)":             "1005",
		"MathAdd('1', '')":                   "",
		"MathAdd('999999999999999', 0)":      "999999999999999",
		"MathAdd('999999999999999', 1)":      "1E+15",
		"MathSubtract(10, 1, '2.50')":        "6.5",
		"MathMultiply('1.10', 3)":            "3.3",
		"MathMultiply(-1, 0)":                "0",
		"MathDivide(2, 3)":                   "0.666666666666667",
		"MathDivide(1, 10000)":               "0.0001",
		"MathDivide(1, 100000)":              "1E-05",
		"MathDivide(1, 0)":                   "",
		"MathMod(-7.5, 2)":                   "-1.5",
		"MathMod(1, 0)":                      "",
		"MathMax(9, 10, -11)":                "10",
		"MathMin(9, 10, -11)":                "-11",
		"MathAbs('-1.50')":                   "1.5",
		"MathSqrt(2)":                        "1.4142135623731",
		"MathSqrt(-1)":                       "",
		"MathInt(2.9)":                       "2",
		"MathInt(-2.1)":                      "-3",
		"MathInt('3000000000')":              "",
		"MathRound(2.5)":                     "2",
		"MathRound(3.5)":                     "4",
		"MathRound(0.125, 2)":                "0.12",
		"MathRound(1.5, 16)":                 "",
		"DateCurrentDate()":                  "2024-02-28",
		"DateCurrentTime()":                  "09:05:07",
		"DateCurrentDateTime()":              "2024-02-28T09:05:07",

		"DateAddDays('2024-02-28', '2.9')":                   "2024-03-01",
		"DateAddDays('2024-02-28+00:00', 1)":                 "2024-02-29",
		"DateAddDays('2024-01-01T00:30:00.123+02:00', 0)":    "2023-12-31",
		"DateAddDays('1/2/2024 3:04:05 PM', -2)":             "2023-12-31",
		"DateAddDays('Wed, 28 Feb 2024 10:00:00 GMT', 1)":    "2024-02-29",
		"DateAddDays('March 5, 2024', 1)":                    "2024-03-06",
		"DateAddDays('soon', 1)":                             "",
		"DateAddDays(string(cs:DateCurrentDateTime()), '1')": "2024-02-29",
	} {
		x := compile(t, root(valueOf("cs:"+call)), &xslt.Options{Functoids: true, Culture: "en-US"})
		assert.Equal(t, want, mustApply(t, x, scope, "<a/>"), call)
	}
	_, err := apply(t, compile(t, root(valueOf("cs:DateAddDays('9999-12-31', 1)")), &xslt.Options{Functoids: true}), scope, "<a/>")
	assert.ErrorContains(t, err, "outside the years")
}

func TestDatesAreReadByTheCulture(t *testing.T) {
	const ambiguous = "ambiguous"
	content := root(valueOf("concat(cs:LogicalIsDate(/a), ' ', cs:DateAddDays(/a, 1))"))
	for date, want := range map[string][3]string{
		"03.04.2026":   {ambiguous, "true 2026-04-04", "true 2026-03-05"},
		"3/4/26 10:00": {ambiguous, "true 2026-04-04", "true 2026-03-05"},
		"13.04.2026":   {"true 2026-04-14", "true 2026-04-14", "false "},
		"04/13/2026":   {"true 2026-04-14", "false ", "true 2026-04-14"},
		"04-04-2026":   {"true 2026-04-05", "true 2026-04-05", "true 2026-04-05"},
		"2026-03-04":   {"true 2026-03-05", "true 2026-03-05", "true 2026-03-05"},
		"3 April 2026": {"true 2026-04-04", "true 2026-04-04", "true 2026-04-04"},
	} {
		for i, culture := range []string{"", "de-DE", "en-US"} {
			got, err := apply(t, compile(t, content, &xslt.Options{Functoids: true, Culture: culture}), nil, "<a>"+date+"</a>")
			if want[i] == ambiguous {
				assert.ErrorContains(t, err, "can be 4 March 2026 or 3 April 2026: name its culture in Options.Culture")
				assert.True(t, saga.IsPermanent(err))
			} else if assert.NoError(t, err) {
				assert.Equal(t, want[i], got, "%s in %q", date, culture)
			}
		}
	}
	for _, culture := range []string{"German", "ja-JP", "en-CA"} {
		_, err := xslt.Compile(sheet(content), &xslt.Options{Culture: culture})
		assert.ErrorContains(t, err, "Options.Culture")
	}
}

func TestANumberWithTwoReadingsIsAnError(t *testing.T) {
	const ambiguous = "ambiguous"
	for call, want := range map[string][3]string{
		"MathAdd('12,50', 0)":             {ambiguous, ambiguous, ambiguous},
		"MathAdd('1.234,50', 0)":          {ambiguous, ambiguous, ambiguous},
		"MathRound('0,125')":              {ambiguous, ambiguous, ambiguous},
		"LogicalGt('1,5', 2)":             {ambiguous, ambiguous, ambiguous},
		"DateAddDays('2026-01-01', ',5')": {ambiguous, ambiguous, ambiguous},
		"AddToCumulativeSum(0, '12,50')":  {ambiguous, ambiguous, ambiguous},
		"MathAdd('1,250', 0)":             {ambiguous, ambiguous, "1250"},
		"MathAdd('1,250.5', 0)":           {"1250.5", "1250.5", "1250.5"},
		"MathAdd('1,250,000', 0)":         {"1250000", "1250000", "1250000"},
		"MathAdd('1.250', 0)":             {"1.25", "1.25", "1.25"},
		"LogicalGt('12,50', 0)":           {"true", "true", "true"},
		"LogicalEq('1,2', '1,2')":         {"true", "true", "true"},
		"StringConcat('12,50')":           {"12,50", "12,50", "12,50"},
	} {
		for i, culture := range []string{"", "de-DE", "en-US"} {
			got, err := apply(t, compile(t, root(valueOf("cs:"+call)), &xslt.Options{Functoids: true, Culture: culture}), nil, "<a/>")
			if want[i] == ambiguous {
				assert.ErrorContains(t, err, "write it with a decimal point", "%s in %q", call, culture)
				assert.True(t, saga.IsPermanent(err))
			} else if assert.NoError(t, err) {
				assert.Equal(t, want[i], got, "%s in %q", call, culture)
			}
		}
	}
}

func TestCumulativeFunctoids(t *testing.T) {
	// An average counts the values that are not numbers, as BizTalk's does.
	for kind, want := range map[string]string{"Sum": "9;;4", "Avg": "2.25;;4", "Min": "-1.5;;4", "Max": "10;;4", "Concat": "0.5x10-1.5;;4"} {
		x := compile(t, root(`<xsl:for-each select="a/group">`+valueOf("cs:InitCumulative"+kind+"(1)")+
			`<xsl:for-each select="n"><xsl:variable name="v" select="cs:AddToCumulative`+kind+`(1, string(.), '1000')"/></xsl:for-each>`+
			valueOf("cs:GetCumulative"+kind+"(1)")+`<xsl:if test="position() != last()">;</xsl:if></xsl:for-each>`+
			valueOf("cs:GetCumulative"+kind+"(0)")), &xslt.Options{Functoids: true})
		assert.Equal(t, want, mustApply(t, x, nil, "<a><group><n>0.5</n><n>x</n><n>10</n><n>-1.5</n></group><group/><group><n>4</n></group></a>"), kind)
	}
}

func TestAMathRoundEditedToRoundAwayFromZeroIsRefused(t *testing.T) {
	withScript := func(code string) []byte {
		return sheet(root(valueOf("cs:MathRound(2.5)")) +
			`<m:script xmlns:m="urn:schemas-microsoft-com:xslt" language="C#" implements-prefix="cs">` + code + `</m:script>`)
	}
	const away = `(double v) { if (v == 0) { return 0; } return Math.Round(v, MidpointRounding.AwayFromZero); }`
	opts := &xslt.Options{Functoids: true}
	_, err := xslt.Compile(withScript("public double MathRound"+away), opts)
	assert.ErrorContains(t, err, "cs:MathRound was edited")

	_, err = xslt.Compile(withScript("public double MathRound(double v) { return Math.Round(v); /* not AwayFromZero */ }"+
		"public double Commercial"+away), opts)
	assert.NoError(t, err)

	ported := xslt.Func(func(context.Context, *saga.Scope, xslt.Call) (xslt.Value, error) { return xslt.Number(3), nil })
	opts.Functions = map[xml.Name]xslt.Function{{Space: xslt.BizTalkNamespace, Local: "MathRound"}: ported}
	x, err := xslt.Compile(withScript("public double MathRound"+away), opts)
	require.NoError(t, err)
	assert.Equal(t, "3", mustApply(t, x, nil, "<a/>"))
}

// savedMap has the form in which BizTalk's mapper saves its XSLT.
const savedMap = `<?xml version="1.0" encoding="UTF-16"?>
<xsl:stylesheet xmlns:xsl="http://www.w3.org/1999/XSL/Transform" xmlns:msxsl="urn:schemas-microsoft-com:xslt" xmlns:var="http://schemas.microsoft.com/BizTalk/2003/var" exclude-result-prefixes="msxsl var s0 userCSharp ScriptNS0" version="1.0" xmlns:s0="urn:order" xmlns:ns0="urn:invoice" xmlns:userCSharp="http://schemas.microsoft.com/BizTalk/2003/userCSharp" xmlns:ScriptNS0="http://schemas.microsoft.com/BizTalk/2003/ScriptNS0">
  <xsl:output omit-xml-declaration="yes" method="xml" version="1.0" />
  <xsl:template match="/">
    <xsl:apply-templates select="/s0:Order" />
  </xsl:template>
  <xsl:template match="/s0:Order">
    <xsl:variable name="var:v1" select="userCSharp:StringConcat(&quot;Nº &quot; , string(Id/text()))" />
    <xsl:variable name="var:v2" select="userCSharp:LogicalEq(string(Rush/text()) , &quot;1&quot;)" />
    <xsl:variable name="var:v3"><a/><a/></xsl:variable>
    <ns0:Invoice>
      <Number><xsl:value-of select="$var:v1" /></Number>
      <xsl:if test="$var:v2"><Rush /></xsl:if>
      <xsl:if test="string($var:v2)='false'"><Normal /></xsl:if>
      <Copies><xsl:value-of select="count(msxsl:node-set($var:v3)/a)" /></Copies>
      <Ported><xsl:value-of select="concat(userCSharp:Iban(), ScriptNS0:Country())" /></Ported>
    </ns0:Invoice>
  </xsl:template>
  <msxsl:script language="C#" implements-prefix="userCSharp"><![CDATA[
public string Iban() { if (1 < 2 && true) { return "DE"; } }
]]></msxsl:script>
</xsl:stylesheet>`

func TestSavedMap(t *testing.T) {
	source := []byte(utf16(t, unicode.LittleEndian, strings.ReplaceAll(savedMap, "\n", "\r\n")))
	_, err := xslt.Compile(source, &xslt.Options{Functoids: true})
	assert.ErrorContains(t, err, "line 16: the function userCSharp:Iban is missing")
	assert.ErrorContains(t, err, "line 16: the function ScriptNS0:Country is missing")

	constant := func(s string) xslt.Func {
		return func(context.Context, *saga.Scope, xslt.Call) (xslt.Value, error) { return xslt.String(s), nil }
	}
	opts := &xslt.Options{Functoids: true, Functions: map[xml.Name]xslt.Function{
		{Space: xslt.BizTalkNamespace, Local: "Iban"}:                                    constant("DE"),
		{Space: "http://schemas.microsoft.com/BizTalk/2003/ScriptNS0", Local: "Country"}: constant("49"),
	}}
	const order = `<o:Order xmlns:o="urn:order"><Id>007</Id><Rush>0</Rush></o:Order>`
	x, err := xslt.Compile(source, opts)
	require.NoError(t, err)
	assert.Equal(t, `<ns0:Invoice xmlns:ns0="urn:invoice"><Number>Nº 007</Number><Normal/><Copies>2</Copies><Ported>DE49</Ported></ns0:Invoice>`+"\n",
		mustApply(t, x, nil, order))

	opts.Functions[xml.Name{Space: xslt.BizTalkNamespace, Local: "StringConcat"}] = constant("replaced")
	x, err = xslt.Compile(source, opts)
	require.NoError(t, err)
	assert.Contains(t, mustApply(t, x, nil, order), "<Number>replaced</Number>")
}
