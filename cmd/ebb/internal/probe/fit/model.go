package fit

import (
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// A model says how likely each gap between two attempts is. A gap is the wait that the policy
// drew, plus the client's own fixed overhead, plus a delay from the machine that is mostly short
// and now and then long. Times are in seconds.
type model struct {
	curve        core.Curve
	decorrelated bool
	firstAtOnce  bool
	base, factor float64
	cap          float64 // 0 if there is none
	jitter       float64
	overhead     float64
	delay        float64 // the mean of the short delays
	noise        float64 // what the machine was seen to add. It is given, not fitted
}

const (
	// The mean of the machine's short delays lies between these, when it is idle.
	leastDelay, mostDelay = 0.0005, 0.01
	// usualOverhead is the scale of the overhead. More is believed only on evidence.
	usualOverhead = 0.005
	// One gap in twenty is taken to meet a stall, half of which are longer than usualStall.
	stallShare, usualStall = 0.05, 0.03
	// Timers are coarser for longer waits, and some fire early.
	lateShare, earlyShare, earlyTime = 0.004, 0.002, 0.0003
	// leastDensity keeps one wild gap from deciding the fit.
	leastDensity = 1e-5
	leastJitter  = 0.02
	mostFactor   = 20
)

func duration(seconds float64) time.Duration { return time.Duration(math.Round(seconds * 1e9)) }

func (m model) hasFactor() bool {
	return !m.decorrelated && (m.curve == core.Exponential || m.curve == core.Polynomial)
}

// ceiling is the longest wait before a retry. It asks the production code, so that a fitted policy means what it will
// mean there.
func (m model) ceiling(retry int) float64 {
	if m.firstAtOnce && retry == 1 {
		return 0
	}
	var rules core.Rules
	rules.Curve = m.curve
	rules.Base = duration(m.base)
	rules.Factor = m.factor
	rules.Cap = core.Never
	if m.cap > 0 {
		rules.Cap = duration(m.cap)
	}
	if m.decorrelated {
		rules.Jitter = core.Decorrelated
	}
	return rules.Ceiling(retry).Seconds()
}

// bounded moves each parameter to the nearest value that makes sense.
func (m model) bounded() model {
	m.base = min(max(m.base, 1e-4), 1e5)
	m.factor = min(max(m.factor, 1.05), mostFactor)
	if m.cap > 0 {
		m.cap = min(max(m.cap, m.base*(1+m.jitter/2)), 1e6) // any nearer, and it is a constant curve
	}
	if m.jitter != 0 {
		m.jitter = min(max(m.jitter, leastJitter), 1)
	}
	most := usualOverhead + m.noise/2
	if m.curve != core.NoWait {
		most += min(m.base/4, 10*usualOverhead)
	}
	m.overhead = min(math.Abs(m.overhead), most)
	m.delay = min(max(m.delay, leastDelay), mostDelay+3*m.noise)
	return m
}

// lateness is the distribution of a gap's excess over its wait, for waits of one size. It falls off exponentially on
// each side of zero, at these two scales, and has a long tail for stalls.
type lateness struct{ early, late float64 }

func (m model) latenessAt(wait float64) lateness {
	return lateness{earlyTime + earlyShare*wait, m.delay + lateShare*wait}
}

// decay is exp(−x), without the work where that is as good as 0.
func decay(x float64) float64 {
	if x > 20 {
		return 0
	}
	return math.Exp(-x)
}

// below is the chance that the excess is less than x.
func (l lateness) below(x float64) float64 {
	if x < 0 {
		return (1 - stallShare) * l.early / (l.early + l.late) * decay(-x/l.early)
	}
	return (1-stallShare)*(1-l.late/(l.early+l.late)*decay(x/l.late)) + stallShare*x/(x+usualStall)
}

// density is the probability density of a gap whose wait is uniform from low to high.
func (l lateness) density(gap, low, high float64) float64 {
	low = min(low, high-1e-5)
	return (l.below(gap-low) - l.below(gap-high)) / (high - low)
}

// cost is minus the log of the likelihood of the gaps, with a charge for overhead.
func (m model) cost(gaps *sample) float64 {
	cost := m.overhead / (usualOverhead + m.noise/2)
	for i, column := range gaps.byRetry {
		high := m.ceiling(i + 1)
		l, product := m.latenessAt(high), 1.0
		for j, gap := range column {
			if m.decorrelated {
				product *= leastDensity + m.decorrelatedDensity(gap-m.overhead, gaps.previous[i][j]-m.overhead)
			} else {
				product *= leastDensity + l.density(gap-m.overhead, high*(1-m.jitter), high)
			}
			if j%32 == 31 || j == len(column)-1 { // a logarithm is slow, so one is taken for many gaps
				cost -= math.Log(product)
				product = 1
			}
		}
	}
	return cost
}

// decorrelatedDensity is the density of a gap whose wait is drawn up to three times the one before, and then capped.
func (m model) decorrelatedDensity(gap, previous float64) float64 {
	top := 3 * max(previous, m.base)
	if m.cap == 0 || top <= m.cap {
		return m.latenessAt(top).density(gap, m.base, top)
	}
	l, capped := m.latenessAt(m.cap), (top-m.cap)/(top-m.base)
	return (1-capped)*l.density(gap, m.base, m.cap) + capped*l.density(gap, m.cap, m.cap)
}

// parameterCost is the evidence, as a log of odds, that each further parameter must bring.
const parameterCost = 4.0

// complexity is the charge for the model's parameters. It also settles ties between curves, in favour of the more
// usual.
func (m model) complexity() (cost float64) {
	parameters := []bool{
		m.curve != core.NoWait, m.hasFactor() && m.factor != 2, m.cap > 0, m.jitter > 0, m.firstAtOnce,
	}
	for _, has := range parameters {
		if has {
			cost += parameterCost
		}
	}
	if m.decorrelated { // it is rare, and loose enough to fit much else
		cost += 3 * parameterCost
	}
	switch m.curve {
	case core.Exponential:
		cost++
	case core.Linear:
		cost += 2
	case core.Polynomial, core.Fibonacci:
		cost += 3
	}
	return cost
}

// refined is the likeliest model near m. It leaves alone what is absent, and a factor of exactly 2.
func (m model) refined(gaps *sample) model {
	// Each move is one dimension of the search, scaled so that a step in any of them matters about as much.
	moves := []func(*model, float64){
		func(m *model, x float64) { m.overhead += x * 0.02 },
		func(m *model, x float64) { m.delay *= math.Exp(8 * x) },
	}
	if m.curve != core.NoWait {
		moves = append(moves, func(m *model, x float64) { m.base *= math.Exp(x) })
	}
	if m.hasFactor() && m.factor != 2 {
		moves = append(moves, func(m *model, x float64) { m.factor *= math.Exp(x / 2) })
	}
	if m.cap > 0 {
		moves = append(moves, func(m *model, x float64) { m.cap *= math.Exp(x) })
	}
	if m.jitter > 0 {
		moves = append(moves, func(m *model, x float64) { m.jitter *= math.Exp(x) })
	}
	for _, step := range []float64{0.1, 0.03} { // a simplex can stall, so it starts twice
		moved := func(point []float64) model {
			next := m
			for i, move := range moves {
				move(&next, point[i])
			}
			return next.bounded()
		}
		m = moved(minimize(func(point []float64) float64 { return moved(point).cost(gaps) }, len(moves), step))
	}
	return m
}
