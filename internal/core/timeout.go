package core

import (
	"cmp"
	"time"
)

const (
	defaultLowestTimeout  = 200 * time.Millisecond // Linux's floor for TCP
	defaultHighestTimeout = time.Minute
)

func prepareTimeout(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("timeout", s.Timeout, AdaptiveTimeout),
		checkNumber("timeout.min", s.TimeoutMin),
		checkNumber("timeout.max", s.TimeoutMax),
	)
	switch {
	case err != nil:
		return err
	case s.TimeoutMax != 0 && s.TimeoutMax < s.TimeoutMin:
		return invalid("timeout.max", "timeout.max=%v is below timeout.min=%v", s.TimeoutMax, s.TimeoutMin)
	case s.Timeout == AdaptiveTimeout:
		s.TimeoutMin, s.TimeoutMax = TimeoutBounds(s.TimeoutMin, s.TimeoutMax)
	case s.TimeoutMin != 0 || s.TimeoutMax != 0:
		return invalid("timeout", "timeout.min and timeout.max need timeout=adaptive")
	}
	return nil
}

// TimeoutBounds fills in the unset bounds of an adaptive timeout. Each default makes room for the other bound.
func TimeoutBounds(lowest, highest time.Duration) (time.Duration, time.Duration) {
	lowest = cmp.Or(lowest, min(defaultLowestTimeout, cmp.Or(highest, Never)))
	highest = cmp.Or(highest, max(defaultHighestTimeout, lowest))
	return lowest, highest
}

// adaptiveTimeout sets each attempt's time limit from the round trips so far. It ends no call.
type adaptiveTimeout struct {
	timer RoundTrip
}

// current is the limit for an attempt that starts now.
func (t *adaptiveTimeout) current(r *Rules) time.Duration {
	return t.timer.Timeout(r.TimeoutMin, r.TimeoutMax)
}

func (t *adaptiveTimeout) record(r *Rules, a Attempt, h Health, now time.Duration) {
	switch h {
	case Silent:
		t.timer.Expired(now-a.Started, r.TimeoutMin, r.TimeoutMax)
	case Healthy:
		t.timer.Observe(now-a.Started, a.Number())
	}
}
