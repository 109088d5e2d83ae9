// Package stability simulates whether a slotted channel's backlog returns to
// empty, in the model of Håstad, Leighton and Rogoff.
//
// In each slot each station gains a frame with probability Load/Stations, and
// sends the oldest in its unbounded queue with the probability that the [Rule]
// gives. A lone sender succeeds. Each of several adds one to its count of
// collisions. The rules are probabilities, not waits, so they take no policy.
//
// Under a [Fixed] rule a station holds one frame, which makes the backlog a
// finite Markov chain. [Solve] gives its exact figures.
//
// Those are the stationary backlog and throughput; the drift, which is the expected change in the backlog over a slot;
// and the expected slots until the backlog is next empty, from an empty slot and from a full backlog. If the drift is
// zero in three places the channel is bistable, with a good state, a jammed one, and a tipping point between them.
// Such a station turns away frames that arrive while it holds one, so its small backlog does not compare with that of
// the other rules.
package stability

import (
	"context"
	"fmt"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// Limits on one run.
const (
	MaxStations = 100_000
	MaxSlots    = 2_000_000_000
	// MaxEvents counts arrivals and attempts.
	MaxEvents = 1_000_000_000
)

// traceSamples is the most steps in Result.Trace.
const traceSamples = 500

// Config describes a run, which starts with every queue empty.
type Config struct {
	Stations int
	Load     float64 // frames that arrive in a slot, over all stations
	Rule     Rule
	Slots    int

	EventLimit int64 // if set, lowers MaxEvents
	Trace      bool  // fill in Result.Trace and Result.Occupancy
}

// Result is one run. The backlog is the frames that all stations hold at the end of a slot.
type Result struct {
	Backlog    float64 // its mean
	Growth     float64 // frames a slot, over the second half of the run
	Final      int64
	Throughput float64 // successes a slot
	Empty      float64 // the share of slots that end with no backlog
	LastEmpty  int64   // the number of slots up to the last such one

	Trace     []Sample
	Occupancy []float64 // under a Fixed rule, the share of slots with each backlog
}

// Sample is the backlog after so many slots.
type Sample struct {
	Slots, Backlog int64
}

func (c Config) validateModel() error {
	switch {
	case c.Stations < 1:
		return fmt.Errorf("a channel needs a station or more; got %d", c.Stations)
	case c.Stations > MaxStations:
		return fmt.Errorf("%w: %d stations, and the most is %d", sim.ErrLimit, c.Stations, MaxStations)
	case !(c.Load > 0 && c.Load < float64(c.Stations)):
		return fmt.Errorf("the load is %v, and must be above 0 and below the number of stations, %d: "+
			"each gains at most one frame in a slot", c.Load, c.Stations)
	}
	return c.Rule.validate()
}

// Validate reports the first setting that is out of range.
func (c Config) Validate() error {
	switch {
	case c.Slots < 2:
		return fmt.Errorf("a run needs two slots or more; got %d", c.Slots)
	case c.Slots > MaxSlots:
		return fmt.Errorf("%w: %d slots, and the most is %d", sim.ErrLimit, c.Slots, MaxSlots)
	}
	return c.validateModel()
}

// Events is a rough estimate, on the high side, of the arrivals and attempts in a run.
func (c Config) Events() float64 {
	slots := float64(c.Slots)
	return slots*(c.Load+3*min(c.Load, 1)) + float64(c.Stations)*(1+c.Rule.attemptsIn(slots))
}

type station struct {
	queued, collisions int32
}

type channel struct {
	Config
	stations []station
	agenda   schedule.Agenda
	random   *sim.Random
	chances  []schedule.Chance // by collisions
	history  history
}

// Run plays one run. Arrivals depend on the seed and never on the rule.
func Run(ctx context.Context, c Config, seed sim.Seed) (Result, error) {
	if err := c.Validate(); err != nil {
		return Result{}, err
	}
	steps, err := schedule.Allow(c.Events(), c.EventLimit, MaxEvents)
	if err != nil {
		return Result{}, err
	}
	ch := &channel{Config: c, stations: make([]station, c.Stations), random: seed.Stream(1), history: newHistory(c)}
	for collisions := range 256 {
		ch.chances = append(ch.chances, schedule.NewChance(c.Rule.probability(collisions)))
	}
	arrivals := schedule.NewArrivals(c.Stations, c.Load/float64(c.Stations), seed.Stream(0))
	var senders []int32
	for {
		slot := min(arrivals.At, ch.agenda.Next(), int64(c.Slots))
		ch.history.holdUntil(slot)
		if slot == int64(c.Slots) {
			return ch.history.result(), nil
		}
		senders = senders[:0]
		for min(arrivals.At, ch.agenda.Next()) == slot {
			if err := steps.Take(ctx); err != nil {
				return Result{}, err
			}
			if arrivals.At > slot {
				_, id := ch.agenda.Take()
				senders = append(senders, id)
			} else if id := arrivals.Take(); ch.arrive(id) {
				senders = append(senders, id)
			}
		}
		ch.settle(slot, senders)
	}
}

// arrive reports whether the frame found its station empty, and so goes out at once.
func (ch *channel) arrive(id int32) bool {
	s := &ch.stations[id]
	if s.queued > 0 && ch.Rule.Kind == Fixed {
		return false
	}
	s.queued++
	ch.history.backlog++
	return s.queued == 1
}

func (ch *channel) settle(slot int64, senders []int32) {
	if len(senders) == 1 {
		s := &ch.stations[senders[0]]
		ch.history.backlog--
		ch.history.delivered++
		s.queued, s.collisions = s.queued-1, 0
		if s.queued > 0 {
			ch.agenda.Add(slot+1, senders[0])
		}
		return
	}
	for _, id := range senders {
		ch.stations[id].collisions++
		ch.agenda.Add(slot+1+ch.chance(int(ch.stations[id].collisions)).Misses(ch.random), id)
	}
}

func (ch *channel) chance(collisions int) schedule.Chance {
	switch {
	case collisions < len(ch.chances):
		return ch.chances[collisions]
	case ch.Rule.Kind == Fixed:
		return ch.chances[1]
	}
	return schedule.NewChance(ch.Rule.probability(collisions))
}
