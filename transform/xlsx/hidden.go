package xlsx

import (
	"slices"
	"strings"

	"github.com/waybill/waybill/internal/xmltree"
	"github.com/waybill/waybill/transform/flatfile"
)

// isHidden is true for a row that a person or a filter has hidden. One in a collapsed
// group is only folded away, and its sheet shows that it is there.
func isHidden(row *xmltree.Node) bool {
	hidden := row.AttrValue("hidden")
	return (hidden == "1" || hidden == "true") && integer(row.AttrValue("outlineLevel")) == 0
}

// faultHidden makes faults of the values in the rows at the given indexes. A sender may
// hide a line to strike it or only to read the rest, so neither guess is safe.
func faultHidden(rows []flatfile.Row, hidden []int) {
	fault := flatfile.Cell{Kind: flatfile.FaultyCell, Text: "the row is hidden, so it may or may not be meant; show it or delete it"}
	for _, i := range hidden {
		cells := rows[i].Cells
		isAllText := !slices.ContainsFunc(cells, func(c flatfile.Cell) bool { return c.Kind != flatfile.TextCell })
		if i == 0 && isAllText {
			continue // a template may hide its header
		}
		for column, cell := range cells {
			if strings.TrimSpace(cell.Text) != "" {
				cells[column] = fault
			}
		}
	}
}
