package lab

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"runtime"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
	"github.com/ebbretry/ebb/cmd/ebb/internal/parallel"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/lazy"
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
	view, err := b.runOnce(ctx, request, progress)
	// On many cores, runs that each fit may not fit together.
	if errors.Is(err, errMemory) && runtime.GOMAXPROCS(0) > 1 {
		return b.runOnce(parallel.Serial(ctx), request, progress)
	}
	return view, err
}

func (b bounds) runOnce(ctx context.Context, request runRequest, progress func(done, total int)) (*page.View, error) {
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
		if r, err = job.Run(ctx); err != nil {
			return errors.New(flagName().ReplaceAllString(err.Error(), "$1$2"))
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	return page.NewView(r)
}

// flagName finds the flags in a study's advice. The page has the same settings, with no dashes.
var flagName = lazy.Regexp(`(^| )--([a-z])`)

type cellRequest struct {
	runRequest
	Target string `json:"target"`
	Fault  string `json:"fault"`
}

type cellRun struct {
	Graph graph      `json:"graph"`
	View  *page.View `json:"view"`
}

// cell is the run behind one cell of a drill.
func (b bounds) cell(ctx context.Context, request cellRequest, _ func(int, int)) (any, error) {
	request.Study = study.Drill.Name
	job, err := newJob(request.runRequest)
	if err != nil {
		return nil, err
	}
	var run cellRun
	err = b.watch(ctx, func() {}, func(ctx context.Context) error {
		s, r, err := study.DrillCell(ctx, job, request.Target, request.Fault)
		if err == nil {
			run.Graph = newGraph(s)
			run.View, err = page.NewView(r)
		}
		return err
	})
	return run, err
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
	job := o.newJob()
	if o.study.MaxFiles > 0 {
		if _, err := parseScenario(request.Scenario); err != nil {
			return nil, err
		}
		job.Files = []study.File{scenarioFile(request.Scenario)}
	}
	for _, setting := range request.Settings {
		name, value := setting[0], setting[1]
		if err := o.set(job, name, value); err != nil {
			reason := policytext.Problem(err)
			return nil, &fault{Message: fmt.Sprintf("%s %s: %s", name, suggest.Quote(value), reason), Setting: name}
		}
		if len(job.Policies)+len(job.Rules) > maxPolicies {
			return nil, &fault{Message: fmt.Sprintf("the lab compares up to %d at a time; remove one, or use the command", maxPolicies), Setting: name}
		}
	}
	return job, nil
}
