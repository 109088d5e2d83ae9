package core

import (
	"fmt"
	"time"
)

// limits are the two guards that a fleet can share: the retry budget and the send rate. A client on its own has
// the local form, *localLimits. A fleet's client has the shared form, *member, which asks the fleet's store.
//
// The methods take a Call by value, and return it changed. A pointer that passed through an interface would move
// every driver's Call to the heap.
type limits interface {
	// takeTurn gets the call a turn at the send rate. If the call must wait, it is asked again afterwards.
	takeTurn(r *Rules, c Call, q request) (Call, Decision)
	// admitHedge takes a token and a turn, and reports false unless both can be spared at once.
	admitHedge(r *Rules, now time.Duration) bool
	// refusal explains why the budget has just ended a call.
	refusal(r *Rules, c Call, now time.Duration) fmt.Stringer
}

// limits returns the form that is in use.
func (g *Guards) limits() limits {
	if g.member != nil {
		return g.member
	}
	return &g.local
}

// planWithBudget reports whether a call whose attempt has just failed may go on to wait for its retry.
// It and admitRetry are not in the interface, since copying the Call would take a sixth of the time of every retry.
func (g *Guards) planWithBudget(r *Rules, c *Call, now time.Duration) bool {
	if g.member == nil {
		return g.local.budget.plan(r, c)
	}
	return g.member.planRetry(r, c, now)
}

// admitRetry decides a retry that is due, but that the budget has yet to grant.
func (g *Guards) admitRetry(r *Rules, c *Call, q request) Decision {
	if g.member == nil {
		return g.local.budget.admit(r, c, q)
	}
	return g.member.admitRetry(r, c, q)
}

// localLimits are a client's own retry budget and send rate.
type localLimits struct {
	budget budget
	rate   *sendRate // nil until some rules have a fixed rate
}

func (l *localLimits) takeTurn(r *Rules, c Call, q request) (Call, Decision) {
	if c.awaitsTurn || !r.FixedRate() {
		c.awaitsTurn = false
		return c, Decision{}
	}
	d := l.rate.reserve(q.now, q.room)
	c.awaitsTurn = d.Reason == 0 && d.Wait > 0
	return c, d
}

func (l *localLimits) admitHedge(r *Rules, now time.Duration) bool {
	if !l.budget.allowsHedge(r) {
		return false
	}
	if r.FixedRate() && !l.rate.reserve(now, 0).Admitted() {
		return false
	}
	l.budget.payForHedge(r, 1)
	return true
}

func (l *localLimits) refusal(r *Rules, c Call, now time.Duration) fmt.Stringer {
	return l.budget.refusal(r, &c, now)
}

func (l *localLimits) retune(old, r *Rules, now time.Duration) {
	l.budget.retune(old, r)
	if r.FixedRate() {
		l.rate.retune(r, now)
	}
}
