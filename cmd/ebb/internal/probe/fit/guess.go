package fit

import (
	"math"

	"github.com/ebbretry/ebb/internal/core"
)

// surelyJitter is a share that delays alone seldom pass for.
const surelyJitter = 0.15

// guesses lists a starting point for each shape that the gaps might have.
func (s *sample) guesses(noise float64) []model {
	retries := len(s.sorted)
	all := []model{{curve: core.NoWait, delay: s.middle(0)}}
	shapes := []model{{curve: core.Constant}}
	if retries > 1 {
		// A factor of 0 is one that regress is to find.
		shapes = append(shapes,
			model{curve: core.Exponential, factor: 2}, model{curve: core.Exponential}, model{curve: core.Linear})
	}
	if retries > 2 {
		shapes = append(shapes,
			model{curve: core.Polynomial, factor: 2}, model{curve: core.Polynomial}, model{curve: core.Fibonacci})
	}
	if retries > 1 && s.quantile(0, 0.25) < min(3*mostDelay+noise, s.middle(1)/4) {
		for _, shape := range shapes {
			shape.firstAtOnce = true
			shapes = append(shapes, shape)
		}
	}
	jitters := []float64{max(s.spread(), 2*leastJitter)}
	lastSpread := s.quantile(retries-1, 0.75) - s.quantile(retries-1, 0.25)
	if jitters[0] < surelyJitter || lastSpread < 6*(mostDelay+noise) { // the machine alone may have spread them
		jitters = append(jitters, 0)
	}
	for _, shape := range shapes {
		for _, jitter := range jitters {
			shape.jitter = jitter
			whole, _ := s.regress(shape, retries)
			all = append(all, whole)
			if capped, ok := s.bestKnee(shape); ok {
				all = append(all, capped)
			}
		}
	}
	if retries > 1 && s.spread() > 0 {
		m := model{decorrelated: true, base: s.middle(0) / 2, delay: usualOverhead}
		all = append(all, m)
		m.cap = s.quantile(retries-1, 0.9)
		all = append(all, m)
	}
	return all
}

// bestKnee finds the retry at which the shape most plausibly meets a cap.
func (s *sample) bestKnee(shape model) (best model, ok bool) {
	least := math.Inf(1)
	for knee := 1; knee < len(s.sorted) && shape.curve != core.Constant; knee++ {
		if m, misfit := s.regress(shape, knee); misfit < least {
			best, least, ok = m, misfit, true
		}
	}
	return best, ok
}

// regress fits the shape to the first so many retries, and a cap to the rest, by least squares on the logarithms of the
// gaps. The misfit is the mean squared error.
func (s *sample) regress(m model, growing int) (_ model, misfit float64) {
	logCeiling := func(i int) float64 {
		if m.jitter == 0 {
			return math.Log(max(1e-5, s.quantile(i, 0.25)))
		}
		return math.Log(s.middle(i) / (1 - m.jitter/2))
	}
	first := 0
	if m.firstAtOnce {
		first = 1
	}
	// mean weighs each retry by how many gaps it has.
	mean := func(from, to int, of func(int) float64) float64 {
		sum, count := 0.0, 1e-9
		for i := from; i < to; i++ {
			weight := float64(len(s.sorted[i]))
			sum += weight * of(i)
			count += weight
		}
		return sum / count
	}
	if m.hasFactor() && m.factor == 0 {
		x := func(i int) float64 { return float64(i) }
		if m.curve == core.Polynomial {
			x = func(i int) float64 { return math.Log(float64(i + 1)) }
		}
		centre := mean(first, growing, x)
		covariance := mean(first, growing, func(i int) float64 { return (x(i) - centre) * logCeiling(i) })
		variance := mean(first, growing, func(i int) float64 { return (x(i) - centre) * (x(i) - centre) })
		m.factor = covariance / (1e-6 + variance)
		if m.curve == core.Exponential {
			m.factor = math.Exp(m.factor)
		}
	}
	m.base, m.delay = 1, usualOverhead/2
	m = m.bounded()
	excess := func(i int) float64 { return logCeiling(i) - math.Log(m.ceiling(i+1)) }
	m.base = math.Exp(mean(first, growing, excess))
	if growing < len(s.sorted) {
		m.cap = math.Exp(mean(growing, len(s.sorted), logCeiling))
	}
	m = m.bounded()
	return m, mean(first, len(s.sorted), func(i int) float64 { return excess(i) * excess(i) })
}
