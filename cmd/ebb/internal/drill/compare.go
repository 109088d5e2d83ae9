package drill

import (
	"math"

	"github.com/ebbretry/ebb/sim/service"
)

// MuchWorse is the setback from which one policy is much worse than another.
const MuchWorse = 0.1

// Setback compares two policies on the same case and seeds. It is the most successes
// that any client loses, as a share of the calls that it makes in the time of a fault.
// A loss that may be chance counts as none.
func (p *Plan) Setback(s *service.Scenario, before, after []Run) (share float64, client string) {
	for i, c := range s.Clients {
		calls, had := totals(before, i)
		callsNow, has := totals(after, i)
		chance := 2 * math.Sqrt(max(0, calls-had+max(calls, callsNow)-has))
		if lost := (had - has) / (calls * float64(p.Fault) / float64(p.Length)); lost > share && had-has > chance {
			share, client = lost, c.Name
		}
	}
	return share, client
}

// totals counts nothing for a run that was stopped.
func totals(runs []Run, client int) (calls, successes float64) {
	for _, run := range runs {
		if run.Clients != nil && run.Clients[client].Calls > 0 {
			c := run.Clients[client]
			calls, successes = calls+float64(c.Calls), successes+float64(c.Calls)*c.Success
		}
	}
	return calls, successes
}
