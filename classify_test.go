package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb"
)

func TestClassification(t *testing.T) {
	always := func(class ebb.Class) func(error) ebb.Class { return func(error) ebb.Class { return class } }
	refused := &net.OpError{Op: "dial", Err: os.NewSyscallError("connect", syscall.ECONNREFUSED)}
	for _, test := range []struct {
		name     string
		result   ebb.Result
		classify func(error) ebb.Class
		want     ebb.Class
	}{
		{"no error", ebb.Result{Class: ebb.ClassTimeout}, always(ebb.ClassPermanent), ebb.ClassSuccess},
		{"any error", ebb.Result{Err: errDown}, nil, ebb.ClassTransient},
		{"another context's deadline", ebb.Result{Err: fmt.Errorf("query: %w", context.DeadlineExceeded)}, nil, ebb.ClassTimeout},
		{"a socket's deadline", ebb.Result{Err: &net.OpError{Op: "read", Err: os.ErrDeadlineExceeded}}, nil, ebb.ClassTimeout},
		{"a timeout behind an error that is not one", ebb.Result{Err: errors.Join(&net.DNSError{}, syscall.ETIMEDOUT)}, nil, ebb.ClassTimeout},
		{"a refused connection", ebb.Result{Err: refused}, nil, ebb.ClassRefused},
		{"a reset connection", ebb.Result{Err: syscall.ECONNRESET}, nil, ebb.ClassTransient},
		{"a timeout and a refusal", ebb.Result{Err: errors.Join(refused, os.ErrDeadlineExceeded)}, nil, ebb.ClassTimeout},
		{"the hook", ebb.Result{Err: refused}, always(ebb.ClassNotReady), ebb.ClassNotReady},
		{"the hook passes", ebb.Result{Err: refused}, always(0), ebb.ClassRefused},
		{"the hook cannot hide an error", ebb.Result{Err: errDown}, always(ebb.ClassSuccess), ebb.ClassTransient},
		{"the hook returns no class", ebb.Result{Err: errDown}, always(200), ebb.ClassTransient},
		{"the result comes before the hook", ebb.Result{Err: errDown, Class: ebb.ClassRateLimited}, always(ebb.ClassPermanent), ebb.ClassRateLimited},
		{"Permanent comes first", ebb.Result{Err: ebb.Permanent(refused), Class: ebb.ClassTimeout}, always(ebb.ClassTransient), ebb.ClassPermanent},
	} {
		var seen recorder
		call := started(t, &ebb.Retrier{Classify: test.classify, Observer: seen.observe})
		call.Report(test.result)
		if got := seen.of(ebb.EventAttempt)[0].Class; got != test.want {
			t.Errorf("%s: %v, want %v", test.name, got, test.want)
		}
	}
}

func TestOwnTimeoutIsATimeoutWhateverTheError(t *testing.T) {
	inBubble(t, "lost in the error", func(t *testing.T) {
		var seen recorder
		r := &ebb.Retrier{Policy: parse(t, "none timeout=1s"), Observer: seen.observe}
		_ = r.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return errDown })
		if got := seen.of(ebb.EventAttempt)[0].Class; got != ebb.ClassTimeout {
			t.Errorf("the class is %v", got)
		}
	})
}

func TestEndingKeepsTheErrorsIdentity(t *testing.T) {
	missing := &fs.PathError{Op: "open", Path: "x", Err: fs.ErrNotExist}
	for _, marked := range []error{missing, ebb.Permanent(missing), ebb.After(missing, sec)} {
		var found *fs.PathError
		err := fresh(t, "none").Do(t.Context(), returning(marked))
		if !errors.As(err, &found) || found != missing || !errors.Is(err, fs.ErrNotExist) || marked.Error() != missing.Error() {
			t.Errorf("%q hides %q", err, missing)
		}
	}
}

func TestErrorText(t *testing.T) {
	canceled, cancel := context.WithCancelCause(t.Context())
	cancel(errors.New("shutting down"))
	for want, err := range map[string]error{
		"ebb: stopped after 3 attempts: no attempts left: down": fresh(t, "curve=none").Do(t.Context(), fail),
		"ebb: stopped after 1 attempt: not retryable: down":     new(ebb.Retrier).Do(t.Context(), returning(ebb.Permanent(errDown))),
		"ebb: no attempt made: shutting down":                   new(ebb.Retrier).Do(canceled, fail),
		"ebb: no attempt made":                                  &ebb.Error{Reason: 200},
	} {
		if err.Error() != want {
			t.Errorf("got %q, want %q", err, want)
		}
	}
}

