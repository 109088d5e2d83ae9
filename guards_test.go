package ebb_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

func TestFirstCallGetsEveryAttempt(t *testing.T) {
	const policy = "attempts=50 timeout=1s budget.reserve=0 inflight=1 breaker=1% breaker.volume=1 breaker.open=1h throttle=1 rate=1/s"
	for name, fn := range map[string]func(context.Context) error{"errors": fail, "timeouts": hang} {
		inBubble(t, name, func(t *testing.T) {
			wantEnding(t, fresh(t, policy).Do(t.Context(), fn), ebb.ReasonAttempts, 50)
		})
	}
}

func TestGuardsErrorNamesItAndKeepsTheLastError(t *testing.T) {
	for reason, policy := range map[ebb.Reason]string{
		ebb.ReasonBudget:   "budget.reserve=0",
		ebb.ReasonInflight: "budget=off inflight=1",
		ebb.ReasonBreaker:  "budget=off breaker=on breaker.volume=3",
		ebb.ReasonThrottle: "budget=off throttle=on",
		ebb.ReasonRate:     "budget=off rate=1/h rate.burst=3 within=1m",
	} {
		inBubble(t, reason.String(), func(t *testing.T) {
			r := used(t, "curve=none attempts=100 "+policy)
			call, other := started(t, r), started(t, r)
			other.Report(ebb.Result{Err: errDown})
			for call.Report(ebb.Result{Err: errDown}); call.Next(); {
				call.Report(ebb.Result{Err: errDown})
			}
			if err := call.Err(); reasonOf(err) != reason || !strings.Contains(err.Error(), fmt.Sprintf("set %v=off", reason)) {
				t.Errorf("got %v", err)
			}
			wantWrapped(t, call.Err(), errDown)
		})
	}
}

func TestUnlimitedCallWaitsAtTheCap(t *testing.T) {
	const policy = "base=1ms cap=10s jitter=none attempts=unlimited "
	inBubble(t, "budget", func(t *testing.T) {
		r := used(t, policy+"budget.kind=plain budget.reserve=1")
		play(t.Context(), r, failingFirst(3)).want(t, ebb.ReasonSuccess, ms+20*sec, 0, ms, ms+10*sec, ms+20*sec)
	})
	inBubble(t, "breaker", func(t *testing.T) {
		r := used(t, policy+"breaker=on breaker.volume=1 breaker.open=5s")
		play(t.Context(), r, failingFirst(2)).want(t, ebb.ReasonSuccess, 20*sec, 0, 10*sec, 20*sec)
	})
	inBubble(t, "inflight", func(t *testing.T) {
		r := used(t, policy+"inflight=1")
		holder := started(t, r)
		holder.Report(ebb.Result{Err: errDown})
		time.AfterFunc(25*sec, holder.Close)
		play(t.Context(), r, failingFirst(1)).want(t, ebb.ReasonSuccess, 30*sec, 0, 30*sec)
	})
	inBubble(t, "throttle", func(t *testing.T) {
		play := play(t.Context(), used(t, policy+"throttle=on"), failingFirst(30))
		if play.err != nil || len(play.starts) != 31 {
			t.Errorf("%v after %d attempts", play.err, len(play.starts))
		}
	})
	inBubble(t, "but not past within", func(t *testing.T) {
		r := used(t, policy+"budget.kind=plain budget.reserve=0 within=15s")
		play(t.Context(), r, fail).want(t, ebb.ReasonBudget, 10*sec, 0, 10*sec)
	})
	inBubble(t, "with no cap", func(t *testing.T) {
		r := used(t, policy+"cap=off budget.kind=plain budget.reserve=0")
		play(t.Context(), r, failingFirst(1)).want(t, ebb.ReasonSuccess, 20*sec, 0, 20*sec)
	})
}

func TestBudgetHoldsHoweverFastFailuresCome(t *testing.T) {
	for _, took := range []time.Duration{0, 5 * ms, sec} {
		inBubble(t, took.String(), func(t *testing.T) {
			const calls = 1000
			if attempts := repeat(t, new(ebb.Retrier), calls, taking(took, errDown)); attempts > calls*11/10 {
				t.Errorf("%d attempts for %d calls", attempts, calls)
			}
		})
	}
}

