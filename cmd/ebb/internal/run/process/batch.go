package process

import (
	"context"
	"math/rand/v2"
	"os"
	"os/signal"
	"slices"
	"strconv"
	"syscall"
)

const batchMarkName = "EBB_BATCH_ID"

// A Batch runs commands side by side, with no input or output, and leaves none of their processes behind.
type Batch struct{ id string }

// NewBatch returns a batch, which must be closed.
func NewBatch() *Batch { return &Batch{strconv.FormatUint(rand.Uint64(), 36)} }

// Run returns the command's exit status, once it has ended or ctx has. It kills all that the command started,
// and reports whether any of that had outlived the command, where the system can tell.
func (b *Batch) Run(ctx context.Context, args []string, variables map[string]string) (status int, orphans bool, err error) {
	path, err := lookUp(args[0])
	if err != nil {
		return 0, false, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return 0, false, err
	}
	defer null.Close()
	env := setVariable(os.Environ(), batchMarkName, b.id)
	for name, value := range variables {
		env = setVariable(env, name, value)
	}
	g, err := startGroup(path, args, env, []*os.File{null, null, null}, nil)
	if err != nil {
		return 0, false, startError(args[0], path, err)
	}
	defer g.close()
	ended := make(chan *syscall.WaitStatus, 1)
	go func() { ended <- g.wait() }()
	var a Attempt
	select {
	case how := <-ended:
		a.record(how, false)
		orphans = g.killLeftovers()
	case <-ctx.Done():
		if g.kill(); !g.leaderRefuses() {
			<-ended
		}
		a.record(nil, false)
	}
	return a.Status, orphans, nil
}

// Close kills the daemons that the commands started, where the system can find them.
func (b *Batch) Close() { killMarked(batchMarkName + "=" + b.id) }

// WithVariable lists the processes that were given this variable, where the system can find them.
func WithVariable(name, value string) []int { return marked(name + "=" + value) }

// UntilSignal returns a context that ends at a signal which would have ended this process.
// Caught stops catching them, and returns the one that came, or 0.
func UntilSignal(parent context.Context) (_ context.Context, caught func() syscall.Signal) {
	ctx, cancel := context.WithCancel(parent)
	signals, first := make(chan os.Signal, 1), make(chan syscall.Signal, 1)
	signal.Notify(signals, slices.DeleteFunc(slices.Clone(endingSignals), signal.Ignored)...)
	go func() {
		defer close(first)
		select {
		case sig := <-signals:
			first <- sig.(syscall.Signal)
			cancel()
		case <-ctx.Done():
		}
	}()
	return ctx, func() syscall.Signal {
		signal.Stop(signals)
		cancel()
		return <-first
	}
}
