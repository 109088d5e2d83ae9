package gate

import (
	"math/rand/v2"
	"testing"
	"time"
)

// steady sends so many routes, from "a" on, 500 requests a second for a minute, and has room for all that are admitted.
// They take that latency, give or take a fifth.
func (g *Gate) steady(routes int, latency time.Duration) {
	random := rand.New(rand.NewPCG(1, 2))
	ending := map[time.Duration][]*Request{}
	runIf := func(r *Request, admitted bool) {
		if admitted {
			end := (g.now + scale(latency, 0.8+0.4*random.Float64())).Round(ms)
			ending[end] = append(ending[end], r)
		}
	}
	for now, end := g.now, g.now+time.Minute; now < end; now += ms {
		for _, r := range ending[now] {
			g.Done(r, Served, now)
		}
		if random.IntN(2) == 0 {
			runIf(g.enter(string(rune('a'+random.IntN(routes))), now))
		}
		for r, admitted := g.Next(now); r != nil; r, admitted = g.Next(now) {
			runIf(r, admitted)
		}
	}
}

func TestALimitGoesWhenTheWorkHasRoomAgain(t *testing.T) {
	for _, observe := range []bool{false, true} {
		for latency, limit := range map[time.Duration]float64{5 * ms: 1, 100 * ms: 1, 500 * ms: 1, time.Second: 50} {
			g, s := shedding(limit)
			g.settings.Observe, s.usual, s.recent = observe, 100*ms, 100*ms
			if g.steady(1, latency); s.line != g.free {
				t.Errorf("observe=%v: a minute after the work went from 100 ms to %v: %+v", observe, latency, g.stateOf(s))
			}
		}
	}
}

func TestLimitsGoWhenSeveralRoutesHaveBecomeSlowerWithRoom(t *testing.T) {
	for _, latency := range []time.Duration{350 * ms, 400 * ms, 600 * ms} {
		g := New(Settings{}, nil)
		var routes []*routeState
		for _, name := range []string{"a", "b", "c", "d", "e"} {
			routes = append(routes, g.warm(name))
		}
		g.admittedShare = 1
		for _, s := range routes {
			s.usual, s.recent = 100*ms, 100*ms
			g.move(s, g.newLine(Shedding))
			s.line.limit, s.line.highest = 10, 10
		}
		if g.steady(len(routes), latency); g.Position() != Open {
			t.Errorf("a minute after the work went from 100 ms to %v: %+v", latency, g.State())
		}
	}
}

func TestWaitHoldsForARequestThatChangesLines(t *testing.T) {
	g := New(Settings{Max: 1, Wait: time.Second}, nil)
	a := g.warm("a")
	g.hold(g.warm("b"), true)
	g.fill(1, g.now)
	old, _ := g.enter("a", g.now)
	g.enter("b", g.now+900*ms)
	g.hold(a, true)
	if wait := g.Due() - old.arrived; wait != time.Second {
		t.Errorf("it may wait for %v", wait)
	}
}

// Callers who all go away at once, as at the end of a load test, have not given up on a queue.
func TestOnlyCallersWhoWaitedUnusuallyLongLeaveALimitBehind(t *testing.T) {
	for after, want := range map[time.Duration]Position{25 * ms: Open, time.Second: Shedding} {
		g := New(Settings{}, nil)
		g.warm("a")
		for _, r := range g.fill(100, g.now) {
			leave(r)
			g.Done(r, Served, r.started+after)
		}
		if got := g.Position(); got != want {
			t.Errorf("when they leave after %v, it is %v", after, got)
		}
	}
}