func TestBudgetRefillsOnceTheServiceHeals(t *testing.T) {
	for name, fn := range map[string]func(context.Context) error{"errors": fail, "timeouts": hang} {
		onEveryPath(t, name, "timeout=10ms", func(t *testing.T, r *ebb.Retrier) {
			repeat(t, r, 200, fn)
			if r.Policy.Breaker == 0 {
				wantEnding(t, r.Do(t.Context(), fn), ebb.ReasonBudget, 1)
			}
			repeat(t, r, 1000, func(ctx context.Context) error { return taking(ms, nil)(ctx) })
			time.Sleep(5 * sec)
			repeat(t, r, 200, succeed)
			wantEnding(t, r.Do(t.Context(), fn), ebb.ReasonAttempts, 3)
		})
	}
}

func TestPlainBudgetIsABareTokenBucket(t *testing.T) {
	onEveryPath(t, "", "curve=none attempts=100 budget=25% budget.reserve=4 budget.kind=plain", func(t *testing.T, r *ebb.Retrier) {
		repeat(t, r, 1000, succeed) // the bucket is full already
		wantEnding(t, r.Do(t.Context(), fail), ebb.ReasonBudget, 5)
		time.Sleep(time.Hour) // time earns nothing
		wantEnding(t, r.Do(t.Context(), fail), ebb.ReasonBudget, 1)
		repeat(t, r, 11, succeed)
		time.Sleep(time.Hour) // and takes nothing
		if tokens := r.State().Tokens; tokens != 2.75 {
			t.Errorf("%v tokens", tokens)
		}
		r.Classify = func(error) ebb.Class { return ebb.ClassRefused } // no failure is free
		wantEnding(t, r.Do(t.Context(), fail), ebb.ReasonBudget, 3)
	})
}

func TestCancellationsAndPermanentErrorsDoNotCount(t *testing.T) {
	const policy = "breaker=on breaker.volume=1 breaker.slow=1ms throttle=on timeout=adaptive"
	inBubble(t, "neither", func(t *testing.T) {
		r, idle := fresh(t, policy), fresh(t, policy)
		idle.State()
		for range 50 {
			ctx, cancel := context.WithCancel(t.Context())
			time.AfterFunc(10*ms, cancel)
			wantEnding(t, r.Do(ctx, hang), ebb.ReasonCanceled, 1)
			wantEnding(t, r.Do(t.Context(), taking(10*ms, ebb.Permanent(errDown))), ebb.ReasonPermanent, 1)
		}
		if r.State() != idle.State() {
			t.Errorf("the state is %+v, and with no calls %+v", r.State(), idle.State())
		}
	})
	inBubble(t, "an expired deadline does", func(t *testing.T) {
		r := fresh(t, policy)
		ctx, cancel := context.WithTimeout(t.Context(), ms)
		defer cancel()
		wantEnding(t, r.Do(ctx, hang), ebb.ReasonDeadline, 1)
		wantBreaker(t, r, ebb.BreakerOpen)
	})
}

func TestInflightLimitsRetriesButNotFirstAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "base=1s jitter=none budget=off inflight=3")
		for range 2 { // the slots come back
			var group sync.WaitGroup
			calls := make([]played, 10)
			for i := range calls {
				group.Go(func() { calls[i] = play(t.Context(), r, failingFirst(2)) })
			}
			synctest.Wait()
			if retrying := r.State().Retrying; retrying != 3 {
				t.Errorf("%d calls are retrying", retrying)
			}
			group.Wait()
			stopped := slices.DeleteFunc(calls, func(p played) bool { return p.err == nil })
			if len(stopped) != 7 {
				t.Errorf("%d calls were stopped", len(stopped))
			}
			for _, p := range stopped {
				p.want(t, ebb.ReasonInflight, 0, 0)
			}
		}
	})
}

