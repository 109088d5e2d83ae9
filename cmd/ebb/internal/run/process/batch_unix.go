//go:build unix

package process

import "syscall"

// killLeftovers spares the cost of the process table, which Batch.Close reads once for all.
func (g *group) killLeftovers() (found bool) { return syscall.Kill(-g.ownID, syscall.SIGKILL) == nil }

func marked(mark string) (ids []int) {
	for _, p := range listProcesses() {
		if hasInEnvironment(p.id, mark) {
			ids = append(ids, p.id)
		}
	}
	return ids
}

func killMarked(mark string) {
	for _, id := range marked(mark) {
		_ = syscall.Kill(id, syscall.SIGKILL) // it has ended, or belongs to another user
	}
}
