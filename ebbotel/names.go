package ebbotel

import (
	"maps"
	"strings"
	"sync"
	"weak"
)

const (
	defaultMaxNames = 100
	otherName       = "_other"
)

// names are the values that the label ebb.name has taken, each with the Retrier
// or Gate that used it last. None is ever freed, since the SDK keeps its series.
type names[T any] struct {
	limit int
	mu    sync.RWMutex
	// The pointers are weak, so that the gauges of what the program has dropped go with it.
	latest map[string]weak.Pointer[T]
}

func newNames[T any](limit int) *names[T] {
	return &names[T]{limit: limit, latest: map[string]weak.Pointer[T]{}}
}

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
	if _, known := n.latest[name]; !known && len(n.latest) >= n.limit {
		return otherName
	}
	n.latest[name] = weak.Make(user)
	return name
}

func (n *names[T]) snapshot() map[string]weak.Pointer[T] {
	n.mu.RLock()
	defer n.mu.RUnlock()
	return maps.Clone(n.latest)
}

// validText matters because one string that is not UTF-8 fails a whole OTLP export.
func validText(text string) string { return strings.ToValidUTF8(text, "\uFFFD") }
