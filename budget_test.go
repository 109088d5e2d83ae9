package ebb_test

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

// inEveryState runs a test on a Retrier that is new, on one that has just been used, and on one that has since been idle.
func inEveryState(t *testing.T, name, policy string, test func(*testing.T, *ebb.Retrier)) {
	for state, prepare := range map[string]func(*testing.T, *ebb.Retrier){
		"new":  func(*testing.T, *ebb.Retrier) {},
		"used": func(t *testing.T, r *ebb.Retrier) { repeat(t, r, 1, succeed) },
		"idle": func(t *testing.T, r *ebb.Retrier) { repeat(t, r, 1, succeed); time.Sleep(time.Hour) },
	} {
		inBubble(t, name+"/"+state, func(t *testing.T) {
			r := fresh(t, policy)
			prepare(t, r)
			test(t, r)
		})
	}
}

// crowd starts calls a gap apart, and returns how many failed.
func crowd(t *testing.T, r *ebb.Retrier, calls int, gap time.Duration, fn func(context.Context) error) (failed int) {
	errs := make([]error, calls)
	var group sync.WaitGroup
	for i := range calls {
		group.Go(func() { errs[i] = r.Do(t.Context(), fn) })
		time.Sleep(gap)
	}
	group.Wait()
	for _, err := range errs {
		if err != nil {
			failed++
		}
	}
	return failed
}

func firstAttempt(first, later func(context.Context) error) func(context.Context) error {
	return func(ctx context.Context) error {
		if ebb.Attempt(ctx) == 1 {
			return first(ctx)
		}
		return later(ctx)
	}
}

func TestCallsWaitOutAStartUp(t *testing.T) {
	for _, calls := range []int{2, 5, 50} {
		for _, gap := range []time.Duration{0, 200 * ms} {
			for _, jitter := range []string{"none", "full"} {
				inEveryState(t, fmt.Sprint(calls, gap, jitter), "curve=constant base=1s attempts=60 jitter="+jitter, func(t *testing.T, r *ebb.Retrier) {
					ready := time.Now().Add(15 * sec)
					failed := crowd(t, r, calls, gap, func(context.Context) error {
						if time.Now().Before(ready) {
							return errDown
						}
						return nil
					})
					if late := time.Since(ready); failed > 0 || late > 6*sec {
						t.Errorf("%d failed, and the last ended %v after the start-up", failed, late)
					}
				})
			}
		}
	}
}

// Every worker is waiting, so no new call comes to show that the outage is over.
func TestAPoolOfWorkersFindsOutThatAnOutageHasEnded(t *testing.T) {
	for _, took := range []time.Duration{10 * ms, sec} {
		inEveryState(t, took.String(), "curve=constant base=1s attempts=20 jitter=none", func(t *testing.T, r *ebb.Retrier) {
			repeat(t, r, 1, succeed) // The very first call is spared in any case.
			ready := time.Now().Add(8 * sec)
			failed := crowd(t, r, 50, 0, func(ctx context.Context) error {
				if time.Now().Before(ready) {
					return taking(took, errDown)(ctx)
				}
				return nil
			})
			if failed > 0 {
				t.Errorf("%d calls failed", failed)
			}
		})
	}
}

// Each call has time for its retry, but not for that of another before it.
func TestWaitingForOthersRetriesLeavesACallTimeForItsOwn(t *testing.T) {
	for _, took := range []time.Duration{400 * ms, 2 * sec} {
		inEveryState(t, took.String(), "jitter=none", func(t *testing.T, r *ebb.Retrier) {
			ctx, cancel := context.WithTimeout(t.Context(), 250*ms+took*9/4)
			defer cancel()
			var group sync.WaitGroup
			var failed atomic.Int64
			for range 200 {
				group.Go(func() {
					if r.Do(ctx, firstAttempt(taking(took, errDown), taking(took, nil))) != nil {
						failed.Add(1)
					}
				})
			}
			group.Wait()
			if failed.Load() > 0 {
				t.Errorf("%d calls failed", failed.Load())
			}
		})
	}
}

