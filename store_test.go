package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
)

const storeTimeout = 100 * ms

var errFrozen = errors.New("frozen")

// testStore counts its round trips, and can be frozen.
type testStore struct {
	fleet.Memory
	frozen       atomic.Bool
	trips, links atomic.Int64
}

type testLink struct {
	fleet.Link
	store *testStore
}

func newTestStore() *testStore {
	return &testStore{Memory: fleet.Memory{Delay: 500 * time.Microsecond}}
}

func (s *testStore) Join(set string, member fleet.Member) fleet.Link {
	s.links.Add(1)
	return testLink{s.Memory.Join(set, member), s}
}

func (l testLink) Exchange(e core.Entry) (core.Balance, error) {
	l.store.trips.Add(1)
	if l.store.frozen.Load() {
		time.Sleep(storeTimeout)
		return core.Balance{}, errFrozen
	}
	return l.Link.Exchange(e)
}

func (l testLink) Leave() {
	l.store.links.Add(-1)
	l.Link.Leave()
}

// withStore lets the last entries arrive before the bubble ends.
func withStore(t *testing.T, test func(*testing.T, *testStore)) {
	synctest.Test(t, func(t *testing.T) {
		defer time.Sleep(time.Minute)
		test(t, newTestStore())
	})
}

func (s *testStore) member(t *testing.T, policy string) *ebb.Retrier {
	r := underQuota(t, policy)
	r.Shared = s
	return r
}

// sends records when each member of a fleet made an attempt.
type sends struct {
	began time.Time
	mu    sync.Mutex
	all   []time.Duration
	each  map[int]int
	lost  int
}

// load has each member's workers call without a break for so long.
func load(members []*ebb.Retrier, workers []int, length time.Duration) *sends {
	s := &sends{began: time.Now(), each: map[int]int{}}
	var group sync.WaitGroup
	for i, r := range members {
		for range workers[i] {
			group.Go(func() {
				for time.Since(s.began) < length {
					ctx, cancel := context.WithTimeout(context.Background(), time.Hour)
					err := r.Do(ctx, func(context.Context) error {
						s.mu.Lock()
						defer s.mu.Unlock()
						s.all, s.each[i] = append(s.all, time.Since(s.began)), s.each[i]+1
						return nil
					})
					cancel()
					if err != nil {
						s.mu.Lock()
						s.lost++
						s.mu.Unlock()
						return
					}
				}
			})
		}
	}
	group.Wait()
	return s
}

func (s *sends) perSecond(from, to time.Duration) float64 {
	first, _ := slices.BinarySearch(s.all, from)
	last, _ := slices.BinarySearch(s.all, to)
	return float64(last-first) / (to - from).Seconds()
}

// excess is the most attempts over the rate in any stretch of time.
func (s *sends) excess(rate float64) (most float64) {
	least := math.Inf(1)
	for i, at := range s.all {
		ahead := float64(i) - rate*at.Seconds()
		least = min(least, ahead)
		most = max(most, ahead-least+1)
	}
	return most
}

func TestAFleetKeepsToOneRate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 12 {
		rate, burst := []float64{20, 200, 2000}[random.IntN(3)], []int{1, 10}[random.IntN(2)]
		workers := []int{100}
		for range random.IntN(8) {
			workers = append(workers, 1+random.IntN(3))
		}
		t.Run(fmt.Sprint(rate, burst, workers), func(t *testing.T) {
			withStore(t, func(t *testing.T, store *testStore) {
				var members []*ebb.Retrier
				for range workers {
					members = append(members, store.member(t, fmt.Sprintf("rate=%v/s rate.burst=%d", rate, burst)))
				}
				length := time.Duration(1000 / rate * float64(sec))
				s := load(members, workers, length)
				if got := s.perSecond(length/10, length); math.Abs(got/rate-1) > 0.01 {
					t.Errorf("%v a second", got)
				}
				// A turn keeps for 10ms.
				if got := s.excess(rate); got > float64(burst)+rate/100+0.01 {
					t.Errorf("%v over the rate", got)
				}
				for i := range members {
					if s.each[i] < 1000/len(members)/int(max(3, rate/100)) {
						t.Errorf("member %d starved: %v", i, s.each)
					}
				}
			})
		})
	}
}

