package report_test

import (
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/rivo/uniseg"
	"pgregory.net/rapid"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	_ "github.com/ebbretry/ebb/internal/seeded"
)

func plotted(t *testing.T, c report.Chart, terminal report.Terminal) string {
	t.Helper()
	return asText(t, &report.Report{Charts: []report.Chart{c}}, terminal)
}

func counting(n int) []float64 {
	xs := make([]float64, n)
	for i := range xs {
		xs[i] = float64(i)
	}
	return xs
}

func topLabel(plot string) string { return strings.Fields(plot)[0] }

func TestPlotHasItsParts(t *testing.T) {
	chart := report.Chart{
		Title: "Load", XLabel: "tick", X: counting(101), Bands: []report.Band{{Label: "down", From: 0, To: 50}},
		Series: []report.Series{
			{Name: "sent", Y: counting(101)},
			{Name: "limit", Y: slices.Repeat([]float64{50}, 101), Style: report.Reference},
		},
	}
	got := plotted(t, chart, report.Terminal{Width: 60})
	for _, part := range []string{
		"Load\n     100 ┤", "\n       0 ┼", "·····", "\n         └" + strings.Repeat("▒", 23) + "──", " 50 ", "tick\n",
		"── sent   ·· limit   ▒▒ down\n",
	} {
		if !strings.Contains(got, part) {
			t.Errorf("no %q in\n%s", part, got)
		}
	}
	if strings.Contains(got, "\x1b") ||
		!strings.Contains(plotted(t, chart, report.Terminal{Width: 60, Color: true}), "\x1b[") {
		t.Error("colour does not follow the terminal")
	}
	chart.PageOnly = true
	wantText(t, plotted(t, chart, report.Terminal{Width: 60}), "")
}

func TestPlotKeepsASpike(t *testing.T) {
	ys := make([]float64, 10_000)
	ys[4321] = 700
	wantText(t, topLabel(plotted(t, report.Chart{X: counting(len(ys)), Series: []report.Series{{Y: ys}}},
		report.Terminal{Width: 40})), "700")
}

func TestPlotStacksBarsAcrossGaps(t *testing.T) {
	for want, upper := range map[string][]float64{"500": {400, 1, 1}, "300": {1, nan, 1}, "900": {1, 1, 900}} {
		lower := []float64{100, 300, nan}
		chart := report.Chart{
			X: counting(3), Series: []report.Series{{Y: lower, Style: report.Bars}, {Y: upper, Style: report.Bars}},
		}
		wantText(t, topLabel(plotted(t, chart, report.Terminal{Width: 40})), want)
		if lower[0] != 100 {
			t.Error("the chart's data was changed")
		}
	}
}

func TestPlotTakesAnyData(t *testing.T) {
	odd := rapid.SampledFrom([]float64{nan, inf, -inf, 0, 1, -1, 1e-300, 1e18, 1e18 + 128, math.MaxFloat64})
	value := rapid.OneOf(odd, rapid.Float64Range(0, 1000))
	rapid.Check(t, func(rt *rapid.T) {
		for range 5 {
			chart := report.Chart{
				X: rapid.SliceOfN(value.Filter(func(x float64) bool { return math.Abs(x) < 1e30 }), 0, 4).Draw(rt, "x"),
			}
			slices.Sort(chart.X)
			for range rapid.IntRange(0, 10).Draw(rt, "series") {
				chart.Series = append(chart.Series, report.Series{
					Y: rapid.SliceOfN(value, len(chart.X), len(chart.X)).Draw(rt, "y"),
					Style: rapid.SampledFrom([]report.Style{
						report.Line, report.Bars, report.Reference,
					}).Draw(rt, "style"),
				})
			}
			chart.Bands = []report.Band{{From: value.Draw(rt, "from"), To: value.Draw(rt, "to")}}
			width := rapid.IntRange(0, 200).Draw(rt, "width")
			got := plotted(t, chart, report.Terminal{Width: width})
			lines := strings.Split(got, "\n")
			if len(lines) > 20+len(chart.Series) || strings.Contains(got, "NaN") || strings.Contains(got, "Inf") {
				rt.Fatalf("got\n%s", got)
			}
			for _, line := range lines {
				if uniseg.StringWidth(line) > max(width, 31) {
					rt.Fatalf("wider than %d:\n%s", width, got)
				}
			}
		}
	})
}
