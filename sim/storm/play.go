package storm

import (
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// group is clients that have sent at the same ticks, and so are in the same
// state. The decisions are pure, so one answer does for all of them, but for
// the wait, which each draws for itself. A crowd starts as one group, and breaks
// up as its waits differ. Under rules that are not in lockstep, every group is one client.
type group struct {
	place   core.Place
	attempt core.Attempt
	due     int64 // the tick at which it next acts
	size    int32
	client  int32 // its index in storm.clients
}

// client is the guards of one group, and its call. If the rules have no optional guard, all groups take turns with one.
type client struct {
	guards core.Guards
	call   core.Call
}

// clientOf returns the group's client, with its call at the group's place.
func (s *storm) clientOf(g *group) *client {
	c := &s.clients[g.client]
	c.call.MoveTo(g.place)
	return c
}

// gather schedules the whole crowd for tick 0: as one group if the rules keep it in lockstep, or else one by one.
func (s *storm) gather(lockstep bool) {
	s.clients = []client{{guards: s.rules.NewGuards(0)}}
	if lockstep {
		s.wheel.add(&group{size: int32(s.Clients)})
		return
	}
	s.wheel.reserve(s.Clients)
	for range s.Clients {
		s.wheel.add(&group{size: 1, client: int32(len(s.clients) - 1)})
		if s.rules.HasOptionalGuards() {
			s.clients = append(s.clients, client{guards: s.rules.NewGuards(0)})
		}
	}
}

// play sends and answers the requests of the groups that are due in a tick.
func (s *storm) play(tick int64, due *page) {
	now, t := time.Duration(tick)*s.Tick, Tick{At: tick}
	if tick < int64(s.Down) {
		// No answer depends on the size of the crowd, so each page is read just once.
		for p := due; p != nil; p = s.wheel.recycle(p) {
			t.Requests += s.send(p, now)
			s.answer(p, now, &lottery{})
		}
	} else {
		for p := due; p != nil; p = p.next {
			t.Requests += s.send(p, now)
		}
		t.Served = min(s.Capacity, t.Requests)
		places := lottery{places: t.Served, entrants: t.Requests}
		for p := due; p != nil; p = s.wheel.recycle(p) {
			s.answer(p, now, &places)
		}
	}
	if t.Requests > 0 {
		s.count(t)
	}
}

// send leaves on the page only the clients whose attempts may start, and returns their number.
func (s *storm) send(p *page, now time.Duration) (requests int) {
	for i := 0; i < p.used; {
		g := &p.groups[i]
		var d core.Decision
		c := s.clientOf(g)
		g.attempt, d = c.guards.Admit(s.rules, &c.call, now, core.Never, s.jitter.Uint64())
		g.place = c.call.Place()
		if d.Admitted() {
			requests += int(g.size)
			i++
			continue
		}
		s.result.extraChecks += int(g.size)
		s.follow(d, g)
		p.used--
		*g = p.groups[p.used]
	}
	return requests
}

// answer serves the clients of a page that win a place, and fails the rest. A group with both is split in two.
func (s *storm) answer(p *page, now time.Duration, places *lottery) {
	for i := range p.used {
		g := &p.groups[i]
		switch won := int32(places.draw(int(g.size), s.server)); won {
		case 0:
			s.tell(g, core.Transient, now)
		case g.size:
			s.tell(g, core.Success, now)
		default:
			winners := *g
			winners.size, g.size = won, g.size-won
			s.tell(&winners, core.Success, now)
			s.tell(g, core.Transient, now)
		}
	}
}

// tell reports the outcome of a group's attempt to its guards, and follows their decision.
func (s *storm) tell(g *group, class core.Class, now time.Duration) {
	c := s.clientOf(g)
	d := c.guards.Next(s.rules, &c.call, g.attempt, class.Outcome(), now, core.Never, s.jitter.Uint64())
	g.place = c.call.Place()
	s.follow(d, g)
}

// follow counts a group whose call has ended, or schedules its next attempt.
func (s *storm) follow(d core.Decision, g *group) {
	switch {
	case d.Reason == core.Succeeded:
		s.result.Served += int(g.size)
	case d.Reason != 0:
		s.result.GaveUp += int(g.size)
		if d.Reason == core.StopAttempts {
			s.result.OutOfAttempts += int(g.size)
		}
	case g.size == 1:
		s.schedule(g, schedule.Slots(d.Wait, s.Tick), 1)
	default:
		s.scatter(g)
	}
}

// scatter draws a wait for each client of g. Those that will be back at the same tick stay together.
func (s *storm) scatter(g *group) {
	var seen [len(s.tally)]uint8
	distinct := seen[:0]
	for range g.size {
		ticks := schedule.Slots(s.rules.Wait(g.place.Attempts(), 0, s.jitter.Uint64()), s.Tick)
		if ticks >= int64(len(s.tally)) {
			s.schedule(g, ticks, 1)
			continue
		}
		s.tally[ticks]++
		if s.tally[ticks] == 1 {
			distinct = append(distinct, uint8(ticks))
		}
	}
	for _, ticks := range distinct {
		s.schedule(g, int64(ticks), s.tally[ticks])
		s.tally[ticks] = 0
	}
}

// schedule has size clients in the state of g come back after so many ticks.
func (s *storm) schedule(g *group, ticks int64, size int32) {
	g.due, g.size = s.wheel.now+min(ticks, int64(core.Never/2)), size
	s.wheel.add(g)
}

// lottery chooses uniformly among entrants that come one at a time (selection sampling).
type lottery struct{ places, entrants int }

// draw returns how many of the next n entrants win.
func (l *lottery) draw(n int, random *sim.Random) (won int) {
	if l.places == l.entrants && l.places > 0 {
		won = n
	} else {
		for i := 0; i < n && won < l.places; i++ {
			if int(random.Float64()*float64(l.entrants-i)) < l.places-won {
				won++
			}
		}
	}
	l.places, l.entrants = l.places-won, l.entrants-n
	return won
}
