//go:build !js

package sim

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service/live"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// tooLate is the share of its time that a live run may be behind, before it measures the machine, not the scenario.
const tooLate = 0.01

// liveTime is how long the variants take in real time, one after another.
func liveTime(variants []scenario.Variant) time.Duration {
	return variants[0].Scenario.Duration * time.Duration(len(variants))
}

// checkLive refuses a job that cannot be played in real time.
func checkLive(j *study.Job, variants []scenario.Variant) error {
	if len(j.Files) == 0 {
		return errors.New("--live takes real time, so it needs a short scenario, as in: ebb sim quick-pause --live")
	}
	if err := live.Check(variants[0].Scenario); err != nil {
		return fmt.Errorf("%s: %w", j.Files[0].Name, err)
	}
	if total := liveTime(variants); total > simlimit.LiveDuration {
		return fmt.Errorf("%w: the policies run one after another, which would take %s; the most is %s",
			sim.ErrLimit, units.FormatDuration(total), units.FormatDuration(simlimit.LiveDuration))
	}
	return nil
}

// compareLive plays each variant once in real time, and reports it beside its simulated runs.
func compareLive(
	ctx context.Context, j *study.Job, variants []scenario.Variant, simulated [][]run,
) (*report.Report, error) {
	stop := showTimePassing(j, liveTime(variants))
	defer stop()
	var (
		rows     []scenario.Variant
		runs     [][]run
		warnings []string
	)
	for i, v := range variants {
		played, err := live.Run(ctx, v.Scenario, sim.Seed{Base: j.Seed})
		if err != nil {
			return nil, fmt.Errorf("%s, live: %w", v.Name, err)
		}
		asSimulated, asLive := v, v
		asSimulated.Name += ", simulated"
		asLive.Name += ", live"
		rows = append(rows, asSimulated, asLive)
		runs = append(runs, simulated[i], []run{{Result: played.Result}})
		if played.Late > tooLate {
			warnings = append(warnings, fmt.Sprintf("this machine did not keep up under %s: it was behind for "+
				"%.1f%% of the time, so the live figures are in doubt; lower the rate", v.Name, 100*played.Late))
		}
	}
	r := newReport(rows, runs)
	r.Warnings = warnings
	r.Notes = append(r.Notes,
		j.RunsNote()+" Live figures are from one run, with the arrivals of the first simulated one.")
	return r, nil
}

// showTimePassing reports the job's progress in seconds, until stop is called.
func showTimePassing(j *study.Job, total time.Duration) (stop func()) {
	ticker, done := time.NewTicker(time.Second), make(chan struct{})
	seconds := int(total.Seconds())
	go func() {
		for elapsed := 1; ; elapsed++ {
			select {
			case <-done:
				return
			case <-ticker.C:
				// The bar must not fill while a run is still ending.
				if j.Progress != nil {
					j.Progress(min(elapsed, seconds), seconds+1)
				}
			}
		}
	}()
	return func() { done <- struct{}{} }
}
