package drill

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

func newReport(j *study.Job, plan *Plan, drills []drilled) *report.Report {
	s := drills[0].Scenario
	measures := Measures(s)
	r := &report.Report{Title: fmt.Sprintf("Drill: %s. %s, one at a time.", strings.TrimSuffix(s.Name, "."), report.Plural(len(plan.Cases)-1, "standard fault")), Columns: columns(s)}
	var conclusions []string
	for _, d := range drills {
		for _, cell := range d.cells {
			row := d.Row()
			row.Point = []report.Setting{{Name: "target", Value: cell.Target}, {Name: "fault", Value: cell.Name}}
			row.Figures = report.Figures(measures, cell.Runs)
			row.Figures[maxLoadColumn.Key] = sim.Estimate{Mean: d.headroom.safe}
			row.Findings = []report.Setting{{Name: "sustained_by", Value: sustainedBy(cell)}, d.gateFinding(cell)}
			row.Verdict, row.Detail = d.story(cell), true
			r.Results = append(r.Results, row)
		}
		r.Grids, r.Charts = append(r.Grids, d.grid()), append(r.Charts, d.charts()...)
		conclusions = append(conclusions, d.conclusions()...)
	}
	r.Notes = append([]string{legend(j, plan)}, conclusions...)
	scenario.NoteAssumed(r, s)
	j.SetUnmet(drillUnmet(r, j.Required))
	return r
}

func legend(j *study.Job, plan *Plan) string {
	time := units.FormatDuration
	wait := time(plan.Watch)
	if plan.failsEarly {
		wait += fmt.Sprintf(", or was not improving at %s", time(plan.Length))
		if plan.passesEarly {
			wait += ", and a run that had recovered was followed no further"
		}
		wait += " (--watch waits them all out)"
	}
	return fmt.Sprintf("A cell has the share of calls that succeeded in a run of %s, and the time from the fault's end to recovery; DOWN did not recover in %s. "+
		"A pause lasts %s. The others last %s: work %d times as slow, %s errors, one replica dead or hung, or %d times a client's traffic. A flush empties the caches. Each had %s.",
		time(plan.Length), wait, time(plan.Pause), time(plan.Fault), slowFactor, units.FormatShare(errorShare), surgeFactor, report.Plural(j.Runs, "run"))
}

// grid has a row for each service and client, in the order of their worst cells.
func (d drilled) grid() report.Grid {
	g := report.Grid{Title: "Policy: " + d.Name}
	for _, name := range faultNames {
		if slices.ContainsFunc(d.cells, func(c Cell) bool { return c.Name == name }) {
			g.Columns = append(g.Columns, name)
		}
	}
	for _, cell := range d.cells {
		if cell.isCalm() {
			continue
		}
		i := slices.IndexFunc(g.Rows, func(row report.GridRow) bool { return row.Name == cell.Target })
		if i < 0 {
			i, g.Rows = len(g.Rows), append(g.Rows, report.GridRow{Name: cell.Target, Cells: make([]report.Cell, len(g.Columns))})
		}
		g.Rows[i].Cells[slices.Index(g.Columns, cell.Name)] = report.Cell{
			Text: cellText(cell), Heat: min(1, 2*(1-cell.success())), Failed: !cell.Passed(), Story: fmt.Sprintf("%v: %s", cell.Case, d.story(cell)),
		}
	}
	return g
}

func cellText(c Cell) string {
	success := fmt.Sprintf("%.0f%% ", math.Floor(100*c.success()))
	switch c.Failures() {
	case 0:
		return success + fmt.Sprintf("%.0fs", c.recovery())
	case len(c.Runs):
		return success + "DOWN"
	}
	return success + fmt.Sprintf("DOWN %d/%d", c.Failures(), len(c.Runs))
}

// story is a cell's verdict, and its cause.
func (d drilled) story(c Cell) string {
	success := report.Ratio.Number(100*c.success()) + "% of calls succeeded"
	switch {
	case c.Passed() && c.isCalm():
		return "healthy; " + success
	case c.Passed():
		return fmt.Sprintf("recovered after %s s; %s", report.Tenths.Number(c.recovery()), success)
	}
	verdict := "did not recover"
	if c.isCalm() {
		verdict = "not healthy"
	}
	if c.Failures() < len(c.Runs) {
		verdict += fmt.Sprintf(" in %d runs of %d", c.Failures(), len(c.Runs))
	}
	return fmt.Sprintf("%s, %s; %s. %s", verdict, cause(c), success, d.symptoms(c))
}

func (d drilled) symptoms(c Cell) string {
	var watched []service.Result
	for _, run := range c.Runs {
		if run.Stopped == nil && run.Watched.Recovered == 0 {
			watched = append(watched, run.Watched)
		}
	}
	if len(watched) > 0 {
		return scenario.StillFailing(watched)
	}
	run := c.Runs[c.shownRun()]
	if run.Stopped != nil {
		return fmt.Sprintf("The run could not be finished: %v.", run.Stopped)
	}
	if run.Watched.Recovered != 1 {
		return "Too few calls were made to show a recovery, so it does not count as one."
	}
	var names []string
	for _, client := range ailing(d.Scenario, run.Watched) {
		names = append(names, fmt.Sprintf("%s, with %.0f%% success", client.Name, 100*client.Success))
	}
	return fmt.Sprintf("Under the %s that health needs: %s.", units.FormatShare(healthySuccess), report.FirstFew(names, "; "))
}

