package channel

import (
	"bytes"
	"cmp"
	"math"
	"slices"
)

// MaxTraceSlots is the longest trace.
const MaxTraceSlots = 100_000

// maxTraceEvents ends the trace of a crowded channel early.
const maxTraceEvents = 250_000

// Trace is the start of a run, in enough detail to replay it. Times are in slots
// from 0, and are whole under Slotted and Backoff: slot s lasts from s to s+1.
//
// The figures of a Result, at any time t up to Slots, are:
//
//	throughput  Efficiency × (time before t in Periods that did not collide) / t
//	collisions  (time before t in Periods that did) / t
//	idle        (time before t in no Period) / t
//	dropped     the Dropped events with At ≤ t
type Trace struct {
	// Slots is how many are covered. It is fewer than were asked for if the run
	// ended first, or if there were over a quarter of a million events.
	Slots int `json:"slots"`
	// Efficiency is the share of a good frame's time that goes to its payload.
	Efficiency float64 `json:"efficiency"`
	// Outcomes has a Mark byte for each slot: what the channel held at the slot's
	// middle. A collision too short to cover one marks the slot at its own middle.
	Outcomes string   `json:"outcomes"`
	Periods  []Period `json:"periods"` // in order, and never overlapping
	Events   []Event  `json:"events"`  // in order of At
}

// Period is a time during which the channel was busy.
type Period struct {
	From     float64 `json:"from"`
	To       float64 `json:"to"`
	Collided bool    `json:"collided,omitempty"`
}

// Kind is what happened to a station.
type Kind string

// The kinds of event. A station holds a frame from Frame until Delivered or
// Dropped. ALOHA's stations hold none, and have only Send.
const (
	Frame     Kind = "frame"     // it took up a frame
	Send      Kind = "send"      // it began to send
	Wait      Kind = "wait"      // a collision, or a guard, put its next attempt off
	Delivered Kind = "delivered" // its frame got through
	Dropped   Kind = "dropped"   // the policy gave its frame up
)

// Event is a change at one station. Fields that its kind does not have are zero.
type Event struct {
	At      float64 `json:"at"`
	Kind    Kind    `json:"kind"`
	Station int     `json:"station"`

	// Until and Collided, on Send, are when the attempt ended, and how.
	Until    float64 `json:"until,omitempty"`
	Collided bool    `json:"collided,omitempty"`

	// Collisions is the frame's so far, on every other kind.
	Collisions int `json:"collisions,omitempty"`
	// Window, on Frame and Wait, is the policy's ceiling for this wait, in slots.
	Window int64 `json:"window,omitempty"`
	// Next, on Frame and Wait, is when the station next sends, after any deferring
	// and freezing. If that is past the trace, it is the earliest that it could.
	Next float64 `json:"next,omitempty"`
}

// recorder collects the start of a run for its Trace.
type recorder struct {
	slot    int64
	end     int64 // nothing that begins at this tick or later is recorded
	periods []period
	events  []Event
}

func (r *recorder) slots(tick int64) float64 { return float64(tick) / float64(r.slot) }

func (r *recorder) add(tick int64, e Event) {
	e.At = r.slots(tick)
	r.events = append(r.events, e)
	if len(r.events) >= maxTraceEvents {
		r.end = min(r.end, max(1, tick/r.slot)*r.slot)
	}
}

func (r *recorder) busy(from, to int64, senders []sender) {
	collided := len(senders) > 1
	r.periods = append(r.periods, period{from, to, collided})
	for _, s := range senders {
		r.add(s.from, Event{Kind: Send, Station: int(s.id), Until: r.slots(s.to), Collided: collided})
	}
}

func (r *recorder) change(kind Kind, id int32, now, due int64, collisions int, window int64) {
	r.add(now, Event{Kind: kind, Station: int(id), Collisions: collisions, Window: window, Next: r.slots(due)})
}

// finish records that a frame was delivered or dropped. Like a Result, it includes a frame that was still on the
// channel when the trace ended.
func (r *recorder) finish(kind Kind, id int32, now int64, collisions int) {
	if n := len(r.periods); now <= r.end || n > 0 && now <= r.periods[n-1].to {
		r.add(now, Event{Kind: kind, Station: int(id), Collisions: collisions})
	}
}

// trace turns what was recorded into a Trace. Each wait's Next becomes the time at which its station really sent.
func (r *recorder) trace(c Config, runEnd int64) *Trace {
	t := &Trace{
		Slots: int(math.Ceil(r.slots(min(r.end, runEnd)))), Efficiency: c.Limit(),
		Periods: make([]Period, len(r.periods)), Events: append([]Event{}, r.events...),
	}
	outcomes := bytes.Repeat([]byte{MarkIdle}, t.Slots)
	for i, p := range r.periods {
		from, to := r.slots(p.from), r.slots(p.to)
		t.Periods[i] = Period{from, to, p.collided}
		for slot := int(math.Ceil(from - 0.5)); slot < t.Slots && float64(slot)+0.5 < to; slot++ {
			if outcomes[slot] == MarkIdle {
				outcomes[slot] = p.mark()
			}
		}
		if middle := int((from + to) / 2); p.collided && middle < t.Slots {
			outcomes[middle] = MarkCollision
		}
	}
	t.Outcomes = string(outcomes)

	slices.SortStableFunc(t.Events, func(a, b Event) int { return cmp.Compare(a.At, b.At) })
	pending := make([]*Event, c.Stations)
	for i := range t.Events {
		e := &t.Events[i]
		if before := pending[e.Station]; before != nil && e.Kind == Send {
			before.Next = e.At
		}
		pending[e.Station] = nil
		if e.Kind == Frame || e.Kind == Wait {
			pending[e.Station] = e
		}
	}
	return t
}
