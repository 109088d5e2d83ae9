package service

import (
	"math"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

// maxSteps is the most steps in a timeline.
const maxSteps = 300

// tally counts what happens in a run, simulated or live, and makes its [Result].
type tally struct {
	duration time.Duration
	outage   outage
	endings  [core.Reasons]int // the clients' jobs, by why they ended
	clients  []*clientTally
	services []*serviceTally
	pools    []PoolUsage
	traffic  []Traffic // one for each edge, or nil if the run is not traced

	step                time.Duration
	goodput             []float64
	successesBeforeStep int
}

// clientTally counts one client's jobs. In a slice each counts as standsFor, except in the history.
type clientTally struct {
	name         string
	isAside      bool // it is left out of the figures of the whole
	standsFor    int
	begun, ended int
	inTime       int // successes before the duration ended
	latencies    latencies
	history      *history // nil if there is no outage to recover from
}

// serviceTally counts what one service sees.
type serviceTally struct {
	Usage
	routes             []*route // which count what happens to their own requests
	order              Order
	standsFor          float64
	queued             int // requests that are waiting now, in a queue or at a gate
	attemptsBeforeStep int
	shedBeforeStep     int
}

// countQueued counts one more request as waiting.
func (s *serviceTally) countQueued() {
	s.queued++
	s.PeakQueue = max(s.PeakQueue, s.queued)
}

// sumRoutes brings the figures that are counted for each route up to date in the service's own.
func (s *serviceTally) sumRoutes() {
	s.Attempts, s.TimedOut, s.Shed, s.Work, s.Wasted = 0, 0, 0, 0, 0
	for _, rt := range s.routes {
		s.Attempts += rt.Attempts
		s.TimedOut += rt.TimedOut
		s.Shed += rt.Shed
		s.Work += rt.Work
		s.Wasted += rt.Wasted
	}
}

// namedRoutes returns the routes that have figures of their own.
func (s *serviceTally) namedRoutes() []*route {
	if s.routes[0].latencies == nil {
		return nil
	}
	return s.routes
}

// dropDetails leaves no route with figures of its own, and no client with a latency.
func (t *tally) dropDetails() {
	for _, c := range t.clients {
		c.latencies.countsOnly = true
	}
	for _, s := range t.services {
		for _, rt := range s.routes {
			rt.latencies = nil
		}
	}
}

func newTally(s *Scenario, step time.Duration) *tally {
	outage, hasOutage := s.outage()
	t := &tally{duration: s.Duration, outage: outage, step: step}
	estimator := s.estimator()
	hasUsers := slices.ContainsFunc(s.Clients, func(c Client) bool { return !c.Background })
	for i := range s.Clients {
		c := &clientTally{name: s.Clients[i].Name, standsFor: s.Clients[i].standsFor()}
		c.latencies = newLatencies(len(s.Clients), c.standsFor)
		c.isAside = hasUsers && s.Clients[i].Background
		if hasOutage {
			c.history = newHistory(estimator, &s.Clients[i], outage)
		}
		t.clients = append(t.clients, c)
	}
	namedRoutes := s.countRoutes()
	for _, service := range s.Services {
		own := &serviceTally{Usage: Usage{Name: service.Name}, order: service.Order, standsFor: service.standsFor()}
		for i, spec := range service.AllRoutes() {
			own.routes = append(own.routes, newRoute(int32(i), spec, namedRoutes))
		}
		t.services = append(t.services, own)
	}
	return t
}

// timelineStep is the shortest round step that divides the duration into at most maxSteps.
func timelineStep(duration time.Duration) time.Duration {
	for step := time.Millisecond; ; step *= 10 {
		for _, multiple := range []time.Duration{1, 2, 5} {
			if step*multiple*maxSteps >= duration {
				return step * multiple
			}
		}
	}
}

// begin counts a job that the client begins.
func (c *clientTally) begin(now time.Duration) {
	c.begun += c.standsFor
	if c.history != nil {
		c.history.begin(now)
	}
}

// end counts a client's job that has ended.
func (t *tally) end(c *clientTally, began, now time.Duration, reason ebb.Reason) {
	t.endings[reason] += oneIf(!c.isAside) * c.standsFor
	c.ended += c.standsFor
	if c.history != nil {
		c.history.end(began, now, reason == ebb.ReasonSuccess)
	}
	if reason == ebb.ReasonSuccess {
		c.inTime += oneIf(now < t.duration) * c.standsFor
		c.latencies.add(now - began)
	}
}

// perSecond turns a count in one step into a rate.
func (t *tally) perSecond(count int) float64 { return float64(count) / t.step.Seconds() }

// endStep adds the step that has ended to each timeline.
func (t *tally) endStep(edges []*edge) {
	successes := t.endings[ebb.ReasonSuccess]
	t.goodput = append(t.goodput, t.perSecond(successes-t.successesBeforeStep))
	t.successesBeforeStep = successes
	for _, s := range t.services {
		s.sumRoutes()
		s.Offered = append(s.Offered, t.perSecond(s.Attempts-s.attemptsBeforeStep))
		s.attemptsBeforeStep = s.Attempts
		s.Queue = append(s.Queue, float64(s.queued))
		for _, rt := range s.namedRoutes() {
			successes := int(rt.latencies.count)
			rt.Goodput = append(rt.Goodput, t.perSecond(successes-rt.successesBeforeStep))
			rt.successesBeforeStep = successes
		}
	}
	if t.traffic != nil {
		t.endTracedStep(edges)
	}
	t.pools = poolUsage(edges)
}

// poolUsage counts the attempts that now wait for each pool.
func poolUsage(edges []*edge) (pools []PoolUsage) {
	place := map[*edge]int{} // in pools, by owner
	for _, e := range edges {
		if e.poolsOwner == e {
			place[e] = len(pools)
			pools = append(pools, PoolUsage{Caller: e.name, Service: e.Service})
		}
		if e.pools != nil {
			pools[place[e.poolsOwner]].Waiting += wholeCount(e.awaitingPool, e.standsFor)
		}
	}
	return pools
}

// timeline is the part of a result that also holds for a run that was stopped.
func (t *tally) timeline() Result {
	r := Result{Duration: t.duration, Step: t.step, Goodput: t.goodput}
	for _, s := range t.services {
		s.sumRoutes()
		usage := s.Usage
		for _, rt := range s.namedRoutes() {
			usage.Routes = append(usage.Routes, rt.usage())
		}
		r.Services = append(r.Services, usage.times(s.standsFor))
	}
	return r
}

// result sums up a run that has ended. It may be called only once.
func (t *tally) result() Result {
	r := t.timeline()
	r.Pools = t.pools
	r.Endings = map[ebb.Reason]int{}
	for reason, count := range t.endings {
		if count > 0 {
			r.Endings[ebb.Reason(reason)] = count
		}
	}
	var counted []*clientTally
	for _, c := range t.clients {
		own := c.result(t.duration)
		r.Clients = append(r.Clients, own)
		if c.isAside {
			continue
		}
		counted = append(counted, c)
		r.Calls += c.begun
		r.Unfinished += c.begun - c.ended
		r.MeanGoodput += own.MeanGoodput
	}
	r.Latency = mergeLatencies(counted)
	r.Recovered, r.Recovery = systemVerdict(r.Clients)
	if r.Recovered == 1 {
		r.Jams = t.jams()
	}
	if r.Jams != nil {
		r.Recovered, r.Recovery = 0, math.NaN()
	}
	return r
}

// mergeLatencies describes the clients together. It uses up the first one's record.
func mergeLatencies(clients []*clientTally) Latency {
	all := &clients[0].latencies
	for _, c := range clients[1:] {
		all.merge(&c.latencies)
	}
	return all.summary()
}

// jams names the services that end with a long queue.
func (t *tally) jams() (names []string) {
	stepsBeforeOutage := max(1, int(t.outage.from/t.step))
	for _, s := range t.services {
		if s.jammed(stepsBeforeOutage) {
			names = append(names, s.Name)
		}
	}
	return names
}

func (c *clientTally) result(duration time.Duration) ClientResult {
	r := ClientResult{
		Name:        c.name,
		Background:  c.isAside,
		Calls:       c.begun,
		StandsFor:   c.standsFor,
		Success:     float64(c.latencies.count) / float64(c.begun),
		MeanGoodput: float64(c.inTime) / duration.Seconds(),
		Latency:     c.latencies.summary(),
		Verdict:     noVerdict(),
	}
	if c.history != nil && !c.history.client.Background {
		r.Verdict = c.history.judge((c.begun - c.ended) / c.standsFor)
		r.Before, r.AtEnd = r.Before.times(c.standsFor), r.AtEnd.times(c.standsFor)
	}
	return r
}
