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

// Shortcut holds until the guards are next called or, without optional guards, until Watchful changes.
func (g *Guards) Shortcut(r *Rules) Shortcut {
	if r.NeedsEveryAttempt() || g.Watchful() {
		return Shortcut{}
	}
	s := Shortcut{Open: true, Until: Never}
	for set := r.optional; set != 0; set = set.rest() {
		s = g.guard(r, set.first()).narrow(s)
	}
	return s
}

// Watchful reports whether, for now, every attempt must go to Admit: while a server's rate
// limit has the calls in a line, or a member of a fleet is out of touch with its store.
func (g *Guards) Watchful() bool { return g.pacing || g.shared && g.fleet().standing != member }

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
