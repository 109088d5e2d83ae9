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

// LateSetback is the goodput lost in the second half of a fault, as a share of the usual traffic. It shows what
// a longer fault would do, which Setback can miss: a quicker recovery makes up for much in a short run.
func (p *Plan) LateSetback(c Case, before, after Run) float64 {
	if before.Clients == nil || after.Clients == nil || c.Fault.For < p.Fault {
		return 0
	}
	from, to := (p.Start+p.Fault/2)/before.Step, (p.Start+p.Fault)/before.Step
	if from == to {
		return 0
	}
	had, has, seconds := mean(before.Goodput[from:to]), mean(after.Goodput[from:to]), p.Fault.Seconds()/2
	if chance := 2 * math.Sqrt((had+has)/seconds); had-has <= chance {
		return 0
	}
	return (had - has) / (float64(before.Calls) / p.Length.Seconds())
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
