package report

import (
	"strings"

	"github.com/guptarohit/asciigraph"
)

// Grid sets out many results by row and column. A page draws it as a heat map.
type Grid struct {
	Title   string    `json:"title"`
	Columns []string  `json:"columns"`
	Rows    []GridRow `json:"rows"`
}

// GridRow has a cell for each of its grid's columns.
type GridRow struct {
	Name  string `json:"name"`
	Cells []Cell `json:"cells"`
}

// Cell is one result in brief. The zero Cell is a gap.
type Cell struct {
	Text   string  `json:"text"`
	Heat   float64 `json:"heat"` // the harm, from 0 to 1
	Failed bool    `json:"failed"`
	Story  string  `json:"story"` // the result in full
}

func (t Terminal) grid(g Grid) string {
	rows := [][]string{append([]string{""}, g.Columns...)}
	var paints []string
	for _, row := range g.Rows {
		texts := []string{row.Name}
		for _, cell := range row.Cells {
			texts = append(texts, cell.Text)
			if cell.Failed {
				paints = append(paints, "  "+cell.Text, "  "+t.paint(cell.Text, asciigraph.Red))
			}
		}
		rows = append(rows, texts)
	}
	// Colour goes on last, because a table would count its codes as text.
	return t.Wrap(g.Title) + strings.NewReplacer(paints...).Replace(strings.Join(t.split(rows, 1), "\n"))
}
