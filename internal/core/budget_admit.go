package core

import "time"

const (
	// quickTrial is how long the reserve goes on being spent although its retries fail, if they do so quickly.
	// Such retries cost the server little, and a few bad messages in a row can take this long.
	quickTrial = 3 * time.Second
	// longestDelay is the most that the budget adds to a call, while that waits to hear how others' retries fare.
	longestDelay = time.Second
	// sparedRoom has it wait for at most a tenth of the time to its deadline, since the retry may need the rest.
	sparedRoom = 10
	// askingGap is how soon such a call asks again.
	askingGap = 100 * time.Millisecond
)

// retryClaim is what the budget knows of one call.
type retryClaim struct {
	history *history // nil if the call has no route, or has not failed

	failure failure       // of its last attempt
	waited  time.Duration // in all, to hear of others' retries
	skipped int32         // attempts that it did not make, but that count against Rules.Attempts
	seen    uint32        // budget.granted, when it began its present wait
	place   uint16        // in the streak that it joined, from 1, or 0 if it has joined none

	wasUsual        bool // it has had a retry by the first rule
	recallsOverload bool // its last failure did; see history.recallsOverload
	gaveUpAttempt   bool // it has paid an attempt for a wait beyond longestDelay

	needsOwn   bool // its next attempt has yet to be granted by the client's own budget
	needsFleet bool // or by the fleet's
	hasFleets  bool // the fleet has granted it
}

// isPending reports whether the call must ask before its retry may start.
func (c *retryClaim) isPending() bool { return c.needsOwn || c.needsFleet }

// budgetMarks are what the budget notes of an attempt.
type budgetMarks struct {
	isTimed   bool // every driver knows when it started; one that takes a Shortcut reads no clock
	fromFleet bool // it is one of the fleet's retries
	isHedge   bool
	account   Account // of the fleet's retries
}

// took is how long the attempt has taken, or 0 if it is not timed.
func (a *Attempt) took(now time.Duration) time.Duration {
	if !a.budget.isTimed {
		return 0
	}
	return now - a.Started
}

// plan is for a call that has just failed in a way that the budget charges. It reports whether the call may go on to
// wait for its retry. A standard budget then decides when that is due, since much can change meanwhile.
func (b *budget) plan(r *Rules, c *Call) bool {
	if r.BudgetKind == PlainBudget {
		granted := b.takeToken() || c.first
		b.spent = b.spent || !granted
		return granted
	}
	if b.remembersOverload(r, c) {
		b.noteRefusal(c)
		return false
	}
	c.retry.needsOwn, c.retry.seen = true, b.granted
	return true
}

// remembersOverload is the third rule. A call with more attempts than the overload had calls would have outlasted it.
func (b *budget) remembersOverload(r *Rules, c *Call) bool {
	return c.retry.recallsOverload && !c.first && b.historyOf(c).owed >= float64(r.Attempts)
}

// admit decides a retry that is due. The retry starts, or waits to hear of others, or is skipped.
func (b *budget) admit(r *Rules, c *Call, q request) Decision {
	h := b.historyOf(c)
	b.age(r, h, q.now)
	if h.streak.followsLapse && h.streak.calls == 0 {
		b.addCall(c, h, q.now) // It has outlasted its streak, and begins the next.
	}
	if !b.grantUsual(c, h) && !b.grantTrial(h, q.now) && !c.first && !b.isLoneCall(r, c, h, q.now) {
		// Retries are out, and none has failed. If they stay silent, the call goes ahead.
		awaitsNews := b.streak.onTrial && !b.streak.retryFailed && !h.streak.retryFailed
		if !awaitsNews {
			b.noteRefusal(c)
			c.retry.seen = b.granted
			return r.skipAttempt(c, q)
		}
		if wait := r.waitForNews(c, q); wait > 0 {
			return Decision{Wait: wait}
		}
	}
	c.retry.needsOwn = false
	b.granted++
	b.streak.onTrial = b.streak.calls > 0
	return Decision{}
}

