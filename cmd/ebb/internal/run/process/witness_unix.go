//go:build unix

package process

import (
	"io"
	"os/exec"
	"syscall"
)

// witness is an idle process in our process group. A signal from the keyboard
// reaches it too, and one sent to this process alone does not. Go gives a program
// no other way to tell the two apart.
type witness struct {
	cmd   *exec.Cmd
	stdin io.Closer
}

// startWitness starts a witness. It returns nil if there is no shell, and every signal is then forwarded.
func startWitness() *witness {
	cmd := exec.Command("/bin/sh", "-c", `trap "exit 1" HUP INT QUIT TERM USR1 USR2 ALRM; read line; exit 0`)
	cmd.Env = []string{}
	stdin, err := cmd.StdinPipe()
	if err != nil || cmd.Start() != nil {
		return nil
	}
	return &witness{cmd, stdin}
}

// sawSignal ends the witness, and reports whether a signal had reached it.
func (w *witness) sawSignal() bool {
	if w == nil {
		return false
	}
	w.stdin.Close()
	_ = w.cmd.Process.Signal(syscall.SIGCONT) // in case Ctrl-Z stopped it
	return w.cmd.Wait() != nil
}
