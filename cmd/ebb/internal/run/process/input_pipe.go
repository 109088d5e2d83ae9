package process

import (
	"context"
	"io"
	"os"
	"sync/atomic"
	"time"
)

// pipedInput is a pipe or socket, which can be read only once. Each attempt reads a new pipe, which gets first
// what earlier attempts took from the source, and then more of the source.
type pipedInput struct {
	file   *os.File
	source source
	taken  spool // all that has been removed from the source
	pipe   pipe  // the current attempt's; it has no ends if the attempt reads file directly

	// paused is set if the attempt ended before its input did, and its pipe is still open for a background process.
	paused bool
	// unsent is how many bytes at the end of taken that pipe has yet to get.
	unsent int64
}

// source is a stream that can be read only once.
type source interface {
	// feed writes to the pipe until the stream or ctx ends. It records every byte that it removes from the stream.
	feed(ctx context.Context, p *pipe, record func([]byte)) error
	// takesOnlyWhatIsRead reports whether feeding a process that never reads leaves the stream as it was.
	takesOnlyWhatIsRead() bool
}

// pipe carries the input to one attempt.
type pipe struct {
	readEnd, writeEnd *os.File
	peeked            int // how many of the bytes in it are copies of bytes that are still in the stream
}

func (p *pipe) close() {
	p.readEnd.Close()
	p.writeEnd.Close()
}

func (in *pipedInput) open(last bool) (_ *os.File, err error) {
	if last {
		if in.pipe.readEnd == nil { // the only attempt can read the stream itself
			return in.file, nil
		}
		in.taken.limit = 0 // record no more
	}
	in.pipe.close()
	in.pipe.peeked, in.paused = 0, false
	in.pipe.readEnd, in.pipe.writeEnd, err = os.Pipe()
	return in.pipe.readEnd, err
}

// record keeps bytes for the next attempt. With no room for them this attempt still goes on, and lost reports it.
func (in *pipedInput) record(p []byte) {
	if in.taken.add(p) != nil {
		in.taken.close()
	}
}

func (in *pipedInput) lost() error { return in.taken.err }

func (in *pipedInput) supply(fail func(error)) (end func()) {
	if in.pipe.readEnd == nil {
		return func() {}
	}
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		var sent atomic.Int64
		err := in.taken.copyTo(countingWriter{in.pipe.writeEnd, &sent}, 0)
		in.unsent = in.taken.size() - sent.Load()
		if err == nil {
			err = in.source.feed(ctx, &in.pipe, in.record)
		}
		switch {
		case err == nil:
			in.pipe.writeEnd.Close()
		case ctx.Err() == nil:
			fail(err) // the pipe stays open, or the command would take a part for the whole
		default:
			in.paused = in.source.takesOnlyWhatIsRead()
		}
	}()
	return func() {
		cancel()
		if in.source.takesOnlyWhatIsRead() {
			// This ends a blocked write, and keeps the pipe open for a relay. It fails if the pipe is closed already.
			_ = in.pipe.writeEnd.SetWriteDeadline(time.Now())
		} else {
			in.pipe.writeEnd.Close()
		}
		<-done
		in.pipe.readEnd.Close()
	}
}

// close leaves a relay to feed a background process that still has the pipe open.
func (in *pipedInput) close() error {
	defer in.taken.close()
	defer in.pipe.close()
	if !in.paused || readerGone(in.pipe.writeEnd) {
		return nil
	}
	var unsent *os.File
	if in.unsent > 0 {
		var err error
		unsent, err = createNamelessFile()
		if err != nil {
			return err
		}
		defer unsent.Close()
		if err := in.taken.copyTo(io.NewOffsetWriter(unsent, 0), in.taken.size()-in.unsent); err != nil {
			return err
		}
	}
	return relayInput(in.pipe, unsent, in.file)
}
