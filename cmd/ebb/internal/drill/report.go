package drill

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/service"
)

// newReport is read from the top, as far as one cares to: each policy's
// verdict, then each one's grid with its causes and remedy, and last the legend.
func newReport(j *study.Job, plan *Plan, drills []drilled) *report.Report {
	s := drills[0].Scenario
	r := &report.Report{Title: "Drill: " + scenario.ShortName(s) + ".", Columns: columns(drills[0].measures)}
	for _, d := range drills {
		r.Headlines = append(r.Headlines, d.headline())
		r.Results = append(r.Results, d.rows()...)
		r.Charts = append(r.Charts, d.charts()...)
		if d.unhealthy {
			continue
		}
		under := ""
		if len(drills) > 1 {
			under = " under " + d.Name
		}
		grid := d.grid()
		for _, cause := range d.causes() {
			grid.Notes = append(grid.Notes, "Cause"+under+": "+cause)
		}
		if starved := d.starvedText(); starved != "" {
			grid.Notes = append(grid.Notes, "Starved"+under+": "+starved)
		}
		if remedy := d.remedyText(); remedy != "" {
			grid.Notes = append(grid.Notes, "Remedy"+under+": "+remedy)
		}
		grid.Remedies = d.reportedRemedies()
		r.Grids = append(r.Grids, grid)
	}
	if len(r.Grids) > 0 {
		r.Title += " " + report.Plural(len(plan.Cases)-1, "standard fault") + ", one at a time."
		r.Notes = []string{legend(j, plan, drills)}
	}
	noteSlices(r, plan, drills)
	scenario.NoteAssumed(r, s)
	if slices.ContainsFunc(drills, func(d drilled) bool { return len(d.unknownCells()) > 0 }) {
		r.Caveats = nil // which list every guess, where the verdict asks for the few that matter
	}
	return r
}

// headline is the verdict on one policy.
func (d drilled) headline() report.Headline {
	faults, failures := len(d.cells)-1, len(d.failedCells())
	var text string
	switch {
	case d.unhealthy:
		text = d.unhealthyText()
	case len(d.unknownCells()) > 0:
		return *d.notKnownHeadline(d.Name + ": ")
	case failures > 0:
		text = fmt.Sprintf("did not recover from %d of %d faults. %s%s",
			failures, faults, d.headroomText(), d.unjudged())
	default:
		slowest := slices.MaxFunc(d.cells, func(a, b Cell) int { return cmp.Compare(a.recovery(), b.recovery()) })
		text = fmt.Sprintf("recovered from all %d faults, within %.0f s. %s%s",
			faults, math.Ceil(slowest.recovery()), d.headroomText(), d.unjudged())
	}
	return report.Headline{Text: d.Name + ": " + text, Failed: failures > 0}
}

// failedCells returns those that are known not to recover, worst first.
func (d drilled) failedCells() []Cell {
	return slices.DeleteFunc(slices.Clone(d.cells), func(c Cell) bool { return c.Passed() || c.notKnown })
}

// notHealthy is why a drill stopped at its calm case.
const notHealthy = "even with no fault, it is not healthy"

// unhealthyText is all that is said of a system that fails with no fault.
func (d drilled) unhealthyText() string {
	calm := d.cells[0]
	atLessLoad := fmt.Sprintf("It is not healthy at %s times the file's load either.", loadText(d.headroom.unsafe))
	if !math.IsNaN(d.headroom.safe) {
		atLessLoad = fmt.Sprintf("It is healthy at %s times the file's load.", loadText(d.headroom.safe))
	}
	return fmt.Sprintf("%s%s, so no fault was tried. %s It is %s. %s",
		notHealthy, calm.inSomeRuns(), d.symptoms(calm), calm.cause(), atLessLoad)
}

// inSomeRuns qualifies a failure that not every run had.
func (c Cell) inSomeRuns() string {
	if c.Failures() == len(c.Runs) {
		return ""
	}
	return fmt.Sprintf(" in %s of %d", report.Plural(c.Failures(), "run"), len(c.Runs))
}

func (d drilled) headroomText() string {
	h := d.headroom
	failure := fmt.Sprintf("it does not recover from %v", h.limiting)
	if h.limiting.isCalm() {
		failure = "it fails with no fault"
	}
	if math.IsNaN(h.safe) {
		return fmt.Sprintf("No load is safe: even at %s times the file's, %s.", loadText(h.unsafe), failure)
	}
	safe := fmt.Sprintf("Everything recovers at %s times the file's load", loadText(h.safe))
	if math.IsNaN(h.unsafe) {
		return safe + ", the most that was tried."
	}
	return fmt.Sprintf("%s; at %s, %s.", safe, loadText(h.unsafe), failure)
}

// loadText drops the noise of multiplying two loads.
func loadText(load float64) string { return fmt.Sprintf("%.4g", load) }

// unjudged names the clients that some fault's pass does not cover, in a sentence to append.
func (d drilled) unjudged() string {
	var names []string
	for i, client := range d.Scenario.Clients {
		seenToRecover := func(r Run) bool { return r.Watched.Clients[i].Recovered == 1 }
		passedUnseen := func(c Cell) bool { return c.Passed() && !slices.ContainsFunc(c.Runs, seenToRecover) }
		if !client.Background && slices.ContainsFunc(d.cells, passedUnseen) {
			names = append(names, client.Name)
		}
	}
	if len(names) == 0 {
		return ""
	}
	return " Not judged, having begun no call after a fault: " + report.FirstFew(names, ", ") + "."
}

// noteSlices describes the smallest slice, and gives each result its own factor. It does nothing if no cell was sliced.
func noteSlices(r *report.Report, plan *Plan, drills []drilled) {
	var factors []int
	note, largest := "", 1
	for _, d := range drills {
		for _, c := range d.cells {
			factors = append(factors, c.slice())
			if c.slice() > largest {
				played, factor := plan.Size.ForVerdicts(c.in(d.Scenario, plan.watchEnd(c.Case)))
				note, largest = scenario.SliceNote("The system", d.Scenario, played, factor), c.slice()
			}
		}
	}
	if note == "" {
		return
	}
	r.Notes = append(r.Notes, note)
	for i, factor := range factors {
		r.Results[i].Findings = append(r.Results[i].Findings, scenario.SliceFinding(factor))
	}
}

// hasLongerRun reports whether any run was played again for a quiet client.
func (d drilled) hasLongerRun() bool {
	return slices.ContainsFunc(d.cells, func(c Cell) bool {
		return slices.ContainsFunc(c.Runs, func(r Run) bool { return r.LeadIn > c.Fault.At })
	})
}

// charts follow one run of each of the worst cells.
func (d drilled) charts() []report.Chart {
	var charts []report.Chart
	for _, c := range d.chartedCells() {
		run := c.Runs[c.shownRun()]
		if !run.hasFigures() {
			continue
		}
		s := run.watchedScenario(d.Scenario, c.Case)
		if c.isCalm() {
			s.Faults = nil // its fault does nothing, and should not be shaded
		}
		title := fmt.Sprintf("%v, %s", c.Case, d.Name)
		chart := scenario.Charts(s, []string{title}, [][]service.Result{{run.Watched}})[0]
		chart.Group, chart.PageOnly = "", true
		charts = append(charts, chart)
	}
	return charts
}
