package ebbotel

import (
	"strings"
	"sync"
	"weak"
)

const (
	defaultMaxNames = 100
	// otherName stands for all the names that came after the limit was reached.
	otherName = "_other"
)

// names bounds the values of the label ebb.name, and finds the Retrier or Gate behind each for its gauges.
// A name is never freed, since the SDK keeps its series for ever.
type names[T any] struct {
	limit int
	mu    sync.RWMutex
	// latest holds the one that used each name last. The pointers are weak, so that when the program drops a
	// Retrier or a Gate, its gauges go too.
	latest map[string]weak.Pointer[T]
}

func newNames[T any](limit int) *names[T] {
	return &names[T]{limit: limit, latest: map[string]weak.Pointer[T]{}}
}

// label returns the label's value for name, which is otherName if there is no room for it. It records that user
// has the name now. Every event calls it, so the usual case takes only the read lock.
func (n *names[T]) label(name string, user *T) string {
	name = validText(name)
	n.mu.RLock()
	ref, known := n.latest[name]
	full := len(n.latest) >= n.limit
	n.mu.RUnlock()
	switch {
	case known && ref.Value() == user:
		return name
	case !known && full:
		return otherName
	}

	n.mu.Lock()
	defer n.mu.Unlock()
	_, known = n.latest[name]
	if !known && len(n.latest) >= n.limit { // Another goroutine has taken the last place.
		return otherName
	}
	n.latest[name] = weak.Make(user)
	return name
}

// live returns each name whose Retrier or Gate still exists.
func (n *names[T]) live() map[string]*T {
	n.mu.RLock()
	defer n.mu.RUnlock()
	live := make(map[string]*T, len(n.latest))
	for name, ref := range n.latest {
		if user := ref.Value(); user != nil {
			live[name] = user
		}
	}
	return live
}

// validText replaces what is not UTF-8, since one such string fails a whole OTLP export.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
