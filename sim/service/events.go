package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// event is something that is to happen at a time. Most of a run's time goes to sorting events, so one is
// packed into 16 bytes with no pointer: four fit in a cache line, and the garbage collector skips them.
type event struct {
	at     time.Duration
	what   uint32 // the kind in the low kindBits, and the subject above them
	detail uint32
}

type eventKind uint32

// The comment on each kind says what its subject is the number of, and then its detail.
const (
	// These are the model's, and happen in any run.
	clientArrives  eventKind = iota // client
	userReady                       // client, instance
	workDone                        // job
	rejectionsDone                  // server, replica
	queueExpires                    // server, replica
	gateDue                         // server, replica
	connectionFree                  // edge, instance
	probeDue                        // server, replica
	probeExpires                    // server, replica
	autoscalerDue                   // server
	replicaStarts                   // server, replica
	faultChanges                    // server
	stepEnds

	// These are the engine's, and stand in for the network and the retry loop.
	requestArrives // edge, whose requests travel in order
	replyArrives   // call, generation
	timersDue      // edge
	attemptDue     // call
	attemptExpires // call, generation
	hedgeDue       // call, generation
	entryArrives   // edge, whose entries travel to the store in order
	balanceArrives // edge, whose balances travel back in order
	memberDue      // edge, instance
	storeWaitEnds  // call, generation

	eventKinds
)

const kindBits = 6

// These fail to compile if the kinds, or the numbers of jobs and calls, outgrow their bits.
const (
	_ uint = 1<<kindBits - uint(eventKinds)
	_ uint = 1<<(32-kindBits) - 2*maxCallRecords
)

func newEvent(at time.Duration, kind eventKind, subject int32, detail uint32) event {
	return event{at, uint32(subject)<<kindBits | uint32(kind), detail}
}

func newAttemptEvent(at time.Duration, kind eventKind, a attemptID) event {
	return newEvent(at, kind, a.call, a.generation)
}

func (e event) kind() eventKind    { return eventKind(e.what & (1<<kindBits - 1)) }
func (e event) subject() int32     { return int32(e.what >> kindBits) }
func (e event) attempt() attemptID { return attemptID{e.subject(), e.detail} }

// eventQueue is a heap of events, earliest first, in which node i has the four children 4i+1 to 4i+4.
// container/heap would allocate for each event.
type eventQueue struct {
	// heap is padded with noEvent, so that a parent always has four children to compare.
	heap []event
	size int
}

var noEvent = event{at: core.Never}

// nextTime is the time of the first event, or Never. It must not be called before the first push.
func (q *eventQueue) nextTime() time.Duration { return q.heap[0].at }

// push adds the event as a leaf, and moves it up past the parents that are later.
func (q *eventQueue) push(e event) {
	if q.size+4 >= len(q.heap) {
		q.heap = append(q.heap, noEvent, noEvent, noEvent, noEvent)
	}
	heap, i := q.heap, uint(q.size)
	q.size++
	for ; i > 0 && heap[(i-1)/4].at > e.at; i = (i - 1) / 4 {
		heap[i] = heap[(i-1)/4]
	}
	heap[i] = e
}

// pop removes the first event. The hole that it leaves sinks, by way of the earliest
// child at each level, until the heap's last event fits in it.
func (q *eventQueue) pop() event {
	q.size--
	heap, size := q.heap, q.size
	first, last := heap[0], heap[size]
	hole := &heap[0]
	for firstChild := 1; firstChild < size; {
		children := (*[4]event)(heap[firstChild : firstChild+4])
		leftAt := min(children[0].at, children[1].at)
		rightAt := min(children[2].at, children[3].at)
		if min(leftAt, rightAt) >= last.at {
			break
		}
		// The earliest child is found by arithmetic, because a processor cannot predict these comparisons.
		left := oneIf(children[1].at < children[0].at)
		right := 2 + oneIf(children[3].at < children[2].at)
		earliest := (left + (right-left)*oneIf(rightAt < leftAt)) & 3
		*hole = children[earliest]
		hole = &children[earliest]
		firstChild = 4*(firstChild+earliest) + 1
	}
	*hole = last
	heap[size] = noEvent
	return first
}

// oneIf turns a condition into 1 or 0, which the compiler does without a branch.
func oneIf(condition bool) int {
	if condition {
		return 1
	}
	return 0
}
