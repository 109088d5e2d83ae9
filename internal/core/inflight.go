package core

import (
	"cmp"
	"time"
)

var inflightDefinition = definition{
	reason:    StopInflight,
	ending:    ending{"inflight", "too many calls are retrying (raise inflight, or set inflight=off)"},
	prepare:   prepareInflight,
	needs:     func(s *Settings) (needs, bool) { return 0, s.Inflight > 0 },
	positions: clearOrLimiting,
	calm:      calm,
	resident:  func(g *Guards) gauge { return (*inflightGauge)(g) },
}

// inflightShareDefinition stops nothing itself. It counts the attempts in flight, which makes the limit Envoy's retry budget.
var inflightShareDefinition = definition{
	prepare: func(*Settings) *InvalidError { return nil },
	needs:   func(s *Settings) (needs, bool) { return needsEveryAttempt, s.InflightShare > 0 },
	build:   func(*Rules) guard { return new(attemptCount) },
}

func prepareInflight(s *Settings) *InvalidError {
	err := cmp.Or(checkNumber("inflight", s.Inflight), checkNumber("inflight.share", s.InflightShare),
		checkDetails("inflight", s.Inflight != 0, s.InflightShare != 0, "inflight.share needs a least limit; add inflight=3"))
	if err == nil && s.InflightShare > 1 {
		return invalid("inflight.share", "inflight.share is %.10g%%, and must be at most 100%%", s.InflightShare*100)
	}
	return err
}

// inflight counts the calls that are retrying, whether or not there is a limit.
type inflight int32

// joinRetrying reports whether the call may be among them. It keeps its place until it ends.
func (g *Guards) joinRetrying(r *Rules, c *Call) bool {
	if c.flags&retrying != 0 {
		return true
	}
	if r.Inflight > 0 && g.retryingIsFull(r) && c.flags&firstCall == 0 {
		return false
	}
	g.retrying++
	c.flags |= retrying
	return true
}

func (n *inflight) leave(c *Call) {
	if c.flags&retrying != 0 {
		*n--
	}
}

func (g *Guards) retryingIsFull(r *Rules) bool {
	limit := r.Inflight
	if r.InflightShare > 0 {
		count := g.guard(r, inflightSharePlace).(*attemptCount)
		limit = max(limit, int(r.InflightShare*float64(count.inFlight)+slack))
	}
	return int(g.retrying) >= limit
}

// inflightGauge is all of the guards, because the limit is in two of them.
type inflightGauge Guards

func (g *inflightGauge) position(r *Rules) uint8 {
	return limitingIf(r.Inflight > 0 && (*Guards)(g).retryingIsFull(r))
}

func (g *inflightGauge) describe(_ *Rules, _ time.Duration, s State) State {
	s.Retrying = int(g.retrying)
	return s
}

type attemptCount struct {
	passive
	inFlight int
}

func (c *attemptCount) start(_ *Rules, a Attempt, timeout time.Duration) (Attempt, time.Duration) {
	c.inFlight++
	return a, timeout
}

func (c *attemptCount) record(*Rules, Attempt, Health, time.Duration, uint64) { c.inFlight-- }
