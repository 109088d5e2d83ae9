package fit

import (
	"cmp"
	"math"
	"slices"
	"time"
)

// rounded prefers the numbers that a person would have typed, where the gaps allow them.
func (m model) rounded(gaps *sample) model {
	if m.hasFactor() {
		m = m.choose(gaps, func(m *model) *float64 { return &m.factor }, roundNumbers(m.factor), 0.005)
	}
	// An error in a factor compounds and one in a time does not, so times are rounded more freely.
	free := 0.012 + 0.02*m.jitter
	m = m.choose(gaps, func(m *model) *float64 { return &m.base }, roundNumbers(m.base), free)
	if m.cap > 0 {
		m = m.choose(gaps, func(m *model) *float64 { return &m.cap }, roundNumbers(m.cap), free)
		m.cap = max(m.cap, m.base)
	}
	if m.jitter > 0 {
		m = m.choose(gaps, func(m *model) *float64 { return &m.jitter }, roundJitters(m.jitter), free)
	}
	return m
}

// choose sets one field to the first of the choices that the gaps allow, or else to the last.
// A change of no more than the share free needs no evidence.
func (m model) choose(gaps *sample, field func(*model) *float64, choices []float64, free float64) model {
	const slack = 3 // the log of the odds that a round number is worth
	allowed, old := m.cost(gaps)+slack, *field(&m)
	byCost := func(a, b model) int { return cmp.Compare(a.cost(gaps), b.cost(gaps)) }
	for i, choice := range choices {
		changed := m
		*field(&changed) = choice
		best := slices.MinFunc(m.offsets(changed, len(gaps.sorted)), byCost)
		if best.cost(gaps) <= allowed || math.Abs(choice-old) <= free*old || i == len(choices)-1 {
			return best
		}
	}
	return m
}

// roundJitters lists the usual shares that are near jitter, and then the nearest whole percentage.
func roundJitters(jitter float64) []float64 {
	usual := []float64{1, 0.5, 0.333, 0.667, math.Round(20*jitter) / 20}
	near := slices.DeleteFunc(usual, func(j float64) bool { return j == 0 || math.Abs(j-jitter) > 0.06 })
	return append(near, math.Round(100*jitter)/100)
}

// offsets lists ways to make up for a change to m. A steeper curve may start lower, and a shorter wait may have more
// overhead.
func (m model) offsets(changed model, retries int) (all []model) {
	if changed.factor == m.factor {
		retries = 1
	}
	for retry := 1; retry <= retries; retry++ {
		next := changed
		if changed.factor != m.factor && changed.ceiling(retry) > 0 {
			next.base *= m.ceiling(retry) / changed.ceiling(retry)
		}
		for _, overhead := range []float64{m.overhead, 0, m.overhead + max(0, m.base-next.base)} {
			next.overhead = overhead
			all = append(all, next)
		}
	}
	return all
}

// roundNumbers lists the round numbers within 8% of x, the roundest first.
func roundNumbers(x float64) (all []float64) {
	unit := math.Pow(10, math.Floor(math.Log10(x)))
	for _, step := range []float64{unit, unit / 2, unit / 10, unit / 100} {
		if round := math.Round(math.Round(x/step)*step*1e7) / 1e7; math.Abs(round-x) <= 0.08*x {
			all = append(all, round)
		}
	}
	return all
}

// Round gives the roundest time that is no further from d than the share.
func Round(d time.Duration, share float64) time.Duration {
	for _, seconds := range roundNumbers(max(d, time.Millisecond).Seconds()) {
		if round := duration(seconds); float64((round - d).Abs()) <= share*float64(d) {
			return round
		}
	}
	return d.Round(time.Millisecond)
}
