package drill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim/service"
)

// gateNote says how gates fare, and whether they are the better remedy.
func (d drilled) gateNote() string {
	note := fmt.Sprintf("With %s, %s.", GatesText(d.remedies.gated, d.Scenario), remedyText(d.remedies.gates))
	if d.remedies.noRetries != nil {
		note += fmt.Sprintf(" With no retries on the calls named above, %s.", remedyText(*d.remedies.noRetries))
	}
	switch {
	case !d.gatesHelp():
		return note + " A gate is no remedy here."
	case d.remedies.noRetries == nil || d.remedies.gates.compare(*d.remedies.noRetries) < 0:
		return note + " The gate is the better remedy."
	case d.remedies.gates.compare(*d.remedies.noRetries) == 0:
		return note + " The two do about as well, and the gate needs no change to any caller."
	}
	return note + " Fewer retries are the better remedy."
}

func (d drilled) gatesHelp() bool {
	return len(d.remedies.gates.down) < scenario.Count(d.cells, func(c Cell) bool { return !c.Passed() })
}

// gateFinding names the services whose gates let a failed cell recover.
func (d drilled) gateFinding(c Cell) report.Setting {
	var names []string
	if !c.Passed() && !slices.Contains(d.remedies.gates.down, c.Case) {
		names = d.remedies.gated
	}
	return report.Setting{Name: "mended_by_gates", Value: strings.Join(names, " ")}
}

func GatesText(gated []string, of ...*service.Scenario) string {
	leavesOneOut := func(s *service.Scenario) bool {
		return slices.ContainsFunc(s.Services, func(each service.Service) bool { return each.Gate == nil && !slices.Contains(gated, each.Name) })
	}
	if len(gated) > report.Few && !slices.ContainsFunc(of, leavesOneOut) {
		return `"gate: on" at every service`
	}
	return fmt.Sprintf(`"gate: on" at %s`, strings.Join(gated, ", "))
}

func remedyText(r remedy) string {
	text := "it recovers from every fault"
	if len(r.down) > 0 {
		text = "it does not recover from " + caseNames(r.down)
	}
	if len(r.harms) > 0 {
		text += ", but is much worse under " + caseNames(r.harms)
	}
	return fmt.Sprintf("%s; %.1f%% of calls succeed over all the faults", text, 100*r.success)
}

func caseNames(cases []Case) string {
	var names []string
	for _, c := range cases {
		names = append(names, c.String())
	}
	return report.FirstFew(names, ", ")
}
