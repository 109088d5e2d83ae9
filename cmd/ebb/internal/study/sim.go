package study

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Sim plays a scenario of clients, services and faults.
var Sim = Study{
	Name:     "sim",
	Args:     "[SCENARIO]",
	MaxFiles: 1,
	Summary:  "Simulate services under faults, and see whether they recover",
	Help: `SCENARIO is a YAML or JSON file, - for standard input, or the name of a built-in
example. It runs under its own policies; each --policy replaces those of all the
calls that are not pinned. To change one call, name it as CALLER.SERVICE, as in
--policy 'orders.db: none', and join several with semicolons. To keep the scenario's
own in a comparison, add --policy 'as written'.

With no scenario, none, textbook and default are compared on the example "pause".`,
	Examples: `  ebb sim
  ebb sim --list
  ebb sim gateway --policy textbook --policy default
  ebb sim chain --policy 'textbook; orders.db: none' --load 2
  ebb sim quick-pause --live
  ebb sim pause --print > mine.yaml
  ebb sim mine.yaml --require 'recovered=1' --require 'success>=0.7'`,
	defaults: Settings{Load: 1},
	options: func(s *Settings) []*Option {
		return []*Option{numberOption(&s.Load, "load", 1e-6, 1e6, "multiplies every client's traffic")}
	},
	run: runSim,
}

const (
	firstExample = "pause"
	// simWork is the most requests that one command may plan, over all its runs and before any retry.
	simWork = 2e9
	// By default a policy gets usualRuns, or as many as fit in usualWork.
	usualRuns = 12
	usualWork = 50e6
)

// variant is a scenario under one policy.
type variant struct {
	namedPolicy
	scenario *service.Scenario
}

func parseScenario(file File) (*service.Scenario, error) {
	s, err := service.Parse(file.Data)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file.Name, err)
	}
	s.Name = cmp.Or(s.Name, file.Name)
	return s, nil
}

// variants reads the job's scenario, and applies each policy to it.
func (j *Job) variants() ([]variant, error) {
	file, policies := j.Inputs()[0], j.policiesOr()
	if len(j.Files) == 0 {
		policies = j.policiesOr("none", "textbook", "default")
	}
	s, err := parseScenario(file)
	if err != nil {
		return nil, err
	}
	if j.given("load") {
		s = s.WithLoad(j.Load)
		s.Name = fmt.Sprintf("%s, at %s times its load", strings.TrimSuffix(s.Name, "."), units.FormatNumber(j.Load))
		if err := s.Validate(); err != nil {
			return nil, fmt.Errorf("%s with --load: %w", file.Name, err)
		}
	}
	if len(policies) == 0 {
		return []variant{{ownPolicy(s), s}}, nil
	}
	var variants []variant
	for _, p := range policies {
		v, err := p.applyTo(s)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", file.Name, err)
		}
		variants = append(variants, v)
	}
	return variants, nil
}

