package check

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/service"
)

// mostStretch fits the standard pause to a timeout of a minute.
const mostStretch = 12

// stretchFor is how many times as long the scenario must be for a pause to last two of the policy's timeouts.
// In a shorter one little times out, and any retries look safe.
func stretchFor(s *service.Scenario, policy ebb.Policy) int64 {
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

// stretch changes a copy whose clients are its own.
func stretch(s *service.Scenario, times int64) {
	s.Duration *= time.Duration(times)
	s.Faults = slices.Clone(s.Faults)
	for i := range s.Faults {
		s.Faults[i].At *= time.Duration(times)
		s.Faults[i].For *= time.Duration(times)
	}
	for i := range s.Clients {
		s.Clients[i].Deadline *= time.Duration(times)
	}
}

func (p *Policy) noteStretch(times int64) {
	switch {
	case times > mostStretch:
		p.Fit = p.Fit.and(Gentler)
		p.Notes = append(p.Notes, "Its timeout is too long for the simulated pause, so a longer pause may do more harm.")
	case times > 1:
		p.Notes = append(p.Notes, fmt.Sprintf("For the pause to last two of its timeouts, the scenario was made %d times as long.", times))
	}
}
