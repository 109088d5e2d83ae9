package service

import "time"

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
type eventQueue []event

func (q *eventQueue) push(e event) {
	*q = append(*q, e)
	h, i := *q, len(*q)-1
	for i > 0 && h[(i-1)/4].at > e.at {
		h[i] = h[(i-1)/4]
		i = (i - 1) / 4
	}
	h[i] = e
}

func (q *eventQueue) pop() event {
	h := *q
	n := len(h) - 1
	first, moved := h[0], h[n]
	*q = h[:n]
	i := 0
	for child := 1; child < n; child = 4*i + 1 {
		least := child + earliest(h[child:min(child+4, n)])
		if h[least].at >= moved.at {
			break
		}
		h[i], i = h[least], least
	}
	h[i] = moved
	return first
}

// earliest compares a full set of four without branches, which a processor could not predict.
func earliest(e []event) int {
	if len(e) == 4 {
		left, right := bit(e[1].at < e[0].at), 2+bit(e[3].at < e[2].at)
		return left + (right-left)*bit(min(e[2].at, e[3].at) < min(e[0].at, e[1].at))
	}
	least := 0
	for k := 1; k < len(e); k++ {
		least += (k - least) * bit(e[k].at < e[least].at)
	}
	return least
}

func bit(b bool) int {
	if b {
		return 1
	}
	return 0
}
