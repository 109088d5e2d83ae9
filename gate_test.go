package ebb_test

import (
	"bytes"
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
)

func takes(d time.Duration) func(context.Context) error {
	return func(context.Context) error { time.Sleep(d); return nil }
}

// pooled is a handler that ignores its context, and so works for callers who have left.
func pooled(workers int, work time.Duration) func(context.Context) error {
	pool := make(chan struct{}, workers)
	return func(context.Context) error {
		pool <- struct{}{}
		time.Sleep(work)
		<-pool
		return nil
	}
}

// offer sends Poisson arrivals with a timeout of a second, and returns how many a second were served in time, and refused.
func offer(gate *ebb.Gate, rate float64, duration time.Duration, handler func(context.Context) error) (goodput, refusals float64) {
	var served, refused atomic.Int64
	var calls sync.WaitGroup
	random := rand.New(rand.NewPCG(1, uint64(rate)))
	for end := time.Now().Add(duration); time.Now().Before(end); time.Sleep(time.Duration(random.ExpFloat64() / rate * 1e9)) {
		calls.Go(func() {
			ctx, cancel := context.WithTimeout(context.Background(), time.Second)
			defer cancel()
			if err := gate.Do(ctx, handler); err != nil {
				refused.Add(1)
			} else if ctx.Err() == nil {
				served.Add(1)
			}
		})
	}
	calls.Wait()
	return float64(served.Load()) / duration.Seconds(), float64(refused.Load()) / duration.Seconds()
}

func TestGateShedsOverloadAndOpensAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var log bytes.Buffer
		gate := &ebb.Gate{Name: "api", Observer: ebb.LogTo(slog.New(slog.NewTextHandler(&log, nil)))}
		handler := pooled(10, 50*time.Millisecond)
		if _, refusals := offer(gate, 120, 5*time.Second, handler); refusals > 0 || log.Len() > 0 {
			t.Errorf("with room to spare it refused %v a second, and logged %s", refusals, &log)
		}
		if goodput, _ := offer(gate, 1000, 20*time.Second, handler); goodput < 180 {
			t.Errorf("goodput is %v of 200 a second", goodput)
		}
		if s := gate.State(); s.Position != "shedding" || s.Limit < 7 || s.Limit > 40 || s.Running+s.Waiting != 0 {
			t.Errorf("after overload of 10 workers the state is %+v", s)
		}
		if _, refusals := offer(gate, 60, 20*time.Second, handler); refusals > 0 || gate.State().Position != "open" {
			t.Errorf("afterwards it refused %v a second, and the state is %+v", refusals, gate.State())
		}
		for _, want := range []string{`WARN msg="gate changed" name=api position=shedding limit=`, `WARN msg=refused name=api waited=`, "skipped=", "position=open"} {
			if !strings.Contains(log.String(), want) {
				t.Errorf("the log lacks %s", want)
			}
		}
		if lines := strings.Count(log.String(), "\n"); lines > 50 {
			t.Errorf("the log has %d lines", lines)
		}
	})
}

func TestGateOpensThoughNoRequestComes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate ebb.Gate
		offer(&gate, 500, 5*time.Second, pooled(5, 50*time.Millisecond))
		before := gate.State()
		time.Sleep(time.Minute)
		if after := gate.State(); before.Position != "shedding" || after.Position != "open" || after.Routes[0].Why != "" {
			t.Errorf("it went from %+v to %+v", before, after)
		}
	})
}

// A page fires its requests at once, far faster than the handler serves them, and then there is calm.
func TestGateServesBursts(t *testing.T) {
	for seed := range uint64(12) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 1))
			workers, work := 2+random.IntN(10), time.Duration(1+random.IntN(10))*time.Millisecond
			capacity := float64(workers) / work.Seconds()
			size, spacing := min(300, int(capacity/2)), time.Duration(1e9/capacity/(5+20*random.Float64()))
			var gate ebb.Gate
			handler := pooled(workers, work)
			offer(&gate, capacity/10, time.Duration(3000/capacity*1e9), handler)
			if seed%3 == 0 {
				offer(&gate, 3*capacity, min(3*time.Second, time.Duration(3000/capacity*1e9)), handler)
				time.Sleep(time.Hour)
			}
			before := gate.State().Refused
			var calls sync.WaitGroup
			for range 10 {
				for range size {
					calls.Go(func() { _ = gate.Do(t.Context(), handler) })
					time.Sleep(spacing)
				}
				time.Sleep(time.Duration(3 * float64(size) / capacity * 1e9))
			}
			calls.Wait()
			if s := gate.State(); s.Refused > before || s.Limit != 0 && s.Limit < workers {
				t.Errorf("seed %d, %d workers of %v, bursts of %d: %d were refused, and the state is %+v", seed, workers, work, size, s.Refused-before, s)
			}
		})
	}
}

