package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

var (
	endingSignals  = []os.Signal{syscall.SIGINT, syscall.SIGTERM}
	commandSignals []os.Signal
)

// Die returns at once, since Windows has no death by signal.
func Die(syscall.Signal) {}

// SignalName describes sig.
func SignalName(sig syscall.Signal) string { return sig.String() }

// detached returns the attributes of a process that the console's Ctrl-C does not reach.
func detached() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{CreationFlags: windows.CREATE_NEW_PROCESS_GROUP}
}
