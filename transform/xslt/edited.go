package xslt

import (
	"encoding/xml"
	"fmt"
	"regexp"
	"strings"

	"github.com/waybill/waybill/transform/internal/resolve"
	"github.com/waybill/waybill/transform/internal/stylesheet"
)

// A map's C# is not run, so the built-in functoids would hide an edit to it. This file
// finds the one edit that a single word gives away: a MathRound that rounds a half away
// from zero, where BizTalk's own rounds it to even.

const scriptNamespace = "urn:schemas-microsoft-com:xslt"

var (
	commentOrString = regexp.MustCompile(`//.*|/\*(?s:.*?)\*/|"(?:\\.|[^"\\\n])*"`)
	mathRoundStart  = regexp.MustCompile(`\bpublic\s+\w+\s+MathRound\s*\([^)]*\)\s*\{`)
)

// extensions returns the settings by which the named stylesheet finds Go's functions.
// It takes an edited MathRound out of functions, so that a map that calls it does not load.
func (o *Options) extensions(functions map[xml.Name]function, files *resolve.Files, name string) (functionTable, stylesheet.Options) {
	round := xml.Name{Space: BizTalkNamespace, Local: "MathRound"}
	edited := o.Functoids && o.Functions[round] == nil && hasEditedRound(files, name)
	if edited {
		delete(functions, round)
	}
	table := newFunctionTable(functions)
	advise := func(name xml.Name, written string) string {
		if edited && name == round {
			return fmt.Sprintf("the C# of the functoid %s was edited to round away from zero; port it to Options.Functions", written)
		}
		return missing(name, written)
	}
	return table, stylesheet.Options{Extension: table.find, Missing: advise}
}

func hasEditedRound(files *resolve.Files, name string) bool {
	doc, err := files.Parse(name)
	if err != nil {
		return false // loading the stylesheet reports it
	}
	for n := range doc.FirstElement().Elements() {
		if n.Space() != scriptNamespace || n.Local() != "script" {
			continue
		}
		code := commentOrString.ReplaceAllString(n.String(), " ")
		for _, at := range mathRoundStart.FindAllStringIndex(code, -1) {
			if strings.Contains(untilClosingBrace(code[at[1]:]), "AwayFromZero") {
				return true
			}
		}
	}
	return false
}

// untilClosingBrace returns the rest of the block in which code starts.
func untilClosingBrace(code string) string {
	depth := 0
	for i, c := range code {
		switch {
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return code[:i]
		case c == '}':
			depth--
		}
	}
	return code
}
