package service

import (
	"context"
	"slices"

	"github.com/ebbretry/ebb/sim"
)

// Traffic is one call over a run, with a value for each of its steps.
type Traffic struct {
	Attempts []float64 // sent, as a rate a second
	Retries  []float64 // those of them that followed a failed attempt
	Waiting  []float64 // attempts without a connection from the pool, at the end of the step
}

// RunTraced is [Run], and also fills in the result's Traffic, which takes memory for every call, and its services' Shedding.
func RunTraced(ctx context.Context, s *Scenario, seed sim.Seed) (Result, error) {
	s, err := s.prepared()
	if err != nil {
		return Result{}, err
	}
	e := newEngine(s, seed)
	e.tally.traffic = make([]Traffic, len(e.routes))
	result, err := e.run(ctx)
	// The services' routes come first, and their calls last.
	ofServices := 0
	for _, each := range s.Services {
		ofServices += len(each.Calls)
	}
	result.Traffic = slices.Concat(e.tally.traffic[ofServices:], e.tally.traffic[:ofServices])
	return result, err
}

// sent counts a route's attempts in the present step.
type sent struct{ attempts, retries int }

func (s *sent) count(isRetry bool) {
	s.attempts++
	s.retries += bit(isRetry)
}

func (t *tally) sampleTraffic(routes []*route) {
	if t.traffic == nil {
		return
	}
	for _, s := range t.services {
		s.Shedding, s.shed = append(s.Shedding, float64(s.Shed-s.shed)/t.step.Seconds()), s.Shed
	}
	for i := range t.traffic {
		r, traffic := routes[i], &t.traffic[i]
		traffic.Attempts = append(traffic.Attempts, float64(r.sent.attempts)/t.step.Seconds())
		traffic.Retries = append(traffic.Retries, float64(r.sent.retries)/t.step.Seconds())
		traffic.Waiting = append(traffic.Waiting, float64(r.waiting))
		r.sent = sent{}
	}
}
