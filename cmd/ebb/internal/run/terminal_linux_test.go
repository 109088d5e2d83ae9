package run

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
)

const ctrlC, ctrlZ = "\x03", "\x1a"

// startOnTerminal runs the script in the foreground of a new pseudo-terminal.
func startOnTerminal(t *testing.T, script string) *session {
	s := newSession(t, script)
	fd, err := unix.Open("/dev/ptmx", unix.O_RDWR|unix.O_NOCTTY|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	s.check(err)
	s.check(unix.IoctlSetPointerInt(fd, unix.TIOCSPTLCK, 0))
	number, err := unix.IoctlGetUint32(fd, unix.TIOCGPTN)
	s.check(err)
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|unix.O_NOCTTY, 0)
	s.check(err)
	s.cmd.Stdin, s.cmd.SysProcAttr.Setctty = terminal, true
	s.start(os.NewFile(uintptr(fd), "keyboard and screen"), terminal)
	return s
}

func (s *session) typeIn(keys string) {
	s.Helper()
	_, err := s.output.WriteString(keys)
	s.check(err)
}

func needBash(t *testing.T) {
	if _, err := exec.LookPath("bash"); err != nil {
		t.Skip("needs bash")
	}
}

func TestRunPassesTheTerminalThrough(t *testing.T) {
	s := startOnTerminal(t, `ebb run -- sh -c 'test -t 0 && test -t 1 && printf "name? " && read name && test $name = right' 2> /dev/null`)
	for _, answer := range []string{"wrong\n", "right\n"} {
		s.expect(`name\? `)
		s.typeIn(answer)
	}
	s.ends("exit status 0")
}

func TestRunPasswordPromptInAPipeline(t *testing.T) {
	s := startOnTerminal(t, `echo data | ebb run --timeout 1h -- sh -c '
		stty -echo < /dev/tty; printf "password: " > /dev/tty; read word < /dev/tty; stty echo < /dev/tty
		test $word = sesame && cat' | tr a-z A-Z`)
	for _, answer := range []string{"wrong\n", "sesame\n"} {
		s.expect("password: ")
		s.typeIn(answer)
	}
	s.ends("exit status 0")
	s.printed("DATA", 1)
	s.printed("sesame", 0)
}

func TestRunLeavesTheKeyboardToAPager(t *testing.T) {
	s := startOnTerminal(t, `mkfifo quit; ebb run --stream --timeout 1h -- sh -c 'echo page; cat quit' |
		{ read line; echo "showing $line"; read key < /dev/tty; echo "key $key" > quit; cat; }`)
	s.expect("showing page")
	s.typeIn("q\n")
	s.expect("key q")
	s.ends("exit status 0")
}

func TestRunCtrlCEndsTheCallingLoop(t *testing.T) {
	needBash(t)
	s := startOnTerminal(t, `exec bash -c 'for i in 1 2; do
		ebb run -- sh -c "trap \"exit 1\" INT; echo ready; while :; do sleep 0.05; done"; done; echo after'`)
	s.expect("ready")
	s.typeIn(ctrlC)
	s.ends("signal: interrupt")
	s.printed("ready", 1)
	s.printed("ebb:", 0)
}

func TestRunCtrlCArrivesOnceAndOnlyTheSecondKills(t *testing.T) {
	s := startOnTerminal(t, `exec ebb run --grace 10ms -- sh -c 'trap "echo caught" INT; echo ready
		until read line; do :; done; sleep 0.5; echo cleaned up; trap "" INT; echo stuck; exec sleep 600'`)
	s.expect("ready")
	s.awaitWitness(s.cmd.Process.Pid)
	s.typeIn(ctrlC)
	s.expect("caught")
	s.awaitWitness(s.cmd.Process.Pid) // a new one, so ebb has dealt with that Ctrl-C
	s.typeIn("\n")
	s.expect("stuck")
	s.typeIn(ctrlC)
	s.ends("signal: interrupt")
	s.printed("caught", 1)
}

// awaitWitness waits until ebb has two idle shells: the command,
// and the process by which it tells a signal from the keyboard.
func (s *session) awaitWitness(ebb int) {
	s.Helper()
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		stats, _ := filepath.Glob("/proc/[0-9]*/stat")
		children := 0
		for _, path := range stats {
			if stat, _ := os.ReadFile(path); strings.Contains(string(stat), fmt.Sprintf("(sh) S %d ", ebb)) {
				children++
			}
		}
		if children == 2 {
			return
		}
	}
	s.Fatal("ebb started no witness")
}

func TestRunCtrlZStopsTheJob(t *testing.T) {
	needBash(t)
	s := startOnTerminal(t, `HISTFILE=/dev/null PS1='prompt> ' exec bash --norc --noediting -i`)
	s.expect("prompt> ")
	s.typeIn(`ebb run --timeout 1h -- sh -c 'echo pid $PPID pid $$; read word; echo "got $word"'` + "\n")
	ebb, command := s.expectPID(), s.expectPID()
	s.awaitWitness(ebb)
	s.typeIn(ctrlZ)
	s.expect(`Stopped(?s:.*)prompt> `)
	s.awaitState(command, "T")
	s.typeIn("fg\n")
	s.awaitState(command, "S")
	s.typeIn("more\n")
	s.expect(`got more(?s:.*)prompt> `)
	s.typeIn("exit $?\n")
	s.ends("exit status 0")
}

func TestRunTimeoutOnATerminal(t *testing.T) {
	// The orphan's parent ends before the timeout. The neighbour shares ebb's process group, and must be spared.
	s := startOnTerminal(t, `sleep 600 & echo pid $!
		ebb run --attempts 50 --timeout 500ms --grace 100ms --stop-on-output ready -- sh -c '
			(trap "" TERM; sleep 600 & echo $! > orphan)
			(trap "" TERM; exec env -i sleep 600) & echo $! > unmarked
			stty -echo; echo ready; wait'
		echo status $? pid $(cat orphan) pid $(cat unmarked); stty -a; read line; kill $!`)
	neighbour := s.expectPID()
	s.expect("status 124")
	s.awaitState(s.expectPID(), "Z")
	s.awaitState(s.expectPID(), "Z")
	s.awaitState(neighbour, "S")
	if echo := s.expect(`\s(-?echo)\s`); echo != "echo" {
		t.Error("the terminal was left with its echo off")
	}
	s.typeIn("\n")
	s.ends("exit status 0")
}

func TestRunTakesTheTerminalBackFromAKilledShell(t *testing.T) {
	needBash(t)
	s := startOnTerminal(t, `HISTFILE=/dev/null ebb run --attempts 50 --timeout 500ms --grace 100ms -- bash --norc -i -c '
			test -e taken && exit; stty -echo; : > taken; while :; do :; done'
		echo status $?; stty -a; read line; echo "got $line"`)
	s.expect("status 0")
	if echo := s.expect(`\s(-?echo)\s`); echo != "echo" {
		t.Error("the terminal was left with its echo off")
	}
	s.typeIn("more\n")
	s.expect("got more")
	s.ends("exit status 0")
}

func TestRunCountsDownOnATerminal(t *testing.T) {
	s := startOnTerminal(t, `exec ebb run --policy 'base=1h jitter=none' -- false`)
	s.expect(`retrying in 1h .*\r\n\rnext attempt in \d`)
	s.typeIn(ctrlC)
	s.expect(`\r +\r`)
	s.ends("signal: interrupt")
}