func TestAHighRateIsBookedInBatches(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		store.Delay = 50 * time.Microsecond
		r := store.member(t, "rate=20000/s")
		s := load([]*ebb.Retrier{r}, []int{1}, sec/2)
		if calls, trips := len(s.all), store.trips.Load(); calls < 9700 || calls > 10100 || trips > 150 {
			t.Errorf("%d calls took %d round trips", calls, trips)
		}
	})
}

func TestAFarStoreStillGivesTheWholeRate(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		store.Delay = 40 * ms
		s := load([]*ebb.Retrier{store.member(t, "rate=200/s")}, []int{100}, 5*sec)
		if got := s.perSecond(sec, 5*sec); math.Abs(got-200) > 2 {
			t.Errorf("%v a second", got)
		}
	})
}

func TestATurnThatWouldComeTooLateIsNotBooked(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		began := time.Now()
		for i := range 20 {
			ctx, cancel := context.WithTimeout(t.Context(), sec)
			if err := store.member(t, "rate=1/m").Do(ctx, succeed); i > 0 {
				wantEnding(t, err, ebb.ReasonRate, 0)
			}
			cancel()
		}
		if took := time.Since(began); took > sec/10 {
			t.Errorf("the refusals took %v", took)
		}
		if err := store.member(t, "rate=1/m").Do(t.Context(), succeed); err != nil || time.Since(began).Round(sec) != time.Minute {
			t.Errorf("the next turn came after %v: %v", time.Since(began), err)
		}
	})
}

func TestARateThatWasTooLowHoldsNobodyOnceRaised(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		r := store.member(t, "rate=1/h")
		repeat(t, r, 1, succeed)
		if err := r.SetPolicy(parse(t, "rate=10/s")); err != nil {
			t.Fatal(err)
		}
		began := time.Now()
		repeat(t, r, 10, succeed)
		if time.Since(began).Round(sec/10) != sec {
			t.Errorf("ten calls took %v", time.Since(began))
		}
	})
}

func TestARaisedRateReachesCallsThatWait(t *testing.T) {
	// The first time is while the store has yet to answer the second call.
	for _, after := range []time.Duration{ms / 2, sec} {
		withStore(t, func(t *testing.T, store *testStore) {
			r := store.member(t, "rate=1/m")
			repeat(t, r, 1, succeed)
			time.AfterFunc(after, func() { _ = r.SetPolicy(parse(t, "rate=10/s")) })
			// One may have been given its turn at the old rate.
			if s := load([]*ebb.Retrier{r}, []int{5}, 1); len(s.all) != 5 || s.all[3] > after+sec {
				t.Errorf("raised after %v, the calls went at %v", after, s.all)
			}
		})
	}
}

func TestHedgesKeepToTheFleetsRate(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		var hedges, attempts atomic.Int64
		r := store.member(t, "rate=2000/s hedge=5ms hedge.budget=100%")
		var group sync.WaitGroup
		for began := time.Now(); time.Since(began) < sec; time.Sleep(ms / 2) {
			group.Go(func() {
				_ = r.Do(t.Context(), func(ctx context.Context) error {
					if time.Since(began) < sec {
						attempts.Add(1)
					}
					if ebb.Attempt(ctx) == 2 {
						hedges.Add(1)
						return nil
					}
					return taking(20*ms, nil)(ctx)
				})
			})
		}
		group.Wait()
		if hedges.Load() == 0 || attempts.Load() > 2021 {
			t.Errorf("%d attempts in a second, and %d hedges", attempts.Load(), hedges.Load())
		}
	})
}

