package fit

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/core/coretest"
)

// A machine adds its delays to a wait.
type machine func(*rand.Rand) time.Duration

func idle(random *rand.Rand) time.Duration { return duration(0.001 + 0.0005*random.ExpFloat64()) }

// busy stalls one gap in ten, for 40ms on average.
func busy(random *rand.Rand) time.Duration {
	if random.IntN(10) == 0 {
		return duration(0.002 + 0.04*random.ExpFloat64())
	}
	return duration(0.002 + 0.003*random.ExpFloat64())
}

// draw gives the gaps of one call through nested loops, the outermost first.
func draw(random *rand.Rand, delay machine, loops ...*core.Rules) (gaps []time.Duration) {
	if len(loops) == 0 {
		return nil
	}
	var wait time.Duration
	for n := 1; n < loops[0].Attempts; n++ {
		wait = loops[0].Wait(n, wait, random.Uint64())
		gaps = append(append(gaps, draw(random, delay, loops[1:]...)...), wait+delay(random))
	}
	return append(gaps, draw(random, delay, loops[1:]...)...)
}

func drawCalls(count int, random *rand.Rand, delay machine, loops ...*core.Rules) (calls [][]time.Duration) {
	for range count {
		calls = append(calls, draw(random, delay, loops...))
	}
	return calls
}

func near[T time.Duration | float64](got, want T) bool {
	return math.Abs(float64(got)/float64(want)-1) <= 0.15
}

func TestRandomPoliciesAreFoundOnABusyMachine(t *testing.T) { sweeptest.Quick(t, 6, fitsRandomPolicy) }

// fitsRandomPolicy fits 40 calls under a random policy, on a machine that stalls.
func fitsRandomPolicy(t *testing.T, seed uint64, miss func(string, ...any)) {
	random := rand.New(rand.NewPCG(1, seed))
	curve := []string{"exponential", "exponential", "polynomial", "linear", "fibonacci", "constant"}[random.IntN(6)]
	text := fmt.Sprintf("curve=%s base=%dms jitter=%d%% attempts=%d cap=off", curve, 40+random.IntN(400), []int{0, 100, 15 + random.IntN(85)}[random.IntN(3)], 6+random.IntN(3))
	if curve == "exponential" || curve == "polynomial" {
		text += fmt.Sprintf(" factor=%.2f", 1.4+1.6*random.Float64())
	}
	want := coretest.Rules(t, text)
	if curve == "exponential" && random.IntN(2) == 0 {
		want.Cap = (want.Ceiling(4) + want.Ceiling(5)) / 2
	}
	w := Curve(drawCalls(40, random, busy, want), 0)
	got := w.Policy
	if got.Cap == 0 {
		got.Cap = ebb.NoCap
	}
	if got.Curve != ebb.Curve(want.Curve) || !near(got.Base, want.Base) || got.Factor != 0 && !near(got.Factor, want.Factor) ||
		!near(got.Cap, want.Cap) || math.Abs(got.Jitter-want.Jitter) > 0.1 || w.Rough || w.FirstAtOnce {
		miss("%s, with a cap of %v, is fitted as %v (rough: %v, rivals: %v)",
			text, want.Cap, w.Policy, w.Rough, w.Rivals)
	}
}

func TestRoundNumbersComeBackExactly(t *testing.T) {
	for text, calls := range map[string]int{
		"base=50ms factor=2 jitter=none attempts=10":             4,
		"base=1s factor=2 jitter=none attempts=3":                4,
		"base=120ms factor=1.5 cap=500ms jitter=none attempts=8": 4,
		"curve=constant base=100ms jitter=none attempts=4":       4,
		"curve=linear base=20ms jitter=none attempts=5":          4,
		"curve=none attempts=4":                                  4,
		"base=100ms factor=2 jitter=full attempts=4":             40,
		"base=200ms factor=3 jitter=equal attempts=6":            40,
		"base=100ms cap=1s jitter=decorrelated attempts=6":       40,
	} {
		rules := coretest.Rules(t, text)
		w := Curve(drawCalls(calls, rand.New(rand.NewPCG(2, 2)), idle, rules), 0)
		w.Policy.Attempts = rules.Attempts
		if w.Policy.String() != text || w.Rough || w.Steady != (calls == 4) {
			t.Errorf("%s is fitted as %v (rough: %v, steady: %v)", text, w.Policy, w.Rough, w.Steady)
		}
	}
}

func TestAnOverloadedMachineIsNotTakenForJitter(t *testing.T) {
	const noise = 100 * time.Millisecond
	overloaded := func(random *rand.Rand) time.Duration { return duration(noise.Seconds() * random.ExpFloat64()) }
	for text, disturbed := range map[string]bool{"base=50ms factor=2 jitter=none": true, "base=1s factor=2 jitter=none": false} {
		w := Curve(drawCalls(12, rand.New(rand.NewPCG(5, 5)), overloaded, coretest.Rules(t, text+" attempts=8 cap=off")), noise)
		if w.Policy.String() != text || w.Disturbed != disturbed {
			t.Errorf("%s is fitted as %v (disturbed: %v)", text, w.Policy, w.Disturbed)
		}
	}
}

