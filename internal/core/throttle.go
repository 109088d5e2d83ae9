package core

import (
	"cmp"
	"time"
)

var throttleDefinition = definition{
	reason:    StopThrottle,
	ending:    ending{"throttle", "the adaptive throttle refused it (raise throttle, or set throttle=off)"},
	prepare:   prepareThrottle,
	needs:     func(s *Settings) (needs, bool) { return needsEveryAttempt | holdsFirstAttempts, s.Throttle > 0 },
	positions: clearOrLimiting,
	calm:      calm,
	build:     func(*Rules) guard { return new(throttle) },
}

func prepareThrottle(s *Settings) *InvalidError {
	err := cmp.Or(checkNumber("throttle", s.Throttle), checkNumber("throttle.window", s.ThrottleWindow),
		checkNumber("throttle.volume", s.ThrottleVolume),
		checkDetails("throttle", s.Throttle != 0, s.ThrottleWindow != 0, "throttle.window needs a throttle; add throttle=2"),
		checkDetails("throttle", s.Throttle != 0, s.ThrottleVolume != 0, "throttle.volume needs a throttle; add throttle=2"))
	switch {
	case err != nil || s.Throttle == 0:
		return err
	case s.Throttle < 1:
		return invalid("throttle", "throttle=%v would refuse calls to a healthy service; use 1 or more, such as 2", s.Throttle)
	}
	s.ThrottleWindow = cmp.Or(s.ThrottleWindow, 5*time.Second)
	s.ThrottleVolume = cmp.Or(s.ThrottleVolume, 10)
	return nil
}

// throttle is the client-side throttle of Google's Site Reliability Engineering,
// "Handling Overload". A request is counted once its fate is known, so that a
// burst that is merely in flight does not look like a burst refused.
type throttle struct {
	passive
	recent window
}

// share is max(0, (requests − K·accepts) / (requests + 1)). Each refusal raises
// it, so a few failures must not be enough to start that.
func (t *throttle) share(r *Rules) float64 {
	if t.recent.total() < uint64(r.ThrottleVolume) {
		return 0
	}
	requests, accepts := float64(t.recent.total()), float64(t.recent.sum.good)
	return max(0, (requests-r.Throttle*accepts)/(requests+1))
}

// screen counts its own refusals as requests, as the formula requires.
func (t *throttle) screen(r *Rules, q request) Decision {
	if q.exempt || q.hadTurn {
		return Decision{}
	}
	t.recent.advance(r.ThrottleWindow, q.now)
	if unit(q.random) >= t.share(r) {
		return Decision{}
	}
	t.recent.record(false)
	return q.refuse(StopThrottle)
}

func (t *throttle) record(r *Rules, _ Attempt, h Health, now time.Duration, _ uint64) {
	if h != Unknown {
		t.recent.advance(r.ThrottleWindow, now)
		t.recent.record(h == Healthy)
	}
}

func (t *throttle) position(r *Rules) uint8 { return limitingIf(t.share(r) > 0) }

func (t *throttle) describe(r *Rules, now time.Duration, s State) State {
	aged := *t
	aged.recent.advance(r.ThrottleWindow, now)
	s.Throttled = aged.share(r)
	return s
}
