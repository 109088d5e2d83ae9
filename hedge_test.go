package ebb_test

import (
	"context"
	"errors"
	"math/rand/v2"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
	"weak"

	"github.com/ebbretry/ebb"
)

// inTurn is an attempt that acts as the nth of the given ones, or the last.
func inTurn(attempts ...func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error { return attempts[min(ebb.Attempt(ctx), len(attempts))-1](ctx) }
}

// playHedged is play for attempts that overlap.
func playHedged(ctx context.Context, r *ebb.Retrier, fn func(context.Context) error) played {
	var mu sync.Mutex
	var starts []time.Duration
	began := time.Now()
	err := r.Do(ctx, func(ctx context.Context) error {
		mu.Lock()
		starts = append(starts, time.Since(began))
		mu.Unlock()
		return fn(ctx)
	})
	mu.Lock()
	defer mu.Unlock()
	return played{slices.Clone(starts), time.Since(began), err}
}

func TestWhichOfTwoAttemptsDecides(t *testing.T) {
	no := ebb.Permanent(errDown)
	type attempts = []func(context.Context) error
	for name, test := range map[string]struct {
		attempts attempts
		reason   ebb.Reason
		took     time.Duration
		starts   []time.Duration
	}{
		"a quick first needs no hedge":      {attempts{taking(29*ms, nil)}, ebb.ReasonSuccess, 29 * ms, []time.Duration{0}},
		"a quick failure is retried":        {attempts{fail, taking(sec, nil)}, ebb.ReasonSuccess, 1100 * ms, []time.Duration{0, 100 * ms}},
		"the hedge wins":                    {attempts{hang, taking(5*ms, nil)}, ebb.ReasonSuccess, 35 * ms, []time.Duration{0, 30 * ms}},
		"the first still wins":              {attempts{taking(40*ms, nil), hang}, ebb.ReasonSuccess, 40 * ms, []time.Duration{0, 30 * ms}},
		"the hedge's quick error does not":  {attempts{taking(sec, nil), fail}, ebb.ReasonSuccess, sec, []time.Duration{0, 30 * ms}},
		"nor its permanent one":             {attempts{taking(sec, nil), returning(no)}, ebb.ReasonSuccess, sec, []time.Duration{0, 30 * ms}},
		"nor the first's error":             {attempts{taking(40*ms, errDown), taking(70*ms, nil)}, ebb.ReasonSuccess, 100 * ms, []time.Duration{0, 30 * ms}},
		"the first's final answer stands":   {attempts{taking(40*ms, no), hang}, ebb.ReasonPermanent, 40 * ms, []time.Duration{0, 30 * ms}},
		"two failures are two attempts":     {attempts{taking(50*ms, errDown), fail}, ebb.ReasonAttempts, 150 * ms, []time.Duration{0, 30 * ms, 150 * ms}},
		"either can forbid a retry":         {attempts{taking(50*ms, errDown), returning(no)}, ebb.ReasonPermanent, 50 * ms, []time.Duration{0, 30 * ms}},
		"either can ask for a wait":         {attempts{taking(50*ms, errDown), returning(ebb.After(errDown, sec)), succeed}, ebb.ReasonSuccess, 1050 * ms, []time.Duration{0, 30 * ms, 1050 * ms}},
		"each has the whole of its timeout": {attempts{hang, hang, succeed}, ebb.ReasonSuccess, 2130 * ms, []time.Duration{0, 30 * ms, 2130 * ms}},
	} {
		inBubble(t, name, func(t *testing.T) {
			r := fresh(t, "hedge=30ms timeout=2s curve=constant base=100ms jitter=none inflight=1 inflight.share=1%")
			playHedged(t.Context(), r, inTurn(test.attempts...)).want(t, test.reason, test.took, test.starts...)
			if retrying := r.State().Retrying; retrying != 0 {
				t.Errorf("%d calls are still retrying", retrying)
			}
		})
	}
}

type closable struct {
	ctx    context.Context
	closed atomic.Bool
}

func (c *closable) Close() error { c.closed.Store(true); return nil }

func TestTheLoserIsCancelledAndClosedAndTheWinnerIsNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancelCause(t.Context())
		defer cancel(nil)
		var made [2]closable
		began := time.Now()
		got, err := ebb.Get(ctx, fresh(t, "hedge=30ms"), func(ctx context.Context) (*closable, error) {
			n := ebb.Attempt(ctx) - 1
			made[n].ctx = ctx
			time.Sleep(time.Duration(1-n) * sec) // the first does not heed its context
			return &made[n], nil
		})
		if err != nil || got != &made[1] || time.Since(began) != 30*ms {
			t.Fatalf("got %v after %v", err, time.Since(began))
		}
		time.Sleep(sec)
		synctest.Wait()
		if made[0].ctx.Err() == nil || !made[0].closed.Load() || got.ctx.Err() != nil || got.closed.Load() {
			t.Errorf("the loser: %v, closed %v; the winner: %v, closed %v", made[0].ctx.Err(), made[0].closed.Load(), got.ctx.Err(), got.closed.Load())
		}
		cancel(errDown)
		synctest.Wait()
		if cause := context.Cause(got.ctx); !errors.Is(cause, errDown) {
			t.Errorf("after the caller's context ended, the winner's has %v", cause)
		}
	})
}