// These are metric labels, which dashboards depend on.
func TestLabels(t *testing.T) {
	got := fmt.Sprint(
		ebb.ReasonSuccess, ebb.ReasonAttempts, ebb.ReasonWithin, ebb.ReasonDeadline, ebb.ReasonCanceled, ebb.ReasonPermanent,
		ebb.ReasonBudget, ebb.ReasonInflight, ebb.ReasonBreaker, ebb.ReasonThrottle, ebb.ReasonRate,
		ebb.ClassSuccess, ebb.ClassTransient, ebb.ClassTimeout, ebb.ClassRefused, ebb.ClassRateLimited, ebb.ClassNotReady, ebb.ClassPermanent, ebb.ClassCanceled,
		ebb.BreakerClosed, ebb.BreakerOpen, ebb.BreakerHalfOpen, ebb.Reason(200))
	const want = "success attempts within deadline canceled permanent budget inflight breaker throttle rate " +
		"success transient timeout refused rate_limited not_ready permanent canceled closed open half-open unknown"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestAnOuterCallNeverRepeatsWhatAnInnerOneWouldNot(t *testing.T) {
	errNoRow := errors.New("no such row")
	// Each makes one attempt, and returns the inner call's ending.
	inners := map[string]func(context.Context) error{
		"classified as permanent": func(ctx context.Context) error {
			r := &ebb.Retrier{Classify: func(error) ebb.Class { return ebb.ClassPermanent }}
			return r.Do(ctx, returning(errNoRow))
		},
		"unsafe": func(ctx context.Context) error { return reportFinal(ctx, func() {}) },
		"unsafe, and then too late": func(ctx context.Context) error {
			ctx, cancel := context.WithTimeout(ctx, sec)
			defer cancel()
			return reportFinal(ctx, func() { <-ctx.Done() })
		},
		"unsafe, and then canceled": func(ctx context.Context) error {
			ctx, cancel := context.WithCancel(ctx)
			return reportFinal(ctx, cancel)
		},
	}
	wrappers := map[string]func(error) error{
		"as it is":   func(err error) error { return err },
		"wrapped":    func(err error) error { return fmt.Errorf("saving: %w", err) },
		"joined":     func(err error) error { return errors.Join(errDown, ebb.After(err, sec)) },
		"text alone": func(err error) error { return errors.New("saving: " + err.Error()) },
	}
	for name, inner := range inners {
		for how, wrap := range wrappers {
			inBubble(t, name+", "+how, func(t *testing.T) {
				outer, middle := &ebb.Retrier{Classify: func(error) ebb.Class { return ebb.ClassTransient }}, fresh(t, "")
				made := 0
				err := outer.Do(t.Context(), func(ctx context.Context) error {
					return wrap(middle.Do(ctx, func(ctx context.Context) error { made++; return wrap(inner(ctx)) }))
				})
				wantEnding(t, err, ebb.ReasonPermanent, 1)
				if made != 1 {
					t.Errorf("it ran %d times", made)
				}
			})
		}
	}
	inBubble(t, "an inner call that only ran out of attempts", func(t *testing.T) {
		inner := fresh(t, "none")
		wantEnding(t, fresh(t, "").Do(t.Context(), func(ctx context.Context) error { return inner.Do(ctx, fail) }), ebb.ReasonAttempts, 3)
	})
}

func reportFinal(ctx context.Context, meanwhile func()) error {
	call := new(ebb.Retrier).Begin(ctx)
	for call.Next() {
		meanwhile()
		call.Report(ebb.Result{Err: errDown, Final: true})
	}
	return call.Err()
}

func TestAnAnswerIsNotRetriedAndCountsAsHealthy(t *testing.T) {
	r := &ebb.Retrier{Policy: parse(t, "curve=none breaker=50% breaker.volume=4"), Classify: func(err error) ebb.Class {
		if errors.Is(err, fs.ErrNotExist) {
			return ebb.ClassAnswered
		}
		return 0
	}}
	for range 10 {
		var ending *ebb.Error
		if err := r.Do(t.Context(), func(context.Context) error { return fs.ErrNotExist }); !errors.As(err, &ending) || ending.Attempts != 1 {
			t.Fatalf("the call ended with %v", err)
		}
	}
	_ = r.Do(t.Context(), func(context.Context) error { return errDown })
	_ = r.Do(t.Context(), func(context.Context) error { return errDown })
	if state := r.State().Breaker; state != ebb.BreakerClosed {
		t.Errorf("after ten answers and at most six failures, the breaker is %v", state)
	}
}
