package study

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/tune"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

var downColumn = report.Column{Key: "faults_down", Label: "standard faults not survived", Format: report.Whole}

// report puts the advised entrant first, and the others in order of merit. The current policy comes in first.
func (t *tuning) report(entrants []*entrant, advised *entrant, tried int) (*report.Report, error) {
	current, measures := entrants[0], tuneMeasures(t.scenarios)
	for _, e := range entrants {
		e.row = e.result()
		e.row.Figures = report.Figures(measures, e.bySeed())
		if len(t.undrilled) < len(t.scenarios) {
			e.row.Figures[downColumn.Key] = sim.Estimate{Mean: float64(len(e.down))}
		}
	}
	others := slices.DeleteFunc(slices.Clone(entrants), func(e *entrant) bool { return e == advised })
	slices.SortStableFunc(others, func(a, b *entrant) int {
		return cmp.Or(compareFlaws(a, b), cmp.Compare(b.row.Figure("success").Mean, a.row.Figure("success").Mean))
	})
	entrants = append([]*entrant{advised}, others...)

	var names []string
	for _, s := range t.scenarios {
		names = append(names, strings.TrimSuffix(s.Name, "."))
	}
	r, found := &report.Report{Title: "Tuned for: " + strings.Join(names, "; ") + "."}, 0
	for _, e := range entrants {
		if e.found {
			found++
			e.Name = fmt.Sprintf("found %d", found)
		}
		e.row.Name, e.row.Verdict = e.Name, strings.Join(slices.Concat(trade(e, current), e.drillVerdict(), e.unmet), "; ")
		r.Results = append(r.Results, e.row)
	}
	r.Columns = withoutEmptyEndings(slices.Insert(report.Columns(measures), 1, downColumn), r.Results)
	r.Notes = []string{fmt.Sprintf("The search tried %d sets of policies, on other seeds. %s", tried, t.averaged())}
	if len(t.scenarios) > 1 {
		r.Notes[0] += " Each is a mean over the scenarios that have it."
	}
	if len(t.undrilled) > 0 {
		r.Notes = append(r.Notes, "Not drilled, having no steady traffic, so the advice is not checked against the standard faults there: "+strings.Join(t.undrilled, "; ")+".")
	}
	if i := slices.IndexFunc(entrants, func(e *entrant) bool { return e.gated != nil }); i >= 0 {
		r.Notes = append(r.Notes, gateConclusion(entrants[i], advised))
	}
	r.Notes = append(r.Notes, tuneConclusion(advised, current))
	noteAssumed(r, t.scenarios...)
	for i, file := range t.files {
		r.Charts = append(r.Charts, goodputChart(t.scenarios[i], i, entrants))
		text, err := service.Rewrite(file.Data, advised.scenarios[i])
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		if !bytes.Equal(text, file.Data) {
			r.Files = append(r.Files, report.File{Name: file.Name, Text: string(text)})
		}
	}
	return r, nil
}

func (e *entrant) drillVerdict() (verdict []string) {
	if len(e.dangers) > 0 {
		verdict = append(verdict, "NOT SAFE, being much worse under "+firstFew(e.dangers, ", "))
	}
	if len(e.down) > 0 {
		verdict = append(verdict, "does not recover from "+firstFew(e.down, ", "))
	}
	return verdict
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

func tuneConclusion(advised, current *entrant) string {
	var text string
	switch {
	case len(advised.unmet) > 0:
		text = "No policy that was tried meets the requirements and is safe. The nearest is: " + advised.Text
	case advised == current:
		text = fmt.Sprintf("Nothing beats the current policy by more than chance or %g points of success, and is safe. Keep it.", 100*tune.Worthwhile)
	case len(current.unmet) > 0:
		text = "The current policy does not meet the requirements. This one does: " + advised.Text
	default:
		text = "Best: " + advised.Text
	}
	if len(advised.down) > 0 {
		text += fmt.Sprintf(" (it still fails %s; see ebb drill)", plural(len(advised.down), "standard fault"))
	}
	return text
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
