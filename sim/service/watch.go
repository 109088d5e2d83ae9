package service

import (
	"context"
	"math"
	"slices"
	"sort"
	"time"

	"github.com/ebbretry/ebb/sim"
)

// Patience is the earliest that [Watch] may end a run: one that is calm again, and one that is stuck.
type Patience struct{ Calm, Stuck time.Duration }

// Watch is like [Run], but ends the load as soon as the verdict is certain, and the result's Duration says when.
// The result is that of a Run of that duration, apart from the Step of its timelines.
//
// A recovery is certain once the system is as calm as it was before the outage, and nothing in it remembers the fault.
// A failure is certain once the system is overloaded and down, and nothing in it is getting better.
func Watch(ctx context.Context, s *Scenario, seed sim.Seed, patience Patience) (Result, error) {
	return watch(ctx, s, seed, patience, true)
}

// WatchBriefly is like [Watch], but may leave out latencies and the figures of routes, which a verdict does not need.
func WatchBriefly(ctx context.Context, s *Scenario, seed sim.Seed, patience Patience) (Result, error) {
	return watch(ctx, s, seed, patience, false)
}

func watch(ctx context.Context, s *Scenario, seed sim.Seed, patience Patience, isDetailed bool) (Result, error) {
	played, err := s.prepared()
	if err != nil {
		return Result{}, err
	}
	outage, exists := played.outage()
	if !exists || outage.from < recoveryWindow {
		return Run(ctx, s, seed) // there is no normal to compare with
	}
	e := newEngine(played, seed, outage.from/normalSteps)
	if !isDetailed {
		e.tally.dropDetails()
	}
	w := &watcher{model: &e.model, Patience: patience, outage: outage, expected: math.NaN()}
	e.watcher = w
	r, err := e.run(ctx)
	if err == nil && r.Duration < s.Duration && r.Recovered != w.expected {
		return Run(ctx, s, seed) // the watcher only chooses when to stop, and the clients' histories are the judge
	}
	return r, err
}

const (
	// The watcher looks at the end of each step, and the time before the outage has normalSteps.
	normalSteps = 5
	// Calm must last for calmSteps, and for calmCalls. So a system with little traffic, in which chance
	// counts for more, is watched for longer.
	calmSteps, calmCalls = 3, 500
	// A stuck system is compared over two spans, each of at least stuckSteps and stuckCalls.
	stuckSteps, stuckCalls = 5, 2000

	// A count is calm up to twice the most that it was before the outage, plus a margin for chance.
	calmMargin = 3
	// A cache is upset while it misses this many times as often as it should, by more than chance.
	upsetMisses = 1.25
	// A figure has changed if it has moved by this share, and by more than chance.
	leastChange = 0.02
	// A queue may drain faster as it gets shorter, so it is allowed several times what is left of the run.
	drainAllowance = 4
)

// watcher ends a run whose verdict is certain. It counts what is played, and not what a slice stands for.
type watcher struct {
	*model
	Patience
	outage   outage
	expected float64 // the Recovered that it foresaw when it ended the run

	looks []look // one for each step
	// gauges are the counts that a fault raises, as of the last look. usual is the most of each before the outage.
	gauges, usual []int
	failures      []int // of each edge, at the last look
	calmFrom      int   // the look since which every step has been calm
	// echoesUntil is when the entries that refilled an upset cache will all have expired.
	echoesUntil time.Duration
}

// look is the state of a run at the end of a step.
type look struct {
	begun, succeeded float64 // client calls so far
	open             float64 // calls that are in progress, at clients and services
	cached           float64 // the sum of the caches' shares
}

// endStep takes a look, and ends the load if the verdict is certain.
func (w *watcher) endStep() {
	now := w.now + 1 // a step ends a nanosecond early
	w.takeLook()
	w.readGauges()
	if now <= w.outage.from {
		w.noteUsual()
	}
	if now <= w.outage.to || !w.looksUsual() {
		w.calmFrom = len(w.looks) - 1
	}
	switch {
	case now >= w.scenario.Duration:
	case now >= w.Calm && w.hasStayedCalm() && !w.remembersFault():
		w.endLoad(now, 1)
	case now >= w.Stuck && w.isStuck():
		w.endLoad(now, 0)
	}
}

func (w *watcher) takeLook() {
	l := look{open: float64(w.calls.live)}
	for _, c := range w.tally.clients {
		if !c.isAside {
			l.begun += float64(c.begun / c.standsFor)
			l.succeeded += float64(c.inTime / c.standsFor)
		}
	}
	for _, e := range w.edges {
		if e.cache == nil {
			continue
		}
		share := e.cache.cachedShare(w.now)
		l.cached += share
		usualMisses := 1 - e.cache.Hit
		chance := 3 * math.Sqrt(usualMisses*e.cache.oneKey)
		if 1-share > upsetMisses*usualMisses+chance {
			w.echoesUntil = max(w.echoesUntil, w.now+w.tally.step+e.cache.TTL)
		}
	}
	w.looks = append(w.looks, l)
}

// readGauges reads each service's queue, the work in progress, and each edge's backlog and failures in the step.
func (w *watcher) readGauges() {
	w.gauges = w.gauges[:0]
	for _, sv := range w.servers {
		w.gauges = append(w.gauges, sv.queued)
	}
	w.gauges = append(w.gauges, w.calls.live, w.jobs.live)
	w.failures = orNew(w.failures, len(w.edges))
	for i, e := range w.edges {
		w.gauges = append(w.gauges, e.awaitingPool, e.failures-w.failures[i])
		w.failures[i] = e.failures
	}
}

