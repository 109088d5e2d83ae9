// Package channel is ebb channel, which measures stations that share one channel, on which frames that overlap are
// lost. A protocol says what stations do about that, and the traffic is steady, saturated or one burst. A job runs a
// list of cases: each policy at one point, or at every point of a sweep. The report sets them beside the theory for
// the protocol. The model is in sim/channel; this package has the settings, the runs and the report.
//
// # The figures in JSON and CSV
//
//   - throughput, collisions, idle and overhead are shares of the time. Overhead is the headers, gaps and ACKs of
//     good frames.
//   - theory is the throughput that theory gives, and mbps is the measured one in Mbit/s. For Wi-Fi, theory_2000 is
//     Bianchi's formula, and theory corrects it for frozen counters, as ns-3 does.
//   - attempts is the attempts for each frame that was delivered or dropped.
//   - delivered and dropped are frames in a run, and drop_share is the dropped ones' share of both.
//   - blocked is the frames that a busy backoff station turned away, and waiting is those still queued at the end.
//   - delay_p50, delay_p90 and delay_p99 are slots from the head of the queue to delivery. Each is also given in
//     milliseconds, as in delay_p50_ms.
//   - fairness and fairness_short are Jain's index, from 1/N to 1, over the run and over stretches of 5N frames.
//     Random winners score about 0.84 on the second.
//   - longest_streak is the most frames in a row from one station.
//   - drain_slots and drain_ms are the time until a burst is gone.
package channel

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	model "github.com/ebbretry/ebb/sim/channel"
)

// Study describes the command.
var Study = study.Study{
	Name:    "channel",
	Summary: "Simulate stations that share a channel, from ALOHA to Wi-Fi",
	Help: `Frames that overlap are lost. --protocol says what stations do about it:

  pure      ALOHA: send at any time, and remember nothing
  slotted   ALOHA: send at the start of a slot, and remember nothing
  backoff   slotted; after a collision, wait as --policy says (default: ethernet)
  ethernet  CSMA/CD: listen first, stop at a collision, then back off (default: ethernet)
  wifi      CSMA/CA: count down idle slots before sending (default: wifi attempts=unlimited)

A policy is read in slots, so start from a preset: 'ethernet curve=polynomial'.
A flag that the protocol has no use for is an error.`,
	Examples: `  ebb channel
  ebb channel --policy ethernet --policy 'ethernet jitter=none' --sweep
  ebb channel --policy ethernet --policy 'ethernet curve=constant' --load 0.5
  ebb channel --protocol pure --sweep
  ebb channel --protocol ethernet --saturated --stations 2
  ebb channel --protocol wifi --saturated --sweep --bitrate 6
  ebb channel --burst --sweep`,
	New: func() study.Simulation {
		return &simulation{Config: model.Config{Stations: 20, Load: 0.3}, protocol: "backoff", phy: "802.11a"}
	},
}

// The points of a sweep, for each kind of traffic.
var (
	steadyLoads       = []float64{0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1, 1.2, 1.5, 2}
	saturatedStations = []int{1, 2, 5, 10, 15, 20, 25, 30, 35, 40, 45, 50}
	burstStations     = []int{2, 4, 8, 16, 32, 64, 128, 256, 512, 1024}
)

// runCase is one policy at one point.
type runCase struct {
	model.Config
	row report.Result
}

// points returns the cases of one policy, with that policy left out.
func (s *simulation) points() []runCase {
	if !s.sweep {
		return []runCase{{Config: s.Config}}
	}
	var points []runCase
	add := func(config model.Config, name string, value any) {
		points = append(points, runCase{config, report.Result{Point: []report.Setting{{Name: name, Value: value}}}})
	}
	config := s.Config
	if s.Traffic == model.Steady {
		for _, load := range steadyLoads {
			config.Load = load
			if load <= config.HighestLoad() {
				add(config, "load", load)
			}
		}
		return points
	}
	crowds := saturatedStations
	if s.Traffic == model.Burst {
		crowds = burstStations
	}
	for _, stations := range crowds {
		config.Stations = stations
		add(config, "stations", stations)
	}
	return points
}

