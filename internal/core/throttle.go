package core

import (
	"cmp"
	"time"
)

const (
	defaultThrottleWindow = 5 * time.Second
	defaultThrottleVolume = 10
)

func prepareThrottle(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("throttle", s.Throttle),
		checkNumber("throttle.window", s.ThrottleWindow),
		checkNumber("throttle.volume", s.ThrottleVolume),
	)
	switch {
	case err != nil:
		return err
	case s.Throttle == 0 && s.ThrottleWindow != 0:
		return invalid("throttle", "throttle.window needs a throttle; add throttle=2")
	case s.Throttle == 0 && s.ThrottleVolume != 0:
		return invalid("throttle", "throttle.volume needs a throttle; add throttle=2")
	case s.Throttle == 0:
		return nil
	case s.Throttle < 1:
		return invalid("throttle",
			"throttle=%v would refuse calls to a healthy service; use 1 or more, such as 2", s.Throttle)
	}
	s.ThrottleWindow = cmp.Or(s.ThrottleWindow, defaultThrottleWindow)
	s.ThrottleVolume = cmp.Or(s.ThrottleVolume, defaultThrottleVolume)
	return nil
}

// throttle refuses attempts at random, so that about Rules.Throttle are sent for each that succeeds. It is the
// client-side throttle of Google's Site Reliability Engineering, "Handling Overload".
//
// An attempt is counted once its outcome is known, so that a burst that is merely in flight does not look refused.
type throttle struct {
	recent window
}

// admit reports whether an attempt may start. Its own refusals count as requests, as the formula requires.
func (t *throttle) admit(r *Rules, now time.Duration, random uint64) bool {
	t.recent.advance(r.ThrottleWindow, now)
	if unit(random) >= t.share(r) {
		return true
	}
	t.recent.record(false)
	return false
}

func (t *throttle) record(r *Rules, h Health, now time.Duration) {
	if h != Unknown {
		t.recent.advance(r.ThrottleWindow, now)
		t.recent.record(h == Healthy)
	}
}

// share is the share of attempts to refuse: max(0, (requests − K·accepts) / (requests + 1)).
// Each refusal raises it, so it stays at 0 until there are enough requests to trust.
func (t *throttle) share(r *Rules) float64 {
	if t.recent.total() < uint64(r.ThrottleVolume) {
		return 0
	}
	requests, accepts := float64(t.recent.total()), float64(t.recent.sum.good)
	return max(0, (requests-r.Throttle*accepts)/(requests+1))
}

// shareAt is the share that an attempt would meet now. It changes nothing.
func (t *throttle) shareAt(r *Rules, now time.Duration) float64 {
	aged := *t
	aged.recent.advance(r.ThrottleWindow, now)
	return aged.share(r)
}
