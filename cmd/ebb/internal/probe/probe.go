// Package probe is ebb probe, which learns a client's retry policy from outside.
//
// A run is one execution of the client's command against a server of its own. A script says which attempts that server
// fails, and with which fault (script.go), and a transcript is what it then saw arrive (transcript.go). The prober
// plays many runs, most of them at once, in steps that each answer one question: which faults are retried (faults.go),
// how many attempts there are and with what waits (series.go, and package fit), and what limits an attempt (timeout.go)
// or a whole call (within.go). Method probe gives their order.
//
// A gap is the time that the server sees between a failure and the next attempt. It is the client's wait, plus noise
// from a busy machine (noise.go). Nothing is guessed: what no run showed stays nil in the [Result], and NotMeasured
// says why.
//
// A request that is not failed gets 200 with the body {}, and the report has no arguments, paths, header values or
// bodies. Attempts and faults are counted rather than timed, so they hold even for a rough policy, except for refused
// connections and a client that hedges. The finding no-limit is a warning only if over 100 retries met no guard. The
// lines for a known file list a fault that was not measured as retried, which is the harder case, and are left out for
// nested loops.
package probe

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// Config says what to probe.
type Config struct {
	Args []string
	// Addr, if set, is where every run listens. They then take turns.
	Addr string
	// Limit bounds the whole probe.
	Limit time.Duration
	// Progress is called after each run, with the runs done and planned so far. Any goroutine may call it.
	Progress func(done, total int)
}

const (
	// mostAttempts is where a call that goes on is taken never to end.
	mostAttempts = 300
	// mostRequests is where a run is stopped.
	mostRequests = 20_000
	// mostConnections is the most that all runs together may have open. One more ends the probe.
	mostConnections = 10_000
	mostHeaderBytes = 64 << 10
)

// Run probes a command.
func Run(ctx context.Context, c Config) (*Result, error) {
	batch := process.NewBatch()
	defer batch.Close()
	command := client{batch: batch, args: c.Args, addr: c.Addr, connections: new(atomic.Int64)}
	return newProber(c, command.play).probe(ctx)
}

// A prober plays runs and draws the conclusions. Its try methods play runs, and its judge methods
// conclude from runs that have been played.
type prober struct {
	Config
	play  func(*liveRun) error // runs the command; tests put a simulated client here
	began time.Time
	ctx   context.Context
	fail  context.CancelCauseFunc // ends the probe with an error
	// starting has a place for each command that may be starting. More would disturb the timing of the rest.
	starting    chan struct{}
	done, total atomic.Int64 // counts of runs, for Progress
	noiseMeter  noiseMeter

	healthy transcript // a run in which nothing fails
	call    call       // the command's first call, which is the one that is probed
	// rejectsSuccess is set if the command takes the server's success for a failure.
	rejectsSuccess bool
	// hedgesQuickly is set if a stall of the machine could set off the client's hedge.
	hedgesQuickly bool
	// overlaps is set if a hang brings a second attempt while the first is still open.
	overlaps     bool
	notedOrphans sync.Once

	// mu guards the result's NotMeasured, Notes, RetriesOn and Post. Each other field has one step that writes it.
	mu     sync.Mutex
	result Result
}

func newProber(c Config, play func(*liveRun) error) *prober {
	return &prober{
		Config:   c,
		play:     play,
		began:    time.Now(),
		starting: make(chan struct{}, runtime.GOMAXPROCS(0)),
		result:   Result{RetriesOn: map[Fault]*bool{}, NotMeasured: map[string]string{}},
	}
}

// probe takes every step. Steps run together unless one needs what another finds.
func (p *prober) probe(ctx context.Context) (*Result, error) {
	p.ctx, p.fail = context.WithCancelCause(ctx)
	defer p.fail(nil)
	go p.noiseMeter.watch(p.ctx)
	if err := p.survey(); err != nil {
		return nil, err
	}
	p.tryHedge(quickHedge)
	p.hedgesQuickly = p.result.Hedge != nil
	p.together(p.tryFaults, p.tryRestarts)
	var hangs, slow, series []transcript
	var guard transcript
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
