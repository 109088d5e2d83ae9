package report

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/guptarohit/asciigraph"
	"github.com/rivo/uniseg"
)

const (
	labelWidth = 7
	plotLeft   = labelWidth + 3 // columns up to and including the axis
	plotHeight = 12
	// groupedHeight is for the charts of a group, which come several at a time.
	groupedHeight = 8
)

// Series differ in their characters as well as their colours.
var (
	measuredPens = []asciigraph.CharSet{
		asciigraph.DefaultCharSet, pen("*"), pen("o"), pen("+"), pen("x"), pen("#"), pen("%"), pen("@"),
	}
	referencePens = []asciigraph.CharSet{pen("·"), pen("~"), pen("'"), pen("^")}
	penColors     = []asciigraph.AnsiColor{
		asciigraph.DodgerBlue, asciigraph.DarkOrange, asciigraph.Green,
		asciigraph.Magenta, asciigraph.Red, asciigraph.Teal,
	}
)

func pen(char string) asciigraph.CharSet { return asciigraph.CreateCharSet(char) }

// drawing holds a chart's lines in the order in which they are drawn, each with its pen and colour.
type drawing struct {
	lines  [][]float64
	pens   []asciigraph.CharSet
	colors []asciigraph.AnsiColor
	legend []key // in the chart's own order
}

// newDrawing orders a chart's lines. The references come first and the first measured series last, so it is on top.
func newDrawing(c Chart, width int) drawing {
	var d drawing
	var measured, references int
	for _, s := range c.flattened() {
		at := references
		chars, color := measuredPens[measured%len(measuredPens)], penColors[measured%len(penColors)]
		if s.Style == Reference {
			chars, color = referencePens[references%len(referencePens)], asciigraph.Gray
			references++
		} else {
			measured++
		}
		d.lines = slices.Insert(d.lines, at, resample(c.X, s, width))
		d.pens = slices.Insert(d.pens, at, chars)
		d.colors = slices.Insert(d.colors, at, color)
		d.legend = append(d.legend, key{strings.Repeat(chars.Horizontal, 2), color, s.Name})
	}
	return d
}

// normalize divides the lines by their largest value, and returns that.
// The arithmetic of asciigraph overflows on very large or small values.
func (d drawing) normalize() (top float64) {
	for _, y := range slices.Concat(d.lines...) {
		if math.Abs(y) > top {
			top = math.Abs(y)
		}
	}
	if top == 0 {
		return 1
	}
	for _, line := range d.lines {
		for i := range line {
			line[i] /= top
		}
	}
	return top
}

// plot draws a chart with characters. It is empty if there is nothing to draw.
func (t Terminal) plot(c Chart) string {
	if len(c.X) < 2 || len(c.Series) == 0 {
		return ""
	}
	width, height := max(20, t.Width-plotLeft-1), plotHeight
	if c.Group != "" {
		height = groupedHeight
	}
	d := newDrawing(c, width)
	top := d.normalize()
	label := func(y float64) string { return fmt.Sprintf("%*s", labelWidth, axisNumber(min(max(y, -1), 1)*top, top)) }
	options := []asciigraph.Option{
		asciigraph.Height(height), asciigraph.LowerBound(0), asciigraph.UpperBound(1),
		asciigraph.SeriesChars(d.pens...), asciigraph.YAxisValueFormatter(label),
	}
	if t.Color {
		options = append(options, asciigraph.SeriesColors(d.colors...))
	}
	bands, bandLegend := c.bandRow(width)
	picture := asciigraph.PlotMany(d.lines, options...) + "\n" + c.axis(bands)
	return t.Wrap(c.Title) + picture + t.legend(append(d.legend, bandLegend...))
}

// key is one entry of a legend.
type key struct {
	mark  string
	color asciigraph.AnsiColor
	name  string
}

// legend writes a chart's keys side by side, and starts a new line for one that does not fit.
func (t Terminal) legend(keys []key) string {
	text, used := "", 0
	for _, k := range keys {
		name, gap := " "+Printable(k.name), 3
		width := uniseg.StringWidth(k.mark + name)
		if used > 0 && used+gap+width > t.Width {
			text, used = text+"\n", 0
		}
		if used == 0 {
			gap = max(0, min(plotLeft, t.Width-width))
		}
		text += strings.Repeat(" ", gap) + t.paint(k.mark, k.color) + name
		used += gap + width
	}
	return text + "\n"
}

