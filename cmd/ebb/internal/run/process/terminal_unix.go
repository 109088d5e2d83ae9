//go:build unix

package process

import (
	"os"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"
)

// terminal is the controlling terminal. Password prompts open it by name, wherever the standard streams lead.
type terminal struct{ file *os.File }

// openTerminal returns nil if this process has no controlling terminal.
func openTerminal() *terminal {
	file, err := os.Open("/dev/tty")
	if err != nil {
		return nil
	}
	return &terminal{file}
}

func (t *terminal) inForeground() bool { return t != nil && InForeground(t.file) }

// reclaim takes the foreground back from a job that died while it had it, as a killed interactive shell does.
func (t *terminal) reclaim() {
	foreground, err := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	if err != nil || foreground == ours {
		return
	}
	table := listProcesses()
	if len(table) == 0 || slices.ContainsFunc(table, func(p processInfo) bool { return p.group == foreground }) {
		return
	}
	// To take the foreground, a background process must block SIGTTOU. Go does that portably only while it starts a
	// process, so one that does nothing is started.
	cmd := exec.Command("/bin/sh", "-c", ":")
	cmd.Env = []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Foreground: true, Pgid: ours, Ctty: int(t.file.Fd())}
	_ = cmd.Run() // the terminal may have hung up
}

// saveModes returns a function that puts the terminal's modes back as they are now.
func (t *terminal) saveModes() (restore func()) {
	if !t.inForeground() {
		return func() {}
	}
	modes, err := term.GetState(int(t.file.Fd()))
	return func() {
		if err == nil && t.inForeground() {
			_ = term.Restore(int(t.file.Fd()), modes) // the terminal may have hung up
		}
	}
}

func (t *terminal) close() {
	if t != nil {
		t.file.Close()
	}
}

// InForeground reports whether f is a terminal on which this process is the foreground job.
func InForeground(f *os.File) bool {
	foreground, err := unix.IoctlGetInt(int(f.Fd()), unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	return err == nil && foreground == ours
}
