package command_test

import (
	"bufio"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

// This takes the ten seconds that a user would wait.
func TestRunSuggestsStreamForACommandThatNeverEnds(t *testing.T) {
	need.Program(t, "tail")
	file := rig.WriteFile(t, "log", "a line\n")
	cmd := exec.Command("ebb", "run", "--deadline", "5m", "--", "tail", "-f", file)
	var stdout strings.Builder
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	rig.Must(t, err)
	rig.Must(t, cmd.Start())
	hint, _ := bufio.NewReader(stderr).ReadString('\n')
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait() // it dies by that signal
	if !strings.Contains(hint, "held back for 10s") || !strings.Contains(hint, "--stream") ||
		stdout.String() != "a line\n" {
		t.Errorf("got the hint %q and the output %q", hint, &stdout)
	}
}
