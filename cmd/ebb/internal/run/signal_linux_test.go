package run

import (
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience is how long a test waits for something that should happen at once.
const patience = time.Minute

// session is a shell script in a session of its own, and what it prints.
type session struct {
	*testing.T
	cmd    *exec.Cmd
	output *os.File
	seen   []byte
	next   int // where in seen expect goes on
}

func newSession(t *testing.T, script string) *session {
	t.Parallel()
	for _, sig := range []os.Signal{syscall.SIGHUP, syscall.SIGINT} {
		// Under nohup or &, the script would inherit these as ignored. A caught signal is not inherited.
		if signal.Ignored(sig) {
			signal.Notify(make(chan os.Signal, 1), sig)
		}
	}
	cmd := exec.Command("sh", "-c", script)
	cmd.Dir = t.TempDir()
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0", "TERM=xterm", "EBB_POLICY=curve=none attempts=3", "TMPDIR="+cmd.Dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	return &session{T: t, cmd: cmd}
}

// startDetached runs the script with no terminal, as cron does.
func startDetached(t *testing.T, script string) *session {
	s := newSession(t, script)
	output, commandEnd, err := os.Pipe()
	s.check(err)
	s.start(output, commandEnd)
	return s
}

func (s *session) start(output, commandEnd *os.File) {
	s.output, s.cmd.Stdout, s.cmd.Stderr = output, commandEnd, commandEnd
	s.check(s.cmd.Start())
	commandEnd.Close()
	s.check(output.SetReadDeadline(time.Now().Add(patience)))
	s.Cleanup(func() {
		output.Close()
		if s.cmd.ProcessState == nil {
			_ = s.cmd.Process.Kill()
			_ = s.cmd.Wait()
		}
	})
}

func (s *session) check(err error) {
	s.Helper()
	if err != nil {
		s.Fatalf("%v; the output so far:\n%s", err, s.seen)
	}
}

// expect reads up to the next match, and returns its last group.
func (s *session) expect(pattern string) string {
	s.Helper()
	re, buffer := regexp.MustCompile(pattern), make([]byte, 4096)
	for !re.Match(s.seen[s.next:]) {
		n, err := s.output.Read(buffer)
		s.seen = append(s.seen, buffer[:n]...)
		if err != nil {
			s.check(fmt.Errorf("waiting for %q: %w", pattern, err))
		}
	}
	groups := re.FindSubmatch(s.seen[s.next:])
	s.next += re.FindIndex(s.seen[s.next:])[1]
	return string(groups[len(groups)-1])
}

func (s *session) expectPID() int {
	s.Helper()
	pid, err := strconv.Atoi(s.expect(`pid (\d+)\s`))
	s.check(err)
	return pid
}

// ends reads the rest of the output, and checks the ending as os.ProcessState words it.
func (s *session) ends(want string) {
	s.Helper()
	rest, err := io.ReadAll(s.output)
	s.seen = append(s.seen, rest...)
	if os.IsTimeout(err) { // a terminal ends with an error of its own
		s.check(err)
	}
	_ = s.cmd.Wait()
	if got := s.cmd.ProcessState.String(); got != want {
		s.Errorf("ended with %q, want %q; the output:\n%s", got, want, s.seen)
	}
}

func (s *session) printed(text string, want int) {
	s.Helper()
	if got := bytes.Count(s.seen, []byte(text)); got != want {
		s.Errorf("%q was printed %d times, want %d:\n%s", text, got, want, s.seen)
	}
}

// stateOf is a process's state letter, where Z also stands for one that has gone.
func stateOf(pid int) string {
	stat, err := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
	if err != nil {
		return "Z"
	}
	return strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[0]
}

func (s *session) awaitState(pid int, want string) {
	s.Helper()
	for deadline := time.Now().Add(patience); stateOf(pid) != want; time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			s.Fatalf("process %d is in state %s, want %s:\n%s", pid, stateOf(pid), want, s.seen)
		}
	}
}

func TestRunForwardsSignals(t *testing.T) {
	for name, c := range map[string]struct {
		sig    syscall.Signal
		ending string
	}{
		"HUP":  {syscall.SIGHUP, "signal: hangup"},
		"INT":  {syscall.SIGINT, "signal: interrupt"},
		"QUIT": {syscall.SIGQUIT, "exit status 131"},
		"TERM": {syscall.SIGTERM, "signal: terminated"},
	} {
		for place, start := range map[string]func(*testing.T, string) *session{"detached": startDetached, "terminal": startOnTerminal} {
			t.Run(name+"/"+place, func(t *testing.T) {
				s := start(t, `exec ebb run -- sh -c 'trap "echo caught; exit 0" `+name+`; echo partial; sleep 600 & echo pid $! >&2; wait' > out`)
				grandchild := s.expectPID()
				s.check(s.cmd.Process.Signal(c.sig))
				s.ends(c.ending)
				if out, _ := os.ReadFile(filepath.Join(s.cmd.Dir, "out")); string(out) != "partial\ncaught\n" {
					t.Errorf("the output is %q, want all that the command wrote", out)
				}
				s.printed("ebb:", 0)
				s.awaitState(grandchild, "Z")
			})
		}
	}
}

