package ebb

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// inForce is the policy under which a Retrier's calls now begin. It never changes; SetPolicy replaces it.
type inForce struct {
	*shared
	policy Policy
	rules  *core.Rules
	err    error // why rules is nil
	// nothingToPrepare means that a first attempt needs no clock, timer or observer.
	nothingToPrepare bool
}

// shared is the state behind a Retrier: its guards, and the lock and clock that core leaves to a driver.
type shared struct {
	epoch time.Time
	store Store

	// The guards' core.Shortcut, readable without the lock.
	shortcut      atomic.Uint32
	shortcutUntil atomic.Int64

	_         [64]byte // keeps writes to successes off the cache line that every call reads
	successes atomic.Uint64

	mu        sync.Mutex
	latest    *core.Rules // nil until there has been a valid policy
	guards    core.Guards
	announced core.Announced
	member    *membership // nil with no Store
}

func (r *Retrier) load() *inForce {
	if s := r.inForce.Load(); s != nil {
		return s
	}
	return r.start()
}

func (r *Retrier) start() *inForce {
	first := r.prepare(&shared{epoch: time.Now(), store: r.Shared}, r.Policy)
	if first.err == nil {
		first.adopt(first.rules)
	}
	r.inForce.CompareAndSwap(nil, first)
	return r.inForce.Load()
}

func (r *Retrier) prepare(s *shared, policy Policy) *inForce {
	rules, err := policy.compile()
	simple := err == nil && r.Observer == nil && rules.Within == 0 && rules.Timeout == 0 && !rules.NeedsEveryAttempt()
	return &inForce{s, policy, rules, err, simple}
}

// SetPolicy puts another policy in force, and may be called at any time. The guards keep what they
// have learnt, so an open breaker stays open. Calls under way finish under the policy that they
// began with. An invalid policy is refused, and changes nothing. The Policy field is not updated.
func (r *Retrier) SetPolicy(policy Policy) error {
	next := r.prepare(r.load().shared, policy)
	if next.err != nil {
		return next.err
	}
	next.lock()
	defer next.unlock()
	next.adopt(next.rules)
	r.inForce.Store(next)
	return nil
}

// CurrentPolicy is the policy in force: the last that SetPolicy took, or else the Policy field.
func (r *Retrier) CurrentPolicy() Policy { return r.load().policy }

// adopt needs the lock, once others can see s.
func (s *shared) adopt(rules *core.Rules) {
	if s.latest == nil {
		s.guards = rules.NewGuards(0)
		if s.store != nil {
			s.share()
		}
	} else {
		s.guards.Retune(s.latest, rules, s.now())
	}
	s.latest = rules
	s.publish()
}

func (s *shared) now() time.Duration { return time.Since(s.epoch) }

// lock brings the guards up to date with the successes that took the shortcut.
func (s *shared) lock() {
	s.mu.Lock()
	if s.successes.Load() > 0 {
		s.guards.Credit(s.latest, s.successes.Swap(0))
	}
}

func (s *shared) unlock() {
	if s.member != nil {
		s.tend()
	}
	if !s.latest.NeedsEveryAttempt() && (s.latest.HasOptionalGuards() || s.guards.Watchful() != (s.presentShortcut() == closed)) {
		s.publish()
	}
	s.mu.Unlock()
}

// A shortcut is core.Shortcut's Generation plus one, or closed.
type shortcut uint32

const closed shortcut = 0

func (s shortcut) attempt(call *core.Call) core.Attempt { return call.TakeShortcut(uint16(s - 1)) }

func (s *shared) presentShortcut() shortcut { return shortcut(s.shortcut.Load()) }

func (s *shared) publish() {
	present, encoded := s.guards.Shortcut(s.latest), closed
	if present.Open {
		encoded = shortcut(present.Generation) + 1
	}
	s.shortcutUntil.Store(int64(present.Until))
	s.shortcut.Store(uint32(encoded))
}

// countSuccess reports whether a first attempt that took a shortcut could be counted without the lock.
func (s *shared) countSuccess(taken shortcut) bool {
	if until := time.Duration(s.shortcutUntil.Load()); until != core.Never && s.now() >= until {
		return false
	}
	if s.presentShortcut() != taken {
		return false
	}
	s.successes.Add(1)
	return true
}
