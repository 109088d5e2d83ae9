package core

import (
	"math"
	"slices"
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

// retries makes calls whose every attempt has the outcome, with the clock stopped, and counts their retries.
func (b *budgeted) retries(calls int, o timed) int {
	retries := 0
	for range calls {
		var c Call
		for d := (Decision{}); d.Reason == 0; {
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
	succeeds    = timed{Outcome: Success.Outcome()}
	failsFast   = timed{Transient.Outcome(), 5 * time.Millisecond}
	failsSlowly = timed{Transient.Outcome(), time.Second}
	timesOut    = timed{Timeout.Outcome(), time.Second}
)

// One row for each rule of docs/budget.md.
func TestStandardBudgetRules(t *testing.T) {
	type step struct {
		after   time.Duration
		calls   int
		outcome timed
		retries int
	}
	for name, steps := range map[string][]step{
		"the reserve is spent, and five successes buy a retry": {{0, 100, failsFast, 20}, {0, 4, succeeds, 0}, {0, 1, failsFast, 0}, {0, 1, succeeds, 0}, {0, 9, failsFast, 1}},
		"earnings have no ceiling":                             {{0, 1000, succeeds, 0}, {0, 1000, failsFast, 220}},
		"spare tokens fade to one call's worth":                {{0, 1000, succeeds, 0}, {0, 1, failsFast, 2}, {time.Hour, 100, failsFast, 2}},
		"two timeouts are retried, and then none":              {{0, 100, timesOut, 2}, {0, 1, failsFast, 2}},
		"thirty successes end the deepest debt":                {{0, 100, timesOut, 2}, {0, 30, succeeds, 0}, {0, 100, timesOut, 1}},
		"twenty-nine do not":                                   {{0, 100, timesOut, 2}, {0, 29, succeeds, 0}, {0, 100, timesOut, 0}},
		"slow failures count as timeouts":                      {{0, 100, failsSlowly, 2}},
		"a refused connection is free":                         {{0, 100, timed{Outcome: Refused.Outcome()}, 200}, {0, 100, failsFast, 20}},
		"a rate limit that names a time is free":               {{0, 100, timed{Outcome: Outcome{Health: Limiting, After: time.Second}}, 200}, {0, 100, timed{Outcome: RateLimited.Outcome()}, 20}},
		"another error that names a time is not":               {{0, 100, timed{Outcome: Outcome{Health: Failing, After: time.Second}}, 20}},
		"a rest restores one call's retries":                   {{0, 100, failsFast, 20}, {29 * time.Second, 9, failsFast, 0}, {30 * time.Second, 9, failsFast, 2}},
		"it does so for slow failures":                         {{0, 100, failsSlowly, 2}, {time.Minute, 9, failsSlowly, 2}},
		"but not for timeouts":                                 {{0, 100, timesOut, 2}, {9 * time.Minute, 9, timesOut, 0}},
		"a long rest clears the debt":                          {{0, 100, timesOut, 2}, {10 * time.Minute, 9, timesOut, 2}},
	} {
		b := newBudgeted(t, Settings{})
		for i, s := range steps {
			b.now += s.after
			if got := b.retries(s.calls, s.outcome); got != s.retries {
				t.Errorf("%s, step %d: %d retries, want %d", name, i+1, got, s.retries)
			}
		}
	}
}

func TestRestsSeldomExcuseSlowFailuresUntilASuccess(t *testing.T) {
	b := newBudgeted(t, Settings{})
	b.retries(100, failsSlowly)
	retried := func(minutes int) (at []int) {
		for minute := range minutes {
			if b.now += time.Minute; b.retries(1, failsSlowly) > 0 {
				at = append(at, minute)
			}
		}
		return at
	}
	if got, want := retried(300), []int{0, 32, 64, 96, 128, 160, 192, 224, 256, 288}; !slices.Equal(got, want) {
		t.Errorf("retried in minutes %v, want %v", got, want)
	}
	b.retries(1, succeeds)
	if got, want := retried(10), []int{0, 1}; !slices.Equal(got, want) {
		t.Errorf("after a success, retried in minutes %v, want %v", got, want)
	}
}

func TestOneCallsWorthFollowsAttempts(t *testing.T) {
	b := newBudgeted(t, Settings{Attempts: 8})
	b.now = time.Hour
	if got := b.retries(10, timesOut); got != 7 {
		t.Errorf("%d retries, want all 7 of one call", got)
	}
}

func TestTokensFollowTraffic(t *testing.T) {
	b := newBudgeted(t, Settings{})
	b.retries(100*120, succeeds)
	// 100 successes a second earn 20 tokens a second, which last 10 seconds.
	if got := b.guards.State(b.rules, 2*time.Minute).Tokens; math.Abs(got-202) > 0.01 {
		t.Errorf("%v tokens, want 202", got)
	}
}
