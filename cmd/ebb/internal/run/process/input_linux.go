package process

import (
	"context"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"
)

// Nothing tells a writer that its pipe has been emptied, so lookAhead polls: often
// while the command keeps up, and seldom once it does not.
const (
	shortestPoll = 10 * time.Microsecond
	longestPoll  = 20 * time.Millisecond
)

// leavesUnreadInput means that replaying a descriptor takes nothing from its other readers.
const leavesUnreadInput = true

// lookAhead is a source that gives the command a copy of the stream's next bytes, and removes from the stream only
// those that the command then reads. The rest is left for the stream's next reader.
type lookAhead struct {
	stream int // a descriptor
	socket bool
	buffer []byte
}

// newSource returns the source that takes the least from f.
func newSource(f *os.File) source {
	stream := int(f.Fd())
	kind, err := unix.GetsockoptInt(stream, unix.SOL_SOCKET, unix.SO_TYPE)
	if err == nil && kind != unix.SOCK_STREAM {
		return &readAhead{stream: f} // a message cannot be consumed in part
	}
	return &lookAhead{stream: stream, socket: err == nil, buffer: make([]byte, chunkSize)}
}

func (*lookAhead) takesOnlyWhatIsRead() bool { return true }

func (s *lookAhead) feed(ctx context.Context, p *pipe, record func([]byte)) error {
	// Poll cannot wait for a context, so this pipe is closed when ctx ends.
	ended, end, err := os.Pipe()
	if err != nil {
		return err
	}
	defer ended.Close()
	defer end.Close()
	defer context.AfterFunc(ctx, func() { end.Close() })()
	endedFD := int32(ended.Fd())

	for {
		if err := s.consumeAsRead(ctx, p, record, endedFD); err != nil {
			return err
		}
		p.peeked, err = s.peek(p.writeEnd)
		switch {
		case errors.Is(err, unix.EAGAIN) || errors.Is(err, unix.EINTR):
			p.peeked = 0
			pollReadable(nil, endedFD, int32(s.stream))
		case err != nil:
			return readError(err)
		case p.peeked == 0:
			return nil
		}
	}
}

// peek copies the stream's next bytes into an empty pipe without consuming them.
// It returns how many, which is 0 at the stream's end.
func (s *lookAhead) peek(writeEnd *os.File) (n int, err error) {
	raw, err := writeEnd.SyscallConn()
	if err != nil {
		return 0, err
	}
	controlErr := raw.Control(func(fd uintptr) {
		if !s.socket {
			copied, teeErr := unix.Tee(s.stream, int(fd), 1<<30, unix.SPLICE_F_NONBLOCK)
			n, err = int(copied), teeErr
			return
		}
		n, _, err = unix.Recvfrom(s.stream, s.buffer, unix.MSG_PEEK|unix.MSG_DONTWAIT)
		if n > 0 {
			n, err = unix.Write(int(fd), s.buffer[:n])
		}
	})
	return n, errors.Join(controlErr, err)
}

// consumeAsRead removes the peeked bytes from the stream as the command reads them, until its pipe is empty or ctx
// ends.
func (s *lookAhead) consumeAsRead(ctx context.Context, p *pipe, record func([]byte), endedFD int32) error {
	began := time.Now()
	for {
		ended := ctx.Err() // this is asked before counting, so that the last count misses no read
		unread, err := unix.IoctlGetUint32(int(p.readEnd.Fd()), unix.TIOCINQ)
		if err != nil {
			return readError(err)
		}
		if read := p.peeked - int(unread); read > 0 {
			if err := s.consume(read, record); err != nil {
				return err
			}
			p.peeked -= read
			continue
		}
		if ended != nil || unread == 0 {
			return ended
		}
		pause := unix.NsecToTimespec(int64(min(shortestPoll+time.Since(began)/8, longestPoll)))
		pollReadable(&pause, endedFD)
	}
}

// consume removes up to count bytes from the stream, and records them.
func (s *lookAhead) consume(count int, record func([]byte)) error {
	// If another reader shares the stream and has been quicker, a read for the full count would block.
	present, err := unix.IoctlGetUint32(s.stream, unix.TIOCINQ)
	if err != nil {
		return readError(err)
	}
	for count = min(count, int(present)); count > 0; {
		n, err := unix.Read(s.stream, s.buffer[:min(count, len(s.buffer))])
		if err != nil {
			return readError(err)
		}
		if n == 0 {
			return nil
		}
		record(s.buffer[:n])
		count -= n
	}
	return nil
}

// pollReadable returns when one of the descriptors can be read or the limit has passed, or early for a signal.
func pollReadable(limit *unix.Timespec, files ...int32) {
	fds := make([]unix.PollFd, len(files))
	for i, fd := range files {
		fds[i] = unix.PollFd{Fd: fd, Events: unix.POLLIN}
	}
	_, _ = unix.Ppoll(fds, limit, nil)
}