func cause(c Cell) string {
	if !c.traced {
		return "not traced to a cause, as only the worst of so many failures are"
	}
	if len(c.blamed) == 0 {
		return "down even with no retries at all"
	}
	return "kept down by the retries of " + strings.Join(callNames(c.blamed), ", ")
}

func sustainedBy(c Cell) string {
	if !c.Passed() && !c.traced {
		return "?"
	}
	return strings.Join(callNames(c.blamed), " ")
}

func callNames(calls []service.NamedCall) (names []string) {
	for _, call := range calls {
		names = append(names, call.Name)
	}
	return names
}

// conclusions has a paragraph for each cause of failure, and then one for the whole.
func (d drilled) conclusions() (notes []string) {
	calm := d.cells[slices.IndexFunc(d.cells, func(c Cell) bool { return c.isCalm() })]
	failed := slices.DeleteFunc(slices.Clone(d.cells), func(c Cell) bool { return c.Passed() || c.isCalm() })
	for i, worst := range failed {
		sameCause := func(c Cell) bool { return cause(c) == cause(worst) }
		if slices.IndexFunc(failed, sameCause) < i {
			continue
		}
		var names []string
		for _, c := range failed {
			if sameCause(c) {
				names = append(names, c.String())
			}
		}
		if !worst.traced {
			names = []string{report.FirstFew(names, ", ")}
		}
		note := fmt.Sprintf("%s: %s.", strings.Join(names, ", "), cause(worst))
		if i == 0 || worst.traced && len(worst.blamed) == 0 {
			note += fmt.Sprintf(" %s (%v).", strings.TrimSuffix(d.symptoms(worst), "."), worst.Case)
		}
		notes = append(notes, note)
	}
	if d.remedies.gated != nil {
		notes = append(notes, d.gateNote())
	}
	verdict := fmt.Sprintf("did not recover from %d of %d faults.", len(failed), len(d.cells)-1)
	switch {
	case !calm.Passed():
		verdict = "even with no fault, it is " + d.story(calm)
	case len(failed) == 0:
		slowest := slices.MaxFunc(d.cells, func(a, b Cell) int { return cmp.Compare(a.recovery(), b.recovery()) })
		verdict = fmt.Sprintf("recovered from all %d faults, within %.0f s.", len(d.cells)-1, math.Ceil(slowest.recovery()))
	}
	return append(notes, fmt.Sprintf("%s: %s %s%s", d.Name, verdict, d.headroomText(), d.unjudged()))
}

func (d drilled) headroomText() string {
	failure := fmt.Sprintf("it does not recover from %v", d.headroom.limiting)
	if d.headroom.limiting.isCalm() {
		failure = "it fails with no fault"
	}
	switch {
	case math.IsNaN(d.headroom.safe):
		return fmt.Sprintf("No load is safe: even at %s times the file's, %s.", loadText(d.headroom.unsafe), failure)
	case math.IsNaN(d.headroom.unsafe):
		return fmt.Sprintf("Everything recovers at %s times the file's load, the most that was tried.", loadText(d.headroom.safe))
	}
	return fmt.Sprintf("Everything recovers at %s times the file's load; at %s, %s.", loadText(d.headroom.safe), loadText(d.headroom.unsafe), failure)
}

// unjudged names the clients that some fault's pass does not cover.
func (d drilled) unjudged() string {
	var names []string
	for i, client := range d.Scenario.Clients {
		if slices.ContainsFunc(d.cells, func(c Cell) bool {
			return c.Passed() && !slices.ContainsFunc(c.Runs, func(r Run) bool { return r.Watched.Clients[i].Recovered == 1 })
		}) {
			names = append(names, client.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " Not judged, having begun no call after a fault: " + report.FirstFew(names, ", ") + "."
}

// charts follow one run of each of the worst cases.
func (d drilled) charts() (charts []report.Chart) {
	for _, c := range d.cells[:chartedCells] {
		run, s := c.Runs[c.shownRun()], *d.Scenario
		if run.Clients == nil {
			continue
		}
		if s.Faults, s.Duration = []service.Fault{c.Fault}, run.Duration; c.isCalm() {
			s.Faults = nil
		}
		chart := scenario.Charts(&s, []string{fmt.Sprintf("%v, %s", c.Case, d.Name)}, [][]service.Result{{run.Watched}})[0]
		chart.Group, chart.PageOnly = "", true
		charts = append(charts, chart)
	}
	return charts
}

// drillUnmet has a line for each requirement that a policy misses, with the faults under which it does.
func drillUnmet(r *report.Report, required []report.Requirement) (unmet []string) {
	for rows := range slices.Chunk(r.Results, len(r.Results)/len(r.Grids)) {
		for _, q := range required {
			var faults []string
			for _, row := range rows {
				if !q.MetBy(row) {
					faults = append(faults, Case{Target: fmt.Sprint(row.Point[0].Value), Name: fmt.Sprint(row.Point[1].Value)}.String())
				}
			}
			switch found := rows[0].Figure(q.Key); {
			case len(faults) == 0:
			case q.Key != maxLoadColumn.Key:
				unmet = append(unmet, fmt.Sprintf("%s: %v is not met under: %s", rows[0].Name, q, report.FirstFew(faults, ", ")))
			case found.Exists():
				unmet = append(unmet, fmt.Sprintf("%s: %v is not met: %s is %s", rows[0].Name, q, q.Key, loadText(found.Mean)))
			default:
				unmet = append(unmet, fmt.Sprintf("%s: %v is not met: no load that was tried is safe", rows[0].Name, q))
			}
		}
	}
	return unmet
}

// loadText drops the noise of multiplying two loads.
func loadText(load float64) string { return fmt.Sprintf("%.4g", load) }
