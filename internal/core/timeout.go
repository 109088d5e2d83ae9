package core

import (
	"cmp"
	"time"
)

const (
	defaultTimeoutMin = 200 * time.Millisecond //nolint:revive // Min is the minimum, not minutes
	defaultTimeoutMax = time.Minute
)

var timeoutDefinition = definition{
	prepare: prepareTimeout,
	needs:   func(s *Settings) (needs, bool) { return needsEveryAttempt, s.Timeout == AdaptiveTimeout },
	build:   func(*Rules) guard { return new(adaptiveTimeout) },
}

func prepareTimeout(s *Settings) *InvalidError {
	err := cmp.Or(checkNumber("timeout", s.Timeout, AdaptiveTimeout),
		checkNumber("timeout.min", s.TimeoutMin), checkNumber("timeout.max", s.TimeoutMax))
	switch {
	case err != nil:
		return err
	case s.TimeoutMax != 0 && s.TimeoutMax < s.TimeoutMin:
		return invalid("timeout.max", "timeout.max=%v is below timeout.min=%v", s.TimeoutMax, s.TimeoutMin)
	case s.Timeout == AdaptiveTimeout:
		s.TimeoutMin, s.TimeoutMax = TimeoutBounds(s.TimeoutMin, s.TimeoutMax)
	}
	return checkDetails("timeout", s.Timeout == AdaptiveTimeout, s.TimeoutMin != 0 || s.TimeoutMax != 0,
		"timeout.min and timeout.max need timeout=adaptive")
}

// TimeoutBounds fills in the unset bounds of an adaptive timeout.
func TimeoutBounds(lowest, highest time.Duration) (time.Duration, time.Duration) {
	lowest = cmp.Or(lowest, min(defaultTimeoutMin, cmp.Or(highest, Never)))
	return lowest, cmp.Or(highest, max(defaultTimeoutMax, lowest))
}

// adaptiveTimeout stops no call. It sets each attempt's limit from the round trips so far.
type adaptiveTimeout struct {
	passive
	timer RoundTrip
}

func (t *adaptiveTimeout) start(r *Rules, a Attempt, _ time.Duration) (Attempt, time.Duration) {
	return a, t.timer.Timeout(r.TimeoutMin, r.TimeoutMax)
}

func (t *adaptiveTimeout) record(r *Rules, a Attempt, h Health, now time.Duration, _ uint64) {
	switch h {
	case Silent:
		t.timer.Expired(now-a.Started, r.TimeoutMin, r.TimeoutMax)
	case Healthy:
		t.timer.Observe(now-a.Started, a.Number())
	}
}

func (t *adaptiveTimeout) describe(r *Rules, _ time.Duration, s State) State {
	s.Timeout = t.timer.Timeout(r.TimeoutMin, r.TimeoutMax)
	return s
}
