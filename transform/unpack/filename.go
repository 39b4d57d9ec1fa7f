package unpack

import (
	"path"
	"regexp"
	"strings"
)

var (
	nameToken = regexp.MustCompile(`\pL+|\d+`)
	// timestamp differs between two files of one document that are written in turn.
	timestamp = regexp.MustCompile(`\b20\d\d-?[01]\d-?[0-3]\d[t -]?[0-2]\d[-.]?[0-5]\d[-.]?[0-5]\d\b`)
	// endings matches those of "17.xml.p7m", and leaves the number in "INV.17.pdf".
	endings = regexp.MustCompile(`(\.[a-z][a-z0-9]{1,3})+$`)
	// counterShape matches the names by which programs count a mail's parts.
	counterShape = regexp.MustCompile(`^(att|attachment|anhang|part|file|mail) #`)
	// billShape matches what senders call an invoice or a credit note, and what scanners call anything.
	billShape = regexp.MustCompile(`invoice|rechnung|fa[ck]tu+r|fattur|credit|gutschrift|avoir|(^| )(inv|re|rg|cn|bill|scan\pL*)( |$)`)
	// supplementShape matches what senders call the papers that go with a document.
	supplementShape = regexp.MustCompile(`(^| )(` +
		`terms\pL*|conditions?|gtcs?|t cs?|agbs?|cg[uv]|condi[cz]ion[ei]s?|privacy|disclaimer|` +
		`cover\pL*|letter|delivery ?note|packing ?(list|slip)|readme|flyer|newsletter|brochure|info\pL*|` +
		`timesheets?|time sheets?|annexe?|appendix|anlagen?|allegato|bijlage|` +
		`logo|image|banner|signature|pastedgraphic|` +
		`\pL*(bedingungen|voorwaarden|schreiben|nachweis|stundenzettel|lieferschein|datenschutz|widerruf|hinweis)\pL*` +
		`)( |$)`)
)

// A fileName is a name in the parts by which it is compared with others.
type fileName struct {
	// shape has the words, and # for each number: "inv # #" for INV-2026-007.pdf.
	shape string
	// numbers are without leading zeros.
	numbers []string
	ending  string
	// digits counts those of all numbers, as they are written.
	digits int
}

func parseName(name string) fileName {
	name = baseName(name)
	parsed := fileName{ending: path.Ext(name)}
	stem := endings.ReplaceAllString(name, "")
	stem = timestamp.ReplaceAllString(strings.ReplaceAll(stem, "_", " "), "")
	tokens := nameToken.FindAllString(stem, -1)
	for i, token := range tokens {
		if token[0] <= '9' {
			parsed.numbers = append(parsed.numbers, strings.TrimLeft(token, "0"))
			parsed.digits += len(token)
			tokens[i] = "#"
		}
	}
	parsed.shape = strings.Join(tokens, " ")
	return parsed
}

// key is the same for the files of one document: its numbers, or else its words.
func (n fileName) key() string {
	if n.numbers == nil {
		return n.shape
	}
	return numbersKey(n.numbers)
}

func numbersKey(numbers []string) string { return "#" + strings.Join(numbers, " ") }

// isNumbered is true if the name's number may be a document's, and not a mere count.
func (n fileName) isNumbered() bool {
	const shortestBare = 3
	if n.shape == "#" {
		return n.digits >= shortestBare
	}
	return n.digits > 0 && !counterShape.MatchString(n.shape)
}

func (n fileName) isSupplement() bool { return supplementShape.MatchString(n.shape) }

func (n fileName) mayBeABill() bool { return billShape.MatchString(n.shape) }