func TestInflightShareFollowsTheAttemptsInFlight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "base=1s jitter=none budget=off inflight=3 inflight.share=20%")
		for _, c := range []struct{ slow, want int }{{0, 3}, {50, 10}, {24, 4}, {0, 3}} {
			var group sync.WaitGroup
			for range c.slow {
				group.Go(func() {
					_ = r.Do(t.Context(), func(context.Context) error { time.Sleep(time.Minute); return nil })
				})
			}
			for range 20 {
				synctest.Wait()
				group.Go(func() { play(t.Context(), r, failingFirst(1)) })
			}
			synctest.Wait()
			if retrying := r.State().Retrying; retrying != c.want {
				t.Errorf("with %d attempts in flight, %d calls are retrying, want %d", c.slow, retrying, c.want)
			}
			group.Wait()
		}
	})
}

func TestInflightWindowFollowsTheAttemptsBegunLately(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "base=1s jitter=none budget=off inflight=3 inflight.share=10% inflight.window=10s")
		// The first attempts of the 20 failing calls count too.
		for _, c := range []struct {
			ago  time.Duration
			want int
		}{{0, 12}, {8 * time.Second, 12}, {11 * time.Second, 3}} {
			for range 100 {
				play(t.Context(), r, succeed)
			}
			time.Sleep(c.ago)
			var group sync.WaitGroup
			for range 20 {
				group.Go(func() { play(t.Context(), r, failingFirst(1)) })
				synctest.Wait()
			}
			if retrying := r.State().Retrying; retrying != c.want {
				t.Errorf("%v after 100 attempts, %d calls are retrying, want %d", c.ago, retrying, c.want)
			}
			group.Wait()
			time.Sleep(time.Minute)
		}
	})
}

func TestRate(t *testing.T) {
	inBubble(t, "a burst, then even turns", func(t *testing.T) {
		r, starts := fresh(t, "rate=10/s rate.burst=3"), make([]time.Duration, 6)
		var group sync.WaitGroup
		for i := range starts {
			group.Go(func() { starts[i] = play(t.Context(), r, succeed).took.Round(time.Microsecond) })
		}
		group.Wait()
		slices.Sort(starts)
		if !slices.Equal(starts, []time.Duration{0, 0, 0, 100 * ms, 200 * ms, 300 * ms}) {
			t.Errorf("started at %v", starts)
		}
	})
	inBubble(t, "retries take turns too", func(t *testing.T) {
		play(t.Context(), fresh(t, "curve=none rate=1/s"), fail).want(t, ebb.ReasonAttempts, 2*sec, 0, sec, 2*sec)
	})
	inBubble(t, "a turn past the deadline is refused at once, and not kept", func(t *testing.T) {
		r := used(t, "rate=1/s")
		ctx, cancel := context.WithTimeout(t.Context(), 500*ms)
		defer cancel()
		for range 5 {
			play(ctx, r, succeed).want(t, ebb.ReasonRate, 0)
		}
		play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, sec, sec)
	})
	inBubble(t, "a canceled call hands back its turn", func(t *testing.T) {
		r := used(t, "rate=1/s")
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(500*ms, cancel)
		play(ctx, r, succeed).want(t, ebb.ReasonCanceled, 500*ms)
		play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, 500*ms, 500*ms)
	})
}

func TestAdaptiveTimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "curve=none budget=off timeout=adaptive timeout.max=2s attempts=4")
		wantTimeout := func(want time.Duration) {
			t.Helper()
			if got := r.State().Timeout; got != want {
				t.Errorf("the timeout is %v, want %v", got, want)
			}
		}
		wantTimeout(sec)
		repeat(t, r, 1, taking(100*ms, nil))
		wantTimeout(300 * ms)
		repeat(t, r, 1, taking(ms, errDown)) // a quick refusal is no round trip
		wantTimeout(300 * ms)
		play(t.Context(), r, hang).want(t, ebb.ReasonAttempts, 4100*ms, 0, 300*ms, 900*ms, 2100*ms)
		repeat(t, r, 1, failingFirst(1)) // Karn's rule
		wantTimeout(2 * sec)
		repeat(t, r, 1, taking(100*ms, nil))
		wantTimeout(250 * ms)
	})
}

func TestAFewFailuresDoNotStartTheThrottle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := used(t, "none throttle=on")
		repeat(t, r, 9, fail)
		var group sync.WaitGroup
		for range 1000 {
			group.Go(func() { wantEnding(t, r.Do(t.Context(), taking(ms, nil)), ebb.ReasonSuccess, 1) })
		}
		group.Wait()
	})
}
