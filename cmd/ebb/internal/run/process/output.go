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

// output is one of an attempt's output streams. When it need be neither held
// back nor searched, the command writes straight to the caller's file.
type output struct {
	to         *os.File // the caller's
	commandEnd *os.File
	held       *spool // nil if the output goes on as it comes
	scanner    *scanner

	pipe       *os.File // nil if the command writes straight to the caller's file
	pass       func([]byte) error
	fail       func(error)
	done       chan struct{}
	stillOpen  bool // a background process holds the pipe
	readerGone bool
}

func liveOutput(to *os.File) *output {
	return &output{to: to, pass: func(p []byte) error {
		if _, err := to.Write(p); err != nil {
			return fmt.Errorf("cannot pass on the command's output: %w", err)
		}
		return nil
	}}
}

// messageOutput is standard error. A lost message is no reason to stop the command.
func messageOutput(to *os.File) *output {
	return &output{to: to, pass: func(p []byte) error {
		_, _ = to.Write(p)
		return nil
	}}
}

// heldOutput calls holding before it holds anything.
func heldOutput(to *os.File, limit int64, holding func()) *output {
	held := &spool{limit: limit}
	return &output{to: to, held: held, pass: func(p []byte) error {
		if readerGone(to) {
			return ErrReaderGone
		}
		holding()
		if err := held.add(p); err != nil {
			return fmt.Errorf("cannot hold back the command's output: %w", err)
		}
		return nil
	}}
}

func (o *output) open(patterns []*Pattern, fail func(error)) (err error) {
	o.scanner = newScanner(patterns)
	if o.held == nil && len(patterns) == 0 {
		o.commandEnd = o.to
		return nil
	}
	if o.pipe, o.commandEnd, err = os.Pipe(); err != nil {
		return err
	}
	o.fail, o.done = fail, make(chan struct{})
	go o.pump()
	return nil
}

// started gives up this process's copy of the command's end, so that the pipe can end.
func (o *output) started() {
	if o.pipe != nil {
		o.commandEnd.Close()
	}
}

func (o *output) Write(p []byte) (int, error) {
	o.scanner.scan(p)
	return len(p), o.pass(p)
}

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
