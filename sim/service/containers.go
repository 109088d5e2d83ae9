package service

// deque is a double-ended queue in a ring buffer, whose length is a power of two. The zero value is empty.
type deque[T any] struct {
	items      []T
	head, size int
}

// at returns the item that is i places from the front.
func (d *deque[T]) at(i int) *T { return &d.items[(d.head+i)&(len(d.items)-1)] }

// full reports whether the next push must grow the buffer.
func (d *deque[T]) full() bool { return d.size == len(d.items) }

// push adds an item at the back.
func (d *deque[T]) push(item T) {
	if d.size == len(d.items) {
		d.grow()
	}
	*d.at(d.size) = item
	d.size++
}

func (d *deque[T]) grow() {
	grown := make([]T, max(4, 2*len(d.items)))
	copied := copy(grown, d.items[d.head:])
	copy(grown[copied:], d.items[:d.head])
	d.items, d.head = grown, 0
}

func (d *deque[T]) popFront() T {
	item := d.items[d.head]
	d.head = (d.head + 1) & (len(d.items) - 1)
	d.size--
	return item
}

func (d *deque[T]) popBack() T {
	d.size--
	return *d.at(d.size)
}

// pop removes an item from either end.
func (d *deque[T]) pop(back bool) T {
	if back {
		return d.popBack()
	}
	return d.popFront()
}

const slabPage = 256

// slab hands out records by number, and reuses those that are released, without clearing them.
// It grows by whole pages and never moves one, so a pointer to a record stays good.
type slab[T any] struct {
	pages []*[slabPage]T
	free  []int32
	live  int // records in use
	peak  int // the most that were ever in use, which is also how many exist
}

func (s *slab[T]) get(id int32) *T { return &s.pages[uint32(id)/slabPage][uint32(id)%slabPage] }

func (s *slab[T]) acquire() (id int32) {
	s.live++
	if last := len(s.free) - 1; last >= 0 {
		id, s.free = s.free[last], s.free[:last]
		return id
	}
	if s.peak%slabPage == 0 {
		s.pages = append(s.pages, new([slabPage]T))
	}
	s.peak++
	return int32(s.peak - 1)
}

func (s *slab[T]) release(id int32) {
	s.live--
	s.free = append(s.free, id)
}
