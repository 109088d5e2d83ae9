package tune

import (
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

// A dimension is one choice that the search makes. Its first option leaves the default alone.
type dimension []func(*ebb.Policy)

func options[T any](set func(*ebb.Policy, T), values ...T) dimension {
	d := dimension{func(*ebb.Policy) {}}
	for _, v := range values {
		d = append(d, func(p *ebb.Policy) { set(p, v) })
	}
	return d
}

type windowed struct {
	level  float64
	window time.Duration
}

// The space has only round values, since a policy fitted to a scenario's last
// digit is no better outside it. It never turns jitter off: a simulated crowd is
// less in step than a real one.
var space = [...]dimension{
	options(func(p *ebb.Policy, n int) { p.Attempts = n }, 1, 2, 4, 6, 10),
	options(func(p *ebb.Policy, d time.Duration) { p.Base = d }, 10*time.Millisecond, 50*time.Millisecond, time.Second, 4*time.Second),
	options(func(p *ebb.Policy, c ebb.Curve) { p.Curve = c }, ebb.Polynomial, ebb.Linear, ebb.Constant),
	options(func(p *ebb.Policy, j float64) { p.Jitter = j }, ebb.EqualJitter),
	options(func(p *ebb.Policy, b float64) { p.Budget = b }, 0.05, 0.5, ebb.NoBudget),
	options(func(p *ebb.Policy, n int) { p.Inflight = n }, 3, 30),
	options(func(p *ebb.Policy, b windowed) { p.Breaker, p.BreakerWindow = b.level, b.window },
		windowed{0.5, 0}, windowed{0.5, 2 * time.Second}, windowed{0.8, 0}),
	options(func(p *ebb.Policy, t windowed) { p.Throttle, p.ThrottleWindow = t.level, t.window },
		windowed{2, 0}, windowed{2, 2 * time.Second}, windowed{1.2, 0}, windowed{1.2, 2 * time.Second}),
}

// A point is an option from each dimension. The zero point is the default policy.
type point [len(space)]uint8

func (at point) policy() ebb.Policy {
	var p ebb.Policy
	for d, option := range at {
		space[d][option](&p)
	}
	if p.Attempts == 1 {
		p.Base, p.Curve, p.Jitter, p.Budget, p.Inflight = 0, ebb.Exponential, 0, 0, 0
	}
	if p.Attempts == 2 {
		p.Curve = ebb.Exponential // one wait has no curve
	}
	return p
}

// changes counts the settings that differ from the default.
func (at point) changes() int {
	n := 0
	for _, option := range at {
		n += min(1, int(option))
	}
	return n
}

// neighbours differ from at in one dimension.
func (at point) neighbours() []point {
	var near []point
	for d := range space {
		for option := range space[d] {
			next := at
			if next[d] = uint8(option); next != at {
				near = append(near, next)
			}
		}
	}
	return near
}

// randomPoint leaves about half of the settings alone.
func randomPoint(random *sim.Random) point {
	var at point
	for d := range space {
		if random.Float64() < 0.5 {
			at[d] = uint8(1 + random.IntN(len(space[d])-1))
		}
	}
	return at
}
