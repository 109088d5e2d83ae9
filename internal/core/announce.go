package core

import "time"

// calm is how long a guard must have had nothing to do before its trouble is taken to be over. Under steady trouble
// a guard starts and stops limiting many times a second, and an observer does not want to hear of each.
const calm = 10 * time.Second

// A position is the coarse state of a guard, whose changes are announced to an observer.
type position uint8

const (
	atRest position = iota
	limiting
	open     // only for the breaker
	halfOpen // only for the breaker
)

func limitingIf(isLimiting bool) position {
	if isLimiting {
		return limiting
	}
	return atRest
}

// name is the word that an observer sees.
func (p position) name(guard Reason) string {
	if p == atRest && guard == StopBreaker {
		return "closed"
	}
	return [...]string{atRest: "clear", limiting: "limiting", open: "open", halfOpen: "half-open"}[p]
}

// positions has a position for each guard, by its Reason.
type positions [Reasons]position

func (g *Guards) positions(r *Rules) (p positions) {
	p[StopBudget] = limitingIf(g.local.budget.spent && r.Budget != NoBudget)
	p[StopInflight] = limitingIf(g.inflight.isFull(r))
	if r.HasRate() {
		p[StopQuota] = limitingIf(g.quota.isPacing())
	}
	if r.Breaker > 0 {
		p[StopBreaker] = g.breaker.position()
	}
	if r.Throttle > 0 {
		p[StopThrottle] = limitingIf(g.throttle.share(r) > 0)
	}
	return p
}

// Announced is where an observer was last told that the guards stand.
type Announced struct {
	told     positions
	lastBusy [Reasons]time.Duration // when each guard was last seen away from rest
}

// Change is a guard's move to a new position.
type Change struct {
	Guard    Reason
	Position string
}

// Quiet reports that every guard is at rest, and that the observer knows it. Update, and the clock, can be skipped.
func (a *Announced) Quiet(r *Rules, g *Guards) bool {
	return a.told == positions{} && g.positions(r) == positions{}
}

// Update returns the changes that are now to be announced.
func (a *Announced) Update(r *Rules, g *Guards, now time.Duration) []Change {
	var changes []Change
	for i, p := range g.positions(r) {
		guard := Reason(i)
		if p != atRest {
			a.lastBusy[guard] = now
		}
		// The breaker and the quota take their own time to come to rest.
		mayFlap := guard != StopBreaker && guard != StopQuota
		tooSoon := p == atRest && mayFlap && now-a.lastBusy[guard] < calm
		if p != a.told[guard] && !tooSoon {
			a.told[guard] = p
			changes = append(changes, Change{Guard: guard, Position: p.name(guard)})
		}
	}
	return changes
}
