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
	// Watched gives the verdict. It is of the same seed. Its fault began after LeadIn, and it lasted for Duration.
	Watched          service.Result
	LeadIn, Duration time.Duration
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

// watchedScenario returns what was simulated for the run's verdict.
func (r Run) watchedScenario(s *service.Scenario, c Case) *service.Scenario {
	c.Fault.At = r.LeadIn
	return c.in(s, r.Duration)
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
	defer p.countPlayed()
	if c.Lasting {
		return playLasting(ctx, s, c, seed)
	}
	return p.watch(ctx, s, c, seed, p.Length)
}

// recovers gives Play's verdict, without the simulation that is only for the figures.
func (p *Plan) recovers(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (bool, error) {
	defer p.countPlayed()
	first := p.Length
	if !p.failsEarly {
		first = max(first, p.watchEnd(c))
	}
	run, err := p.watch(ctx, s, c, seed, first)
	return run.Passed, err
}

// likelyRecovers guesses from a simulation of the plan's Length whether a case would pass.
func (p *Plan) likelyRecovers(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (bool, error) {
	defer p.countPlayed()
	var run Run
	if err := run.simulate(ctx, s, c, p.Length, seed); err != nil || run.Stopped != nil {
		return false, err
	}
	// If no client has failed, one that has made too few calls to tell is no reason to expect it.
	undecided := math.IsNaN(run.Watched.Recovered)
	return run.Passed || undecided || secondsToDrain(run.Watched) < (p.watchEnd(c)-p.Length).Seconds(), nil
}

func (p *Plan) countPlayed() {
	if p.Played != nil {
		p.Played()
	}
}

// playLasting plays a lasting case. A client's Success leaves out the calls that had to wait for the fault to end.
func playLasting(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (Run, error) {
	result, err := service.Run(ctx, c.in(s, c.end()), seed)
	if errors.Is(err, sim.ErrLimit) {
		return Run{Stopped: err}, nil
	}
	for i, client := range result.Clients {
		result.Clients[i].Success = client.MeanGoodput * c.end().Seconds() / float64(client.Calls)
	}
	return Run{Result: result}, err
}

// watch simulates a case for the given duration, and then for longer and longer, until the watch is over or a short
// cut allows a verdict. A simulation cannot be taken up again, so each one starts from the beginning.
func (p *Plan) watch(
	ctx context.Context, s *service.Scenario, c Case, seed sim.Seed, duration time.Duration,
) (Run, error) {
	var run Run
	for {
		if err := run.simulate(ctx, s, c, duration, seed); err != nil || run.Stopped != nil {
			return run, err
		}
		if duration == p.Length {
			run.Result = run.Watched
		}
		if duration >= p.watchEnd(c) || p.failsEarly && p.isStuck(run.Watched) || p.hasPassedEarly(c, run) {
			break
		}
		duration = p.nextDuration(c, duration)
	}
	err := p.settleQuietClients(ctx, s, c, seed, &run)
	return run, err
}

// simulate plays a case once, and makes the result the run's verdict. Outgrowing a limit is a failure, not an error.
func (r *Run) simulate(ctx context.Context, s *service.Scenario, c Case, duration time.Duration, seed sim.Seed) error {
	result, err := service.Run(ctx, c.in(s, duration), seed)
	if errors.Is(err, sim.ErrLimit) {
		r.Stopped, r.Passed = err, false
		return nil
	}
	if err != nil {
		return err
	}
	r.Watched, r.LeadIn, r.Duration = result, c.Fault.At, duration
	r.Passed = result.Recovered == 1 && (!c.isCalm() || len(ailing(s, result)) == 0)
	return nil
}

// mayPassEarly is false for the calm case, since a system near its edge can tip over by chance at any time.
func (p *Plan) mayPassEarly(c Case) bool { return p.passesEarly && !c.isCalm() }

// hasPassedEarly reports whether a run has recovered, and has since had time to fail again.
func (p *Plan) hasPassedEarly(c Case, run Run) bool {
	timeToRelapse := (p.Length - p.Start - p.Fault) / 2
	return p.mayPassEarly(c) && run.Passed && run.Watched.Recovery <= (run.Duration-c.end()-timeToRelapse).Seconds()
}

// nextDuration doubles the last, if that could end the watch early and save enough to be worth a simulation.
func (p *Plan) nextDuration(c Case, last time.Duration) time.Duration {
	if p.mayPassEarly(c) && 5*last/2 <= p.watchEnd(c) {
		return 2 * last
	}
	return p.watchEnd(c)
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
	chance := 3 * math.Sqrt(healthySuccess*(1-healthySuccess)/float64(r.Calls))
	return isJudged(client) && (r.Success < healthySuccess-chance || r.Success == 0)
}

// isStuck reports whether a system is down and not improving.
func (p *Plan) isStuck(r service.Result) bool {
	// The pace of draining is a rough guess, so the queues get several times the watch.
	draining := secondsToDrain(r) < 4*p.Watch.Seconds()
	return r.Recovered == 0 && !draining && (r.Jams != nil || !p.goodputIsBack(r))
}

// goodputIsBack reports whether goodput rose or was normal, over the last eighth of a simulation.
func (p *Plan) goodputIsBack(r service.Result) bool {
	mean := func(from, to int) float64 {
		return sim.Summarize(r.Goodput[from:to], func(rate float64) float64 { return rate }).Mean
	}
	end := len(r.Goodput)
	eighth := end / 8
	normal := mean(0, int(p.Start/r.Step))
	earlier, last := mean(end-2*eighth, end-eighth), mean(end-eighth, end)
	return last > earlier+0.05*normal || last > 0.9*normal
}

// secondsToDrain returns when the queues would be empty, at their pace over the last eighth of a simulation.
func secondsToDrain(r service.Result) float64 {
	end := len(r.Goodput) - 1
	eighth := end / 8
	var earlier, last float64
	for _, usage := range r.Services {
		earlier += usage.Queue[end-eighth]
		last += usage.Queue[end]
	}
	// A short queue goes up and down by chance.
	if earlier-last <= math.Sqrt(earlier) {
		return math.Inf(1)
	}
	return last / (earlier - last) * float64(eighth) * r.Step.Seconds()
}
