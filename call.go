package ebb

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/route"
)

// Call is one call in progress, for a transport or other adapter that cannot put
// its attempt in one function. Most programs want [Retrier.Do], which is this loop:
//
//	call := r.Begin(ctx)
//	defer call.Close()
//	for call.Next() {
//		err := send(call.Context(), call.Timeout())
//		call.Report(ebb.Result{Err: err})
//	}
//	return call.Err()
//
// Next and Report must take turns. If they do not, the call ends with an error that says so.
// A Call is for one goroutine at a time, and must not be copied.
type Call struct {
	_ noCopy

	ctx     context.Context
	retrier *Retrier
	client  *client
	rules   *core.Rules
	stage   stage

	progress  core.Call
	attempt   core.Attempt // the present one
	shortcut  shortcut     // that the present attempt took, if any
	decision  core.Decision
	decidedAt time.Duration

	// These describe the last attempt. Once the call has ended, err is its ending.
	err      error
	class    Class
	finality finality

	evidence  fmt.Stringer // what a guard had seen when it ended the call
	hedged    *hedged      // set while the present attempt has a hedge
	storeWait storeWait

	// These are kept from one retry to the next, to save allocations.
	timer    *time.Timer
	contexts []attemptContext
}

// noCopy has the methods by which go vet knows a value that must not be copied.
type noCopy struct{}

func (*noCopy) Lock()   {}
func (*noCopy) Unlock() {}

// A stage is which of Next and Report a Call expects.
type stage uint8

const (
	waiting    stage = iota // for Next
	attempting              // and so waiting for Report
	ended
)

var (
	errNoReport  = errors.New("ebb: Call.Next was called again before Call.Report; report the result of each attempt")
	errNoAttempt = errors.New("ebb: Call.Report was called with no attempt under way; call Call.Next before each")
)

// Result is how an attempt went.
type Result struct {
	// Err is nil for a success.
	Err error
	// Class, if set, is used in place of the Retrier's own classification of Err.
	Class Class
	// After is the least wait before a retry, as with the function After.
	After time.Duration
	// Final forbids a retry. Unlike ClassPermanent, the failure still counts against the dependency.
	Final bool
	// Answered says that a permanent error is the dependency's own healthy answer, as
	// a 404 is. The guards then count it as a success, where they would have ignored it.
	Answered bool
	// Provisional says that a first attempt's failure may be its own hedge's doing, as is the
	// "not found" of a delete. [Race] then waits for the hedge, which wins if it succeeds.
	Provisional bool

	expired    bool // the policy's own timeout ran out
	reconnects bool // the attempt is Reconnect's, whose function is run again even after a success
}

// Begin starts a call.
func (r *Retrier) Begin(ctx context.Context) (c Call) {
	c.begin(ctx, r, r.load())
	return
}

// BeginWith starts a call with the waits, attempts, hedge and time limits of another
// policy. The guards are still the Retrier's; that policy's own are ignored.
func (r *Retrier) BeginWith(ctx context.Context, policy Policy) (c Call) {
	f := r.load()
	mixed := inForce{client: f.client}
	schedule, err := policy.compile()
	mixed.err = cmp.Or(f.err, err)
	if mixed.err == nil {
		mixed.rules = f.rules.WithSchedule(schedule)
	}
	c.begin(ctx, r, &mixed)
	return
}

// begin fills in a zero Call, which is too large to copy for nothing. Under an invalid policy it has ended already.
func (c *Call) begin(ctx context.Context, r *Retrier, f *inForce) {
	c.ctx, c.retrier = ctx, r
	c.client, c.rules = f.client, f.rules
	if f.err != nil {
		c.stage, c.err = ended, f.err
	}
}

// Attempt is the number of the present attempt, starting at 1.
func (c *Call) Attempt() int { return c.progress.Attempts() }

// Timeout is the policy's limit for the present attempt, or 0 for none. The
// caller enforces it, and reports its expiry as [ClassTimeout].
func (c *Call) Timeout() time.Duration { return c.decision.Timeout }

// Report takes the result of the present attempt, and returns whether a retry is
// planned. It does not wait, so the caller can release what the attempt held first.
func (c *Call) Report(result Result) (retry bool) { return c.report(&result, nil, false) }

// ReportRoute is Report for a dependency that has several kinds of request, whose failures the retry budget then
// judges apart. It calls find only for a failure, or while some route has failed and not succeeded since.
func (c *Call) ReportRoute(result Result, find func() Route) (retry bool) {
	if c.stage != attempting || result.Err == nil && !c.client.needsRoute.Load() {
		return c.report(&result, nil, false)
	}
	found := find().internal()
	return c.report(&result, &found, false)
}