func (w *watcher) noteUsual() {
	w.usual = orNew(w.usual, len(w.gauges))
	for i, count := range w.gauges {
		w.usual[i] = max(w.usual[i], count)
	}
	// A few looks can miss a queue that comes and goes, so any length that it has reached is calm too.
	for i, sv := range w.servers {
		w.usual[i] = max(w.usual[i], sv.PeakQueue/2)
	}
}

func (w *watcher) looksUsual() bool {
	for i, count := range w.gauges {
		if count > 2*w.usual[i]+calmMargin {
			return false
		}
	}
	return true
}

// hasStayedCalm also waits until each steady client has been seen to succeed since the outage.
func (w *watcher) hasStayedCalm() bool {
	last := len(w.looks) - 1
	steps := max(calmSteps, len(w.looks)/10+1) // a client is also judged by the last tenth of the run
	if last-w.calmFrom < steps || w.looks[last].begun-w.looks[w.calmFrom].begun < calmCalls {
		return false
	}
	return !slices.ContainsFunc(w.clients, func(c *client) bool {
		h := c.tally.history
		sinceOutage := h.slots[min(h.slotAfter(w.outage.to), len(h.slots)):]
		hasSucceeded := slices.ContainsFunc(sinceOutage, func(s slot) bool { return s.succeeded > 0 })
		return c.Batch == 0 && !c.Background && !hasSucceeded
	})
}

// remembersFault reports whether something that the outage changed has yet to play out, though all looks calm.
func (w *watcher) remembersFault() bool {
	if w.now < max(w.echoesUntil, w.ejectionsEnd) {
		return true
	}
	calmSince := time.Duration(w.calmFrom+1) * w.tally.step
	for _, c := range w.clients {
		// Users who were held up together come back together.
		if c.Users > 0 && w.now < calmSince+2*c.Think.Mean {
			return true
		}
	}
	for _, sv := range w.servers {
		isScaled := sv.autoscaler != nil && sv.autoscaler.replicas != sv.spec.Replicas
		if isScaled || len(w.replicasInService(sv)) != sv.spec.Replicas {
			return true
		}
	}
	return false
}

// span is the steps after one look, up to and including that of a later one.
type span struct{ from, to int }

// sum adds up a timeline over the span.
func (s span) sum(timeline []float64) (total float64) {
	for _, value := range timeline[s.from+1 : s.to+1] {
		total += value
	}
	return total
}

// lastSpans returns the last two spans of equal length, if the time since the outage holds two that are long enough.
func (w *watcher) lastSpans() (earlier, later span, exist bool) {
	last := len(w.looks) - 1
	first := int((w.outage.to - 1) / w.tally.step)
	longest := (last - first) / 2
	steps := sort.Search(longest+1, func(steps int) bool {
		return steps >= stuckSteps && w.looks[last].begun-w.looks[last-steps].begun >= stuckCalls
	})
	return span{last - 2*steps, last - steps}, span{last - steps, last}, steps <= longest && steps >= stuckSteps
}

// isStuck reports whether the system is down from overload, and nothing got better between the last two spans.
func (w *watcher) isStuck() bool {
	earlier, later, exist := w.lastSpans()
	if !exist {
		return false
	}
	start, middle, end := w.looks[earlier.from], w.looks[later.from], w.looks[later.to]
	steps := float64(later.to - later.from)
	normal := w.looks[normalSteps-1].succeeded / normalSteps * steps
	was, is := middle.succeeded-start.succeeded, end.succeeded-middle.succeeded

	// With no queue, what keeps it down may be a breaker or a long wait, which will end.
	isOverloaded := slices.ContainsFunc(w.servers, func(sv *server) bool {
		return slices.Min(sv.Queue[earlier.from:]) > 0
	})
	isDown := isOverloaded && is < normal/2 || w.tally.jams() != nil
	isBetter := is > was+leastChange*normal || end.cached > middle.cached*(1+leastChange) ||
		w.drains(middle.open, end.open, later)
	return isDown && !isBetter && !slices.ContainsFunc(w.servers, func(sv *server) bool {
		return w.mayScale(sv, later) || w.isRelieved(sv, earlier, later)
	})
}

// mayScale reports whether a service may get more replicas soon, or has got some too lately for the span to show it.
func (w *watcher) mayScale(sv *server, later span) bool {
	if sv.autoscaler == nil {
		return false
	}
	lastChange := max(sv.autoscaler.lastStart, w.outage.to) + sv.spec.Autoscale.Every
	return lastChange > time.Duration(later.from)*w.tally.step
}

// isRelieved reports whether a service's queue is draining, or it is sent less.
func (w *watcher) isRelieved(sv *server, earlier, later span) bool {
	if sv.queued == 0 {
		return false
	}
	seconds := w.tally.step.Seconds()
	was, is := earlier.sum(sv.Offered)*seconds, later.sum(sv.Offered)*seconds
	return was-is > leastChange*was+2*math.Sqrt(was) || w.drains(sv.Queue[later.from], sv.Queue[later.to], later)
}

// drains reports whether a backlog fell over the span by more than chance, and fast enough to be gone in time.
func (w *watcher) drains(was, is float64, over span) bool {
	spansLeft := float64(w.scenario.Duration-w.now) / float64(w.tally.step) / float64(over.to-over.from)
	return was-is > math.Sqrt(was) && is < (was-is)*spansLeft*drainAllowance
}

// endLoad makes the run's duration end now. The calls that have begun are still run to their end.
func (w *watcher) endLoad(now time.Duration, recovered float64) {
	w.expected = recovered
	w.scenario.Duration, w.tally.duration = now, now
	for _, c := range w.tally.clients {
		c.history.endAt(now)
	}
}
