package gate

import (
	"cmp"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/route"
)

// Gate decides which requests a server runs, which wait, and which it refuses. It needs the driver's lock:
//
//	if !gate.Enter(request, route, now) {
//		gate.Wait(request, isRetry, now)
//	}
//	// The handler runs once the request is admitted, and then:
//	gate.Done(request, ending, now)
//
// After each of these, and at the time given by Due, the driver asks Next until it returns nil.
type Gate struct {
	settings Settings
	onChange func(RouteState)
	now      time.Duration

	routes  route.Table[routeState]
	running list
	counts

	lines      []*line // of which free is the first
	free       *line   // of the routes that have no limit
	held, rare *line   // of those that are limiting, and of the rare ones that shed; either may be nil

	pooled evidence // of all suspect routes
	alarm  alarm

	reviews         uint64
	lastReview      time.Duration
	untilReview     int // arrivals
	suspectsRunning int // at that review

	lowestPriority, highestPriority int // of the limited routes, at that review

	admittedShare float64 // of the latest requests to the routes that shed
	lastProbe     time.Duration
}

type routeState struct {
	entry *route.Entry[routeState]
	measures
	counts
	evidence    evidence
	priority    int  // the lowest that it has seen
	failsSlowly bool // the last request that was lost was a failure, and not a caller who left

	line        *line
	movedAt     time.Duration
	peak        time.Duration // its latency then
	misses      int           // requests in a row that were served, but missed the target
	firstMiss   time.Duration // when the first of those ended
	hasEvidence bool          // it is held on its own evidence, and not for being delayed like another route
}

type counts struct {
	waiting                    int
	admitted, delayed, refused uint64
}

// New takes settings that are valid. onChange, if not nil, is called when a route changes its position.
func New(s Settings, onChange func(RouteState)) *Gate {
	s.Max, s.Queue = cmp.Or(s.Max, unlimited), max(0, cmp.Or(s.Queue, DefaultQueue))
	g := &Gate{settings: s, onChange: onChange}
	g.free = g.newLine(Open)
	g.free.limit = float64(s.Max)
	return g
}

// Enter admits a request that has just arrived, if its route has room and none in its line is waiting.
// Only the request's exported fields may be set.
func (g *Gate) Enter(r *Request, of route.Route, now time.Duration) bool {
	g.advance(now)
	entry := g.routes.Get(of)
	s := &entry.State
	if s.entry == nil {
		s.entry, s.line, s.born, s.movedAt, s.priority = entry, g.free, g.now, g.now, r.Priority
		s.goodput, s.evidence.climb.began = rate{earlierSince: g.now, laterSince: g.now}, g.now
	}
	s.priority = min(s.priority, r.Priority)
	r.route, r.arrived = s, g.now

	g.reviewInTurn()
	if g.isImplicated(s) {
		g.hold(s, false)
	}
	if s.line.queue.size > 0 || g.roomAt(s.line) > g.now {
		if !g.settings.Observe {
			return false
		}
		// With nothing held back, a limit stands for as long as the signs that led to it do.
		if s.line == g.free || s.isLate(s.latency(g.now)) || s.lastWasLost {
			g.noteDelay(s)
		}
	}
	g.admit(r)
	return true
}

// Wait queues a request that Enter did not admit. Next may admit or refuse it at once.
func (g *Gate) Wait(r *Request, isRetry bool, now time.Duration) {
	g.advance(now)
	s := r.route
	r.rank, r.arrived = rankOf(r.Priority, isRetry), g.now
	s.line.queue.push(r)
	s.waiting++
	g.waiting++
	g.noteDelay(s)
}

func (g *Gate) noteDelay(s *routeState) {
	s.delayed++
	s.line.lastWaited = g.now
	if s.line == g.free && g.running.size >= g.settings.Max {
		g.setAtMax(max(g.free.position, Limiting))
	}
}

// Next takes a request from the queues, to run or to be refused. It returns nil if all must stay.
func (g *Gate) Next(now time.Duration) (r *Request, admitted bool) {
	if g.waiting == 0 {
		return nil, false
	}
	g.advance(now)
	var best, worst *Request
	for _, l := range g.lines {
		if l.queue.size == 0 {
			continue
		}
		hasRoom := g.roomAt(l) <= g.now
		if oldest := l.queue.oldest(); g.deadline(oldest) <= g.now && (l != g.free || !hasRoom) {
			return g.refuse(oldest)
		}
		if hasRoom {
			best = better(best, l.queue.best(g.servesNewestFirst(l)))
		}
		if g.waiting > g.settings.Queue {
			worst = worse(worst, l.queue.worst())
		}
	}
	switch {
	case best != nil && best.route.line == g.held && g.isFull(g.held):
		// Nothing moves, perhaps because those that run have called this server, and wait for those that are held.
		g.lift(g.held)
		g.dropEmptyLines()
		return g.Next(g.now)
	case best != nil:
		g.dequeue(best)
		g.admit(best)
		return best, true
	case worst != nil:
		return g.refuse(worst)
	}
	return nil, false
}

// refuse answers for Next. A request that is only held is never refused: the hold ends, and Next looks again.
func (g *Gate) refuse(r *Request) (next *Request, admitted bool) {
	switch r.route.line {
	case g.held:
		g.shed()
		return g.Next(g.now)
	case g.free:
		g.setAtMax(Shedding)
	}
	g.dequeue(r)
	g.noteShare(r.route.line, 0)
	r.route.refused++
	g.refused++
	return r, false
}

// Due is when Next may have something to say though nothing else has happened, or Never.
func (g *Gate) Due() time.Duration {
	due := core.Never
	if g.waiting == 0 {
		return due
	}
	for _, l := range g.lines {
		if l.queue.size > 0 {
			due = min(due, g.roomAt(l), g.deadline(l.queue.oldest()))
		}
	}
	return due
}

// Leave takes out a request whose caller has left while it waited. It reports false if Next has already returned it.
func (g *Gate) Leave(r *Request, now time.Duration) bool {
	if r.queue == nil {
		return false
	}
	g.advance(now)
	g.dequeue(r)
	r.route.failsSlowly = false
	g.noteFate(r.route, true, g.now-r.arrived)
	return true
}

// Done frees the place of a request that was admitted, and learns from it.
func (g *Gate) Done(r *Request, ending Ending, now time.Duration) {
	g.advance(now)
	g.running.remove(r)
	if !r.isAside {
		g.count(r, -1)
	}
	if ending != Detached {
		g.learnFromEnd(r, ending == Failed)
	}
}

// advance keeps a time that never steps back, so that a driver may read its clock before it takes its lock.
func (g *Gate) advance(now time.Duration) { g.now = max(g.now, now) }

func (g *Gate) admit(r *Request) {
	s := r.route
	r.started, r.ordinal, r.isProbe = g.now, s.admitted, g.isFull(s.line)
	if r.isProbe {
		g.lastProbe = g.now
	}
	g.noteShare(s.line, 1)
	g.running.push(r)
	g.count(r, 1)
	g.admitted++
	s.admitted++
}

// count adds a running request to its route's figures, or with a change of -1 takes it out.
func (g *Gate) count(r *Request, change int) {
	s := r.route
	s.running += change
	s.starts += time.Duration(change) * r.started
	s.line.running += change
	s.line.lastMoved = g.now
}

func (g *Gate) dequeue(r *Request) {
	r.queue.remove(r)
	r.route.waiting--
	g.waiting--
}