// cases lists every point of the first policy, and then of the next.
func (s *simulation) cases(j *study.Job) ([]runCase, error) {
	var cases []runCase
	for _, p := range s.policies(j) {
		for _, c := range s.points() {
			c.Policy = p.Parsed
			c.row.Name, c.row.Policy = p.Name, p.Text
			if err := c.Validate(); err != nil {
				return nil, err
			}
			cases = append(cases, c)
		}
	}
	return cases, nil
}

func (c runCase) run(ctx context.Context, eventLimit int64, seed sim.Seed) (model.Result, error) {
	c.EventLimit = eventLimit
	result, err := model.Run(ctx, c.Config, seed)
	if err != nil {
		return result, fmt.Errorf("%s: %w", c.row.Label(), err)
	}
	return result, nil
}

func (s *simulation) Run(ctx context.Context, j *study.Job) (*report.Report, error) {
	if err := s.resolve(j); err != nil {
		return nil, err
	}
	cases, err := s.cases(j)
	if err != nil {
		return nil, err
	}
	measures := s.measures()
	r := &report.Report{Title: s.title(), Columns: slices.Insert(report.Columns(measures), 1, s.theoryColumns()...)}
	if err := j.CheckRequirements(r.Columns); err != nil {
		return nil, err
	}
	limits, err := s.shareEvents(j, cases)
	if err != nil {
		return nil, err
	}
	run := func(ctx context.Context, i int, seed sim.Seed) (model.Result, error) {
		return cases[i].run(ctx, limits[i], seed)
	}
	runs, err := study.Replicate(ctx, j, len(cases), run)
	if err != nil {
		return nil, err
	}

	for i, c := range cases {
		original, _ := c.Bianchi()
		c.row.Figures = report.Figures(measures, runs[i])
		c.row.Figures["theory"] = sim.Estimate{Mean: c.Theory()}
		c.row.Figures["theory_2000"] = sim.Estimate{Mean: original}
		r.Results = append(r.Results, c.row)
		if !s.sweep {
			r.Strips = append(r.Strips, report.Strip{Name: c.row.Name, Slots: runs[i][0].Strip})
		}
	}
	r.Charts = s.charts(cases, r.Results)
	r.Notes = s.notes(j, cases, r.Results)
	return r, nil
}

// shareEvents settles the number of runs, and returns the events at which to stop a run of each case.
func (s *simulation) shareEvents(j *study.Job, cases []runCase) ([]int64, error) {
	var events []float64
	for _, c := range cases {
		events = append(events, c.Events())
	}
	// A burst is soon over, so it takes many runs to get a steady mean.
	if s.Traffic == model.Burst {
		return j.ShareEvents(events, 100, "runs", "stations")
	}
	return j.ShareEvents(events, 8, "runs", "slots", "load", "stations")
}

func (s *simulation) title() string {
	title := s.protocolName() + ": " + s.trafficText()
	if s.Traffic != model.Burst {
		title += ", for " + report.Plural(s.Slots, "slot")
	}
	if s.Protocol.SensesCarrier() {
		title += fmt.Sprintf(". A slot is %s, and a frame with %s of payload takes %.1f",
			units.FormatDuration(s.LinkSlot()), report.Plural(s.Link.Payload, "byte"), s.FrameSlots())
	}
	return title + "."
}

func (s *simulation) trafficText() string {
	stations := report.Plural(s.Stations, "station")
	switch {
	case s.sweep && s.Traffic == model.Burst:
		return "stations that start together, with one frame each"
	case s.sweep && s.Traffic == model.Saturated:
		return "stations that always have a frame"
	case s.sweep:
		return stations + " at each load"
	case s.Traffic == model.Burst:
		return "a burst of one frame from each of " + stations
	case s.Traffic == model.Saturated:
		return stations + ", saturated"
	}
	return stations + " at load " + units.FormatNumber(s.Load)
}

func (s *simulation) protocolName() string {
	rate := " at " + units.FormatNumber(s.Link.Bitrate) + " Mbit/s"
	switch s.Protocol {
	case model.Pure:
		return "Pure ALOHA"
	case model.Slotted:
		return "Slotted ALOHA"
	case model.Ethernet:
		return "Ethernet" + rate
	case model.WiFi:
		if s.Link.FHSS {
			return "Wi-Fi, with Bianchi's parameters," + rate
		}
		return "Wi-Fi, 802.11a" + rate
	}
	return "Slotted backoff"
}
