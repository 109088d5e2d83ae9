package report

import "github.com/ebbretry/ebb/sim"

// Measure is a column, and how to read its figure from one run.
type Measure[T any] struct {
	Column
	Of func(T) float64 // NaN if the run has no such figure
}

// NewMeasure returns a measure that the terminal's table shows.
func NewMeasure[T any](key, label string, format Format, of func(T) float64) Measure[T] {
	return Measure[T]{Column: Column{Key: key, Label: label, Format: format}, Of: of}
}

// AsDetail returns the measure, left out of the terminal's table.
func (m Measure[T]) AsDetail() Measure[T] {
	m.Detail = true
	return m
}

// Columns lists the measures' columns.
func Columns[T any](measures []Measure[T]) []Column {
	columns := make([]Column, len(measures))
	for i, m := range measures {
		columns[i] = m.Column
	}
	return columns
}

// Figures estimates every measure over the runs.
func Figures[T any](measures []Measure[T], runs []T) map[string]sim.Estimate {
	figures := make(map[string]sim.Estimate, len(measures))
	for _, m := range measures {
		figures[m.Key] = sim.Summarize(runs, m.Of)
	}
	return figures
}