func TestGateLetsInThousandsOfSlowRequests(t *testing.T) {
	for _, quickOnesFirst := range []int{0, 3, 500} {
		synctest.Test(t, func(t *testing.T) {
			var gate ebb.Gate
			for range quickOnesFirst {
				_ = gate.Do(t.Context(), takes(time.Millisecond))
				time.Sleep(20 * time.Millisecond)
			}
			var calls sync.WaitGroup
			for range 3000 {
				calls.Go(func() { _ = gate.Do(t.Context(), takes(5*time.Second)) })
				time.Sleep(300 * time.Microsecond)
			}
			if s := gate.State(); s.Running != 3000 {
				t.Errorf("after %d quick requests, the state is %+v", quickOnesFirst, s)
			}
			calls.Wait()
		})
	}
}

func TestLongPollsDoNotConfuseAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate ebb.Gate
		handler := pooled(10, 50*time.Millisecond)
		var polls sync.WaitGroup
		polls.Go(func() {
			for range 1000 {
				time.Sleep(5 * time.Millisecond)
				polls.Go(func() { _ = gate.Do(t.Context(), takes(time.Minute)) })
			}
		})
		if _, refusals := offer(&gate, 120, 10*time.Second, handler); refusals > 0 || gate.State().Running != 1000 {
			t.Errorf("it refused %v a second, and the state is %+v", refusals, gate.State())
		}
		if goodput, _ := offer(&gate, 1000, 20*time.Second, handler); goodput < 180 {
			t.Errorf("in overload, goodput is %v of 200 a second", goodput)
		}
		polls.Wait()
	})
}

func TestGateOutlivesRequestsThatNeverEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate ebb.Gate
		offer(&gate, 100, 5*time.Second, takes(10*time.Millisecond))
		var hung sync.WaitGroup
		hung.Go(func() { offer(&gate, 100, 3*time.Second, takes(time.Hour)) })
		time.Sleep(3 * time.Second)
		// Until callers leave, which takes a second and 100 requests, a stall cannot be told from slower work.
		if s := gate.State(); s.Running > 160 {
			t.Errorf("a stalled handler was given %d of 300 requests", s.Running)
		}
		offer(&gate, 100, 8*time.Second, takes(10*time.Millisecond))
		if _, refusals := offer(&gate, 100, 5*time.Second, takes(10*time.Millisecond)); refusals > 0 {
			t.Errorf("it still refuses %v a second: %+v", refusals, gate.State())
		}
		hung.Wait()
	})
}

func TestAFunctionsRoutesAreLimitedApart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var gate ebb.Gate
		var load sync.WaitGroup
		load.Go(func() { offer(&gate, 600, 5*time.Second, pooled(10, 50*time.Millisecond)) })
		for range 100 {
			began := time.Now()
			if err := gate.DoRoute(t.Context(), "render", takes(50*time.Millisecond)); err != nil || time.Since(began) != 50*time.Millisecond {
				t.Fatalf("got %v after %v", err, time.Since(began))
			}
		}
		if r := gate.State().Routes; r[0].Position != "shedding" || r[1].Name != "render" || r[1].Usual != 50*time.Millisecond {
			t.Errorf("the routes are %+v", r)
		}
		load.Wait()
	})
}

func TestGateRanksItsQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &ebb.Gate{Settings: ebb.GateSettings{Max: 1, Queue: 5}}
		first, _ := gate.Enter(t.Context(), ebb.PriorityNormal, nil)
		events := make(chan string, 10)
		gone, leave := context.WithCancel(t.Context())
		for _, name := range []string{"gone", "old", "retry", "low", "new", "high retry", "exempt"} {
			go func() {
				ctx := t.Context()
				if name == "gone" {
					ctx = gone
				}
				priority := map[string]ebb.Priority{"low": ebb.PriorityLow, "high retry": ebb.PriorityHigh, "exempt": ebb.PriorityExempt}[name]
				admission, err := gate.Enter(ctx, priority, func() bool { return strings.HasSuffix(name, "retry") })
				if err != nil {
					events <- name + ": " + err.Error()
					return
				}
				events <- name
				admission.Done(false)
			}()
			time.Sleep(100 * time.Millisecond)
		}
		leave()
		synctest.Wait()
		first.Done(false)
		synctest.Wait()
		close(events)
		var got []string
		for e := range events {
			got = append(got, e)
		}
		want := []string{"low: ebb: the gate is busy", "exempt", "gone: ebb: the gate is busy: context canceled", "high retry", "new", "old", "retry"}
		if !slices.Equal(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	})
}

func TestGateRefusesAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		gate := &ebb.Gate{Settings: ebb.GateSettings{Max: 1, Wait: 70 * time.Millisecond}}
		_ = gate.Do(t.Context(), func(ctx context.Context) error {
			began := time.Now()
			if err := gate.Do(ctx, takes(0)); !errors.Is(err, ebb.ErrBusy) || time.Since(began) != 70*time.Millisecond {
				t.Errorf("got %v after %v", err, time.Since(began))
			}
			ebb.LeaveGate(ctx)
			if err := gate.Do(ctx, takes(0)); err != nil {
				t.Errorf("after LeaveGate: %v", err)
			}
			return nil
		})
		if s := gate.State(); s.Running != 0 || s.Admitted != 2 || s.Refused != 1 {
			t.Errorf("the state is %+v", s)
		}
	})
}

