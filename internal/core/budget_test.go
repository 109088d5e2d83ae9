package core

import (
	"reflect"
	"testing"
	"time"

	"github.com/ebbretry/ebb/internal/route"
)

// An attemptResult is how one attempt ends, and after how long.
type attemptResult struct {
	Outcome
	took time.Duration
}

// A script has the results of a call's attempts in turn. The last is repeated.
type script []attemptResult

const (
	quick = 10 * time.Millisecond
	slow  = time.Second
)

var (
	succeeds       = script{{Success.Outcome(), quick}}
	succeedsSlowly = script{{Success.Outcome(), slow * 9 / 10}}
	fails          = script{{Transient.Outcome(), quick}}
	failsSlowly    = script{{Transient.Outcome(), slow}}
	timesOut       = script{{Timeout.Outcome(), slow}}
)

func once(failure script) script { return script{failure[0], succeeds[0]} }

// A step is some calls of one route, made one after another, and the retries that they must get in all.
type step struct {
	calls   int
	script  script
	retries int
	route   string
	after   time.Duration
}

// replay makes the steps on a client that is past its first call. Each wait is 300 ms, so a call whose attempts
// fail quickly takes 630 ms, and such calls have nine retries before a trial is over.
func replay(t *testing.T, s Settings, steps []step) {
	t.Helper()
	s.Curve, s.Base, s.Jitter = Constant, 300*time.Millisecond, NoJitter
	r, err := Compile(s)
	if err != nil {
		t.Fatal(err)
	}
	g := r.NewGuards(0)
	g.used = true
	var now time.Duration
	for i, step := range steps {
		now += step.after
		retries := 0
		for range step.calls {
			var c Call
			for d := (Decision{}); d.Reason == 0; {
				now += d.Wait
				var a Attempt
				a, d = g.Admit(r, &c, now, Never, 0)
				if !d.Admitted() {
					continue
				}
				result := step.script[min(c.Attempts(), len(step.script))-1]
				now += result.took
				if step.route != "" {
					g.SetRoute(r, &c, route.Named(step.route), result.Outcome)
				}
				d = g.Next(r, &c, a, result.Outcome, now, Never, 0)
			}
			retries += c.Attempts() - 1
		}
		if retries != step.retries {
			t.Errorf("step %d: %d retries, want %d", i+1, retries, step.retries)
		}
	}
}

func replayAll(t *testing.T, s Settings, cases map[string][]step) {
	for name, steps := range cases {
		t.Run(name, func(t *testing.T) { replay(t, s, steps) })
	}
}

func repeated(times int, steps ...step) (all []step) {
	for range times {
		all = append(all, steps...)
	}
	return all
}

func TestStreaksOfAUsualLengthHaveAllTheirRetries(t *testing.T) {
	success := step{calls: 1, script: succeeds}
	// Each streak that a success ends adds one to the usual length, until that is above it.
	var learnsFive []step
	for _, retries := range []int{2, 2, 4, 6, 8} {
		learnsFive = append(learnsFive, step{calls: 5, script: timesOut, retries: retries}, success)
	}
	replayAll(t, Settings{}, map[string][]step{
		"one bad call among good ones": repeated(50, step{calls: 1, script: failsSlowly, retries: 2}, success),
		"calls that each fail once":    {{calls: 500, script: once(timesOut), retries: 500}},
		"a length that was learnt":     append(learnsFive[:10:10], step{calls: 50, script: timesOut, retries: 10}),
		"but not by another route": append(learnsFive[:10:10],
			step{calls: 50, script: timesOut, retries: 2, route: "other"}),
		"and not from one outage": {
			{calls: 100, script: fails, retries: 9}, success, {calls: 100, script: fails, retries: 9},
		},
	})
}

