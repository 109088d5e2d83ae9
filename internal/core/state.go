package core

import "time"

// State has the fields of ebb.State, which documents them.
type State struct {
	Tokens      float64
	TimeoutDebt float64
	BudgetSpent bool
	Retrying    int
	Breaker     BreakerState
	Throttled   float64
	Timeout     time.Duration
	Hedge       time.Duration
	HeldFor     time.Duration
	Pace        float64
}

// State is the guards as a call would find them now. It changes nothing.
func (g *Guards) State(r *Rules, now time.Duration) State {
	s := State{Timeout: r.Timeout}
	for i := range definitions {
		if gauge := g.gauge(r, i); gauge != nil {
			s = gauge.describe(r, now, s)
		}
	}
	return s
}

// Most guards have two positions. Under steady trouble they cross between them
// many times a second, so they are announced clear only after a calm.
var clearOrLimiting = []string{"clear", "limiting"}

const calm = 10 * time.Second

func limitingIf(limiting bool) uint8 {
	if limiting {
		return 1
	}
	return 0
}

type positions [guardKinds]uint8

func (g *Guards) positions(r *Rules) (p positions) {
	for i := range definitions {
		if gauge := g.gauge(r, i); gauge != nil {
			p[i] = gauge.position(r)
		}
	}
	return p
}

// Announced is where an observer was last told that the guards stand.
type Announced struct {
	told positions
	busy [guardKinds]time.Duration // when each was last seen away from rest
}

// Change is a guard's move to a new position.
type Change struct {
	Guard    Reason // with which it stops calls
	Position string
}

// Quiet reports that every guard is at rest and was said to be, so that Update, and the clock, can be skipped.
func (a *Announced) Quiet(r *Rules, g *Guards) bool {
	return a.told == positions{} && g.positions(r) == positions{}
}

// Update lists the changes that are now to be announced.
func (a *Announced) Update(r *Rules, g *Guards, now time.Duration) []Change {
	var changes []Change
	for i, position := range g.positions(r) {
		d := definitions[i]
		if position != 0 {
			a.busy[i] = now
		}
		if position != a.told[i] && (position != 0 || now-a.busy[i] >= d.calm) {
			a.told[i] = position
			changes = append(changes, Change{d.reason, d.positions[position]})
		}
	}
	return changes
}
