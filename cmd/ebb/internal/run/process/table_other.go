//go:build unix && !linux

package process

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
)

// listProcesses lists the living processes.
func listProcesses() []processInfo {
	listing, _ := exec.Command("/bin/ps", "-A", "-o", "pid=", "-o", "ppid=", "-o", "pgid=", "-o", "stat=").Output()
	var table []processInfo
	for line := range strings.Lines(string(listing)) {
		var p processInfo
		var state string
		if _, err := fmt.Sscan(line, &p.id, &p.parent, &p.group, &state); err == nil && state[0] != 'Z' {
			table = append(table, p)
		}
	}
	return table
}

// hasInEnvironment is always false, since only Linux shows another process's environment in a file.
func hasInEnvironment(int, string) bool { return false }

// endWithParent does nothing, so the command runs on if this process is killed.
func endWithParent(*syscall.SysProcAttr) {}