func TestWinnersDoNotPileUpUnderALastingContext(t *testing.T) {
	limited, cancel := context.WithTimeout(t.Context(), time.Hour)
	defer cancel()
	soon, cancel := context.WithTimeout(t.Context(), 50*sec)
	defer cancel()
	for _, ctx := range []context.Context{t.Context(), limited, soon} {
		// What the parent would keep, if it kept anything, leads back to this.
		type marker struct{ context.Context }
		parent := &marker{ctx}
		kept := weak.Make(parent)
		_ = fresh(t, "hedge=1h").Do(parent, succeed)
		for i := 0; i < 100 && kept.Value() != nil; i++ {
			collect()
		}
		if kept.Value() != nil {
			t.Errorf("%v still holds the attempt's context", ctx)
		}
	}
}

func TestAWinnerThatItsParentHoldsGoesWithIt(t *testing.T) {
	type scope struct{ won context.Context }
	held := new(scope)
	kept := weak.Make(held)
	ctx, cancel := context.WithCancel(context.WithValue(context.Background(), scope{}, held))
	held.won, _ = ebb.Get(ctx, fresh(t, "hedge=1h"), func(ctx context.Context) (context.Context, error) { return ctx, nil })
	cancel()
	for i := 0; i < 100 && kept.Value() != nil; i++ {
		collect()
	}
	if kept.Value() != nil {
		t.Error("the parent's values are still held")
	}
}

// collect gives the collector and its cleanups a turn.
func collect() {
	for range 3 {
		runtime.GC()
		time.Sleep(ms)
	}
}

func TestAWinnerIsStillCancelledAfterACollection(t *testing.T) {
	// Each keeps the context in another way, and returns a channel that is closed when that ends.
	for name, keep := range map[string]func(context.Context) <-chan struct{}{
		"by AfterFunc": func(ctx context.Context) <-chan struct{} {
			ended := make(chan struct{})
			context.AfterFunc(ctx, func() { close(ended) })
			return ended
		},
		"by a child, as net/http does": func(ctx context.Context) <-chan struct{} {
			child, cancel := context.WithCancel(ctx)
			t.Cleanup(cancel)
			return child.Done()
		},
	} {
		ctx, cancel := context.WithCancel(t.Context())
		ended, _ := ebb.Get(ctx, fresh(t, "hedge=1h"), func(ctx context.Context) (<-chan struct{}, error) {
			return keep(ctx), nil
		})
		collect()
		select {
		case <-ended:
			t.Errorf("%s: the collector ended it", name)
		default:
		}
		cancel()
		select {
		case <-ended:
		case <-time.After(10 * sec):
			t.Errorf("%s: it was never cancelled", name)
		}
	}
}

func TestAnAttemptHasTheCallersDeadline(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Hour, errDown)
		defer cancel()
		won, _ := ebb.Get(ctx, fresh(t, "hedge=30ms"), func(ctx context.Context) (context.Context, error) { return ctx, nil })
		<-won.Done()
		if deadline, _ := won.Deadline(); !deadline.Equal(time.Now()) || !errors.Is(won.Err(), context.DeadlineExceeded) || !errors.Is(context.Cause(won), errDown) {
			t.Errorf("it ended with %v and %v, for a deadline of %v", won.Err(), context.Cause(won), deadline)
		}
	})
}

func TestALoserWithNothingOfItsOwnIsNotClosed(t *testing.T) {
	cached := new(closable)
	for _, values := range [][2]*closable{{cached, cached}, {nil, cached}} {
		synctest.Test(t, func(t *testing.T) {
			got, err := ebb.Get(t.Context(), fresh(t, "hedge=30ms"), func(ctx context.Context) (*closable, error) {
				n := ebb.Attempt(ctx) - 1
				time.Sleep(time.Duration(1-n) * sec)
				return values[n], nil
			})
			time.Sleep(2 * sec)
			if err != nil || got.closed.Load() {
				t.Errorf("got %v; the winner's value was closed: %v", err, got.closed.Load())
			}
		})
	}
}

func TestLosersCountAgainstNobody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen recorder
		r := &ebb.Retrier{Policy: parse(t, "hedge=30ms breaker=10% breaker.volume=2 throttle=1 throttle.volume=2"), Observer: seen.observe}
		for range 10 {
			playHedged(t.Context(), r, inTurn(hang, succeed)).want(t, ebb.ReasonSuccess, 30*ms, 0, 30*ms)
		}
		if state := r.State(); state.Breaker != ebb.BreakerClosed || state.Throttled != 0 || len(seen.of(ebb.EventHedge)) != 10 || len(seen.of(ebb.EventAttempt)) != 10 {
			t.Errorf("the state is %+v, after %d hedges and %d attempts", state, len(seen.of(ebb.EventHedge)), len(seen.of(ebb.EventAttempt)))
		}
	})
}