func TestASlowStartToEachAttemptIsNotTakenForTheWait(t *testing.T) {
	slow := func(random *rand.Rand) time.Duration { return duration(0.07 + 0.04*random.ExpFloat64()) }
	if w := Curve(drawCalls(40, rand.New(rand.NewPCG(7, 7)), slow, coretest.Rules(t, "base=200ms factor=3 jitter=none attempts=4")), 30*time.Millisecond); !w.Disturbed {
		t.Errorf("%v is trusted", w.Policy)
	}
}

func TestTheStartOfAProcessIsNotTakenForJitter(t *testing.T) {
	for _, start := range []time.Duration{8 * time.Millisecond, 15 * time.Millisecond, 30 * time.Millisecond} {
		starting := func(random *rand.Rand) time.Duration {
			return duration(start.Seconds() * max(0.2, 1+random.NormFloat64()/4))
		}
		for _, text := range []string{"curve=constant base=50ms", "curve=constant base=200ms", "curve=constant base=1s", "base=100ms"} {
			rules := coretest.Rules(t, text+" jitter=none attempts=4")
			w := Curve(drawCalls(12, rand.New(rand.NewPCG(8, 8)), starting, rules), start)
			if mayBeRough := start > rules.Base/10; w.Disturbed && !mayBeRough || !w.Disturbed && (w.Jittered() || !near(w.Policy.Base, rules.Base)) {
				t.Errorf("%s, with starts of %v, is fitted as %v (disturbed: %v)", text, start, w.Policy, w.Disturbed)
			}
		}
	}
}

func TestALittleJitterIsNotTakenForNone(t *testing.T) {
	rules := coretest.Rules(t, "base=1.1s jitter=7% attempts=3")
	for seed := range uint64(10) {
		random := rand.New(rand.NewPCG(6, seed))
		if w := Curve(drawCalls(4, random, idle, rules), 0); w.Steady {
			t.Errorf("four calls settle on %v", w.Policy)
		}
		if w := Curve(drawCalls(12, random, idle, rules), 0); !w.Jittered() {
			t.Errorf("twelve calls give %v", w.Policy)
		}
	}
}

func fixedCalls(milliseconds ...time.Duration) (calls [][]time.Duration) {
	random := rand.New(rand.NewPCG(3, 3))
	for range 6 {
		var gaps []time.Duration
		for _, wait := range milliseconds {
			gaps = append(gaps, wait*time.Millisecond+idle(random))
		}
		calls = append(calls, gaps)
	}
	return calls
}

func TestAFirstRetryMadeAtOnceIsLeftOutOfTheCurve(t *testing.T) {
	if w := Curve(fixedCalls(0, 200, 400, 800), 0); !w.FirstAtOnce || w.Policy.String() != "base=100ms factor=2 jitter=none" {
		t.Errorf("got %+v", w)
	}
}

func TestTwoWaitsShowNoCap(t *testing.T) {
	if w := Curve(fixedCalls(1000, 1800), 0); w.Policy.String() != "base=1s factor=1.8 jitter=none" {
		t.Errorf("got %v", w.Policy)
	}
}

func TestWaitsThatFollowNoCurveAreCalledRough(t *testing.T) {
	for _, waits := range [][]time.Duration{{800, 400, 200, 100}, {100, 100, 100, 2000}, {100, 900, 300, 50, 700, 200}} {
		if w := Curve(fixedCalls(waits...), 0); !w.Rough {
			t.Errorf("%d is fitted as %v", waits, w.Policy)
		}
	}
}

func TestNestedLoopsAreToldApart(t *testing.T) {
	for _, texts := range [][]string{
		{"curve=constant base=1s jitter=none attempts=3", "base=50ms jitter=none attempts=5"},
		{"curve=none attempts=3", "base=100ms attempts=5"},
		{"base=500ms attempts=2", "base=100ms attempts=4"},
		{"base=200ms jitter=none attempts=4", "curve=constant base=50ms jitter=none attempts=2"},
		{"curve=constant base=2s jitter=none attempts=2", "curve=constant base=500ms jitter=none attempts=3", "base=30ms jitter=none attempts=3"},
		{"base=100ms cap=400ms attempts=12"},
		{"curve=constant base=100ms attempts=8"},
		{"base=50ms cap=500ms jitter=decorrelated attempts=8"},
		{"curve=none attempts=6"},
	} {
		var loops []*core.Rules
		var want, got []int
		attempts := 1
		for _, text := range texts {
			rules := coretest.Rules(t, text)
			loops, want, attempts = append(loops, rules), append(want, rules.Attempts), attempts*rules.Attempts
		}
		for _, layer := range Layers(drawCalls(20, rand.New(rand.NewPCG(4, 4)), busy, loops...), attempts, 0) {
			got = append(got, layer.Attempts)
		}
		if !slices.Equal(got, want) {
			t.Errorf("%q is taken for %v attempts", texts, got)
		}
	}
}
