package drill

import (
	"fmt"
	"math"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim"
)

// rows has a result for each cell, for JSON, CSV and the requirements.
func (d drilled) rows() []report.Result {
	measures, maxLoad := d.measures, d.headroom.safe
	if d.unhealthy || len(d.unknownCells()) > 0 {
		maxLoad = math.NaN() // no load is known to be safe
	}
	hasRoutes := len(scenario.Routes(d.Scenario)) > 0
	separator := " "
	if hasRoutes {
		separator = "; " // a route's name may have spaces
	}
	var rows []report.Result
	for _, c := range d.cells {
		row := d.Row()
		row.Point = []report.Setting{{Name: "target", Value: c.Target}, {Name: "fault", Value: c.Name}}
		row.Figures = report.Figures(measures, c.Runs)
		for key := range row.Figures {
			if c.notKnown && scenario.IsRecovery(key) {
				row.Figures[key] = sim.Estimate{Mean: math.NaN()}
			}
		}
		row.Figures[maxLoadColumn.Key] = sim.Estimate{Mean: maxLoad}
		row.Findings = []report.Setting{
			{Name: "sustained_by", Value: c.sustainedBy(separator)},
			{Name: "mended_by_gates", Value: strings.Join(d.mendingGates(c), " ")},
		}
		if hasRoutes {
			starved := strings.Join(d.starvedIn(c), separator)
			row.Findings = append(row.Findings, report.Setting{Name: "starved_routes", Value: starved})
		}
		row.Verdict, row.Detail = d.story(c), true
		rows = append(rows, row)
	}
	return rows
}

// unmet has a line for each requirement that the policy misses. A requirement
// must hold under every fault, so a drill that tried no fault meets none.
func (d drilled) unmet(required []report.Requirement) []string {
	var lines []string
	rows := d.rows()
	for _, q := range required {
		var faults []string
		for i, row := range rows {
			if !q.MetBy(row) {
				faults = append(faults, d.cells[i].String())
			}
		}
		notMet := fmt.Sprintf("%s: %v is not met", d.Name, q)
		switch {
		case d.unhealthy:
			lines = append(lines, notMet+": "+notHealthy)
		case len(faults) == 0:
		case len(d.unknownCells()) > 0 && (q.Key == maxLoadColumn.Key || scenario.IsRecovery(q.Key)):
			lines = append(lines, notMet+": the verdict is not known; it needs "+
				report.FirstFew(names(d.doubts.deciders), ", "))
		case q.Key != maxLoadColumn.Key:
			lines = append(lines, notMet+" under: "+report.FirstFew(faults, ", "))
		case math.IsNaN(d.headroom.safe):
			lines = append(lines, notMet+": no load that was tried is safe")
		default:
			lines = append(lines, fmt.Sprintf("%s: %s is %s", notMet, q.Key, loadText(d.headroom.safe)))
		}
	}
	return lines
}
