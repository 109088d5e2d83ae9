package ebb

import (
	"math/rand/v2"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// hedged is what a Call keeps while its present attempt has a hedge.
type hedged struct {
	hedge        core.Attempt
	bothInFlight bool         // Call.attempt is then the first attempt
	earlier      core.Outcome // of the one that failed first, once one has
}

// MayHedge reports whether [Race] might hedge the present attempt.
// If not, an adapter can save itself the cost of a closure.
func (c *Call) MayHedge() bool { return c.stage == attempting && c.rules.Hedges() && c.Attempt() == 1 }

func (c *Call) isRacing() bool { return c.hedged != nil && c.hedged.bothInFlight }

// hedgeDelay is how long the present attempt may run before it is hedged, or 0 if it is not to be.
func (c *Call) hedgeDelay() time.Duration {
	if !c.MayHedge() {
		return 0
	}
	c.client.lock()
	defer c.client.unlock()
	return c.client.guards.HedgeDelay(c.rules, c.attempt)
}

// admitHedge asks the guards whether a hedge may start now.
func (c *Call) admitHedge() (hedge core.Attempt, timeout time.Duration, admitted bool) {
	if c.ctx.Err() != nil {
		return hedge, 0, false
	}
	deadline := c.deadline()
	c.client.lock()
	hedge, timeout, admitted = c.client.guards.Hedge(c.rules, &c.progress, c.client.now(), deadline, rand.Uint64())
	if admitted {
		c.hedged = &hedged{hedge: hedge, bothInFlight: true}
	}
	c.announce(c.unlock())
	if admitted {
		c.observe(Event{Kind: EventHedge, Duration: hedge.Started - c.attempt.Started})
	}
	return hedge, timeout, admitted
}

// decidesRace reports whether the result of a finished attempt is the one for Report.
// Either way only one attempt is left afterwards, as c.attempt.
func (c *Call) decidesRace(finished core.Attempt, result Result) bool {
	if !c.isRacing() {
		return true
	}
	rival := c.hedged.hedge
	if finished == rival {
		rival = c.attempt
	}
	class, outcome, _ := c.retrier.judge(c.ctx, &result)

	c.client.lock()
	now := c.client.now()
	decides := c.client.guards.Race(c.rules, &c.progress, finished, rival, outcome, now, rand.Uint64())
	c.hedged.bothInFlight = false
	if decides {
		c.attempt = finished
	} else {
		c.attempt, c.hedged.earlier = rival, outcome
	}
	c.announce(c.unlock())

	if !decides {
		c.observe(Event{Kind: EventAttempt, Class: class, Err: result.Err, Duration: now - finished.Started})
	}
	return decides
}
