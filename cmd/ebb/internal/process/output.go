package process

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"

	"golang.org/x/term"
)

// chunkSize is what a pipe usually holds.
const chunkSize = 64 << 10

// output is one of an attempt's two output streams. When it need be neither held
// back nor searched, the command writes straight to the caller's file.
type output struct {
	commandEnd *os.File
	live       *os.File // where the output goes as it comes, or nil if it is held
	held       spool
	scanner    *scanner

	pipe       *os.File // nil if the command writes straight to live
	pass       func([]byte) error
	fail       func(error)
	done       chan struct{}
	stillOpen  bool // a background process holds the pipe
	readerGone bool
}

func openOutputs(c Command, fail func(error)) (stdout, stderr *output, err error) {
	stdout = &output{live: c.Stdout, pass: func(p []byte) error {
		if _, err := c.Stdout.Write(p); err != nil {
			return fmt.Errorf("cannot pass on the command's output: %w", err)
		}
		return nil
	}}
	if !c.Stream && !term.IsTerminal(int(c.Stdout.Fd())) && !needsNoHolding(c.Stdout, c.Stderr) {
		stdout.live, stdout.pass = nil, func(p []byte) error {
			if readerGone(c.Stdout) {
				return ErrReaderGone
			}
			return stdout.held.add(p)
		}
	}
	stderr = &output{live: c.Stderr, pass: func(p []byte) error {
		_, _ = c.Stderr.Write(p) // a lost message is no reason to stop the command
		return nil
	}}
	if err := stdout.open(c.Patterns, fail); err != nil {
		return nil, nil, err
	}
	if err := stderr.open(c.Patterns, fail); err != nil {
		stdout.started()
		return nil, nil, err
	}
	return stdout, stderr, nil
}

func (o *output) open(patterns []*Pattern, fail func(error)) (err error) {
	o.scanner = newScanner(patterns)
	if o.live != nil && len(patterns) == 0 {
		o.commandEnd = o.live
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
