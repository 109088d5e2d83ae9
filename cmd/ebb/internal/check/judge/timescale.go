package judge

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim/service"
)

// In a pause that is shorter than a policy's timeout, little times out, and any retries look safe.
// So the scenario is made longer for such a policy, until its pause lasts two timeouts.

// maxTimeScale fits the standard pause to a timeout of a minute.
const maxTimeScale = 12

// timeScaleFor returns how many times as long the scenario must be. It is 1 unless every fault is a pause.
func timeScaleFor(s *service.Scenario, policy ebb.Policy) int64 {
	var longest time.Duration
	for _, f := range s.Faults {
		if f.Kind != service.Pause {
			return 1
		}
		longest = max(longest, f.For)
	}
	if policy.Attempts == 1 || policy.Timeout <= longest/2 {
		return 1
	}
	return int64((policy.Timeout-1)/max(1, longest/2)) + 1
}

// scaleTime lengthens a scenario, its faults and its deadlines. The scenario must be a copy with clients of its own.
func scaleTime(s *service.Scenario, scale int64) {
	s.Duration *= time.Duration(scale)
	s.Faults = slices.Clone(s.Faults)
	for i := range s.Faults {
		s.Faults[i].At *= time.Duration(scale)
		s.Faults[i].For *= time.Duration(scale)
	}
	for i := range s.Clients {
		s.Clients[i].Deadline *= time.Duration(scale)
	}
}

// noteTimeScale tells the user that the scenario was made longer, or could not be made long enough.
func noteTimeScale(p *audit.Policy, scale int64) {
	switch {
	case scale > maxTimeScale:
		p.Fit = p.Fit.And(audit.Gentler)
		p.Notes = append(p.Notes,
			"Its timeout is too long for the simulated pause, so a longer pause may do more harm.")
	case scale > 1:
		p.Notes = append(p.Notes,
			fmt.Sprintf("For the pause to last two of its timeouts, the scenario was made %d times as long.", scale))
	}
}
