package route

import (
	"iter"
	"math"
)

// Table keeps a state S for each route, in bounded memory.
//
// A new route gets an entry at once, unless there are too many like it:
//
//   - Once a position in a path has held [mostWords] different words, it holds a variable, such as a user's name.
//     Paths with a new word there share the entry that has a wildcard in its place.
//   - Once the table has [Capacity] entries, new routes share one more, the overflow.
//
// A route that shares an entry gets its own when it proves busy. In a full table it replaces one that has gone quiet.
// So a flood of new paths lands in a few entries, and pushes out nothing.
//
// The zero value is an empty table of four words. It needs its owner's lock.
type Table[S any] struct {
	entries []*Entry[S]
	large   *largeTable[S] // nil while there are at most fewEntries
}

// Entry is a route's place in a [Table]. One that has been replaced stays valid for those who still hold it.
type Entry[S any] struct {
	// State starts as the zero value.
	State S

	route    Route // whose text is its pattern
	uses     uint8 // up to recurringUses
	activity uint8 // rises with each use, and is halved whenever another route asks for this place
}

// largeTable is what a table of a few routes can do without.
type largeTable[S any] struct {
	index      map[Key]*Entry[S]
	positions  map[Key]position // by the key of the path that leads to each
	overflow   *Entry[S]
	candidates *[candidateSlots]candidate
	hand       int // the entry that is next asked for its place
}

// candidate is the route that leads the vote among those that share a slot and have no entry.
type candidate struct {
	key  Key
	lead uint8
}

const (
	// Capacity is the most entries, besides the overflow. It has room for a large API and a few positions' words.
	Capacity = 1024
	// Overflow is the name of the entry that routes share when the table is full.
	Overflow = "other"

	// fewEntries are searched faster than a map, and are too few to show that a position holds a variable.
	fewEntries = fewWords
	// A route is busy once it leads the others in its slot by busyLead uses. That takes about one in candidateSlots of
	// the requests that have no entry, which paths drawn at random never reach.
	candidateSlots = 256
	busyLead       = 8
)

// Get returns the entry that a request of the route should use, and counts the use.
// It allocates only to add an entry, or for a path that shares one with a wildcard.
func (t *Table[S]) Get(r Route) *Entry[S] {
	e := t.own(r.key)
	if e == nil {
		e = t.place(r)
	}
	if e.activity < math.MaxUint8 {
		e.activity++
	}
	if e.uses < recurringUses {
		e.uses++
		if e.uses == recurringUses {
			t.survey(e)
		}
	}
	return e
}

// Find returns the entry that the route has or shares, or nil if Get would add one. It changes nothing.
func (t *Table[S]) Find(r Route) *Entry[S] {
	if e := t.own(r.key); e != nil {
		return e
	}
	if e := t.own(t.generalize(r).key); e != nil || t.large == nil {
		return e
	}
	return t.large.overflow
}

// All yields the entries, in an order that depends only on the calls made. The overflow is last, if it has been used.
func (t *Table[S]) All() iter.Seq[*Entry[S]] {
	return func(yield func(*Entry[S]) bool) {
		for _, e := range t.entries {
			if !yield(e) {
				return
			}
		}
		if t.large != nil && t.large.overflow != nil {
			yield(t.large.overflow)
		}
	}
}

// own returns the entry with just this key, or nil.
func (t *Table[S]) own(key Key) *Entry[S] {
	if t.large != nil {
		return t.large.index[key]
	}
	for _, e := range t.entries {
		if e.route.key == key {
			return e
		}
	}
	return nil
}

// place finds an entry for a route that has none of its own.
func (t *Table[S]) place(r Route) *Entry[S] {
	if general := t.generalize(r); general.key != r.key {
		if t.provesBusy(r.key) && t.hasPlace() {
			return t.add(r)
		}
		if e := t.own(general.key); e != nil {
			return e
		}
		r = general
	}
	if len(t.entries) < Capacity || t.provesBusy(r.key) && t.hasPlace() {
		return t.add(r)
	}
	if t.large.overflow == nil {
		t.large.overflow = &Entry[S]{route: Named(Overflow)}
	}
	return t.large.overflow
}

// provesBusy counts a use of a route that has no entry. Each slot runs Boyer and Moore's majority vote.
func (t *Table[S]) provesBusy(key Key) bool {
	if t.large.candidates == nil {
		t.large.candidates = new([candidateSlots]candidate)
	}
	c := &t.large.candidates[(key^key>>32)%candidateSlots]
	switch {
	case c.key == key || c.lead == 0:
		c.key = key
		c.lead++
	default:
		c.lead--
	}
	if c.lead < busyLead {
		return false
	}
	c.lead = 0
	return true
}

// hasPlace reports whether an entry may be added. In a full table it asks one entry, in turn, for its place.
// That one gives way only if it has hardly been used since it was last asked.
func (t *Table[S]) hasPlace() bool {
	if len(t.entries) < Capacity {
		return true
	}
	t.large.hand = (t.large.hand + 1) % Capacity
	asked := t.entries[t.large.hand]
	asked.activity /= 2
	return asked.activity == 0
}

// add makes an entry. In a full table it replaces the one that has just given way.
func (t *Table[S]) add(r Route) *Entry[S] {
	r.text = r.pattern()
	e := &Entry[S]{route: r}
	if len(t.entries) < Capacity {
		t.entries = append(t.entries, e)
	} else {
		delete(t.large.index, t.entries[t.large.hand].route.key)
		t.entries[t.large.hand] = e
	}
	if t.large == nil && len(t.entries) > fewEntries {
		t.large = &largeTable[S]{index: map[Key]*Entry[S]{}, positions: map[Key]position{}}
		for _, earlier := range t.entries {
			t.large.index[earlier.route.key] = earlier
		}
	}
	if t.large != nil {
		t.large.index[r.key] = e
		t.survey(e)
	}
	return e
}
