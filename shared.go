package ebb

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// shared is the state behind a Retrier: its guards, and the lock and clock that core leaves to a driver.
type shared struct {
	rules *core.Rules
	err   error // why rules is nil
	epoch time.Time
	// nothingToPrepare means that a first attempt needs no clock, timer or observer.
	nothingToPrepare bool

	// The guards' core.Shortcut, readable without the lock.
	shortcut      atomic.Uint32
	shortcutUntil atomic.Int64

	_         [64]byte // keeps writes to successes off the cache line that every call reads
	successes atomic.Uint64

	mu        sync.Mutex
	guards    core.Guards
	announced core.Announced
}

func (r *Retrier) load() *shared {
	if s := r.shared.Load(); s != nil {
		return s
	}
	return r.start()
}

func (r *Retrier) start() *shared {
	s := &shared{epoch: time.Now()}
	if s.rules, s.err = r.Policy.compile(); s.err == nil {
		s.guards = s.rules.NewGuards(0)
		s.nothingToPrepare = r.Observer == nil && s.rules.Within == 0 && s.rules.Timeout == 0
		s.publish()
	}
	r.shared.CompareAndSwap(nil, s)
	return r.shared.Load()
}

func (s *shared) now() time.Duration { return time.Since(s.epoch) }

// lock brings the guards up to date with the successes that took the shortcut.
func (s *shared) lock() {
	s.mu.Lock()
	if s.successes.Load() > 0 {
		s.guards.Credit(s.rules, s.successes.Swap(0))
	}
}

func (s *shared) unlock() {
	if s.guards.Pacing() != (s.presentShortcut() == closed) || s.rules.HasOptionalGuards() && !s.rules.NeedsEveryAttempt() {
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
	present, encoded := s.guards.Shortcut(s.rules), closed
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
