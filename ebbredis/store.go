package ebbredis

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
)

var (
	errNoClient = errors.New("the Store has no Client")
	errClosed   = errors.New("the Store is closed")
)

// Store is an [ebb.Store] on Redis or Valkey. Make one for each name in a process.
//
// It connects at its first use. From then it holds one subscription, and a goroutine or two,
// until it or its Client is closed, or the last Retrier that used it has been collected.
//
// A Store is safe for concurrent use. Do not copy it or change its fields after first use.
type Store struct {
	// Client is the caller's own, and may be of a single server, a cluster, a ring or a failover group.
	Client redis.UniversalClient
	// Name is that of the fleet. All who use it should have the same rate. The default is "default".
	Name string
	// Timeout is how long the store has to answer, whatever the Client's own limits are. The default is 100ms.
	Timeout time.Duration
	// Processes is about how many use the name. It matters only to one that starts while the store
	// is down, and so cannot count them: that takes this share of the rate. The default is 1.
	Processes int

	overdue    atomic.Int32 // It counts the scripts that are unanswered past the Timeout.
	lastCensus atomic.Int64 // It is the number of processes, or 0 until they have been counted.

	mu sync.Mutex
	// members holds this process's Retriers that use the Store, by their set of guards and then by their link.
	members      map[string]map[*link]fleet.Member
	subscription *subscription // It is nil while there are no members.
	closed       bool
}

var _ ebb.Store = (*Store)(nil)

// Join is for package ebb, which calls it for each set of guards.
func (s *Store) Join(set string, member fleet.Member) fleet.Link {
	if s == nil || s.Client == nil {
		return deadLink{errNoClient}
	}
	// The member needs the fleet's size for its share of the rate, even if the server never answers.
	member.Hear(core.Notice{Members: cmp.Or(int(s.lastCensus.Load()), s.Processes)})

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return deadLink{errClosed}
	}
	if s.subscription == nil {
		s.members = map[string]map[*link]fleet.Member{}
		s.subscription = s.subscribe()
	}
	if s.members[set] == nil {
		s.members[set] = map[*link]fleet.Member{}
	}
	l := &link{store: s, subscription: s.subscription, set: set}
	s.members[set][l] = member
	return l
}

// Close sends what the fleet has yet to hear, and ends the subscription. A program that is about to exit
// should call it, or its last retry may go unreported. It takes at most twice the Timeout, leaves the Client
// open, and always returns nil. Calls that are made afterwards have their own guards.
func (s *Store) Close() error {
	var flushing sync.WaitGroup
	for _, member := range s.allMembers() {
		flushing.Go(member.Flush)
	}
	flushing.Wait()
	s.mu.Lock()
	sub := s.subscription
	s.closed = true
	s.mu.Unlock()
	if sub != nil {
		sub.stop(errClosed)
	}
	return nil
}

// membersOf returns the members of one set. The list is a copy, since a member must not be called under the lock.
func (s *Store) membersOf(set string) []fleet.Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Values(s.members[set]))
}

// allMembers is membersOf for every set.
func (s *Store) allMembers() []fleet.Member {
	s.mu.Lock()
	defer s.mu.Unlock()
	var all []fleet.Member
	for _, members := range s.members {
		all = slices.AppendSeq(all, maps.Values(members))
	}
	return all
}
