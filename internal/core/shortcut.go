package core

import "time"

// Shortcut lets a driver that shares its guards skip both decisions, and so its
// lock, for calls that succeed at once.
type Shortcut struct {
	// Open means that Admit would let any first attempt start.
	Open bool
	// Generation goes to TakeShortcut. Successes of an earlier one must go to Next.
	Generation uint16
	// Until is how long successes may be counted and handed to Credit.
	Until time.Duration
}

// Shortcut holds until the guards are next called or, without optional guards, for ever.
func (g *Guards) Shortcut(r *Rules) Shortcut {
	if r.NeedsEveryAttempt() || g.pacing {
		return Shortcut{}
	}
	s := Shortcut{Open: true, Until: Never}
	for set := r.optional; set != 0; set = set.rest() {
		s = g.guard(r, set.first()).narrow(s)
	}
	return s
}

// TakeShortcut stands for Admit on a first attempt, under an open Shortcut.
func (c *Call) TakeShortcut(generation uint16) Attempt {
	c.attempts = 1
	return Attempt{number: 1, generation: generation}
}

// Credit stands for Next on first attempts that succeeded under a Shortcut.
func (g *Guards) Credit(r *Rules, successes uint64) {
	if successes == 0 {
		return
	}
	g.used = true
	g.budget.credit(r, successes)
	if g.pacing {
		g.quota().accept(successes, 0)
	}
	for set := r.optional; set != 0; set = set.rest() {
		g.guard(r, set.first()).credit(successes)
	}
}
