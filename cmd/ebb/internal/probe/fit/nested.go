package fit

import (
	"slices"
	"time"
)

// A Layer is one retry loop of a client.
type Layer struct {
	Attempts int
	Waits
}

// Layers explains the gaps as loops within loops, the outermost first, or else as one loop.
// Attempts is how many a whole call makes, or 0 if that is not known.
func Layers(calls [][]time.Duration, attempts int, noise time.Duration) []Layer {
	best := []Layer{{attempts, Curve(calls, noise)}}
	gaps := newSample(calls)
	for inner := 2; inner <= attempts/2; inner++ {
		if attempts%inner != 0 || !gaps.restartsAfter(inner) {
			continue
		}
		innerCalls, outerCalls := split(calls, inner)
		nested := append([]Layer{{attempts / inner, Curve(outerCalls, noise)}}, Layers(innerCalls, inner, noise)...)
		if score(nested) < score(best) {
			best = nested
		}
	}
	return best
}

// split divides each call's gaps between an inner loop of so many attempts and the loop around it.
func split(calls [][]time.Duration, inner int) (innerCalls, outerCalls [][]time.Duration) {
	for _, call := range calls {
		var between []time.Duration
		for round := range slices.Chunk(call[:min(len(call), mostRetries)], inner) {
			innerGaps := min(len(round), inner-1)
			innerCalls = append(innerCalls, round[:innerGaps])
			between = append(between, round[innerGaps:]...)
		}
		outerCalls = append(outerCalls, between)
	}
	return innerCalls, outerCalls
}

// score adds up the layers' scores, with a charge for each layer. Lower is better.
func score(layers []Layer) (sum float64) {
	for _, layer := range layers {
		sum += layer.score + 2*parameterCost
	}
	return sum
}

// restartsAfter reports whether the waits fall back around the end of the first so many attempts. That marks an inner
// loop that starts again, since no single curve falls.
func (s *sample) restartsAfter(attempts int) bool {
	const clearly = 0.8
	if attempts >= len(s.sorted) {
		return false
	}
	between, next := s.middle(attempts-1), s.middle(attempts)
	return min(between, next) < clearly*s.middle(attempts-2) || next < clearly*between
}
