package drill

import (
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/remedy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// helps reports whether a remedy leaves fewer faults that the system does not recover from.
func (d drilled) helps(t trial) bool {
	failures := len(slices.DeleteFunc(slices.Clone(d.cells), Cell.Passed))
	return len(t.down) < failures
}

// isBest reports whether a remedy helps, and no other that helps does better.
func (d drilled) isBest(t trial) bool {
	beats := func(other trial) bool { return d.helps(other) && other.compare(t) < 0 }
	return d.helps(t) && !slices.ContainsFunc(d.remedies, beats)
}

// remedyText says which remedies are best. It is empty if none was tried.
func (d drilled) remedyText() string {
	var tried, best []string
	for _, t := range d.remedies {
		tried = append(tried, t.Kind.Noun())
		if d.isBest(t) {
			best = append(best, t.Kind.Noun())
		}
	}
	switch {
	case len(tried) == 0:
		return ""
	case len(best) == 0:
		return "none was found in " + report.Enumerate(tried, "or") + "."
	case len(best) > 1:
		return report.Enumerate(best, "and") + " do about equally well."
	case len(tried) == 1:
		return best[0] + " helps."
	}
	return best[0] + " does best."
}

// reportedRemedies has those that help first, and the best of them on top.
func (d drilled) reportedRemedies() []report.Remedy {
	trials := slices.Clone(d.remedies)
	slices.SortStableFunc(trials, trial.compare)
	var helping, others []report.Remedy
	for _, t := range trials {
		var down, harms []string
		for _, c := range t.down {
			down = append(down, c.String())
		}
		for _, h := range t.harms {
			harms = append(harms, fmt.Sprintf("%v (%v)", h.under, h.Harm))
		}
		r := report.NewRemedy(string(t.Kind), t.success(), down, harms)
		r.Under, r.Helps, r.Best = d.Name, d.helps(t), d.isBest(t)
		r.Text = fmt.Sprintf("With %s, %s.", t.changeText(), outcomeOfRemedy(r))
		remedy.Describe(&r, t.Change)
		if r.Helps {
			helping = append(helping, r)
		} else {
			others = append(others, r)
		}
	}
	return append(helping, others...)
}

// changeText says what a remedy changes, to follow "With".
func (t trial) changeText() string {
	if t.Kind != remedy.Policy {
		return fmt.Sprintf("%s (%s)", t.Kind.Noun(), remedy.Where(t.Change))
	}
	var budgeted, once, parts []string
	changed := t.Targets()
	for _, call := range t.After.Calls() {
		switch {
		case !slices.Contains(changed, call.Name):
		case call.Policy.Attempts == 1:
			once = append(once, call.Name)
		default:
			budgeted = append(budgeted, call.Name)
		}
	}
	if budgeted != nil {
		parts = append(parts, "ebb's budget on "+report.FirstFew(budgeted, ", "))
	}
	if once != nil {
		parts = append(parts, "no retries on "+report.FirstFew(once, ", "))
	}
	return fmt.Sprintf("%s (%s)", t.Kind.Noun(), report.Enumerate(parts, "and"))
}

// outcomeOfRemedy says how a remedy fares, to follow "With the remedy,".
func outcomeOfRemedy(r report.Remedy) string {
	text := "it recovers from every fault"
	if len(r.Down) > 0 {
		text = "it does not recover from " + report.FirstFew(r.Down, ", ")
	}
	if r.Success != nil {
		text += fmt.Sprintf("; %.1f%% of calls succeed over all the faults", 100**r.Success)
	}
	if len(r.Harms) > 0 {
		text += ". But it is much worse under " + report.FirstFew(r.Harms, ", ")
	}
	return text
}

// mendingGates names the services whose gates let a failed cell recover.
func (d drilled) mendingGates(c Cell) []string {
	for _, t := range d.remedies {
		if t.Kind == remedy.Gate && !c.Passed() && !slices.Contains(t.down, c.Case) {
			return t.Targets()
		}
	}
	return nil
}
