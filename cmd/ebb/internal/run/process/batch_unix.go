//go:build unix

package process

import "syscall"

// killLeftovers kills what is left of the command's process group, and reports whether there was anything.
// It does not look for daemons, since reading the process table is slow: Batch.Close does so once for all commands.
func (g *group) killLeftovers() (found bool) {
	return syscall.Kill(-g.processGroup, syscall.SIGKILL) == nil
}

// tagged lists the processes whose environment has the tag, which is of the form NAME=value.
func tagged(tag string) (ids []int) {
	for _, p := range listProcesses() {
		if hasInEnvironment(p.id, tag) {
			ids = append(ids, p.id)
		}
	}
	return ids
}

// killTagged kills the processes whose environment has the tag.
func killTagged(tag string) {
	for _, id := range tagged(tag) {
		_ = syscall.Kill(id, syscall.SIGKILL) // it has ended, or belongs to another user
	}
}
