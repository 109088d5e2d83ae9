package channel

import (
	"context"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// Result is one run. A figure that the run does not have is NaN.
type Result struct {
	// Shares of the run's time, which add up to 1.
	Throughput float64 // the payload of good frames
	Overhead   float64 // their headers, gaps and acknowledgements
	Collisions float64
	Idle       float64

	Attempts  int64
	Delivered int64
	Dropped   int64 // given up by the policy; ALOHA gives up none
	Blocked   int64 // arrivals that a Backoff station had no room for
	Waiting   int64 // still held at the end

	// Delay is in slots, from when a station takes up a frame until it is delivered.
	// It leaves out dropped frames, and time spent queued behind other frames.
	Delay Percentiles

	// Fairness is Jain's index of the frames that each station delivered: 1 if all
	// did alike, 1/Stations if one did it all.
	Fairness float64
	// ShortFairness is its mean over windows of FairnessWindow frames a station.
	ShortFairness float64
	// LongestStreak is the most frames in a row that came from one station.
	LongestStreak int64

	// Slots is how long the run lasted: for a Burst, the time to drain.
	Slots float64
	// Strip is the end of the run, one of the Mark bytes for each frame time. A
	// collision that was shorter than that still gets its mark.
	Strip string
	Trace *Trace
}

// Percentiles are good to three digits.
type Percentiles struct {
	P50, P90, P99 float64
}

// AttemptsPerFrame is the attempts for each frame that was delivered or dropped.
func (r Result) AttemptsPerFrame() float64 { return ratio(r.Attempts, r.Delivered+r.Dropped) }

// DropShare is the share of those frames that were dropped.
func (r Result) DropShare() float64 { return ratio(r.Dropped, r.Delivered+r.Dropped) }

// run is the state that every protocol needs.
type run struct {
	Config
	timing
	end      int64 // no frame starts at this tick or later
	arrivals schedule.Arrivals
	senders  []sender
	steps    schedule.Steps
	meter    meter
	recorder recorder
}

// sender is one station's part in a busy period.
type sender struct {
	id       int32
	from, to int64
}

// Run plays one run. Arrivals depend on the seed and never on the policy.
func Run(ctx context.Context, c Config, seed sim.Seed) (Result, error) {
	rules, err := c.compile()
	if err != nil {
		return Result{}, err
	}
	r := &run{Config: c, timing: c.timing()}
	r.steps, err = schedule.Allow(c.Events(), c.EventLimit, MaxEvents)
	if err != nil {
		return Result{}, err
	}
	if c.Traffic == Burst {
		r.Slots = MaxSlots
	}
	if c.Traffic != Steady {
		r.Load = 0
	}
	r.end = int64(r.Slots) * r.slot
	r.arrivals = schedule.NewArrivals(c.Stations, r.Load/float64(c.Stations)/r.payload, seed.Stream(0))
	r.meter = newMeter(c.Stations, r.timing, r.end)
	r.recorder = recorder{slot: r.slot, end: int64(min(c.Trace, r.Slots)) * r.slot}

	if c.Protocol.TakesPolicy() {
		err = newNetwork(r, rules, seed.Stream(1)).play(ctx)
	} else {
		err = r.playALOHA(ctx)
	}
	if err != nil {
		return Result{}, err
	}
	result := r.meter.result()
	if c.Trace > 0 {
		result.Trace = r.recorder.trace(c, r.meter.end)
	}
	return result, nil
}

// occupy records that the senders held the channel, and reports whether there was just one.
func (r *run) occupy(from, to int64) bool {
	r.meter.busy(from, to, r.senders)
	if from < r.recorder.end {
		r.recorder.busy(from, to, r.senders)
	}
	return len(r.senders) == 1
}

// playALOHA gathers frames that overlap into one busy period. With ticks of a whole slot, that is slotted ALOHA.
func (r *run) playALOHA(ctx context.Context) error {
	for r.arrivals.At < r.end {
		from := r.arrivals.At
		to, count := from+r.success, 0
		r.senders = r.senders[:0]
		// A frame that starts after the end can still spoil the last one.
		for r.arrivals.At < to && (r.arrivals.At < r.end || count < 2) {
			if err := r.steps.Take(ctx); err != nil {
				return err
			}
			at := r.arrivals.At
			id := r.arrivals.Take()
			to = at + r.success
			// Under a heavy load one period can last the whole run, so only a trace keeps its senders.
			count++
			if count <= 2 || at < r.recorder.end && count < maxTraceEvents {
				r.senders = append(r.senders, sender{id, at, to})
			}
		}
		r.meter.Attempts += int64(count - len(r.senders))
		r.occupy(from, to)
	}
	return nil
}
