package core_test

import (
	"math"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/core/coretest"
)

func TestCallIsSmall(t *testing.T) {
	if size := reflect.TypeFor[core.Call]().Size(); size > 96 {
		t.Errorf("a call takes %d bytes", size)
	}
}

const span = 100 * time.Second

// offer makes calls of one attempt, evenly through a span, and returns how many were sent.
func offer(r *core.Rules, guards *core.Guards, from time.Duration, calls int, class func(time.Duration) core.Class) (sent int) {
	random := rand.NewPCG(1, uint64(from))
	for i := range calls {
		now, call := from+span/time.Duration(calls)*time.Duration(i), core.Call{}
		if a, d := guards.Admit(r, &call, now, core.Never, random.Uint64()); d.Admitted() {
			sent++
			guards.Next(r, &call, a, class(now).Outcome(), now, core.Never, random.Uint64())
		}
	}
	return sent
}

func TestThrottleSendsItsMultipleOfWhatIsAccepted(t *testing.T) {
	const capacity = 100
	var free time.Duration
	server := func(now time.Duration) core.Class {
		if now < free {
			return core.Transient
		}
		free = max(free, now-time.Second) + time.Second/capacity
		return core.Success
	}
	healthy := func(time.Duration) core.Class { return core.Success }
	for text, multiple := range map[string]float64{"throttle=2": 2, "throttle=1.5": 1.5} {
		r := coretest.Rules(t, "none "+text)
		guards := r.NewGuards(0)
		free = 0
		offer(r, &guards, 0, 100_000, server)
		want := multiple * capacity * span.Seconds()
		if sent := offer(r, &guards, span, 100_000, server); math.Abs(float64(sent)-want) > 4*math.Sqrt(want) {
			t.Errorf("%s: sent %d, want about %v", text, sent, want)
		}
		offer(r, &guards, 2*span, 100_000, healthy)
		if sent := offer(r, &guards, 3*span, 1000, healthy); sent != 1000 {
			t.Errorf("%s: sent %d of 1000 to a service that has healed", text, sent)
		}
	}
}

func TestThrottleShareFollowsTheFormula(t *testing.T) {
	r := coretest.Rules(t, "none throttle=2 throttle.window=10s")
	guards, calls, attempts := r.NewGuards(0), make([]core.Call, 99), make([]core.Attempt, 99)
	for i := range calls {
		var d core.Decision
		if attempts[i], d = guards.Admit(r, &calls[i], 0, core.Never, 0); !d.Admitted() {
			t.Fatal("a burst that is only in flight is throttled")
		}
	}
	for i := range calls {
		outcome := core.Transient.Outcome()
		if i < 12 {
			outcome = core.Success.Outcome()
		}
		guards.Next(r, &calls[i], attempts[i], outcome, 0, core.Never, 0)
	}
	for now, want := range map[time.Duration]float64{-time.Hour: 0.75, 0: 0.75, 9 * time.Second: 0.75, 10 * time.Second: 0, core.Never: 0} {
		if got := guards.State(r, now).Throttled; got != want { // (99 − 2·12) / (99 + 1)
			t.Errorf("at %v it refuses %v, want %v", now, got, want)
		}
	}
}

func TestDecisionsKeepTheirPromises(t *testing.T) {
	var policies []*core.Rules
	for _, guards := range []string{"", "budget.reserve=1 inflight=2", "breaker=on breaker.volume=3 breaker.probes=2", "throttle=on rate=2/s timeout=adaptive"} {
		for _, schedule := range []string{"attempts=4", "attempts=unlimited within=5s", "jitter=decorrelated attempts=9 within=1m"} {
			policies = append(policies, coretest.Rules(t, schedule+" "+guards))
		}
	}
	type pending struct {
		core.Call
		attempt       core.Attempt
		due, deadline time.Duration
		sent          bool
	}
	rapid.Check(t, func(t *rapid.T) {
		r := rapid.SampledFrom(policies).Draw(t, "policy")
		random := rand.New(rand.NewPCG(1, rapid.Uint64().Draw(t, "seed")))
		guards := r.NewGuards(0)
		var calls []*pending
		for i := range 50 {
			began := time.Duration(i) * 300 * time.Millisecond
			calls = append(calls, &pending{Call: core.Call{Began: began}, due: began, deadline: []time.Duration{core.Never, began + 3*time.Second}[i%2]})
		}
		for len(calls) > 0 {
			c := slices.MinFunc(calls, func(a, b *pending) int { return int(min(max(a.due-b.due, -1), 1)) })
			now, outcome := c.due, core.Outcome{}
			var d core.Decision
			if c.sent {
				outcome = core.Class(1 + random.IntN(int(core.Canceled))).Outcome()
				outcome.After = time.Duration(random.IntN(2)) * time.Second
				d, c.sent = guards.Next(r, &c.Call, c.attempt, outcome, now, c.deadline, random.Uint64()), false
			} else {
				c.attempt, d = guards.Admit(r, &c.Call, now, c.deadline, random.Uint64())
				c.sent = d.Admitted()
			}
			c.due = now + d.Wait
			switch {
			case d.Reason != 0:
				calls = slices.DeleteFunc(calls, func(other *pending) bool { return other == c })
			case d.Wait < outcome.After || c.due >= c.deadline || r.Within > 0 && c.due > c.Began+r.Within || c.Attempts() > r.Attempts:
				t.Fatalf("%+v at %v, for %+v after %+v", d, now, c, outcome)
			case c.sent:
				c.due += time.Duration(random.Int64N(int64(time.Second)))
			}
			if s := guards.State(r, now); s.Tokens < 0 || s.Retrying < 0 || s.Retrying > len(calls) || r.Inflight > 0 && s.Retrying > r.Inflight {
				t.Fatalf("%+v, with %d calls left", s, len(calls))
			}
		}
	})
}