func TestTurningTheBudgetOffCostsCallsUnderWayNothing(t *testing.T) {
	inEveryState(t, "their retries", "", func(t *testing.T, r *ebb.Retrier) {
		time.AfterFunc(10*ms, func() { set(t, r, "budget=off") })
		if failed := crowd(t, r, 10, 0, firstAttempt(taking(50*ms, errDown), succeed)); failed > 0 {
			t.Errorf("%d calls failed", failed)
		}
	})
	inBubble(t, "and it limits no more", func(t *testing.T) {
		r := used(t, "")
		repeat(t, r, 50, taking(sec, errDown))
		set(t, r, "budget=off")
		if limits := r.Limits(); len(limits) > 0 {
			t.Errorf("got %v", limits)
		}
		repeat(t, r, 1, taking(sec, nil))
		call := r.Begin(t.Context())
		call.Next()
		call.ReportRoute(ebb.Result{}, func() ebb.Route { t.Error("a success looked for its route"); return ebb.Route{} })
	})
}

func TestWithNoReserveARefusalPromisesNoTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		if err := used(t, "budget.reserve=0").Do(t.Context(), fail); !strings.Contains(err.Error(), "until a call succeeds (") {
			t.Errorf("got %v", err)
		}
	})
}

func TestALoneCallGetsEveryAttempt(t *testing.T) {
	for name, fn := range map[string]func(context.Context) error{"errors": fail, "timeouts": hang} {
		inEveryState(t, name, "attempts=60 timeout=1s", func(t *testing.T, r *ebb.Retrier) {
			wantEnding(t, r.Do(t.Context(), fn), ebb.ReasonAttempts, 60)
		})
	}
}

func TestAJobKeepsTheRetryThatAColdStartNeeds(t *testing.T) {
	for _, period := range []time.Duration{sec, time.Minute, 5 * time.Minute, time.Hour} {
		inEveryState(t, period.String(), "timeout=1s", func(t *testing.T, r *ebb.Retrier) {
			if failed := crowd(t, r, 288, period, firstAttempt(hang, taking(50*ms, nil))); failed > 0 {
				t.Errorf("%d calls failed", failed)
			}
		})
	}
}

func TestAJobThatNeedsItsRetryIsNotStrandedByAnOutage(t *testing.T) {
	for period, mostLost := range map[time.Duration]int{time.Minute: 32, 5 * time.Minute: 0} {
		inEveryState(t, period.String(), "timeout=1s", func(t *testing.T, r *ebb.Retrier) {
			crowd(t, r, 20, period, hang)
			if failed := crowd(t, r, 288, period, firstAttempt(hang, succeed)); failed > mostLost {
				t.Errorf("%d calls failed", failed)
			}
		})
	}
}

func TestOneBadRequestDoesNotCostTheOthersTheirRetries(t *testing.T) {
	for _, bad := range []int{1, 3, 100} {
		inEveryState(t, fmt.Sprint(bad), "", func(t *testing.T, r *ebb.Retrier) {
			repeat(t, r, bad, returning(context.DeadlineExceeded))
			repeat(t, r, 8, taking(10*ms, nil))
			wantEnding(t, r.Do(t.Context(), firstAttempt(returning(context.DeadlineExceeded), succeed)), ebb.ReasonSuccess, 2)
		})
	}
}

func TestABatchWhoseCallsEachFailOnceLosesNone(t *testing.T) {
	for _, policy := range []string{"", "curve=none", "base=1ms attempts=2"} {
		for _, took := range []time.Duration{0, 20 * ms, 3 * sec, 15 * sec} {
			for _, err := range []error{errDown, context.DeadlineExceeded} {
				inEveryState(t, fmt.Sprint(policy, took, err), policy, func(t *testing.T, r *ebb.Retrier) {
					if failed := crowd(t, r, 200, 0, firstAttempt(taking(took, err), taking(took, nil))); failed > 0 {
						t.Errorf("%d calls failed", failed)
					}
				})
			}
		}
	}
}

