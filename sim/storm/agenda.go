package storm

import "math/bits"

const (
	digitBits = 6
	digits    = 1 << digitBits
	levels    = (63 + digitBits - 1) / digitBits
)

// agenda holds every waiting group under the tick at which it is due. It is a
// hierarchical timing wheel: a group goes in the level of the highest digit in
// which its tick differs from the present one. So empty ticks cost nothing, and
// memory does not depend on how far the crowd is spread.
//
// It holds the groups themselves, not their numbers, so that a tick reads
// memory in order. A large crowd would otherwise miss the cache at each request.
type agenda struct {
	now    int64
	filled [levels]uint64 // a bit for each list that has a client
	lists  [levels][digits]list
	spare  *page
}

type list struct{ first, last *page }

type page struct {
	next   *page
	used   int
	groups [72]group // fills an allocation of 4 KiB
}

// reserve allocates at one go the pages for so many groups, which spares the collector many cycles.
func (a *agenda) reserve(groups int) {
	pages := make([]page, groups/len(page{}.groups))
	for i := range pages {
		a.recycle(&pages[len(pages)-1-i])
	}
}

// add copies g into the agenda. It must not be due before the tick last taken.
func (a *agenda) add(g *group) {
	level := uint(bits.Len64(uint64(g.due^a.now)|1)-1) / digitBits
	digit := g.due >> (level * digitBits) & (digits - 1)
	l := &a.lists[level][digit]
	if l.last == nil || l.last.used == len(l.last.groups) {
		a.extend(l)
		a.filled[level] |= 1 << digit
	}
	l.last.groups[l.last.used] = *g
	l.last.used++
}

func (a *agenda) extend(l *list) {
	p := a.spare
	if p == nil {
		p = new(page)
	}
	a.spare, p.next, p.used = p.next, nil, 0
	if l.last == nil {
		l.first = p
	} else {
		l.last.next = p
	}
	l.last = p
}

// take moves on to the next tick at which any client is due, and returns that
// tick's first page, or nil if no client is left.
func (a *agenda) take() *page {
	for level := 0; level < levels; level++ {
		if a.filled[level] == 0 {
			continue
		}
		digit, shift := bits.TrailingZeros64(a.filled[level]), level*digitBits
		p := a.lists[level][digit].first
		a.lists[level][digit] = list{}
		a.filled[level] &^= 1 << digit
		a.now = (a.now>>shift&^(digits-1) | int64(digit)) << shift
		if level == 0 {
			return p
		}
		for ; p != nil; p = a.recycle(p) {
			for i := range p.used {
				a.add(&p.groups[i])
			}
		}
		level = -1 // they are all in lower levels now
	}
	return nil
}

// recycle takes back a page that has been read, and returns the one after it.
func (a *agenda) recycle(p *page) (next *page) {
	next, p.next, a.spare = p.next, a.spare, p
	return next
}
