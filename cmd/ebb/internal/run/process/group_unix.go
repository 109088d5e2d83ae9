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

// attemptVariable is in the environment of every process of an attempt, so that one whose parent has ended can be
// found.
const attemptVariable = "EBB_ATTEMPT_ID"

// group is the processes of one attempt.
//
// With no terminal they get a process group of their own. With one they stay in
// ours, because only one group can be in the foreground: handing that place to the
// command would take the keyboard from a pager in the same pipeline, and Ctrl-C
// from the calling script. They are then found through the process table.
type group struct {
	leader       int          // the id of the command's own process
	processGroup int          // the id of the process group that was made for the attempt, or 0
	tag          string       // attemptVariable and its value, as NAME=value
	known        map[int]bool // the members at the last look, which stay members when their parents end
	witness      *witness     // nil if the attempt has its own process group
	unstoppable  int          // the id of a process that the last signal could not reach, or 0
}

// startGroup starts the command with these files as its descriptors. It calls syscall.ForkExec because package os would
// first start a process of its own, to try out pidfds.
func startGroup(path string, args, env []string, files []*os.File, t *terminal) (_ *group, err error) {
	id := strconv.FormatUint(rand.Uint64(), 36)
	g := &group{tag: attemptVariable + "=" + id}
	attr := &syscall.ProcAttr{
		Env: setVariable(env, attemptVariable, id),
		Sys: &syscall.SysProcAttr{Setpgid: t == nil},
	}
	endWithParent(attr.Sys)
	for _, f := range files {
		attr.Files = append(attr.Files, f.Fd()) // a nil file leaves its descriptor closed
	}
	g.leader, err = syscall.ForkExec(path, args, attr)
	if err != nil {
		return nil, err
	}
	g.known = map[int]bool{g.leader: true}
	if t == nil {
		g.processGroup = g.leader
	} else {
		g.witness = startWitness()
	}
	return g, nil
}

// wait returns how the command ended, or nil if that cannot be known.
func (g *group) wait() *syscall.WaitStatus {
	for {
		var status syscall.WaitStatus
		_, err := syscall.Wait4(g.leader, &status, 0, nil)
		if err == nil {
			return &status
		}
		if !errors.Is(err, syscall.EINTR) {
			return nil
		}
	}
}

// witnessedSignal reports whether a signal has gone to our whole process group, and so has reached the command without
// our help. It ends the witness, which can answer only once.
func (g *group) witnessedSignal() bool {
	w := g.witness
	g.witness = nil
	return w.sawSignal()
}

// forward passes an ending signal to the attempt's processes, and reports whether the command had it already.
// In that case the command is spared a second one, since many take a second INT as "skip the clean-up".
func (g *group) forward(sig syscall.Signal) (hadIt bool) {
	spared := 0
	hadIt = g.witnessedSignal()
	if hadIt {
		spared, _ = unix.Getpgid(0)
	}
	if g.processGroup == 0 {
		g.witness = startWitness()
	}
	g.signal(spared, sig, syscall.SIGCONT)
	return hadIt
}

// signalLeader passes a signal such as USR1 to the command alone, where its sender meant it to go.
func (g *group) signalLeader(sig syscall.Signal) {
	if g.processGroup == 0 {
		hadIt := g.witnessedSignal()
		g.witness = startWitness()
		if hadIt {
			return
		}
	}
	_ = syscall.Kill(g.leader, sig) // it fails if the command has ended, or belongs to another user
}

// isUnstoppable reports whether this process may not signal that one, as when sudo started it.
func isUnstoppable(id int) bool { return errors.Is(syscall.Kill(id, 0), syscall.EPERM) }

func (g *group) leaderIsUnstoppable() bool { return isUnstoppable(g.leader) }

// terminate sends TERM to the attempt's processes. It also wakes any that are stopped, which could not act on it.
func (g *group) terminate() { g.signal(0, syscall.SIGTERM, syscall.SIGCONT) }

func (g *group) kill() { g.signal(0, syscall.SIGKILL) }

// signal sends the signals to each of the attempt's processes, except those in the process group spared. It notes a
// process that it may not signal.
func (g *group) signal(spared int, signals ...syscall.Signal) {
	// The members are listed first, while the parents still live to show who their children are.
	members := g.members()
	g.unstoppable = 0
	if i := slices.IndexFunc(members, func(p processInfo) bool { return isUnstoppable(p.id) }); i >= 0 {
		g.unstoppable = members[i].id
	}
	for _, sig := range signals {
		if g.processGroup != 0 {
			_ = syscall.Kill(-g.processGroup, sig)
		}
		for _, p := range members {
			// The attempt's own process group has just had the signal as a whole.
			if p.group == 0 || (p.group != g.processGroup && p.group != spared) {
				_ = syscall.Kill(p.id, sig)
			}
		}
	}
}

func (g *group) alive() bool { return len(g.members()) > 0 }

// close ends the witness.
func (g *group) close() { g.witnessedSignal() }

// members lists the attempt's living processes, parents first. A daemon that
// has started a session of its own is no longer one of them.
func (g *group) members() []processInfo {
	table := listProcesses()
	if len(table) == 0 {
		return g.leaderAlone()
	}
	ours, _ := unix.Getsid(0)
	children := map[int][]processInfo{}
	var roots []processInfo
	for _, p := range table {
		if session, err := unix.Getsid(p.id); err != nil || (session != ours && session != g.leader) {
			continue
		}
		children[p.parent] = append(children[p.parent], p)
		// The members are the processes that are recognised here, and all their descendants.
		if g.known[p.id] || (g.processGroup != 0 && p.group == g.processGroup) || hasInEnvironment(p.id, g.tag) {
			roots = append(roots, p)
		}
	}
	clear(g.known)
	var members []processInfo
	for queue := roots; len(queue) > 0; queue = queue[1:] {
		if p := queue[0]; !g.known[p.id] {
			g.known[p.id] = true
			members = append(members, p)
			queue = append(queue, children[p.id]...)
		}
	}
	return members
}

// leaderAlone lists only the command itself. No more can be known with no process table, as in a bare chroot.
func (g *group) leaderAlone() []processInfo {
	id, err := unix.Getpgid(g.leader)
	if err != nil {
		return nil
	}
	return []processInfo{{id: g.leader, group: id}}
}

// processInfo is a row of the process table: the ids of a process, its parent and its process group.
type processInfo struct{ id, parent, group int }