// The storm simulator asks once for a whole group of clients on the strength of this.
func TestLockstepCallsDifferOnlyInTheirWaits(t *testing.T) {
	var policies []*core.Rules
	for _, schedule := range []string{"attempts=9", "attempts=unlimited", "curve=fibonacci jitter=20% attempts=40", "jitter=decorrelated attempts=9"} {
		for _, more := range []string{
			"", "budget=off", "budget.reserve=0", "budget.kind=plain budget.reserve=1", "inflight=1", "timeout=1s",
			"within=2s", "timeout=adaptive", "breaker=on breaker.volume=1", "throttle=on", "rate=1/s",
		} {
			policies = append(policies, coretest.Rules(t, schedule+" "+more))
		}
	}
	random := rand.New(rand.NewPCG(1, 2))
	for _, r := range slices.DeleteFunc(policies, func(r *core.Rules) bool { return !r.Lockstep() }) {
		guards, calls := [2]core.Guards{r.NewGuards(0), r.NewGuards(0)}, [2]core.Call{}
		var reasons [2]core.Reason
		for now := time.Duration(0); now < time.Minute && reasons[0] == 0; now += time.Duration(random.Int64N(1e9)) {
			for i := range guards {
				a, admitted := guards[i].Admit(r, &calls[i], now, core.Never, random.Uint64())
				bits := random.Uint64()
				d := guards[i].Next(r, &calls[i], a, core.Transient.Outcome(), now, core.Never, bits)
				if reasons[i] = d.Reason; admitted.Reason != 0 || admitted.Wait != 0 || d.Reason == 0 && d.Wait != r.Wait(calls[i].Attempts(), 0, bits) {
					t.Fatalf("%+v: %+v, then %+v", r, admitted, d)
				}
			}
			if !reflect.DeepEqual(guards[0], guards[1]) || reasons[0] != reasons[1] {
				t.Fatalf("%+v: the calls part, with %+v and %v", r, guards, reasons)
			}
		}
	}
}

func TestAttemptsOfOneCallHoldTheirOwnProbes(t *testing.T) {
	r := coretest.Rules(t, "attempts=9 breaker=on breaker.volume=1 breaker.probes=2 breaker.open=1s")
	guards := r.NewGuards(0)
	admit := func(call *core.Call, now time.Duration, want core.Reason) core.Attempt {
		t.Helper()
		a, d := guards.Admit(r, call, now, core.Never, 0)
		if d.Reason != want {
			t.Fatalf("at %v: %+v, want reason %q", now, d, want)
		}
		return a
	}
	report := func(call *core.Call, a core.Attempt, class core.Class, want core.BreakerState) {
		t.Helper()
		guards.Next(r, call, a, class.Outcome(), 2*time.Second, core.Never, 0)
		if got := guards.State(r, 0).Breaker; got != want {
			t.Fatalf("after attempt %d the breaker is %v, want %v", a.Number(), got, want)
		}
	}
	var opener, call core.Call
	early := admit(&call, 0, 0)
	guards.Next(r, &opener, admit(&opener, 0, 0), core.Transient.Outcome(), 0, core.Never, 0)

	dropped, probe := admit(&call, time.Second, 0), admit(&call, time.Second, 0)
	admit(new(core.Call), time.Second, core.StopBreaker)
	guards.Drop(r, dropped)
	other := admit(&call, time.Second, 0)
	report(&call, early, core.Transient, core.BreakerHalfOpen) // from before it opened
	report(&call, probe, core.Success, core.BreakerHalfOpen)
	report(&call, other, core.Success, core.BreakerClosed)
}

// The storm simulator plays each client's one call under ForOneCall on the strength of this.
func TestRulesForOneCallDecideItTheSame(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, schedule := range []string{"attempts=40", "attempts=unlimited within=1m", "jitter=decorrelated attempts=9"} {
		for _, more := range []string{
			"", "budget.reserve=0", "budget.kind=plain budget.reserve=1", "inflight=1", "timeout=adaptive",
			"breaker=on breaker.volume=1 breaker.slow=1ms", "throttle=1 throttle.volume=1", "rate=1/s breaker=on breaker.volume=1",
		} {
			whole := coretest.Rules(t, schedule+" "+more)
			history := func(r *core.Rules, seed uint64) (decisions []core.Decision) {
				bits, guards, call := rand.NewPCG(1, seed), r.NewGuards(0), core.Call{}
				for now := time.Duration(0); ; {
					a, d := guards.Admit(r, &call, now, core.Never, bits.Uint64())
					if d.Admitted() {
						d = guards.Next(r, &call, a, core.Transient.Outcome(), now, core.Never, bits.Uint64())
					}
					if decisions, now = append(decisions, core.Decision{Reason: d.Reason, Wait: d.Wait}), now+d.Wait; d.Reason != 0 {
						return decisions
					}
				}
			}
			seed := random.Uint64()
			if got, want := history(whole.ForOneCall(), seed), history(whole, seed); !slices.Equal(got, want) {
				t.Errorf("%s %s: %v, want %v", schedule, more, got, want)
			}
		}
	}
}
