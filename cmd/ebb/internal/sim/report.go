package sim

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// mostFaults is how many faults a title has room for.
const mostFaults = 4

// newReport describes the runs of each variant, with a row and a chart for it.
func newReport(variants []scenario.Variant, runs [][]run) *report.Report {
	s := variants[0].Scenario
	measures := scenario.Measures(s)
	r := &report.Report{Title: title(s), Columns: report.Columns(measures)}
	names, results := make([]string, len(variants)), make([][]service.Result, len(variants))
	for i, v := range variants {
		names[i] = v.Name
		for _, each := range runs[i] {
			results[i] = append(results[i], each.Result)
		}
		row := v.Row()
		if slices.ContainsFunc(runs[i], run.wasStopped) {
			judgeStopped(&row, runs[i])
		} else {
			scenario.SettleDoubts(results[i])
			row.Figures = report.Figures(measures, results[i])
			row.Verdict, row.Evidence = scenario.Verdict(row, results[i])
		}
		r.Results = append(r.Results, row)
		if results[i][0].Traffic != nil {
			r.Flows = append(r.Flows, scenario.Flow(s, v.Name, results[i]))
		}
	}
	r.Charts = scenario.Charts(s, names, results)
	scenario.HideUnusedEndings(r)
	scenario.NoteAssumed(r, s)
	return r
}

// judgeStopped fills in the row of a policy under which some runs outgrew a limit. Those did not recover, and
// have no other figure. The figures of the remaining runs are left out too, since they would flatter the policy.
func judgeStopped(row *report.Result, runs []run) {
	recovered := sim.Summarize(runs, func(r run) float64 {
		if r.wasStopped() {
			return 0
		}
		return r.Recovered
	})
	verdict := "did not recover"
	if recovered.Mean > 0 {
		verdict = "did not always recover"
	}
	row.Figures = map[string]sim.Estimate{"recovered": recovered}
	row.Verdict = fmt.Sprintf("%s; %d of %s outgrew a limit, so there are no figures",
		verdict, scenario.Count(runs, run.wasStopped), report.Plural(len(runs), "run"))
	row.Evidence = fmt.Sprintf("One ended with: %v.", runs[slices.IndexFunc(runs, run.wasStopped)].stopped)
}

func title(s *service.Scenario) string {
	var faults []string
	for _, f := range s.Faults[:min(len(s.Faults), mostFaults)] {
		faults = append(faults, scenario.FaultLabel(f)+" "+scenario.FaultTime(f))
	}
	if len(s.Faults) > mostFaults {
		faults = append(faults, fmt.Sprintf("%d more", len(s.Faults)-mostFaults))
	}
	return fmt.Sprintf("%s. %s of load; faults: %s.",
		scenario.ShortName(s), units.FormatDuration(s.Duration), cmp.Or(strings.Join(faults, ", "), "none"))
}
