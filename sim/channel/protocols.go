package channel

import (
	"context"

	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// carrier says when the channel has been quiet for long enough to send. The
// station whose signal ended last knows it sooner than the rest.
type carrier struct {
	clear     int64
	last      int32
	lastClear int64
}

// gather finds the next senders: the first station to start, and all that start
// before its signal reaches them. It reports the first start, which is past the
// end if the run is over.
func (n *network) gather(ctx context.Context, c carrier) (int64, error) {
	first, horizon := schedule.Never, n.end-1
	for min(n.arrivals.At, n.agenda.Next()) <= horizon {
		if err := n.step(ctx); err != nil {
			return 0, err
		}
		if n.arrivals.At <= n.agenda.Next() {
			n.arrive(n.arrivals.At)
			continue
		}
		due, id := n.agenda.Take()
		if !n.admit(id, due) {
			continue
		}
		start := max(due, c.clear)
		if id == c.last {
			start = max(due, c.lastClear)
		}
		n.senders = append(n.senders, sender{id, start, start + n.success})
		first = min(first, start)
		horizon = first + n.propagation
	}
	return first, nil
}

func (n *network) playBackoff(ctx context.Context) error {
	for {
		slot, err := n.gather(ctx, carrier{})
		if err != nil || slot >= n.end {
			return err
		}
		n.settle(slot, slot+1)
	}
}

// playEthernet is 1-persistent: a station that finds the channel busy sends as soon as the gap has passed.
func (n *network) playEthernet(ctx context.Context) error {
	const gap = ethernetGap * ticksPerBit
	var c carrier
	for {
		first, err := n.gather(ctx, c)
		if err != nil || first >= n.end {
			return err
		}
		if len(n.senders) == 1 {
			n.senders[0].to -= gap
		} else {
			n.jam(first)
		}
		last, others := n.senders[0], -schedule.Never
		for _, s := range n.senders[1:] {
			others = max(others, min(s.to, last.to))
			if s.to > last.to {
				last = s
			}
		}
		c = carrier{last.to + n.propagation + gap, last.id, max(last.to, others+n.propagation) + gap}
		n.settle(first, last.to+gap)
	}
}

// jam cuts colliding frames short. Each sender hears the earliest of the others,
// finishes its preamble, and sends the jam.
func (n *network) jam(first int64) {
	leader, second := -1, schedule.Never
	for i, s := range n.senders {
		if s.from == first && leader < 0 {
			leader = i
		} else {
			second = min(second, s.from)
		}
	}
	for i := range n.senders {
		s, heard := &n.senders[i], first+n.propagation
		if i == leader {
			heard = second + n.propagation
		}
		s.to = max(heard, s.from+ethernetPreamble*ticksPerBit) + ethernetJam*ticksPerBit
	}
}

// playWiFi moves from one slot boundary to the next at which something happens.
func (n *network) playWiFi(ctx context.Context) error {
	var now int64
	for {
		next := n.agenda.Next() + n.frozen
		if n.arrivals.At < next {
			// A frame that arrives within a slot, or while the channel is busy, starts counting at the next boundary.
			next = now + (max(0, n.arrivals.At-now)+n.slot-1)/n.slot*n.slot
		}
		now = next
		if now >= n.end {
			return nil
		}
		for min(n.arrivals.At, n.agenda.Next()+n.frozen) <= now {
			if err := n.step(ctx); err != nil {
				return err
			}
			if n.arrivals.At <= now {
				n.arrive(now)
			} else if _, id := n.agenda.Take(); n.admit(id, now) {
				n.senders = append(n.senders, sender{id: id, from: now})
			}
		}
		if len(n.senders) == 0 {
			continue
		}
		length := n.collision
		if len(n.senders) == 1 {
			length = n.success
		}
		for i := range n.senders {
			n.senders[i].to = now + length
		}
		n.frozen += length
		n.settle(now, now+length)
		now += length
	}
}
