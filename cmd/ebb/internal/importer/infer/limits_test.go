package infer

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/traces"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
)

// limitPlaces put a limit, which holds each request for about 20ms, wherever real programs have one.
var limitPlaces = []struct {
	name, want string
	calls      int // for each request
	build      func(g gate, work func(*scope)) func(*scope)
}{
	{"in the service's span", "db", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) { s.call("db", g.around(work)) }
	}},
	{"in the span of a service that calls on", "api", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) {
			s.call("api", g.around(func(s *scope) { works(ms, 0.3)(s); s.query("db", work) }))
		}
	}},
	{"ahead of the service's span", "db", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) {
			s.child(traces.Client, "call").run(func(c *scope) {
				c.travel()
				g.around(func(c *scope) { c.serve("db", "handle", work) })(c)
				c.travel()
			})
		}
	}},
	{"in a peer", "db", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) { s.query("db", g.around(work)) }
	}},
	{"in the client's span", "front.db", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) {
			s.child(traces.Client, "call").run(g.around(func(c *scope) { c.answer("db", work) }))
		}
	}},
	{"before the client's span", "front.db", 1, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) {
			g.around(func(s *scope) { s.call("db", work) })(s)
			works(30*ms, 0.5)(s)
		}
	}},
	{"before the spans of a fan-out", "front.db", 4, func(g gate, work func(*scope)) func(*scope) {
		return func(s *scope) {
			s.together(slices.Repeat([]func(*scope){g.around(func(s *scope) { s.call("db", work) })}, 4)...)
		}
	}},
}

func TestLimitsComeBackAndNoneIsInvented(t *testing.T) {
	sweeptest.Quick(t, len(limitPlaces), findsLimitInItsPlace)
}

// findsLimitInItsPlace imports a system with a limit of a random size, and the same system without it.
// The seeds take the places in turn.
func findsLimitInItsPlace(t *testing.T, seed uint64, miss func(string, ...any)) {
	random := rand.New(rand.NewPCG(seed, 2))
	place := limitPlaces[seed%uint64(len(limitPlaces))]
	size, sigma := 1+random.IntN(8), 0.05+0.75*random.Float64()
	if place.calls > 1 {
		size++ // a fan-out through one place is just a loop
	}
	requests := max(600, 250*size/place.calls) // each of many workers changes the waits less
	rate := 0.7 * float64(size) / (21 * ms).Seconds() / float64(place.calls)
	for _, isLimited := range []bool{true, false} {
		t.Run(fmt.Sprintf("%s/%d/sigma=%.2f/%v", place.name, size, sigma, isLimited), func(t *testing.T) {
			room, want := requests*place.calls, map[string]int{}
			if isLimited {
				room, want[place.want] = size, size
			}
			i := importOf(t, record(t, seed, requests, rate, func() func(*scope) {
				rest := place.build(make(gate, room), works(20*ms, sigma))
				return front(func(s *scope) { works(2*ms, 0.3)(s); rest(s) })
			}), Options{})
			i.miss = miss
			if got := i.limits(); !maps.Equal(got, want) {
				miss("%s: the limits are %v, want %v", place.name, got, want)
				return
			}
			// Four standard errors of a mean of 600, at the widest sigma.
			i.near("work", i.service("db").Work.Mean.Seconds(), 0.020, 0.16)
		})
	}
}

func TestWorkersAndAPoolComeBackTogether(t *testing.T) { sweeptest.Quick(t, 1, findsWorkersAndAPool) }

