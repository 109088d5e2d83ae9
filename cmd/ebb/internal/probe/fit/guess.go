package fit

import (
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// mostRetries bounds the work of a fit. Curves have reached their cap long before.
const mostRetries = 40

// surelyJitter is a share that delays alone seldom pass for.
const surelyJitter = 0.15

// A sample is the gaps of many calls, in seconds.
type sample struct {
	byRetry  [][]float64
	previous [][]float64 // the gap before each, or 0
	sorted   [][]float64
}

func newSample(calls [][]time.Duration) *sample {
	s := new(sample)
	for _, gaps := range calls {
		previous := 0.0
		for i, gap := range gaps[:min(len(gaps), mostRetries)] {
			if i == len(s.byRetry) {
				s.byRetry, s.previous = append(s.byRetry, nil), append(s.previous, nil)
			}
			s.byRetry[i], s.previous[i] = append(s.byRetry[i], gap.Seconds()), append(s.previous[i], previous)
			previous = gap.Seconds()
		}
	}
	for _, column := range s.byRetry {
		s.sorted = append(s.sorted, slices.Sorted(slices.Values(column)))
	}
	return s
}

func (s *sample) quantile(i int, share float64) float64 {
	return s.sorted[i][int(share*float64(len(s.sorted[i])-1)+0.49)]
}

// middle is little moved by a stall.
func (s *sample) middle(i int) float64 {
	return max(1e-5, (s.quantile(i, 0.25)+s.quantile(i, 0.75))/2)
}

// spread estimates the jitter. The middle half of a uniform range is half as wide as the whole.
func (s *sample) spread() float64 {
	var widths, middles float64
	for i, column := range s.sorted {
		weight := float64(len(column) - 1)
		widths += weight * (s.quantile(i, 0.75) - s.quantile(i, 0.25))
		middles += weight * s.middle(i)
	}
	if middles == 0 {
		return 0
	}
	return min(1, 2*widths/(middles+widths))
}

// guesses lists a starting point for each shape that the gaps might have.
func (s *sample) guesses(noise float64) []model {
	retries := len(s.sorted)
	all := []model{{curve: core.NoWait, delay: s.middle(0)}}
	shapes := []model{{curve: core.Constant}}
	if retries > 1 {
		shapes = append(shapes, model{curve: core.Exponential, factor: 2}, model{curve: core.Exponential}, model{curve: core.Linear})
	}
	if retries > 2 {
		shapes = append(shapes, model{curve: core.Polynomial, factor: 2}, model{curve: core.Polynomial}, model{curve: core.Fibonacci})
	}
	if retries > 1 && s.quantile(0, 0.25) < min(3*mostDelay+noise, s.middle(1)/4) {
		for _, shape := range shapes {
			shape.firstAtOnce = true
			shapes = append(shapes, shape)
		}
	}
	jitters := []float64{max(s.spread(), 2*leastJitter)}
	if last := retries - 1; jitters[0] < surelyJitter || s.quantile(last, 0.75)-s.quantile(last, 0.25) < 6*(mostDelay+noise) {
		jitters = append(jitters, 0)
	}
	for _, shape := range shapes {
		for _, shape.jitter = range jitters {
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

// regress fits the shape by least squares to the logarithms of the first so many middles, and a cap to the rest.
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
	mean := func(from, to int, of func(int) float64) float64 {
		sum, count := 0.0, 1e-9
		for i := from; i < to; i++ {
			sum, count = sum+float64(len(s.sorted[i]))*of(i), count+float64(len(s.sorted[i]))
		}
		return sum / count
	}
	if m.hasFactor() && m.factor == 0 {
		x := func(i int) float64 { return float64(i) }
		if m.curve == core.Polynomial {
			x = func(i int) float64 { return math.Log(float64(i + 1)) }
		}
		centre := mean(first, growing, x)
		m.factor = mean(first, growing, func(i int) float64 { return (x(i) - centre) * logCeiling(i) }) /
			(1e-6 + mean(first, growing, func(i int) float64 { return (x(i) - centre) * (x(i) - centre) }))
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
