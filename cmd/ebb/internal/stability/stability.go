// Package stability is ebb stability, which follows the backlog of a slotted channel under rules for sending. Frames
// arrive at random, and a rule gives the chance that a station sends after so many collisions. A run cannot prove that
// the backlog always returns to empty, so the report sets the runs beside the theorems and, for a fixed rule, beside
// the exact Markov chain. The model is in sim/stability; this package has the settings, the runs and the report.
//
// In JSON and CSV, backlog is the mean backlog, and growth is frames a slot over the run's second half. For a fixed
// rule, return_slots and drain_slots are the expected times to empty from an empty slot and from a full backlog. The
// same paper proves a polynomial rule with a power of 1 or less unstable at any load, once there are enough stations.
package stability

import (
	"context"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/stability"
)

// Study describes the command.
var Study = study.Study{
	Name:    "stability",
	Summary: "Simulate whether a channel's backlog returns to empty",
	Help: `This is the model of Håstad, Leighton and Rogoff. Frames arrive at random and
queue without limit. After b collisions, a station sends its oldest frame in each
slot with the probability that --rule gives:

  exponential   2^-b
  polynomial:A  (b+1)^-A
  fixed:P       P. Here a station holds one frame, so the backlog is a finite Markov
                chain, and its exact figures are shown beside the simulation.

With no --rule, exponential and polynomial:2 are compared. A finite run cannot prove
that a rule is stable or unstable; the report says what the theorems do.`,
	Examples: `  ebb stability
  ebb stability --stations 10 --load 0.2 --rule polynomial:1 --rule polynomial:2
  ebb stability --stations 100 --load 0.3 --rule fixed:0.06`,
	NoPolicy: true,
	New: func() study.Simulation {
		return &simulation{Config: model.Config{Stations: 2, Load: 0.8, Slots: 1_000_000}}
	},
}

var usualRules = []model.Rule{{Kind: model.Exponential}, {Kind: model.Polynomial, Value: 2}}

const usualRuns = 8

type simulation struct {
	model.Config // with no rule
	rules        []model.Rule
}

// outcome is what was found for one rule.
type outcome struct {
	model.Config
	runs  []model.Result
	chain model.Chain // only a fixed rule has one
}

func (s *simulation) Options() []*study.Option {
	rules := study.List[model.Rule]{Values: &s.rules, Placeholder: "RULE", Compares: "rules", Parse: model.ParseRule}
	return []*study.Option{
		study.CountOption(&s.Stations, "stations", 1, model.MaxStations, "stations on the channel"),
		study.NumberOption(&s.Load, "load", 1e-6, 10, "frames that arrive in a slot, over all stations"),
		rules.Option("rule", "exponential, polynomial:A or fixed:P; repeat it to compare"),
		study.CountOption(&s.Slots, "slots", 2, model.MaxSlots, "the length of a run"),
	}
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	if err := j.CheckRequirements(columns()); err != nil {
		return nil, err
	}
	rules := s.rules
	if len(rules) == 0 {
		rules = usualRules
	}
	outcomes, events := make([]outcome, len(rules)), make([]float64, len(rules))
	for i, rule := range rules {
		config := s.Config
		config.Rule = rule
		if err := config.Validate(); err != nil {
			return nil, err
		}
		outcomes[i].Config, events[i] = config, config.Events()
	}
	limits, err := j.ShareEvents(events, usualRuns, "runs", "slots", "stations")
	if err != nil {
		return nil, err
	}
	for i, o := range outcomes {
		if o.Rule.Kind != model.Fixed {
			continue
		}
		outcomes[i].chain, err = model.Solve(ctx, o.Config)
		if err != nil {
			return nil, err
		}
	}
	run := func(ctx context.Context, i int, seed sim.Seed) (model.Result, error) {
		config := outcomes[i].Config
		config.EventLimit = limits[i]
		config.Trace = seed.Run == 0
		return model.Run(ctx, config, seed)
	}
	runs, err := study.Replicate(ctx, j, len(rules), run)
	if err != nil {
		return nil, err
	}
	for i := range outcomes {
		outcomes[i].runs = runs[i]
	}
	return s.report(j, outcomes), nil
}
