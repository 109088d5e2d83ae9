package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
)

// The streams of a run. Each client has one after these, so that its arrivals are the same under every policy.
const (
	choiceStream = iota - 1 // shares, caches, and the timing of probes
	jitterStream
	serverStream
	clientStreams
)

// arrivals says when a client's calls begin.
type arrivals struct {
	*Client
	scenario   *Scenario
	random     *sim.Random
	gap        sampler // between arrivals, or a user's think time
	stretch    float64 // of the gaps: the inverse of the surge
	surgeUntil time.Duration
}

func (s *Scenario) arrivals(client int, seed sim.Seed) *arrivals {
	c := &s.Clients[client]
	a := &arrivals{Client: c, scenario: s, random: seed.Stream(clientStreams + client), gap: c.Think.sampler()}
	if c.Rate > 0 {
		a.gap = sampler{shape: Exponential, scale: float64(time.Second) / c.Rate}
	}
	return a
}

// after is the time of the next arrival, or the end of a user's thinking.
func (a *arrivals) after(now time.Duration) time.Duration {
	for {
		if now >= a.surgeUntil {
			var surge float64
			surge, a.surgeUntil = a.scenario.surgeAt(a.Name, now)
			a.stretch = 1 / surge
		}
		next := now + a.gap.draw(a.random, a.stretch)
		if next < a.surgeUntil || a.Rate == 0 || a.surgeUntil == horizon {
			return next
		}
		now = a.surgeUntil // a Poisson stream has no memory, so it can start afresh at the new rate
	}
}

// opening is when a call of a batch or a user first starts. Users are part way through thinking.
func (a *arrivals) opening() time.Duration {
	return time.Duration(a.random.Float64() * float64(a.Think.Mean))
}

// instance picks the process that an arrival belongs to.
func (a *arrivals) instance() int32 {
	return int32(a.random.Float64() * float64(a.Instances))
}
