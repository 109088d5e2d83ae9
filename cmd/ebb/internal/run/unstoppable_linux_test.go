package run

import (
	"os"
	"os/exec"
	"testing"
)

// startBesideAnotherUser runs ebb without the right to signal other users, and with $other to
// start a command as one. Such a command prints "ready", and ends when the test calls release.
func startBesideAnotherUser(t *testing.T, arguments string) (s *session, release func()) {
	if _, err := exec.LookPath("setpriv"); err != nil || os.Getuid() != 0 {
		t.Skip("needs root and setpriv, to stand in for sudo")
	}
	// On a slow machine an attempt may time out while it can still be stopped, and is then retried.
	s = newSession(t, `export other='setpriv --reuid 65534 sh -c' waits='echo ready; read line; echo done'
		exec setpriv --bounding-set -kill --inh-caps -kill ebb run --attempts 50 --timeout 300ms --grace 10ms `+arguments)
	input, keyboard, err := os.Pipe()
	s.check(err)
	defer input.Close()
	t.Cleanup(func() { keyboard.Close() })
	output, commandEnd, err := os.Pipe()
	s.check(err)
	s.cmd.Stdin = input
	s.start(output, commandEnd)
	return s, func() { keyboard.Close() }
}

func TestRunSaysAtOnceThatACommandCannotBeStopped(t *testing.T) {
	s, release := startBesideAnotherUser(t, `-q -- $other "$waits"`)
	s.expect(`could not be stopped, since process \d+ belongs to another user`)
	release()
	s.ends("exit status 0") // it succeeded, so it must not run again
	s.printed("done", 1)
	s.printed("ebb:", 1)
}

func TestRunDoesNotRetryBesideWhatItCannotStop(t *testing.T) {
	s, release := startBesideAnotherUser(t, `-- sh -c '$other "echo ready; read line <&3" 3<&4 & wait' 4<&0`)
	s.expect("could not be stopped")
	s.expect("timed out after 300ms; giving up: part of it is still running")
	release()
	s.ends("exit status 124")
}
