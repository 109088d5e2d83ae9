package gate

import (
	"math"
	"testing"
	"time"
)

func TestAHoldKeepsTheOrderAndRefusesNothing(t *testing.T) {
	g := New(Settings{}, nil)
	a, b := g.warm("a"), g.warm("b")
	running := g.fill(20, g.now)
	g.hold(a, true)
	g.hold(b, true)
	var waiting []*Request
	for _, name := range []string{"a", "b", "b", "a"} {
		r, admitted := g.enter(name, g.now+ms)
		if admitted {
			t.Fatalf("%d are running", g.Running())
		}
		waiting = append(waiting, r)
	}
	for i, want := range waiting {
		g.Done(running[i], Served, g.now+time.Second)
		if got, admitted := g.Next(g.now); got != want || !admitted {
			t.Errorf("request %d was not admitted in its turn", i)
		}
	}
	if want := 20 + 4*give; math.Abs(g.held.limit-want) > 1e-9 {
		t.Errorf("the limit has given way to %v, want %v", g.held.limit, want)
	}
}

func TestARouteThatWasTakenAlongIsLetGoOnceItIsUnlike(t *testing.T) {
	for name, c := range map[string]struct {
		hasEvidence bool
		latency     time.Duration
		want        Position
	}{
		"alike":                         {false, time.Second, Limiting},
		"far quicker":                   {false, 100 * ms, Open},
		"far slower":                    {false, 5 * time.Second, Open},
		"unlike, but with its evidence": {true, 100 * ms, Limiting},
	} {
		g := New(Settings{}, nil)
		g.hold(g.warm("a"), c.hasEvidence)
		g.held.latency = time.Second
		if g.serve(c.latency); g.Position() != c.want {
			t.Errorf("%s: it is %v", name, g.Position())
		}
	}
}

// If its callers never leave, a quick pool would otherwise wait behind a slow one for good.
func TestARouteWithEvidenceLeavesAHoldOfFarSlowerRoutes(t *testing.T) {
	for name, c := range map[string]struct {
		recent time.Duration
		stays  bool
	}{
		"quick on average": {100 * ms, false},
		"quick only once":  {time.Second, true},
	} {
		g := New(Settings{}, nil)
		a, b := g.warm("a"), g.warm("b")
		g.hold(a, true)
		g.hold(b, true)
		a.recent, g.held.latency = c.recent, time.Second
		g.serve(100 * ms)
		if stays := a.line == b.line; stays != c.stays {
			t.Errorf("%s: it stays: %v", name, stays)
		}
	}
}

func TestSheddingBeginsWhenCallersLeaveOrAWaitRunsOut(t *testing.T) {
	for name, c := range map[string]struct {
		settings Settings
		leave    int
		wait     time.Duration
		want     Position
	}{
		"the odd caller leaves":     {Settings{}, 2, time.Second, Limiting},
		"many leave":                {Settings{}, 3, time.Second, Shedding},
		"all are content to wait":   {Settings{}, 0, time.Minute, Limiting},
		"the queue is full":         {Settings{Queue: 29}, 0, time.Second, Shedding},
		"the set wait runs out":     {Settings{Wait: time.Second}, 0, time.Second, Shedding},
		"a long wait under max":     {Settings{Max: 100}, 0, patientWait - 1, Limiting},
		"too long a wait under max": {Settings{Max: 100}, 0, patientWait, Shedding},
	} {
		g, _ := held(c.settings, 20)
		waiting := g.fill(30, g.now)
		now := g.now + c.wait
		for _, r := range waiting[:c.leave] {
			g.Leave(r, now)
		}
		g.lines[1].lastMoved = now // The handler is at work.
		g.Next(now)
		if got := g.Position(); got != c.want {
			t.Errorf("%s: it is %v", name, got)
		}
	}
}

