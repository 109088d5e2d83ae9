//go:build unix

package process

import (
	"errors"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"syscall"

	"golang.org/x/sys/unix"
)

const markName = "EBB_ATTEMPT_ID"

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

// startGroup goes below package os, which would first start a process of its own to try out pidfds.
func startGroup(path string, args, env []string, files []*os.File, t *terminal) (_ *group, err error) {
	id := strconv.FormatUint(rand.Uint64(), 36)
	g := &group{mark: markName + "=" + id}
	attr := &syscall.ProcAttr{Env: setVariable(env, markName, id), Sys: &syscall.SysProcAttr{Setpgid: t == nil}}
	endWithParent(attr.Sys)
	for _, f := range files {
		attr.Files = append(attr.Files, f.Fd()) // nil gives one that is closed
	}
	if g.leader, err = syscall.ForkExec(path, args, attr); err != nil {
		return nil, err
	}
	g.known = map[int]bool{g.leader: true}
	if t == nil {
		g.ownID = g.leader
	} else {
		g.witness = startWitness()
	}
	return g, nil
}

// wait returns how the command ended, or nil if that cannot be known.
func (g *group) wait() *syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		if _, err := syscall.Wait4(g.leader, &status, 0, nil); err == nil {
			return &status
		} else if !errors.Is(err, syscall.EINTR) {
			return nil
		}
	}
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
func refuses(id int) bool { return errors.Is(syscall.Kill(id, 0), syscall.EPERM) }

func (g *group) leaderRefuses() bool { return refuses(g.leader) }

// terminate also wakes stopped processes, which could not act on TERM.
func (g *group) terminate() { g.signal(0, syscall.SIGTERM, syscall.SIGCONT) }

func (g *group) kill() { g.signal(0, syscall.SIGKILL) }

// signal reaches every process that is not in the process group spared, unless it has ended or refuses.
func (g *group) signal(spared int, signals ...syscall.Signal) {
	members := g.members() // first, while parents live to show who their children are
	g.refusedBy = 0
	if i := slices.IndexFunc(members, func(p entry) bool { return refuses(p.id) }); i >= 0 {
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
