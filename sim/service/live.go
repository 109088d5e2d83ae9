package service

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/simlimit"
	"github.com/ebbretry/ebb/sim"
)

// Limits on a live run.
const (
	maxLiveRate = 5000 // planned requests a second
	maxLiveOpen = 8000 // attempts on the wire at once, each with a socket at both ends

	maxLiveCalls = 200_000 // client calls in progress, each a goroutine
	// Calls that are still going this long after the duration count as unfinished.
	liveDrain = 30 * time.Second
	// A timer that fires this much after its time shows that the machine is not keeping up.
	lateness = 25 * time.Millisecond
)

// LiveResult is a run in real time.
type LiveResult struct {
	Result
	// Late is the share of arrivals and pieces of work that the machine was too busy to time properly.
	Late float64
}

// CheckLive reports why the scenario cannot be run live, if it cannot.
func (s *Scenario) CheckLive() error {
	if err := s.Validate(); err != nil {
		return err
	}
	if s.Duration > simlimit.LiveDuration {
		return invalid("duration", "%w: a live run takes real time, and the most is %v", sim.ErrLimit, simlimit.LiveDuration)
	}
	if rate := s.Requests() / max(1, s.Duration.Seconds()); rate > maxLiveRate {
		return invalid("clients", "%w: about %.0f requests a second, and the most for a live run is %d", sim.ErrLimit, rate, maxLiveRate)
	}
	return nil
}

// RunLive plays a scenario in real time, with an HTTP server on loopback for each
// service and [ebbhttp.Transport] for each caller. Arrivals are those of [Run]
// with the same seed. It connects to nothing else, and stops by itself.
func RunLive(ctx context.Context, s *Scenario, seed sim.Seed) (LiveResult, error) {
	if err := s.CheckLive(); err != nil {
		return LiveResult{}, err
	}
	w := &world{
		scenario: s, tally: newTally(s), random: seed.Stream(serverStream), services: map[string]*liveService{},
		network: &http.Transport{MaxIdleConnsPerHost: maxLiveOpen}, requests: map[string]*liveRequest{},
	}
	w.ctx, w.abort = context.WithCancelCause(ctx)
	defer w.workers.Wait()
	defer w.network.CloseIdleConnections()
	defer w.abort(nil)
	for i := range s.Services {
		service, err := w.serve(&s.Services[i], w.tally.services[i])
		if err != nil {
			return LiveResult{}, err
		}
		defer service.close()
	}

	w.began = time.Now()
	drained, cutOff := context.WithTimeout(w.ctx, s.Duration+liveDrain)
	defer cutOff()
	w.followFaults()
	var load sync.WaitGroup
	load.Go(w.sampleTimeline)
	for i := range s.Clients {
		w.startClient(drained, &load, s.arrivals(i, seed))
	}
	load.Wait()
	if err := context.Cause(w.ctx); err != nil {
		return LiveResult{}, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	return LiveResult{w.tally.result(), float64(w.late) / float64(max(1, w.timed))}, nil
}

// world is a live run. One lock covers all of its bookkeeping, and is never held across I/O.
type world struct {
	scenario *Scenario
	ctx      context.Context
	abort    context.CancelCauseFunc
	began    time.Time
	network  *http.Transport
	services map[string]*liveService
	workers  sync.WaitGroup

	mu          sync.Mutex
	tally       *tally
	random      *sim.Random
	requests    map[string]*liveRequest // on the wire, by the number in their header
	sent, open  int
	timed, late int
}

func (w *world) now() time.Duration { return time.Since(w.began) }

// sleepUntil reports whether the time came before ctx ended.
func (w *world) sleepUntil(ctx context.Context, at time.Duration) bool {
	select {
	case <-time.After(at - w.now()):
		return true
	case <-ctx.Done():
		return false
	}
}

// notePunctuality needs the lock.
func (w *world) notePunctuality(due time.Duration) {
	if w.timed++; w.now()-due > lateness {
		w.late++
	}
}

func (w *world) sampleTimeline() {
	for at := w.tally.step; at <= w.scenario.Duration && w.sleepUntil(w.ctx, at); at += w.tally.step {
		w.mu.Lock()
		w.tally.sample()
		w.mu.Unlock()
	}
}

func (w *world) followFaults() {
	for _, service := range w.services {
		service.applyFaults(0)
	}
	for _, f := range w.scenario.Faults {
		w.workers.Go(func() {
			for _, edge := range []time.Duration{f.At, f.At + f.For} {
				if f.Kind != Surge && w.sleepUntil(w.ctx, edge) {
					w.services[f.Service].applyFaults(w.now())
				}
			}
		})
	}
}

func (w *world) startClient(ctx context.Context, load *sync.WaitGroup, a *arrivals) {
	callers := w.callers(a.Calls)
	think := func() time.Duration {
		w.mu.Lock()
		defer w.mu.Unlock()
		return a.after(w.now())
	}
	if a.Users+a.Batch > maxLiveCalls {
		w.abort(errTooManyLive)
		return
	}
	openings := make([]time.Duration, a.Users+a.Batch)
	for n := range openings {
		openings[n] = a.opening()
	}
	for n, at := range openings {
		load.Go(func() {
			for ; at < w.scenario.Duration && w.sleepUntil(ctx, at); at = think() {
				if w.clientCall(ctx, a.Client, callers, int32(n%max(1, a.Instances)), at); a.Batch > 0 {
					return
				}
			}
		})
	}
	if a.Rate == 0 {
		return
	}
	load.Go(func() {
		for at := a.after(0); at < w.scenario.Duration && w.sleepUntil(ctx, at); {
			due := at
			at = a.after(due)
			instance := a.instance()
			load.Go(func() { w.clientCall(ctx, a.Client, callers, instance, due) })
		}
	})
}

var errTooManyLive = fmt.Errorf("%w: a live run can have %d calls in progress and %d attempts on the wire; lower the load, or give the calls a timeout",
	sim.ErrLimit, maxLiveCalls, maxLiveOpen)

func (w *world) clientCall(ctx context.Context, c *Client, callers []*liveCaller, instance int32, due time.Duration) {
	w.mu.Lock()
	w.notePunctuality(due)
	w.tally.begin(due)
	if w.open++; w.open > maxLiveCalls {
		w.abort(errTooManyLive)
	}
	w.mu.Unlock()

	callCtx := ctx
	if c.Deadline > 0 {
		var cancel context.CancelFunc
		callCtx, cancel = context.WithTimeout(ctx, c.Deadline)
		defer cancel()
	}
	reason := makeCalls(callCtx, callers, instance, nil)

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.open--; ctx.Err() == nil || reason == ebb.ReasonSuccess {
		w.tally.end(due, w.now(), reason)
	}
}
