package drill

import (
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

// grid has a row for each service and client, in the order of their worst cells.
func (d drilled) grid() report.Grid {
	g := report.Grid{Title: "Policy: " + d.Name}
	for _, name := range faultNames {
		if slices.ContainsFunc(d.cells, func(c Cell) bool { return c.Name == name }) {
			g.Columns = append(g.Columns, name)
		}
	}
	hasWorst := false
	for _, c := range d.cells {
		if c.isCalm() {
			continue
		}
		row := slices.IndexFunc(g.Rows, func(row report.GridRow) bool { return row.Name == c.Target })
		if row < 0 {
			row = len(g.Rows)
			g.Rows = append(g.Rows, report.GridRow{Name: c.Target, Cells: make([]report.Cell, len(g.Columns))})
		}
		cell := d.gridCell(c)
		cell.Worst = !hasWorst // the cells are in that order
		hasWorst = true
		g.Rows[row].Cells[slices.Index(g.Columns, c.Name)] = cell
	}
	return g
}

func (d drilled) gridCell(c Cell) report.Cell {
	cell := report.Cell{Text: "-", Failed: !c.Passed(), Story: fmt.Sprintf("%v: %s", c.Case, d.story(c))}
	if success := c.success(); !math.IsNaN(success) {
		cell.Text = fmt.Sprintf("%.0f%%", math.Floor(100*success))
		cell.Heat = min(1, 2*(1-success)) // losing half of the calls is as hot as it gets
	}
	switch c.Failures() {
	case 0:
		cell.Text += fmt.Sprintf(" %.0fs", c.recovery())
	case len(c.Runs):
		cell.Text += " DOWN"
	default:
		cell.Text += fmt.Sprintf(" DOWN %d/%d", c.Failures(), len(c.Runs))
	}
	if c.notKnown {
		cell.Text += " ?"
		cell.Failed = true
	}
	return cell
}

// story tells in full what happened in one cell.
func (d drilled) story(c Cell) string {
	outcome, starved := d.outcome(c), d.starvedIn(c)
	if c.notKnown {
		outcome = "not known; if the guesses are right, " + outcome
	}
	if len(starved) == 0 {
		return outcome
	}
	return strings.TrimSuffix(outcome, ".") + ". Starved: " + report.FirstFew(starved, ", ") + "."
}

// outcome says whether a cell recovered, and if not, why.
func (d drilled) outcome(c Cell) string {
	p99 := sim.Summarize(slices.DeleteFunc(slices.Clone(c.Runs), func(r Run) bool { return !r.hasFigures() }),
		func(r Run) float64 { return r.Latency.P99 })
	success := scenario.SuccessText(c.success(), p99.Mean)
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
	return fmt.Sprintf("%s%s, %s; %s. %s", verdict, c.inSomeRuns(), c.cause(), success, d.symptoms(c))
}

// symptoms says how a cell failed.
func (d drilled) symptoms(c Cell) string {
	var down []service.Result
	for _, run := range c.Runs {
		if run.Stopped == nil && run.Watched.Recovered == 0 {
			down = append(down, run.Watched)
		}
	}
	run := c.Runs[c.shownRun()]
	switch {
	case len(down) > 0:
		return scenario.StillFailing(down)
	case run.Stopped != nil:
		return fmt.Sprintf("The run could not be finished: %v.", run.Stopped)
	}
	var clients []string
	for _, client := range ailing(d.Scenario, run.Watched) {
		clients = append(clients, fmt.Sprintf("%s, with %.0f%% success", client.Name, 100*client.Success))
	}
	if !c.isCalm() || len(clients) == 0 {
		return "Too few calls were made to show a recovery, so it does not count as one."
	}
	return fmt.Sprintf("Under the %s that health needs: %s.",
		units.FormatShare(healthySuccess), report.FirstFew(clients, "; "))
}

// legend says how to read a grid.
func legend(j *study.Job, plan *Plan, drills []drilled) string {
	format := units.FormatDuration
	down := "did not recover in " + format(plan.Watch)
	if !plan.Size.Whole {
		down += ", or was stuck"
	}
	text := fmt.Sprintf("A cell has the share of calls that succeeded in a run of %s, and the time from the fault's "+
		"end to recovery; DOWN %s. A pause lasts %s. The others last %s: work %d times as slow, %s errors, one "+
		"replica dead or hung, or %d times a client's traffic. A flush empties the caches. Each had %s.",
		format(plan.Length), down, format(plan.Pause), format(plan.Fault),
		slowFactor, units.FormatShare(errorShare), surgeFactor, report.Plural(j.Runs, "run"))
	if slices.ContainsFunc(drills, func(d drilled) bool { return d.doubts.played }) {
		text += guessesText
	}
	if slices.ContainsFunc(drills, drilled.hasLongerRun) {
		text += " Where a quiet client's few calls left a doubt, the verdict is from a longer run."
	}
	return text
}
