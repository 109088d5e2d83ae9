package gate

import (
	"slices"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

const (
	// patientWait is how long a request waits for a place under Max. Few callers wait longer.
	patientWait = 10 * time.Second
	// probeEvery is how often one request may pass a limit under which nothing moves.
	probeEvery = time.Second
)

// line is a limit, the routes that it is for, and their requests that wait.
// Each route is in one line. Those that have no limit are in the free line, where only Max can make them wait.
type line struct {
	position Position
	routes   []*routeState // not kept for the free line
	limit    float64
	running  int
	queue    queue

	since, lastWaited time.Duration
	lastMoved         time.Duration // when a request last began or ended
	lastWorked        time.Duration // when one last ended that was no cache hit
	hits              int           // since then

	latency       time.Duration // of the last few, while it is limiting
	lostShare     float64       // of the last few, while it is limiting
	highest       float64       // limit, while it is shedding
	admittedShare float64       // of its latest requests, while it is shedding
}

func (g *Gate) newLine(position Position) *line {
	l := &line{position: position, admittedShare: g.admittedShare}
	l.since, l.lastWaited, l.lastMoved, l.lastWorked = g.now, g.now, g.now, g.now
	g.lines = append(g.lines, l)
	return l
}

func (l *line) places() int { return max(1, int(min(l.limit+0.5, unlimited))) }

// isSteered reports whether a line's limit follows its routes' latency, which it does once they shed.
func (g *Gate) isSteered(l *line) bool { return l != g.free && l != g.held }

// noteWork takes the end of a request that was no cache hit.
func (l *line) noteWork(now time.Duration) { l.lastWorked, l.hits = now, 0 }

// move puts a route in another line. Its waiting requests follow when the old line's queue is sent on.
func (g *Gate) move(s *routeState, to *line) {
	from := s.line
	from.routes = slices.DeleteFunc(from.routes, func(other *routeState) bool { return other == s })
	from.running -= s.running
	if to != g.free {
		to.routes = append(to.routes, s)
	}
	to.running += s.running
	s.line, s.movedAt, s.peak = to, g.now, s.latency(g.now)
	s.evidence, s.misses = evidence{climb: climb{began: g.now}}, 0
	if g.onChange != nil {
		g.onChange(g.stateOf(s))
	}
}

// release takes one route's limit away.
func (g *Gate) release(s *routeState) {
	from := s.line
	g.move(s, g.free)
	if s.waiting > 0 {
		from.queue.sendOn()
	}
	g.dropEmptyLines()
}

// roomAt is when a line may run one more request, if none ends first. It may be in the past, or Never.
// If nothing moves, its places may be held by requests that never end, and a probe finds out.
func (g *Gate) roomAt(l *line) time.Duration {
	switch {
	case g.running.size >= g.settings.Max:
		return core.Never
	case !g.isFull(l):
		return 0
	}
	return max(l.lastMoved+max(probeEvery, g.target(l.routes[0]), l.latency), g.lastProbe+probeEvery)
}

func (g *Gate) isFull(l *line) bool {
	return l != g.free && l.running >= l.places() && g.running.size >= g.settings.Min
}

// deadline is when a waiting request has waited as long as it may.
// One that is held waits for as long as its caller does, as it would have in the handler.
func (g *Gate) deadline(r *Request) time.Duration {
	switch {
	case g.settings.Wait > 0:
		return core.Later(r.arrived, g.settings.Wait)
	case r.route.line == g.held && g.settings.Max == unlimited:
		return core.Never
	case g.isSteered(r.route.line):
		return core.Later(r.arrived, g.target(r.route)/2)
	}
	return core.Later(r.arrived, patientWait)
}

// servesNewestFirst reports whether the oldest waiters are likely to be given up before they would be served.
func (g *Gate) servesNewestFirst(l *line) bool {
	if l == g.free {
		oldest := l.queue.oldest()
		return g.now-oldest.arrived > oldest.route.usual/2
	}
	return l != g.held
}

// Relax lifts each limit under which nothing has had to wait for a while. A slow route is given longer.
// It also lifts one under which every request has looked like a cache hit for that long. Then the work has become
// far quicker, and no request would ever move the limit again.
//
// Enter calls it now and then. A driver calls it before it reads the state, since no request may have arrived lately.
func (g *Gate) Relax(now time.Duration) {
	g.advance(now)
	if g.now-g.free.lastWaited > calmTime && g.free.queue.size == 0 {
		g.setAtMax(Open)
	}
	for _, l := range g.lines[1:] {
		if len(l.routes) == 0 {
			continue
		}
		calmSince := g.now - max(calmTime, few/2*l.routes[0].recent)
		isUnused := l.queue.size == 0 && (!g.isFull(l) || g.settings.Observe)
		if isUnused && l.lastWaited < calmSince || l.hits >= enough && l.lastWorked < calmSince {
			g.lift(l)
		}
	}
	g.dropEmptyLines()
}

func (g *Gate) lift(l *line) {
	for len(l.routes) > 0 {
		g.move(l.routes[0], g.free)
	}
	l.queue.sendOn()
}

func (g *Gate) dropEmptyLines() {
	if len(g.lines) == 1 {
		return
	}
	g.lines = slices.DeleteFunc(g.lines, func(l *line) bool { return l != g.free && len(l.routes) == 0 })
	if !slices.Contains(g.lines, g.held) {
		g.held = nil
	}
	if !slices.Contains(g.lines, g.rare) {
		g.rare = nil
	}
}

// setAtMax says what Max is doing to the routes that have no other limit.
func (g *Gate) setAtMax(position Position) {
	if g.free.position != position {
		g.free.position, g.free.since = position, g.now
	}
}
