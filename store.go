package ebb

import (
	"runtime"
	"time"
	"weak"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
)

// Store is where the processes of a fleet share their send rate, the holds of a server's rate limit,
// and what their retries have shown. The module ebbredis has one. Its method is ebb's own.
type Store interface{ fleet.Store }

// storeCalm is how long a store that was lost must have been back before the Observer is told.
// A store that comes and goes is then one event.
const storeCalm = 2 * time.Second

// membership carries messages between a client's guards and its Store. The client's lock covers it.
// It has a goroutine only while an entry is on its way, and a timer only while one is planned.
type membership struct {
	link    fleet.Link               // nil until the first entry
	waiting map[uint32]chan struct{} // by ticket; each is closed to wake its call
	sending chan struct{}            // closed when the entry on its way has been answered
	timer   *time.Timer
	timerAt time.Duration

	failure  error         // the latest
	failedAt time.Duration // when that was
	toldLost bool          // whether the Observer last heard that the store was lost
}

func (c *client) joinFleet() {
	c.guards.Share()
	c.member = &membership{waiting: map[uint32]chan struct{}{}, timerAt: core.Never}
}

// runStoreTasks does what the guards now need: it wakes the calls that the store has answered, sends an entry,
// and sets a timer to come back. The caller has the lock.
func (c *client) runStoreTasks() {
	m, now := c.member, c.now()
	tasks := c.guards.StoreTasks(c.rules, now)
	for _, ticket := range tasks.Wake {
		if answered := m.waiting[ticket]; answered != nil {
			close(answered)
			delete(m.waiting, ticket)
		}
	}
	if tasks.Send {
		m.sending = make(chan struct{})
		go c.exchange(tasks.Entry, m.sending)
	}
	if tasks.Again < m.timerAt {
		if m.timer != nil {
			m.timer.Stop()
		}
		m.timerAt = tasks.Again
		m.timer = time.AfterFunc(m.timerAt-now, func() {
			c.lock()
			defer c.unlock() // This runs the tasks again.
			m.timerAt = core.Never
		})
	}
}

// exchange takes an entry to the store, and its answer to the guards. Only one runs at a time.
func (c *client) exchange(entry core.Entry, done chan struct{}) {
	defer close(done)
	m := c.member
	if m.link == nil {
		m.link = c.store.Join("", listener{weak.Make(c)})
		runtime.AddCleanup(c, fleet.Link.Leave, m.link)
	}
	balance, err := m.link.Exchange(entry)

	c.lock()
	defer c.unlock()
	now := c.now()
	if err != nil {
		m.failure, m.failedAt = err, now
		c.guards.StoreFailed(now)
		return
	}
	c.guards.StoreAnswered(c.rules, balance, now)
}

// storeNews returns the event that the Observer has yet to hear of the store, if any. The caller has the lock.
func (c *client) storeNews() []Event {
	m := c.member
	if m.failure == nil {
		return nil
	}
	failure, toldLost := m.failure, m.toldLost
	lost := c.guards.Alone() || c.now()-m.failedAt < storeCalm
	m.toldLost = lost
	if !lost {
		m.failure = nil
	}
	switch {
	case lost && !toldLost:
		return []Event{{Kind: EventStore, Position: "lost", Err: failure}}
	case !lost && toldLost:
		return []Event{{Kind: EventStore, Position: "shared"}}
	}
	return nil
}

// listener is the fleet.Member that a store tells of notices. It does not keep
// the client alive, since a Transport makes and forgets Retriers without end.
type listener struct{ client weak.Pointer[client] }

// withLock runs do on the client, unless that has been collected.
func (l listener) withLock(do func(*client)) {
	if c := l.client.Value(); c != nil {
		c.lock()
		defer c.unlock()
		do(c)
	}
}

func (l listener) Hear(notice core.Notice) {
	l.withLock(func(c *client) { c.guards.StoreNotified(c.rules, notice, c.now()) })
}

func (l listener) Disconnect(err error) {
	l.withLock(func(c *client) {
		c.member.failure, c.member.failedAt = err, c.now()
		c.guards.StoreDisconnected(c.now())
	})
}

func (l listener) Reconnect() {
	l.withLock(func(c *client) { c.guards.StoreReconnected(c.now()) })
}

// Flush waits for two entries at most: the one that is on its way, and the one that waits for it.
func (l listener) Flush() {
	for range 2 {
		var sending chan struct{}
		l.withLock(func(c *client) {
			if !c.guards.Alone() { // A store that is lost has cost its Timeout already.
				sending = c.member.sending
			}
		})
		if sending != nil {
			<-sending
		}
	}
}

// storeWait is a call's wait for the store. It is zero if the call is not waiting.
type storeWait struct {
	ticket   uint32
	answered chan struct{}
}

// trackStoreWait ends the call's last wait for the store, and begins one if the guards have just asked for that.
// The caller has the lock.
func (c *Call) trackStoreWait() {
	m := c.client.member
	if c.storeWait.answered != nil {
		delete(m.waiting, c.storeWait.ticket)
		c.storeWait = storeWait{}
	}
	if ticket, waits := c.progress.StoreTicket(); waits {
		c.storeWait = storeWait{ticket: ticket, answered: make(chan struct{})}
		m.waiting[ticket] = c.storeWait.answered
	}
}
