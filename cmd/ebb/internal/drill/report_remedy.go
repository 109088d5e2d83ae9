package drill

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// remedyText says which remedy is better, and then how each fares. It is empty if none was tried.
func (d drilled) remedyText() string {
	var sentences []string
	if d.remedies.gated != nil {
		gates := GatesText(d.remedies.gated, d.Scenario)
		sentences = append(sentences, d.betterRemedy(), fmt.Sprintf("With %s, %v.", gates, d.remedies.gates))
	} else if d.remedies.noRetries != nil {
		sentences = append(sentences, "every service has a gate already.")
	}
	if noRetries := d.remedies.noRetries; noRetries != nil {
		sentences = append(sentences, fmt.Sprintf("With no retries on the calls that keep it down, %v.", *noRetries))
	}
	return strings.Join(sentences, " ")
}

func (d drilled) betterRemedy() string {
	gates, noRetries := d.remedies.gates, d.remedies.noRetries
	helps := func(r remedy) bool { return len(r.down) < len(d.failedCells()) }
	switch {
	case noRetries == nil || !helps(*noRetries):
		if helps(gates) {
			return "a gate helps."
		}
		return "a gate is no remedy here."
	case !helps(gates) || gates.compare(*noRetries) > 0:
		return "fewer retries do better than a gate."
	case gates.compare(*noRetries) == 0:
		return "a gate does about as well as fewer retries, and needs no change to any caller."
	}
	return "a gate does better than fewer retries."
}

// String says how a remedy fares, to follow "With the remedy,".
func (r remedy) String() string {
	text := "it recovers from every fault"
	if len(r.down) > 0 {
		var faults []string
		for _, c := range r.down {
			faults = append(faults, c.String())
		}
		text = "it does not recover from " + report.FirstFew(faults, ", ")
	}
	text += fmt.Sprintf("; %.1f%% of calls succeed over all the faults", 100*r.success)
	if len(r.harms) > 0 {
		var harms []string
		for _, h := range r.harms {
			harms = append(harms, fmt.Sprintf("%v (%v)", h.under, h.Harm))
		}
		text += ". But it is much worse under " + report.FirstFew(harms, ", ")
	}
	return text
}

// mendingGates names the services whose gates let a failed cell recover.
func (d drilled) mendingGates(c Cell) []string {
	if c.Passed() || slices.Contains(d.remedies.gates.down, c.Case) {
		return nil
	}
	return d.remedies.gated
}

// GatesText says where gates were put, in the words of a scenario file.
func GatesText(gated []string, scenarios ...*service.Scenario) string {
	isLeftOut := func(each service.Service) bool { return each.Gate == nil && !slices.Contains(gated, each.Name) }
	leavesOneOut := func(s *service.Scenario) bool { return slices.ContainsFunc(s.Services, isLeftOut) }
	if len(gated) > report.Few && !slices.ContainsFunc(scenarios, leavesOneOut) {
		return `"gate: on" at every service`
	}
	return `"gate: on" at ` + strings.Join(gated, ", ")
}