// ownPolicy names the policies that the scenarios were written with.
func ownPolicy(scenarios ...*service.Scenario) namedPolicy {
	var texts []string
	for _, s := range scenarios {
		for _, p := range s.Policies() {
			if text := policyText(p); !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	if len(texts) == 1 && !strings.Contains(texts[0], "=") {
		return namedPolicy{Name: texts[0], Text: texts[0]}
	}
	return namedPolicy{Name: AsWritten, Text: strings.Join(texts, "; ")}
}

// policyText prefers the name of one of the general presets to its words.
func policyText(p ebb.Policy) string {
	for _, name := range []string{"none", "textbook"} {
		if preset, err := ebb.ParsePolicy(name); err == nil && preset == p {
			return name
		}
	}
	return p.String()
}

func runSim(ctx context.Context, j *Job) (*report.Report, error) {
	variants, err := j.variants()
	if err != nil {
		return nil, err
	}
	s := variants[0].scenario
	measures := simMeasures(s)
	if err := j.checkRequirements(report.Columns(measures)); err != nil {
		return nil, err
	}
	if j.Live {
		if err := j.checkLive(s, len(variants)); err != nil {
			return nil, err
		}
	}
	runs := j.runsOr(int(min(max(usualWork/s.Requests(), 3), usualRuns)))
	if runCost(s)*float64(runs*len(variants)) > simWork || runs*len(variants)*max(len(s.Services), len(s.Clients)/10) > 200_000 {
		return nil, fmt.Errorf("%w: %d runs of this scenario are too many; lower --runs, or shorten it", sim.ErrLimit, runs*len(variants))
	}
	play := service.Run
	if j.Traced {
		play = service.RunTraced
	}
	results, err := replicate(ctx, j, len(variants), func(ctx context.Context, i int, seed sim.Seed) (simRun, error) {
		result, err := play(simlimit.Divide(ctx, j.LimitDivisor), variants[i].scenario, seed)
		// One policy's ruin must not cost the others their results.
		if err == nil || errors.Is(err, sim.ErrLimit) && len(variants) > 1 && !j.Live {
			return simRun{result, err}, nil
		}
		return simRun{}, fmt.Errorf("%s: %w", variants[i].Name, err)
	})
	if err != nil {
		return nil, err
	}
	if err := noneFinished(variants, results); err != nil {
		return nil, err
	}
	if j.Live {
		return j.compareLive(ctx, variants, results)
	}
	names := make([]namedPolicy, len(variants))
	for i, v := range variants {
		names[i] = v.namedPolicy
	}
	r := simReport(s, names, results)
	r.Notes = append(r.Notes, j.averaged()+" Latency is that of the calls that succeeded.")
	return r, nil
}

// runCost is in requests. A run costs something however few it has: its guards, histogram and timeline.
func runCost(s *service.Scenario) float64 {
	cost := s.Requests() + 20_000 + s.Duration.Seconds() + 1000*float64(len(s.Services)+len(s.Clients))
	for _, c := range s.Clients {
		cost += float64(c.Instances*len(c.Calls)) / 4
	}
	return cost
}

func simReport(s *service.Scenario, policies []namedPolicy, runs [][]simRun) *report.Report {
	measures := simMeasures(s)
	r := &report.Report{Title: simTitle(s)}
	results := make([][]service.Result, len(policies))
	for i, p := range policies {
		row := p.result()
		judge(&row, measures, runs[i])
		r.Results, results[i] = append(r.Results, row), resultsOf(runs[i])
		if results[i][0].Traffic != nil {
			r.Flows = append(r.Flows, flowOf(s, p.Name, results[i]))
		}
	}
	r.Columns = withoutEmptyEndings(report.Columns(measures), r.Results)
	r.Charts = simCharts(s, policies, results)
	noteAssumed(r, s)
	return r
}

func simTitle(s *service.Scenario) string {
	const mostFaults = 4
	var faults []string
	for _, f := range s.Faults[:min(len(s.Faults), mostFaults)] {
		faults = append(faults, faultLabel(f)+" "+FaultTime(f))
	}
	if len(s.Faults) > mostFaults {
		faults = append(faults, fmt.Sprintf("%d more", len(s.Faults)-mostFaults))
	}
	return fmt.Sprintf("%s. %s of load; faults: %s.", strings.TrimSuffix(s.Name, "."), units.FormatDuration(s.Duration), cmp.Or(strings.Join(faults, ", "), "none"))
}

// FaultTime says when a fault is, as in "at 1m for 10s".
func FaultTime(f service.Fault) string {
	if f.For == 0 {
		return "at " + units.FormatDuration(f.At)
	}
	return fmt.Sprintf("at %s for %s", units.FormatDuration(f.At), units.FormatDuration(f.For))
}

func faultLabel(f service.Fault) string {
	label := fmt.Sprintf("%s %s", cmp.Or(f.Service, f.Client), f.Kind)
	switch {
	case f.Share > 0:
		label += " " + units.FormatShare(f.Share)
	case f.Factor > 0:
		label += " ×" + units.FormatNumber(f.Factor)
	}
	if f.Replica > 0 {
		label += " (one replica)"
	}
	return label
}
