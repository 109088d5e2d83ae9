package ebb_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

type session = func(ctx context.Context, connected func()) error

// upFor connects at once, and returns err after d.
func upFor(d time.Duration, err error) session {
	return func(ctx context.Context, connected func()) error {
		connected()
		return taking(d, err)(ctx)
	}
}

func neverUp(attempt func(context.Context) error) session {
	return func(ctx context.Context, _ func()) error { return attempt(ctx) }
}

// waitsBetween reconnects through the sessions, and returns the wait after each.
func waitsBetween(t *testing.T, r *ebb.Retrier, sessions ...session) (waits []time.Duration) {
	t.Helper()
	var lost time.Time
	errDone := errors.New("done")
	err := r.Reconnect(t.Context(), func(ctx context.Context, connected func()) error {
		if !lost.IsZero() {
			waits = append(waits, time.Since(lost))
		}
		if len(waits) == len(sessions) {
			return ebb.Permanent(errDone)
		}
		defer func() { lost = time.Now() }()
		return sessions[len(waits)](ctx, connected)
	})
	wantWrapped(t, err, errDone)
	return waits
}

func TestReconnectWaits(t *testing.T) {
	short, refused := upFor(ms, errDown), neverUp(fail)
	for _, c := range []struct {
		name, policy string
		sessions     []session
		want         []time.Duration
	}{
		{"grow over short connections and failures alike", "base=1s cap=10s",
			[]session{short, refused, short, refused, short, short}, []time.Duration{sec, 2 * sec, 4 * sec, 8 * sec, 10 * sec, 10 * sec}},
		{"start again after ten seconds up", "base=1s cap=1h",
			[]session{short, upFor(10*sec-1, errDown), upFor(10*sec, errDown), short}, []time.Duration{sec, 2 * sec, sec, 2 * sec}},
		{"or after a lower cap", "base=100ms cap=1s",
			[]session{short, short, upFor(sec, errDown)}, []time.Duration{100 * ms, 200 * ms, 100 * ms}},
		{"but not after a slow failure to connect", "base=1s",
			[]session{short, neverUp(taking(time.Minute, errDown))}, []time.Duration{sec, 2 * sec}},
		{"follow a nil too", "base=1s",
			[]session{upFor(0, nil), neverUp(succeed), upFor(time.Hour, nil)}, []time.Duration{sec, 2 * sec, sec}},
		{"keep to After", "base=1s",
			[]session{upFor(time.Hour, ebb.After(errDown, time.Minute)), neverUp(returning(ebb.After(errDown, time.Hour))), short},
			[]time.Duration{time.Minute, time.Hour, 4 * sec}},
		{"go on past attempts and within", "base=1s attempts=1 within=1s",
			[]session{refused, refused, short}, []time.Duration{sec, 2 * sec, 4 * sec}},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			if got := waitsBetween(t, fresh(t, c.policy+" jitter=none"), c.sessions...); !slices.Equal(got, c.want) {
				t.Errorf("waited %v, want %v", got, c.want)
			}
		})
	}
}

func TestReconnectNeverSpins(t *testing.T) {
	for _, policy := range []ebb.Policy{{}, {Curve: ebb.NoWait}, {Base: 10 * ms, Cap: 30 * sec}, {Jitter: ebb.Decorrelated}} {
		inBubble(t, policy.String(), func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			connections := 0
			_ = (&ebb.Retrier{Policy: policy}).Reconnect(ctx, func(_ context.Context, connected func()) error {
				connected()
				connections++
				if connections > 100 {
					t.Error("over 100 connections in a minute")
					cancel()
				}
				return errDown
			})
		})
	}
}

