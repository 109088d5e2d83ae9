package explain_test

import (
	"context"
	"encoding/json"
	"go/parser"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/explain"
	"github.com/ebbretry/ebb/internal/preset"
)

func explained(t *testing.T, text string) *explain.Explanation {
	t.Helper()
	e, err := explain.Text(text)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestRetries(t *testing.T) {
	e := explained(t, "base=1s cap=3s jitter=equal attempts=4")
	want := []explain.Retry{
		{Number: 1, Shortest: 0.5, Mean: 0.75, Longest: 1},
		{Number: 2, Shortest: 1, Mean: 1.5, Longest: 2},
		{Number: 3, Shortest: 1.5, Mean: 2.25, Longest: 3},
	}
	if !slices.Equal(e.Retries, want) || e.More || *e.Attempts != 4 {
		t.Errorf("got %+v", e)
	}
	if e := explained(t, "attempts=unlimited"); len(e.Retries) != 20 || !e.More || e.Attempts != nil {
		t.Errorf("unlimited attempts give %+v", e)
	}
	if e := explained(t, "base=1s jitter=none attempts=unlimited within=10s"); len(e.Retries) != 3 || e.More {
		t.Errorf("retries that within rules out are shown: %+v", e.Retries)
	}
}

func TestTotals(t *testing.T) {
	const none = -1
	for text, want := range map[string]struct{ expected, tolerance, worst, call float64 }{
		"default":                            {0.375, 0, 0.75, none},
		"none timeout=2s":                    {0, 0, 0, 2},
		"timeout=adaptive timeout.max=10s":   {0.375, 0, 0.75, 31.75},
		"timeout=5s budget=off":              {0.375, 0, 0.75, 15.75},
		"rate=1/m timeout=1s":                {0.375, 0, 0.75, none},
		"rate=1/m timeout=1s within=5m":      {0.375, 0, 0.75, 301},
		"tcp":                                {804.6, 0, 804.6, none}, // Linux's 924.6s, less its last wait
		"base=1s cap=2s attempts=1e9":        {1e9 - 1.5, 0, 2e9 - 3, none},
		"attempts=unlimited timeout=1s":      {none, 0, none, none},
		"curve=linear cap=off attempts=1e12": {none, 0, none, none},

		"curve=none attempts=unlimited timeout=1s":                     {0, 0, 0, none},
		"curve=none attempts=unlimited within=9s timeout=1s":           {0, 0, 0, 10},
		"base=1s jitter=none attempts=unlimited within=10s timeout=1s": {7, 0, 7, 11},
		// The means are 2s and 3.5s. The sum's deviation is 2.1s, over 130,000 calls.
		"base=1s jitter=decorrelated": {5.5, 0.025, 12, none},
		// A wait of U(0, 2s) is made only if it fits in 1s. Its deviation is 0.32s, over 260,000 calls.
		"base=2s attempts=2 within=1s": {0.25, 0.003, 1, none},
	} {
		e := explained(t, text)
		near := func(name string, got *explain.Seconds, want, tolerance float64) {
			value := explain.Seconds(none)
			if got != nil {
				value = *got
			}
			if math.Abs(float64(value)-want) > tolerance+1e-9 {
				t.Errorf("%s: the %s is %v, want %v", text, name, float64(value), want)
			}
		}
		near("expected wait", e.ExpectedWait, want.expected, want.tolerance)
		near("worst wait", e.WorstWait, want.worst, 0)
		near("worst call", e.WorstCall, want.call, 0)
	}
}

// A crowd of calls all time out, in the library itself. Most must then wait to hear how the first retries went.
func TestTheSlowestOfACrowdTakesTheWorstCall(t *testing.T) {
	for _, text := range []string{"attempts=2", "attempts=3", "attempts=5", "budget=off", "budget.kind=plain", "within=7s"} {
		text += " timeout=5s jitter=none"
		synctest.Test(t, func(t *testing.T) {
			policy, err := ebb.ParsePolicy(text)
			if err != nil {
				t.Fatal(err)
			}
			r := &ebb.Retrier{Policy: policy}
			began := time.Now()
			var calls sync.WaitGroup
			for range 100 {
				calls.Go(func() {
					_ = r.Do(t.Context(), func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
				})
			}
			calls.Wait()
			took, worst := time.Since(began).Seconds(), float64(*explained(t, text).WorstCall)
			// With only one retry, a call has no later attempt to give up for its wait, and so meets the bound.
			if took > worst || policy.Attempts == 2 && took < worst {
				t.Errorf("%s: the slowest call took %vs, and the worst is said to take %vs", text, took, worst)
			}
		})
	}
}

func TestWords(t *testing.T) {
	for text, want := range map[string]string{
		"":                                 "starts at 250ms and doubles, up to 20s. Each wait is drawn evenly from 0% to 100%",
		"none":                             "one attempt, and never retries",
		"textbook":                         "No guard limits retries",
		"tcp":                              "There is no jitter",
		"base=1m":                          "is always 1m",
		"factor=1.5 cap=off":               "grows 1.5 times at each retry, with no cap",
		"curve=polynomial":                 "250ms × n^2",
		"curve=linear jitter=20%":          "by as much at each retry, up to 20s. Each wait is drawn evenly from 80%",
		"curve=fibonacci":                  "1, 1, 2, 3, 5",
		"curve=none":                       "at once",
		"jitter=decorrelated":              "three times the one before",
		"base=1s jitter=none within=100ms": "so it never retries",
		"within=90s":                       "later than 1m30s",
		"budget=10% budget.kind=plain":     "puts back 0.1",
		"inflight=4 attempts=unlimited":    "At most 4 calls may be retrying at once. A guard that would stop a call makes it wait",
		"breaker=on breaker.slow=2s":       "50% of at least 20 attempts in 10s fail or take over 2s. It refuses calls for 2.5s to 5s",
		"throttle=on":                      "about 2 are sent",
		"rate=1/m":                         "at 1/m, in bursts of up to 1",
		"rate=2/m":                         "tells one call to wait, they all do",
	} {
		if got := strings.Join(explained(t, text).Words, " "); !strings.Contains(got, want) {
			t.Errorf("%q: %q lacks %q", text, got, want)
		}
	}
}

func TestGoLiteral(t *testing.T) {
	got := explained(t, "curve=none base=1500ms cap=off jitter=equal attempts=unlimited within=2h timeout=adaptive budget.reserve=0 breaker=on").Go
	const want = "ebb.Policy{Curve: ebb.NoWait, Base: 1500 * time.Millisecond, Cap: ebb.NoCap, Jitter: ebb.EqualJitter, Attempts: ebb.Unlimited, " +
		"Within: 2 * time.Hour, Timeout: ebb.AdaptiveTimeout, BudgetReserve: ebb.NoReserve, Breaker: 0.5}"
	if got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEveryFormIsUsable(t *testing.T) {
	for _, text := range append(preset.Names(), "base=2500000h cap=off attempts=9e18 timeout=2500000h", "base=1ns jitter=decorrelated cap=off attempts=1e6", "base=1ns cap=1ns attempts=unlimited within=1h") {
		e := explained(t, text)
		_, notJSON := json.Marshal(e)
		_, notGo := parser.ParseExpr(e.Go)
		if notJSON != nil || notGo != nil {
			t.Errorf("%s: %v, %v", text, notJSON, notGo)
		}
		if again := explained(t, e.Resolved); !slices.Equal(again.Retries, e.Retries) || !slices.Equal(again.Words, e.Words) {
			t.Errorf("%s is not the same as %s", text, e.Resolved)
		}
	}
}

func TestPresetsSourceIsGiven(t *testing.T) {
	for _, text := range []string{"tcp", " TCP,attempts=3", "\ufefftcp"} {
		if e := explained(t, text); !strings.Contains(e.Source, "RFC 6298") || len(e.Notes) == 0 {
			t.Errorf("%q has the source %q", text, e.Source)
		}
	}
}

func TestSecondsKeepFourDigits(t *testing.T) {
	for s, want := range map[explain.Seconds]string{
		0: "0", 1e-9: "1ns", 0.0524288: "52.43ms", 804.6: "13m24.6s", 7200: "2h", 100_000.4: "27h46m40s", 864_000: "10 days", 1e15: "3.17e+07 years",
	} {
		if s.String() != want {
			t.Errorf("%g is %v, want %s", float64(s), s, want)
		}
	}
}
