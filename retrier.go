package ebb

import (
	"context"
	"errors"
	"sync/atomic"
	"time"
)

// Retrier runs calls under one policy, and holds the guards that they share: the
// retry budget, and whichever others the policy turns on. Keep one for each
// dependency, since a Retrier made for each call remembers nothing.
//
// The zero value uses the default policy. A Retrier is safe for concurrent use
// and starts no goroutine, except to hedge or to reach its Store.
// Do not copy it or change its fields after first use.
type Retrier struct {
	// Policy is the one that it starts with. [Retrier.SetPolicy] changes the one in force.
	Policy Policy
	// Name identifies the dependency to the Observer.
	Name string
	// Classify, if set, decides the class of an error that is not marked
	// Permanent. Returning 0 leaves it to the usual rules.
	Classify func(error) Class
	// Observer, if set, is told of attempts, waits, endings and changes in the guards.
	Observer Observer
	// Shared, if set, shares the budget and the rate with every Retrier, in any
	// process, that uses the same store under the same name.
	Shared Store

	inForce atomic.Pointer[inForce]
}

// Do calls fn until it returns nil, or until the policy, a guard or ctx ends the
// call. The error is then an [*Error]. If the policy is invalid, Do returns that
// error and never calls fn.
//
// fn runs on the caller's goroutine, so a timeout works only if fn heeds its
// context. Under [Policy.Timeout] that context ends when fn returns.
//
// Under [Policy.Hedge], fn may run twice at once, on other goroutines, and the run that loses may
// outlive Do. So it must be safe to repeat, and hand back its result through [Get], not a variable.
func (r *Retrier) Do(ctx context.Context, fn func(context.Context) error) error {
	f := r.load()
	if f.hedges() {
		_, err := getHedged(ctx, r, f, func(ctx context.Context) (struct{}, error) { return struct{}{}, fn(ctx) })
		return err
	}
	return r.do(ctx, f, fn)
}

// do is Do with no hedge. Most calls succeed at once, so it makes the first attempt itself if it can. That needs no
// Call, lock or allocation, and no clock unless there is a breaker.
func (r *Retrier) do(ctx context.Context, f *inForce, fn func(context.Context) error) error {
	taken := f.client.presentShortcut()
	if !f.startsBare || taken == noShortcut || ctx.Err() != nil || Attempt(ctx) != 1 {
		return r.runAll(ctx, f, fn)
	}
	err := fn(ctx)
	if err == nil && f.endsBare && f.client.presentShortcut() == taken {
		f.client.successes.Add(1)
		return nil
	}
	if err == nil && f.client.countSuccess(taken) {
		return nil
	}
	return r.runRest(ctx, f, fn, taken, err)
}

// runAll makes every attempt of a call.
func (r *Retrier) runAll(ctx context.Context, f *inForce, fn func(context.Context) error) error {
	var call Call
	call.begin(ctx, r, f)
	return call.run(fn)
}

// runRest takes over a call whose first attempt has been made under a shortcut, and has returned err.
func (r *Retrier) runRest(
	ctx context.Context, f *inForce, fn func(context.Context) error, taken shortcut, err error,
) error {
	var call Call
	call.begin(ctx, r, f)
	call.attempt = taken.take(&call.progress)
	call.stage = attempting
	call.report(&Result{Err: err}, nil, true)
	return call.run(fn)
}

// run makes attempts until the call ends. An attempt may have been admitted already, by report.
func (c *Call) run(fn func(context.Context) error) error {
	defer c.Close()
	for c.stage == attempting || c.stage == waiting && c.Next() {
		var result Result
		result.expired, result.Err = try(c.Context(), c.Timeout(), fn)
		c.report(&result, nil, true)
	}
	return c.Err()
}

// try runs fn once, within the timeout if that is not 0. It reports whether its time ran out.
func try(ctx context.Context, timeout time.Duration, fn func(context.Context) error) (expired bool, err error) {
	if timeout == 0 {
		return false, fn(ctx)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	err = fn(ctx)
	return ctx.Err() != nil, err
}

// Get is [Retrier.Do] for a function that returns a value. With an error it returns the zero value.
//
// Under [Policy.Hedge], a value that loses to another is closed, if it is an [io.Closer]. The context of the run
// that wins goes on until ctx ends, so that a response's body stays readable. To act when it ends, keep that context
// or use [context.AfterFunc]: its Done channel, kept alone, may never be closed.
func Get[T any](ctx context.Context, r *Retrier, fn func(context.Context) (T, error)) (T, error) {
	f := r.load()
	if f.hedges() {
		return getHedged(ctx, r, f, fn)
	}
	var value T
	err := r.do(ctx, f, func(ctx context.Context) error {
		got, err := fn(ctx)
		if err == nil {
			value = got
		}
		return err
	})
	return value, err
}

// ErrNotReady is the last error of a [Retrier.Poll] whose condition never held.
var ErrNotReady = errors.New("the condition does not hold yet")

// Poll waits, by the policy's curve, until done returns true. A false answer is
// no failure, and spends no budget; an error is retried as by Do.
//
// Unless the policy sets Attempts, Poll goes on until ctx or [Policy.Within] ends it.
func (r *Retrier) Poll(ctx context.Context, done func(context.Context) (bool, error)) error {
	policy := r.CurrentPolicy()
	if policy.Attempts == 0 {
		policy.Attempts = Unlimited
	}
	call := r.BeginWith(ctx, policy)
	defer call.Close()
	for call.Next() {
		var holds bool
		var result Result
		result.expired, result.Err = try(call.Context(), call.Timeout(), func(ctx context.Context) (err error) {
			holds, err = done(ctx)
			return err
		})
		if result.Err == nil && !holds {
			result = Result{Err: ErrNotReady, Class: ClassNotReady}
		}
		call.Report(result)
	}
	return call.Err()
}
