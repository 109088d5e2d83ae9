package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/time/rate"

	"github.com/ebbretry/ebb"
)

var errLimited = errors.New("limited")

func limitedIsRateLimited(err error) ebb.Class {
	if errors.Is(err, errLimited) {
		return ebb.ClassRateLimited
	}
	return 0
}

func underQuota(t *testing.T, text string) *ebb.Retrier {
	return &ebb.Retrier{Policy: parse(t, text), Classify: limitedIsRateLimited}
}

// A limiter returns 0 if it accepts a request now, or how long until it would.
type limiter func() time.Duration

func bucket(perSecond float64, burst int) limiter {
	tokens := rate.NewLimiter(rate.Limit(perSecond), burst)
	return func() time.Duration {
		if tokens.Allow() {
			return 0
		}
		return max(1, time.Duration((1-tokens.Tokens())/perSecond*float64(sec)))
	}
}

func fixedWindow(perSecond int, offset time.Duration) limiter {
	start, used := time.Now().Add(-offset), 0
	return func() time.Duration {
		if passed := time.Since(start).Truncate(sec); passed > 0 {
			start, used = start.Add(passed), 0
		}
		used++
		if used <= perSecond {
			return 0
		}
		return sec - time.Since(start)
	}
}

var hints = map[string]func(time.Duration) time.Duration{
	"no hint":       func(time.Duration) time.Duration { return 0 },
	"exact hint":    func(wait time.Duration) time.Duration { return wait },
	"whole seconds": func(wait time.Duration) time.Duration { return (wait + sec - 1).Truncate(sec) },
}

type batchResult struct {
	took    time.Duration
	lost    int
	refused float64 // share of the attempts made after the first two seconds
}

func runBatch(ctx context.Context, r *ebb.Retrier, calls, workers int, latency time.Duration, limit limiter, hint func(time.Duration) time.Duration) batchResult {
	var mu sync.Mutex
	var sent, refused int
	began, random := time.Now(), rand.New(rand.NewPCG(1, 2))
	serve := func(context.Context) error {
		time.Sleep(latency / 2)
		mu.Lock()
		wait, work := limit(), time.Duration(random.Float64()*float64(latency))
		if time.Since(began) > 2*sec {
			sent++
			refused += min(1, int(wait))
		}
		mu.Unlock()
		if wait > 0 {
			time.Sleep(latency / 2)
			return ebb.After(errLimited, hint(wait))
		}
		time.Sleep(work)
		return nil
	}
	var taken, lost atomic.Int64
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for taken.Add(1) <= int64(calls) {
				if r.Do(ctx, serve) != nil {
					lost.Add(1)
				}
			}
		})
	}
	wg.Wait()
	return batchResult{time.Since(began), int(lost.Load()), float64(refused) / float64(max(1, sent))}
}

// Few workers spread the first burst over several round trips, in which the server refills.
func TestASlowFirstBurstIsNotTakenForALargeBucket(t *testing.T) {
	inBubble(t, "8 workers", func(t *testing.T) {
		got := runBatch(t.Context(), underQuota(t, "rate=adaptive"), 2000, 8, 30*ms, bucket(100, 10), hints["whole seconds"])
		if got.lost > 0 || got.took > 26*sec {
			t.Errorf("%+v", got)
		}
	})
}

// The least time is what the calls beyond a first burst take at the quota.
func TestABatchFindsTheQuota(t *testing.T) {
	servers := map[string]struct {
		limit func() limiter
		least time.Duration
	}{
		"bucket of 10":  {func() limiter { return bucket(100, 10) }, 19900 * ms},
		"bucket of 100": {func() limiter { return bucket(100, 100) }, 19 * sec},
		"fixed window":  {func() limiter { return fixedWindow(100, 0) }, 19 * sec},
	}
	for i, test := range []struct{ policy, hint, server string }{
		{"rate=adaptive", "no hint", "bucket of 10"}, {"rate=adaptive", "no hint", "bucket of 100"}, {"rate=adaptive", "no hint", "fixed window"},
		{"rate=adaptive", "exact hint", "bucket of 10"}, {"rate=adaptive", "exact hint", "fixed window"},
		{"rate=adaptive", "whole seconds", "bucket of 100"}, {"rate=adaptive", "whole seconds", "fixed window"},
		{"rate=1000/s", "whole seconds", "bucket of 100"},
	} {
		workers := []int{16, 2000}[i%2] // The sweep has every combination.
		inBubble(t, fmt.Sprint(test, workers), func(t *testing.T) {
			server := servers[test.server]
			got := runBatch(t.Context(), underQuota(t, test.policy), 2000, workers, 2*ms, server.limit(), hints[test.hint])
			if got.lost > 0 || got.refused >= 0.1 || got.took > server.least*11/10 {
				t.Errorf("%+v, where the least time is %v", got, server.least)
			}
		})
	}
}