func TestRunPassesOnOtherSignals(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"USR1": syscall.SIGUSR1, "USR2": syscall.SIGUSR2, "ALRM": syscall.SIGALRM} {
		for place, start := range map[string]func(*testing.T, string) *session{"detached": startDetached, "terminal": startOnTerminal} {
			t.Run(name+"/"+place, func(t *testing.T) {
				// The command lives through the first, and dies of the second. Its child gets neither.
				s := start(t, `exec ebb run -- sh -c 'trap "trap - `+name+`; echo caught" `+name+`
					(trap "" HUP; exec sleep 600) > /dev/null 2>&1 & echo pid $!; wait; wait'`)
				child := s.expectPID()
				defer func() { _ = syscall.Kill(child, syscall.SIGKILL) }()
				s.check(s.cmd.Process.Signal(sig))
				s.expect("caught")
				s.check(s.cmd.Process.Signal(sig))
				s.awaitState(s.cmd.Process.Pid, "Z")
				s.awaitState(child, "S")
				s.check(syscall.Kill(child, syscall.SIGKILL))
				s.ends(fmt.Sprint("exit status ", 128+int(sig)))
				s.printed("ebb:", 0)
			})
		}
	}
}

func TestRunKillsWhatIgnoresASignal(t *testing.T) {
	s := startDetached(t, `exec ebb run --grace 50ms -- sh -c 'trap "" TERM; sleep 600 & echo pid $!; wait'`)
	grandchild := s.expectPID()
	s.check(s.cmd.Process.Signal(syscall.SIGTERM))
	s.ends("signal: terminated")
	s.awaitState(grandchild, "Z")
}

func TestRunEndsBySignalInAWait(t *testing.T) {
	s := startDetached(t, `exec ebb run --policy 'base=1h jitter=none' -- sh -c 'echo partial; false' > out`)
	s.expect("retrying in 1h")
	s.check(s.cmd.Process.Signal(syscall.SIGUSR1))
	s.expect("SIGUSR1 came between attempts")
	s.check(s.cmd.Process.Signal(syscall.SIGTERM))
	s.ends("signal: terminated")
	if out, _ := os.ReadFile(filepath.Join(s.cmd.Dir, "out")); string(out) != "partial\n" {
		t.Errorf("the output is %q, want that of the attempt which turned out to be the last", out)
	}
	s.printed("ebb:", 2)
	s.printed("next attempt in", 0)
}

func TestRunEndsBySignalWhileItsReaderStalls(t *testing.T) {
	s := startDetached(t, `exec ebb run --grace 1s -- sh -c 'echo begun; head -c 500000 /dev/zero' 2> /dev/null`)
	s.expect("begun")
	s.check(s.cmd.Process.Signal(syscall.SIGTERM))
	s.awaitState(s.cmd.Process.Pid, "Z")
	s.ends("signal: terminated")
}

func TestRunKeepsASignalIgnored(t *testing.T) {
	s := startDetached(t, `trap "" HUP; exec ebb run -- sh -c 'kill -HUP $PPID $$; sleep 0.1; echo survived'`)
	s.ends("exit status 0")
	s.printed("survived", 1)
}

func TestRunKilledLeavesNothing(t *testing.T) {
	s := startDetached(t, `exec ebb run -- sh -c 'head -c 3000000 /dev/zero; echo pid $$ >&2; exec sleep 600' > out`)
	command := s.expectPID()
	files, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", s.cmd.Process.Pid))
	spools := 0
	for _, file := range files {
		if target, _ := os.Readlink(file); strings.Contains(target, "/ebb-") && strings.HasSuffix(target, "(deleted)") {
			spools++
			if info, err := os.Stat(file); err != nil || info.Mode().Perm() != 0o600 {
				t.Errorf("the spool is not private: %v, %v", info, err)
			}
		}
	}
	s.check(s.cmd.Process.Kill())
	s.ends("signal: killed")
	s.awaitState(command, "Z")
	if left, _ := os.ReadDir(s.cmd.Dir); spools != 1 || len(left) != 1 {
		t.Errorf("%d nameless spools, want 1; files left: %v, want only out", spools, left)
	}
}

func TestRunMemoryIsBounded(t *testing.T) {
	const size = 128 << 20
	s := startDetached(t, fmt.Sprintf(`head -c %d /dev/zero | ebb run --stop-on-output never -- sh -c '
		grep VmHWM /proc/$PPID/status >&2; cat; grep VmHWM /proc/$PPID/status >&2' | wc -c`, size))
	before, _ := strconv.Atoi(s.expect(`(\d+) kB`))
	after, _ := strconv.Atoi(s.expect(`(\d+) kB`))
	s.expect(strconv.Itoa(size))
	s.ends("exit status 0")
	// The margin is for the race detector, which multiplies every allocation.
	if grown := (after - before) << 10; grown > size*3/4 {
		t.Errorf("memory grew by %d bytes for a stream of %d", grown, size)
	}
}
