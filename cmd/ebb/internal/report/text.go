package report

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/guptarohit/asciigraph"
	"github.com/rivo/uniseg"
)

// WriteText writes the report for a person. Any headlines come first. Then come
// the charts, so that the table and the conclusions are what stays on the screen.
func (r *Report) WriteText(w io.Writer, t Terminal) error {
	blocks := []string{t.Wrap(r.Title)}
	addParagraphs := func(paragraphs []string) {
		for _, paragraph := range paragraphs {
			blocks = append(blocks, t.Wrap(paragraph))
		}
	}
	for _, headline := range r.Headlines {
		blocks = append(blocks, t.headline(headline))
	}
	earlyCaveats, lateCaveats := r.placeCaveats()
	addParagraphs(earlyCaveats)
	for _, chart := range r.Charts {
		if !chart.PageOnly {
			blocks = append(blocks, t.plot(chart))
		}
	}
	for _, file := range r.Files {
		blocks = append(blocks, t.file(file))
	}
	for _, grid := range r.Grids {
		blocks = append(blocks, t.grid(grid))
		addParagraphs(grid.Notes)
		blocks = append(blocks, t.remedies(grid.Remedies)...)
	}
	blocks = append(blocks, t.strips(r.Strips), r.table(t), r.policies(t), r.verdicts(t))
	addParagraphs(r.Notes)
	blocks = append(blocks, t.remedies(r.Remedies)...)
	addParagraphs(lateCaveats)
	blocks = slices.DeleteFunc(blocks, func(block string) bool { return block == "" })
	_, err := io.WriteString(w, strings.Join(blocks, "\n"))
	return err
}

func (t Terminal) headline(h Headline) string {
	color := asciigraph.Green
	if h.Failed {
		color = asciigraph.Red
	}
	return t.paint(strings.TrimSuffix(t.Wrap(h.Text), "\n"), color) + "\n" + indented(h.Lines)
}

// table writes the figures, with a row for each result. If that is too wide, and a column for each result splits
// into fewer parts, it writes that instead.
func (r *Report) table(t Terminal) string {
	if !slices.ContainsFunc(r.Results, func(result Result) bool { return !result.Detail }) {
		return ""
	}
	shown := slices.DeleteFunc(slices.Clone(r.Columns), func(c Column) bool {
		return c.Detail || !r.HasFigure(c.Key)
	})
	header := append([]string{""}, r.pointNames()...)
	for _, column := range shown {
		header = append(header, column.Label)
	}
	rows := [][]string{header}
	for _, result := range r.Results {
		if result.Detail {
			continue
		}
		row := []string{result.Name}
		for _, s := range result.Point {
			row = append(row, fmt.Sprint(s.Value))
		}
		for _, column := range shown {
			row = append(row, column.Format.Cell(result.Figure(column.Key)))
		}
		rows = append(rows, row)
	}
	parts := t.split(rows, 1+len(r.pointNames()), nil)
	if tall := t.split(transposed(rows), 1, nil); len(tall) < len(parts) {
		parts = tall
	}
	return strings.Join(parts, "\n")
}

// policies spells out each policy that its name does not.
func (r *Report) policies(t Terminal) string {
	var rows [][]string
	for _, result := range r.Results {
		row := []string{result.Name, result.Policy}
		listed := slices.ContainsFunc(rows, func(other []string) bool { return slices.Equal(other, row) })
		if result.Policy != "" && result.Policy != result.Name && !result.Detail && !listed {
			rows = append(rows, row)
		}
	}
	if table := Table(rows); widest(table) <= t.Width {
		return table
	}
	var text strings.Builder
	for _, row := range rows {
		text.WriteString(t.Wrap(row[0] + ": " + row[1]))
	}
	return text.String()
}

func (r *Report) verdicts(t Terminal) string {
	var text strings.Builder
	for _, result := range r.Results {
		if result.Verdict != "" && !result.Detail {
			text.WriteString(t.Wrap(result.Name + ": " + result.FullVerdict()))
		}
	}
	return text.String()
}

// file writes a changed file. Its lines are not wrapped, so that they can be copied.
func (t Terminal) file(f File) string { return t.Wrap(f.Name+", with the changes:") + indented(f.Text) }

// indented sets off lines that must not be wrapped.
func indented(lines string) string {
	var text strings.Builder
	for line := range strings.Lines(lines) {
		text.WriteString(strings.TrimRight("    "+Printable(line), " ") + "\n")
	}
	return text.String()
}

// strips draws each strip with its name beside it or, if one of them would not fit, above it.
func (t Terminal) strips(strips []Strip) string {
	if len(strips) == 0 {
		return ""
	}
	success := t.paint(string(SlotSuccess), asciigraph.Green)
	collision := t.paint(string(SlotCollision), asciigraph.Red)
	painter := strings.NewReplacer(string(SlotSuccess), success, string(SlotCollision), collision)
	key := fmt.Sprintf("The last slots (%c success, %c collision, %c idle)", SlotSuccess, SlotCollision, SlotIdle)
	text := painter.Replace(t.Wrap(key))
	beside := !slices.ContainsFunc(strips, func(s Strip) bool {
		return uniseg.StringWidth(s.Slots+"  "+s.Name) > t.Width
	})
	for _, strip := range strips {
		if beside {
			text += painter.Replace(strip.Slots) + "  " + Printable(strip.Name) + "\n"
		} else {
			text += t.Wrap(strip.Name) + painter.Replace(strip.Slots[max(0, len(strip.Slots)-t.Width):]) + "\n"
		}
	}
	return text
}
