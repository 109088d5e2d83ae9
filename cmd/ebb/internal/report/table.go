package report

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// painter adds colour to the text of a table's cell. That is done after measuring, since colour takes no room.
type painter func(row, column int, text string) string

// Table aligns rows of equal length in columns.
func Table(rows [][]string) string {
	if len(rows) == 0 {
		return ""
	}
	return aligned(rows, columnRange(0, len(rows[0])), nil)
}

// aligned writes the given columns of a table. The painter may be nil.
func aligned(rows [][]string, columns []int, paint painter) string {
	widths := make([]int, len(columns))
	for _, row := range rows {
		for i, column := range columns {
			widths[i] = max(widths[i], uniseg.StringWidth(Printable(row[column])))
		}
	}
	var text strings.Builder
	for r, row := range rows {
		line := ""
		for i, column := range columns {
			cell := Printable(row[column])
			padding := strings.Repeat(" ", widths[i]-uniseg.StringWidth(cell)+2)
			if paint != nil {
				cell = paint(r, column, cell)
			}
			line += cell + padding
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// split cuts a table into parts that fit. Each repeats the first columns, which name the rows.
func (t Terminal) split(rows [][]string, names int, paint painter) []string {
	columns := func(from, to int) []int { return slices.Concat(columnRange(0, names), columnRange(from, to)) }
	var parts []string
	from, end := names, len(rows[0])
	for to := names + 1; to < end; to++ {
		if widest(aligned(rows, columns(from, to+1), nil)) > t.Width {
			parts = append(parts, aligned(rows, columns(from, to), paint))
			from = to
		}
	}
	return append(parts, aligned(rows, columns(from, end), paint))
}

// columnRange lists the indexes from one up to, but not including, another.
func columnRange(from, to int) []int {
	var columns []int
	for column := from; column < to; column++ {
		columns = append(columns, column)
	}
	return columns
}

func transposed(rows [][]string) [][]string {
	columns := make([][]string, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			columns[i] = append(columns[i], cell)
		}
	}
	return columns
}

// widest returns the width of a text's longest line, as a terminal shows it.
func widest(text string) int {
	width := 0
	for line := range strings.Lines(text) {
		width = max(width, uniseg.StringWidth(line))
	}
	return width
}
