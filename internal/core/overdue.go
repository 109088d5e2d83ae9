package core

import "time"

const overdueSlots = 10

// overdue finds the attempts that have passed a limit and are still in flight,
// with no timer and in fixed memory. It counts them by when they started, in
// tenths of the limit, so it may notice one up to a tenth late.
type overdue struct {
	slots  [overdueSlots + 2]startSlot
	oldest int64 // the first tenth whose attempts take has not yet returned
}

type startSlot struct {
	latest   time.Duration
	inFlight uint64
}

func tenthOf(t, limit time.Duration) int64 { return int64(t / (limit/overdueSlots + 1)) }

func (o *overdue) slot(tenth int64) *startSlot { return &o.slots[uint64(tenth)%uint64(len(o.slots))] }

// add must follow a take at the same time. It returns false if the clock has stepped too far back.
func (o *overdue) add(started, limit time.Duration) bool {
	tenth := tenthOf(started, limit)
	if tenth < o.oldest {
		return false
	}
	slot := o.slot(tenth)
	slot.latest, slot.inFlight = max(slot.latest, started), slot.inFlight+1
	return true
}

// remove reports whether an attempt that was added has not been taken since.
func (o *overdue) remove(started, limit time.Duration) bool {
	tenth := tenthOf(started, limit)
	if tenth < o.oldest {
		return false
	}
	o.slot(tenth).inFlight--
	return true
}

// take forgets the attempts that have passed the limit, and returns how many they are.
func (o *overdue) take(now, limit time.Duration) (attempts uint64) {
	last := tenthOf(now-limit, limit)
	for range len(o.slots) {
		slot := o.slot(o.oldest)
		if now <= limit || o.oldest > last || o.oldest == last && (slot.inFlight == 0 || now-slot.latest <= limit) {
			return attempts
		}
		attempts += slot.inFlight
		*slot = startSlot{}
		o.oldest++
	}
	o.oldest = max(o.oldest, last)
	return attempts
}
