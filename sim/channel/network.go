package channel

import (
	"context"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

type station struct {
	guards   core.Guards
	call     core.Call
	attempt  core.Attempt
	since    int64         // when it took up its frame, or was last done with one
	previous time.Duration // WiFi's last wait
	queued   int32
	holding  bool
}

// network is stations that follow a policy. It asks the decision core what each
// does next, and leaves it to the protocol to say who meets whom.
type network struct {
	*run
	rules    *core.Rules
	stations []station
	agenda   schedule.Agenda
	jitter   *sim.Random
	tickTime float64 // the policy's nanoseconds in a tick
	slotTime time.Duration
	// WiFi's counters stop while the channel is busy, so its agenda is in ticks of
	// idle time. frozen is the busy time so far; under other protocols it stays 0.
	frozen int64
	// lastDone is the step at which a burst was last seen to be getting somewhere.
	lastDone int64
}

func newNetwork(r *run, rules *core.Rules, jitter *sim.Random) *network {
	n := &network{run: r, rules: rules, jitter: jitter, stations: make([]station, r.Stations), slotTime: r.PolicySlot()}
	n.tickTime = float64(n.slotTime) / float64(r.slot)
	r.meter.timeDelays()
	for id := range n.stations {
		n.stations[id].guards = rules.NewGuards(0)
		if r.Traffic != Steady {
			n.takeUp(int32(id), 0)
		}
	}
	return n
}

func (n *network) play(ctx context.Context) error {
	var err error
	switch n.Protocol {
	case Ethernet:
		err = n.playEthernet(ctx)
	case WiFi:
		err = n.playWiFi(ctx)
	default:
		err = n.playBackoff(ctx)
	}
	if err != nil {
		return err
	}
	var last int64
	for i := range n.stations {
		s := &n.stations[i]
		last = max(last, s.since)
		if s.holding {
			n.meter.Waiting += 1 + int64(s.queued)
		}
	}
	if n.Traffic == Burst {
		if n.meter.Waiting > 0 {
			return n.undrained(fmt.Sprintf("in %d slots", MaxSlots))
		}
		n.meter.end = max(last, n.meter.busyUntil)
	}
	return nil
}

// step counts an arrival or an attempt, and stops a burst that is getting nowhere.
func (n *network) step(ctx context.Context) error {
	if n.Traffic == Burst {
		if patience := 1_000_000 + 100*int64(n.Stations); n.steps.Taken-n.lastDone > patience {
			if !n.stillSpreading() {
				return n.undrained(fmt.Sprintf("after %d attempts in a row had failed", patience))
			}
			n.lastDone = n.steps.Taken
		}
	}
	return n.steps.Take(ctx)
}

// stillSpreading reports whether later waits will scatter the stations more widely than their present ones.
func (n *network) stillSpreading() bool {
	attempts := int(n.steps.Taken / int64(n.Stations))
	return n.rules.Jitter != core.NoJitter && n.window(2*attempts) > n.window(attempts)
}

func (n *network) undrained(when string) error {
	return fmt.Errorf("%w: the burst had not drained %s, with %d of %d frames left; "+
		"give the policy jitter and a cap that suits the crowd, or limit its attempts",
		sim.ErrLimit, when, int64(n.Stations)-n.meter.Delivered-n.meter.Dropped, n.Stations)
}

func (n *network) clock(tick int64) time.Duration { return time.Duration(float64(tick) * n.tickTime) }

// arrive hands the next arrival to its station, which can act on it from the given tick.
func (n *network) arrive(at int64) {
	id := n.arrivals.Take()
	switch s := &n.stations[id]; {
	case !s.holding:
		n.takeUp(id, max(at, s.since))
	case n.Protocol == Backoff:
		n.meter.Blocked++
	default:
		s.queued++
	}
}

// takeUp starts the station on a new frame.
func (n *network) takeUp(id int32, now int64) {
	s := &n.stations[id]
	s.holding, s.since, s.previous, s.call = true, now, 0, core.Call{Began: n.clock(now)}
	var skip int64
	if n.Protocol == WiFi {
		skip = n.skipped(n.nextWait(s, n.jitter.Uint64()))
	}
	n.putOff(id, Frame, now, skip)
}

// nextWait draws the wait before a WiFi station's next attempt. WiFi also waits before the first, so attempt k has
// the policy's wait k.
func (n *network) nextWait(s *station, random uint64) time.Duration {
	s.previous = n.rules.Wait(s.call.Attempts()+1, s.previous, random)
	return s.previous
}

// skipped is the whole slots that a wait leaves out between one attempt and the next.
func (n *network) skipped(wait time.Duration) int64 { return schedule.Slots(wait, n.slotTime) - 1 }

// putOff makes the station due after so many slots.
func (n *network) putOff(id int32, kind Kind, now, slots int64) {
	due := now + min(slots, MaxSlots)*n.slot
	n.agenda.Add(due-n.frozen, id)
	if now < n.recorder.end {
		collisions := n.stations[id].call.Attempts()
		n.recorder.change(kind, id, now, due, collisions, n.window(collisions))
	}
}

// window is the most slots that the policy could wait after so many collisions.
func (n *network) window(collisions int) int64 {
	if n.Protocol == WiFi {
		collisions++
	}
	if collisions == 0 {
		return 0
	}
	return schedule.Slots(n.rules.Ceiling(collisions), n.slotTime)
}

// admit reports whether a station that is due may send.
func (n *network) admit(id int32, now int64) bool {
	s := &n.stations[id]
	switch attempt, d := s.guards.Admit(n.rules, &s.call, n.clock(now), core.Never, n.jitter.Uint64()); {
	case d.Reason != 0:
		// A refusal takes as many slots as a frame, or a station with more would drop them all in no time.
		n.finish(id, Dropped, min(now, n.end), (n.success+n.slot-1)/n.slot*n.slot)
	case d.Wait > 0:
		n.putOff(id, Wait, now, n.skipped(d.Wait)+1)
	default:
		s.attempt = attempt
		return true
	}
	return false
}

// settle records a busy period, and tells each sender how it went.
func (n *network) settle(from, to int64) {
	outcome := core.Transient.Outcome()
	if n.occupy(from, to) {
		outcome = core.Success.Outcome()
	}
	for _, sent := range n.senders {
		s, random := &n.stations[sent.id], n.jitter.Uint64()
		switch d := s.guards.Next(n.rules, &s.call, s.attempt, outcome, n.clock(sent.to), core.Never, random); {
		case d.Reason == core.Succeeded:
			n.meter.delay(sent.to - s.since)
			n.finish(sent.id, Delivered, sent.to, 0)
		case d.Reason != 0:
			n.finish(sent.id, Dropped, sent.to, 0)
		case n.Protocol == WiFi:
			// From the same random bits the later wait is the longer, unless a guard is holding the frame back.
			n.putOff(sent.id, Wait, sent.to, n.skipped(max(d.Wait, n.nextWait(s, random))))
		default:
			n.putOff(sent.id, Wait, sent.to, n.skipped(d.Wait))
		}
	}
	n.senders = n.senders[:0]
}

// finish ends the station's frame, and after a pause starts its next if it has one.
func (n *network) finish(id int32, kind Kind, now, pause int64) {
	s := &n.stations[id]
	s.holding, s.since, n.lastDone = false, now+pause, n.steps.Taken
	collisions := s.call.Attempts()
	if kind == Dropped {
		n.meter.Dropped++
	} else {
		collisions--
	}
	if n.recorder.end > 0 {
		n.recorder.finish(kind, id, now, collisions)
	}
	if s.queued > 0 {
		s.queued--
	} else if n.Traffic != Saturated {
		return
	}
	n.takeUp(id, s.since)
}
