package gate

import (
	"cmp"
	"time"
)

const (
	// A limit aims for targetFactor times the usual latency. A queue that long keeps every worker busy.
	// It aims for no more than the callers' patience divided by the same, so that few of them leave.
	targetFactor = 3
	// gain is how far one request moves the limit. It evens out chance, and still settles in a few latencies.
	gain = 0.5
	// A route that needs under leastOwn places is too rare to steer a limit of its own.
	leastOwn = few / 2
	// A limit that has been cut to a futileCut of its highest, with no effect on latency, does not help.
	futileCut = 0.25
)

// shed ends the hold. Each route that is still in trouble gets the places that its goodput needs at its target
// latency, by Little's law. It gets them in a line of its own, or in the one that the rare routes share.
func (g *Gate) shed() {
	held := g.held
	if g.sheddingLines() == 0 {
		g.admittedShare = 1
	}
	held.admittedShare = g.admittedShare
	for len(held.routes) > 0 {
		s := held.routes[0]
		latency := s.latency(g.now)
		isQueued := s.hasEvidence || isAlike(latency, held.latency)
		if !s.lastWasLost && (!isQueued || !s.isLate(latency)) {
			g.move(s, g.free)
			continue
		}
		needs := s.goodput.within(g.target(s), g.now)
		l := g.rare
		if needs >= leastOwn || l == nil {
			l = g.newLine(Shedding)
		}
		if needs < leastOwn {
			g.rare = l
		}
		l.limit = max(1, l.limit+needs)
		l.highest, l.lastWaited = max(l.highest, l.limit), g.now
		g.move(s, l)
	}
	held.queue.sendOn()
	g.dropEmptyLines()
}

// target is the latency that a route's limit aims for.
//
// Routes on one pool wait alike, so the one with the lowest target would be squeezed out. To keep its share, a route's
// target rises as it is admitted less often than the others. But between priorities, squeezing is what is wanted.
func (g *Gate) target(s *routeState) time.Duration {
	target := float64(targetFactor * s.usual)
	most := max(target, float64(patientWait/targetFactor))
	if s.patience > 0 {
		most = float64(s.patience / targetFactor)
		if s.isProven {
			most *= 2 // Its work may really take that long.
		}
	}
	switch {
	case target == 0 || s.priority > g.lowestPriority:
		target = most
	case s.priority >= g.highestPriority && g.sheddingLines() > 1: // Alone, it would be behind itself by chance.
		behind := max(1, g.admittedShare/cmp.Or(growth*s.line.admittedShare, 1)) // A smaller gap is chance.
		target *= behind * behind
	}
	return max(1, time.Duration(min(target, most)))
}

func (g *Gate) sheddingLines() int {
	if g.held != nil {
		return len(g.lines) - 2
	}
	return len(g.lines) - 1
}

// noteShare takes 1 for a request that is admitted, and 0 for one that is refused.
func (g *Gate) noteShare(l *line, admitted float64) {
	if g.isSteered(l) {
		l.admittedShare += (admitted - l.admittedShare) / (2 * enough)
		g.admittedShare += (admitted - g.admittedShare) / (few * few)
	}
}

// steer moves a shedding route's limit for one of its requests: up if that beat the target, and down if not.
func (g *Gate) steer(r *Request, latency time.Duration) {
	s, l, target := r.route, r.route.line, g.target(r.route)
	step := max(gain*(1-float64(latency)/float64(target)), -1)
	isInUse := l.queue.size > 0 || float64(l.running+1) >= l.limit/2
	if step < 0 || isInUse {
		// Below one place the limit only counts, in ever smaller steps, how long it has been too high.
		l.limit = max(l.limit+step*min(1, l.limit), futileCut/2)
	}
	if r.isLost() {
		return
	}
	switch {
	case latency < target:
		s.misses = 0
		if r.isProbe {
			l.limit = max(l.limit, float64(l.running+1)) // Those that hold the places are in nobody's way.
		}
	case s.misses == 0:
		s.misses, s.firstMiss = 1, g.now
	case r.started >= s.firstMiss: // Those that ran together may have met one stall, which is over.
		s.misses++
	}
	l.highest = max(l.highest, l.limit)
	if s.misses >= few && g.isCutDeep(l) {
		g.undoCut(s)
	}
}

// isCutDeep reports whether a line has been cut far enough to lower its latency.
// The others must have been too: on a pool that they share, they would only have taken its places.
func (g *Gate) isCutDeep(l *line) bool {
	if l.limit > futileCut*l.highest {
		return false
	}
	var limits, highest float64
	for _, other := range g.lines[1:] {
		limits, highest = limits+other.limit, highest+other.highest
	}
	return limits <= 2*futileCut*highest
}

// undoCut accepts that a route's work has become slower. If that leaves no room for a queue, it lifts the limit.
func (g *Gate) undoCut(s *routeState) {
	l := s.line
	s.usual, s.usualMean, s.isProven = max(s.usual, s.recent), s.recent, true
	s.misses, l.limit = 0, l.highest
	if s.patience > 0 && s.recent > s.patience/2 {
		g.release(s)
	}
}