// Those that run may have called the same server, and be waiting for those that are held.
func TestAHoldUnderWhichNothingMovesIsLifted(t *testing.T) {
	g, _ := held(Settings{}, 20)
	g.fill(30, g.now)
	if r, _ := g.Next(g.now + probeEvery - 1); r != nil {
		t.Fatal("a request passed the hold too soon")
	}
	for range 30 {
		if _, admitted := g.Next(g.now + 1); !admitted {
			t.Fatalf("only %d are running", g.Running())
		}
	}
}

func TestSheddingGivesEachRouteWhatItNeeds(t *testing.T) {
	g := New(Settings{}, nil)
	routes := map[string]*routeState{}
	for name, perSecond := range map[string]float64{"busy": 1000, "rare": 50, "also rare": 50, "well": 1000} {
		s := g.warm(name)
		s.goodput, s.lastWasLost = rate{later: perSecond}, name != "well"
		routes[name] = s
	}
	for _, s := range routes {
		s.goodput.earlierSince = g.now - time.Second
		g.hold(s, true)
	}
	g.shed()
	for name, want := range map[string]int{"busy": 30, "rare": 3, "also rare": 3, "well": 0} {
		if got := g.stateOf(routes[name]).Limit; got != want {
			t.Errorf("%s has a limit of %d, want %d", name, got, want)
		}
	}
	if routes["rare"].line != routes["also rare"].line {
		t.Error("the rare routes do not share their limit")
	}
}

func TestSheddingServesTheNewestAndRefusesSoon(t *testing.T) {
	g, _ := shedding(1)
	running, _ := g.enter("a", g.now)
	old, _ := g.enter("a", g.now)
	newest, _ := g.enter("a", g.now+ms)
	g.Done(running, Detached, g.now)
	if r, admitted := g.Next(g.now); r != newest || !admitted {
		t.Error("the newest was not admitted")
	}
	if due := g.Due() - old.arrived; due != 15*ms {
		t.Errorf("it may wait for %v, want half of the target", due)
	}
	if r, admitted := g.Next(g.Due()); r != old || admitted || g.RetryAfter(r) != 0 {
		t.Error("the oldest was not refused, with leave to retry at once")
	}
	if g.advance(g.now + time.Second); g.RetryAfter(old) != time.Second {
		t.Errorf("once shedding has lasted, Retry-After is %v", g.RetryAfter(old))
	}
}