func TestGateLosesNoPlace(t *testing.T) {
	gate := &ebb.Gate{Settings: ebb.GateSettings{Max: 3, Queue: 4, Wait: 200 * time.Microsecond}}
	var running atomic.Int64
	var callers sync.WaitGroup
	for range 16 {
		callers.Go(func() {
			for i := range 200 {
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*time.Microsecond)
				func() {
					defer func() { _ = recover() }()
					_ = gate.Do(ctx, func(context.Context) error {
						defer running.Add(-1)
						if n := running.Add(1); n > 3 {
							t.Errorf("%d are running", n)
						}
						time.Sleep(10 * time.Microsecond)
						if i%3 == 0 {
							panic("handler")
						}
						return nil
					})
				}()
				cancel()
			}
		})
	}
	callers.Wait()
	if s := gate.State(); s.Running != 0 || s.Waiting != 0 || s.Admitted == 0 {
		t.Errorf("the state is %+v", s)
	}
}

func TestAdmissionKnowsOfExhaustedRetries(t *testing.T) {
	failure := errors.New("down")
	for _, c := range []struct {
		policy string
		result ebb.Result
		want   bool
	}{
		{"base=1us", ebb.Result{}, false},
		{"base=1us", ebb.Result{Err: failure}, true},
		{"none", ebb.Result{Err: failure}, false},
		{"base=1us", ebb.Result{Err: ebb.Permanent(failure)}, false},
		{"none", ebb.Result{Err: failure, Final: true}, true},
	} {
		policy, err := ebb.ParsePolicy(c.policy)
		if err != nil {
			t.Fatal(err)
		}
		var outerGate, innerGate ebb.Gate
		outer, _ := outerGate.Enter(t.Context(), ebb.PriorityNormal, nil)
		inner, _ := innerGate.Enter(outer.Context(), ebb.PriorityNormal, nil)
		call := (&ebb.Retrier{Policy: policy}).Begin(inner.Context())
		for call.Next() {
			call.Report(c.result)
		}
		if inner.Exhausted() != c.want || outer.Exhausted() != c.want {
			t.Errorf("%s, %+v: exhausted is %v, and %v outside", c.policy, c.result, inner.Exhausted(), outer.Exhausted())
		}
	}
}

func TestGateSettingsAsText(t *testing.T) {
	for text, want := range map[string]string{
		"": "on", "ON": "on", "default": "on", "max=off wait=auto": "on",
		"Wait = 100 ms, max=500 min=4 queue=0": "min=4 max=500 queue=0 wait=100ms",
		"mode=observe":                         "mode=observe", "mode=observe mode=enforce": "on",
		"mode=obsrve": `gate: mode: unknown mode "obsrve"; did you mean "observe"?`,
		"mx=5":        `gate: unknown key "mx"; did you mean "max"?`,
		"max: 5":      "gate: max needs a value, as in max=500",
		"off":         `gate: "off" is not a setting; write on, or key=value as in max=500`,
		"min=9 max=3": "gate: min=9 is above max=3",
		"wait=0s":     `gate: wait: "0s" must be above zero`,
	} {
		var s, again ebb.GateSettings
		if err := s.UnmarshalText([]byte(text)); err != nil {
			if err.Error() != want {
				t.Errorf("%q: %v, want %s", text, err, want)
			}
		} else if err := again.UnmarshalText([]byte(s.String())); s.String() != want || again != s {
			t.Errorf("%q is written as %q, and read back as %+v, %v", text, s, again, err)
		}
	}
	if err := (&ebb.Gate{Settings: ebb.GateSettings{Max: -1}}).Do(t.Context(), takes(0)); err == nil || errors.Is(err, ebb.ErrBusy) {
		t.Errorf("invalid settings gave %v", err)
	}
}

func BenchmarkGate(b *testing.B) {
	var gate ebb.Gate
	b.ReportAllocs()
	for b.Loop() {
		_ = gate.Do(b.Context(), func(context.Context) error { return nil })
	}
}

func TestPanicInTheObserverLeavesNoPlaceTaken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var panicked any
		gate := &ebb.Gate{Observer: func(_ context.Context, e ebb.Event) {
			if e.Kind == ebb.EventGate && e.Duration == 0 {
				panic("no Retrier")
			}
		}}
		func() {
			defer func() { panicked = recover() }()
			_ = gate.Do(t.Context(), takes(0))
		}()
		if state := gate.State(); panicked == nil || state.Running != 0 {
			t.Errorf("after the panic %v the state is %+v", panicked, state)
		}
	})
}
