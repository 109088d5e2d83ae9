package process

import (
	"syscall"
)

// shellStatus returns the exit status that a shell would give a process, and the signal that killed it, or 0.
// A process whose end is not known counts as killed.
func shellStatus(ended *syscall.WaitStatus) (int, syscall.Signal) {
	switch {
	case ended == nil:
		return SignalStatus(syscall.SIGKILL), syscall.SIGKILL
	case ended.Signaled():
		return SignalStatus(ended.Signal()), ended.Signal()
	}
	return ended.ExitStatus(), 0
}

// Exit statuses, as shells and timeout(1) have them.
const (
	StatusTimedOut  = 124
	StatusOwnError  = 125
	StatusCannotRun = 126
	StatusNotFound  = 127
)

// SignalStatus is how a shell reports death by sig.
func SignalStatus(sig syscall.Signal) int { return 128 + int(sig) }
