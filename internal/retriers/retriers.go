// Package retriers keeps the Retriers of an adapter: one for each dependency, such as a host or a connection, and
// one for each key that the user's Key function names within a dependency.
//
// Hosts and keys come from requests, so their number is bounded, and one that has not been used lately is forgotten.
// The exception is a Retrier that a server's rate limit is holding, which is kept until the hold is over.
package retriers

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/fleet/scoped"
	"github.com/ebbretry/ebb/internal/keyid"
)

// Config is what an adapter's user has set. It must be the same in every call on one Set.
type Config struct {
	Policy   *ebb.Policy // the one to start with
	Observer ebb.Observer
	Shared   ebb.Store
	// MaxDependencies and MaxKeys are the most of each to keep, or 0 for no limit.
	MaxDependencies, MaxKeys int
}

// Set is all of one adapter's Retriers. D identifies a dependency, and X is whatever else the adapter keeps for each.
// The zero value is empty. A Set is safe for concurrent use.
type Set[D comparable, X any] struct {
	policy atomic.Pointer[ebb.Policy] // nil until SetPolicy

	mu           sync.RWMutex
	dependencies table[D, D, X] // A plain key is far quicker to look up than an id.
	keys         table[id[D], D, X]
	held         map[id[D]]*Entry[D, X]
}

// Entry is one Retrier in a Set.
type Entry[D comparable, X any] struct {
	ebb.Retrier
	// Extra is the adapter's own. It is meant for a dependency's entry, and not for a key's.
	Extra X

	id   id[D]
	used atomic.Bool // since the table last looked for an entry to forget
}

// An id has only a hash of a key, which may be long, or a secret.
type id[D comparable] struct {
	dependency D
	keyHash    keyid.ID // 0 for the dependency's own entry
}

// Find returns a dependency's entry, or nil if it has none.
func (s *Set[D, X]) Find(dependency D) *Entry[D, X] { return s.find(id[D]{dependency: dependency}) }

// Add returns a dependency's entry, and makes one with the given name if it has none.
func (s *Set[D, X]) Add(c Config, dependency D, name string) *Entry[D, X] {
	return s.add(c, id[D]{dependency: dependency}, name, "")
}

// Keyed returns the entry for a key within a dependency. The empty key has the dependency's own.
func (s *Set[D, X]) Keyed(c Config, dependency *Entry[D, X], key string) *Entry[D, X] {
	if key == "" {
		return dependency
	}
	keyed := id[D]{dependency: dependency.id.dependency, keyHash: keyid.Of(key)}
	if e := s.find(keyed); e != nil {
		return e
	}
	return s.add(c, keyed, dependency.Name, key)
}

// inTable returns the entry that a table has for an id, or nil. The caller has the lock.
func (s *Set[D, X]) inTable(i id[D]) *Entry[D, X] {
	if i.keyHash == 0 {
		return s.dependencies.entries[i.dependency]
	}
	return s.keys.entries[i]
}

func (s *Set[D, X]) find(i id[D]) *Entry[D, X] {
	s.mu.RLock()
	e := s.inTable(i)
	s.mu.RUnlock()
	if e != nil && !e.used.Load() {
		e.used.Store(true)
	}
	return e
}

func (s *Set[D, X]) add(c Config, i id[D], name, key string) *Entry[D, X] {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.inTable(i); earlier != nil {
		return earlier
	}
	e := s.held[i]
	if e == nil {
		e = &Entry[D, X]{id: i}
		e.Policy, e.Name, e.Observer = *s.Policy(c.Policy), name, c.Observer
		e.Shared = scoped.Store(c.Shared, name, key)
	}
	if i.keyHash == 0 {
		s.dependencies.add(i.dependency, e, c.MaxDependencies)
	} else {
		s.keys.add(i, e, c.MaxKeys)
	}
	return e
}

// Forget drops a dependency that will not be used again, with its keys.
func (s *Set[D, X]) Forget(dependency D) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.dependencies.entries, dependency)
	for i := range s.keys.entries {
		if i.dependency == dependency {
			delete(s.keys.entries, i)
		}
	}
}

// KeepWhileHeld is for an entry whose call has just been refused by a rate limit. If that holds its other calls, the
// Set keeps the entry until the hold is over, even if it had already forgotten it while the attempt was in flight.
func (s *Set[D, X]) KeepWhileHeld(e *Entry[D, X]) {
	hold := e.State().HeldFor
	if hold == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if kept := s.held[e.id]; kept == e || kept != nil && kept.State().HeldFor >= hold {
		return
	}
	if s.held == nil {
		s.held = map[id[D]]*Entry[D, X]{}
	}
	s.held[e.id] = e
	time.AfterFunc(hold, func() { s.release(e) })

	// If it had been forgotten, it may have missed a change of policy, and another may have taken its place.
	if policy := s.policy.Load(); policy != nil && *policy != e.CurrentPolicy() {
		_ = e.SetPolicy(*policy) // The policy is valid.
	}
	if s.inTable(e.id) == nil {
		return
	}
	if e.id.keyHash == 0 {
		s.dependencies.entries[e.id.dependency] = e
	} else {
		s.keys.entries[e.id] = e
	}
}

// release stops keeping an entry, unless its hold has been made longer meanwhile.
func (s *Set[D, X]) release(e *Entry[D, X]) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[e.id] != e {
		return
	}
	if hold := e.State().HeldFor; hold > 0 {
		time.AfterFunc(hold, func() { s.release(e) })
		return
	}
	delete(s.held, e.id)
}

// Policy returns the policy in force: the last that SetPolicy took, or else the initial one.
func (s *Set[D, X]) Policy(initial *ebb.Policy) *ebb.Policy { return cmp.Or(s.policy.Load(), initial) }

// SetPolicy puts another policy in force for every entry, present and to come. It refuses an invalid one.
func (s *Set[D, X]) SetPolicy(policy ebb.Policy) error {
	if err := policy.Validate(); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.policy.Store(&policy)
	for _, e := range s.all() {
		_ = e.SetPolicy(policy) // The policy is valid.
	}
	return nil
}

// all returns every entry that is kept. The caller has the lock.
func (s *Set[D, X]) all() map[id[D]]*Entry[D, X] {
	all := map[id[D]]*Entry[D, X]{}
	for _, e := range s.dependencies.entries {
		all[e.id] = e
	}
	maps.Copy(all, s.keys.entries)
	maps.Copy(all, s.held)
	return all
}

// Limits returns those of every entry, in order of name, key and route.
func (s *Set[D, X]) Limits() []ebb.Limit {
	s.mu.RLock()
	all := s.all()
	s.mu.RUnlock()

	var limits []ebb.Limit
	for i, e := range all {
		for _, limit := range e.Limits() {
			limit.Key = i.keyHash.String()
			limits = append(limits, limit)
		}
	}
	slices.SortStableFunc(limits, func(a, b ebb.Limit) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key, b.Key), cmp.Compare(a.Route, b.Route))
	})
	return limits
}
