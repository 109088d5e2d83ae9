package drill

import (
	"context"
	"errors"
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// CalmSuccess is the share of each client's calls that must succeed with no fault.
// Without that, a system that is always down would be back to normal at once.
const CalmSuccess = 0.9

// Run is one case on one seed.
type Run struct {
	// Result is of the plan's Length, so that every case and policy compare.
	service.Result
	// Watched is the same run, for as long as it was followed. The verdict is from this.
	Watched  service.Result
	Duration time.Duration // of Watched
	// Stopped is set if the run outgrew a limit. If Result did, both results are empty.
	Stopped error
	// Jams names the services that are left with a long queue.
	Jams []string
	// Passed is set only if every client is seen to have recovered, and no service is jammed.
	Passed bool
}

// Play follows a case for the plan's Length, and then for longer until it has recovered or the watch is over.
// A run cannot be taken up again, so each starts from the beginning.
func (p *Plan) Play(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (run Run, err error) {
	if p.Played != nil {
		defer p.Played()
	}
	// A recovery counts once it has had time to fail again.
	over, hold := c.Fault.At+c.Fault.For, (p.Length-p.Start-p.Fault)/2
	for duration := p.Length; ; {
		result, err := play(ctx, scenarioOf(s, c, duration), seed)
		if errors.Is(err, sim.ErrLimit) {
			run.Stopped, run.Passed = err, false
			return run, nil
		} else if err != nil {
			return Run{}, err
		}
		if duration == p.Length {
			run.Result = result
		}
		run.Watched, run.Duration = result, duration
		run.Jams = p.jams(result)
		recovered := result.Recovered == 1 && len(run.Jams) == 0
		run.Passed = recovered && (c.Name != Calm || len(Ailing(s, result)) == 0)
		draining := timeToDrain(result) < 4*p.Watch.Seconds()
		stuck := !draining && (result.Recovered == 0 && !p.goodputIsBack(result) || result.Recovered == 1 && !recovered)
		// The calm case is watched to the end, since a system near its edge can tip over by chance.
		calm := c.Name == Calm && run.Passed
		switch {
		case !calm && recovered && result.Recovery <= (duration-over-hold).Seconds(), duration >= p.watchEnd(c), stuck && p.Thrifty:
			return run, nil
		case stuck || calm:
			duration = p.watchEnd(c)
		default:
			duration = min(2*duration, p.watchEnd(c))
		}
		if p.watchEnd(c)-duration < duration/4 {
			duration = p.watchEnd(c) // too little would be left to be worth a run of its own
		}
	}
}

func play(ctx context.Context, s *service.Scenario, seed sim.Seed) (service.Result, error) {
	if err := s.Validate(); err != nil {
		return service.Result{}, err
	}
	return service.Run(ctx, s, seed)
}

// Ailing lists the steady clients whose success is under CalmSuccess by more than chance.
func Ailing(s *service.Scenario, r service.Result) []service.ClientResult {
	var ailing []service.ClientResult
	for i, c := range r.Clients {
		chance := 3 * math.Sqrt(CalmSuccess*(1-CalmSuccess)/float64(c.Calls))
		if s.Clients[i].Batch == 0 && (c.Success < CalmSuccess-chance || c.Success == 0) {
			ailing = append(ailing, c)
		}
	}
	return ailing
}

// jams names the services whose queues end far longer than they were before the fault. Clients
// do not feel one behind a cache that has yet to expire, or behind an optional call.
func (p *Plan) jams(r service.Result) (names []string) {
	const chance = 50 // requests
	before := max(1, int(p.Start/r.Step))
	for _, usage := range r.Services {
		// A second's traffic is no jam, as it is no backlog for a client.
		if usage.Queue[len(usage.Queue)-1] > 2*slices.Max(usage.Queue[:before])+mean(usage.Offered[:before])+chance {
			names = append(names, usage.Name)
		}
	}
	return names
}

func mean(series []float64) float64 {
	return sim.Summarize(series, func(x float64) float64 { return x }).Mean
}

// goodputIsBack reports whether, over the last eighth of a run, goodput rose or was normal.
func (p *Plan) goodputIsBack(r service.Result) bool {
	end := len(r.Goodput)
	eighth := end / 8
	normal, earlier, last := mean(r.Goodput[:p.Start/r.Step]), mean(r.Goodput[end-2*eighth:end-eighth]), mean(r.Goodput[end-eighth:])
	return last > earlier+0.05*normal || last > 0.9*normal
}

// timeToDrain is the seconds in which the queues would empty, at their pace over the last eighth of a run.
func timeToDrain(r service.Result) float64 {
	end := len(r.Goodput) - 1
	eighth := end / 8
	var earlier, last float64
	for _, usage := range r.Services {
		earlier, last = earlier+usage.Queue[end-eighth], last+usage.Queue[end]
	}
	// A short queue goes up and down by chance.
	if earlier-last <= math.Sqrt(earlier) {
		return math.Inf(1)
	}
	return last / (earlier - last) * float64(eighth) * r.Step.Seconds()
}

// onCourse guesses from a run of the plan's Length whether a case would pass.
func (p *Plan) onCourse(ctx context.Context, s *service.Scenario, c Case, seed sim.Seed) (bool, error) {
	brief := *p
	brief.Watch = 0
	run, err := brief.Play(ctx, s, c, seed)
	if err != nil || run.Stopped != nil {
		return false, err
	}
	return run.Passed || timeToDrain(run.Result) < (p.watchEnd(c)-p.Length).Seconds(), nil
}

// mostQueued names the service with the longest queue at the end of the watch, or else the one that was sent most.
func (r Run) mostQueued() string {
	if len(r.Watched.Services) == 0 {
		return ""
	}
	return slices.MaxFunc(r.Watched.Services, func(a, b service.Usage) int {
		return slices.Compare([]float64{a.Queue[len(a.Queue)-1], float64(a.Attempts)}, []float64{b.Queue[len(b.Queue)-1], float64(b.Attempts)})
	}).Name
}

// Success is the share of client calls that succeeded. Of a run that was stopped, none is known to have.
func (r Run) Success() float64 {
	if r.Clients == nil {
		return 0
	}
	return r.Result.Success()
}
