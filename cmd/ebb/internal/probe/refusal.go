package probe

import (
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
)

// A server never sees a connection that it refuses. So the port is closed for a while, and a request
// that comes after that shows a retry. One that does not come shows none only as far as a client that
// did retry would have lasted so long. Runs go on until the odds are long, one way or the other.
const (
	// longOdds are the odds, for or against a retry, at which the question is taken to be answered.
	longOdds        = 500
	refusalsAtOnce  = 3
	mostRefusalRuns = 15
	// lateByChance is how often a busy machine might hold a request back until the port is open again.
	lateByChance = 0.05
	// leastMargin is the least time by which the port must stay closed past the attempt that it is to refuse.
	leastMargin = 40 * time.Millisecond
)

// tryRefusal finds whether a refused connection is retried, by adding up the evidence of some runs.
func (p *prober) tryRefusal(series []transcript) {
	s, ok := p.refusalScript(series)
	if !ok {
		p.unmeasured(string(Refused),
			"the server cannot see it, and no wait is long enough to show it among the command's other calls")
		return
	}
	evidence := 0.0
	for runs := 0; runs < mostRefusalRuns && math.Abs(evidence) < math.Log(longOdds); runs += refusalsAtOnce {
		before := evidence
		for _, t := range p.repeat(s, refusalsAtOnce) {
			evidence += p.evidenceOfRetry(s, t, series)
		}
		if evidence == before {
			break
		}
	}
	switch {
	case math.Abs(evidence) >= math.Log(longOdds):
		p.setRetried(Refused, known(evidence > 0), transcript{})
	case time.Now().After(p.timeAt(1)):
		p.unmeasured(string(Refused), noTime)
	default:
		p.unmeasured(string(Refused), "the server cannot see it, and any retries end too soon to show")
	}
}

// evidenceOfRetry is the log of how much likelier a run is if refusals are retried than if they are not.
func (p *prober) evidenceOfRetry(s script, t transcript, series []transcript) float64 {
	// lasts is the chance that a client which retries refusals is still at it when the port opens.
	// A gRPC channel that is refused stays down for a time of its own, so its retries would not arrive.
	lasts := 0.0
	if !p.healthy.attempts[0].grpc && p.result.Fault != Timeout {
		mustLast := t.closed + leastMargin/2 + 3*p.noiseMeter.noise()
		lasts = min(p.shareLasting(series, mustLast), 1-lateByChance)
	}
	switch {
	case len(t.attempts) > s.failures:
		return math.Log(max(lasts, 0.5) / lateByChance)
	case t.ended && len(t.attempts) == s.failures:
		return min(0, math.Log((1-lasts)/(1-lateByChance)))
	}
	return 0
}

// refusalScript closes the port over the second attempt, whose time the series shows. Failing that, it closes it
// over the first, which shows something only if the command makes one call.
func (p *prober) refusalScript(series []transcript) (s script, ok bool) {
	s = script{call: p.call, stop: true}
	var longestFirstGap time.Duration
	var totalWaits []time.Duration
	slowestStart := p.healthy.attempts[0].start
	for _, t := range series {
		if len(t.attempts) > 1 {
			longestFirstGap = max(longestFirstGap, t.gaps()[0])
			totalWaits = append(totalWaits, p.waited(t))
			slowestStart = max(slowestStart, t.attempts[0].start)
		}
	}
	slices.Sort(totalWaits)
	if len(totalWaits) > 0 && p.call.alike == 1 && !p.healthy.attempts[0].grpc && p.result.Fault != Timeout {
		// The port must open again while a good share of the calls would still be retrying.
		longCall := totalWaits[len(totalWaits)*3/4]
		margin := min((longCall-longestFirstGap)/2, longestFirstGap/4+time.Second/2)
		if margin >= leastMargin+p.noiseMeter.noise() {
			s.fault, s.failures = p.result.Fault, 1
			s.closedFor = longestFirstGap + margin
			return s, true
		}
	}
	s.closedFor = 2*slowestStart + time.Second/2 + 3*p.noiseMeter.noise()
	return s, p.healthy.requests == 1
}

// waited is the time that a run surely spent in its waits. The rest went on its attempts, which a refusal makes
// quicker.
func (p *prober) waited(t transcript) (sum time.Duration) {
	if len(p.result.Layers) == 1 && p.result.Layers[0].Policy.Curve == ebb.NoWait {
		return 0
	}
	lag := p.result.Noise
	for _, l := range p.result.Layers {
		lag = max(lag, l.Lag)
	}
	for _, gap := range t.gaps() {
		sum += max(0, gap-lag)
	}
	return sum
}

// shareLasting is the share of the runs that waited for more than d.
func (p *prober) shareLasting(series []transcript, d time.Duration) float64 {
	count := 0
	for _, t := range series {
		if p.waited(t) > d {
			count++
		}
	}
	return float64(count) / float64(max(1, len(series)))
}
