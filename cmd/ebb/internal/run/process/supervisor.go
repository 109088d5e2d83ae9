package process

import (
	"syscall"
	"time"
)

const (
	// linger is how long the processes that outlive a command get to finish by themselves.
	linger = time.Second
	// survivorPoll is the time between looks for those processes, whose end sends no signal.
	survivorPoll = 20 * time.Millisecond
)

// supervisor sees one attempt to its end. Once it has asked the attempt to stop,
// that is the end of every process in it, and not only of the first: they get
// TERM or the forwarded signal, and KILL when the grace period is over.
type supervisor struct {
	group        *group
	grace        time.Duration
	endingQueue  <-chan syscall.Signal // caught signals that end the run
	commandQueue <-chan syscall.Signal // caught signals that are only for the command
	notify       func(Notice)

	forwarded      []syscall.Signal // the signals from commandQueue that the command has had
	metUnstoppable bool             // a signal could not reach one of the processes
	timedOut       bool
	stopping       bool             // the attempt has been asked to stop
	terminated     bool             // TERM has been sent
	graceOver      <-chan time.Time // nil until the grace period starts
}

// watch waits for the command to end, and meanwhile acts on the timeout, on signals and on a failed stream. It returns
// how the command ended, or nil if it could not be killed.
func (s *supervisor) watch(timeout time.Duration, streamFailed <-chan struct{}) *syscall.WaitStatus {
	defer s.group.close()
	exited := make(chan *syscall.WaitStatus, 1)
	go func() { exited <- s.group.wait() }()
	var expired <-chan time.Time
	if timeout > 0 {
		expired = time.After(timeout)
	}
	for {
		select {
		case status := <-exited:
			s.awaitWitnessedSignal()
			if s.stopping {
				s.stopSurvivors()
			}
			return status
		case <-expired:
			// A command that cannot be stopped runs to its own end. That may be a success, which must not be repeated.
			s.timedOut = !s.group.leaderIsUnstoppable()
			s.terminate()
		case sig := <-s.commandQueue:
			s.group.signalLeader(sig)
			s.forwarded = append(s.forwarded, sig)
		case <-streamFailed:
			streamFailed = nil
			s.terminate()
		case sig := <-s.endingQueue:
			s.forward(sig)
		case <-s.graceOver:
			s.kill()
			select {
			case status := <-exited:
				return status
			case <-s.endingQueue: // KILL cannot reach another user's command, so a signal ends the wait
				return nil
			}
		}
	}
}

// awaitWitnessedSignal settles a race. Ctrl-C can end the command before this process has caught its own copy, and the
// run must not go on to a retry meanwhile.
func (s *supervisor) awaitWitnessedSignal() {
	if !s.stopping && s.group.witnessedSignal() {
		select {
		case <-s.endingQueue:
			s.stopping = true
		case sig := <-s.commandQueue:
			s.forwarded = append(s.forwarded, sig)
		case <-time.After(linger):
		}
	}
}

// forward passes an ending signal to the attempt, and starts the grace period.
func (s *supervisor) forward(sig syscall.Signal) {
	hadIt := s.group.forward(sig)
	if !hadIt {
		s.reportUnstoppable()
	}
	s.terminated = s.terminated || sig == syscall.SIGTERM
	// What one Ctrl-C means is for the command to say: it may cancel a query, or start a long rollback.
	firstCtrlC := hadIt && sig == syscall.SIGINT && !s.stopping
	if !firstCtrlC {
		s.startGrace()
	}
	s.stopping = true
}

// terminate sends TERM, unless that has been sent, and starts the grace period.
func (s *supervisor) terminate() {
	if !s.terminated {
		s.group.terminate()
		s.reportUnstoppable()
	}
	s.stopping, s.terminated = true, true
	s.startGrace()
}

// reportUnstoppable says at once, and once, that a signal has not reached every process.
func (s *supervisor) reportUnstoppable() {
	if id := s.group.unstoppable; id != 0 && !s.metUnstoppable {
		s.metUnstoppable = true
		s.notify(Unstoppable(id))
	}
}

func (s *supervisor) startGrace() {
	if s.graceOver == nil {
		s.graceOver = time.After(s.grace)
	}
}

// stopSurvivors ends the processes that are left when a command that was asked to stop has exited.
func (s *supervisor) stopSurvivors() {
	defer s.kill()
	s.startGrace()
	// A script's background jobs ignore INT, so they need TERM as well.
	lingered := time.After(min(linger, s.grace/2))
	for s.group.alive() {
		select {
		case <-time.After(survivorPoll):
		case <-lingered:
			s.terminate()
		case sig := <-s.endingQueue:
			s.forward(sig)
		case <-s.graceOver:
			return
		}
	}
}

// kill waits for the processes to go, so that the next attempt finds their locks
// and ports free. It repeats the signal for any that were born meanwhile.
func (s *supervisor) kill() {
	s.group.kill()
	s.reportUnstoppable()
	for deadline := time.Now().Add(linger); s.group.alive() && time.Now().Before(deadline); {
		time.Sleep(survivorPoll)
		s.group.kill()
	}
}
