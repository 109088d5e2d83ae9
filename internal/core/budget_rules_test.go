package core

import (
	"math"
	"math/rand/v2"
	"reflect"
	"testing"
	"time"
)

// budgeted is one client under the default policy, past its first call.
type budgeted struct {
	rules  *Rules
	guards Guards
	now    time.Duration
}

func newBudgeted(t *testing.T, s Settings) *budgeted {
	t.Helper()
	rules, err := Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	b := &budgeted{rules: rules, guards: rules.NewGuards(0)}
	b.guards.used = true
	return b
}

// retries makes calls whose attempts have the outcomes in turn, with the clock stopped, and counts their retries.
func (b *budgeted) retries(calls int, outcomes ...timed) (retries int) {
	for range calls {
		var c Call
		for d := (Decision{}); d.Reason == 0; {
			o := outcomes[min(c.Attempts(), len(outcomes)-1)]
			a, _ := b.guards.Admit(b.rules, &c, b.now-o.took, Never, 0)
			d = b.guards.Next(b.rules, &c, a, o.Outcome, b.now, Never, 0)
		}
		retries += c.Attempts() - 1
	}
	return retries
}

type timed struct {
	Outcome
	took time.Duration
}

var (
	succeeds    = []timed{{Outcome: Success.Outcome()}}
	failsFast   = []timed{{Transient.Outcome(), 5 * time.Millisecond}}
	failsSlowly = []timed{{Transient.Outcome(), 200 * time.Millisecond}}
	timesOut    = []timed{{Timeout.Outcome(), time.Millisecond}}
	failsOnce   = []timed{timesOut[0], succeeds[0]}
)

// The rules of docs/budget.md, but for waiting, which takes calls side by side.
func TestStandardBudgetRules(t *testing.T) {
	type step struct {
		after    time.Duration
		calls    int
		outcomes []timed
		retries  int
	}
	always := func(o Outcome) []timed { return []timed{{Outcome: o}} }
	const sec, minute = time.Second, time.Minute
	for name, steps := range map[string][]step{
		"the reserve is spent":                     {{0, 100, failsFast, 20}},
		"earnings have no ceiling":                 {{0, 1000, succeeds, 0}, {0, 1000, failsFast, 220}},
		"spare tokens fade to two":                 {{0, 1000, succeeds, 0}, {0, 1, failsFast, 2}, {time.Hour, 100, failsFast, 2}},
		"retries that work pay for more":           {{time.Hour, 10, failsOnce, 10}, {0, 100, failsFast, 2 + 10*1.2}},
		"one success ends a hold that just began":  {{time.Hour, 1, timesOut, 2}, {0, 1, succeeds, 0}, {0, 9, timesOut, 2}},
		"in a hold, seven successes buy a retry":   {{0, 100, failsFast, 20}, {0, 6, succeeds, 0}, {0, 1, failsOnce, 0}, {0, 7, succeeds, 0}, {0, 9, failsOnce, 1}},
		"and fifty buy no more":                    {{0, 100, failsFast, 20}, {0, 50, succeeds, 0}, {0, 9, failsOnce, 1}},
		"a success for each quick failure ends it": {{0, 100, failsFast, 20}, {0, 91, succeeds, 0}, {0, 9, failsOnce, 9}},
		"slow failures take ten each":              {{0, 100, failsSlowly, 20}, {0, 800, succeeds, 0}, {0, 9, failsOnce, 1}, {0, 120, succeeds, 0}, {0, 9, failsOnce, 9}},
		"a rest ends it":                           {{0, 100, failsFast, 20}, {29 * sec, 9, failsFast, 0}, {30 * sec, 9, failsFast, 2}},
		"a longer one, after timeouts":             {{0, 100, timesOut, 20}, {3 * minute, 9, timesOut, 0}, {4 * minute, 9, timesOut, 2}},
		"a span with calls in it is no rest":       {{0, 100, timesOut, 20}, {0, 2, succeeds, 0}, {10 * minute, 9, timesOut, 0}},
		"but no hold outlasts eight rests":         {{0, 100, timesOut, 20}, {0, 99, succeeds, 0}, {32 * minute, 9, timesOut, 2}},
		"a refused connection is free":             {{0, 100, always(Refused.Outcome()), 200}, {0, 100, failsFast, 20}},
		"a rate limit that names a time is free":   {{0, 100, always(Outcome{Health: Limiting, After: sec}), 200}, {0, 100, always(RateLimited.Outcome()), 20}},
		"another error that names a time is not":   {{0, 100, always(Outcome{Health: Failing, After: sec}), 20}},
	} {
		b := newBudgeted(t, Settings{})
		for i, s := range steps {
			b.now += s.after
			if got := b.retries(s.calls, s.outcomes...); got != s.retries {
				t.Errorf("%s, step %d: %d retries, want %d", name, i+1, got, s.retries)
			}
		}
	}
}

func TestWithNoReserveEveryRetryIsEarned(t *testing.T) {
	b := newBudgeted(t, Settings{Attempts: 2, Budget: 0.5, BudgetReserve: NoReserve})
	b.now = time.Hour
	none := b.retries(10, failsFast...)
	b.retries(20, succeeds...)
	if earned := b.retries(100, failsFast...); none != 0 || earned != 10 {
		t.Errorf("%d retries at first and %d after 20 successes, want 0 and 10", none, earned)
	}
}

func TestTokensFollowTraffic(t *testing.T) {
	b := newBudgeted(t, Settings{})
	b.retries(100*120, succeeds...)
	// 100 successes a second earn 20 tokens a second, which last 1.5 seconds.
	if got := b.guards.State(b.rules, 2*time.Minute).Tokens; math.Abs(got-32) > 0.01 {
		t.Errorf("%v tokens, want 32", got)
	}
}

func TestSteadyTimesAreSeldomTakenForAQueue(t *testing.T) {
	const samples = 200_000
	random := rand.New(rand.NewPCG(1, 2))
	for name, draw := range map[string]func() float64{
		"exponential":        random.ExpFloat64,
		"p99 ten times p50":  func() float64 { return math.Exp(random.NormFloat64()) },
		"one in five is 50×": func() float64 { return []float64{1, 1, 1, 1, 50}[random.IntN(5)] },
	} {
		var s slowdown
		alarms := 0
		for range samples {
			if s.found(&Rules{}, time.Duration(draw()*1e8), 50*time.Millisecond) {
				alarms++
			}
		}
		// An alarm costs about 100 retries, so this is a loss of 2%.
		if alarms > samples/5000 {
			t.Errorf("%s: %d false alarms", name, alarms)
		}
	}
}

// A million simulated instances may take 200 MB, with all else that a simulator keeps for each.
func TestGuardsAreSmall(t *testing.T) {
	if size := reflect.TypeFor[Guards]().Size(); size > 160 {
		t.Errorf("a client's guards take %d bytes", size)
	}
}

func TestHalfOfRetriesFailingSlowlyIsToldFromAThird(t *testing.T) {
	const retries = 1_000_000
	for share, between := range map[float64][2]int{0.35: {20_000, retries}, 0.5: {100, 250}} {
		random, alarms := rand.New(rand.NewPCG(1, 2)), 1
		var s slowdown
		for range retries {
			if random.Float64() < share {
				s.failedSlowly()
			} else if s.found(&Rules{}, time.Millisecond, time.Millisecond) {
				alarms++
			}
		}
		if apart := retries / alarms; apart < between[0] || apart > between[1] {
			t.Errorf("at %v, alarms are %d retries apart, want %v", share, apart, between)
		}
	}
}
