package probe

import (
	"errors"
	"fmt"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
)

// requirements reads the conditions of --require. It keeps apart those on the safe load, which ebb check judges.
func (o *options) requirements() (safeLoad check.SafeLoadFlag, others []report.Requirement, err error) {
	for _, text := range o.require {
		q, err := report.ParseRequirement(text)
		switch {
		case err != nil:
		case q.Key == "safe_load" && o.noSim:
			err = errors.New("--no-sim leaves out the safe load; leave out one or the other")
		case q.Key == "safe_load":
			err = safeLoad.Set(text)
		default:
			err = q.Check(columns())
			others = append(others, q)
		}
		if err != nil {
			return nil, nil, fmt.Errorf("--require: %w", err)
		}
	}
	return safeLoad, others, nil
}

// unmet lists the conditions of --fail-on and --require that do not hold. What was not measured never passes.
func (o *options) unmet(r probeReport, safeLoad check.SafeLoadFlag, others []report.Requirement) (reasons []string) {
	if least := o.failOn.Severity; least != 0 {
		if count := r.audit.Count(least); count > 0 {
			findings := report.Counted(count, "finding is", "findings are")
			reasons = append(reasons, fmt.Sprintf("--fail-on %s: %s that severe or worse", o.failOn, findings))
		} else if len(r.audit.Policies) == 0 || r.seen.FewRuns || r.seen.Disturbed {
			reasons = append(reasons,
				fmt.Sprintf("--fail-on %s: no policy was measured in full, so nothing has passed", o.failOn))
		}
	}
	if len(safeLoad) > 0 && len(r.audit.Policies) == 0 {
		reasons = append(reasons, "--require: there is no one policy to simulate, so the safe load is not measured")
	}
	for _, s := range safeLoad.Shortfalls(r.audit) {
		reasons = append(reasons, s.Message)
	}
	figures := r.page()
	row := figures.Results[0]
	for _, q := range others {
		if !row.Figure(q.Key).Exists() {
			name := report.Printable(row.Label())
			reasons = append(reasons, fmt.Sprintf("%s: %v is not met: %s was not measured", name, q, q.Key))
			continue
		}
		unmet, _ := figures.Unmet([]report.Requirement{q}) // requirements has checked its name
		reasons = append(reasons, unmet...)
	}
	return reasons
}
