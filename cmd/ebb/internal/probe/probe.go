// Package probe learns a client's retry policy from outside. It runs the client many times
// against a server that fails by script, and reasons from the attempts that arrive.
//
// What it did not see stays nil, and NotMeasured says why.
package probe

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// Config says what to probe.
type Config struct {
	Args []string
	// Addr, if set, is where every trial listens. They then take turns.
	Addr string
	// Limit bounds the whole probe.
	Limit time.Duration
	// Progress is told of each run that is planned or done. Any goroutine may call it.
	Progress func(done, total int)
}

// Result is what was seen of the command's first call.
type Result struct {
	Runs   int
	Method string // "gRPC" for a gRPC call
	Calls  int    // that the command makes when none fails

	// Faults lists those that were tried, in order. RetriesOn has an entry for each.
	Faults    []Fault
	RetriesOn map[Fault]*bool

	// Fault is the one on which the attempts and waits were measured.
	Fault    Fault
	Attempts *int
	// MostAttempts is the most that one call was seen to make. Endless is set if it had still not given up.
	MostAttempts int
	Endless      bool
	// Gaps are the waits of each call, and Layers the loops that explain them, the outermost first.
	Gaps   [][]time.Duration
	Layers []fit.Layer
	// FewRuns is set if time ran out before the fit was good, and Disturbed if the machine was too busy for it to be.
	FewRuns, Disturbed bool
	// Noise is how much a busy machine may have added to each wait.
	Noise time.Duration

	Timeout, Within *time.Duration
	// Hedge is how long an attempt goes unanswered before a second is raced with it.
	Hedge           *time.Duration
	HeedsRetryAfter *bool
	Post            *Post
	Guard           *Guard

	NotMeasured map[string]string // why, by the name of the setting or fault
	Notes       []string
}

const (
	// mostAttempts is where a call that goes on is taken never to end.
	mostAttempts = 300
	// A run is stopped after mostRequests, and the probe if its runs hold over mostConnections between them.
	mostRequests, mostConnections = 20_000, 10_000
	mostHeaderBytes               = 64 << 10
)

// Run probes a command.
func Run(ctx context.Context, c Config) (*Result, error) {
	batch := process.NewBatch()
	defer batch.Close()
	return newProber(c, command{batch, c.Args, c.Addr, new(atomic.Int64)}.play).probe(ctx)
}

type prober struct {
	Config
	play  func(*trial) error
	began time.Time
	ctx   context.Context
	fail  context.CancelCauseFunc
	// starting has a place for each command that may be starting. More would disturb the timing of the rest.
	starting    chan struct{}
	done, total atomic.Int64
	lateness    lateness

	healthy trace // a run in which nothing fails
	call    call
	// rejects is set if the command takes the server's success for a failure.
	rejects bool
	// hedgesQuickly is set if a stall could set off its hedge. overlaps is set if a hang brings a second attempt, with the first still open.
	hedgesQuickly, overlaps bool
	orphaned                sync.Once

	mu     sync.Mutex // for NotMeasured, Notes and RetriesOn. Each other field has one step that writes it.
	result Result
}

func newProber(c Config, play func(*trial) error) *prober {
	return &prober{
		Config: c, play: play, began: time.Now(), starting: make(chan struct{}, runtime.GOMAXPROCS(0)),
		result: Result{RetriesOn: map[Fault]*bool{}, NotMeasured: map[string]string{}},
	}
}

