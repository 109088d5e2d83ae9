//go:build unix

package process

import (
	"crypto/rand"
	"errors"
	"os/exec"
	"slices"
	"syscall"

	"golang.org/x/sys/unix"
)

// group is the processes of one attempt.
//
// With no terminal they get a process group of their own. With one they stay in
// ours, because only one group can be in the foreground: handing that place to the
// command would take the keyboard from a pager in the same pipeline, and Ctrl-C
// from the calling script. They are then found through the process table.
type group struct {
	leader    int
	ownID     int    // the process group made for the attempt, or 0
	mark      string // an entry in the environment of each of its processes
	known     map[int]bool
	witness   *witness
	refusedBy int // a process that the last signal could not reach, or 0
}

func startGroup(cmd *exec.Cmd, t *terminal) (*group, error) {
	g := &group{mark: "EBB_ATTEMPT_ID=" + rand.Text()}
	cmd.Env = append(cmd.Env, g.mark)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: t == nil}
	endWithParent(cmd.SysProcAttr)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	g.leader = cmd.Process.Pid
	g.known = map[int]bool{g.leader: true}
	if t == nil {
		g.ownID = g.leader
	} else {
		g.witness = startWitness()
	}
	return g, nil
}

// sharedSignal reports whether a signal has gone to our whole process group, and
// so to the command. It uses up the witness.
func (g *group) sharedSignal() bool {
	w := g.witness
	g.witness = nil
	return w.sawSignal()
}

// forward passes on a signal that this process caught, and reports whether the
// command had it already. Many commands take a second INT as "skip the clean-up".
func (g *group) forward(sig syscall.Signal) (shared bool) {
	reached := 0
	if shared = g.sharedSignal(); shared {
		reached, _ = unix.Getpgid(0)
	}
	if g.ownID == 0 {
		g.witness = startWitness()
	}
	g.signal(reached, sig, syscall.SIGCONT)
	return shared
}

// tell passes a signal such as USR1 to the command alone, where its sender meant it to go.
func (g *group) tell(sig syscall.Signal) {
	if g.ownID == 0 {
		shared := g.sharedSignal()
		if g.witness = startWitness(); shared {
			return
		}
	}
	_ = syscall.Kill(g.leader, sig) // it has ended, or belongs to another user
}

// refuses reports whether this process may not signal that one, as when sudo started it.
func (g *group) refuses(id int) bool { return errors.Is(syscall.Kill(id, 0), syscall.EPERM) }

// terminate also wakes stopped processes, which could not act on TERM.
func (g *group) terminate() { g.signal(0, syscall.SIGTERM, syscall.SIGCONT) }

func (g *group) kill() { g.signal(0, syscall.SIGKILL) }

// signal reaches every process that is not in the process group spared, unless it has ended or refuses.
func (g *group) signal(spared int, signals ...syscall.Signal) {
	members := g.members() // first, while parents live to show who their children are
	g.refusedBy = 0
	if i := slices.IndexFunc(members, func(p entry) bool { return g.refuses(p.id) }); i >= 0 {
		g.refusedBy = members[i].id
	}
	for _, sig := range signals {
		if g.ownID != 0 {
			_ = syscall.Kill(-g.ownID, sig)
		}
		for _, p := range members {
			if p.group == 0 || (p.group != g.ownID && p.group != spared) {
				_ = syscall.Kill(p.id, sig)
			}
		}
	}
}

func (g *group) alive() bool { return len(g.members()) > 0 }

func (g *group) close() { g.sharedSignal() }

// members lists the attempt's living processes, parents first. A daemon that
// has started a session of its own is no longer one of them.
func (g *group) members() []entry {
	table := listProcesses()
	if len(table) == 0 {
		return g.leaderAlone()
	}
	ours, _ := unix.Getsid(0)
	children := map[int][]entry{}
	var roots []entry
	for _, p := range table {
		if session, err := unix.Getsid(p.id); err != nil || (session != ours && session != g.leader) {
			continue
		}
		children[p.parent] = append(children[p.parent], p)
		if g.known[p.id] || (g.ownID != 0 && p.group == g.ownID) || hasInEnvironment(p.id, g.mark) {
			roots = append(roots, p)
		}
	}
	clear(g.known)
	var members []entry
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !g.known[p.id] {
			g.known[p.id] = true
			members = append(members, p)
			queue = append(queue, children[p.id]...)
		}
	}
	return members
}

// leaderAlone is all that can be known without a process table, as in a bare chroot.
func (g *group) leaderAlone() []entry {
	id, err := unix.Getpgid(g.leader)
	if err != nil {
		return nil
	}
	return []entry{{id: g.leader, group: id}}
}

// entry is a row of the process table.
type entry struct{ id, parent, group int }
