package core

import (
	"cmp"
	"time"
)

const (
	defaultBreakerWindow = 10 * time.Second
	defaultBreakerVolume = 20
	defaultBreakerOpen   = 5 * time.Second
)

func prepareBreaker(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("breaker", s.Breaker),
		checkNumber("breaker.window", s.BreakerWindow),
		checkNumber("breaker.volume", s.BreakerVolume),
		checkNumber("breaker.slow", s.BreakerSlow),
		checkNumber("breaker.open", s.BreakerOpen),
		checkNumber("breaker.probes", s.BreakerProbes),
	)
	hasDetails := s.BreakerWindow != 0 || s.BreakerVolume != 0 || s.BreakerSlow != 0 ||
		s.BreakerOpen != 0 || s.BreakerProbes != 0
	switch {
	case err != nil:
		return err
	case s.Breaker == 0 && hasDetails:
		return invalid("breaker", "the breaker's details need a breaker; add breaker=50%%")
	case s.Breaker == 0:
		return nil
	case s.Breaker > 1:
		return invalid("breaker", "breaker is %.10g%%, and must be a share of attempts, at most 100%%", s.Breaker*100)
	}
	s.BreakerWindow = cmp.Or(s.BreakerWindow, defaultBreakerWindow)
	s.BreakerVolume = cmp.Or(s.BreakerVolume, defaultBreakerVolume)
	s.BreakerOpen = cmp.Or(s.BreakerOpen, defaultBreakerOpen)
	s.BreakerProbes = cmp.Or(s.BreakerProbes, 1)
	return nil
}

// BreakerState is the position of the circuit breaker.
type BreakerState uint8

// The breaker's states.
const (
	BreakerClosed BreakerState = iota
	BreakerOpen
	BreakerHalfOpen
)

var breakerStateNames = []string{"closed", "open", "half-open"}

func (s BreakerState) String() string { return nameOf(breakerStateNames, uint8(s)) }

// breaker is a circuit breaker. While closed it admits every attempt, and opens when too many recent ones have
// failed. While open it admits none. After a time it is half-open, and admits a few probes. It closes if they all
// succeed, and opens again if one fails.
type breaker struct {
	state BreakerState
	// generation changes with the state. An outcome from an earlier generation is out of date, and is ignored.
	generation uint32
	recent     window

	// until is when the open state ends. While half-open, it is when unanswered probes are given up.
	until  time.Duration
	probes int // sent, and not yet answered
	passed int // probes that have succeeded

	// slow finds the attempts that are still in flight after slowAfter, which is the latest Rules.BreakerSlow.
	slow      *overdue
	slowAfter time.Duration
}

// breakerMarks are what the breaker notes on an attempt.
type breakerMarks struct {
	generation uint32
	isProbe    bool
	isWatched  bool // for becoming slow
}

func newBreaker(r *Rules) *breaker { return &breaker{slowAfter: r.BreakerSlow} }

func (b *breaker) enter(state BreakerState) {
	*b = breaker{state: state, slowAfter: b.slowAfter, generation: b.generation + 1}
}

// open lasts from half of BreakerOpen to all of it, so that a fleet does not probe in step.
func (b *breaker) open(r *Rules, now time.Duration, random uint64) {
	b.enter(BreakerOpen)
	b.until = Later(now, r.BreakerOpen-time.Duration(float64(r.BreakerOpen/2)*unit(random)))
}

// isOpenAt reports whether the breaker already knows that it will refuse an attempt at t.
func (b *breaker) isOpenAt(t time.Duration) bool { return b.state == BreakerOpen && t < b.until }

// admit reports whether an attempt may start.
func (b *breaker) admit(r *Rules, now time.Duration, random uint64) bool {
	b.failSlow(r, now, random)
	switch {
	case b.state == BreakerClosed:
		return true
	case b.isOpenAt(now):
		return false
	case b.state == BreakerOpen:
		b.enter(BreakerHalfOpen)
	case now >= b.until:
		b.probes = 0 // They may never report, and must not keep the breaker half-open for ever.
	}
	return b.needsProbe(r)
}

