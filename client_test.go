package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/ebbretry/ebb"
)

// With an Observer every attempt goes through both decisions. Without one,
// successes go around the lock. The same calls must leave the same guards.
func TestShortcutMatchesThePlainDecisions(t *testing.T) {
	const open = 4 * sec
	policies := []string{
		"", "budget.reserve=2", "budget.kind=plain budget.reserve=2 inflight=1", "within=1h timeout=1h",
		"breaker=on breaker.volume=4 breaker.open=4s", "breaker=20% breaker.volume=8 breaker.open=4s breaker.probes=2 budget.reserve=1",
	}
	results := []error{nil, nil, errDown, errDown, context.DeadlineExceeded, ebb.Permanent(errDown)}
	for _, text := range policies {
		policy := parse(t, "curve=none jitter=none "+text)
		rapid.Check(t, func(t *rapid.T) {
			rapid.SyncTest(t, func(t *rapid.T) {
				ctx := context.Background()
				quick, plain := &ebb.Retrier{Policy: policy}, &ebb.Retrier{Policy: policy, Observer: func(context.Context, ebb.Event) {}}
				compare := func(t *rapid.T) {
					if quick.State() != plain.State() {
						t.Fatalf("%v: %+v by the shortcut, %+v without", policy, quick.State(), plain.State())
					}
				}
				same := func(t *rapid.T, a, b any) {
					if fmt.Sprint(a) != fmt.Sprint(b) {
						t.Fatalf("%v: %v by the shortcut, %v without", policy, a, b)
					}
				}
				// A call may wait for a token, so the two must run side by side.
				together := func(t *rapid.T, do func(i int) any) {
					other := make(chan any)
					go func() { other <- do(1) }()
					same(t, do(0), <-other)
				}
				var pending [][2]*ebb.Call
				compare(t)
				t.Repeat(map[string]func(*rapid.T){
					"compare": compare,
					"do": func(t *rapid.T) {
						fn := returning(rapid.SampledFrom(results).Draw(t, "result"))
						for range rapid.IntRange(1, 12).Draw(t, "calls") {
							together(t, func(i int) any { return []*ebb.Retrier{quick, plain}[i].Do(ctx, fn) })
						}
					},
					"begin": func(t *rapid.T) {
						a, b := quick.Begin(ctx), plain.Begin(ctx)
						same(t, a.Next(), b.Next())
						pending = append(pending, [2]*ebb.Call{&a, &b})
					},
					"report": func(t *rapid.T) {
						if len(pending) == 0 {
							t.Skip()
						}
						calls, result := rapid.SampledFrom(pending).Draw(t, "call"), ebb.Result{Err: rapid.SampledFrom(results).Draw(t, "result")}
						same(t, calls[0].Report(result), calls[1].Report(result))
						together(t, func(i int) any { return calls[i].Next() })
					},
					"sleep": func(t *rapid.T) {
						if plain.State().Breaker == ebb.BreakerOpen {
							time.Sleep(open) // step over the part that is left to chance
						}
						time.Sleep(rapid.SampledFrom([]time.Duration{ms, 600 * ms, sec, 9 * sec, time.Minute}).Draw(t, "time"))
					},
				})
				compare(t)
			})
		})
	}
}

func TestConcurrentSuccessesAreAllCounted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "curve=none attempts=5001 budget=100% budget.kind=plain budget.reserve=5000")
		repeat(t, r, 1, fail) // empties the bucket
		var group sync.WaitGroup
		for range 400 {
			group.Go(func() {
				repeat(t, r, 10, succeed)
				r.State()
			})
		}
		group.Wait()
		if tokens := r.State().Tokens; tokens != 4000 {
			t.Errorf("4000 successes earned %v tokens", tokens)
		}
	})
}

func TestOneRetrierServesThousandsOfGoroutines(t *testing.T) {
	const goroutines, calls, inflight = 2000, 2, 50
	for _, policy := range []string{
		"default",
		"breaker=on breaker.open=100ms",
		"breaker=on breaker.open=100ms breaker.probes=3 breaker.slow=25ms throttle=on throttle.window=200ms rate=5000/s rate.burst=50 timeout=adaptive timeout.min=5ms within=1s",
	} {
		for _, observed := range []bool{false, true} {
			inBubble(t, fmt.Sprintf("%.30s observed=%v", policy, observed), func(t *testing.T) {
				r := fresh(t, fmt.Sprintf("%s base=10ms attempts=4 inflight=%d", policy, inflight))
				var made, attemptsSeen, endingsSeen atomic.Int64
				if observed {
					r.Observer = func(_ context.Context, e ebb.Event) {
						switch e.Kind {
						case ebb.EventAttempt:
							attemptsSeen.Add(1)
						case ebb.EventEnd:
							endingsSeen.Add(1)
						}
					}
				}
				var group sync.WaitGroup
				for id := range goroutines {
					group.Go(func() {
						random := rand.New(rand.NewPCG(1, uint64(id)))
						for range calls {
							time.Sleep(time.Duration(random.IntN(500)) * ms)
							made.Add(int64(unrulyCall(t, r, random, inflight)))
						}
					})
				}
				group.Wait()
				if observed && (attemptsSeen.Load() != made.Load() || endingsSeen.Load() != goroutines*calls) {
					t.Errorf("saw %d of %d attempts, and %d endings", attemptsSeen.Load(), made.Load(), endingsSeen.Load())
				}
				time.Sleep(time.Minute)
				if got := repeat(t, r, 10, succeed); got != 10 || r.State().Retrying != 0 || r.State().Breaker != ebb.BreakerClosed {
					t.Errorf("afterwards %d of 10 calls go through, and the state is %+v", got, r.State())
				}
			})
		}
	}
}

// unrulyCall makes a call that fails, stalls or is canceled at random, checks
// that it saw only its own progress, and returns its attempts.
func unrulyCall(t *testing.T, r *ebb.Retrier, random *rand.Rand, inflight int) (attempts int) {
	ctx, cancel := context.WithTimeout(t.Context(), time.Duration(1+random.IntN(2000))*ms)
	defer cancel()
	var last error
	err := r.Do(ctx, func(ctx context.Context) error {
		attempts++
		if ebb.Attempt(ctx) != attempts || r.State().Retrying > inflight {
			t.Errorf("attempt %d is numbered %d, with %+v", attempts, ebb.Attempt(ctx), r.State())
		}
		own := errors.New("this call's own")
		if random.IntN(20) == 0 {
			cancel()
		}
		last = taking(time.Duration(random.IntN(30))*ms, []error{nil, nil, nil, own, own, ebb.Permanent(own)}[random.IntN(6)])(ctx)
		return last
	})
	var ending *ebb.Error
	if errors.As(err, &ending) && (ending.Attempts != attempts || !errors.Is(ending.Err, last)) || err == nil && (attempts == 0 || last != nil) {
		t.Errorf("%d attempts, the last with %v, ended with %v", attempts, last, err)
	}
	return attempts
}