func TestAStoreThatComesAndGoesIsOneEvent(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		busy, told := store.member(t, "rate=200/s"), new(atomic.Int64)
		busy.Observer = func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventStore {
				told.Add(1)
			}
		}
		for i := range time.Duration(16) {
			time.AfterFunc(3*sec+i*700*ms, func() { store.frozen.Store(i%2 == 0) })
		}
		s := load([]*ebb.Retrier{busy, store.member(t, "rate=200/s")}, []int{20, 1}, 14*sec)
		if got := s.perSecond(3*sec, 14*sec); told.Load() != 1 || got < 180 || got > 300 {
			t.Errorf("%d events, and %v a second", told.Load(), got)
		}
	})
}

func TestSuccessesMakeNoRoundTrip(t *testing.T) {
	store := newTestStore()
	r := store.member(t, "default")
	_ = r.Do(t.Context(), succeed)
	// It joins in the background, and takes the shortcut from then on.
	ctx := t.Context()
	for store.trips.Load() == 0 {
		runtime.Gosched()
	}
	if allocs := testing.AllocsPerRun(1000, func() { _ = r.Do(ctx, succeed) }); allocs != 0 || store.trips.Load() != 1 {
		t.Errorf("%v allocations a call, and %d round trips where joining takes one", allocs, store.trips.Load())
	}
}

func TestOneRefusalHoldsTheFleet(t *testing.T) {
	for _, policy := range []string{"rate=100/s", "rate=adaptive", "rate=adaptive breaker=on hedge=1s"} {
		t.Run(policy, func(t *testing.T) {
			withStore(t, func(t *testing.T, store *testStore) {
				refused, known := store.member(t, policy+" attempts=2"), store.member(t, policy)
				repeat(t, known, 1, succeed)
				ctx, cancel := context.WithTimeout(t.Context(), sec)
				defer cancel()
				_ = refused.Do(ctx, returning(ebb.After(errLimited, 2*sec)))
				began := time.Now()
				time.Sleep(5 * ms)
				var group sync.WaitGroup
				for _, r := range []*ebb.Retrier{known, store.member(t, policy)} {
					group.Go(func() {
						if err, took := r.Do(t.Context(), succeed), time.Since(began); err != nil || took < 2*sec || took > 2*sec+sec/10 {
							t.Errorf("a call went after %v: %v", took, err)
						}
					})
				}
				group.Wait()
			})
		})
	}
}

func TestWithNoRateAMembersFirstAttemptNeverWaits(t *testing.T) {
	for _, frozen := range []bool{false, true} {
		withStore(t, func(t *testing.T, store *testStore) {
			store.frozen.Store(frozen)
			limitedOnce(t, store.member(t, "default"), time.Minute)
			limitedOnce(t, store.member(t, "rate=adaptive"), time.Minute)
			r := store.member(t, "default")
			for range 3 {
				play(t.Context(), r, succeed).want(t, ebb.ReasonSuccess, 0, 0)
				time.Sleep(sec)
			}
		})
	}
}

func TestAFleetOfShortLivesStopsAndResumes(t *testing.T) {
	for _, took := range []time.Duration{0, sec, 5 * sec} {
		withStore(t, func(t *testing.T, store *testStore) {
			crowd := func(fn func(context.Context) error) (attempts int64, errs []error) {
				var count atomic.Int64
				var group sync.WaitGroup
				errs = make([]error, 200)
				for i := range errs {
					time.Sleep(50 * ms)
					group.Go(func() {
						errs[i] = store.member(t, "base=1s jitter=equal attempts=5").Do(t.Context(), func(ctx context.Context) error {
							count.Add(1)
							return fn(ctx)
						})
					})
				}
				group.Wait()
				return count.Load(), errs
			}
			attempts, errs := crowd(taking(took, errDown))
			if attempts < 220 || attempts > 250 {
				t.Errorf("200 calls that fail in %v made %d attempts", took, attempts)
			}
			if last := errs[199]; reasonOf(last) != ebb.ReasonBudget || !errors.Is(last, errDown) || !strings.Contains(last.Error(), "the fleet's retries have failed") {
				t.Errorf("the last ended with %v", last)
			}

			_, errs = crowd(failFirst)
			if err := errors.Join(errs[100:]...); err != nil {
				t.Errorf("five seconds after retries began to help: %v", err)
			}
		})
	}
}

