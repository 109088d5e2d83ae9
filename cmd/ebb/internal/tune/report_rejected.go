package tune

import (
	"fmt"
	"math"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/tune/search"
)

// rejectedNotes says why the few nearest candidates are not the advice. Those that
// reached the final comparison are nearest, and then come those that the search turned down.
func (t *tuning) rejectedNotes(entrants []*entrant, advised *entrant, outcome search.Outcome) []string {
	var notes []string
	for _, e := range entrants {
		if e.found && e != advised {
			notes = append(notes, fmt.Sprintf("Rejected: %s. In the final comparison, %s.", e.Name, e.whyNot(advised)))
		}
	}
	for _, r := range outcome.Rejected[:min(len(outcome.Rejected), max(0, report.Few-len(notes)))] {
		changes := t.changesText(r.Scenarios)
		notes = append(notes, fmt.Sprintf("Rejected: %s. In the search, %s.", changes, t.whyRejected(r)))
	}
	if outcome.Tried == 0 {
		notes = append(notes, "There was nothing to try: no setting that may change has an effect on these policies.")
	}
	return notes
}

// whyNot gives the gravest way in which an entrant is behind the advised one.
func (e *entrant) whyNot(advised *entrant) string {
	switch {
	case len(e.harms) > 0:
		return "it is much worse under " + report.FirstFew(e.harms, ", ")
	case len(e.unmet) > len(advised.unmet):
		return report.FirstFew(e.unmet, "; ")
	case len(e.down) > len(advised.down):
		return "it does not recover from " + report.FirstFew(e.down, ", ")
	}
	gain := e.gainOver(advised)
	gain.Mean, gain.CI95 = 100*gain.Mean, 100*gain.CI95
	text := fmt.Sprintf("its gain in success is %s points, which is too little to act on", report.Ratio.Cell(gain))
	if len(e.unmet) > 0 {
		text = report.FirstFew(e.unmet, "; ") + ", and " + text
	}
	return text
}

func (t *tuning) whyRejected(r search.Rejection) string {
	reason := fmt.Sprintf("its success is %.2f%% against %.2f%%, which is not worth a change",
		100*r.Success, 100*r.Rival)
	if r.Fails != nil {
		reason = flawsText(r.Flaws, t.faultName(*r.Fails))
	}
	if r.Helps == nil {
		return reason
	}
	return fmt.Sprintf("it helps under %s, but %s", t.faultName(*r.Helps), reason)
}

func (t *tuning) faultName(f search.Fault) string {
	if f.Standard == nil {
		return t.faultIn(f.Scenario, ownFaults)
	}
	return t.faultIn(f.Scenario, f.Standard.String())
}

// flawsText gives the gravest of a run's flaws.
func flawsText(f search.Flaws, fault string) string {
	switch {
	case f.Stopped:
		return "its retries outgrow the simulator's limits under " + fault
	case f.Harm != nil:
		return fmt.Sprintf("it is much worse under %s (%v)", fault, *f.Harm)
	case f.Down:
		return "it does not recover from " + fault
	}
	var misses []string
	for _, miss := range f.Misses {
		found := "does not exist"
		if !math.IsNaN(miss.Found) {
			found = fmt.Sprintf("is %.4g", miss.Found)
		}
		misses = append(misses, fmt.Sprintf("%v (%s %s)", miss.Requirement, miss.Key, found))
	}
	return fmt.Sprintf("it misses %s under %s", strings.Join(misses, " and "), fault)
}
