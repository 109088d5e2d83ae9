package retriers

// table is a map of entries, by K, that forgets one when it is full, by the second-chance algorithm. Unlike a list in
// order of use, that lets a lookup which finds its entry do so under a read lock.
type table[K, D comparable, X any] struct {
	entries map[K]*Entry[D, X]
	ring    []K // in which a hand goes round, looking for an entry that has not been used since it last passed
	hand    int
}

// add takes an entry that is not in the table. A limit of 0 is none.
func (t *table[K, D, X]) add(key K, e *Entry[D, X], limit int) {
	if t.entries == nil {
		t.entries = map[K]*Entry[D, X]{}
	}
	switch {
	case limit == 0:
	case len(t.ring) < limit:
		t.ring = append(t.ring, key)
	default:
		t.skipUsed()
		delete(t.entries, t.ring[t.hand])
		t.ring[t.hand] = key
		t.hand = (t.hand + 1) % len(t.ring)
	}
	t.entries[key] = e
}

// skipUsed moves the hand to the next entry that has not been used lately, or once round if all have been.
func (t *table[K, D, X]) skipUsed() {
	for range t.ring {
		e := t.entries[t.ring[t.hand]]
		if e == nil || !e.used.Swap(false) {
			return
		}
		t.hand = (t.hand + 1) % len(t.ring)
	}
}
