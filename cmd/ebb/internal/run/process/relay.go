package process

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"time"
)

// A relay is a process that is left behind to carry a stream for one that outlives the command.
// It is this program again, since a container may hold no other.

// RelayFlag makes "ebb run" call Relay, and nothing else.
const RelayFlag = "relay"

// startRelay starts a relay that copies from one file to another, or to nowhere if to is nil.
func startRelay(to, from *os.File, extra []*os.File, args ...string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := &exec.Cmd{
		Path:        self,
		Args:        append([]string{"ebb", "run", "--" + RelayFlag}, args...),
		Stdin:       from,
		ExtraFiles:  extra,
		Dir:         "/", // so that it keeps no file system busy
		SysProcAttr: detached(),
	}
	if to != nil {
		cmd.Stdout = to
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	go func() { _ = cmd.Wait() }()
	return nil
}

// relayOutput copies pipe to w, or to nowhere if w is nil, for as long as the pipe has writers.
// Without a reader their next write would kill them.
func relayOutput(w, pipe *os.File) error {
	if err := startRelay(w, pipe, nil); err != nil {
		return fmt.Errorf("cannot pass on what a background process has yet to write: %w", err)
	}
	return nil
}

// relayInput goes on feeding p for as long as it has readers: first the file unsent, if there is one, and then the
// stream.
func relayInput(p pipe, unsent, stream *os.File) error {
	if unsent == nil {
		return startRelay(p.writeEnd, stream, nil, strconv.Itoa(p.peeked))
	}
	return startRelay(p.writeEnd, stream, []*os.File{unsent}, "0", "unsent")
}

// Relay does a relay's work, which is to copy standard input to standard output.
//
// With no arguments it relays an output. Otherwise it relays an input, and takes from it only what is read. The first
// argument is then how many peeked bytes the pipe has already, and a second says to send descriptor 3 first.
func Relay(args []string) error {
	if len(args) == 0 {
		_, err := io.Copy(os.Stdout, os.Stdin)
		return err
	}
	peeked, err := strconv.Atoi(args[0])
	if err == nil && len(args) > 1 {
		_, err = io.Copy(os.Stdout, os.NewFile(stderrFD+1, args[1]))
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		defer cancel()
		for ctx.Err() == nil && !readerGone(os.Stdout) {
			time.Sleep(survivorPoll)
		}
	}()
	// Either end of a pipe tells how much is in it, so the write end can stand for both.
	p := &pipe{readEnd: os.Stdout, writeEnd: os.Stdout, peeked: peeked}
	return newSource(os.Stdin).feed(ctx, p, func([]byte) {})
}
