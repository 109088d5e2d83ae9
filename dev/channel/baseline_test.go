package channel_test

import (
	"math/rand/v2"

	"github.com/ebbretry/ebb/sim/channel"
)

// The baselines are the protocols as one would first write them: every station is
// visited at every step of time, and the standard's backoff is written inline.

func backoffBaseline(c channel.Config, random *rand.Rand) channel.Result {
	type station struct {
		holding          bool
		next, collisions int
	}
	stations, p := make([]station, c.Stations), c.Load/float64(c.Stations)
	var r channel.Result
	var senders []*station
	for slot := range c.Slots {
		senders = senders[:0]
		for i := range stations {
			s := &stations[i]
			if !s.holding && random.Float64() < p {
				*s = station{holding: true, next: slot}
			}
			if s.holding && s.next == slot {
				senders = append(senders, s)
			}
		}
		r.Attempts += int64(len(senders))
		if len(senders) == 1 {
			senders[0].holding = false
			r.Delivered++
			continue
		}
		for _, s := range senders {
			s.collisions++
			if s.collisions == 16 {
				s.holding = false
				r.Dropped++
			}
			s.next = slot + 1 + random.IntN(1<<min(s.collisions, 10))
		}
	}
	return r
}

// ethernetBaseline steps saturated stations one bit time at a time. Each knows
// only the signal that has reached it.
func ethernetBaseline(c channel.Config, random *rand.Rand) channel.Result {
	type station struct {
		from, to, ready, clear, collisions int
		jamming                            bool
	}
	stations := make([]station, c.Stations)
	delay, frame := int(c.Link.Propagation/c.Link.BitTimes(1)), 8*(8+18+max(c.Link.Payload, 46))
	wire := make([]uint64, delay+1) // who was sending, at each of the last bit times
	var r channel.Result
	for now := range 512 * c.Slots {
		var sending uint64
		for i := range stations {
			s := &stations[i]
			if now == s.to && now > 0 {
				s.collisions++
				if !s.jamming {
					s.collisions = 0
				} else if s.collisions == 16 {
					r.Dropped++
					s.collisions = 0
				}
				s.ready = now + 512*random.IntN(1<<min(s.collisions, 10))
			}
			if now >= s.to && now >= s.ready && now >= s.clear {
				s.from, s.to, s.jamming = now, now+frame, false
				r.Attempts++
				r.Delivered++ // unless it is jammed, so that a frame still on the wire at the end counts
			}
			if now < s.to {
				sending |= 1 << i
			}
		}
		wire[now%len(wire)] = sending
		arriving := wire[(now+1)%len(wire)]
		for i := range stations {
			s, heard := &stations[i], arriving&^(1<<i) != 0
			if heard && now < s.to && !s.jamming {
				s.to, s.jamming = max(now, s.from+64)+32, true
				r.Delivered--
			}
			if heard || now < s.to {
				s.clear = now + 1 + 96
			}
		}
	}
	return r
}

// wifiBaseline has saturated stations, with 1500 bytes at 54 Mbit/s.
func wifiBaseline(c channel.Config, random *rand.Rand) channel.Result {
	type station struct{ counter, collisions int }
	stations := make([]station, c.Stations)
	for i := range stations {
		stations[i].counter = random.IntN(16)
	}
	var r channel.Result
	var senders []*station
	for microseconds := 0; microseconds < 9*c.Slots; {
		senders = senders[:0]
		for i := range stations {
			if stations[i].counter == 0 {
				senders = append(senders, &stations[i])
			}
		}
		switch len(senders) {
		case 0:
			microseconds += 9
			for i := range stations {
				stations[i].counter--
			}
		case 1:
			microseconds += 248 + 16 + 28 + 34
			r.Delivered++
		default:
			microseconds += 248 + 34
		}
		for _, s := range senders {
			r.Attempts++
			s.collisions++
			if len(senders) == 1 {
				s.collisions = 0
			} else if s.collisions == 7 {
				r.Dropped++
				s.collisions = 0
			}
			s.counter = random.IntN(16 << s.collisions)
		}
	}
	return r
}
