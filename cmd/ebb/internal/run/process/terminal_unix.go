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

func openTerminal() *terminal {
	file, err := os.Open("/dev/tty")
	if err != nil {
		return nil
	}
	return &terminal{file}
}

func (t *terminal) inForeground() bool { return t != nil && InForeground(t.file) }

// reclaim takes the foreground back from a job that died holding it, as a killed interactive shell does.
func (t *terminal) reclaim() {
	foreground, err := unix.IoctlGetInt(int(t.file.Fd()), unix.TIOCGPGRP)
	ours, _ := unix.Getpgid(0)
	if err != nil || foreground == ours {
		return
	}
	table := listProcesses()
	if len(table) == 0 || slices.ContainsFunc(table, func(p entry) bool { return p.group == foreground }) {
		return
	}
	// Asking from the background needs SIGTTOU blocked, which Go does portably only while it starts a process.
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