func TestCallsThatWaitForATokenEndSoonInAnOutage(t *testing.T) {
	inEveryState(t, "", "", func(t *testing.T, r *ebb.Retrier) {
		began := time.Now()
		if failed := crowd(t, r, 200, 0, taking(20*ms, errDown)); failed != 200 || time.Since(began) > 2*sec {
			t.Errorf("%d calls failed, in %v", failed, time.Since(began))
		}
	})
}

// What a refusal says must come true: the calls, or the time, that it names bring retries back.
func TestARefusalSaysWhatWasSeenAndWhenRetriesResume(t *testing.T) {
	const want = "the last 100 calls failed, so the retry budget skips retries until a call succeeds, or for 4m0s at most"
	for name, heal := range map[string]func(*testing.T, *ebb.Retrier){
		"calls": func(t *testing.T, r *ebb.Retrier) { repeat(t, r, 1, taking(sec, nil)) },
		"time":  func(t *testing.T, r *ebb.Retrier) { repeat(t, r, 24, taking(10*sec, errDown)) },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := fresh(t, "curve=none")
			repeat(t, r, 99, fail)
			if err := r.Do(t.Context(), fail); !strings.Contains(err.Error(), want) {
				t.Errorf("got %v", err)
			}
			retried := false
			r.Classify = func(error) ebb.Class { retried = retried || r.State().Retrying > 0; return 0 }
			heal(t, r)
			if !retried {
				wantEnding(t, r.Do(t.Context(), fail), ebb.ReasonAttempts, 3)
			}
		})
	}
}

// The worst case of the default policy's waits is 750 ms.
func TestTheBudgetAddsAtMostASecondToACall(t *testing.T) {
	for _, retryTakes := range []time.Duration{0, 3 * sec, time.Hour} {
		inEveryState(t, retryTakes.String(), "", func(t *testing.T, r *ebb.Retrier) {
			var group sync.WaitGroup
			for range 100 {
				group.Go(func() {
					p := play(t.Context(), r, firstAttempt(fail, taking(retryTakes, errDown)))
					if waited := p.took - time.Duration(len(p.starts)-1)*retryTakes; waited > 1750*ms {
						t.Errorf("a call waited for %v", waited)
					}
				})
			}
			group.Wait()
		})
	}
}

func TestAConsumerLosesNoGoodMessageToThePoisonBesideIt(t *testing.T) {
	for _, workers := range []int{1, 16} {
		for _, runLength := range []int{1, 100} {
			inBubble(t, fmt.Sprint(workers, " ", runLength), func(t *testing.T) {
				r, random := fresh(t, "attempts=5"), rand.New(rand.NewPCG(1, 2))
				messages := make(chan func(context.Context) error)
				var group sync.WaitGroup
				var failed atomic.Int64
				for range workers {
					group.Go(func() {
						for handle := range messages {
							if r.Do(t.Context(), handle) != nil {
								failed.Add(1)
							}
						}
					})
				}
				poisoned, blips := 0, 0
				for range 5000 {
					switch draw := random.Float64(); {
					case draw < 0.05/float64(runLength):
						for range runLength {
							poisoned++
							messages <- taking(2*sec, errDown)
						}
					case draw > 0.9:
						blips++
						messages <- firstAttempt(taking(20*ms, errDown), taking(20*ms, nil))
					default:
						messages <- taking(20*ms, nil)
					}
				}
				close(messages)
				group.Wait()
				if lost := int(failed.Load()) - poisoned; lost > blips/100 {
					t.Errorf("%d of the %d messages that fail once were lost, beside %d bad ones", lost, blips, poisoned)
				}
			})
		}
	}
}

// Calls keep to their schedule while retries are skipped, so those that outlast the outage succeed.
func TestAShortOutageCostsNoCallThatRetriesWouldSave(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failed := map[string]int{}
		for _, budget := range []string{"budget=off", "budget=20%"} {
			r, began := used(t, "jitter=none "+budget), time.Now()
			failed[budget] = crowd(t, r, 1000, 5*ms, func(context.Context) error {
				if since := time.Since(began); since > sec && since < 4*sec {
					return errDown
				}
				return nil
			})
		}
		if failed["budget=20%"] > failed["budget=off"]+1 || failed["budget=off"] > 450 {
			t.Errorf("the calls that failed are %v", failed)
		}
	})
}

