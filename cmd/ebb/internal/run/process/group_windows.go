package process

import (
	"os"
	"syscall"

	"golang.org/x/sys/windows"
)

// group is the processes of one attempt, held in a job object. Windows has no
// TERM, so they are ended with no grace period.
type group struct {
	leader      *os.Process
	job         windows.Handle
	unstoppable int // always 0, since a job object can end every process in it
}

// startGroup starts the command with these files as its standard streams, and puts it in a new job object.
func startGroup(path string, args, env []string, files []*os.File, _ *terminal) (*group, error) {
	job, err := windows.CreateJobObject(nil, nil)
	if err != nil {
		return nil, err
	}
	g := &group{job: job}
	g.leader, err = os.StartProcess(path, args, &os.ProcAttr{Env: env, Files: files})
	if err != nil {
		g.close()
		return nil, err
	}
	// This fails if the command has already ended, or is in a job that forbids it. Then kill reaches only the leader.
	const access = windows.PROCESS_SET_QUOTA | windows.PROCESS_TERMINATE
	if handle, err := windows.OpenProcess(access, false, uint32(g.leader.Pid)); err == nil {
		_ = windows.AssignProcessToJobObject(job, handle)
		_ = windows.CloseHandle(handle)
	}
	return g, nil
}

// wait returns how the command ended, or nil if that cannot be known.
func (g *group) wait() *syscall.WaitStatus {
	state, err := g.leader.Wait()
	if err != nil {
		return nil
	}
	status := state.Sys().(syscall.WaitStatus)
	return &status
}

func (g *group) witnessedSignal() bool { return false }

// forward has nothing to do: the console tells every process that is attached to it.
func (g *group) forward(syscall.Signal) (hadIt bool) { return true }

func (g *group) signalLeader(syscall.Signal) {}

func (g *group) leaderIsUnstoppable() bool { return false }

func (g *group) terminate() { g.kill() }

func (g *group) kill() {
	_ = windows.TerminateJobObject(g.job, 1)
	_ = g.leader.Kill()
}

func (g *group) alive() bool { return false }

func (g *group) close() { _ = windows.CloseHandle(g.job) }
