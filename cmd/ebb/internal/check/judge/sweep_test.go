//go:build validate

package judge

import (
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
)

func TestSweepALongTimeoutDoesNotMakeRetriesLookSafe(t *testing.T) {
	var policies []*audit.Policy
	for _, timeout := range []time.Duration{5 * time.Second, 8 * time.Second, 30 * time.Second, time.Hour} {
		policies = append(policies, &audit.Policy{Policy: ebb.Policy{Attempts: 3, Budget: ebb.NoBudget, Timeout: timeout}, Fit: audit.Close})
	}
	s := parseScenario(t, strings.Replace(string(StandardScenario), "exponential 10ms", "constant 100ms", 1))
	if _, err := Simulate(t.Context(), &audit.Result{Policies: policies}, s, 0, func(int, int) {}); err != nil {
		t.Fatal(err)
	}
	for i, p := range policies[:3] {
		if *p.SafeLoad > 0.35 || *p.SafeLoad < 0.25 || p.Fit != audit.Close || len(p.Notes) != min(i, 1) {
			t.Errorf("%v has a %s safe load of %v and the notes %q, want about a third", p.Policy, p.Fit, *p.SafeLoad, p.Notes)
		}
	}
	if p := policies[3]; p.Fit != audit.Gentler || len(p.Notes) != 1 {
		t.Errorf("%v has a %s safe load and the notes %q, want only a bound", p.Policy, p.Fit, p.Notes)
	}
}
