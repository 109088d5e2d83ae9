package probe

import (
	"math"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
)

func orNaN[T int | float64](value *T) float64 {
	if value == nil {
		return math.NaN()
	}
	return float64(*value)
}

func oneOrZero(value *bool) float64 {
	switch {
	case value == nil:
		return math.NaN()
	case *value:
		return 1
	}
	return 0
}

// measures lists the figures for --require and the page. A yes is 1, a no is 0, and what was not measured is NaN.
func measures() []report.Measure[jsonReport] {
	var all []report.Measure[jsonReport]
	add := func(column report.Column, of func(jsonReport) float64) {
		all = append(all, report.Measure[jsonReport]{Column: column, Of: of})
	}
	number := func(key, label string, format report.Format, of func(jsonReport) *float64) {
		add(report.Column{Key: key, Label: label, Format: format}, func(j jsonReport) float64 { return orNaN(of(j)) })
	}
	yesOrNo := func(key, label string, of func(jsonReport) *bool) {
		column := report.Column{Key: key, Label: label, Format: report.Whole, Detail: true}
		add(column, func(j jsonReport) float64 { return oneOrZero(of(j)) })
	}
	add(report.Column{Key: "attempts", Label: "attempts", Format: report.Whole},
		func(j jsonReport) float64 { return orNaN(j.Attempts) })
	number("base_ms", "base (ms)", report.Tenths, func(j jsonReport) *float64 { return j.Base })
	number("factor", "factor", report.Ratio, func(j jsonReport) *float64 { return j.Factor })
	number("cap_ms", "cap (ms)", report.Tenths, func(j jsonReport) *float64 { return j.Cap })
	number("jitter", "jitter", report.Ratio, func(j jsonReport) *float64 { return j.Jitter })
	number("timeout_ms", "timeout (ms)", report.Tenths, func(j jsonReport) *float64 { return j.Timeout })
	number("within_ms", "within (ms)", report.Tenths, func(j jsonReport) *float64 { return j.Within })
	add(report.Column{Key: "hedge_ms", Label: "hedge (ms)", Format: report.Tenths, Detail: true},
		func(j jsonReport) float64 { return orNaN(j.Hedge) })
	number("safe_load", "safe load", report.Ratio, func(j jsonReport) *float64 { return j.SafeLoad })
	yesOrNo("heeds_retry_after", "heeds Retry-After", func(j jsonReport) *bool { return j.HeedsRetryAfter })
	yesOrNo("repeats_post", "repeats a POST", func(j jsonReport) *bool { return j.RepeatsPost })
	for _, fault := range Faults(true) {
		name := string(fault)
		yesOrNo("retries_on."+name, "retries on "+name, func(j jsonReport) *bool { return j.RetriesOn[fault] })
	}
	return all
}

func columns() []report.Column { return report.Columns(measures()) }

// page is the report for --html and --require.
func (r probeReport) page() *report.Report {
	j := r.json()
	row := report.Result{Name: r.name, Figures: map[string]sim.Estimate{}}
	for _, m := range measures() {
		row.Figures[m.Key] = sim.Estimate{Mean: m.Of(j), CI95: math.NaN()}
	}
	if j.Policy != nil {
		row.Policy = *j.Policy
	}
	page := &report.Report{
		Title:   r.title(),
		Command: "ebb probe -- " + r.name + " …",
		Columns: columns(),
		Results: []report.Result{row},
		Charts:  r.charts(),
	}
	for _, line := range r.lines() {
		page.Notes = append(page.Notes, line.label+": "+line.text)
	}
	for _, f := range r.audit.Findings {
		page.Notes = append(page.Notes, f.Severity.String()+": "+f.Rule+". "+f.Reason+" "+f.Fix)
	}
	if r.safeLoad != nil {
		page.Notes = append(page.Notes, "For the safe load: "+r.safeLoad.Assumptions)
	}
	return page
}

// charts draws the waits seen against the range that the fit gives them.
func (r probeReport) charts() []report.Chart {
	const mostShown = 40
	s := r.seen
	if s.MostAttempts < 3 || len(s.Gaps) == 0 {
		return nil
	}
	chart := report.Chart{Title: "The wait before each retry, in ms", XLabel: "retry", YLabel: "wait (ms)"}
	var shortest, median, longest, low, high []float64
	for i := range min(s.MostAttempts-1, mostShown) {
		var seen []float64
		for _, gaps := range s.Gaps {
			if i < len(gaps) {
				seen = append(seen, milliseconds(gaps[i]))
			}
		}
		slices.Sort(seen)
		shortest = append(shortest, seen[0])
		median = append(median, seen[len(seen)/2])
		longest = append(longest, seen[len(seen)-1])
		from, to := s.Layers[0].Range(i + 1)
		low = append(low, milliseconds(from))
		high = append(high, milliseconds(to))
		chart.X = append(chart.X, float64(i+1))
	}
	add := func(name string, y []float64, style report.Style) {
		chart.Series = append(chart.Series, report.Series{Name: name, Y: y, Style: style})
	}
	switch {
	case len(s.Layers) > 1:
		add("median seen", median, report.Points)
	case s.Layers[0].Jittered():
		add("longest seen", longest, report.Points)
		add("shortest seen", shortest, report.Points)
		add("top of the fit", high, report.Reference)
		add("bottom of the fit", low, report.Reference)
	default:
		add("median seen", median, report.Points)
		add("the fit", high, report.Reference)
	}
	return []report.Chart{chart}
}
