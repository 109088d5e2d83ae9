package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

// chunkSize is what a pipe usually holds.
const chunkSize = 64 << 10

// output is one of an attempt's output streams. It is live if what the command writes goes on at once, and held if
// it is kept until the attempt is known to be the last. The command writes to a pipe that this process reads, unless
// the output is live and no pattern is looked for: then it writes straight to the caller's file.
type output struct {
	to         *os.File // the caller's file
	commandEnd *os.File // the file that the command writes to
	held       *spool   // nil if the output is live
	released   error    // why an output that was held has become live
	scanner    *scanner

	pipe       *os.File           // this process's end, or nil if there is no pipe
	pass       func([]byte) error // holds what was read from the pipe, or writes it on
	fail       func(error)        // stops the attempt
	done       chan struct{}      // closed when pump returns
	stillOpen  bool               // a background process still has the pipe open
	readerGone bool
}

// liveOutput is an output that is written on as it comes.
func liveOutput(to *os.File) *output {
	return &output{to: to, pass: func(p []byte) error {
		_, err := to.Write(p)
		return passOnError(err)
	}}
}

// stderrOutput is a live output that ignores failed writes, since a lost message is no reason to stop the command.
func stderrOutput(to *os.File) *output {
	return &output{to: to, pass: func(p []byte) error {
		_, _ = to.Write(p)
		return nil
	}}
}

// heldOutput is an output that keeps up to limit bytes back. It calls onHold before it holds any, which returns the
// timer of the notice that output is being held.
func heldOutput(to *os.File, limit int64, onHold func() *time.Timer) *output {
	o := liveOutput(to)
	o.held = &spool{limit: limit}
	writeOn := o.pass
	o.pass = func(p []byte) error {
		if o.held == nil {
			return writeOn(p)
		}
		if readerGone(to) {
			return ErrReaderGone
		}
		notice := onHold()
		if o.held.add(p) == nil {
			return nil
		}
		notice.Stop()
		if err := o.release(); err != nil {
			return err
		}
		return writeOn(p)
	}
	return o
}

// release makes a held output live, once it has no room for more. The command goes on as it would without ebb,
// but no other attempt can now take its place.
func (o *output) release() error {
	held := o.held
	defer held.close()
	o.held, o.released = nil, held.err
	return passOnError(held.copyTo(o.to, 0))
}

func passOnError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("cannot pass on the command's output: %w", err)
}

// open sets commandEnd, and starts to read the pipe if the output needs one.
func (o *output) open(patterns []*Pattern, fail func(error)) (err error) {
	o.scanner = newScanner(patterns)
	if o.held == nil && len(patterns) == 0 {
		o.commandEnd = o.to
		return nil
	}
	o.pipe, o.commandEnd, err = os.Pipe()
	if err != nil {
		return err
	}
	o.fail, o.done = fail, make(chan struct{})
	go o.pump()
	return nil
}

// Write searches a piece of the command's output, and then holds it or writes it on.
func (o *output) Write(p []byte) (int, error) {
	o.scanner.scan(p)
	return len(p), o.pass(p)
}

// pump carries the output until the pipe ends or await stops it. It leaves the pipe open only for a relay to take over.
func (o *output) pump() {
	defer close(o.done)
	defer o.scanner.end()
	err := o.copyPipe()
	switch {
	case errors.Is(err, ErrReaderGone) || isBrokenPipe(err):
		o.readerGone = true // closing the pipe tells the command, as the reader would have
	case err != nil:
		o.fail(err)
	case o.stillOpen:
		return
	}
	o.pipe.Close()
}

// copyPipe reads the pipe to its end or, after stopReading, as far as it has been written.
func (o *output) copyPipe() error {
	buffer := make([]byte, chunkSize)
	for {
		n, err := o.pipe.Read(buffer)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err != nil {
			ended, err := copyBuffered(o, o.pipe)
			o.stillOpen = !ended && err == nil
			return err
		}
		if _, err := o.Write(buffer[:n]); err != nil {
			return err
		}
	}
}

// await waits for the pipe to end. Past the deadline it takes only what is
// already there, which includes all that the command itself wrote.
func (o *output) await(deadline time.Time) {
	if o.pipe == nil {
		return
	}
	for wait := time.Until(deadline); ; wait = survivorPoll {
		select {
		case <-o.done:
			return
		case <-time.After(wait):
			stopReading(o.pipe)
		}
	}
}

// handOver frees what is held, and sends what a background process writes later to w, or nowhere if w is nil.
func (o *output) handOver(w *os.File) error {
	if o.held != nil {
		o.held.close()
	}
	if !o.stillOpen {
		return nil
	}
	o.stillOpen = false
	defer o.pipe.Close()
	return relayOutput(w, o.pipe)
}