func TestLimitsNamesEachGuardThatIsLimiting(t *testing.T) {
	for policy, want := range map[string]string{
		"":                         "db: the last 50 calls failed, so the retry budget skips",
		"budget.kind=plain":        "db: the retry budget is spent",
		"none breaker=on":          "db: too many attempts failed, so the circuit breaker is open",
		"none throttle=on":         "db: attempts are failing, so the throttle refuses",
		"none rate=1000/s":         "",
		"budget=off inflight=1000": "",
	} {
		inBubble(t, policy, func(t *testing.T) {
			r := &ebb.Retrier{Name: "db", Policy: parse(t, policy)}
			repeat(t, r, 50, fail)
			limits := r.Limits()
			if want == "" && len(limits) > 0 || want != "" && (len(limits) != 1 || !strings.HasPrefix(limits[0].String(), want)) {
				t.Errorf("got %v", limits)
			}
		})
	}
	inBubble(t, "a rate limit", func(t *testing.T) {
		r := fresh(t, "rate=adaptive attempts=1")
		limitedOnce(t, r, 30*sec)
		if got := fmt.Sprint(r.Limits()); got != "[the server's rate limit holds calls for another 30s]" {
			t.Errorf("got %v", got)
		}
	})
}

// A database that restarts says one thing while it stops, then refuses connections, and says another while it starts.
func TestCallsWaitOutEveryStageOfARestart(t *testing.T) {
	for _, calls := range []int{1, 5, 50} {
		inEveryState(t, fmt.Sprint(calls), "curve=constant base=1s attempts=60 jitter=none", func(t *testing.T, r *ebb.Retrier) {
			began := time.Now()
			failed := crowd(t, r, calls, 10*ms, func(context.Context) error {
				switch since := time.Since(began); {
				case since > 25*sec:
					return nil
				case since > 8*sec && since < 15*sec:
					return syscall.ECONNREFUSED
				}
				return errDown
			})
			if failed > 0 {
				t.Errorf("%d calls failed", failed)
			}
		})
	}
}

func TestAWaitingCallGoesOnWhenTheOneThatRetriedForItEnds(t *testing.T) {
	for name, patience := range map[string]time.Duration{"deadline": 50 * sec, "attempts": time.Hour} {
		inEveryState(t, name, "curve=constant base=1s attempts=60 jitter=none", func(t *testing.T, r *ebb.Retrier) {
			ready := time.Now().Add(70 * sec)
			startUp := func(context.Context) error {
				if time.Now().Before(ready) {
					return errDown
				}
				return nil
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			go func() { _ = r.Do(ctx, startUp) }()
			time.Sleep(40 * sec)
			if failed := crowd(t, r, 4, 10*ms, startUp); failed > 0 {
				t.Errorf("%d calls failed", failed)
			}
		})
	}
}

// Such a retry is a long poll, a stream with nothing to say, or one that has hung under no timeout.
func TestARetryThatNeverEndsHoldsUpNoOtherCall(t *testing.T) {
	for _, open := range []int{1, 2, 30} {
		leaveOpen := func(t *testing.T, r *ebb.Retrier) {
			for range open {
				go func() { _ = r.Do(t.Context(), firstAttempt(fail, hang)) }()
				time.Sleep(sec)
				repeat(t, r, 10, succeed)
			}
			time.Sleep(time.Minute)
			repeat(t, r, 5, firstAttempt(fail, succeed))
			time.Sleep(10 * sec)
		}
		inEveryState(t, fmt.Sprint("outage ", open), "", func(t *testing.T, r *ebb.Retrier) {
			leaveOpen(t, r)
			for range 10 {
				if p := play(t.Context(), r, fail); p.took > sec {
					t.Fatalf("a call took %v to end with %v", p.took, p.err)
				}
			}
		})
		inEveryState(t, fmt.Sprint("lone call ", open), "curve=constant base=100ms attempts=60", func(t *testing.T, r *ebb.Retrier) {
			leaveOpen(t, r)
			wantEnding(t, r.Do(t.Context(), fail), ebb.ReasonAttempts, 60)
		})
	}
}
