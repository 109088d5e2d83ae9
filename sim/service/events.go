package service

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// event is 16 bytes with no pointer, so that the queue is quick to sift and invisible to the collector.
type event struct {
	at     time.Duration
	what   uint32 // the kind in the low bits, and the subject above
	detail uint32
}

type eventKind uint32

// The comment on each kind gives its subject, then its detail.
const (
	// The model's, in any run.
	clientArrives  eventKind = iota // client
	userReady                       // client, instance
	workDone                        // job
	rejectionsDone                  // server, replica
	gateDue                         // server, replica
	connectionFree                  // route, instance
	probeDue                        // server, replica
	probeExpires                    // server, replica
	scalerDue                       // server
	replicaStarts                   // server, replica
	faultChanges                    // server
	stepEnds

	// The engine's, which stand in for the network and the retry loop.
	requestArrives // route, whose requests travel in order
	replyArrives   // ticket
	timersDue      // route
	attemptDue     // call
	attemptExpires // ticket
	hedgeDue       // ticket
	entryArrives   // route, whose entries travel in order
	balanceArrives // route, likewise
	memberDue      // route, instance
	storeWaitEnds  // ticket

	eventKinds
)

const kindBits = 6

// Neither compiles if the kinds, or the numbers of jobs and calls, outgrow their bits.
const (
	_ uint = 1<<kindBits - uint(eventKinds)
	_ uint = 1<<(32-kindBits) - 2*mostCallsHeld
)

func newEvent(at time.Duration, kind eventKind, subject int32, detail uint32) event {
	return event{at, uint32(subject)<<kindBits | uint32(kind), detail}
}

func (e event) kind() eventKind { return eventKind(e.what & (1<<kindBits - 1)) }
func (e event) subject() int32  { return int32(e.what >> kindBits) }
func (e event) ticket() ticket  { return ticket{e.subject(), e.detail} }

// eventQueue is a 4-ary heap of events, earliest first. container/heap would box each one.
type eventQueue struct {
	// heap is padded with noEvent, so that a parent always has four children to compare.
	heap []event
	size int
}

var noEvent = event{at: core.Never}

// next is the time of the first event, or Never. The queue must have held one.
func (q *eventQueue) next() time.Duration { return q.heap[0].at }

func (q *eventQueue) push(e event) {
	if q.size+4 >= len(q.heap) {
		q.heap = append(q.heap, noEvent, noEvent, noEvent, noEvent)
	}
	h, i := q.heap, uint(q.size)
	for q.size++; i > 0 && h[(i-1)/4].at > e.at; i = (i - 1) / 4 {
		h[i] = h[(i-1)/4]
	}
	h[i] = e
}

func (q *eventQueue) pop() event {
	q.size--
	h, n := q.heap, q.size
	first, moved := h[0], h[n]
	hole := &h[0]
	for child := 1; child < n; {
		// The comparisons have no branches, which a processor could not predict.
		four := (*[4]event)(h[child : child+4])
		leftAt, rightAt := min(four[0].at, four[1].at), min(four[2].at, four[3].at)
		if min(leftAt, rightAt) >= moved.at {
			break
		}
		left, right := bit(four[1].at < four[0].at), 2+bit(four[3].at < four[2].at)
		least := (left + (right-left)*bit(rightAt < leftAt)) & 3
		*hole, hole, child = four[least], &four[least], 4*(child+least)+1
	}
	*hole = moved
	h[n] = noEvent
	return first
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
