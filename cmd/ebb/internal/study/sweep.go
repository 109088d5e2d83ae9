package study

import (
	"math"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// Axis returns the values of a chart's X, in order and each once: the measured
// points, and at(0) to at(n−1), which let a curve of theory be drawn smoothly.
func Axis(measured []float64, n int, at func(i int) float64) []float64 {
	x := slices.Clone(measured)
	for i := range n {
		x = append(x, at(i))
	}
	slices.Sort(x)
	return slices.Compact(x)
}

// Gaps returns a series of n points that do not exist.
func Gaps(n int) []float64 { return slices.Repeat([]float64{math.NaN()}, n) }

// SweepSeries draws one figure of a sweep on the axis x, with a series for each policy.
// The rows hold every measured point of one policy, and then of the next.
func SweepSeries(x, measured []float64, rows []report.Result, key string) []report.Series {
	var all []report.Series
	for ofPolicy := range slices.Chunk(rows, len(measured)) {
		series := report.Series{Name: ofPolicy[0].Name, Y: Gaps(len(x)), CI95: Gaps(len(x)), Style: report.Points}
		for i, row := range ofPolicy {
			at, figure := slices.Index(x, measured[i]), row.Figure(key)
			series.Y[at], series.CI95[at] = figure.Mean, figure.CI95
		}
		all = append(all, series)
	}
	return all
}
