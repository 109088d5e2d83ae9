package retriers

// table is a map of entries that forgets one when it is full, by the second-chance algorithm. Unlike a list in order
// of use, that lets a lookup which finds its entry do so under a read lock.
type table[D comparable, X any] struct {
	entries map[id[D]]*Entry[D, X]
	ring    []id[D] // in which a hand goes round, looking for an entry that has not been used since it last passed
	hand    int
}

// add takes an entry that is not in the table. A limit of 0 is none.
func (t *table[D, X]) add(e *Entry[D, X], limit int) {
	if t.entries == nil {
		t.entries = map[id[D]]*Entry[D, X]{}
	}
	switch {
	case limit == 0:
	case len(t.ring) < limit:
		t.ring = append(t.ring, e.id)
	default:
		t.skipUsed()
		delete(t.entries, t.ring[t.hand])
		t.ring[t.hand] = e.id
		t.hand = (t.hand + 1) % len(t.ring)
	}
	t.entries[e.id] = e
}

// skipUsed moves the hand to the next entry that has not been used lately, or once round if all have been.
func (t *table[D, X]) skipUsed() {
	for range t.ring {
		e := t.entries[t.ring[t.hand]]
		if e == nil || !e.used.Swap(false) {
			return
		}
		t.hand = (t.hand + 1) % len(t.ring)
	}
}
