package core

import (
	"math"
	"time"
)

// Ceiling is the longest wait before retry n, where the first retry is 1.
func (r *Rules) Ceiling(n int) time.Duration {
	n = max(n, 1)
	var growth float64
	switch {
	case r.Curve == NoWait:
		return 0
	case r.Jitter == Decorrelated:
		growth = math.Pow(3, float64(n))
	case r.Curve == Exponential && r.Factor == 2:
		// The usual case, kept exact and clear of Pow.
		if r.Base > r.Cap>>uint(n-1) {
			return r.Cap
		}
		return r.Base << uint(n-1)
	case r.Curve == Exponential:
		growth = math.Pow(r.Factor, float64(n-1))
	case r.Curve == Polynomial:
		growth = math.Pow(float64(n), r.Factor)
	case r.Curve == Linear:
		growth = float64(n)
	case r.Curve == Fibonacci:
		growth = math.Round(math.Pow(math.Phi, float64(n)) / math.Sqrt(5)) // Binet: 1, 1, 2, 3, 5, …
	default:
		return r.Base
	}
	return max(r.Base, atMost(math.Round(float64(r.Base)*growth), r.Cap))
}

// Shortest is the lower bound of the wait before retry n.
func (r *Rules) Shortest(n int) time.Duration {
	if r.Jitter == Decorrelated && r.Curve != NoWait {
		return r.Base
	}
	ceiling := r.Ceiling(n)
	return ceiling - atMost(float64(ceiling)*r.spread(), ceiling)
}

// Wait draws the wait before retry n. Only decorrelated jitter reads previous,
// the wait before retry n−1.
func (r *Rules) Wait(n int, previous time.Duration, random uint64) time.Duration {
	if r.Jitter == Decorrelated && r.Curve != NoWait {
		base := float64(r.Base)
		top := 3 * float64(max(previous, r.Base))
		return max(r.Base, atMost(base+unit(random)*(top-base), r.Cap))
	}
	return r.jittered(r.Ceiling(n), random)
}

// jittered only goes down, so no wait passes the cap and the spread survives there.
func (r *Rules) jittered(ceiling time.Duration, random uint64) time.Duration {
	return ceiling - atMost(float64(ceiling)*r.spread()*unit(random), ceiling)
}

// spread is the jitter as a share from 0 to 1.
func (r *Rules) spread() float64 {
	switch {
	case r.Jitter == NoJitter:
		return 0 // arithmetic on the constant itself, a subnormal, is slow
	case r.Jitter > 1:
		return 1
	}
	return r.Jitter
}

// waitAtCap is how long a call that may not be given up waits when a guard refuses it.
func (r *Rules) waitAtCap(random uint64) time.Duration {
	ceiling := r.Cap
	if ceiling == Never {
		ceiling = max(defaultCap, r.Base)
	}
	return max(1, r.jittered(ceiling, random))
}

// hintedWait is the wait when the other side asked for at least hint. It adds up
// to a quarter, so that a crowd told the same time does not return as one, but
// never so much that the retry no longer fits in room.
func (r *Rules) hintedWait(hint, room time.Duration, random uint64) time.Duration {
	widest := max(0, min(hint/4, room-hint))
	return hint + atMost(float64(widest)*r.spread()*unit(random), widest)
}

// unit maps random bits to [0, 1).
func unit(random uint64) float64 { return float64(int64(random>>11)) * 0x1p-53 }

// remix gives a second draw from the same bits.
func remix(random uint64) uint64 { return (random<<32 | random>>32) * 0x9e3779b97f4a7c15 }

// atMost converts nanoseconds without overflow.
func atMost(nanoseconds float64, limit time.Duration) time.Duration {
	if nanoseconds >= float64(limit) {
		return limit
	}
	return time.Duration(nanoseconds)
}

// Later is now + wait, or Never if that overflows.
func Later(now, wait time.Duration) time.Duration {
	if now > 0 && wait > Never-now {
		return Never
	}
	return now + wait
}
