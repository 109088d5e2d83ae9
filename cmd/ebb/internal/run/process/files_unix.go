//go:build unix

package process

import (
	"errors"
	"io"
	"os"
	"strconv"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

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

// needsNoHolding reports whether output is thrown away, or shares a log with
// standard error, which is live and whose lines must stay in order with it.
func needsNoHolding(output, stderr *os.File) bool {
	out, _ := output.Stat()
	null, _ := os.Stat(os.DevNull)
	return sameFile(output, stderr) || os.SameFile(out, null)
}

// inheritedFiles lists the descriptors from 3 up that this process was started with, and nil
// for the gaps. From now on they go only to a process that is given them.
func inheritedFiles() (files []*os.File) {
	folder, err := os.Open("/dev/fd")
	if err != nil {
		return nil
	}
	defer folder.Close()
	names, _ := folder.Readdirnames(0)
	for _, name := range names {
		fd, _ := strconv.Atoi(name)
		if fd <= stderrFD || !isInherited(fd) || nearFileLimit(fd) {
			continue
		}
		unix.CloseOnExec(fd)
		for len(files) < fd-stderrFD {
			files = append(files, nil)
		}
		files[fd-stderrFD-1] = os.NewFile(uintptr(fd), "/dev/fd/"+name)
	}
	return files
}

// isInherited reports whether fd is open and came from the parent process. Go opens all its own with close-on-exec.
func isInherited(fd int) bool {
	flags, err := unix.FcntlInt(uintptr(fd), unix.F_GETFD, 0)
	return err == nil && flags&unix.FD_CLOEXEC == 0
}

// nearFileLimit reports whether fd must be left to pass by itself: to hand descriptors
// to a new process, Go needs some free numbers above the highest of them.
func nearFileLimit(fd int) bool {
	const room = 32
	var limit unix.Rlimit
	if err := unix.Getrlimit(unix.RLIMIT_NOFILE, &limit); err != nil {
		return false
	}
	return uint64(fd+room) >= uint64(limit.Cur) //nolint:unconvert // signed on FreeBSD
}

func readOnly(f *os.File) bool  { return openedFor(f, unix.O_RDONLY) }
func writeOnly(f *os.File) bool { return openedFor(f, unix.O_WRONLY) }

func openedFor(f *os.File, mode int) bool {
	flags, err := unix.FcntlInt(f.Fd(), unix.F_GETFL, 0)
	return err == nil && flags&unix.O_ACCMODE == mode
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
			if n <= 0 {
				ended = n == 0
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
