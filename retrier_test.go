package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

// onEveryPath runs a test by each of the ways that Do can take, which must not differ.
func onEveryPath(t *testing.T, name, policy string, test func(*testing.T, *ebb.Retrier)) {
	t.Helper()
	inBubble(t, name+"/bare", func(t *testing.T) { test(t, fresh(t, policy)) })
	inBubble(t, name+"/breaker", func(t *testing.T) { test(t, fresh(t, policy+" breaker=on")) })
	inBubble(t, name+"/observed", func(t *testing.T) {
		test(t, &ebb.Retrier{Policy: parse(t, policy), Observer: func(context.Context, ebb.Event) {}})
	})
}

func failingFirst(n int) func(context.Context) error {
	return func(ctx context.Context) error {
		if ebb.Attempt(ctx) <= n {
			return errDown
		}
		return nil
	}
}

func TestDo(t *testing.T) {
	type at = []time.Duration
	for _, test := range []struct {
		name, policy string
		deadline     time.Duration
		fn           func(context.Context) error
		reason       ebb.Reason
		took         time.Duration
		starts       at
	}{
		{"success", "", 0, succeed, ebb.ReasonSuccess, 0, at{0}},
		{"success at last", "", 0, failingFirst(2), ebb.ReasonSuccess, 3 * sec, at{0, sec, 3 * sec}},
		{"no wait after the last attempt", "", 0, fail, ebb.ReasonAttempts, 3 * sec, at{0, sec, 3 * sec}},
		{"one attempt", "attempts=1", 0, fail, ebb.ReasonAttempts, 0, at{0}},
		{"no waits", "curve=none", 0, fail, ebb.ReasonAttempts, 0, at{0, 0, 0}},
		{"the cap ends nothing", "cap=2s attempts=5", 0, fail, ebb.ReasonAttempts, 7 * sec, at{0, sec, 3 * sec, 5 * sec, 7 * sec}},
		{"a wait follows its attempt", "", 0, taking(10*sec, errDown), ebb.ReasonAttempts, 33 * sec, at{0, 11 * sec, 23 * sec}},
		{"a wait would pass within", "within=2999ms", 0, fail, ebb.ReasonWithin, sec, at{0, sec}},
		{"a wait just fits within", "within=3s attempts=9", 0, fail, ebb.ReasonWithin, 3 * sec, at{0, sec, 3 * sec}},
		{"within cuts no attempt short", "within=2s", 0, taking(5*sec, errDown), ebb.ReasonWithin, 5 * sec, at{0}},
		{"a wait would reach the deadline", "within=1h", 3 * sec, fail, ebb.ReasonDeadline, sec, at{0, sec}},
		{"within comes before the deadline", "within=2s", 2500 * ms, fail, ebb.ReasonWithin, sec, at{0, sec}},
		{"the deadline passes in an attempt", "", 5 * sec, hang, ebb.ReasonDeadline, 5 * sec, at{0}},
		{"each attempt has its timeout", "timeout=10s", 0, hang, ebb.ReasonAttempts, 33 * sec, at{0, 11 * sec, 23 * sec}},
		{"the deadline comes before the timeout", "timeout=10s", 15 * sec, hang, ebb.ReasonDeadline, 15 * sec, at{0, 11 * sec}},
		{"permanent", "", 0, returning(ebb.Permanent(errDown)), ebb.ReasonPermanent, 0, at{0}},
		{"permanent, wrapped", "", 0, returning(fmt.Errorf("get: %w", ebb.Permanent(errDown))), ebb.ReasonPermanent, 0, at{0}},
		{"permanent, joined", "", 0, returning(errors.Join(ebb.After(errDown, sec), ebb.Permanent(errDown))), ebb.ReasonPermanent, 0, at{0}},
		{"permanent nil", "", 0, returning(ebb.Permanent(nil)), ebb.ReasonSuccess, 0, at{0}},
		{"after nil", "", 0, returning(ebb.After(nil, sec)), ebb.ReasonSuccess, 0, at{0}},
		{"after passes the cap", "cap=2s", 0, returning(ebb.After(errDown, 60*sec)), ebb.ReasonAttempts, 120 * sec, at{0, 60 * sec, 120 * sec}},
		{"after is only a floor", "", 0, returning(ebb.After(errDown, 1500*ms)), ebb.ReasonAttempts, 3500 * ms, at{0, 1500 * ms, 3500 * ms}},
		{"after, negative", "", 0, returning(ebb.After(errDown, -sec)), ebb.ReasonAttempts, 3 * sec, at{0, sec, 3 * sec}},
		{"the longest after", "attempts=2", 0, returning(ebb.After(ebb.After(errDown, 9*sec), 5*sec)), ebb.ReasonAttempts, 9 * sec, at{0, 9 * sec}},
		{"after passes the deadline", "", 30 * sec, returning(ebb.After(errDown, 60*sec)), ebb.ReasonDeadline, 0, at{0}},
		{"after, for ever", "within=1h jitter=full", 0, returning(ebb.After(errDown, ebb.NoCap)), ebb.ReasonWithin, 0, at{0}},
	} {
		onEveryPath(t, test.name, "base=1s jitter=none "+test.policy, func(t *testing.T, r *ebb.Retrier) {
			ctx := t.Context()
			if test.deadline > 0 {
				var cancel context.CancelFunc
				ctx, cancel = context.WithTimeout(ctx, test.deadline)
				defer cancel()
			}
			var last error
			p := play(ctx, r, func(ctx context.Context) error {
				last = test.fn(ctx)
				return last
			})
			p.want(t, test.reason, test.took, test.starts...)
			wantWrapped(t, p.err, last)
			if retrying := r.State().Retrying; retrying != 0 {
				t.Errorf("%d calls are left retrying", retrying)
			}
		})
	}
}

