package fleet

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// Memory is a Store for a fleet that is all in one process, as that of a live run is.
type Memory struct {
	// Delay is the time that a message takes, each way.
	Delay time.Duration

	mu   sync.Mutex
	sets map[string]*memorySet
}

type memorySet struct {
	began   time.Time
	ledger  core.Ledger
	members map[*memoryLink]Member
}

type memoryLink struct {
	store *Memory
	set   *memorySet
}

// Join implements Store.
func (m *Memory) Join(set string, member Member) Link {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.sets == nil {
		m.sets = map[string]*memorySet{}
	}
	if m.sets[set] == nil {
		m.sets[set] = &memorySet{began: time.Now(), members: map[*memoryLink]Member{}}
	}
	link := &memoryLink{m, m.sets[set]}
	link.set.members[link] = member
	return link
}

func (l *memoryLink) Exchange(e core.Entry) (core.Balance, error) {
	time.Sleep(l.store.Delay)
	l.store.mu.Lock()
	balance, publish := l.set.ledger.Apply(e, time.Since(l.set.began))
	balance.Members = len(l.set.members)
	var listeners []Member
	if publish {
		listeners = slices.Collect(maps.Values(l.set.members))
	}
	l.store.mu.Unlock()
	time.Sleep(l.store.Delay)
	for _, member := range listeners {
		member.Hear(balance.Notice)
	}
	return balance, nil
}

func (l *memoryLink) Leave() {
	l.store.mu.Lock()
	defer l.store.mu.Unlock()
	delete(l.set.members, l)
}