func TestAnOutageHasATrialAndThenNoRetries(t *testing.T) {
	outage := step{calls: 100, script: fails, retries: 9}
	always := func(o Outcome) script { return script{{o, quick}} }
	replayAll(t, Settings{}, map[string][]step{
		"after slow failures the trial is one call": {{calls: 100, script: timesOut, retries: 2}},
		"one success ends it":                       {outage, {calls: 1, script: succeeds}, {calls: 9, script: once(fails), retries: 9}},
		"but not one on another route": {
			{calls: 100, script: fails, retries: 9, route: "bad"},
			{calls: 9, script: succeeds, route: "good"},
			{calls: 9, script: fails, route: "bad"},
		},
		"another route keeps its retries": {
			{calls: 100, script: timesOut, retries: 2, route: "bad"},
			{calls: 9, script: once(timesOut), retries: 9, route: "good"},
		},
		"a rest ends it": {
			outage,
			{calls: 9, script: fails, after: 29 * time.Second},
			{calls: 9, script: fails, after: 30 * time.Second, retries: 9},
		},
		"a longer one after slow failures": {
			{calls: 9, script: timesOut, retries: 2},
			{calls: 9, script: timesOut, after: 3 * time.Minute},
			{calls: 9, script: timesOut, after: 4 * time.Minute, retries: 2},
		},
		"and eight rests bring another trial": {{calls: 380, script: fails, retries: 9}, {calls: 20, script: fails, retries: 10}},
		"a refused connection is free":        {outage, {calls: 9, script: always(Refused.Outcome()), retries: 18}},
		"so is a rate limit that names a time": {
			outage,
			{calls: 9, script: always(Outcome{Health: Limiting, After: time.Second}), retries: 18},
			{calls: 9, script: always(RateLimited.Outcome())},
			{calls: 9, script: always(Outcome{Health: Failing, After: time.Second})},
		},
	})
}

func TestTheRoutesOfAHostShareItsReserve(t *testing.T) {
	replay(t, Settings{BudgetReserve: 4}, []step{
		{calls: 1, script: fails, retries: 2, route: "a"},
		{calls: 1, script: fails, retries: 2, route: "b"},
		{calls: 1, script: fails, route: "c"},
		{calls: 1, script: succeeds, route: "d"},
		{calls: 1, script: fails, retries: 2, route: "e"},
	})
}

func TestWithNoReserveATrialMustBeEarned(t *testing.T) {
	replay(t, Settings{Budget: 0.5, BudgetReserve: NoReserve}, []step{
		{calls: 1, script: fails, route: "a"},
		{calls: 2, script: succeeds, route: "b"},
		{calls: 9, script: fails, retries: 1, route: "c"},
	})
}

func TestAfterAnOverloadItsFailuresAreRetriedOnlyAlone(t *testing.T) {
	// The first call is the trial, so ten are owed for, which takes 50 successes.
	overload := func(then ...step) []step {
		return append([]step{{calls: 11, script: failsSlowly, retries: 2}, {calls: 1, script: succeedsSlowly}}, then...)
	}
	blip := func(retries int) step { return step{calls: 1, script: once(failsSlowly), retries: retries} }
	successes := func(n int) step { return step{calls: n, script: succeeds} }
	replayAll(t, Settings{}, map[string][]step{
		"alone is after seven successes":   overload(successes(5), blip(0), successes(6), blip(0), successes(7), blip(1), blip(0)),
		"until under three calls are owed": overload(successes(33), blip(1), successes(3), blip(1), blip(1)),
		"or it is forgotten":               overload(blip(0), step{calls: 1, script: succeeds, after: 32 * time.Minute}, blip(1)),
		"quick failures are unlike them":   overload(step{calls: 9, script: once(fails), retries: 9}),
		"so are timeouts":                  overload(step{calls: 9, script: once(timesOut), retries: 9}),
		"and far slower ones":              overload(step{calls: 9, script: once(script{{Transient.Outcome(), 2 * slow}}), retries: 9}),
		"and those of other routes":        overload(step{calls: 9, script: once(failsSlowly), retries: 9, route: "other"}),
		"a quick success shows no queue":   {{calls: 11, script: failsSlowly, retries: 2}, successes(1), blip(1), blip(1)},
	})
}

func TestAPlainBudgetIsABucket(t *testing.T) {
	replay(t, Settings{BudgetKind: PlainBudget, BudgetReserve: 4, Budget: 0.5}, []step{
		{calls: 9, script: once(fails), retries: 7},
		{calls: 100, script: succeeds},
		{calls: 9, script: fails, retries: 4},
		{calls: 9, script: fails, after: time.Hour},
	})
}

// A million simulated instances may take 200 MB, with all else that a simulator keeps for each.
func TestGuardsAreSmall(t *testing.T) {
	if size := reflect.TypeFor[Guards]().Size(); size > 160 {
		t.Errorf("a client's guards take %d bytes", size)
	}
}
