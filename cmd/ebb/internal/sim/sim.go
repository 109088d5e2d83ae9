// Package sim is ebb sim, which plays a scenario of clients, services and faults under one policy or several, and says
// whether the system recovers. Each policy gets the same seeds. With --live, each is also played once on real sockets.
// The model is in sim/service, and the figures and verdict that drill and tune share are in package scenario.
package sim

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// Study describes the command.
var Study = study.Study{
	Name:     "sim",
	Args:     "[SCENARIO]",
	MaxFiles: 1,
	Example:  scenario.FirstExample,
	Summary:  "Simulate services under faults, and see whether they recover",
	Help: `SCENARIO is a YAML or JSON file, - for standard input, or the name of a built-in
example. It runs under its own policies; each --policy replaces those of all the
calls that are not pinned. To change one call, name it as CALLER.SERVICE, as in
--policy 'orders.db: none', and join several with semicolons. Either half may have a
route, as in 'orders[POST /orders].db'. To keep the scenario's own policies in a
comparison, add --policy 'as written'.

With no scenario, none, textbook and default are compared on the example "pause".`,
	Examples: `  ebb sim
  ebb sim --list
  ebb sim gateway --policy textbook --policy default
  ebb sim chain --policy 'textbook; orders.db: none' --load 2
  ebb sim quick-pause --live
  ebb sim pause --print > mine.yaml
  ebb sim mine.yaml --require 'recovered=1' --require 'success>=0.7'`,
	New: func() study.Simulation { return &simulation{load: 1} },
}

const (
	// Unless the user chooses, a policy gets as many runs as fit in usualRequests, and at least leastRuns.
	usualRequests = 50e6
	leastRuns     = 3
	// mostTimelines bounds the results that are held at once, as runs times services and routes.
	mostTimelines = 200_000
)

type simulation struct {
	load float64
	// live is no option of the study's, so that only the command can ask for real sockets.
	live bool
}

// run is one run of a variant. If it outgrew a limit, stopped says which, and the result has only the timeline so far.
type run struct {
	service.Result
	stopped error
}

func (r run) wasStopped() bool { return r.stopped != nil }

func (s *simulation) Options() []*study.Option {
	return []*study.Option{scenario.LoadOption(&s.load)}
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	policies := j.Policies
	if len(j.Files) == 0 {
		policies = j.PoliciesOr("none", "textbook", "default")
	}
	variants, err := scenario.Variants(j, s.load, policies)
	if err != nil {
		return nil, err
	}
	if err := j.CheckRequirements(report.Columns(scenario.Measures(variants[0].Scenario))); err != nil {
		return nil, err
	}
	if s.live {
		if err := checkLive(j, variants); err != nil {
			return nil, err
		}
	}
	if err := chooseRuns(j, variants); err != nil {
		return nil, err
	}
	runs, err := s.play(ctx, j, variants)
	if err != nil {
		return nil, err
	}
	if s.live {
		return compareLive(ctx, j, variants, runs)
	}
	r := newReport(variants, runs)
	r.Notes = append(r.Notes, j.RunsNote()+" Latency is that of the calls that succeeded.")
	return r, nil
}

// chooseRuns settles the number of runs, and refuses a job that is too large.
func chooseRuns(j *study.Job, variants []scenario.Variant) error {
	s := variants[0].Scenario
	usual := min(max(usualRequests/s.Requests(), leastRuns), scenario.UsualRuns)
	runs := j.ChooseRuns(int(usual)) * len(variants)
	// A client's result has no timeline, and takes about a tenth of the room.
	timelines := runs * max(len(s.Services)+len(scenario.Routes(s)), len(s.Clients)/10)
	if scenario.RunCost(s)*float64(runs) > scenario.MostRequests || timelines > mostTimelines {
		return fmt.Errorf("%w: %d runs of this scenario are too many; lower %s, or shorten it",
			sim.ErrLimit, runs, j.Flag("runs"))
	}
	return nil
}

// play returns the runs of each variant.
func (s *simulation) play(ctx context.Context, j *study.Job, variants []scenario.Variant) ([][]run, error) {
	simulate := service.Run
	if j.Traced {
		simulate = service.RunTraced
	}
	// A policy whose retries outgrow a limit must not cost the others their results.
	mayStop := len(variants) > 1 && !s.live
	runs, err := study.Replicate(ctx, j, len(variants), func(ctx context.Context, i int, seed sim.Seed) (run, error) {
		result, err := simulate(simlimit.Divide(ctx, j.LimitDivisor), variants[i].Scenario, seed)
		if err == nil || mayStop && errors.Is(err, sim.ErrLimit) {
			return run{result, err}, nil
		}
		return run{}, fmt.Errorf("%s: %w", variants[i].Name, err)
	})
	if err != nil {
		return nil, err
	}
	for _, ofVariant := range runs {
		if !slices.ContainsFunc(ofVariant, run.wasStopped) {
			return runs, nil
		}
	}
	// Every variant was stopped, so the cause may be the scenario's size, and no policy's fault.
	first := runs[0][slices.IndexFunc(runs[0], run.wasStopped)]
	return nil, fmt.Errorf("%s: %w", variants[0].Name, first.stopped)
}
