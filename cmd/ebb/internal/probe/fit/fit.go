// Package fit finds the curve and jitter that explain the gaps between the attempts of some calls.
//
// A gap is the wait that the client drew, plus its own overhead, plus a delay from the machine. A model gives each gap
// a likelihood (model.go). [Curve] makes a first guess at every shape of curve (guess.go), refines each to its
// likeliest numbers (minimize.go), and keeps the one that does best after a charge for each parameter. It then rounds
// the numbers as far as the gaps allow, since people type round ones (round.go). [Layers] does the same for loops
// within loops. The package reads no clock, and the same gaps give the same answer.
package fit

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

// Waits is the likeliest account of one retry loop's waits.
type Waits struct {
	// Policy has only Curve, Base, Factor, Cap and Jitter. Cap is 0 if the waits did not reach one.
	Policy ebb.Policy
	// FirstAtOnce is set if the first retry has no wait, which a policy cannot say.
	FirstAtOnce bool
	// Rough is set if even this, the nearest curve, does not match the gaps.
	Rough bool
	// Disturbed is set if the noise is too large, beside the waits, to trust the fit.
	Disturbed bool
	// Lag is how much of each gap the fit puts down to the client's overhead and the machine.
	Lag time.Duration
	// Rivals are other curves that explain the gaps nearly as well.
	Rivals []ebb.Curve
	// Steady is set if the gaps repeat so closely that a few calls show all there is.
	Steady bool

	model model
	score float64 // lower is better
}

// Range is the shortest and longest wait before a retry, where the first is 1.
func (w Waits) Range(retry int) (shortest, longest time.Duration) {
	high := w.model.ceiling(retry)
	if w.model.decorrelated {
		return duration(w.model.base), duration(high)
	}
	return duration(high * (1 - w.model.jitter)), duration(high)
}

// Jittered reports whether the waits vary from call to call.
func (w Waits) Jittered() bool { return w.model.jitter > 0 || w.model.decorrelated }

// Curve fits one curve to the gaps of calls that failed at every attempt. There must be at least one gap.
// Noise is how much a busy machine may have added to each.
func Curve(calls [][]time.Duration, noise time.Duration) Waits {
	gaps := newSample(calls)
	candidates := gaps.candidates(noise)
	best := candidates[0]
	rounded := best.rounded(gaps)
	w := Waits{
		Policy:      rounded.policy(),
		FirstAtOnce: best.firstAtOnce,
		Rough:       !best.explains(gaps),
		Steady:      best.steady(gaps),
		Lag:         duration(best.overhead + best.delay),
		model:       rounded,
		score:       best.score,
	}
	// Waits that repeat closely show that noise did not distort them.
	w.Disturbed = !w.Steady && w.mayBeDistorted(best.model, len(gaps.sorted), noise)
	const nearly = 3 // the log of the odds within which another curve is a rival
	for _, c := range candidates {
		curve := ebb.Curve(c.curve)
		if c.score < best.score+nearly && c.curve != best.curve && !slices.Contains(w.Rivals, curve) {
			w.Rivals = append(w.Rivals, curve)
		}
	}
	return w
}

// A candidate is a refined model, and its cost with the charge for its complexity.
type candidate struct {
	model
	score float64
}

// candidates returns the likeliest model of each shape, the best first.
// It leaves out any that claims a cap or a jitter which these gaps could not show.
func (s *sample) candidates(noise time.Duration) (all []candidate) {
	retries := len(s.sorted)
	for _, guess := range s.guesses(noise.Seconds()) {
		guess.noise = noise.Seconds()
		m := guess.bounded().refined(s)
		if m.cap != 0 && !m.showsCap(retries) {
			continue
		}
		if m.jitter < surelyJitter && m.jitterMayBeNoise(retries) {
			continue
		}
		all = append(all, candidate{m, m.cost(s) + m.complexity()})
	}
	slices.SortStableFunc(all, func(a, b candidate) int { return cmp.Compare(a.score, b.score) })
	return all
}

// mayBeDistorted reports whether noise could have passed for jitter, or for a wait where there is none.
// The model is the fit before it was rounded.
func (w Waits) mayBeDistorted(m model, retries int, noise time.Duration) bool {
	if m.curve == core.NoWait && m.delay <= mostDelay {
		return false
	}
	_, firstWait := w.Range(1)
	if w.FirstAtOnce {
		_, firstWait = w.Range(2)
	}
	noisy := noise > max(firstWait/5, duration(usualOverhead))
	// The gaps may show more noise than the probe's own timers did, as when each attempt starts a process.
	lags := m.jitter < surelyJitter && !m.decorrelated && w.Lag > max(firstWait*3/20, duration(2*mostDelay))
	return noisy || lags || m.jitterMayBeNoise(retries)
}

// showsCap reports whether the waits reach the model's cap. Two waits never show one, since the second could be
// anything.
func (m model) showsCap(retries int) bool {
	return retries > 2 && m.ceiling(retries) == duration(m.cap).Seconds()
}

// jitterMayBeNoise reports whether the machine could have spread even the longest waits as widely.
func (m model) jitterMayBeNoise(retries int) bool {
	return m.jitter > 0 && m.jitter*m.ceiling(retries) < 2*m.noise
}

// policy writes the model's waits as a policy.
func (m model) policy() ebb.Policy {
	p := ebb.Policy{Curve: ebb.Curve(m.curve)}
	if m.curve == core.NoWait {
		return p
	}
	p.Base, p.Cap, p.Jitter = duration(m.base), duration(m.cap), cmp.Or(m.jitter, ebb.NoJitter)
	if m.decorrelated {
		p.Jitter = ebb.Decorrelated
	}
	if m.hasFactor() {
		p.Factor = m.factor
	}
	return p
}

// explains reports whether, at every retry, the quartiles of the gaps are where the model puts them.
func (m model) explains(gaps *sample) bool {
	// Decorrelated waits may be nearly anything, but not the same in every call.
	varies := func(column []float64) bool { return len(column) < 4 || column[len(column)-1] > 1.15*column[0] }
	if m.decorrelated && !slices.ContainsFunc(gaps.sorted, varies) {
		return false
	}
	for i, column := range gaps.sorted {
		high := m.ceiling(i + 1)
		width := m.jitter * high
		// A quartile of n uniform draws has a standard error under width/2√n. This is four of those.
		leeway := 0.08*high + 2*width/math.Sqrt(float64(len(column))) + usualOverhead
		for _, share := range []float64{0.25, 0.75} {
			gap, want := gaps.quantile(i, share)-m.overhead, high-(1-share)*width
			early := gap < want-leeway
			// In a small sample one stall can move the upper quartile, so that one is not held against the model.
			late := gap > want+leeway+4*m.delay && (share < 0.5 || len(column) >= 12)
			if m.decorrelated {
				early = gap < 0.9*m.base
				late = gap > 1.1*high+4*m.delay
			}
			if early || late && len(column) > 2 {
				return false
			}
		}
	}
	return true
}

// steady reports whether there are enough gaps, repeating closely enough, to rule out even a little jitter.
func (m model) steady(gaps *sample) bool {
	const leastGaps = 8
	count := 0
	for _, column := range gaps.sorted {
		count += len(column)
	}
	enough := count >= leastGaps && len(gaps.sorted[0]) >= 3
	repeatClosely := m.delay <= min(0.003+0.01*m.ceiling(2), mostDelay*3/4)
	return m.jitter == 0 && !m.decorrelated && enough && repeatClosely
}