func TestReconnectEnds(t *testing.T) {
	for _, c := range []struct {
		name         string
		session      session
		cancel, took time.Duration
		reason       ebb.Reason
		wraps        error
	}{
		{"permanent, connecting", neverUp(returning(ebb.Permanent(errDown))), time.Hour, 0, ebb.ReasonPermanent, errDown},
		{"permanent, connected", upFor(sec, ebb.Permanent(errDown)), time.Hour, sec, ebb.ReasonPermanent, errDown},
		{"canceled, connecting", neverUp(hang), sec, sec, ebb.ReasonCanceled, context.Canceled},
		{"canceled, connected", upFor(time.Hour, nil), sec, sec, ebb.ReasonCanceled, context.Canceled},
		{"canceled, waiting", upFor(0, errDown), sec, sec, ebb.ReasonCanceled, errDown},
		{"deadline, connected", upFor(time.Hour, nil), time.Hour, time.Minute, ebb.ReasonDeadline, context.DeadlineExceeded},
		{"no time to wait", upFor(59*sec, errDown), time.Hour, 59 * sec, ebb.ReasonDeadline, errDown},
	} {
		inBubble(t, c.name, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer time.AfterFunc(c.cancel, cancel).Stop()
			began := time.Now()
			err := fresh(t, "base=5s jitter=none").Reconnect(ctx, c.session)
			wantEnding(t, err, c.reason, 1)
			wantWrapped(t, err, c.wraps)
			if took := time.Since(began); took != c.took {
				t.Errorf("took %v, want %v", took, c.took)
			}
		})
	}
	var invalid *ebb.PolicyError
	if err := (&ebb.Retrier{Policy: ebb.Policy{Base: -1}}).Reconnect(t.Context(), nil); !errors.As(err, &invalid) {
		t.Errorf("an invalid policy gives %v", err)
	}
}

func TestReconnectObserved(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events []string
		began, r := time.Now(), fresh(t, "base=1s jitter=none timeout=5s")
		r.Observer = func(_ context.Context, e ebb.Event) {
			events = append(events, fmt.Sprint(time.Since(began), " ", e.Kind, " ", e.Class, " ", e.Duration))
		}
		tooLate := func(ctx context.Context, connected func()) error {
			defer connected()
			return hang(ctx)
		}
		waitsBetween(t, r, tooLate, upFor(time.Minute, errDown), upFor(0, nil))
		want := []string{
			"5s attempt timeout 5s", "5s wait timeout 1s",
			"6s attempt success 0s", "6s end success 6s", "1m6s wait transient 1s", // the timeout spared the connection
			"1m7s attempt success 0s", "1m7s end success 1s", "1m7s wait transient 2s",
			"1m9s attempt permanent 0s", "1m9s end permanent 2s",
		}
		if !slices.Equal(events, want) {
			t.Errorf("got  %q\nwant %q", events, want)
		}
	})
}

func TestConnectedFromAnotherGoroutine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := fresh(t, "timeout=1s inflight=1 inflight.share=50%")
		var callers sync.WaitGroup
		waitsBetween(t, r, slices.Repeat([]session{func(_ context.Context, connected func()) error {
			for _, delay := range []time.Duration{sec, sec, time.Minute} { // as it times out and returns, and long after
				callers.Go(func() { time.Sleep(delay); connected() })
			}
			time.Sleep(sec)
			return errDown
		}}, 50)...)
		callers.Wait()
		if held := r.State().Retrying; held != 0 {
			t.Errorf("%d calls are still retrying", held)
		}
	})
}

func TestReconnectHoldsNothingInTheGuards(t *testing.T) {
	for name, then := range map[string]func(connected func()){
		"while connected": func(connected func()) { connected(); time.Sleep(time.Hour); panic("done") },
		"after a panic":   func(func()) { panic("done") },
	} {
		inBubble(t, name, func(t *testing.T) {
			r := used(t, "base=1s cap=1s inflight=1 breaker=50% breaker.volume=2")
			var loop sync.WaitGroup
			loop.Go(func() {
				defer func() { _ = recover() }()
				_ = r.Reconnect(t.Context(), func(ctx context.Context, connected func()) error {
					if ebb.Attempt(ctx) > 2 { // the breaker's probe
						then(connected)
					}
					return errDown
				})
			})
			time.Sleep(time.Minute)
			if err := r.Do(t.Context(), succeed); err != nil || r.State().Retrying != 0 {
				t.Errorf("another call got %v, with %d retrying", err, r.State().Retrying)
			}
			loop.Wait()
		})
	}
}

