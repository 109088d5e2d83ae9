package service

import "time"

// maxSlots bounds the histories of all clients together. Past it, a slot is longer than a second.
const maxSlots = 1 << 20

// history is one client's calls over a run.
type history struct {
	outage
	client   *Client
	usual    float64 // the seconds that a call takes if nothing queues
	duration time.Duration
	shift    uint // a slot is 1<<shift seconds
	slots    []slot
	before   stretch // the calls begun in normal times
}

type slot struct {
	begun, succeeded int32 // of the calls that began in it
	ended, completed int32 // of those that ended in it: all, and the successes
	// offsets is how far into the slot calls ended, less how far into it they began, in nanoseconds.
	offsets float64
}

// stretch is the sum of some slots.
type stretch struct {
	seconds, begun, succeeded, completed float64
	openTime                             float64 // the seconds that calls were open in it
	slots, squares                       float64 // their number, and the sum of the squares of their completed
}

func newHistory(f *flow, c *Client, o outage) *history {
	h := &history{outage: o, client: c, usual: f.ofCalls(c.Calls).seconds, duration: f.Duration}
	for h.slotAfter(f.Duration)*len(f.Clients) > maxSlots {
		h.shift++
	}
	h.slots = make([]slot, h.slotAfter(f.Duration))
	return h
}

func (h *history) slotAt(t time.Duration) int {
	return int(uint64(t) / uint64(time.Second) >> (h.shift & 63))
}
func (h *history) slotAfter(t time.Duration) int { return h.slotAt(t + h.startOf(1) - 1) }
func (h *history) startOf(slot int) time.Duration {
	return time.Duration(slot<<(h.shift&63)) * time.Second
}

func (h *history) begin(now time.Duration) {
	i := h.slotAt(now)
	h.slots[i].begun++
	h.slots[i].offsets -= float64(now - h.startOf(i))
	if now < h.from && now >= h.normalFrom {
		h.before.begun++
	}
}

func (h *history) end(began, now time.Duration, succeeded bool) {
	if now < h.duration {
		i := h.slotAt(now)
		s := &h.slots[i]
		s.ended++
		s.completed += int32(bit(succeeded))
		s.offsets += float64(now - h.startOf(i))
	}
	if succeeded {
		h.slots[h.slotAt(began)].succeeded++
		if began < h.from && began >= h.normalFrom {
			h.before.succeeded++
		}
	}
}

// totals holds, for each slot, the sum of those before it.
type totals []stretch

func (h *history) totals() totals {
	sums, open := make(totals, 1, len(h.slots)+1), 0.0
	for i, s := range h.slots {
		sum, seconds := sums[i], (min(h.startOf(i+1), h.duration) - h.startOf(i)).Seconds()
		open += float64(s.begun - s.ended)
		sums = append(sums, stretch{
			sum.seconds + seconds, sum.begun + float64(s.begun), sum.succeeded + float64(s.succeeded),
			sum.completed + float64(s.completed), sum.openTime + open*seconds + s.offsets/1e9,
			sum.slots + 1, sum.squares + float64(s.completed)*float64(s.completed),
		})
	}
	return sums
}

func (t totals) between(from, to int) stretch {
	a, b := t[from], t[to]
	return stretch{
		b.seconds - a.seconds, b.begun - a.begun, b.succeeded - a.succeeded,
		b.completed - a.completed, b.openTime - a.openTime, b.slots - a.slots, b.squares - a.squares,
	}
}

// burstiness is the variance of the successes in a slot over their mean, and no less than a Poisson stream's.
func (s stretch) burstiness() float64 {
	if s.completed == 0 {
		return 1
	}
	return max(1, s.squares/s.completed-s.completed/s.slots)
}

func (s stretch) health() Health {
	return Health{Success: s.succeeded / s.begun, Goodput: s.completed / s.seconds, Backlog: s.openTime / s.seconds}
}