// limitedOnce has r hear "come back after wait", from a call that then leaves.
func limitedOnce(t *testing.T, r *ebb.Retrier, wait time.Duration) {
	call := r.Begin(t.Context())
	defer call.Close()
	call.Next()
	call.Report(ebb.Result{Err: errLimited, Class: ebb.ClassRateLimited, After: wait})
}

// highRate is a fixed rate that holds no call up by itself.
const highRate = "rate=10000/s rate.burst=1000"

func TestUnderARateComeBackAtHoldsOtherCalls(t *testing.T) {
	inBubble(t, "and releases them spread out", func(t *testing.T) {
		r := fresh(t, highRate)
		limitedOnce(t, r, 2*sec)
		if state := r.State(); state.HeldFor != 2*sec {
			t.Errorf("the state is %+v", state)
		}
		starts := make([]time.Duration, 100)
		var wg sync.WaitGroup
		for i := range starts {
			wg.Go(func() { starts[i] = play(t.Context(), r, succeed).starts[0] })
		}
		wg.Wait()
		slices.Sort(starts)
		if starts[0] != 2*sec || starts[9] < 2100*ms || starts[99] > 4*sec {
			t.Errorf("the calls started at %v", starts)
		}
	})
	inBubble(t, "but fails one that cannot wait", func(t *testing.T) {
		r := fresh(t, highRate)
		limitedOnce(t, r, 2*sec)
		ctx, cancel := context.WithTimeout(t.Context(), sec)
		defer cancel()
		play(ctx, r, succeed).want(t, ebb.ReasonQuota, 0)
	})
	inBubble(t, "only for a while", func(t *testing.T) {
		r := fresh(t, highRate)
		limitedOnce(t, r, 2*sec)
		time.Sleep(12 * sec)
		for range 100 {
			play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, 0, 0)
		}
		if state := r.State(); state.Pace != 0 {
			t.Errorf("the state is %+v", state)
		}
	})
	inBubble(t, "but not for another failure's wait", func(t *testing.T) {
		r := fresh(t, highRate+" attempts=1")
		_ = r.Do(t.Context(), returning(ebb.After(errDown, 2*sec)))
		play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, 0, 0)
	})
	for text, want := range map[string]time.Duration{"default": 0, "breaker=on": 0, "textbook": 0, "aws": 0, "textbook rate=1000/s": 2 * sec, "none rate=adaptive": 2 * sec} {
		inBubble(t, text, func(t *testing.T) {
			r := fresh(t, text)
			limitedOnce(t, r, 2*sec)
			play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, want, want)
		})
	}
}

func TestCallsThatLeaveTheQueueHoldNobodyUp(t *testing.T) {
	inBubble(t, "cancelled", func(t *testing.T) {
		r := fresh(t, highRate)
		limitedOnce(t, r, 2*sec)
		ctx, cancel := context.WithCancel(t.Context())
		var wg sync.WaitGroup
		for range 500 {
			wg.Go(func() { _ = r.Do(ctx, succeed) })
		}
		time.Sleep(sec)
		cancel()
		wg.Wait()
		play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, sec, sec)
	})
}

func TestAnAdaptiveRateEndsACallThatIsAlwaysRefused(t *testing.T) {
	for text, most := range map[string]int{"rate=adaptive": 3 + 16, "rate=adaptive attempts=1": 1} {
		inBubble(t, text, func(t *testing.T) {
			r := underQuota(t, text)
			_ = r.Do(t.Context(), succeed)
			wantEnding(t, r.Do(t.Context(), returning(errLimited)), ebb.ReasonAttempts, most)
		})
	}
}

// With no line, the calls would take their own time and that of the holds.
func TestRefusalsByChanceDoNotSlowCallsToACrawl(t *testing.T) {
	for _, text := range []string{highRate, "rate=adaptive"} {
		for _, oneIn := range []int{10, 50} {
			inBubble(t, fmt.Sprint(text, oneIn), func(t *testing.T) {
				random, calls := rand.New(rand.NewPCG(4, 4)), 100*oneIn
				unpaced := time.Duration(calls) * 10 * ms
				got := runBatch(t.Context(), underQuota(t, text), calls, 1, 10*ms, func() time.Duration {
					if random.IntN(oneIn) > 0 {
						return 0
					}
					unpaced += sec
					return sec
				}, hints["exact hint"])
				if got.took > 8*unpaced { // chance takes it from 2 to 4 times, and a crawl past 15
					t.Errorf("%+v, against %v with no line", got, unpaced)
				}
			})
		}
	}
}