func failFirst(ctx context.Context) error {
	if ebb.Attempt(ctx) == 1 {
		return errDown
	}
	return nil
}

// callRoute makes one call on a route, whose attempts fail as fails says, and returns their number.
func callRoute(r *ebb.Retrier, route string, fails func() bool) (attempts int, err error) {
	call := r.Begin(context.Background())
	defer call.Close()
	for call.Next() {
		time.Sleep(5 * ms)
		var result ebb.Result
		if fails() {
			result.Err = errDown
		}
		call.ReportRoute(result, func() ebb.Route { return ebb.Route{Name: route} })
	}
	return call.Attempt(), call.Err()
}

// Fifty members each make a call a second. Half go to a route that always fails, and the rest fail one time in ten.
func TestABrokenRouteCostsTheFleetsOtherRoutesNoRetries(t *testing.T) {
	const members, rounds = 50, 60
	for _, c := range []struct {
		policy string
		shared bool
	}{{"none", false}, {"default", false}, {"default", true}} {
		withStore(t, func(t *testing.T, store *testStore) {
			var lost, brokenAttempts atomic.Int64
			var group sync.WaitGroup
			for i := range members {
				r := underQuota(t, c.policy)
				if c.shared {
					r.Shared = store
				}
				random := rand.New(rand.NewPCG(1, uint64(i)))
				group.Go(func() {
					for range rounds {
						attempts, _ := callRoute(r, "broken", func() bool { return true })
						brokenAttempts.Add(int64(attempts))
						time.Sleep(sec)
						if _, err := callRoute(r, "healthy", func() bool { return random.IntN(10) == 0 }); err != nil {
							lost.Add(1)
						}
						time.Sleep(sec)
					}
				})
			}
			group.Wait()
			t.Logf("%+v: %d of %d healthy calls failed, and the broken route was sent %d",
				c, lost.Load(), members*rounds, brokenAttempts.Load())
			// Three of the 3,000 calls are expected to fail all three attempts, and over 12 has a chance of 1 in 60,000.
			// The broken route may have the fleet's reserve, and a probe each second.
			if c.shared && (lost.Load() > 12 || brokenAttempts.Load() > members*rounds+20+2*rounds) {
				t.Error("that is too many")
			}
		})
	}
}

func TestAMemberSpendsNoReserveForEachRouteOfAHostThatIsDown(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		r, retries := store.member(t, "base=10ms"), 0
		for i := range 2000 {
			attempts, _ := callRoute(r, strconv.Itoa(i%100), func() bool { return true })
			retries += attempts - 1
		}
		// It has the fleet's word for ten calls, then its own reserve of 20, and a probe in each of about 30 seconds.
		if retries > 80 {
			t.Errorf("2,000 calls on 100 routes made %d retries", retries)
		}
	})
}

func TestABusyMemberProbesAndResumes(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		r := store.member(t, "base=10ms")
		if attempts := repeat(t, r, 2000, taking(5*ms, errDown)); attempts < 2025 || attempts > 2040 {
			t.Errorf("2,000 calls in 10s made %d attempts", attempts)
		}
		time.Sleep(3 * sec)
		if attempts := repeat(t, r, 100, failFirst); attempts != 200 {
			t.Errorf("100 calls whose retries help made %d attempts", attempts)
		}
	})
}

func TestACallThatIsAloneGetsEveryAttempt(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		wantEnding(t, store.member(t, "curve=constant base=100ms attempts=40").Do(t.Context(), fail), ebb.ReasonAttempts, 40)
	})
}

