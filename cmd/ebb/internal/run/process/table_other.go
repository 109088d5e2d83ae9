//go:build unix && !linux

package process

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// listProcesses lists the living processes.
func listProcesses() []entry {
	listing, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=").Output()
	var table []entry
	for line := range strings.Lines(string(listing)) {
		var p entry
		var state string
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.group, &state); err == nil && state[0] != 'Z' {
			table = append(table, p)
		}
	}
	return table
}

func hasInEnvironment(int, string) bool { return false }

func endWithParent(*syscall.SysProcAttr) {}
