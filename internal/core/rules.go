package core

import (
	"cmp"
	"time"
)

const (
	defaultBase = 250 * time.Millisecond
	defaultCap  = 20 * time.Second
)

// Rules are valid Settings with every default filled in. The details of a
// guard that is off stay zero.
type Rules struct {
	Settings

	optional guardSet // the guards that are on, of those that Guards holds only then
	needs    needs    // of all the guards that are on
}

// Compile checks a policy, which is an ebb.Policy or Settings, and fills in its
// defaults. The error is an *InvalidError.
func Compile[P ~fields[C, K], C, K ~uint8](policy P) (*Rules, error) {
	r := &Rules{Settings: Convert[Settings](policy)}
	if err := r.prepareSchedule(); err != nil {
		return nil, err
	}
	for _, d := range definitions {
		if err := d.prepare(&r.Settings); err != nil {
			return nil, err
		}
	}
	r.surveyGuards()
	return r, nil
}

func (s *Settings) prepareSchedule() *InvalidError {
	err := cmp.Or(
		checkNumber("base", s.Base), checkNumber("factor", s.Factor), checkNumber("cap", s.Cap, Never),
		checkNumber("jitter", s.Jitter, NoJitter, Decorrelated), checkNumber("attempts", s.Attempts, Unlimited),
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
	s.Base = cmp.Or(s.Base, min(defaultBase, cmp.Or(s.Cap, Never)))
	s.Cap = cmp.Or(s.Cap, max(defaultCap, s.Base))
	s.Factor = cmp.Or(s.Factor, 2)
	s.Jitter = cmp.Or(s.Jitter, 1)
	s.Attempts = cmp.Or(s.Attempts, 3)
	return nil
}

func (r *Rules) surveyGuards() {
	r.optional, r.needs = 0, 0
	for i, d := range definitions {
		if needs, on := d.needs(&r.Settings); on {
			r.needs |= needs
			if d.build != nil {
				r.optional |= 1 << i
			}
		}
	}
}

// WithSchedule returns r's guards with the waits, attempts, hedge and time limits of
// other. The result can drive the Guards that were made for r.
func (r *Rules) WithSchedule(other *Rules) *Rules {
	mixed := *r
	mixed.Curve, mixed.Base, mixed.Factor = other.Curve, other.Base, other.Factor
	mixed.Cap, mixed.Jitter = other.Cap, other.Jitter
	mixed.Attempts, mixed.Within = other.Attempts, other.Within
	mixed.Timeout, mixed.TimeoutMin, mixed.TimeoutMax = other.Timeout, other.TimeoutMin, other.TimeoutMax
	mixed.Hedge, mixed.HedgePercentile, mixed.HedgeBudget = other.Hedge, other.HedgePercentile, other.HedgeBudget
	mixed.surveyGuards()
	return &mixed
}

// NeedsEveryAttempt reports whether even a first attempt that succeeds must go
// through Admit and Next, and so cannot take a Shortcut.
func (r *Rules) NeedsEveryAttempt() bool { return r.needs&needsEveryAttempt != 0 }

// HoldsFirstAttempts reports whether Admit can hold back a first attempt.
func (r *Rules) HoldsFirstAttempts() bool { return r.needs&holdsFirstAttempts != 0 }

// HasOptionalGuards reports whether each client holds more than a budget and a
// count of calls, and so takes far more memory.
func (r *Rules) HasOptionalGuards() bool { return r.optional != 0 }

// ForOneCall returns rules that decide the first call on fresh guards just as r
// does, but for hedges and an adaptive timeout's length. They lack the guards that may not stop that call.
// With no optional guard left, any number of such calls can share one Guards.
func (r *Rules) ForOneCall() *Rules {
	lone := (&Rules{Settings: Settings{Budget: NoBudget, Rate: r.Rate, RateBurst: r.RateBurst}}).WithSchedule(r)
	if lone.Timeout == AdaptiveTimeout {
		lone.Timeout = 0
	}
	lone.Hedge, lone.HedgePercentile = 0, 0
	lone.surveyGuards()
	return lone
}

// Lockstep reports whether, for the first call on fresh guards, with no deadline
// and no Outcome.After, chance decides nothing but the length of each wait, which
// is Wait(attempts, 0, random). Such calls share one state while their outcomes
// come at the same times.
func (r *Rules) Lockstep() bool {
	return r.Within == 0 && r.Jitter != Decorrelated && !r.HasOptionalGuards()
}
