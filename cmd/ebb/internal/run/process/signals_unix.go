//go:build unix

package process

import (
	"os"
	"os/signal"
	"slices"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var (
	// endingSignals end the run.
	endingSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}
	// commandSignals go to the command alone, and mean what it takes them to mean.
	commandSignals = []os.Signal{syscall.SIGUSR1, syscall.SIGUSR2, syscall.SIGALRM}
)

// Die ends this process by sig, since a shell leaves a loop after Ctrl-C only if its child
// died that way. It returns if it cannot: Go would answer QUIT with a stack dump, and ignore USR1.
func Die(sig syscall.Signal) {
	if sig == syscall.SIGQUIT || slices.Contains(commandSignals, os.Signal(sig)) || signal.Ignored(sig) {
		return
	}
	signal.Reset(sig)
	if syscall.Kill(os.Getpid(), sig) == nil {
		time.Sleep(linger) // the signal may go to another thread, and take a moment
	}
}

// SignalName is the name that kill(1) knows sig by.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return sig.String()
}

// detached returns the attributes of a process that the terminal's signals do not reach.
func detached() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setsid: true} }
