package process

import (
	"bytes"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
)

// listProcesses lists the living processes, oldest first as far as their ids tell.
func listProcesses() []processInfo {
	names, _ := os.ReadDir("/proc")
	var table []processInfo
	for _, name := range names {
		id, err := strconv.Atoi(name.Name())
		if err != nil {
			continue
		}
		stat, _ := os.ReadFile("/proc/" + name.Name() + "/stat")
		// The fields follow the program's name, which may itself hold spaces and brackets.
		fields := string(stat[bytes.LastIndexByte(stat, ')')+1:])
		p, state := processInfo{id: id}, ""
		if _, err := fmt.Sscan(fields, &state, &p.parent, &p.group); err == nil && state != "Z" {
			table = append(table, p)
		}
	}
	slices.SortFunc(table, func(a, b processInfo) int { return a.id - b.id })
	return table
}

// hasInEnvironment reports whether a process was started with the tag, which is of the form NAME=value.
func hasInEnvironment(id int, tag string) bool {
	environment, _ := os.ReadFile("/proc/" + strconv.Itoa(id) + "/environ")
	return slices.Contains(strings.Split(string(environment), "\x00"), tag)
}

// endWithParent has the command sent TERM when this process dies. That covers KILL, which cannot be forwarded.
func endWithParent(attr *syscall.SysProcAttr) { attr.Pdeathsig = syscall.SIGTERM }
