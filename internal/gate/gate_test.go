package gate

import (
	"context"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb/internal/route"
)

const ms = time.Millisecond

// caller is one that a test can make leave.
type caller struct{ err error }

func (c *caller) Err() error { return c.err }

func (g *Gate) enter(name string, now time.Duration) (*Request, bool) {
	r := &Request{Caller: new(caller)}
	admitted := g.Enter(r, route.Named(name), now)
	if !admitted {
		g.Wait(r, false, now)
	}
	return r, admitted
}

// fill starts so many requests of the route "a" that do not end.
func (g *Gate) fill(count int, now time.Duration) (all []*Request) {
	for range count {
		r, _ := g.enter("a", now)
		all = append(all, r)
	}
	return all
}

// warm serves a route 100 requests of 10 ms, one every 10 ms from now on.
func (g *Gate) warm(name string) (s *routeState) {
	for range 100 {
		r, _ := g.enter(name, g.now)
		g.Done(r, Served, g.now+10*ms)
		s = r.route
	}
	return s
}

// held returns a gate with a warm route that is held, with so many running.
func held(settings Settings, running int) (*Gate, *routeState) {
	g := New(settings, nil)
	s := g.warm("a")
	g.fill(running, g.now)
	g.hold(s, true)
	return g, s
}

// shedding returns a gate with a warm route that sheds at that limit, and has none running.
func shedding(limit float64) (*Gate, *routeState) {
	g, s := held(Settings{}, 0)
	s.lastWasLost = true
	g.shed()
	s.line.limit, s.line.highest = limit, limit
	return g, s
}

// serve runs one request of the route "a".
func (g *Gate) serve(latency time.Duration) {
	r, _ := g.enter("a", g.now)
	g.Done(r, Served, g.now+latency)
}

func leave(r *Request) { r.Caller.(*caller).err = context.Canceled }

// Whatever happens, the counts add up, Max holds, and every waiter is decided by the time that Due gives.
func TestNoPlaceIsLost(t *testing.T) {
	for seed := range uint64(100) {
		random := rand.New(rand.NewPCG(seed, 1))
		settings := Settings{Max: random.IntN(2) * (1 + random.IntN(50)), Queue: random.IntN(50)}
		g := New(settings, func(RouteState) {})
		var open []*Request
		dispatch := func(now time.Duration) {
			for r, admitted := g.Next(now); r != nil; r, admitted = g.Next(now) {
				if !admitted {
					open = slices.DeleteFunc(open, func(other *Request) bool { return other == r })
				}
			}
			if g.Due() <= g.now || g.Running() > g.settings.Max || g.waiting > g.settings.Queue {
				t.Fatalf("seed %d: at %v it is due at %v, with %+v", seed, g.now, g.Due(), g.State())
			}
		}
		for step := 0; step < 2000 || len(open) > 0; step++ {
			now := g.now + scale(10*ms, random.ExpFloat64())
			if len(open) == 0 || step < 2000 && random.IntN(5) < 3 {
				r, _ := g.enter(string(rune('a'+random.IntN(3))), now)
				open = append(open, r)
			} else {
				r := open[0]
				open = open[1:]
				if now-r.arrived > time.Second {
					leave(r)
				}
				if !g.Leave(r, now) {
					g.Done(r, Ending(random.IntN(3)), now)
				}
			}
			dispatch(now)
		}
		for entry := range g.routes.All() {
			if s := entry.State; s.running != 0 || s.starts != 0 || s.waiting != 0 || s.line.running != 0 || s.line.queue.size != 0 {
				t.Fatalf("seed %d: a route is left as %+v", seed, s)
			}
		}
		if g.Running() != 0 || g.waiting != 0 {
			t.Fatalf("seed %d: the gate is left with %+v", seed, g.State())
		}
	}
}
