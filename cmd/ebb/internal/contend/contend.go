// Package contend is ebb contend, which compares policies on writers that race for one row. Every client needs one
// write. It reads the row's version, and its write succeeds only if that version is still current. The model is in
// sim/contend; this package has the settings, the runs and the report.
//
// In JSON and CSV, calls counts the writes, and time_ms runs to the last answer.
package contend

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/contend"
)

// Study describes the command.
var Study = study.Study{
	Name:    "contend",
	Summary: "Simulate writers that race for one row",
	Help: `Every client needs one write. It reads the row's version, and its write succeeds
only if that version is still current. Each message takes about 10ms. This is the
experiment in Marc Brooker's "Exponential Backoff And Jitter" (2015).

With no --policy, his five strategies are compared.`,
	Examples: `  ebb contend
  ebb contend --sweep
  ebb contend --clients 20 --policy default --policy 'mine: base=50ms attempts=10'`,
	New: func() study.Simulation { return &simulation{clients: 100} },
}

// UsualPolicies are Brooker's strategies, which are compared when the user gives none.
var UsualPolicies = []string{
	"no backoff: curve=none attempts=unlimited budget=off",
	"exponential: base=10ms cap=2s jitter=none attempts=unlimited budget=off",
	"equal jitter: base=10ms cap=2s jitter=equal attempts=unlimited budget=off",
	"full jitter: base=10ms cap=2s jitter=full attempts=unlimited budget=off",
	"decorrelated: base=5ms cap=2s jitter=decorrelated attempts=unlimited budget=off",
}

// tabulatedCrowds are the points of a sweep that the terminal's table has room for.
var tabulatedCrowds = []int{10, 50, 100, 190}

type simulation struct {
	clients int
	sweep   bool
}

func (s *simulation) Options() []*study.Option {
	return []*study.Option{
		study.CountOption(&s.clients, "clients", 1, model.MaxClients, "clients that each need one write"),
		study.SwitchOption(&s.sweep, "sweep", "run with 10, 20, … 190 clients"),
	}
}

// crowds returns the numbers of clients to run with.
func (s *simulation) crowds() []float64 {
	if s.sweep {
		return study.Axis(nil, 19, func(i int) float64 { return float64(10 + 10*i) })
	}
	return []float64{float64(s.clients)}
}

// cases lists every crowd under the first policy, and then under the next. Each has a row that awaits its figures.
func (s *simulation) cases(policies []study.Policy) (configs []model.Config, rows []report.Result) {
	for _, p := range policies {
		for _, crowd := range s.crowds() {
			clients, row := int(crowd), p.Row()
			if s.sweep {
				row.Point = []report.Setting{{Name: "clients", Value: clients}}
				row.Detail = !slices.Contains(tabulatedCrowds, clients)
			}
			configs = append(configs, model.Config{Clients: clients, Policy: p.Parsed})
			rows = append(rows, row)
		}
	}
	return configs, rows
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	usualRuns := 400
	if s.sweep {
		usualRuns = 100
		reason := "with " + j.Flag("sweep") + ", which chooses the numbers of clients"
		if err := j.RefuseUnused(reason, "clients"); err != nil {
			return nil, err
		}
	}
	if err := j.CheckRequirements(report.Columns(measures)); err != nil {
		return nil, err
	}
	policies := j.PoliciesOr(UsualPolicies...)
	configs, rows := s.cases(policies)
	var events []float64
	for _, config := range configs {
		events = append(events, config.Events())
	}
	limits, err := j.ShareEvents(events, usualRuns, "runs", "clients")
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, i int, seed sim.Seed) (model.Result, error) {
		config := configs[i]
		config.EventLimit = limits[i]
		config.Trace = seed.Run == 0 && !s.sweep
		result, err := model.Run(ctx, config, seed)
		if err != nil {
			return result, fmt.Errorf("%s: %w", rows[i].Label(), err)
		}
		return result, nil
	}
	results, err := study.Replicate(ctx, j, len(configs), run)
	if err != nil {
		return nil, err
	}
	return s.report(j, policies, rows, results), nil
}