// grantUsual is the first rule. When the whole host is down, its routes together get no more than one may.
func (b *budget) grantUsual(c *Call, h *history) bool {
	if !h.streakIsUsual() {
		return false
	}
	if !c.retry.wasUsual && b.streak.calls > 0 {
		if b.usualCalls == longestUsual {
			return false
		}
		b.usualCalls++
	}
	c.retry.wasUsual = true
	return true
}

// grantTrial is the second rule. One call is no outage, however often it fails.
func (b *budget) grantTrial(h *history, now time.Duration) bool {
	trialIsOver := h.streak.retryFailed && (h.streak.isSlow || now-h.streak.began >= quickTrial)
	isOutage := trialIsOver && b.failedInARow(h) > 1
	return !isOutage && b.takeToken()
}

// isLoneCall reports whether no other call has retried in this one's place, so that it has to find out for itself.
// That ends once nearly as many calls have failed as it has attempts. A slow failure is costly to repeat, so only a
// call that is retrying already may. A call that never gives up always may, or it might never try again.
func (b *budget) isLoneCall(r *Rules, c *Call, h *history, now time.Duration) bool {
	switch {
	case c.retry.seen != b.granted:
		return false
	case r.Attempts == Unlimited:
		return true
	case r.reserve() == 0, h.streak.isSlow && c.attempts == 1:
		return false
	}
	failed := b.failedInARow(h)
	// New calls show when an outage ends. If none come, as when a whole pool of workers waits, its first calls must.
	if now-max(h.streak.latest, b.streak.latest) >= Later(c.retry.failure.took, longestDelay) {
		failed = min(failed, int(c.retry.place))
	}
	return failed < r.Attempts-1
}

func (b *budget) takeToken() bool {
	if b.tokens < 1-slack {
		return false
	}
	b.tokens--
	return true
}

func (b *budget) noteRefusal(c *Call) {
	h := b.historyOf(c)
	h.refused = h.inTrouble()
	b.spent = b.spent || h.refused
}

// skipAttempt has a call go on with its schedule as if the attempt had failed. So it ends no later than it would have,
// and has its remaining retries if the outage ends first.
func (r *Rules) skipAttempt(c *Call, q request) Decision {
	c.skipAttempt()
	if c.counted() >= r.Attempts {
		return Decision{Reason: StopBudget}
	}
	wait := c.drawWait(r, c.counted(), q.random)
	if wait == 0 || wait > q.room {
		return r.refuse(StopBudget, 0, q)
	}
	return Decision{Wait: wait}
}

// waitForNews returns how long a call should wait to hear of others' retries, or 0 if it has waited enough.
// Those take about as long as its own attempt did. It may wait that much longer if it has an attempt to give up for it.
func (r *Rules) waitForNews(c *Call, q request) time.Duration {
	claim := &c.retry
	patience := longestDelay
	if claim.gaveUpAttempt || c.counted()+1 < r.Attempts {
		patience = Later(patience, claim.failure.took)
	}
	patience = min(patience, q.room/sparedRoom)
	wait := min(max(askingGap, claim.waited/4), patience-claim.waited)
	if wait <= 0 {
		return 0
	}
	claim.waited += wait
	if claim.waited > longestDelay && !claim.gaveUpAttempt {
		claim.gaveUpAttempt = true
		c.skipAttempt()
	}
	return wait
}

// allowsHedge reports whether a hedge may add to the load. It may not in an outage of the whole host, or while a
// route is making up for an overload. A route that only ever fails says nothing of the others' queues.
func (b *budget) allowsHedge(r *Rules) bool {
	return r.Budget == NoBudget || b.tokens >= 1-slack && !b.recovering && !b.streak.retryFailed
}

// payForHedge makes hedges and retries draw on the same tokens. A hedge that wins pays -1.
func (b *budget) payForHedge(r *Rules, tokens float64) {
	if r.Budget != NoBudget {
		b.tokens -= tokens
	}
}