func TestASlowQuotaWithNoHintIsStillFound(t *testing.T) {
	inBubble(t, "2 a second", func(t *testing.T) {
		got := runBatch(t.Context(), underQuota(t, "rate=adaptive"), 500, 16, 2*ms, bucket(2, 2), hints["no hint"])
		if got.lost > 5 || got.refused > 0.5 || got.took > 275*sec {
			t.Errorf("%+v, where the least time is 249s", got)
		}
	})
}

func TestThePaceComesBackSoonAfterAnOutage(t *testing.T) {
	inBubble(t, "in which a few calls got through", func(t *testing.T) {
		const outage, hold = 5 * time.Minute, 30 * sec
		began, window := time.Now(), time.Duration(-1)
		got := runBatch(t.Context(), underQuota(t, highRate+" attempts=20"), 10_000, 16, 20*ms, func() time.Duration {
			passed := time.Since(began)
			if passed < outage && passed/hold == window {
				return hold
			}
			window = passed / hold
			return 0
		}, hints["exact hint"])
		if got.lost > 0 || got.took > outage+hold+time.Minute {
			t.Errorf("%+v, where the calls need 13s and the outage lasts %v", got, outage)
		}
	})
}

func TestWorkersWaitOutASlowQuota(t *testing.T) {
	inBubble(t, "one in ten seconds", func(t *testing.T) {
		got := runBatch(t.Context(), underQuota(t, highRate+" attempts=10"), 200, 16, ms, bucket(0.1, 1), hints["whole seconds"])
		if got.lost > 0 || got.took > 2*2000*sec {
			t.Errorf("%+v", got)
		}
	})
}

func TestAHeldCallSaysHowLongAndWhy(t *testing.T) {
	const why = "the server's rate limit asked for a wait of 30s, so this call is held for 28s"
	held := func(t *testing.T, observer ebb.Observer) *ebb.Retrier {
		r := &ebb.Retrier{Policy: parse(t, "rate=adaptive attempts=1"), Observer: observer}
		limitedOnce(t, r, 30*sec)
		time.Sleep(2 * sec)
		return r
	}
	inBubble(t, "when it cannot wait", func(t *testing.T) {
		r := held(t, nil)
		ctx, cancel := context.WithTimeout(t.Context(), sec)
		defer cancel()
		if err := r.Do(ctx, succeed); reasonOf(err) != ebb.ReasonQuota || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v", err)
		}
	})
	inBubble(t, "when its caller leaves", func(t *testing.T) {
		r := held(t, nil)
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(sec, cancel)
		if err := r.Do(ctx, succeed); !errors.Is(err, context.Canceled) || !strings.Contains(err.Error(), why) {
			t.Errorf("got %v", err)
		}
	})
	inBubble(t, "in the log", func(t *testing.T) {
		var log strings.Builder
		_ = held(t, ebb.LogTo(slog.New(slog.NewTextHandler(&log, nil)))).Do(t.Context(), succeed)
		if want := `level=INFO msg="held by the server's rate limit" attempt=0 wait=28s`; !strings.Contains(log.String(), want) {
			t.Errorf("the log is:\n%s", log.String())
		}
	})
	inBubble(t, "at the send rate", func(t *testing.T) {
		r := fresh(t, "rate=1/m within=1s")
		_ = r.Do(t.Context(), succeed)
		if err := r.Do(t.Context(), succeed); !strings.Contains(fmt.Sprint(err), "is 1m0s away") {
			t.Errorf("got %v", err)
		}
	})
}

func TestCallsThatCannotWaitUseUpNoTurns(t *testing.T) {
	inBubble(t, "500 a second against a quota of 20", func(t *testing.T) {
		const quota, seconds = 20, 30
		r, limit := underQuota(t, "rate=adaptive"), bucket(quota, quota)
		var served atomic.Int64
		var wg sync.WaitGroup
		for range 500 * seconds {
			wg.Go(func() {
				ctx, cancel := context.WithTimeout(t.Context(), 20*ms)
				defer cancel()
				err := r.Do(ctx, func(context.Context) error {
					if wait := limit(); wait > 0 {
						return ebb.After(errLimited, hints["whole seconds"](wait))
					}
					return nil
				})
				if err == nil {
					served.Add(1)
				}
			})
			time.Sleep(2 * ms)
		}
		wg.Wait()
		if served.Load() < quota*seconds*9/10 {
			t.Errorf("%d calls were served", served.Load())
		}
	})
}
