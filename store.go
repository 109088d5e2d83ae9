package ebb

import (
	"runtime"
	"time"
	"weak"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
)

// Store is where the processes of a fleet share their send rate, a server's "come back at",
// and what their retries have shown. The module ebbredis has one. Its method is ebb's own.
type Store interface{ fleet.Store }

// A store that was lost is said to be back only after storeCalm, so that one which comes and goes is one event.
const storeCalm = 2 * time.Second

// membership runs the errands of guards that share a Store. The lock of shared covers it.
// It has a goroutine only while an entry is on its way, and a timer only while one is planned.
type membership struct {
	link    fleet.Link               // nil until the first entry
	waiting map[uint32]chan struct{} // by ticket
	sending chan struct{}            // closed when the entry on its way has been answered
	timer   *time.Timer
	timerAt time.Duration

	failure  error         // the latest
	failedAt time.Duration // when that was
	toldLost bool
}

func (s *shared) share() {
	s.guards.Share()
	s.member = &membership{waiting: map[uint32]chan struct{}{}, timerAt: core.Never}
}

// tend needs the lock.
func (s *shared) tend() {
	m, now := s.member, s.now()
	errands := s.guards.Tend(s.latest, now)
	for _, ticket := range errands.Wake {
		if answered := m.waiting[ticket]; answered != nil {
			close(answered)
			delete(m.waiting, ticket)
		}
	}
	if errands.Send {
		m.sending = make(chan struct{})
		go s.exchange(errands.Entry, m.sending)
	}
	if errands.Again < m.timerAt {
		if m.timerAt = errands.Again; m.timer != nil {
			m.timer.Stop()
		}
		m.timer = time.AfterFunc(m.timerAt-now, func() {
			s.lock()
			defer s.unlock()
			m.timerAt = core.Never
		})
	}
}

func (s *shared) exchange(entry core.Entry, done chan struct{}) {
	defer close(done)
	m := s.member
	if m.link == nil { // only one exchange runs at a time
		m.link = s.store.Join("", listener{weak.Make(s)})
		runtime.AddCleanup(s, fleet.Link.Leave, m.link)
	}
	balance, err := m.link.Exchange(entry)
	s.lock()
	defer s.unlock()
	if now := s.now(); err != nil {
		m.failure, m.failedAt = err, now
		s.guards.Lose(now)
	} else {
		s.guards.Learn(s.latest, balance, now)
	}
}

// listener does not keep a Retrier alive, since a Transport makes and forgets them without end.
type listener struct{ guards weak.Pointer[shared] }

func (l listener) locked(do func(*shared)) {
	if s := l.guards.Value(); s != nil {
		s.lock()
		defer s.unlock()
		do(s)
	}
}

func (l listener) Hear(notice core.Notice) {
	l.locked(func(s *shared) { s.guards.Hear(s.latest, notice, s.now()) })
}

func (l listener) Disconnect(err error) {
	l.locked(func(s *shared) {
		s.member.failure, s.member.failedAt = err, s.now()
		s.guards.Disconnect(s.now())
	})
}

func (l listener) Reconnect() { l.locked(func(s *shared) { s.guards.Reconnect(s.now()) }) }

func (l listener) Flush() {
	for range 2 { // the entry that is on its way, and the one that waits for it
		var sending chan struct{}
		l.locked(func(s *shared) {
			if !s.guards.Alone() { // a store that is lost has cost its Timeout already
				sending = s.member.sending
			}
		})
		if sending != nil {
			<-sending
		}
	}
}

// storeWait is a call's wait for the store.
type storeWait struct {
	ticket   uint32
	answered chan struct{}
}

// trackStore keeps the call's storeWait in step with its progress. It needs the lock.
func (c *Call) trackStore() {
	m := c.shared.member
	if c.atStore.answered != nil {
		delete(m.waiting, c.atStore.ticket)
		c.atStore = storeWait{}
	}
	if ticket, waits := c.progress.StoreTicket(); waits {
		c.atStore = storeWait{ticket, make(chan struct{})}
		m.waiting[ticket] = c.atStore.answered
	}
}

// storeEvent is what the Observer has yet to hear of the store, if anything. It needs the lock.
func (s *shared) storeEvent() *Event {
	m := s.member
	if m.failure == nil {
		return nil
	}
	lost := s.guards.Alone() || s.now()-m.failedAt < storeCalm
	var event *Event
	if lost && !m.toldLost {
		event = &Event{Kind: EventStore, Position: "lost", Err: m.failure}
	} else if !lost && m.toldLost {
		event = &Event{Kind: EventStore, Position: "shared"}
	}
	if m.toldLost = lost; !lost {
		m.failure = nil
	}
	return event
}
