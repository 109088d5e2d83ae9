package command_test

import (
	"bufio"
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/need"
)

// This takes the ten seconds that a user would wait.
func TestRunSuggestsStreamForACommandThatNeverEnds(t *testing.T) {
	need.Program(t, "tail")
	file := filepath.Join(t.TempDir(), "log")
	if err := os.WriteFile(file, []byte("a line\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("ebb", "run", "--deadline", "5m", "--", "tail", "-f", file)
	var stdout strings.Builder
	cmd.Stdout = &stdout
	stderr, err := cmd.StderrPipe()
	if err = cmp.Or(err, cmd.Start()); err != nil {
		t.Fatal(err)
	}
	hint, _ := bufio.NewReader(stderr).ReadString('\n')
	_ = cmd.Process.Signal(syscall.SIGTERM)
	_ = cmd.Wait() // it dies by that signal
	if !strings.Contains(hint, "held back for 10s") || !strings.Contains(hint, "--stream") || stdout.String() != "a line\n" {
		t.Errorf("got the hint %q and the output %q", hint, &stdout)
	}
}
