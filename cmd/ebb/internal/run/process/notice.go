package process

import (
	"syscall"
	"time"
)

// Notice is news for the user that cannot wait for an attempt's end: [HeldLong], [Unstoppable] or [Undelivered].
type Notice interface{ notice() }

// HeldLong says that output has been held back for so long. It comes once in a run.
type HeldLong time.Duration

// Unstoppable is the id of a process that this one may not signal.
type Unstoppable int

// Undelivered is a signal for the command that came while none was running.
type Undelivered syscall.Signal

func (HeldLong) notice()    {}
func (Unstoppable) notice() {}
func (Undelivered) notice() {}

// heldLong is how long output is held before the user is told, who may be waiting for it.
var heldLong = 10 * time.Second

// notify prints the line that the Command's Describe gives for a notice.
func (r *Runner) notify(n Notice) {
	if line := r.command.Describe(n); line != "" {
		r.Print(line)
	}
}

func (r *Runner) notifyHeldLong() {
	r.saidHeldLong.Do(func() { r.notify(HeldLong(heldLong)) })
}
