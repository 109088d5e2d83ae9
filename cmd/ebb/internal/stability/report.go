package stability

import (
	"fmt"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/stability"
)

const legend = "Backlog is the mean of the frames held at the end of a slot, and empty the share of slots that end " +
	"with none. Growth is frames a slot, over the second half of the run. "

var measures = []report.Measure[model.Result]{
	report.NewMeasure("backlog", "backlog", report.Format(3), func(r model.Result) float64 { return r.Backlog }),
	report.NewMeasure("growth", "growth", report.Share, func(r model.Result) float64 { return r.Growth }),
	report.NewMeasure("throughput", "throughput", report.Share, func(r model.Result) float64 { return r.Throughput }),
	report.NewMeasure("empty", "empty", report.Share, func(r model.Result) float64 { return r.Empty }),
	report.NewMeasure("final_backlog", "final backlog", report.Tenths,
		func(r model.Result) float64 { return float64(r.Final) }).AsDetail(),
	report.NewMeasure("last_empty", "last empty slot", report.Whole,
		func(r model.Result) float64 { return float64(r.LastEmpty) }).AsDetail(),
}

// columns are those of the measures, and two that only a fixed rule has.
func columns() []report.Column {
	return append(report.Columns(measures),
		report.Column{Key: "return_slots", Label: "return to empty", Format: report.Ratio},
		report.Column{Key: "drain_slots", Label: "drain from full", Format: report.Tenths, Detail: true},
	)
}

// report describes the outcomes, with a row for each rule, and then one for each exact chain.
func (s *simulation) report(j *study.Job, outcomes []outcome) *report.Report {
	r := &report.Report{
		Title: fmt.Sprintf("Stability: %s at load %s, from empty, for %d slots.",
			report.Plural(s.Stations, "station"), units.FormatNumber(s.Load), s.Slots),
		Columns: columns(),
		Charts:  []report.Chart{backlogChart(outcomes)},
	}
	var exact []report.Result
	for _, o := range outcomes {
		row := report.Result{Name: o.Rule.String(), Figures: report.Figures(measures, o.runs), Verdict: o.verdict()}
		if o.Rule.Kind == model.Fixed {
			row.Figures["return_slots"] = returnTime(row.Figure("empty"))
			exact = append(exact, o.chainRow())
			r.Charts = append(r.Charts, o.chainCharts()...)
			r.Notes = append(r.Notes, o.chainNote(row.Figure("backlog")))
		} else {
			r.Notes = append(r.Notes, theoremNote(o.Config))
		}
		r.Results = append(r.Results, row)
	}
	r.Results = append(r.Results, exact...)
	if len(exact) < len(outcomes) {
		r.Notes = append(r.Notes, finiteRunCaution)
	}
	r.Notes = append(r.Notes, legend+j.RunsNote()+" Plots show the first run.")
	return r
}

// returnTime is the reciprocal of the mean share of empty slots. The mean of each run's reciprocal would be too high.
func returnTime(empty sim.Estimate) sim.Estimate {
	return sim.Estimate{Mean: 1 / empty.Mean, CI95: empty.CI95 / (empty.Mean * empty.Mean)}
}

func (o outcome) chainRow() report.Result {
	return report.Result{Name: o.Rule.String() + ", exact", Figures: map[string]sim.Estimate{
		"backlog":      {Mean: o.chain.Backlog},
		"growth":       {Mean: 0},
		"throughput":   {Mean: o.chain.Throughput},
		"empty":        {Mean: o.chain.Stationary[0]},
		"return_slots": {Mean: o.chain.ReturnTime},
		"drain_slots":  {Mean: o.chain.DrainTime},
	}}
}

// backlogChart draws the first run of each rule. All are sampled at the same slots.
func backlogChart(outcomes []outcome) report.Chart {
	chart := report.Chart{Title: "Backlog over time, in the first run", XLabel: "slot", YLabel: "frames"}
	for _, sample := range outcomes[0].runs[0].Trace {
		chart.X = append(chart.X, float64(sample.Slots))
	}
	for _, o := range outcomes {
		series := report.Series{Name: o.Rule.String(), Style: report.Line}
		for _, sample := range o.runs[0].Trace {
			series.Y = append(series.Y, float64(sample.Backlog))
		}
		chart.Series = append(chart.Series, series)
	}
	return chart
}

// chainCharts show where a fixed rule's backlog spends its time, and which way it tends from each size.
func (o outcome) chainCharts() []report.Chart {
	x := study.Axis(nil, len(o.chain.Drift), func(i int) float64 { return float64(i) })
	occupancy := report.Chart{
		Title:  fmt.Sprintf("Share of slots at each backlog under %v", o.Rule),
		XLabel: "backlog", YLabel: "share of slots", X: x,
		Series: []report.Series{
			{Name: "simulated", Y: o.runs[0].Occupancy, Style: report.Line},
			{Name: "exact", Y: o.chain.Stationary, Style: report.Reference},
		},
	}
	drift := report.Chart{
		Title:  fmt.Sprintf("Drift under %v: the expected change in the backlog over a slot", o.Rule),
		XLabel: "backlog", YLabel: "frames a slot", X: x,
		Series: []report.Series{
			{Name: "drift", Y: o.chain.Drift, Style: report.Line},
			{Name: "no change", Y: make([]float64, len(x)), Style: report.Reference},
		},
	}
	return []report.Chart{occupancy, drift}
}
