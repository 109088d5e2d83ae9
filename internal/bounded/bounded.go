// Package bounded is a concurrent table that forgets what has not been used lately.
package bounded

import (
	"sync"
	"sync/atomic"
)

// Table evicts by second chance, which, unlike an LRU list, lets a lookup
// that finds its key do so under the read lock alone. The zero value is empty.
type Table[K comparable, V any] struct {
	mu    sync.RWMutex
	byKey map[K]*entry[K, V]
	ring  []*entry[K, V]
	hand  int
}

type entry[K comparable, V any] struct {
	value V
	key   K
	used  atomic.Bool // since the hand last passed
}

// Find returns nil if the key is not there.
func (t *Table[K, V]) Find(key K) *V {
	t.mu.RLock()
	e := t.byKey[key]
	t.mu.RUnlock()
	if e == nil {
		return nil
	}
	if !e.used.Load() {
		e.used.Store(true)
	}
	return &e.value
}

// Add returns the key's value. If there is none, fill makes it, while Each waits, and another goes if there are limit already.
func (t *Table[K, V]) Add(key K, limit int, fill func(*V)) *V {
	t.mu.Lock()
	defer t.mu.Unlock()
	if earlier := t.byKey[key]; earlier != nil {
		return &earlier.value
	}
	if t.byKey == nil {
		t.byKey = make(map[K]*entry[K, V])
	}
	e := &entry[K, V]{key: key}
	fill(&e.value)
	t.byKey[key] = e
	if len(t.ring) < limit {
		t.ring = append(t.ring, e)
		return &e.value
	}
	for range t.ring {
		if !t.ring[t.hand].used.Swap(false) {
			break
		}
		t.hand = (t.hand + 1) % len(t.ring)
	}
	delete(t.byKey, t.ring[t.hand].key)
	t.ring[t.hand] = e
	t.hand = (t.hand + 1) % len(t.ring)
	return &e.value
}

// Each visits every value.
func (t *Table[K, V]) Each(visit func(*V)) {
	t.mu.RLock()
	defer t.mu.RUnlock()
	for _, e := range t.ring {
		visit(&e.value)
	}
}