// Whatever an hour's trouble does to the guards, every connection comes back soon after it.
func TestReconnectOutlastsEveryGuard(t *testing.T) {
	for _, guard := range []string{"", "budget.reserve=0", "budget.kind=plain", "breaker=50%", "throttle=2", "inflight=2", "rate=1/s", "timeout=adaptive"} {
		for _, clients := range []int{1, 10} {
			inBubble(t, fmt.Sprint(clients, " ", guard), func(t *testing.T) {
				ctx, cancel := context.WithCancel(t.Context())
				r, healed := used(t, guard), time.Now().Add(time.Hour)
				troubles := []session{upFor(0, errDown), neverUp(fail), neverUp(fail), neverUp(taking(5*sec, context.DeadlineExceeded))}
				up := make(chan bool, clients)
				for seed := range uint64(clients) {
					random := rand.New(rand.NewPCG(seed, 0))
					go func() {
						_ = r.Reconnect(ctx, func(ctx context.Context, connected func()) error {
							if left := time.Until(healed); left > 30*time.Minute {
								return troubles[random.IntN(len(troubles))](ctx, connected)
							} else if left > 0 {
								return troubles[1+random.IntN(len(troubles)-1)](ctx, connected)
							}
							connected()
							up <- true
							return hang(ctx)
						})
					}()
				}
				time.Sleep(time.Hour + 5*time.Minute)
				if len(up) != clients {
					t.Errorf("%d of %d are connected", len(up), clients)
				}
				cancel()
			})
		}
	}
}

func TestAFleetReconnectsSpreadOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const clients, slots = 2000, 10
		r := fresh(t, "base=10s")
		var fleet sync.WaitGroup
		waits := make([]time.Duration, clients)
		for i := range clients {
			fleet.Go(func() { waits[i] = waitsBetween(t, r, upFor(time.Hour, errDown))[0] })
		}
		fleet.Wait()
		var arrivals [slots]int
		for _, wait := range waits {
			arrivals[min(wait/sec, slots-1)]++
		}
		// Each count is binomial, with a mean of 200 and a deviation of 13.4. This allows six.
		if slices.Min(arrivals[:]) < 120 || slices.Max(arrivals[:]) > 280 {
			t.Errorf("arrivals in each second: %v", arrivals)
		}
	})
}

func TestReconnectAfterAnInnerCall(t *testing.T) {
	broken := errors.New("broken")
	for name, c := range map[string]struct {
		inner ebb.Result
		runs  int
	}{
		"not safe to repeat": {ebb.Result{Err: broken, Final: true}, 3},
		"permanent":          {ebb.Result{Err: broken, Class: ebb.ClassPermanent}, 1},
		"in doubt":           {ebb.Result{Err: broken, Class: ebb.ClassInDoubt}, 1},
	} {
		for _, connects := range []bool{false, true} {
			synctest.Test(t, func(t *testing.T) {
				runs := 0
				_ = new(ebb.Retrier).Reconnect(t.Context(), func(ctx context.Context, connected func()) error {
					runs++
					if runs == 3 {
						return ebb.Permanent(broken)
					} else if connects {
						connected()
					}
					ctx, cancel := context.WithTimeout(ctx, time.Second)
					defer cancel()
					call := new(ebb.Retrier).Begin(ctx)
					for call.Next() {
						<-ctx.Done() // which makes the class a timeout's
						call.Report(c.inner)
					}
					return call.Err()
				})
				if runs != c.runs {
					t.Errorf("%s, connected %v: %d runs; want %d", name, connects, runs, c.runs)
				}
			})
		}
	}
}
