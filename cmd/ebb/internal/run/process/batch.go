package process

import (
	"context"
	"math/rand/v2"
	"os"
	"strconv"
	"syscall"
)

// batchVariable is in the environment of every process of a batch, so that even a daemon can be found and killed.
const batchVariable = "EBB_BATCH_ID"

// A Batch runs commands side by side, with no input or output, and leaves none of their processes behind.
type Batch struct{ id string }

// NewBatch returns a batch, which must be closed.
func NewBatch() *Batch { return &Batch{strconv.FormatUint(rand.Uint64(), 36)} }

// Exit is how one of a batch's commands ended.
type Exit struct {
	// Status is the exit status as a shell gives it.
	Status int
	// LeftProcesses is set if a process that the command started outlived it, where the system can tell.
	LeftProcesses bool
}

// Run runs a command with some more environment variables, until it ends or ctx does.
// It then kills all that the command started.
func (b *Batch) Run(ctx context.Context, args []string, variables map[string]string) (Exit, error) {
	path, err := lookUp(args[0])
	if err != nil {
		return Exit{}, err
	}
	null, err := os.OpenFile(os.DevNull, os.O_RDWR, 0)
	if err != nil {
		return Exit{}, err
	}
	defer null.Close()
	env := setVariable(os.Environ(), batchVariable, b.id)
	for name, value := range variables {
		env = setVariable(env, name, value)
	}
	g, err := startGroup(path, args, env, []*os.File{null, null, null}, nil)
	if err != nil {
		return Exit{}, startError(args[0], path, err)
	}
	defer g.close()
	ended := make(chan *syscall.WaitStatus, 1)
	go func() { ended <- g.wait() }()
	var exit Exit
	select {
	case how := <-ended:
		exit.Status, _ = shellStatus(how)
		exit.LeftProcesses = g.killLeftovers()
	case <-ctx.Done():
		g.kill()
		if !g.leaderIsUnstoppable() {
			<-ended
		}
		exit.Status = SignalStatus(syscall.SIGKILL)
	}
	return exit, nil
}

// Close kills the daemons that the commands started, where the system can find them.
func (b *Batch) Close() { killTagged(batchVariable + "=" + b.id) }

// WithVariable lists the processes that were given this variable, where the system can find them.
func WithVariable(name, value string) []int { return tagged(name + "=" + value) }
