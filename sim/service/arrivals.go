package service

import (
	"time"

	"github.com/ebbretry/ebb/sim"
)

// A run draws from several independent random streams. Each client has one of its own,
// numbered from clientStreams, so that its arrivals are the same under every policy.
const (
	choiceStream = iota - 1 // shares of calls, cache hits, and the timing of probes
	jitterStream            // the policies' waits
	serverStream            // work, faults and random balancing
	clientStreams
)

// arrivals says when a client's jobs begin.
type arrivals struct {
	*Client
	scenario *Scenario
	random   *sim.Random
	gap      sampler // the time between arrivals, or a user's think time
	// gapFactor is the inverse of the surge that is in force, and holds until surgeUntil.
	gapFactor  float64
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

// after draws the time of the next arrival, or the end of a user's thinking.
func (a *arrivals) after(now time.Duration) time.Duration {
	for {
		if now >= a.surgeUntil {
			surge, until := a.scenario.surgeAt(a.Name, now)
			a.gapFactor, a.surgeUntil = 1/surge, until
		}
		next := now + a.gap.draw(a.random, a.gapFactor)
		if next < a.surgeUntil || a.Rate == 0 || a.surgeUntil == horizon {
			return next
		}
		// The rate changes before then. A Poisson stream has no memory, so it can start afresh at the change.
		now = a.surgeUntil
	}
}

// firstStart draws when a user begins its first job, being part way through thinking. For a batch it is 0.
func (a *arrivals) firstStart() time.Duration {
	return time.Duration(a.random.Float64() * float64(a.Think.Mean))
}

// randomInstance draws the instance that an arrival belongs to.
func (a *arrivals) randomInstance() int32 {
	return int32(a.random.Float64() * float64(a.Instances))
}
