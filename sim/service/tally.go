package service

import (
	"math"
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

// clientTally counts one client's jobs.
type clientTally struct {
	name         string
	begun, ended int
	inTime       int // successes before the duration ended
	latencies    latencies
	history      *history // nil if there is no outage to recover from
}

// serviceTally counts what one service sees.
type serviceTally struct {
	Usage
	order              Order
	queued             int // requests that are waiting now, in a queue or at a gate
	attemptsBeforeStep int
	shedBeforeStep     int
}

// countQueued counts one more request as waiting.
func (s *serviceTally) countQueued() {
	s.queued++
	s.PeakQueue = max(s.PeakQueue, s.queued)
}

// countWork adds a piece of work that is done, which was wasted unless it is still wanted.
func (s *serviceTally) countWork(work time.Duration, wanted bool) {
	s.Work += float64(work) * 1e-9
	if !wanted {
		s.Wasted += float64(work) * 1e-9
	}
}

func newTally(s *Scenario) *tally {
	outage, hasOutage := s.outage()
	t := &tally{duration: s.Duration, outage: outage, step: timelineStep(s.Duration)}
	estimator := s.estimator()
	for i := range s.Clients {
		c := &clientTally{name: s.Clients[i].Name, latencies: newLatencies(len(s.Clients))}
		if hasOutage {
			c.history = newHistory(estimator, &s.Clients[i], outage)
		}
		t.clients = append(t.clients, c)
	}
	for _, service := range s.Services {
		t.services = append(t.services, &serviceTally{Usage: Usage{Name: service.Name}, order: service.Order})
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
	c.begun++
	if c.history != nil {
		c.history.begin(now)
	}
}

// end counts a client's job that has ended.
func (t *tally) end(c *clientTally, began, now time.Duration, reason ebb.Reason) {
	t.endings[reason]++
	c.ended++
	if c.history != nil {
		c.history.end(began, now, reason == ebb.ReasonSuccess)
	}
	if reason == ebb.ReasonSuccess {
		c.inTime += oneIf(now < t.duration)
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
		s.Offered = append(s.Offered, t.perSecond(s.Attempts-s.attemptsBeforeStep))
		s.attemptsBeforeStep = s.Attempts
		s.Queue = append(s.Queue, float64(s.queued))
	}
	if t.traffic != nil {
		t.endTracedStep(edges)
	}
	t.pools = t.pools[:0]
	for _, e := range edges {
		if e.pools != nil {
			t.pools = append(t.pools, PoolUsage{Caller: e.name, Service: e.Service, Waiting: e.awaitingPool})
		}
	}
}

// timeline is the part of a result that also holds for a run that was stopped.
func (t *tally) timeline() Result {
	r := Result{Step: t.step, Goodput: t.goodput}
	for _, s := range t.services {
		r.Services = append(r.Services, s.Usage)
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
	for _, c := range t.clients {
		own := c.result(t.duration)
		r.Clients = append(r.Clients, own)
		r.Calls += c.begun
		r.Unfinished += c.begun - c.ended
		r.MeanGoodput += own.MeanGoodput
	}
	r.Latency = r.Clients[0].Latency
	if len(t.clients) > 1 {
		r.Latency = t.mergeLatencies()
	}
	r.Recovered, r.Recovery = systemVerdict(r.Clients)
	if r.Recovered == 1 {
		r.Jams = t.jams()
	}
	if r.Jams != nil {
		r.Recovered, r.Recovery = 0, math.NaN()
	}
	return r
}

// mergeLatencies describes all the clients together. It uses up the first client's record.
func (t *tally) mergeLatencies() Latency {
	all := &t.clients[0].latencies
	for _, c := range t.clients[1:] {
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
		Calls:       c.begun,
		Success:     float64(c.latencies.count()) / float64(c.begun),
		MeanGoodput: float64(c.inTime) / duration.Seconds(),
		Latency:     c.latencies.summary(),
		Verdict:     noVerdict(),
	}
	if c.history != nil {
		r.Verdict = c.history.judge(c.begun - c.ended)
	}
	return r
}
