package drill

import (
	"fmt"
	"math"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

const (
	// mostKept bounds the results that are held at once, as runs times cases times services, routes and clients.
	mostKept = 2_500_000
	// Past mostDetailed of those in one run of the grid, a report leaves out the figures of each service and route.
	mostDetailed = 100_000
	// costSamples is how many of the cases are sliced to estimate the cost of them all.
	costSamples = 21
)

// resultSize is what one run of every case takes to keep, in the unit of mostKept.
func (p *Plan) resultSize() int { return len(p.Cases) * p.nodes }

// gridCost estimates the requests in one run of every case, if each recovers at once and nothing is retried.
// It is infinite if one of the runs would be over the simulator's limit.
func (p *Plan) gridCost(s *service.Scenario) float64 {
	samples := min(costSamples, len(p.Cases))
	var total float64
	for i := range samples {
		// These run from the calm case to the last, which is a surge if there is one, and so plans the most requests.
		c := p.Cases[i*(len(p.Cases)-1)/(samples-1)]
		played, _ := p.Size.ForVerdicts(c.in(s, p.watchEnd(c)))
		if played.CheckRequests() != nil {
			return math.Inf(1)
		}
		if !p.Size.Whole {
			played = c.in(played, p.Length)
		}
		total += scenario.RunCost(played)
	}
	return total / float64(samples) * float64(len(p.Cases))
}

// Work is what a command will do with a plan.
type Work struct {
	Runs     int // of each case, in a grid
	Policies int // for each of which one grid is held until the end
	Grids    int // that are played for each policy, the one that is held included
	Extra    int // runs of each case beside those, such as a search's
}

// gridRuns is how often each case is played.
func (w Work) gridRuns() int { return w.Runs*w.Policies*w.Grids + w.Extra }

func (w Work) requests(gridCost float64) float64 { return gridCost * float64(w.gridRuns()) }

// kept is what the work holds at once, in the unit of mostKept.
func (p *Plan) kept(w Work) int { return w.Runs * w.Policies * p.resultSize() }

// fits reports whether the work is within the limits on time and on memory.
func (p *Plan) fits(w Work, gridCost float64) bool {
	return w.requests(gridCost) <= scenario.MostRequests && p.kept(w) <= mostKept
}

// CheckSize refuses work that would take too long, or too much memory. It advises only what would be enough.
func (p *Plan) CheckSize(j *study.Job, s *service.Scenario, w Work) error {
	cost := p.gridCost(s)
	if p.fits(w, cost) {
		return nil
	}
	var advice []string
	if quick := *p; p.Size.Whole {
		quick.Size.Whole = false
		if quick.fits(w, quick.gridCost(s)) {
			advice = append(advice, "leave out "+j.Flag("whole"))
		}
	}
	for fewer := w; fewer.Runs > 1; {
		fewer.Runs /= 2
		if p.fits(fewer, cost) {
			advice = append(advice, fmt.Sprintf("give %s %d", j.Flag("runs"), fewer.Runs))
			break
		}
	}
	if advice == nil {
		advice = p.howToShrink(s, w, cost)
	}
	return fmt.Errorf("%w: %s of %d standard faults would be too much at this size; %s", sim.ErrLimit,
		report.Plural(w.gridRuns(), "run"), len(p.Cases)-1, report.Enumerate(advice, "or"))
}

// howToShrink lists the ways to make the scenario small enough.
func (p *Plan) howToShrink(s *service.Scenario, w Work, gridCost float64) (advice []string) {
	if by := p.fittingDivisor(s, w); by > 0 {
		advice = append(advice, fmt.Sprintf("divide the load and the workers by %d", by))
	}
	// The cases grow with the services, and so does the size of each result. The margin is for services that differ.
	const margin = 0.9
	share := margin * min(scenario.MostRequests/w.requests(gridCost), math.Sqrt(mostKept/float64(p.kept(w))))
	if services := int(share * float64(len(s.Services))); services > 1 || advice == nil {
		advice = append(advice, "take a part of the system, of about "+report.Plural(max(1, services), "service"))
	}
	return advice
}

// fittingDivisor returns a number by which to divide the load and the workers for the work to fit, or 0 if none does.
func (p *Plan) fittingDivisor(s *service.Scenario, w Work) int {
	calm := p.Cases[0]
	for by := 2; by <= 1e6; by *= 2 {
		// With its workers cut too it may have no slice, so this is the cost of playing all its traffic.
		smaller := calm.in(s.WithLoad(1/float64(by)), p.Length)
		if p.Size.Whole {
			smaller.Duration = p.watchEnd(calm)
		}
		watched := calm.in(smaller.WithLoad(surgeFactor), p.watchEnd(calm))
		if p.fits(w, scenario.RunCost(smaller)*float64(len(p.Cases))) && watched.CheckRequests() == nil {
			return by
		}
	}
	return 0
}
