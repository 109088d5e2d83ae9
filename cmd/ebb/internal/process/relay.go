package process

import (
	"fmt"
	"os"
	"os/exec"
)

// RelayFlag makes "ebb run" copy its input to its output, and nothing else.
const RelayFlag = "relay"

// relay leaves a process behind that copies pipe to w, or to nowhere if w is nil, for
// as long as the pipe has writers. Without a reader their next write would kill them.
// The process is this program again, since a container may hold no other.
func relay(w, pipe *os.File) error {
	self, err := os.Executable()
	if err == nil {
		cmd := &exec.Cmd{Path: self, Args: []string{"ebb", "run", "--" + RelayFlag}, Stdin: pipe, Dir: "/", SysProcAttr: detached()}
		if w != nil {
			cmd.Stdout = w
		}
		if err = cmd.Start(); err == nil {
			go func() { _ = cmd.Wait() }()
			return nil
		}
	}
	return fmt.Errorf("cannot pass on what a background process has yet to write: %w", err)
}
