package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

// started is a call whose first attempt has been admitted.
func started(t testing.TB, r *ebb.Retrier) *ebb.Call {
	t.Helper()
	call := r.Begin(t.Context())
	if !call.Next() {
		t.Fatalf("the attempt is refused: %v", call.Err())
	}
	return &call
}

func TestCall(t *testing.T) {
	const policy = "base=1s jitter=none timeout=5s"
	onEveryPath(t, "Report plans, and Next waits", policy, func(t *testing.T, r *ebb.Retrier) {
		began, call := time.Now(), started(t, r)
		if !call.Report(ebb.Result{Err: errDown, After: 7 * sec}) || time.Since(began) != 0 {
			t.Error("Report did not plan a retry at once")
		}
		if !call.Next() || time.Since(began) != 7*sec {
			t.Errorf("the retry starts after %v", time.Since(began))
		}
		if call.Attempt() != 2 || ebb.Attempt(call.Context()) != 2 || call.Timeout() != 5*sec {
			t.Errorf("attempt %d has the timeout %v", call.Attempt(), call.Timeout())
		}
		if call.Report(ebb.Result{}) || call.Next() || call.Err() != nil {
			t.Errorf("a success leaves %v", call.Err())
		}
	})
	onEveryPath(t, "an ending stands", policy, func(t *testing.T, r *ebb.Retrier) {
		call := started(t, r)
		call.Report(ebb.Result{Err: errDown, Class: ebb.ClassPermanent})
		call.Close()
		if call.Report(ebb.Result{}) || call.Next() {
			t.Error("the call goes on")
		}
		wantEnding(t, call.Err(), ebb.ReasonPermanent, 1)
	})
	onEveryPath(t, "Close lets go, once", policy, func(t *testing.T, r *ebb.Retrier) {
		left, staying := started(t, r), started(t, r)
		left.Report(ebb.Result{Err: errDown})
		staying.Report(ebb.Result{Err: errDown})
		left.Close()
		left.Close()
		wantEnding(t, left.Err(), ebb.ReasonCanceled, 1)
		if left.Next() || r.State().Retrying != 1 {
			t.Errorf("the state is %+v", r.State())
		}
	})
	onEveryPath(t, "a late driver starts no retry after within", policy+" within=2s", func(t *testing.T, r *ebb.Retrier) {
		call := started(t, r)
		call.Report(ebb.Result{Err: errDown})
		time.Sleep(3 * sec)
		if call.Next() || r.State().Retrying != 0 {
			t.Error("the call goes on")
		}
		wantEnding(t, call.Err(), ebb.ReasonWithin, 1)
		wantWrapped(t, call.Err(), errDown)
	})
}

func TestFinalFailureCountsButIsNotRetried(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "breaker=on breaker.volume=1")
		call := started(t, r)
		call.Report(ebb.Result{Err: errDown, Final: true})
		wantEnding(t, call.Err(), ebb.ReasonPermanent, 1)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
}

func TestBeginWithKeepsTheRetriersGuards(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, began := used(t, "attempts=2 budget.kind=plain budget.reserve=4"), time.Now()
		call := r.BeginWith(t.Context(), parse(t, "curve=constant base=1s jitter=none attempts=9 timeout=adaptive budget=off rate=1/h"))
		for call.Next() {
			if call.Timeout() != sec {
				t.Errorf("the timeout is %v", call.Timeout())
			}
			call.Report(ebb.Result{Err: errDown})
		}
		wantEnding(t, call.Err(), ebb.ReasonBudget, 5)
		if took := time.Since(began); took != 4*sec {
			t.Errorf("took %v", took)
		}
	})
}

// lagging is a context whose deadline has passed, but whose timer has not fired yet.
type lagging struct{ context.Context }

func (lagging) Deadline() (time.Time, bool) { return time.Now().Add(-ms), true }

func TestPassedDeadlineIsWrappedBeforeItsContextEnds(t *testing.T) {
	err := new(ebb.Retrier).Do(lagging{t.Context()}, fail)
	wantWrapped(t, err, context.DeadlineExceeded)
}

func TestFirstTrySuccessAllocatesNothing(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	for _, policy := range []string{"default", "none", "within=1m inflight=5", "breaker=on", "breaker=on breaker.slow=1h throttle=on rate=1e12/s rate.burst=1e6"} {
		for _, observer := range []ebb.Observer{nil, func(context.Context, ebb.Event) {}, ebb.LogTo(nil)} {
			r, captured := &ebb.Retrier{Policy: parse(t, policy), Observer: observer}, 0
			// Made once: a closure that might be hedged on another goroutine cannot be on its maker's stack.
			count := func(context.Context) (int, error) { captured++; return captured, ctx.Err() }
			allocations := testing.AllocsPerRun(100, func() {
				_ = r.Do(ctx, succeed)
				_, _ = ebb.Get(ctx, r, count)
			})
			if allocations != 0 || captured != 101 {
				t.Errorf("%s, observed %v: %v allocations in each of %d calls", policy, observer != nil, allocations, captured)
			}
		}
	}
}

func TestRetryAllocatesLessThanOnce(t *testing.T) {
	const attempts = 100
	r, ctx := &ebb.Retrier{Policy: ebb.Policy{Base: 1, Cap: 1, Attempts: attempts, Budget: ebb.NoBudget}}, t.Context()
	if allocations := testing.AllocsPerRun(5, func() { _ = r.Do(ctx, fail) }); allocations >= attempts {
		t.Errorf("%v allocations for %d attempts", allocations, attempts)
	}
}

func TestTwoRetriesWithWaitsAllocateAtMostFourTimes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, ctx, calls := &ebb.Retrier{Policy: ebb.Policy{Budget: 3}}, t.Context(), 0
		flaky := errors.New("flaky")
		failTwice := func(context.Context) error {
			calls++
			if calls%3 != 0 {
				return flaky
			}
			return nil
		}
		if allocations := testing.AllocsPerRun(100, func() { _ = r.Do(ctx, failTwice) }); allocations > 4 || calls != 303 {
			t.Errorf("%v allocations a call, over %d attempts", allocations, calls)
		}
	})
}

func TestNextAndReportMustTakeTurns(t *testing.T) {
	for _, policy := range []string{"attempts=2", "attempts=2 breaker=on breaker.slow=1h inflight=1"} {
		for _, reported := range []int{0, 1} {
			r := fresh(t, "curve=none "+policy)
			call, made := r.Begin(t.Context()), 0
			for call.Next() && made < 10 {
				made++
				if made <= reported {
					call.Report(ebb.Result{Err: errDown})
				}
			}
			if made != reported+1 || !strings.Contains(fmt.Sprint(call.Err()), "before Call.Report") || r.State().Retrying != 0 {
				t.Errorf("%s: %d attempts ended with %v, and left %+v", policy, made, call.Err(), r.State())
			}
		}
	}
	call := fresh(t, "").Begin(t.Context())
	if call.Report(ebb.Result{}) || call.Next() || !strings.Contains(fmt.Sprint(call.Err()), "no attempt under way") {
		t.Errorf("a result with no attempt gives %v", call.Err())
	}
}
