package ebb

import (
	"context"
	"errors"
	"syscall"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// finality says whether an attempt must not be repeated. It is kept apart from the attempt's class, which a
// cancellation overrides, because an outer call must still know it.
type finality struct {
	final   bool // it must not be repeated
	inDoubt bool // the reason is that it may have taken effect
}

// judge turns a result into its class, the outcome that the guards take, and its finality.
func (r *Retrier) judge(ctx context.Context, result *Result) (Class, core.Outcome, finality) {
	if result.Err == nil {
		return ClassSuccess, core.Success.Outcome(), finality{}
	}
	var facts errorFacts
	facts.read(result.Err)
	class := r.classify(result, &facts)
	if class == ClassAnswered {
		return ClassPermanent, core.Answered.Outcome(), finality{final: true}
	}

	inDoubt := class == ClassInDoubt || facts.inner.inDoubt
	innerIsFinal := facts.inner.final && !result.reconnects
	final := result.Final || innerIsFinal || class == ClassPermanent || inDoubt

	class = blameContext(ctx, class, result.expired)
	outcome := core.Class(class).Outcome()
	outcome.After = max(result.After, facts.after)
	if final && outcome.Repeat == core.Allowed {
		outcome.Repeat = core.Forbidden
	}
	return class, outcome, finality{final: final, inDoubt: inDoubt}
}

// classify goes by a Permanent mark first. Then come the result's own class, the Retrier's hook, and the error itself.
func (r *Retrier) classify(result *Result, facts *errorFacts) Class {
	class := result.Class
	if class == 0 && r.Classify != nil && !facts.permanent {
		class = r.Classify(result.Err)
	}
	switch {
	case result.Answered && (facts.permanent || class == ClassPermanent):
		return ClassAnswered
	case facts.permanent:
		return ClassPermanent
	case class > ClassSuccess && class <= ClassInDoubt: // An error is never turned into a success.
		return class
	case facts.timeout:
		return ClassTimeout
	case facts.refused:
		return ClassRefused
	}
	return ClassTransient
}

// blameContext changes the class of an error that came when a context had ended, which is most likely its cause.
// An expired deadline counts against the dependency, and a cancellation does not.
func blameContext(ctx context.Context, class Class, expired bool) Class {
	err := ctx.Err()
	switch {
	case class == ClassPermanent:
		return class
	case err != nil && errors.Is(err, context.Canceled):
		return ClassCanceled
	case (err != nil || expired) && class != ClassNotReady:
		return ClassTimeout
	}
	return class
}

// errorFacts are what an error, and all that it wraps, say about themselves.
type errorFacts struct {
	permanent bool
	timeout   bool
	refused   bool // a connection was
	after     time.Duration
	inner     finality // as found by calls within the attempt
}

// wsaConnRefused is how Windows reports ECONNREFUSED.
const wsaConnRefused = syscall.Errno(10061)

// read walks the whole tree of err. errors.As would stop at the first mark, and allocates.
//
//nolint:errorlint // this is the walk
func (f *errorFacts) read(err error) {
	switch e := err.(type) {
	case *marked:
		f.permanent = f.permanent || e.permanent
		f.after = max(f.after, e.after)
	case *Error:
		f.permanent = f.permanent || e.class == ClassPermanent
		f.inner.final = f.inner.final || e.forbidsRepeat()
		f.inner.inDoubt = f.inner.inDoubt || e.finality.inDoubt
	case syscall.Errno:
		f.refused = f.refused || e == syscall.ECONNREFUSED || e == wsaConnRefused
	}
	if e, ok := err.(interface{ Timeout() bool }); ok && e.Timeout() {
		f.timeout = true
	}
	switch e := err.(type) {
	case interface{ Unwrap() error }:
		f.read(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			f.read(inner)
		}
	case error:
		f.inner.final = f.inner.final || quotesFinalError(e)
	}
}
