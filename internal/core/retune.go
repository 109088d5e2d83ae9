package core

import "time"

// Retune fits guards that have served one set of rules to another, and keeps what they have learnt.
// Calls that began under the old rules may go on using them. A guard that was off starts afresh.
func (g *Guards) Retune(old, r *Rules, now time.Duration) {
	g.budget.retune(old, r, now)
	if g.shared && old.Rate != r.Rate {
		g.fleet().turns.forgetBookings()
	}
	for set := r.optional; set != 0; set = set.rest() {
		g.guard(r, set.first()).retune(r, old.optional&(1<<set.first()) != 0, now)
	}
}
