package drill

import (
	"context"
	"slices"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// findings is the outcome of a whole drill.
type findings struct {
	// unhealthy is set if the system fails with no fault. The calm cell is then
	// the only one, no remedy is tried, and the headroom is for that cell alone.
	unhealthy bool
	cells     []Cell // worst first
	starved   []starvation
	headroom  headroom
	remedies  []trial // the best of each kind
	doubts    doubts
}

// chartedCells returns the worst few cells, which keep the timelines of their shown run.
func (f findings) chartedCells() []Cell { return f.cells[:min(len(f.cells), 3)] }

// investigate is the whole drill of s, which is the file under some policy and load.
// The same seeds give the same findings on any number of cores.
func (p *Plan) investigate(ctx context.Context, s, file *service.Scenario, seeds []sim.Seed) (findings, error) {
	cells, err := p.Grid(ctx, s, p.Cases[:1], seeds)
	if err != nil {
		return findings{}, err
	}
	// A system that fails by itself would seem to fail from every fault, and the calls would be blamed for it.
	calm := cells[0]
	if calm.Passed() {
		faulty, err := p.Grid(ctx, s, p.Cases[1:], seeds)
		if err != nil {
			return findings{}, err
		}
		cells = append(cells, faulty...)
	}
	slices.SortStableFunc(cells, worstFirst)
	found := findings{unhealthy: !calm.Passed(), cells: cells, starved: starvations(s, cells)}
	if !cells[0].Passed() {
		p.Meter.Expect(gridsForFailures * len(cells) * len(seeds))
	}
	if err := p.blameWorst(ctx, s, cells, calm, seeds); err != nil {
		return findings{}, err
	}
	if err := p.restoreTimelines(ctx, s, found.chartedCells(), seeds); err != nil {
		return findings{}, err
	}
	hard, err := p.playGuesses(ctx, s, file, &found, seeds)
	if err != nil || len(found.unknownCells()) > 0 {
		return found, err // no remedy is known to work, and no load to be safe
	}
	if !found.unhealthy {
		found.remedies, err = p.tryRemedies(ctx, s, cells, seeds)
		if err != nil {
			return findings{}, err
		}
	}
	found.headroom, err = p.lowestHeadroom(ctx, append([]hardGrid{{s, cells}}, hard...), seeds)
	return found, err
}

// restoreTimelines plays the watch of each cell's shown run again, to get back what Grid dropped.
func (p *Plan) restoreTimelines(ctx context.Context, s *service.Scenario, cells []Cell, seeds []sim.Seed) error {
	for _, c := range cells {
		run := &c.Runs[c.shownRun()]
		if !run.hasFigures() {
			continue
		}
		played, _ := p.Size.ForVerdicts(run.watchedScenario(s, c.Case))
		watched, err := service.Run(ctx, played, seeds[c.shownRun()])
		if err != nil {
			return err
		}
		run.Watched.Step, run.Watched.Goodput, run.Watched.Services = watched.Step, watched.Goodput, watched.Services
	}
	return nil
}
