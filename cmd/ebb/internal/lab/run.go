package lab

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/explain"
	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/suggest"
)

// watchEvery is how often a job's progress is sent, and its bounds are checked.
const watchEvery = 100 * time.Millisecond

type runRequest struct {
	Study    string      `json:"study"`
	Settings [][2]string `json:"settings"` // names and values, as the user wrote them
	Scenario string      `json:"scenario"` // its text, never a file's name
}

func (b bounds) run(ctx context.Context, request runRequest, progress func(done, total int)) (any, error) {
	job, err := newJob(request)
	if err != nil {
		return nil, err
	}
	var done, total atomic.Int64
	job.Progress = func(d, t int) {
		done.Store(int64(d))
		total.Store(int64(t))
	}
	var r *report.Report
	err = b.watch(ctx, func() { progress(int(done.Load()), int(total.Load())) }, func(ctx context.Context) (err error) {
		r, err = job.Run(ctx)
		return err
	})
	if err != nil {
		return nil, err
	}
	return page.NewView(r)
}

type replayRequest struct {
	Settings [][2]string `json:"settings"`
	Slots    int         `json:"slots"`
}

// replay is the start of a channel's first run, for the animation.
func (b bounds) replay(ctx context.Context, request replayRequest, _ func(int, int)) (any, error) {
	job, err := newJob(runRequest{Study: study.Channel.Name, Settings: request.Settings})
	if err != nil {
		return nil, err
	}
	if len(job.Policies) > 1 || request.Slots > maxReplay {
		return nil, fmt.Errorf("a replay follows one policy, for up to %d slots", maxReplay)
	}
	var replays []study.ChannelReplay
	err = b.watch(ctx, func() {}, func(ctx context.Context) (err error) {
		replays, err = study.ChannelTrace(ctx, job, request.Slots)
		return err
	})
	if err != nil {
		return nil, err
	}
	return replays[0], nil
}

// watch does the work within the bounds, and calls tick now and then while it lasts.
func (b bounds) watch(ctx context.Context, tick func(), work func(context.Context) error) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	ended := make(chan error, 1)
	go func() { ended <- work(ctx) }()

	began, ticker := time.Now(), time.NewTicker(watchEvery)
	defer ticker.Stop()
	for {
		select {
		case err := <-ended:
			if err != nil && ctx.Err() != nil {
				return context.Cause(ctx)
			}
			return err
		case <-ticker.C:
			if err := b.exceeded(began); err != nil {
				stop(err)
			}
			tick()
		}
	}
}

func newJob(request runRequest) (*study.Job, error) {
	o, ok := offers[request.Study]
	if !ok {
		return nil, suggest.Unknown("study", request.Study, slices.Sorted(maps.Keys(offers)))
	}
	job := o.study.NewJob()
	job.LimitDivisor = limitDivisor
	if o.study.MaxFiles > 0 {
		if _, err := parseScenario(request.Scenario); err != nil {
			return nil, err
		}
		job.Files = []study.File{scenarioFile(request.Scenario)}
	}
	for _, setting := range request.Settings {
		name, value := setting[0], setting[1]
		if err := o.set(job, name, value); err != nil {
			reason := explain.Problem(err)
			return nil, &fault{Message: fmt.Sprintf("%s %s: %s", name, suggest.Quote(value), reason), Setting: name}
		}
		if len(job.Policies)+len(job.Rules) > maxPolicies {
			return nil, &fault{Message: fmt.Sprintf("the lab compares up to %d at a time; use the command for more", maxPolicies), Setting: name}
		}
	}
	return job, nil
}
