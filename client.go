package ebb

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/internal/core"
)

// client is the state behind a Retrier: its guards, and the lock and clock that package core leaves to its driver.
// It lasts through changes of policy.
type client struct {
	epoch time.Time
	store Store

	// These are the guards' latest core.Shortcut, in a form that can be read without the lock.
	shortcut      atomic.Uint64
	shortcutUntil atomic.Int64
	needsRoute    atomic.Bool // as core.Guards.NeedsRoute

	_ [64]byte // This keeps writes to successes off the cache line that every call reads.
	// successes counts the calls that took the shortcut, until the guards are next told.
	successes atomic.Uint64

	mu        sync.Mutex  // for all that follows
	rules     *core.Rules // of the policy in force, or nil until there has been a valid one
	guards    core.Guards
	announced core.Announced
	member    *membership // nil with no Store
}

// inForce is the policy under which a Retrier's calls now begin. It never changes: SetPolicy replaces it.
type inForce struct {
	client *client
	policy Policy
	rules  *core.Rules
	err    error // why rules is nil

	// startsBare means that a first attempt needs no clock, timer or observer, if the shortcut is open.
	startsBare bool
	// endsBare means that a success that took the shortcut needs only to be counted.
	endsBare bool
}

// load returns the policy in force, and sets the Retrier up on first use.
func (r *Retrier) load() *inForce {
	if f := r.inForce.Load(); f != nil {
		return f
	}
	return r.setUp()
}

func (r *Retrier) setUp() *inForce {
	first := r.prepare(&client{epoch: time.Now(), store: r.Shared}, r.Policy)
	if first.err == nil {
		first.client.adopt(first.rules)
	}
	r.inForce.CompareAndSwap(nil, first) // Another goroutine may have been quicker.
	return r.inForce.Load()
}

// prepare compiles a policy for a client.
func (r *Retrier) prepare(c *client, policy Policy) *inForce {
	rules, err := policy.compile()
	if err != nil {
		return &inForce{client: c, policy: policy, err: err}
	}
	return &inForce{
		client:     c,
		policy:     policy,
		rules:      rules,
		startsBare: r.Observer == nil && rules.Within == 0 && rules.Timeout == 0 && !rules.NeedsEveryAttempt(),
		endsBare:   !rules.HasOptionalGuards(),
	}
}

// SetPolicy puts another policy in force, and may be called at any time. The guards keep what they
// have learnt, so an open breaker stays open. Calls under way finish under the policy that they
// began with. An invalid policy is refused, and changes nothing. The Policy field is not updated.
func (r *Retrier) SetPolicy(policy Policy) error {
	c := r.load().client
	next := r.prepare(c, policy)
	if next.err != nil {
		return next.err
	}
	c.lock()
	defer c.unlock()
	c.adopt(next.rules)
	r.inForce.Store(next)
	return nil
}

// CurrentPolicy is the policy in force: the last that SetPolicy took, or else the Policy field.
func (r *Retrier) CurrentPolicy() Policy { return r.load().policy }

// adopt makes the guards for the first valid rules, and retunes them for later ones.
// The caller has the lock, unless no other goroutine can see the client yet.
func (c *client) adopt(rules *core.Rules) {
	if c.rules == nil {
		c.guards = rules.NewGuards(0)
		if c.store != nil {
			c.joinFleet()
		}
	} else {
		c.guards.Retune(c.rules, rules, c.now())
	}
	c.rules = rules
	c.publishShortcut()
}

// now is the time as the guards count it.
func (c *client) now() time.Duration { return time.Since(c.epoch) }

// lock takes the guards, and brings them up to date with the successes that took the shortcut.
func (c *client) lock() {
	c.mu.Lock()
	if c.successes.Load() > 0 {
		c.guards.Credit(c.rules, c.successes.Swap(0))
	}
}

// unlock acts on whatever has changed in the guards, and releases them.
func (c *client) unlock() {
	if c.member != nil {
		c.runStoreTasks()
	}
	mayHaveChanged := c.member != nil || c.rules.HasOptionalGuards()
	if needsRoute := c.guards.NeedsRoute(); needsRoute != c.needsRoute.Load() {
		c.needsRoute.Store(needsRoute)
		mayHaveChanged = true
	}
	if mayHaveChanged && !c.rules.NeedsEveryAttempt() {
		c.publishShortcut()
	}
	c.mu.Unlock()
}

// A shortcut is an open core.Shortcut's Generation plus one, or noShortcut. One atomic load reads both facts.
type shortcut uint64

const noShortcut shortcut = 0

// take begins the first attempt of a call.
func (s shortcut) take(call *core.Call) core.Attempt { return call.TakeShortcut(uint32(s - 1)) }

func (c *client) presentShortcut() shortcut { return shortcut(c.shortcut.Load()) }

// publishShortcut lets calls see the guards' present shortcut. The caller has the lock.
func (c *client) publishShortcut() {
	present := c.guards.Shortcut(c.rules)
	encoded := noShortcut
	if present.Open {
		encoded = shortcut(present.Generation) + 1
	}
	if present.Open && c.shortcutUntil.Load() != int64(present.Until) {
		c.shortcutUntil.Store(int64(present.Until))
	}
	c.shortcut.Store(uint64(encoded))
}

// countSuccess counts a first attempt that took a shortcut and succeeded, without the lock.
// It reports false if the shortcut has lapsed since, and the success must go to the guards after all.
func (c *client) countSuccess(taken shortcut) bool {
	until := time.Duration(c.shortcutUntil.Load())
	if until != core.Never && c.now() >= until {
		return false
	}
	if c.presentShortcut() != taken {
		return false
	}
	c.successes.Add(1)
	return true
}
