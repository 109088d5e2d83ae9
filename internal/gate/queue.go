package gate

import "time"

// Rank orders waiting requests. The higher is served first, and refused last.
type Rank uint8

const ranks = 6

// RankOf takes a priority of -1, 0 or 1. Within each, a first attempt comes before a retry.
func RankOf(priority int, retry bool) Rank {
	rank := Rank(2 * (min(max(priority, -1), 1) + 1))
	if !retry {
		rank++
	}
	return rank
}

// Waiter is a request in a gate's queue. The driver owns its memory.
type Waiter[T any] struct {
	Request T
	Arrived time.Duration

	older, newer *Waiter[T]
	rank         Rank
	queued       bool
}

// queue has a list for each rank, from which any waiter can leave in constant time.
type queue[T any] struct {
	lists [ranks]struct{ oldest, newest *Waiter[T] }
	size  int
}

func (q *queue[T]) push(w *Waiter[T]) {
	list := &q.lists[w.rank]
	w.older, w.newer, w.queued = list.newest, nil, true
	if w.older == nil {
		list.oldest = w
	} else {
		w.older.newer = w
	}
	list.newest = w
	q.size++
}

func (q *queue[T]) remove(w *Waiter[T]) {
	list := &q.lists[w.rank]
	if w.older == nil {
		list.oldest = w.newer
	} else {
		w.older.newer = w.newer
	}
	if w.newer == nil {
		list.newest = w.older
	} else {
		w.newer.older = w.older
	}
	w.older, w.newer, w.queued = nil, nil, false
	q.size--
}

// oldest, best and worst need a queue that is not empty.
func (q *queue[T]) oldest() (oldest *Waiter[T]) {
	for _, list := range &q.lists {
		if w := list.oldest; w != nil && (oldest == nil || w.Arrived < oldest.Arrived) {
			oldest = w
		}
	}
	return oldest
}

func (q *queue[T]) best(newestFirst bool) *Waiter[T] {
	rank := ranks - 1
	for q.lists[rank].oldest == nil {
		rank--
	}
	if newestFirst {
		return q.lists[rank].newest
	}
	return q.lists[rank].oldest
}

func (q *queue[T]) worst() *Waiter[T] {
	rank := 0
	for q.lists[rank].oldest == nil {
		rank++
	}
	return q.lists[rank].oldest
}
