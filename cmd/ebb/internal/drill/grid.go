package drill

import (
	"cmp"
	"context"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// Cell is the runs of one case, one for each seed.
type Cell struct {
	Case
	Runs []Run

	// traced is set if the cause of a failure was looked for. The blamed calls are then
	// those without whose retries the first failed run recovers, if there are any such.
	traced bool
	blamed []service.NamedCall
	// notKnown is set if the verdict changes with the scenario's guesses.
	notKnown bool
}

func failed(r Run) bool { return !r.Passed }

// Failures counts the runs that did not recover.
func (c Cell) Failures() int { return scenario.Count(c.Runs, failed) }

// Passed reports whether every run recovered.
func (c Cell) Passed() bool { return c.Failures() == 0 }

// shownRun returns the index of the run that stands for the cell: the first that failed, or else the first.
func (c Cell) shownRun() int { return max(0, slices.IndexFunc(c.Runs, failed)) }

// slice returns the factor by which the cell's traffic was divided, or 1.
func (c Cell) slice() int { return max(1, c.Runs[0].Slice) }

// success returns the mean share of client calls that succeeded.
func (c Cell) success() float64 { return sim.Summarize(c.Runs, Run.Success).Mean }

// recovery returns the mean seconds to recover, over the runs that did.
func (c Cell) recovery() float64 {
	return sim.Summarize(c.Runs, func(r Run) float64 { return r.Watched.Recovery }).Mean
}

func worstFirst(a, b Cell) int {
	return cmp.Or(cmp.Compare(b.Failures(), a.Failures()), cmp.Compare(a.success(), b.success()))
}

// Grid plays each of the cases on every seed. The cells are in the order of the cases.
func (p *Plan) Grid(ctx context.Context, s *service.Scenario, cases []Case, seeds []sim.Seed) ([]Cell, error) {
	return playGrid(ctx, cases, seeds, func(ctx context.Context, c Case, seed sim.Seed) (Run, error) {
		run, err := p.Play(ctx, s, c, seed)
		return run.withoutTimelines(), err
	})
}

// BriefGrid is like Grid, but keeps no figure of a service or a route, except in the calm case.
func (p *Plan) BriefGrid(ctx context.Context, s *service.Scenario, cases []Case, seeds []sim.Seed) ([]Cell, error) {
	return playGrid(ctx, cases, seeds, func(ctx context.Context, c Case, seed sim.Seed) (Run, error) {
		run, err := p.Play(ctx, s, c, seed)
		if c.isCalm() {
			return run.withoutTimelines(), err
		}
		return run.Brief(), err
	})
}

// verdicts is like BriefGrid, but its runs end as soon as their verdicts are certain, so their figures do not compare.
func (p *Plan) verdicts(ctx context.Context, s *service.Scenario, cases []Case, seeds []sim.Seed) ([]Cell, error) {
	return playGrid(ctx, cases, seeds, func(ctx context.Context, c Case, seed sim.Seed) (Run, error) {
		run, err := p.judge(ctx, s, c, seed)
		return run.Brief(), err
	})
}

func playGrid(
	ctx context.Context, cases []Case, seeds []sim.Seed, play func(context.Context, Case, sim.Seed) (Run, error),
) ([]Cell, error) {
	runs, err := parallel.Map(ctx, len(cases)*len(seeds), func(ctx context.Context, i int) (Run, error) {
		return play(ctx, cases[i/len(seeds)], seeds[i%len(seeds)])
	})
	if err != nil {
		return nil, err
	}
	cells := make([]Cell, len(cases))
	for i, c := range cases {
		cells[i] = Cell{Case: c, Runs: runs[i*len(seeds) : (i+1)*len(seeds)]}
	}
	return cells, nil
}

// Brief drops the figures of the run's services and routes. The runs of a drill grow in number
// with the services, so what each keeps of every service takes most of the memory.
func (r Run) Brief() Run {
	r.Services, r.Watched.Services = nil, nil
	return r
}

// withoutTimelines keeps, of all a run's series, only the last step of each service's queue.
func (r Run) withoutTimelines() Run {
	r.Services = withoutTimelines(r.Services)
	if r.Watched.Duration == r.Duration {
		r.Watched.Services = r.Services // they are one simulation
	} else {
		r.Watched.Services = withoutTimelines(r.Watched.Services)
	}
	return r
}

func withoutTimelines(services []service.Usage) []service.Usage {
	services = slices.Clone(services)
	for i, usage := range services {
		services[i].Offered = nil
		services[i].Queue = []float64{scenario.FinalQueue(usage)}
		services[i].Routes = slices.Clone(usage.Routes)
		for k := range usage.Routes {
			services[i].Routes[k].Goodput = nil
		}
	}
	return services
}
