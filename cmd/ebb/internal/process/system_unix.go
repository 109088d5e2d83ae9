//go:build unix

package process

import (
	"errors"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

var endingSignals = []os.Signal{syscall.SIGHUP, syscall.SIGINT, syscall.SIGQUIT, syscall.SIGTERM}

// Die ends this process by sig, since a shell leaves a loop after Ctrl-C only if
// its child died that way. It returns if it cannot: Go would answer QUIT with a stack dump.
func Die(sig syscall.Signal) {
	if sig == syscall.SIGQUIT || signal.Ignored(sig) {
		return
	}
	signal.Reset(sig)
	if syscall.Kill(os.Getpid(), sig) == nil {
		time.Sleep(linger) // another thread may be the one to take it
	}
}

// SignalName is the name that kill(1) knows sig by.
func SignalName(sig syscall.Signal) string {
	if name := unix.SignalName(sig); name != "" {
		return name
	}
	return sig.String()
}

// createNamelessFile makes a private file that goes when its last user does.
func createNamelessFile() (*os.File, error) {
	file, err := os.CreateTemp("", "ebb-")
	if err != nil {
		return nil, err
	}
	if err := os.Remove(file.Name()); err != nil {
		file.Close()
		return nil, err
	}
	return file, nil
}

// needsNoHolding reports whether holding output back would only delay it: it is
// thrown away, or a failed attempt's would reach the same place through standard error.
func needsNoHolding(stdout, stderr *os.File) bool {
	out, _ := stdout.Stat()
	errs, _ := stderr.Stat()
	null, _ := os.Stat(os.DevNull)
	return os.SameFile(out, errs) || os.SameFile(out, null)
}

// writeOnly reports whether f was opened so that it cannot be read.
func writeOnly(f *os.File) bool {
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE == unix.O_WRONLY
}

func isBrokenPipe(err error) bool { return errors.Is(err, syscall.EPIPE) }

// readerGone reports, without writing, whether f is a pipe that nobody reads.
func readerGone(f *os.File) bool { return otherEndClosed(f) && isPipe(f) }

func otherEndClosed(f *os.File) bool {
	fds := []unix.PollFd{{Fd: int32(f.Fd()), Events: unix.POLLOUT}}
	_, err := unix.Poll(fds, 0)
	return err == nil && fds[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}

// stopReading makes a Read of the pipe fail, now or when it is next called.
func stopReading(pipe *os.File) { _ = pipe.SetReadDeadline(time.Now()) }

// copyBuffered copies what a pipe holds after stopReading, and reports whether that was its end.
func copyBuffered(w io.Writer, pipe *os.File) (ended bool, err error) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return false, err
	}
	const largestPipe = 1 << 20
	buffer, filled := make([]byte, largestPipe), 0
	err = raw.Control(func(fd uintptr) {
		for filled < len(buffer) {
			n, _ := unix.Read(int(fd), buffer[filled:]) // os.Pipe does not block
			if ended = n == 0; n <= 0 {
				return
			}
			filled += n
		}
	})
	if err == nil && filled > 0 {
		_, err = w.Write(buffer[:filled])
	}
	return ended, err
}

// relay leaves a process behind that copies pipe to w, or to nowhere if w is nil, for
// as long as the pipe has writers. Without a reader their next write would kill them.
func relay(w, pipe *os.File) bool {
	cmd, err := lookUp([]string{"cat"})
	if err != nil {
		return false
	}
	cmd.Stdin, cmd.Dir = pipe, "/"
	if w != nil {
		cmd.Stdout = w
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	if cmd.Start() != nil {
		return false
	}
	go func() { _ = cmd.Wait() }()
	return true
}
