package storm

import "math/bits"

const (
	digitBits = 6
	digits    = 1 << digitBits
	levels    = (63 + digitBits - 1) / digitBits
)

// timingWheel holds every waiting group under the tick at which it is due. It is
// hierarchical: a group goes in the level of the highest digit in
// which its tick differs from the present one. So empty ticks cost nothing, and
// memory does not depend on how far the crowd is spread.
//
// It holds the groups themselves, not their numbers, so that a tick reads
// memory in order. A large crowd would otherwise miss the cache at each request.
type timingWheel struct {
	now    int64
	filled [levels]uint64 // a bit for each list that has a client
	lists  [levels][digits]list
	spare  *page
}

type list struct{ first, last *page }

type page struct {
	next   *page
	used   int
	groups [63]group // fills an allocation of 4 KiB
}

// reserve allocates at one go the pages for so many groups, which spares the collector many cycles.
func (w *timingWheel) reserve(groups int) {
	pages := make([]page, groups/len(page{}.groups))
	for i := range pages {
		w.recycle(&pages[len(pages)-1-i])
	}
}

// add copies g into the wheel. It must not be due before the tick last taken.
func (w *timingWheel) add(g *group) {
	level := uint(bits.Len64(uint64(g.due^w.now)|1)-1) / digitBits
	digit := g.due >> (level * digitBits) & (digits - 1)
	l := &w.lists[level][digit]
	if l.last == nil || l.last.used == len(l.last.groups) {
		w.extend(l)
		w.filled[level] |= 1 << digit
	}
	l.last.groups[l.last.used] = *g
	l.last.used++
}

func (w *timingWheel) extend(l *list) {
	p := w.spare
	if p == nil {
		p = new(page)
	}
	w.spare, p.next, p.used = p.next, nil, 0
	if l.last == nil {
		l.first = p
	} else {
		l.last.next = p
	}
	l.last = p
}

// take moves on to the next tick at which any client is due, and returns that
// tick's first page, or nil if no client is left.
func (w *timingWheel) take() *page {
	for level := 0; level < levels; level++ {
		if w.filled[level] == 0 {
			continue
		}
		digit, shift := bits.TrailingZeros64(w.filled[level]), level*digitBits
		p := w.lists[level][digit].first
		w.lists[level][digit] = list{}
		w.filled[level] &^= 1 << digit
		w.now = (w.now>>shift&^(digits-1) | int64(digit)) << shift
		if level == 0 {
			return p
		}
		for ; p != nil; p = w.recycle(p) {
			for i := range p.used {
				w.add(&p.groups[i])
			}
		}
		level = -1 // they are all in lower levels now
	}
	return nil
}

// recycle takes back a page that has been read, and returns the one after it.
func (w *timingWheel) recycle(p *page) (next *page) {
	next, p.next, w.spare = p.next, w.spare, p
	return next
}
