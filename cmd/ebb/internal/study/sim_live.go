//go:build !js

package study

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/service/live"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// tooLate is the share of its time that a live run may be behind, before it measures the machine, not the scenario.
const tooLate = 0.01

func (j *Job) checkLive(s *service.Scenario, policies int) error {
	if len(j.Files) == 0 {
		return errors.New("--live takes real time, so it needs a short scenario, as in: ebb sim quick-pause --live")
	}
	if err := live.Check(s); err != nil {
		return fmt.Errorf("%s: %w", j.Files[0].Name, err)
	}
	if total := s.Duration * time.Duration(policies); total > simlimit.LiveDuration {
		return fmt.Errorf("%w: the policies run one after another, which would take %s; the most is %s",
			sim.ErrLimit, units.FormatDuration(total), units.FormatDuration(simlimit.LiveDuration))
	}
	return nil
}

// compareLive plays each variant once in real time, and reports it beside its simulated runs.
func (j *Job) compareLive(ctx context.Context, variants []variant, simulated [][]simRun) (*report.Report, error) {
	s := variants[0].scenario
	defer j.showTimePassing(s.Duration * time.Duration(len(variants)))()
	var (
		names    []namedPolicy
		results  [][]simRun
		warnings []string
	)
	for i, v := range variants {
		played, err := live.Run(ctx, v.scenario, sim.Seed{Base: j.Seed})
		if err != nil {
			return nil, fmt.Errorf("%s, live: %w", v.Name, err)
		}
		names = append(names, namedPolicy{Name: v.Name + ", simulated", Text: v.Text}, namedPolicy{Name: v.Name + ", live", Text: v.Text})
		results = append(results, simulated[i], []simRun{{Result: played.Result}})
		if played.Late > tooLate {
			warnings = append(warnings, fmt.Sprintf("this machine did not keep up under %s: it was behind for %.1f%% of the time, so the live figures are in doubt; lower the rate",
				v.Name, 100*played.Late))
		}
	}
	r := simReport(s, names, results)
	r.Warnings = warnings
	r.Notes = append(r.Notes, j.averaged()+" Live figures are from one run, with the arrivals of the first simulated one.")
	return r, nil
}

// showTimePassing reports progress in seconds until its result is called.
func (j *Job) showTimePassing(total time.Duration) (stop func()) {
	ticker, done := time.NewTicker(time.Second), make(chan struct{})
	go func() {
		for elapsed, seconds := 1, int(total.Seconds())+1; ; elapsed++ {
			select {
			case <-done:
				return
			case <-ticker.C:
				if j.Progress != nil {
					j.Progress(min(elapsed, seconds-1), seconds)
				}
			}
		}
	}()
	return func() { done <- struct{}{} }
}
