package core

import "time"

// Shortcut lets a driver skip both decisions, and so its lock, for calls that succeed at once.
// The driver only counts those successes, and hands the count to Credit when it next takes its lock.
type Shortcut struct {
	// Open means that Admit would let any first attempt start.
	Open bool
	// Generation goes to TakeShortcut. A success from an earlier generation must go to Next after all.
	Generation uint32
	// Until is the time after which a success must go to Next too.
	Until time.Duration
}

// Shortcut says whether first attempts may take the shortcut now.
func (g *Guards) Shortcut(r *Rules) Shortcut {
	switch {
	case g.closesShortcut(r):
		return Shortcut{}
	case r.Breaker > 0:
		return g.breaker.shortcut()
	}
	return Shortcut{Open: true, Until: Never}
}

// closesShortcut reports whether some guard must see every attempt for now.
// The budget must while it waits for a success on a route that has failed.
func (g *Guards) closesShortcut(r *Rules) bool {
	return r.everyAttempt || g.NeedsRoute() || g.outOfTouch()
}

// TakeShortcut takes the place of Admit for a first attempt, while the Shortcut is open.
func (c *Call) TakeShortcut(generation uint32) Attempt {
	c.attempts = 1
	return Attempt{number: 1, breaker: breakerMarks{generation: generation}}
}

// Credit takes the place of Next for first attempts that succeeded under a Shortcut.
func (g *Guards) Credit(r *Rules, successes uint64) {
	if successes == 0 {
		return
	}
	g.used = true
	g.local.budget.credit(r, successes)
	if r.Breaker > 0 {
		g.breaker.credit(successes)
	}
}