// flattened replaces stacked bars by their sum, which is all that a terminal can show.
func (c Chart) flattened() []Series {
	var series []Series
	stack := -1
	for _, s := range c.Series {
		switch {
		case s.Style != Bars:
			series = append(series, s)
		case stack < 0:
			stack = len(series)
			series = append(series, Series{Name: c.YLabel, Y: slices.Clone(s.Y), Style: Bars})
		default:
			for i, y := range s.Y {
				if sum := &series[stack].Y[i]; !finite(*sum) {
					*sum = y
				} else if finite(y) {
					*sum += y
				}
			}
		}
	}
	return series
}

// resample gives a value for each column. Where points crowd it keeps the
// highest, so that a spike survives; between them it interpolates, or for bars holds.
func resample(xs []float64, s Series, width int) []float64 {
	line := slices.Repeat([]float64{math.NaN()}, width)
	previous := -1
	for i, y := range s.Y {
		if !finite(y) {
			continue
		}
		at := column(xs, xs[i], width)
		if at != previous || y > line[at] {
			line[at] = y
		}
		for between := previous + 1; previous >= 0 && between < at; between++ {
			line[between] = line[previous]
			if s.Style != Bars {
				way := float64(between-previous) / float64(at-previous)
				line[between] += y*way - line[previous]*way
			}
		}
		previous = at
	}
	return line
}

// column is the column of the plot in which x falls.
func column(xs []float64, x float64, width int) int {
	first, last := xs[0], xs[len(xs)-1]
	if last <= first || math.IsNaN(x) {
		return 0
	}
	return int(math.Round(min(max((x-first)/(last-first), 0), 1) * float64(width-1)))
}

// bandRow is the X axis, shaded under the bands.
func (c Chart) bandRow(width int) (row []rune, legend []key) {
	row = slices.Repeat([]rune{'─'}, width)
	for _, band := range c.Bands {
		from := column(c.X, band.From, width)
		for i := from; i < max(from+1, column(c.X, band.To, width)); i++ {
			row[i] = '▒'
		}
		if entry := (key{"▒▒", asciigraph.Default, band.Label}); !slices.Contains(legend, entry) {
			legend = append(legend, entry)
		}
	}
	return row, legend
}

// axis draws the X axis from its row, with labels at round values.
func (c Chart) axis(row []rune) string {
	first, last := c.X[0], c.X[len(c.X)-1]
	labels := strings.Repeat(" ", plotLeft-1)
	step := roundStep((last - first) / float64(max(2, len(row)/12)))
	title := Printable(c.XLabel)
	// The last test ends the loop on an axis so far from zero that n cannot count.
	for n := math.Ceil(first / step); step > 0 && n*step <= last && n+1 > n; n++ {
		at := column(c.X, n*step, len(row))
		label := axisNumber(n*step, step*100)
		gap := plotLeft - 1 + at - len(labels)
		if (gap > 0 || at == 0) && at+len(label)+len(title) < len(row) {
			labels += strings.Repeat(" ", gap) + label
		}
	}
	gap := max(2, plotLeft-1+len(row)-len(labels)-len(title))
	line := strings.Repeat(" ", plotLeft-1) + "└" + string(row[1:])
	return line + "\n" + labels + strings.Repeat(" ", gap) + title + "\n"
}

// roundStep is the least of 1, 2 or 5 times a power of ten that reaches rough.
func roundStep(rough float64) float64 {
	power := math.Pow(10, math.Floor(math.Log10(rough)))
	for _, multiple := range []float64{1, 2, 5} {
		if multiple*power >= rough {
			return multiple * power
		}
	}
	return 10 * power
}

// axisNumber writes x with about three digits of an axis that reaches top.
func axisNumber(x, top float64) string {
	decimals := min(max(0, 2-int(math.Floor(math.Log10(top)))), 5)
	text := Format(decimals).Number(x)
	if math.Abs(x) < 1e6 && top >= 1e-4 && len(text) <= labelWidth {
		return text
	}
	shortExponent := strings.NewReplacer("e+0", "e", "e+", "e", "e-0", "e-")
	for digits := 3; ; digits-- {
		text = shortExponent.Replace(strconv.FormatFloat(x, 'g', digits, 64))
		if len(text) <= labelWidth || digits == 1 {
			return text
		}
	}
}
