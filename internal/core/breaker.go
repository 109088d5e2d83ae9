package core

import (
	"cmp"
	"time"
)

var breakerDefinition = definition{
	reason:    StopBreaker,
	ending:    ending{"breaker", "the circuit breaker is open (raise breaker, or set breaker=off)"},
	prepare:   prepareBreaker,
	needs:     breakerNeeds,
	positions: breakerStateNames,
	build:     func(r *Rules) guard { return &breaker{slowAfter: r.BreakerSlow} },
}

func prepareBreaker(s *Settings) *InvalidError {
	detailsSet := s.BreakerWindow != 0 || s.BreakerVolume != 0 || s.BreakerSlow != 0 || s.BreakerOpen != 0 || s.BreakerProbes != 0
	err := cmp.Or(checkNumber("breaker", s.Breaker), checkNumber("breaker.window", s.BreakerWindow),
		checkNumber("breaker.volume", s.BreakerVolume), checkNumber("breaker.slow", s.BreakerSlow),
		checkNumber("breaker.open", s.BreakerOpen), checkNumber("breaker.probes", s.BreakerProbes),
		checkDetails("breaker", s.Breaker != 0, detailsSet, "the breaker's details need a breaker; add breaker=50%"))
	switch {
	case err != nil || s.Breaker == 0:
		return err
	case s.Breaker > 1:
		return invalid("breaker", "breaker is %.10g%%, and must be a share of attempts, at most 100%%", s.Breaker*100)
	}
	s.BreakerWindow = cmp.Or(s.BreakerWindow, 10*time.Second)
	s.BreakerVolume = cmp.Or(s.BreakerVolume, 20)
	s.BreakerOpen = cmp.Or(s.BreakerOpen, 5*time.Second)
	s.BreakerProbes = cmp.Or(s.BreakerProbes, 1)
	return nil
}

func breakerNeeds(s *Settings) (needs, bool) {
	if s.BreakerSlow > 0 {
		return holdsFirstAttempts | needsEveryAttempt, true
	}
	return holdsFirstAttempts, s.Breaker > 0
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

type breaker struct {
	recent window
	// slowAfter is the latest Rules.BreakerSlow, since slow can watch for only one limit.
	slowAfter time.Duration
	slow      *overdue
	// until ends the open state. When half-open, it is when unanswered probes are written off.
	until  time.Duration
	probes int // sent, and not yet answered
	passed int
	// generation changes with the state, which marks results from before as late.
	generation uint16
	state      BreakerState
}

func (b *breaker) enter(state BreakerState) {
	*b = breaker{state: state, slowAfter: b.slowAfter, generation: b.generation + 1}
}

// open lasts from half of BreakerOpen to all of it, so that a fleet does not probe in step.
func (b *breaker) open(r *Rules, now time.Duration, random uint64) {
	b.enter(BreakerOpen)
	b.until = Later(now, r.BreakerOpen-time.Duration(float64(r.BreakerOpen/2)*unit(random)))
}

func (b *breaker) refusesAt(t time.Duration) bool { return b.state == BreakerOpen && t < b.until }

func (b *breaker) screen(r *Rules, q request) Decision {
	b.countSlow(r, q.now, q.random)
	if !b.allows(r, q.now) && !q.exempt {
		return q.refuse(StopBreaker)
	}
	return Decision{}
}

func (b *breaker) allows(r *Rules, now time.Duration) bool {
	switch {
	case b.state == BreakerClosed:
		return true
	case b.refusesAt(now):
		return false
	case b.state == BreakerOpen:
		b.enter(BreakerHalfOpen)
	case now >= b.until:
		b.probes = 0
	}
	return b.hasProbe(r)
}

func (b *breaker) hasProbe(r *Rules) bool { return b.probes+b.passed < r.BreakerProbes }

func (b *breaker) start(r *Rules, a Attempt, timeout time.Duration) (Attempt, time.Duration) {
	a.generation = b.generation
	if b.state == BreakerHalfOpen && b.hasProbe(r) {
		b.probes++
		b.until = Later(a.Started, r.BreakerOpen)
		a.flags |= probe
	}
	if b.slowAfter > 0 && b.state != BreakerOpen {
		if b.slow == nil {
			b.slow = &overdue{oldest: tenthOf(a.Started, b.slowAfter)}
		}
		if b.slow.add(a.Started, b.slowAfter) {
			a.flags |= watched
		}
	}
	return a, timeout
}

func (b *breaker) record(r *Rules, a Attempt, h Health, now time.Duration, random uint64) {
	if a.generation != b.generation {
		return
	}
	if a.flags&probe != 0 {
		b.probes = max(0, b.probes-1)
	}
	counted := a.flags&watched != 0 && !b.slow.remove(a.Started, b.slowAfter)
	switch {
	case counted || b.state == BreakerOpen || h == Unknown:
	case h != Healthy || b.slowAfter > 0 && now-a.Started > b.slowAfter:
		b.fail(r, 1, now, random)
	case b.state == BreakerClosed:
		b.recent.advance(r.BreakerWindow, now)
		b.recent.record(true)
	default:
		if b.passed++; b.passed >= r.BreakerProbes {
			b.enter(BreakerClosed)
		}
	}
}

// countSlow fails the attempts that have passed the limit, since they may never end.
func (b *breaker) countSlow(r *Rules, now time.Duration, random uint64) {
	if b.slow == nil {
		return
	}
	if attempts := b.slow.take(now, b.slowAfter); attempts > 0 {
		b.fail(r, attempts, now, random)
	}
}

func (b *breaker) fail(r *Rules, attempts uint64, now time.Duration, random uint64) {
	b.recent.advance(r.BreakerWindow, now)
	b.recent.add(0, attempts)
	total := b.recent.total()
	if b.state == BreakerHalfOpen || total >= uint64(r.BreakerVolume) && float64(b.recent.sum.bad) >= r.Breaker*float64(total)-slack {
		b.open(r, now, random)
	}
}

// narrow lets successes be counted until the window's present bucket ends.
func (b *breaker) narrow(s Shortcut) Shortcut {
	return Shortcut{Open: s.Open && b.state == BreakerClosed, Generation: b.generation, Until: min(s.Until, b.recent.bucketEnd)}
}

func (b *breaker) credit(successes uint64) {
	if b.state == BreakerClosed {
		b.recent.add(successes, 0)
	}
}

func (b *breaker) retune(r *Rules, wasOn bool, _ time.Duration) {
	if !wasOn {
		b.enter(BreakerClosed)
	}
	if b.slowAfter != r.BreakerSlow { // the attempts in flight were watched for another limit, so they become late
		b.slowAfter, b.slow, b.probes, b.generation = r.BreakerSlow, nil, 0, b.generation+1
	}
}

func (b *breaker) position(*Rules) uint8 { return uint8(b.state) }

func (b *breaker) describe(_ *Rules, _ time.Duration, s State) State {
	s.Breaker = b.state
	return s
}