func TestZeroRetrierHasTheDefaultPolicy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var r ebb.Retrier
		p := play(t.Context(), &r, fail)
		wantEnding(t, p.err, ebb.ReasonAttempts, 3)
		if p.took <= 0 || p.took > 750*ms || r.State().Tokens == 0 {
			t.Errorf("took %v, and left %+v", p.took, r.State())
		}
	})
}

func TestCancellation(t *testing.T) {
	cause := errors.New("shutting down")
	cancelAt := func(t *testing.T, d time.Duration) context.Context {
		ctx, cancel := context.WithCancelCause(t.Context())
		time.AfterFunc(d, func() { cancel(cause) })
		synctest.Wait()
		return ctx
	}
	const policy = "base=1h jitter=none"
	onEveryPath(t, "before the call", policy, func(t *testing.T, r *ebb.Retrier) {
		p := play(cancelAt(t, 0), r, succeed)
		p.want(t, ebb.ReasonCanceled, 0)
		wantWrapped(t, p.err, context.Canceled, cause)
	})
	onEveryPath(t, "in a wait", policy, func(t *testing.T, r *ebb.Retrier) {
		p := play(cancelAt(t, sec), r, fail)
		p.want(t, ebb.ReasonCanceled, sec, 0)
		wantWrapped(t, p.err, context.Canceled, cause, errDown)
	})
	onEveryPath(t, "in an attempt", policy, func(t *testing.T, r *ebb.Retrier) {
		p := play(cancelAt(t, sec), r, func(ctx context.Context) error { <-ctx.Done(); return errDown })
		p.want(t, ebb.ReasonCanceled, sec, 0)
		wantWrapped(t, p.err, context.Canceled, cause, errDown)
	})
	onEveryPath(t, "a late success stands", policy, func(t *testing.T, r *ebb.Retrier) {
		play(cancelAt(t, sec), r, func(ctx context.Context) error { <-ctx.Done(); return nil }).want(t, ebb.ReasonSuccess, sec, 0)
	})
	onEveryPath(t, "the deadline has passed", policy, func(t *testing.T, r *ebb.Retrier) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), -sec, cause)
		defer cancel()
		p := play(ctx, r, succeed)
		p.want(t, ebb.ReasonDeadline, 0)
		wantWrapped(t, p.err, context.DeadlineExceeded, cause)
	})
	onEveryPath(t, "another context's error is retried", policy, func(t *testing.T, r *ebb.Retrier) {
		wantEnding(t, r.Do(t.Context(), returning(context.Canceled)), ebb.ReasonAttempts, 3)
	})
}

