package core

import (
	"cmp"
	"time"
)

const (
	defaultHedgeBudget = 0.1
	// mostHedgeTokens is how many hedges may come together, and how many there are at the start.
	mostHedgeTokens = 10
	// Each success earns a whole Rules.HedgeBudget while a share enoughWins of the hedges win. It earns less as
	// fewer do, down to leastEarning of that. The share is measured over about winMemory hedges.
	enoughWins   = 0.25
	leastEarning = 0.05
	winMemory    = 16
	// Hedges also win by jumping between queues, which they lengthen. So an attempt that times out, or nearly does,
	// takes away every token and timeoutForfeit more, down to a debt of mostHedgeDebt.
	timeoutForfeit = 4
	mostHedgeDebt  = 100
)

// Hedges reports whether a slow first attempt gets a second beside it.
func (s *Settings) Hedges() bool { return s.Hedge > 0 || s.HedgePercentile > 0 }

func prepareHedge(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("hedge", s.Hedge),
		checkNumber("hedge.percentile", s.HedgePercentile),
		checkNumber("hedge.budget", s.HedgeBudget),
	)
	switch {
	case err != nil:
		return err
	case !s.Hedges() && s.HedgeBudget != 0:
		return invalid("hedge", "hedge.budget needs a hedge; add hedge=p95")
	case !s.Hedges():
		return nil
	case s.Hedge > 0 && s.HedgePercentile > 0:
		return invalid("hedge", "hedge is both a time and a percentile; set one")
	case s.HedgePercentile > 0 && (s.HedgePercentile < 50 || s.HedgePercentile > 99.9):
		return invalid("hedge", "hedge=p%v must be from p50 to p99.9", s.HedgePercentile)
	case s.Attempts == 1:
		return invalid("hedge", "a hedge is a second attempt, and attempts=1 allows none; use attempts=2")
	case s.Timeout > 0 && s.Hedge >= s.Timeout:
		return invalid("hedge",
			"hedge=%v would never start, since timeout=%v ends the attempt first", s.Hedge, s.Timeout)
	case s.HedgeBudget > 1:
		return invalid("hedge.budget", "hedge.budget is %.10g%%, and must be at most 100%%", s.HedgeBudget*100)
	}
	s.HedgeBudget = cmp.Or(s.HedgeBudget, defaultHedgeBudget)
	return nil
}

// hedging says when a first attempt is slow, and pays for hedges while they win. Under overload they lose, since
// they join the same queue behind the attempts that they follow.
type hedging struct {
	tokens    float64
	wins      float64    // the share of recent hedges that won
	latencies *latencies // of first attempts, under Rules.HedgePercentile
}

func newHedging() *hedging { return &hedging{tokens: mostHedgeTokens, wins: 2 * enoughWins} }

// delay is how long a first attempt may run before it is hedged, or 0 while that is not known.
func (h *hedging) delay(r *Rules) time.Duration {
	if r.HedgePercentile > 0 && h.latencies != nil {
		return h.latencies.percentile
	}
	return r.Hedge
}

func (h *hedging) hasToken() bool { return h.tokens >= 1-slack }

func (h *hedging) spend() { h.tokens-- }

func (h *hedging) record(r *Rules, a Attempt, health Health, now time.Duration) {
	took := now - a.Started
	if a.budget.isHedge && health != Unknown {
		h.score(health == Healthy)
	}
	if a.number == 1 && (health == Healthy || health == Silent) {
		h.measure(r, took)
	}
	if health == Silent || health == Healthy && r.nearlyTimedOut(took) {
		h.tokens = max(min(h.tokens, 0)-timeoutForfeit, -mostHedgeDebt)
	}
	if health == Healthy {
		earning := min(max(h.wins/enoughWins, leastEarning), 1)
		h.tokens = min(h.tokens+r.HedgeBudget*earning, mostHedgeTokens)
	}
}

// score adds one hedge to the moving share of wins.
func (h *hedging) score(won bool) {
	h.wins -= h.wins / winMemory
	if won {
		h.wins += 1.0 / winMemory
	}
}

// measure takes the time of a first attempt.
func (h *hedging) measure(r *Rules, took time.Duration) {
	if r.HedgePercentile == 0 {
		return
	}
	if h.latencies == nil {
		h.latencies = new(latencies)
	}
	h.latencies.add(took, r.HedgePercentile)
}
