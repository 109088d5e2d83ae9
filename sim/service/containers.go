package service

// deque is a ring buffer whose size is a power of two.
type deque[T any] struct {
	items      []T
	head, size int
}

func (d *deque[T]) at(i int) *T { return &d.items[(d.head+i)&(len(d.items)-1)] }

func (d *deque[T]) full() bool { return d.size == len(d.items) }

func (d *deque[T]) push(item T) {
	if d.size == len(d.items) {
		d.grow()
	}
	*d.at(d.size) = item
	d.size++
}

func (d *deque[T]) grow() {
	grown := make([]T, max(4, 2*len(d.items)))
	copy(grown[copy(grown, d.items[d.head:]):], d.items[:d.head])
	d.items, d.head = grown, 0
}

func (d *deque[T]) popFront() T {
	item := d.items[d.head]
	d.head, d.size = (d.head+1)&(len(d.items)-1), d.size-1
	return item
}

func (d *deque[T]) popBack() T {
	d.size--
	return *d.at(d.size)
}

// take removes the item that is next in the given order.
func (d *deque[T]) take(lifo bool) T {
	if lifo {
		return d.popBack()
	}
	return d.popFront()
}

const slabPage = 256

// slab hands out items by number, and reuses them as they were left. It grows by
// pages, so a pointer to an item stays good.
type slab[T any] struct {
	pages      []*[slabPage]T
	free       []int32
	live, peak int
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