func TestLongCallStaysSmall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const attempts = 10_000
		var heap []int64
		err := fresh(t, fmt.Sprint("attempts=", attempts)).Do(t.Context(), func(ctx context.Context) error {
			if n := ebb.Attempt(ctx); n == 1 || n == attempts {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				heap = append(heap, int64(stats.HeapAlloc))
			}
			return fmt.Errorf("%100d", ebb.Attempt(ctx))
		})
		wantEnding(t, err, ebb.ReasonAttempts, attempts)
		if grew := heap[1] - heap[0]; grew > 16*attempts || len(err.Error()) > 200 {
			t.Errorf("the heap grew by %d bytes, and the error has %d", grew, len(err.Error()))
		}
	})
}

func TestAttemptNumber(t *testing.T) {
	type key struct{}
	for _, policy := range []string{"attempts=4", "attempts=4 timeout=1m"} {
		onEveryPath(t, policy, policy, func(t *testing.T, outer *ebb.Retrier) {
			var kept []context.Context
			_ = outer.Do(context.WithValue(t.Context(), key{}, "mine"), func(ctx context.Context) error {
				kept = append(kept, ctx)
				return fresh(t, "attempts=2").Do(ctx, func(ctx context.Context) error {
					kept = append(kept, ctx)
					return errDown
				})
			})
			var numbers []int
			for _, ctx := range kept {
				numbers = append(numbers, ebb.Attempt(ctx))
				if ctx.Value(key{}) != "mine" {
					t.Error("the caller's value is lost")
				}
			}
			if want := []int{1, 1, 2, 2, 1, 2, 3, 1, 2, 4, 1, 2}; !slices.Equal(numbers, want) {
				t.Errorf("got %v, want %v", numbers, want)
			}
		})
	}
}

func TestPanicReachesTheCallerAndHoldsNothing(t *testing.T) {
	onEveryPath(t, "in a retry", "inflight=1", func(t *testing.T, r *ebb.Retrier) {
		defer func() {
			if value := recover(); value != "broken" || r.State().Retrying != 0 {
				t.Errorf("recovered %v, and left %+v", value, r.State())
			}
		}()
		_ = r.Do(t.Context(), func(ctx context.Context) error {
			if ebb.Attempt(ctx) == 2 {
				panic("broken")
			}
			return errDown
		})
	})
}

func TestGet(t *testing.T) {
	r := fresh(t, "curve=none")
	for failures, want := range []int{1, 2, 3, 0} {
		got, err := ebb.Get(t.Context(), r, func(ctx context.Context) (int, error) { return ebb.Attempt(ctx), failingFirst(failures)(ctx) })
		if got != want || (err != nil) != (want == 0) {
			t.Errorf("after %d failures: %d, %v; want %d", failures, got, err, want)
		}
	}
}

func TestPoll(t *testing.T) {
	notYet := func(context.Context) (bool, error) { return false, nil }
	inBubble(t, "outlasts the default attempts, and troubles no guard", func(t *testing.T) {
		r := used(t, "curve=constant base=1s jitter=none budget.reserve=0 breaker=on throttle=on")
		began := time.Now()
		err := r.Poll(t.Context(), func(ctx context.Context) (bool, error) { return ebb.Attempt(ctx) == 101, nil })
		if took := time.Since(began); err != nil || took != 100*sec {
			t.Errorf("%v after %v", err, took)
		}
	})
	for policy, reason := range map[string]ebb.Reason{"attempts=4": ebb.ReasonAttempts, "within=10s": ebb.ReasonWithin} {
		inBubble(t, policy, func(t *testing.T) {
			err := fresh(t, "base=1s jitter=none "+policy).Poll(t.Context(), notYet)
			wantEnding(t, err, reason, 4)
			wantWrapped(t, err, ebb.ErrNotReady)
		})
	}
	inBubble(t, "ends with its context", func(t *testing.T) {
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Hour, cancel)
		wantWrapped(t, new(ebb.Retrier).Poll(ctx, notYet), context.Canceled, ebb.ErrNotReady)
	})
	inBubble(t, "retries an error until it is permanent", func(t *testing.T) {
		err := new(ebb.Retrier).Poll(t.Context(), func(ctx context.Context) (bool, error) {
			if ebb.Attempt(ctx) < 5 {
				return true, errDown
			}
			return true, ebb.Permanent(errDown)
		})
		wantEnding(t, err, ebb.ReasonPermanent, 5)
	})
}