// admitHedge reports whether a hedge may start. A hedge is never a probe.
func (b *breaker) admitHedge(r *Rules, now time.Duration, random uint64) bool {
	return b.state == BreakerClosed && b.admit(r, now, random)
}

func (b *breaker) needsProbe(r *Rules) bool { return b.probes+b.passed < r.BreakerProbes }

// start marks an attempt that every guard has admitted.
func (b *breaker) start(r *Rules, now time.Duration) breakerMarks {
	marks := breakerMarks{generation: b.generation}
	if b.state == BreakerHalfOpen && b.needsProbe(r) {
		b.probes++
		b.until = Later(now, r.BreakerOpen)
		marks.isProbe = true
	}
	if b.slowAfter > 0 && b.state != BreakerOpen {
		if b.slow == nil {
			b.slow = &overdue{oldest: tenthOf(now, b.slowAfter)}
		}
		marks.isWatched = b.slow.add(now, b.slowAfter)
	}
	return marks
}

func (b *breaker) record(r *Rules, a Attempt, h Health, now time.Duration, random uint64) {
	if a.breaker.generation != b.generation {
		return
	}
	if a.breaker.isProbe {
		b.probes = max(0, b.probes-1)
	}
	countedAsSlow := a.breaker.isWatched && !b.slow.remove(a.Started, b.slowAfter)
	if countedAsSlow || b.state == BreakerOpen || h == Unknown {
		return
	}
	wasSlow := b.slowAfter > 0 && now-a.Started > b.slowAfter
	if h != Healthy || wasSlow {
		b.fail(r, 1, now, random)
	} else {
		b.succeed(r, now)
	}
}

func (b *breaker) succeed(r *Rules, now time.Duration) {
	if b.state == BreakerClosed {
		b.recent.advance(r.BreakerWindow, now)
		b.recent.record(true)
		return
	}
	b.passed++
	if b.passed >= r.BreakerProbes {
		b.enter(BreakerClosed)
	}
}

// fail counts some failed attempts, and opens the breaker if they are too many.
func (b *breaker) fail(r *Rules, attempts uint64, now time.Duration, random uint64) {
	b.recent.advance(r.BreakerWindow, now)
	b.recent.add(0, attempts)
	total := b.recent.total()
	tooMany := total >= uint64(r.BreakerVolume) && float64(b.recent.sum.bad) >= r.Breaker*float64(total)-slack
	if tooMany || b.state == BreakerHalfOpen {
		b.open(r, now, random)
	}
}

// failSlow counts the attempts that have passed the limit as failed now, since they may never end.
func (b *breaker) failSlow(r *Rules, now time.Duration, random uint64) {
	if b.slow == nil {
		return
	}
	if attempts := b.slow.take(now, b.slowAfter); attempts > 0 {
		b.fail(r, attempts, now, random)
	}
}

// shortcut lets successes be counted in bulk while the breaker is closed, until the window's present bucket ends.
func (b *breaker) shortcut() Shortcut {
	return Shortcut{Open: b.state == BreakerClosed, Generation: b.generation, Until: b.recent.bucketEnd}
}

// credit takes the successes that were counted in bulk.
func (b *breaker) credit(successes uint64) {
	if b.state == BreakerClosed {
		b.recent.add(successes, 0)
	}
}

func (b *breaker) retune(old, r *Rules) {
	if old.Breaker == 0 {
		b.enter(BreakerClosed) // Whatever it knew before it was turned off is stale.
	}
	if b.slowAfter != r.BreakerSlow {
		// The attempts in flight were watched for another limit, so a new generation leaves them out.
		b.generation++
		b.probes = 0
		b.slow, b.slowAfter = nil, r.BreakerSlow
	}
}

func (b *breaker) position() position {
	return [...]position{BreakerClosed: atRest, BreakerOpen: open, BreakerHalfOpen: halfOpen}[b.state]
}
