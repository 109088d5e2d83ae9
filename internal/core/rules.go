package core

import (
	"cmp"
	"time"
)

const (
	defaultBase     = 250 * time.Millisecond
	defaultCap      = 20 * time.Second
	defaultFactor   = 2
	defaultAttempts = 3
)

// Rules are valid Settings with every default filled in. The details of a guard that is off stay zero.
type Rules struct {
	Settings

	// These follow from the Settings. They are worked out once, since every attempt reads them.
	optional     bool // some optional guard is on
	everyAttempt bool // some guard must see even the attempts that succeed at once
}

// preparations each check one group of settings, and fill in its defaults.
var preparations = []func(*Settings) *InvalidError{
	prepareSchedule,
	prepareBudget,
	prepareInflight,
	prepareBreaker,
	prepareThrottle,
	prepareRate,
	prepareTimeout,
	prepareHedge,
}

// Compile checks a policy, which is an ebb.Policy or Settings, and fills in its defaults.
// The error is an *InvalidError.
func Compile[P ~fields[C, K], C, K ~uint8](policy P) (*Rules, error) {
	s := Convert[Settings](policy)
	for _, prepare := range preparations {
		if err := prepare(&s); err != nil {
			return nil, err
		}
	}
	return newRules(s), nil
}

// newRules takes settings that have been prepared.
func newRules(s Settings) *Rules {
	// The budget and a plain breaker can be told of successes in bulk, afterwards. The others cannot.
	everyAttempt := s.HasRate() ||
		s.Throttle > 0 ||
		s.BreakerSlow > 0 ||
		s.InflightShare > 0 ||
		s.Timeout == AdaptiveTimeout ||
		s.Hedges()
	return &Rules{Settings: s, everyAttempt: everyAttempt, optional: everyAttempt || s.Breaker > 0}
}

// prepareSchedule is for the settings that say how long to wait, and how often to try.
func prepareSchedule(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("base", s.Base),
		checkNumber("factor", s.Factor),
		checkNumber("cap", s.Cap, Never),
		checkNumber("jitter", s.Jitter, NoJitter, Decorrelated),
		checkNumber("attempts", s.Attempts, Unlimited),
		checkNumber("within", s.Within),
	)
	switch {
	case err != nil:
		return err
	case int(s.Curve) >= len(CurveNames):
		return invalid("curve", "curve %d does not exist", s.Curve)
	case s.Cap != 0 && s.Cap < s.Base:
		return invalid("cap", "cap=%v is below base=%v; raise the cap or leave it out", s.Cap, s.Base)
	case s.Curve == Exponential && s.Factor != 0 && s.Factor < 1:
		return invalid("factor", "factor=%v would shrink the waits; an exponential curve needs 1 or more", s.Factor)
	case s.Jitter > 1 && s.Jitter != Decorrelated:
		return invalid("jitter", "jitter is %.10g%%, and must be from 0%% to 100%%", s.Jitter*100)
	}
	// The base and the cap each make room for the other, if only one was set.
	s.Base = cmp.Or(s.Base, min(defaultBase, cmp.Or(s.Cap, Never)))
	s.Cap = cmp.Or(s.Cap, max(defaultCap, s.Base))
	s.Factor = cmp.Or(s.Factor, defaultFactor)
	s.Jitter = cmp.Or(s.Jitter, 1)
	s.Attempts = cmp.Or(s.Attempts, defaultAttempts)
	return nil
}

// WithSchedule returns r's guards with the waits, attempts, hedge and time limits of other.
// The result can drive the Guards that were made for r.
func (r *Rules) WithSchedule(other *Rules) *Rules {
	s := r.Settings
	s.Curve, s.Base, s.Factor = other.Curve, other.Base, other.Factor
	s.Cap, s.Jitter = other.Cap, other.Jitter
	s.Attempts, s.Within = other.Attempts, other.Within
	s.Timeout, s.TimeoutMin, s.TimeoutMax = other.Timeout, other.TimeoutMin, other.TimeoutMax
	s.Hedge, s.HedgePercentile, s.HedgeBudget = other.Hedge, other.HedgePercentile, other.HedgeBudget
	return newRules(s)
}

// NeedsEveryAttempt reports whether even a first attempt that succeeds must go through Admit and Next,
// and so cannot take a Shortcut.
func (r *Rules) NeedsEveryAttempt() bool { return r.everyAttempt }

// HoldsFirstAttempts reports whether Admit can delay or refuse a first attempt.
func (r *Rules) HoldsFirstAttempts() bool { return r.Breaker > 0 || r.Throttle > 0 || r.HasRate() }

// HasOptionalGuards reports whether each client has more than a budget and a count of its retrying calls,
// and so takes far more memory.
func (r *Rules) HasOptionalGuards() bool { return r.optional }

// ForOneCall returns rules without the guards that may not end the first call on fresh guards. They decide that call
// just as r does, unless it is hedged, needs an adaptive timeout's length, or meets a rate limit.
// If no optional guard is left, any number of such calls can share one Guards.
func (r *Rules) ForOneCall() *Rules {
	bare := Rules{Settings: Settings{Budget: NoBudget}}
	s := bare.WithSchedule(r).Settings
	if r.FixedRate() {
		s.Rate, s.RateBurst = r.Rate, r.RateBurst
	}
	if s.Timeout == AdaptiveTimeout {
		s.Timeout = 0
	}
	s.Hedge, s.HedgePercentile = 0, 0
	return newRules(s)
}

// Lockstep reports whether chance decides nothing but the length of each wait, which is Wait(attempts, 0, random).
// That is for the first call on fresh guards, with no deadline and no Outcome.After. A simulator can then play such
// calls as one, for as long as their outcomes come at the same times.
func (r *Rules) Lockstep() bool {
	return r.Within == 0 && r.Jitter != Decorrelated && !r.HasOptionalGuards()
}
