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
// that is the end of every process in it, and not only of the first.
type supervisor struct {
	group    *group
	grace    time.Duration
	signals  <-chan syscall.Signal // that end the run
	messages <-chan syscall.Signal // that do not
	notify   func(Notice)

	passedOn   []syscall.Signal // the messages so far
	refused    bool             // a process may not be signalled
	timedOut   bool
	stopping   bool
	terminated bool             // TERM has been sent
	graceOver  <-chan time.Time // nil until the grace period starts
}

// watch returns how the command ended, or nil if it could not be killed.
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
			s.awaitSharedSignal()
			if s.stopping {
				s.stopSurvivors()
			}
			return status
		case <-expired:
			// A command that cannot be stopped runs to its own end, which may be a success that must not be repeated.
			s.timedOut = !s.group.leaderRefuses()
			s.terminate()
		case sig := <-s.messages:
			s.group.tell(sig)
			s.passedOn = append(s.passedOn, sig)
		case <-streamFailed:
			streamFailed = nil
			s.terminate()
		case sig := <-s.signals:
			s.forward(sig)
		case <-s.graceOver:
			s.kill()
			select {
			case status := <-exited:
				return status
			case <-s.signals: // the way out when the command runs as another user
				return nil
			}
		}
	}
}

// awaitSharedSignal settles a race: Ctrl-C can end the command before this process has caught its own copy.
func (s *supervisor) awaitSharedSignal() {
	if !s.stopping && s.group.sharedSignal() {
		select {
		case <-s.signals:
			s.stopping = true
		case sig := <-s.messages:
			s.passedOn = append(s.passedOn, sig)
		case <-time.After(linger):
		}
	}
}

func (s *supervisor) forward(sig syscall.Signal) {
	shared := s.group.forward(sig)
	if !shared {
		s.reportRefusal()
	}
	s.terminated = s.terminated || sig == syscall.SIGTERM
	// What one Ctrl-C means is for the command to say: it may cancel a query, or start a long rollback.
	if firstCtrlC := shared && sig == syscall.SIGINT && !s.stopping; !firstCtrlC {
		s.startGrace()
	}
	s.stopping = true
}

func (s *supervisor) terminate() {
	if !s.terminated {
		s.group.terminate()
		s.reportRefusal()
	}
	s.stopping, s.terminated = true, true
	s.startGrace()
}

// reportRefusal says at once, and once, that a signal has not reached every process.
func (s *supervisor) reportRefusal() {
	if id := s.group.refusedBy; id != 0 && !s.refused {
		s.refused = true
		s.notify(Unstoppable(id))
	}
}

func (s *supervisor) startGrace() {
	if s.graceOver == nil {
		s.graceOver = time.After(s.grace)
	}
}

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
		case sig := <-s.signals:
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
	s.reportRefusal()
	for deadline := time.Now().Add(linger); s.group.alive() && time.Now().Before(deadline); {
		time.Sleep(survivorPoll)
		s.group.kill()
	}
}
