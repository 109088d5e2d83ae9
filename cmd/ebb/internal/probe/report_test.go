package probe

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	facts "github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
)

func TestATimeoutIsShownWithoutAPolicy(t *testing.T) {
	seen := &Result{Timeout: known(time.Second)}
	if lines := (probeReport{seen: seen, audit: seen.Audit("client")}).lines(); !slices.Contains(lines, reportLine{label: "timeout", text: "1s"}) {
		t.Errorf("got %v", lines)
	}
}

func TestWaitsTimedOnABusyMachineAreNoMeasurement(t *testing.T) {
	for _, busy := range []bool{false, true} {
		loop := fit.Layer{Attempts: 4, Waits: fit.Waits{Policy: ebb.Policy{Base: time.Second, Factor: 2, Jitter: ebb.NoJitter}}}
		seen := &Result{Fault: "503", Attempts: known(4), Layers: []fit.Layer{loop}, Disturbed: busy}
		r := probeReport{seen: seen, audit: seen.Audit("client")}
		j := r.json()
		warns := slices.ContainsFunc(j.Findings, func(f jsonFinding) bool { return f.Rule == "no-jitter" })
		if (j.Base == nil) != busy || (j.Jitter == nil) != busy || warns == busy || (r.lines()[0].label == "rough policy") != busy {
			t.Errorf("busy: %v, got %+v", busy, j)
		}
	}
}

func TestTheResultIsGivenAsKnownFacts(t *testing.T) {
	loop := fit.Layer{Attempts: 4, Waits: fit.Waits{Policy: ebb.Policy{Base: time.Second, Factor: 2, Jitter: ebb.NoJitter}}}
	seen := &Result{
		Fault: "503", Attempts: known(4), Layers: []fit.Layer{loop}, Post: &Post{},
		RetriesOn: map[Fault]*bool{"503": known(true), "429": known(false), Timeout: known(true), Refused: nil},
	}
	r := probeReport{seen: seen, audit: seen.Audit("client")}
	file, err := facts.Read("probe", strings.NewReader(r.knownLines()))
	if err != nil {
		t.Fatal(err)
	}
	want := []facts.Fact{
		{Key: "policy", Value: r.audit.Policies[0].Policy.String(), Line: 3},
		{Key: "retry_on", Value: "[refused, timeout, error]", Line: 4},
		{Key: facts.RetryOnWrites, Value: "[refused]", Line: 5},
	}
	if !slices.Equal(file.Calls[0].Facts, want) {
		t.Errorf("got %+v", file.Calls)
	}
}
