package ebb_test

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

const breakerPolicy = "none breaker=50% breaker.volume=10 breaker.window=10s breaker.open=4s "

func wantBreaker(t testing.TB, r *ebb.Retrier, want ebb.BreakerState) {
	t.Helper()
	if got := r.State().Breaker; got != want {
		t.Fatalf("the breaker is %v, want %v", got, want)
	}
}

func wantRefusal(t testing.TB, r *ebb.Retrier) {
	t.Helper()
	play(t.Context(), r, succeed).want(t, ebb.ReasonBreaker, 0)
}

// readyToProbe is a Retrier whose breaker opened, and has waited out its time.
func readyToProbe(t testing.TB, more string) *ebb.Retrier {
	r := fresh(t, breakerPolicy+more)
	repeat(t, r, 10, fail)
	time.Sleep(4 * sec)
	return r
}

func TestBreakerOpens(t *testing.T) {
	inBubble(t, "not below its volume", func(t *testing.T) {
		r := fresh(t, breakerPolicy)
		repeat(t, r, 9, fail)
		wantBreaker(t, r, ebb.BreakerClosed)
		repeat(t, r, 1, fail)
		time.Sleep(2*sec - 1)
		wantRefusal(t, r)
	})
	inBubble(t, "at exactly its share", func(t *testing.T) {
		r := fresh(t, breakerPolicy+"breaker=7%")
		repeat(t, r, 93, succeed)
		repeat(t, r, 6, fail)
		wantBreaker(t, r, ebb.BreakerClosed)
		repeat(t, r, 1, fail)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
	inBubble(t, "on recent failures only", func(t *testing.T) {
		r := fresh(t, breakerPolicy)
		repeat(t, r, 9, fail)
		time.Sleep(10 * sec)
		repeat(t, r, 9, fail)
		wantBreaker(t, r, ebb.BreakerClosed)
		time.Sleep(9 * sec)
		repeat(t, r, 1, fail)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
	inBubble(t, "whatever old successes there were", func(t *testing.T) {
		r := fresh(t, breakerPolicy)
		repeat(t, r, 1000, succeed)
		time.Sleep(10 * sec)
		repeat(t, r, 10, fail)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
	inBubble(t, "on slow successes", func(t *testing.T) {
		r := fresh(t, breakerPolicy+"breaker.slow=100ms")
		repeat(t, r, 10, taking(100*ms, nil))
		repeat(t, r, 9, taking(101*ms, nil))
		wantBreaker(t, r, ebb.BreakerClosed)
		wantEnding(t, r.Do(t.Context(), taking(101*ms, nil)), ebb.ReasonSuccess, 1)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
	inBubble(t, "and a retry that falls after the open time goes ahead", func(t *testing.T) {
		r := used(t, breakerPolicy+"breaker.volume=1 attempts=2 base=4s jitter=none")
		play(t.Context(), r, failingFirst(1)).want(t, ebb.ReasonSuccess, 4*sec, 0, 4*sec)
	})
}

func TestHalfOpenBreaker(t *testing.T) {
	inBubble(t, "lets only its probes go", func(t *testing.T) {
		r := readyToProbe(t, "breaker.probes=3")
		for _, probe := range []*ebb.Call{started(t, r), started(t, r), started(t, r)} {
			wantRefusal(t, r)
			wantBreaker(t, r, ebb.BreakerHalfOpen)
			probe.Report(ebb.Result{})
		}
		repeat(t, r, 9, fail) // the failures that opened it are forgotten
		wantBreaker(t, r, ebb.BreakerClosed)
	})
	inBubble(t, "opens again if one fails", func(t *testing.T) {
		r := readyToProbe(t, "breaker.probes=2")
		good, bad := started(t, r), started(t, r)
		bad.Report(ebb.Result{Err: errDown})
		good.Report(ebb.Result{})
		wantRefusal(t, r)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
	inBubble(t, "closes on a probe that is slower than the open time", func(t *testing.T) {
		r := readyToProbe(t, "")
		slow := started(t, r)
		time.Sleep(time.Minute)
		started(t, r)
		slow.Report(ebb.Result{})
		wantBreaker(t, r, ebb.BreakerClosed)
	})
}

func TestBreakerDoesNotStick(t *testing.T) {
	for name, probe := range map[string]func(*testing.T, *ebb.Retrier){
		"a probe panics": func(t *testing.T, r *ebb.Retrier) {
			defer func() { _ = recover() }()
			_ = r.Do(t.Context(), func(context.Context) error { panic("broken") })
		},
		"a probe is canceled": func(t *testing.T, r *ebb.Retrier) {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(ms, cancel)
			_ = r.Do(ctx, hang)
		},
		"a probe gets a permanent error": func(t *testing.T, r *ebb.Retrier) {
			repeat(t, r, 1, returning(ebb.Permanent(errDown)))
		},
		"a probe never returns": func(t *testing.T, r *ebb.Retrier) {
			started(t, r)
			time.Sleep(4*sec - 1)
			wantRefusal(t, r)
			time.Sleep(time.Nanosecond)
		},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := readyToProbe(t, "")
			probe(t, r)
			wantBreaker(t, r, ebb.BreakerHalfOpen)
			wantEnding(t, r.Do(t.Context(), succeed), ebb.ReasonSuccess, 1)
			wantBreaker(t, r, ebb.BreakerClosed)
		})
	}
}

func TestBreakerIgnoresLateResults(t *testing.T) {
	inBubble(t, "in every state", func(t *testing.T) {
		r := used(t, breakerPolicy+"breaker.volume=1")
		var late []*ebb.Call
		for range 4 {
			late = append(late, started(t, r))
		}
		repeat(t, r, 1, fail)
		late[0].Report(ebb.Result{})
		wantBreaker(t, r, ebb.BreakerOpen)

		time.Sleep(4 * sec)
		probe := started(t, r)
		late[1].Report(ebb.Result{})
		late[2].Report(ebb.Result{Err: errDown})
		wantBreaker(t, r, ebb.BreakerHalfOpen)
		wantRefusal(t, r)

		probe.Report(ebb.Result{})
		late[3].Report(ebb.Result{Err: errDown})
		wantBreaker(t, r, ebb.BreakerClosed)
	})
	inBubble(t, "even a success, once it has closed again", func(t *testing.T) {
		r := fresh(t, breakerPolicy)
		late := started(t, r)
		repeat(t, r, 10, fail)
		time.Sleep(4 * sec)
		repeat(t, r, 2, succeed) // the probe, and one for the new window
		late.Report(ebb.Result{})
		repeat(t, r, 8, fail)
		wantBreaker(t, r, ebb.BreakerClosed) // one short of its volume
	})
}

func TestAttemptsThatHangOpenTheBreaker(t *testing.T) {
	for _, gap := range []time.Duration{ms, 10 * ms, 137 * ms} {
		inBubble(t, gap.String(), func(t *testing.T) {
			r := used(t, "none breaker=on breaker.slow=1s breaker.open=1h")
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			var admitted atomic.Int64
			for range 2000 {
				go r.Do(ctx, func(ctx context.Context) error { admitted.Add(1); return hang(ctx) }) //nolint:errcheck // only admission matters
				time.Sleep(gap)
			}
			// The twentieth becomes slow a second after it starts, and is noticed within a tenth more.
			if least, got := int64(20+sec/gap), admitted.Load(); got < least || got > least+int64(sec/10/gap)+1 {
				t.Errorf("%d were admitted, want just over %d", got, least)
			}
		})
	}
}

func TestASlowAttemptCountsOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := used(t, "none breaker=on breaker.slow=1s breaker.volume=4")
		go r.Do(t.Context(), taking(2*sec, errDown)) //nolint:errcheck // only the breaker matters
		time.Sleep(1500 * ms)
		repeat(t, r, 2, succeed)
		time.Sleep(sec)
		if state := r.State().Breaker; state != ebb.BreakerClosed {
			t.Fatalf("after three attempts the breaker is %v", state)
		}
		repeat(t, r, 1, fail)
		if r.State().Breaker != ebb.BreakerOpen {
			t.Error("two failures in four did not open it")
		}
	})
}