func TestTheTarget(t *testing.T) {
	for name, c := range map[string]struct {
		change func(*Gate, *routeState)
		want   time.Duration
	}{
		"three times the usual":      {func(*Gate, *routeState) {}, 30 * ms},
		"a third of the patience":    {func(_ *Gate, s *routeState) { s.patience = 60 * ms }, 20 * ms},
		"more if the work is proven": {func(_ *Gate, s *routeState) { s.patience, s.isProven = 36*ms, true }, 24 * ms},
		"more if it is behind": {func(g *Gate, s *routeState) {
			g.newLine(Shedding)
			s.line.admittedShare = 0.5 / growth
		}, 120 * ms},
		"no more if it is alone": {func(_ *Gate, s *routeState) { s.line.admittedShare = 0.5 }, 30 * ms},
		"all it can have for a higher priority": {func(_ *Gate, s *routeState) {
			s.priority, s.patience = 1, 3*time.Second
		}, time.Second},
		"no more for a lower one": {func(g *Gate, s *routeState) {
			g.newLine(Shedding)
			g.highestPriority, s.line.admittedShare = 1, 0.5
		}, 30 * ms},
	} {
		g, s := shedding(10)
		g.lowestPriority, g.highestPriority = 0, 0
		c.change(g, s)
		if got := g.target(s); got != c.want {
			t.Errorf("it is %s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestEachRequestMovesTheLimit(t *testing.T) {
	for name, c := range map[string]struct {
		limit   float64
		latency time.Duration
		want    float64
	}{
		"on target":            {2, 30 * ms, 2},
		"quicker":              {2, 15 * ms, 2.25},
		"quicker, but unused":  {10, 15 * ms, 10},
		"slower":               {10, 60 * ms, 9.5},
		"slower by any amount": {10, time.Second, 9},
		"a cache hit":          {2, 0, 2},
	} {
		g, s := shedding(c.limit)
		if g.serve(c.latency); s.line.limit != c.want {
			t.Errorf("%s: the limit is %v, want %v", name, s.line.limit, c.want)
		}
	}
}

func TestACutThatDoesNotHelpIsUndone(t *testing.T) {
	const slower = 100 * ms
	for name, c := range map[string]struct {
		patience, othersLimit float64
		wantLimit             int
		wantUndone            bool
	}{
		"slower work":                    {0, 0, 20, true},
		"with no room left for a queue":  {1.5, 0, 0, true},
		"while others keep their places": {0, 100, 1, false},
	} {
		g, s := shedding(20)
		s.patience = scale(slower, c.patience)
		if c.othersLimit > 0 {
			b := g.warm("b")
			other := g.newLine(Shedding)
			other.limit, other.highest = c.othersLimit, c.othersLimit
			g.move(b, other)
		}
		for i := 0; i < 30 && !s.isProven; i++ {
			g.serve(slower)
		}
		isUndone := s.usual > slower*8/10
		if limit := g.stateOf(s).Limit; isUndone != c.wantUndone || limit != c.wantLimit {
			t.Errorf("%s: the usual latency is %v, and the limit %d", name, s.usual, limit)
		}
	}
}

func TestOneStallDoesNotUndoACut(t *testing.T) {
	g, s := shedding(40)
	for _, r := range g.fill(40, g.now) {
		g.Done(r, Served, r.started+time.Second)
	}
	if s.isProven || s.usual != 10*ms {
		t.Errorf("the usual latency is %v", s.usual)
	}
}

func TestAProbeFreesThePlacesOfRequestsThatHang(t *testing.T) {
	g, s := shedding(20)
	g.fill(20, g.now)
	s.line.limit = 1
	if _, admitted := g.enter("a", g.now+probeEvery-2*ms); admitted {
		t.Fatal("a request passed the limit too soon")
	}
	probe, admitted := g.Next(g.now + 2*ms)
	if !admitted {
		t.Fatal("there was no probe")
	}
	g.Done(probe, Served, g.now+10*ms)
	if _, admitted := g.enter("a", g.now); !admitted {
		t.Errorf("after a good probe the limit is %v", s.line.limit)
	}
}

func TestALimitGoesAfterCalm(t *testing.T) {
	for calm, want := range map[time.Duration]Position{calmTime - time.Second: Shedding, calmTime + time.Second: Open} {
		g, _ := shedding(10)
		if g.enter("a", g.now+calm); g.Position() != want {
			t.Errorf("after %v it is %v", calm, g.Position())
		}
	}
}

func TestSettingsBoundTheLimit(t *testing.T) {
	for _, c := range []struct {
		settings Settings
		want     int
	}{{Settings{}, few}, {Settings{Min: 20}, 20}, {Settings{Max: 3}, 3}, {Settings{Max: 3, Observe: true}, 30}} {
		g, _ := held(c.settings, 0)
		if g.fill(30, g.now); g.Running() != c.want {
			t.Errorf("under %+v, %d run", c.settings, g.Running())
		}
	}
}

func TestWhy(t *testing.T) {
	for want, change := range map[string]func(*Gate, *routeState){
		"limiting a to 14: its latency went from 10 ms to 900 ms": func(*Gate, *routeState) {},
		"would limit a to 14: its latency went from 10 ms to 900 ms, and callers leave after 1 s": func(g *Gate, s *routeState) {
			g.settings.Observe, s.patience = true, time.Second
		},
		"limiting a to 14, which 2 routes share: its latency reached 900 ms, and it fails after 1.5 s": func(g *Gate, s *routeState) {
			g.move(g.warm("b"), s.line)
			s.usual, s.patience, s.failsSlowly = 0, 1500*ms, true
		},
		"limiting a to 5: the gate is at max=5": func(g *Gate, s *routeState) {
			g.settings.Max = 5
			g.move(s, g.free)
			g.fill(6, g.now)
		},
	} {
		g, s := shedding(14)
		s.peak = 900 * ms
		change(g, s)
		if got := g.stateOf(s).Why; got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