// report is Report, with the route if that is known. If the caller is ready to make a retry at once, one that needs no
// wait is admitted here too, which saves taking the lock and reading the clock again.
func (c *Call) report(result *Result, of *route.Route, ready bool) (retry bool) {
	if c.stage != attempting {
		c.endIfMisused(errNoAttempt)
		return false
	}
	c.err = result.Err
	if result.Err == nil && c.shortcut != noShortcut && c.client.countSuccess(c.shortcut) {
		c.stage = ended
		return false
	}

	deadline, now := c.deadline(), c.client.now()
	// A timer set to the same deadline, as http.Client's is, can fire before the context's own.
	result.expired = result.expired || now >= deadline
	outcome := c.judge(result)
	observed := c.retrier.Observer != nil
	// An observer must hear of this attempt first, and a rate or a store needs the time read under the lock.
	mayAdmit := ready && !observed && !c.rules.HasOptionalGuards() && c.client.store == nil
	random := rand.Uint64()

	c.decidedAt, c.stage = now, waiting
	c.client.lock()
	if of != nil {
		c.client.guards.SetRoute(c.rules, &c.progress, *of, outcome)
	}
	c.decision = c.client.guards.Next(c.rules, &c.progress, c.attempt, outcome, now, deadline, random)
	if mayAdmit && c.decision.Reason == 0 && c.decision.Wait == 0 {
		c.admit(deadline, random)
	}
	news := c.unlock()

	if observed {
		c.observe(Event{Kind: EventAttempt, Class: c.class, Err: c.err, Duration: now - c.attempt.Started})
		c.announce(news)
	}
	if c.decision.Reason != 0 {
		c.end(Reason(c.decision.Reason))
		return false
	}
	if observed {
		c.observeWait()
	}
	return true
}

// judge notes what the present attempt's result means, and returns that in the form that the guards take.
func (c *Call) judge(result *Result) (outcome core.Outcome) {
	c.class, outcome, c.finality = c.retrier.judge(c.ctx, result)
	if c.hedged != nil {
		c.finality.final = c.finality.final || c.hedged.earlier.Repeat == core.Forbidden
		outcome = outcome.Join(c.hedged.earlier)
		c.hedged = nil
	}
	return outcome
}

// unlock releases the guards after a decision. It first takes from them what the call
// will need: the evidence for its error, and the news for its Observer.
func (c *Call) unlock() (news []Event) {
	if reason := c.decision.Reason; reason != 0 && reason != core.Succeeded && c.stage != ended {
		c.evidence = c.client.guards.Evidence(c.rules, &c.progress, reason, c.decision.Wait, c.decidedAt)
	}
	if c.client.member != nil {
		c.trackStoreWait()
	}
	if c.retrier.Observer != nil {
		news = c.client.takeNews()
	}
	c.client.unlock()
	return news
}

// Err is the ending, once the call has ended: nil, an [*Error], or why the policy
// is invalid. Until then it is the last attempt's error.
func (c *Call) Err() error { return c.err }

// Close ends a call that is being left early, as by a panic, so that it holds
// nothing in the guards. It does nothing if the call has ended.
func (c *Call) Close() {
	if c.stage != ended {
		c.leave()
	}
}

// leave ends a call whose caller has gone, or has run out of time.
func (c *Call) leave() {
	c.abandon()
	if errors.Is(c.ctx.Err(), context.DeadlineExceeded) {
		c.end(ReasonDeadline)
	} else {
		c.end(ReasonCanceled)
	}
}

// endIfMisused ends, for good, a call whose Next and Report are out of turn.
func (c *Call) endIfMisused(err error) {
	if c.stage != ended {
		c.abandon()
		c.err = err
		c.end(ReasonPermanent)
	}
}

// abandon gives back all that the call has taken from the guards.
func (c *Call) abandon() {
	guards := &c.client.guards
	c.client.lock()
	c.decision.Refund(c.client.now())
	if c.stage == attempting {
		guards.Drop(c.rules, c.attempt)
	} else if c.progress.HeldBy() == core.StopQuota {
		c.evidence = guards.Evidence(c.rules, &c.progress, core.StopQuota, c.decision.Wait, c.decidedAt)
	}
	if c.isRacing() {
		guards.Drop(c.rules, c.hedged.hedge)
	}
	guards.Abandon(&c.progress)
	c.stage = ended
	c.announce(c.unlock())
}

// end turns the last attempt's error into the call's, and tells whoever must know.
func (c *Call) end(reason Reason) {
	c.stage = ended
	if reason != ReasonSuccess {
		c.err = &Error{
			Reason:      reason,
			Attempts:    c.Attempt(),
			Err:         c.err,
			contextErrs: c.contextErrs(reason),
			evidence:    c.evidence,
			class:       c.class,
			finality:    c.finality,
		}
		c.tellGates(reason)
	}
	if c.retrier.Observer != nil {
		took := c.client.now() - c.progress.Began
		c.observe(Event{Kind: EventEnd, Reason: reason, Class: c.class, Err: c.err, Duration: took})
	}
}

// contextErrs returns the context's error and its cause, if the context has ended.
func (c *Call) contextErrs(reason Reason) []error {
	if err := c.ctx.Err(); err != nil {
		return []error{err, context.Cause(c.ctx)}
	}
	// The context's own timer can lag its deadline by a moment.
	deadline, ok := c.ctx.Deadline()
	if ok && reason == ReasonDeadline && time.Until(deadline) <= 0 {
		return []error{context.DeadlineExceeded}
	}
	return nil
}