func TestRetriesThatRunLongDoNotStopTheOthers(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		var group sync.WaitGroup
		for range 200 {
			group.Go(func() {
				began := time.Now()
				err := store.member(t, "default").Do(t.Context(), func(ctx context.Context) error {
					if ebb.Attempt(ctx) > 1 {
						time.Sleep(time.Hour)
					}
					return failFirst(ctx)
				})
				if waited := time.Since(began) - time.Hour; err != nil || waited > 15*sec {
					t.Errorf("after waiting %v: %v", waited, err)
				}
			})
		}
		group.Wait()
	})
}

func TestLongJobsResumeAfterAnOutage(t *testing.T) {
	for _, outage := range []time.Duration{3 * sec, 90 * sec} {
		withStore(t, func(t *testing.T, store *testStore) {
			var failed, running atomic.Int64
			ctx, cancel := context.WithTimeout(t.Context(), outage+40*sec)
			defer cancel()
			var group sync.WaitGroup
			began := time.Now()
			for range 100 {
				group.Go(func() {
					_ = store.member(t, "base=1s cap=10s attempts=unlimited").Do(ctx, func(ctx context.Context) error {
						if time.Since(began) < outage {
							failed.Add(1)
							return errDown
						}
						running.Add(1)
						<-ctx.Done()
						return nil
					})
				})
			}
			group.Wait()
			if running.Load() != 100 || failed.Load() > 121+int64(outage/sec) {
				t.Errorf("%d attempts failed in %v, and %d jobs ran within 40s of that", failed.Load(), outage, running.Load())
			}
		})
	}
}

// At its share, one of a hundred members has a turn in 20s.
func TestACallOutlastsAShortLossOfTheStore(t *testing.T) {
	for _, limit := range []time.Duration{4 * sec, time.Hour} {
		withStore(t, func(t *testing.T, store *testStore) {
			var members []*ebb.Retrier
			for i := range 100 {
				members = append(members, store.member(t, "rate=5/s"))
				repeat(t, members[i], 1, succeed)
			}
			store.frozen.Store(true)
			time.AfterFunc(sec, func() { store.frozen.Store(false) })
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			for began, i := time.Now(), 0; i < 3; i++ {
				if err, took := members[99].Do(ctx, succeed), time.Since(began); err != nil || took > 3*sec || i > 0 && took < sec {
					t.Errorf("with %v, call %d ended after %v: %v", limit, i, took, err)
				}
			}
			runtime.KeepAlive(members)
		})
	}
}

func TestAFrozenStoreLeavesEachItsShare(t *testing.T) {
	for _, workers := range [][]int{{50, 1, 1, 1, 1, 1, 1, 1}, {20, 20, 20}, {5}} {
		withStore(t, func(t *testing.T, store *testStore) {
			var members []*ebb.Retrier
			told := make([][]string, len(workers))
			var mu sync.Mutex
			for i := range workers {
				r := store.member(t, "rate=200/s")
				r.Observer = func(_ context.Context, e ebb.Event) {
					if e.Kind == ebb.EventStore {
						mu.Lock()
						defer mu.Unlock()
						told[i] = append(told[i], fmt.Sprint(e.Position, " ", e.Err))
					}
				}
				members = append(members, r)
			}
			time.AfterFunc(3*sec, func() { store.frozen.Store(true) })
			time.AfterFunc(7*sec, func() { store.frozen.Store(false) })
			s := load(members, workers, 12*sec)
			for at := 3 * sec; at < 12*sec; at += sec {
				most := 400.0
				if at >= 8*sec {
					most = 202
				}
				if got := s.perSecond(at, at+sec); got < 160 || got > most {
					t.Errorf("%v: %v a second at %v", workers, got, at)
				}
			}
			for _, events := range told {
				if s.lost > 0 || !slices.Equal(events, []string{"lost frozen", "shared <nil>"}) {
					t.Errorf("%d calls failed, and an observer was told %q", s.lost, events)
				}
			}
		})
	}
}

