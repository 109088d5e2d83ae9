package gate

import (
	"cmp"
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Gate decides which requests a server runs, which wait, and which it refuses. T is
// whatever the driver needs to find a waiting request again. It needs the driver's lock:
//
//	pass, ok := gate.Enter(now)
//	if !ok {
//		gate.Wait(waiter, rank, now)
//	}
//	// The handler runs with a pass, and then:
//	gate.Done(pass, ending, now)
//
// After Wait, Done and Detach, and at the time given by Due, the driver asks Next until it returns nil.
type Gate[T any] struct {
	settings Settings
	running  running
	control  control
	queue    queue[T]
	backlog  backlog
	// lasting is set by a backlog too long for a burst, or by a refusal.
	// It holds until no request has had to wait for a while.
	lasting    bool
	lastWaited time.Duration
	refused    uint64
}

// Pass is a running request's place. It goes back once, to Done or to Detach.
type Pass struct {
	Started time.Duration
	number  uint64
}

// Ending is how a request that ran ended.
type Ending uint8

// The endings.
const (
	Served    Ending = iota
	Failed           // the handler answered with a failure of its own
	Abandoned        // its caller had left
)

// The waits that the gate chooses itself. Each is the longest of its parts.
const (
	// While the queue may be chance, or a stall that will pass.
	patientWait      = 5 * time.Second
	patientLatencies = 4
	// Once it is overload.
	briefWait      = 10 * time.Millisecond
	briefLatencies = 0.5
	briefTurns     = 5 // the time in which so many requests are served
	// Waits are patient again once none has been needed for this many brief ones.
	calmWaits = 10
)

// New takes settings that are valid.
func New[T any](s Settings) *Gate[T] {
	s.Max, s.Queue = cmp.Or(s.Max, math.MaxInt), cmp.Or(s.Queue, defaultQueue)
	if s.Queue == NoQueue {
		s.Queue = 0
	}
	return &Gate[T]{settings: s, control: control{least: s.Min, most: s.Max, limit: s.Max}}
}

// Enter admits a request that has just arrived, if there is room and none is waiting.
func (g *Gate[T]) Enter(now time.Duration) (Pass, bool) {
	now = g.advance(now)
	g.control.arrive(g.running.count(), now)
	if g.queue.size > 0 || !g.hasRoom(now) {
		return Pass{}, false
	}
	g.backlog.standing = false
	if calm := now - g.lastWaited; g.lasting || g.control.overloaded {
		g.lasting = g.lasting && calm/calmWaits < g.briefWait()
		// Too few requests may be coming to end a round.
		g.control.overloaded = g.control.overloaded && calm < patientWait
	}
	return g.admit(now), true
}

// Wait queues a request that Enter did not admit. Next may refuse it at once.
func (g *Gate[T]) Wait(w *Waiter[T], rank Rank, now time.Duration) {
	now = g.advance(now)
	w.Arrived, w.rank = now, rank
	g.queue.push(w)
	g.control.round.waited++
	g.backlog.add(now)
	g.lasting, g.lastWaited = g.lasting || g.backlog.outlastsBurst(now), now
	g.control.overloaded = g.control.overloaded || g.backlog.showsOverload(&g.control, now)
}

// Next takes a request from the queue, to run with the pass or to be refused. It returns nil if all must stay.
func (g *Gate[T]) Next(now time.Duration) (w *Waiter[T], pass Pass, admitted bool) {
	if g.queue.size == 0 {
		return nil, Pass{}, false
	}
	now = g.advance(now)
	oldest := g.queue.oldest()
	switch waited := now - oldest.Arrived; {
	case waited >= g.longestWait():
		w = oldest
	case g.hasRoom(now):
		// The oldest in a standing queue are the likeliest to be given up before they are served.
		w = g.queue.best(g.control.overloaded || waited > g.standingWait())
		g.queue.remove(w)
		g.backlog.admitted++
		return w, g.admit(now), true
	case g.queue.size > g.settings.Queue:
		w = g.queue.worst()
	default:
		return nil, Pass{}, false
	}
	g.queue.remove(w)
	g.refused++
	g.lasting = true
	return w, Pass{}, false
}

// Due is when Next may have something to say though nothing else has happened, or Never.
func (g *Gate[T]) Due() time.Duration {
	if g.queue.size == 0 {
		return core.Never
	}
	return min(core.Later(g.queue.oldest().Arrived, g.longestWait()), g.probeDue())
}

// Leave takes out a request whose caller has left. It reports false if Next has already returned it.
func (g *Gate[T]) Leave(w *Waiter[T]) bool {
	queued := w.queued
	if queued {
		g.queue.remove(w)
	}
	return queued
}

// Done frees a request's place, and learns from it.
func (g *Gate[T]) Done(p Pass, e Ending, now time.Duration) {
	now = g.advance(now)
	counted := g.running.remove(p)
	g.running.overtake(p, g.control.lapseTime())
	g.control.finish(p, e, !counted, g.running.count(), now)
}

// Detach frees the place of a request whose length says nothing about load, such as a stream.
func (g *Gate[T]) Detach(p Pass, now time.Duration) {
	g.advance(now)
	g.running.remove(p)
	g.control.evidence.forget(p)
}

// advance returns a time that never steps back, so that a driver may read its clock before it takes its lock.
func (g *Gate[T]) advance(now time.Duration) time.Duration {
	g.control.advance(g.running.count(), now)
	return g.control.clock
}

func (g *Gate[T]) admit(now time.Duration) Pass {
	g.running.add(now)
	return Pass{now, g.control.evidence.admit(now)}
}

func (g *Gate[T]) hasRoom(now time.Duration) bool {
	return g.running.total < g.settings.Max && (g.running.count() < g.control.limit || now >= g.probeDue())
}

// probeDue is when one request may pass the limit because nothing has moved. It finds out
// whether the handler is stalled, or its places are held by requests that will never end.
func (g *Gate[T]) probeDue() time.Duration {
	if g.running.total >= g.settings.Max {
		return core.Never
	}
	last := g.control.evidence.lastAdmitted
	return core.Later(last, max(g.control.lapseTime()/2, (last-g.control.lastDone)/4))
}

func (g *Gate[T]) longestWait() time.Duration {
	switch {
	case g.settings.Wait > 0:
		return g.settings.Wait
	case g.sheds():
		return g.briefWait()
	}
	return max(patientWait, time.Duration(patientLatencies*max(g.control.latency, g.control.holdUp())))
}

// sheds reports whether waits are brief. To put that off costs little, since the newest are served first meanwhile.
func (g *Gate[T]) sheds() bool { return g.control.overloaded && g.lasting }

// standingWait is the wait past which a queue is said to stand.
func (g *Gate[T]) standingWait() time.Duration {
	return max(briefWait, time.Duration(briefLatencies*g.control.latency))
}

func (g *Gate[T]) briefWait() time.Duration {
	return max(g.standingWait(), time.Duration(briefTurns*g.control.latency/max(1, g.control.knee)))
}
