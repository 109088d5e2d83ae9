package study

import (
	"fmt"
	"math"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

const (
	currentName = "current"
	// worthwhile is the least gain in success for which to change a policy.
	worthwhile = 0.0005
)

// tuneReport sorts the entrants, best first. The current policy comes in first.
func tuneReport(scenarios []*service.Scenario, entrants []*entrant) *report.Report {
	current := entrants[0]
	measures := tuneMeasures(scenarios)
	for _, e := range entrants {
		e.row = e.result()
		e.row.Figures = report.Figures(measures, e.bySeed())
	}
	rank(entrants)

	var names []string
	for _, s := range scenarios {
		names = append(names, s.Name)
	}
	r := &report.Report{Title: "Tuned for: " + strings.Join(names, "; ") + "."}
	for _, e := range entrants {
		e.row.Verdict = strings.Join(append(trade(e, current), e.unmet...), "; ")
		r.Results = append(r.Results, e.row)
	}
	r.Columns = withoutEmptyEndings(report.Columns(measures), r.Results)
	r.Notes = []string{tuneConclusion(entrants[0], current)}
	if len(scenarios) > 1 {
		r.Notes = append(r.Notes, "Each figure is a mean over the scenarios that have it.")
	}
	for i, s := range scenarios {
		r.Charts = append(r.Charts, goodputChart(s, i, entrants))
	}
	return r
}

// bySeed regroups the runs, so that each group has one run of every scenario.
func (e *entrant) bySeed() [][]service.Result {
	groups := make([][]service.Result, len(e.runs[0]))
	for _, runs := range e.runs {
		for seed, run := range runs {
			groups[seed] = append(groups[seed], run)
		}
	}
	return groups
}

func tuneMeasures(scenarios []*service.Scenario) []report.Measure[[]service.Result] {
	var measures []report.Measure[[]service.Result]
	for _, m := range overallMeasures() {
		measures = append(measures, report.Measure[[]service.Result]{
			Column: m.Column, Of: func(group []service.Result) float64 { return sim.Summarize(group, m.Of).Mean },
		})
	}
	for i, s := range scenarios {
		measures = append(measures, report.Measure[[]service.Result]{
			Column: report.Column{Key: fmt.Sprintf("success.%d", i+1), Label: fmt.Sprintf("success: %.24s", s.Name), Format: report.Share, Detail: len(scenarios) == 1},
			Of:     func(group []service.Result) float64 { return group[i].Success() },
		})
	}
	return measures
}

// trade says what a policy gains and costs against the current one.
func trade(e, current *entrant) []string {
	if e == current {
		return nil
	}
	mean := func(of *entrant, key string) float64 { return of.row.Figure(key).Mean }
	success := "the same success"
	if points := 100 * (mean(e, "success") - mean(current, "success")); math.Abs(points) >= 0.005 {
		success = fmt.Sprintf("success %+.2f points", points)
	}
	return []string{fmt.Sprintf("%s, load ×%s, p99 latency %s ms against %s ms",
		success, report.Ratio.Number(mean(e, "amplification")/mean(current, "amplification")),
		report.Whole.Number(mean(e, "p99_ms")), report.Whole.Number(mean(current, "p99_ms")))}
}

func tuneConclusion(best, current *entrant) string {
	// Both saw the same arrivals, so their difference in each run is the sharpest test.
	var gains []float64
	theirs := current.bySeed()
	for seed, group := range best.bySeed() {
		gains = append(gains, sim.Summarize(group, service.Result.Success).Mean-sim.Summarize(theirs[seed], service.Result.Success).Mean)
	}
	gain := sim.Summarize(gains, func(g float64) float64 { return g })
	switch {
	case len(best.unmet) > 0:
		return "No policy that was tried meets the requirements. The nearest is: " + best.Text
	case len(current.unmet) > 0:
		return "The current policy does not meet the requirements. This one does: " + best.Text
	case !(gain.Mean >= worthwhile) || gain.Mean <= gain.CI95:
		return fmt.Sprintf("Nothing beats the current policy by more than chance or %g points of success. Keep it.", 100*worthwhile)
	}
	return "Best: " + best.Text + " (it suits these scenarios; try it on your others with ebb sim --policy)"
}

func goodputChart(s *service.Scenario, scenario int, entrants []*entrant) report.Chart {
	chart := timeline(s, entrants[0].runs[scenario][0])
	chart.Title, chart.YLabel, chart.PageOnly = "Goodput: "+s.Name, "successes a second", true
	for _, e := range entrants {
		chart.Series = append(chart.Series, report.Series{
			Name: e.Name, Style: report.Line, Y: meanSeries(e.runs[scenario], func(r service.Result) []float64 { return r.Goodput }),
		})
	}
	return chart
}