func TestHedgesHaveABudget(t *testing.T) {
	const calls = 2000
	for name, test := range map[string]struct {
		policy      string
		hedge       func(context.Context) error
		least, most int
	}{
		"that win":       {"hedge=30ms", succeed, calls / 10, calls/10 + 10},
		"on another":     {"hedge=30ms hedge.budget=50%", succeed, calls / 2, calls/2 + 10},
		"that lose":      {"hedge=30ms", hang, 1, calls / 25}, // the share of wins takes about 60 to fall
		"in an overload": {"hedge=30ms timeout=40ms", hang, 1, 10},
	} {
		inBubble(t, name, func(t *testing.T) {
			var seen recorder
			r := &ebb.Retrier{Policy: parse(t, test.policy), Observer: seen.observe}
			for range calls {
				_ = r.Do(t.Context(), inTurn(taking(50*ms, nil), test.hedge))
			}
			if hedges := len(seen.of(ebb.EventHedge)); hedges < test.least || hedges > test.most {
				t.Errorf("%d hedges, want %d to %d", hedges, test.least, test.most)
			}
		})
	}
}

func TestHedgingCutsTheTailForLittleLoad(t *testing.T) {
	const calls = 5000
	measure := func(text string) (p99 time.Duration, load float64) {
		synctest.Test(t, func(t *testing.T) {
			var mu sync.Mutex
			r, random, took := fresh(t, text), rand.New(rand.NewPCG(1, 1)), make([]time.Duration, calls)
			for i := range took {
				p := playHedged(t.Context(), r, func(ctx context.Context) error {
					mu.Lock()
					work := 8*ms + time.Duration(random.Float64()*float64(4*ms))
					if random.Float64() < 0.02 {
						work *= 20
					}
					mu.Unlock()
					return taking(work, nil)(ctx)
				})
				took[i], load = p.took, load+float64(len(p.starts))/calls
			}
			slices.Sort(took)
			p99 = took[calls*99/100]
		})
		return p99, load
	}
	without, _ := measure("default")
	for _, text := range []string{"hedge=p95", "hedge=20ms"} {
		if p99, load := measure(text); p99 > without/5 || load > 1.06 {
			t.Errorf("%s: p99 is %v against %v, for a load of %.3f", text, p99, without, load)
		}
	}
}

func TestAPercentileFollowsTheService(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, random := fresh(t, "hedge=p90"), rand.New(rand.NewPCG(2, 2))
		if hedge := r.State().Hedge; hedge != 0 {
			t.Errorf("with nothing measured, the hedge is %v", hedge)
		}
		for _, longest := range []time.Duration{100 * ms, 10 * ms, sec} {
			for range 3000 {
				_ = r.Do(t.Context(), taking(time.Duration(random.Float64()*float64(longest)), nil))
			}
			// A bucket is 9% wide, and 250 samples place the percentile within 8%, at four standard errors.
			if hedge := r.State().Hedge; hedge < longest*82/100 || hedge > longest*107/100 {
				t.Errorf("with times up to %v, the hedge is %v", longest, hedge)
			}
		}
	})
}

func TestAHedgeDoesNotPassOtherGuards(t *testing.T) {
	inBubble(t, "a rate", func(t *testing.T) {
		playHedged(t.Context(), fresh(t, "hedge=30ms rate=1/s"), taking(50*ms, nil)).want(t, ebb.ReasonSuccess, 50*ms, 0)
	})
	inBubble(t, "a quota", func(t *testing.T) {
		r := fresh(t, "hedge=30ms rate=adaptive")
		limitedOnce(t, r, sec)
		playHedged(t.Context(), r, taking(50*ms, nil)).want(t, ebb.ReasonSuccess, 1050*ms, sec)
	})
}

func TestAPanicInAHedgeReachesTheCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "hedge=30ms")
		defer func() {
			if got := recover(); got != "boom" {
				t.Errorf("recovered %v", got)
			}
		}()
		_ = r.Do(t.Context(), inTurn(hang, func(context.Context) error { panic("boom") }))
	})
}

func TestHedgeText(t *testing.T) {
	for text, want := range map[string]ebb.Policy{
		"hedge=p95":                            {HedgePercentile: 95},
		"Hedge = P99.9":                        {HedgePercentile: 99.9},
		"hedge=p95 hedge=30 ms":                {Hedge: 30 * ms},
		"hedge=1s hedge.budget=5%":             {Hedge: sec, HedgeBudget: 0.05},
		"hedge=p95 hedge.budget=5% hedge=none": {},
	} {
		if got := parse(t, text); got != want || parse(t, got.String()) != want {
			t.Errorf("%s is read as %v", text, got)
		}
	}
	for _, text := range []string{"hedge=95", "hedge=p", "hedge=p100", "hedge=p5", "hedge=on", "none hedge=p95", "hedge=2s timeout=1s", "hedge.budget=5%"} {
		var invalid *ebb.PolicyError
		if _, err := ebb.ParsePolicy(text); !errors.As(err, &invalid) || invalid.Key != "hedge" {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
