package gate

import "time"

const (
	// give is how far each request that ends raises a limit that holds. So a mild overload is hardly held,
	// and a limit that was set on work that is only getting slower keeps up with it.
	give = 0.1
	// manyLost is three of the last few: more than the odd caller who changes their mind.
	manyLost = 0.3
)

// hold moves a route's queue out of the handler, where it cannot be taken back, to the gate. All routes that are held
// wait in one line, oldest first, since that is the order in which a pool that they share would have served them.
func (g *Gate) hold(s *routeState, hasEvidence bool) {
	s.hasEvidence = hasEvidence
	if g.held == nil {
		g.held = g.newLine(Limiting)
	}
	g.held.limit = max(few, g.held.limit+float64(s.running))
	g.held.lastWaited = g.now
	g.move(s, g.held)
	if s.waiting > 0 {
		g.free.queue.sendOn()
	}
}

// noteHeld takes a request of a held route that was served. One line suits only routes that are in one queue, so
// a route that is not delayed like the rest is let go. One that was only taken along goes at the first sign of that,
// and one with evidence of its own once it is far quicker on average.
func (g *Gate) noteHeld(s *routeState, latency time.Duration) {
	l := g.held
	if l.running+1 >= l.places() {
		l.limit += give
	}
	l.latency = average(l.latency, latency)
	isQuicker := len(l.routes) > 1 && lateFactor*s.recent < l.latency
	if !isAlike(latency, l.latency) && (!s.hasEvidence || isQuicker) {
		l.limit = max(few, l.limit-float64(s.running))
		g.release(s)
	}
}

// noteFate takes the age at which a request was lost or served. When many held ones are lost, this is no burst.
func (g *Gate) noteFate(s *routeState, isLost bool, age time.Duration) {
	s.noteFate(isLost, age)
	if s.line != g.held {
		return
	}
	g.held.lostShare -= g.held.lostShare / few
	if isLost {
		g.held.lostShare += 1.0 / few
	}
	if g.held.lostShare > manyLost {
		g.shed()
	}
}