func (p *prober) probe(ctx context.Context) (*Result, error) {
	p.ctx, p.fail = context.WithCancelCause(ctx)
	defer p.fail(nil)
	go p.lateness.watch(p.ctx)
	if err := p.survey(); err != nil {
		return nil, err
	}
	p.tryHedge(quickHedge)
	p.hedgesQuickly = p.result.Hedge != nil
	p.together(p.tryFaults, p.tryRestarts)
	var hangs, slow, series []trace
	var guard trace
	if p.result.Fault == "" {
		hangs = p.tryHang() // it may be the one fault that is retried
	}
	p.together(
		func() {
			series = p.trySeries()
			p.together(p.tryRetryAfter, func() { p.tryRefusal(series) })
		},
		func() {
			if hangs == nil {
				hangs = p.tryHang()
			}
			slow = p.trySlow()
		},
		p.tryLaterPost,
		func() { guard = p.failEveryCall() },
	)
	p.discountWait(hangs)
	p.findWithin(slices.Concat(series, slow), hangs)
	p.judgeGuard(guard)
	p.judgePost()
	p.judgeNoRetries()
	p.qualifyFit()
	p.result.Runs = int(p.done.Load())
	return &p.result, context.Cause(p.ctx)
}

func (p *prober) takesTurns() bool { return p.Addr != "" }

// at is the time when a share of the limit will have passed.
func (p *prober) at(share float64) time.Time {
	return p.began.Add(time.Duration(share * float64(p.Limit)))
}

// together does the steps side by side or, where trials take turns, in order.
func (p *prober) together(steps ...func()) {
	var group sync.WaitGroup
	for _, step := range steps {
		if p.takesTurns() {
			step()
		} else {
			group.Go(step)
		}
	}
	group.Wait()
}

// runAll plays each script once.
func (p *prober) runAll(scripts ...script) []trace {
	traces := make([]trace, len(scripts))
	var steps []func()
	p.total.Add(int64(len(scripts)))
	for i, s := range scripts {
		steps = append(steps, func() { traces[i] = p.playOnce(s) })
	}
	p.together(steps...)
	return traces
}

func (p *prober) run(s script) trace { return p.runAll(s)[0] }

// playOnce gives an empty trace if there is no time left.
func (p *prober) playOnce(s script) trace {
	if s.deadline.IsZero() {
		s.deadline = p.at(1)
	}
	// Killing the command would leave a proxy's retries to arrive in the next trial.
	s.stop = s.stop && s.call.alike == 1 && (!p.takesTurns() || p.rejects)
	running, finish := context.WithDeadline(p.ctx, s.deadline)
	defer finish()
	select {
	case p.starting <- struct{}{}:
	case <-running.Done():
		p.total.Add(-1)
		return trace{}
	}
	started := sync.OnceFunc(func() { <-p.starting })
	defer started()
	if running.Err() != nil {
		p.total.Add(-1)
		return trace{}
	}
	if s.closedFor > 0 && s.failures == 0 { // its first request will not be seen
		defer time.AfterFunc(p.healthy.attempts[0].start, started).Stop()
	}
	t := &trial{script: s, began: time.Now(), running: running, finish: finish, reached: started, overtaken: make(chan struct{})}
	if s.patience > 0 {
		defer time.AfterFunc(s.patience, func() {
			if t.result().requests == 0 {
				finish()
			}
		}).Stop()
	}
	if err := p.play(t); err != nil {
		p.fail(err)
	}
	p.Progress(int(p.done.Add(1)), int(p.total.Load()))
	seen := t.result()
	if len(seen.attempts) > 0 && seen.closed == 0 {
		p.lateness.starts.add(seen.attempts[0].start)
	}
	// A process that is left only when a call fails may be the one that would have retried it.
	if seen.gaveUp() && seen.orphans && !p.healthy.orphans {
		seen.ended = false
		p.orphaned.Do(func() {
			p.note("The command ended while a process that it started was still at work, and that cut some runs short. Have it wait for them all.")
		})
	}
	return seen
}

func (p *prober) unmeasured(name, why string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.NotMeasured[name] = fmt.Sprintf(why, args...)
}

// measured takes back what unmeasured said.
func (p *prober) measured(name string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.result.NotMeasured, name)
}

func (p *prober) note(text string, args ...any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.result.Notes = append(p.result.Notes, fmt.Sprintf(text, args...))
}

// Reasons that several steps share.
const (
	noTime    = "the time limit came first"
	noRetries = "no retry was seen"
	hedged    = "a slow attempt is hedged"
	lookAlike = "the command's calls look alike; give each its own path or query"
)

func known[T any](value T) *T { return &value }
