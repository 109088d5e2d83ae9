package drill

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// healthySuccess is the share of each client's calls that must succeed with no fault.
// Without that, a system that is always down would be back to normal at once.
const healthySuccess = 0.9

// Run is one case on one seed.
type Run struct {
	// Result gives the figures. It is of the plan's Length, so that every case and policy compare.
	service.Result
	// Watched gives the verdict. It is of the same seed, and its fault began after LeadIn.
	Watched service.Result
	LeadIn  time.Duration
	// Slice is the factor by which the traffic was divided, or 1.
	Slice int
	// Stopped is set if a simulation outgrew a limit. If that of the figures did, both results are empty.
	Stopped error
	// Passed is set only if the system is seen to have recovered.
	Passed bool
}

func (r Run) hasFigures() bool { return r.Clients != nil }

// Success returns the share of client calls that succeeded. Of a run with no figures, none is known to have.
func (r Run) Success() float64 {
	if !r.hasFigures() {
		return 0
	}
	return r.Result.Success()
}

// TroubledCalls is [service.Result.Troubled], over both the figures and the watch. It is nil if the run was stopped.
func (r Run) TroubledCalls() []bool {
	if r.Stopped != nil {
		return nil
	}
	troubled := slices.Clone(r.Troubled)
	for i, watched := range r.Watched.Troubled {
		troubled[i] = troubled[i] || watched
	}
	return troubled
}

// watchedScenario returns the scenario whose run gave the verdict.
func (r Run) watchedScenario(s *service.Scenario, c Case) *service.Scenario {
	c.Fault.At = r.LeadIn
	return c.in(s, r.Watched.Duration)
}

// mostQueued names the service with the longest queue at the end of the watch, or else the one that was sent most.
func (r Run) mostQueued() string {
	if len(r.Watched.Services) == 0 {
		return ""
	}
	return slices.MaxFunc(r.Watched.Services, func(a, b service.Usage) int {
		return cmp.Or(cmp.Compare(scenario.FinalQueue(a), scenario.FinalQueue(b)), cmp.Compare(a.Attempts, b.Attempts))
	}).Name
}

// Play runs a case for its figures, and watches it for its verdict.
func (p *Plan) Play(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (Run, error) {
	ctx, end := p.Meter.Start(ctx)
	defer end()
	if c.Lasting {
		return p.playLasting(ctx, s, c, seed)
	}
	run, err := p.watch(ctx, s, c, seed, p.Length)
	if err != nil {
		return Run{}, err
	}
	// Most watches end as soon as they may, and then they have the figures too.
	run.Result = run.Watched
	if run.Watched.Duration != p.Length {
		played, _ := p.Size.ForVerdicts(c.in(s, p.Length))
		run.Result, err = service.Run(ctx, played, seed)
	}
	if errors.Is(err, sim.ErrLimit) {
		return Run{Stopped: err, Slice: run.Slice}, nil
	}
	if run.Watched.Clients == nil {
		run.Watched, run.LeadIn = run.Result, c.Fault.At // the watch outgrew a limit, and this is all that is known
	}
	return run, err
}

// judge is Play for a caller that needs only the verdict. Its figures are those of the watch, however long that was.
func (p *Plan) judge(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (Run, error) {
	ctx, end := p.Meter.Start(ctx)
	defer end()
	run, err := p.watch(ctx, s, c, seed, 0)
	run.Result = run.Watched
	return run, err
}

func (p *Plan) recovers(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (bool, error) {
	run, err := p.judge(ctx, s, c, seed)
	return run.Passed, err
}

// playLasting plays a lasting case. A client's Success leaves out the calls that had to wait for the fault to end.
func (p *Plan) playLasting(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (Run, error) {
	played, factor := p.Size.ForVerdicts(c.in(s, c.end()))
	result, err := service.Run(ctx, played, seed)
	if errors.Is(err, sim.ErrLimit) {
		return Run{Stopped: err, Slice: factor}, nil
	}
	for i, client := range result.Clients {
		result.Clients[i].Success = client.MeanGoodput * c.end().Seconds() / float64(client.Calls)
	}
	return Run{Result: result, Slice: factor}, err
}

// watch simulates a case until its verdict is certain or the watch is over, and for at least the given time.
func (p *Plan) watch(
	ctx context.Context, s *service.Scenario, c Case, seed sim.Seed, least time.Duration,
) (Run, error) {
	var run Run
	if err := p.simulate(ctx, &run, s, c, seed, least, p.watchEnd(c)); err != nil {
		return run, err
	}
	err := p.settleQuietClients(ctx, s, c, seed, &run)
	return run, err
}

// simulate plays a case once, for a time between least and most, and makes the result the run's verdict.
// Outgrowing a limit is a failure, not an error.
func (p *Plan) simulate(
	ctx context.Context, run *Run, s *service.Scenario, c Case, seed sim.Seed, least, most time.Duration,
) error {
	patience := service.Patience{Calm: least, Stuck: least}
	if c.isCalm() {
		patience.Calm = most // a system near its edge can tip over by chance at any time
	}
	if p.Size.Whole {
		patience = service.Patience{Calm: most, Stuck: most}
	}
	watch := service.Watch
	if least == 0 {
		watch = service.WatchBriefly // a run of no set length is for its verdict alone
	}
	var played *service.Scenario
	played, run.Slice = p.Size.ForVerdicts(c.in(s, most))
	result, err := watch(ctx, played, seed, patience)
	if errors.Is(err, sim.ErrLimit) {
		run.Stopped, run.Passed = err, false
		return nil
	}
	if err != nil {
		return err
	}
	run.Watched, run.LeadIn = result, c.Fault.At
	run.Passed = result.Recovered == 1 && (!c.isCalm() || len(ailing(s, result)) == 0)
	return nil
}

// ailing lists the clients that are not healthy enough for a run with no fault.
func ailing(s *service.Scenario, r service.Result) []service.ClientResult {
	var clients []service.ClientResult
	for i, c := range r.Clients {
		if isAiling(s.Clients[i], c) {
			clients = append(clients, c)
		}
	}
	return clients
}

// isJudged reports whether a client's health counts: it is steady, and is more than background.
func isJudged(c service.Client) bool { return c.Batch == 0 && !c.Background }

// isAiling reports whether a steady client's success is under healthySuccess by more than chance.
func isAiling(client service.Client, r service.ClientResult) bool {
	chance := 3 * math.Sqrt(healthySuccess*(1-healthySuccess)/float64(r.Calls/r.StandsFor))
	return isJudged(client) && (r.Success < healthySuccess-chance || r.Success == 0)
}