func TestAFrozenStoreCostsACallLittle(t *testing.T) {
	for _, policy := range []string{"curve=none", "curve=none rate=1000/s rate.burst=2"} {
		for _, limit := range []time.Duration{20 * ms, time.Hour} {
			for _, joined := range []bool{false, true} {
				withStore(t, func(t *testing.T, store *testStore) {
					r := store.member(t, policy)
					if joined {
						repeat(t, r, 1, succeed)
						time.Sleep(sec) // With no rate, it joins in the background.
					}
					store.frozen.Store(true)
					for _, most := range []time.Duration{storeTimeout, 0} {
						ctx, cancel := context.WithTimeout(t.Context(), limit)
						began := time.Now()
						if err := r.Do(ctx, failFirst); err != nil || time.Since(began) > most {
							t.Errorf("%s, a deadline of %v, joined %v: after %v, %v", policy, limit, joined, time.Since(began), err)
						}
						cancel()
						time.Sleep(sec)
					}
				})
			}
		}
	}
}

// Whatever befalls the store, the policy and the calls, each call ends, and leaves nothing behind.
func TestSharedCallsLeaveNothingBehind(t *testing.T) {
	policies := []string{"default", "rate=50/s", "rate=5000/s rate.burst=20 hedge=5ms", "attempts=unlimited within=3s", "inflight=3 breaker=on", "budget=off rate=100/s", "rate=adaptive timeout=30ms"}
	outcomes := []error{nil, nil, errDown, errDown, ebb.After(errLimited, sec/5), ebb.Permanent(errDown)}
	for seed := range uint64(20) {
		withStore(t, func(t *testing.T, store *testStore) {
			random := rand.New(rand.NewPCG(seed, 0))
			members := []*ebb.Retrier{store.member(t, policies[seed%7]), store.member(t, policies[seed%7])}
			var group sync.WaitGroup
			for range 200 {
				time.Sleep(time.Duration(random.IntN(20)) * ms)
				r, outcome, took := members[random.IntN(2)], outcomes[random.IntN(len(outcomes))], time.Duration(random.IntN(50))*ms
				switch random.IntN(40) {
				case 0:
					store.frozen.Store(!store.frozen.Load())
				case 1:
					_ = r.SetPolicy(parse(t, policies[random.IntN(len(policies))]))
				}
				ctx, cancel := context.WithCancel(t.Context())
				if random.IntN(3) == 0 {
					time.AfterFunc(time.Duration(random.IntN(300))*ms, cancel)
				}
				group.Go(func() {
					defer cancel()
					_ = r.Do(ctx, taking(took, outcome))
				})
			}
			group.Wait()
			store.frozen.Store(false)
			time.Sleep(time.Hour)
			trips := store.trips.Load()
			time.Sleep(time.Hour)
			if store.trips.Load() != trips {
				t.Errorf("seed %d: an idle member still uses the store", seed)
			}
			for _, r := range members {
				_ = r.SetPolicy(parse(t, "rate=100/s"))
				if retrying, err := r.State().Retrying, r.Do(t.Context(), failFirst); retrying != 0 || err != nil {
					t.Errorf("seed %d: %d calls are retrying, and a new one got %v", seed, retrying, err)
				}
			}
		})
	}
}

func TestAForgottenRetrierLeavesItsStore(t *testing.T) {
	store := newTestStore()
	repeat(t, store.member(t, "rate=1000/s"), 3, succeed)
	for began := time.Now(); store.links.Load() != 0; runtime.GC() {
		if time.Since(began) > 30*sec {
			t.Fatal("it is still a member")
		}
	}
}

func TestAMembersPaceRecoversWhenTheLimitHasGone(t *testing.T) {
	withStore(t, func(t *testing.T, store *testStore) {
		began, limit := time.Now(), fixedWindow(20, 0)
		got := runBatch(t.Context(), store.member(t, "rate=adaptive"), 10_000, 16, 20*ms, func() time.Duration {
			if time.Since(began) > 5*sec {
				return 0
			}
			return limit()
		}, hints["whole seconds"])
		if got.lost > 0 || got.took > time.Minute {
			t.Errorf("%+v, where the calls need 13s and the limit lasts 5s", got)
		}
	})
}