// findsWorkersAndAPool imports a service that has both, with the pool's wait inside the client span and before it.
func findsWorkersAndAPool(t *testing.T, seed uint64, miss func(string, ...any)) {
	query := works(20*ms, 0.3)
	for name, call := range map[string]func(pool gate) func(*scope){
		"in the client's span": func(pool gate) func(*scope) {
			return func(s *scope) {
				s.child(traces.Client, "call").run(pool.around(func(c *scope) { c.answer("db", query) }))
			}
		},
		"before it": func(pool gate) func(*scope) { return pool.around(func(s *scope) { s.call("db", query) }) },
	} {
		i := importOf(t, record(t, seed, 1000, 100, func() func(*scope) {
			workers, call := make(gate, 6), call(make(gate, 3))
			return front(workers.around(func(s *scope) { works(20*ms, 0.3)(s); call(s) }))
		}), Options{})
		if got := i.limits(); !maps.Equal(got, map[string]int{"front": 6, "front.db": 3}) {
			miss("%s: the limits are %v", name, got)
		}
	}
}

func TestWorkersAreForEachReplica(t *testing.T) {
	i := importOf(t, record(t, 1, 900, 200, func() func(*scope) {
		gates := []gate{make(gate, 2), make(gate, 2), make(gate, 2)}
		return front(func(s *scope) {
			s.call("db", func(s *scope) {
				replica := s.random.IntN(len(gates))
				s.Instance = uint32(1 + replica)
				gates[replica].around(works(20*ms, 0.4))(s)
			})
		})
	}), Options{})
	if db := i.service("db"); db.Replicas != 3 || db.Workers != 2 || db.Balance != "random" {
		t.Errorf("got %d replicas of %d workers, %s", db.Replicas, db.Workers, db.Balance)
	}
}

func TestEachCallerMayHaveItsOwnPoolToAPeer(t *testing.T) {
	i := importOf(t, record(t, 1, 900, 200, func() func(*scope) {
		gates := []gate{make(gate, 2), make(gate, 2), make(gate, 2)}
		return front(func(s *scope) {
			replica := s.random.IntN(len(gates))
			s.Instance = uint32(1 + replica)
			s.query("db", gates[replica].around(works(20*ms, 0.4)))
		})
	}), Options{})
	if got := i.limits(); !maps.Equal(got, map[string]int{"front.db": 2}) {
		t.Errorf("the limits are %v", got)
	}
}

func TestASlowSpellIsNoLimit(t *testing.T) {
	i := importOf(t, record(t, 1, 1500, 100, func() func(*scope) {
		return front(func(s *scope) {
			s.call("db", func(s *scope) {
				if into := now() % (3 * time.Second); into < 300*ms {
					time.Sleep(300*ms - into)
				}
				works(10*ms, 0.3)(s)
			})
		})
	}), Options{})
	if got := i.limits(); len(got) > 0 {
		t.Errorf("the limits are %v", got)
	}
}

func TestASampleIsNotSearchedForLimits(t *testing.T) {
	for _, o := range []Options{{Sampled: 0.01}, {Rate: 3000}} {
		i := importOf(t, record(t, 1, 400, 30, func() func(*scope) {
			lock := make(gate, 1)
			return front(func(s *scope) { s.query("db", lock.around(works(20*ms, 0.1))) })
		}), o)
		i.near("rate", i.Scenario.Clients[0].Rate, 3000, 0.2)
		if got := i.limits(); len(got) > 0 {
			t.Errorf("the limits are %v", got)
		}
		if use := i.Scenario.Utilization(); use > 0.2 {
			t.Errorf("the assumed workers are %.2f busy", use)
		}
	}
}

func TestAPoolIsNotAlsoTheWorkersBehindIt(t *testing.T) {
	i := importOf(t, record(t, 1, 300, 15, func() func(*scope) {
		pool := make(gate, 3)
		return front(func(s *scope) {
			s.together(slices.Repeat([]func(*scope){pool.around(func(s *scope) {
				s.child(traces.Client, "call").run(func(c *scope) {
					if c.chance(0.03) { // as on a busy machine
						time.Sleep(5 * ms)
					}
					c.answer("db", works(20*ms, 0.3))
				})
			})}, 6)...)
		})
	}), Options{})
	if got := i.limits(); !maps.Equal(got, map[string]int{"front.db": 3}) {
		t.Errorf("the limits are %v", got)
	}
}
