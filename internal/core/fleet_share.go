package core

import (
	"math"
	"time"
)

const (
	// shareMemory is about how far back a member's share of the rate is measured.
	shareMemory = 2 * time.Second
	// The fleet is taken to have shrunk only after membersMemory, since a store that has restarted counts too few.
	membersMemory = time.Minute
)

// fleetShare follows how much of the fleet's rate a member takes, so that it can keep to that if the store is lost.
type fleetShare struct {
	mine, all fading        // turns booked, as the time that they take
	total     time.Duration // the ledger's last count of all turns, or 0 if there is none to compare with
	members   int
	countedAt time.Duration
}

// at returns what the member may take of the rate on its own. That is as much as it had been taking at the given
// time, or an even share if that is more. Over a whole fleet, each of those two adds up to at most one.
func (s *fleetShare) at(t time.Duration) float64 {
	even := 1 / float64(max(1, s.members))
	if s.all.sum == 0 {
		return even
	}
	return max(even, s.mine.read(t, shareMemory)/s.all.sum)
}

// measure takes what the member has just booked, and the ledger's count of what the whole fleet has.
func (s *fleetShare) measure(booked, total, now time.Duration) {
	all := total - s.total
	storeForgot := all < booked
	if s.total != 0 && !storeForgot {
		s.mine.add(float64(booked), now, shareMemory)
		s.all.add(float64(all), now, shareMemory)
	}
	s.total = total
}

// skip takes the ledger's count without measuring the time since the last.
func (s *fleetShare) skip(total time.Duration) { s.total = total }

// count takes the store's count of the members, which is 0 if it has none.
func (s *fleetShare) count(members int, now time.Duration) {
	if members >= s.members || members > 0 && now-s.countedAt > membersMemory {
		s.members, s.countedAt = members, now
	}
}

// fading is a sum that decays exponentially, with the time constant that its methods are given.
type fading struct {
	sum float64
	at  time.Duration
}

func (f *fading) read(now, memory time.Duration) float64 {
	return f.sum * math.Exp(-float64(max(0, now-f.at))/float64(memory))
}

func (f *fading) add(x float64, now, memory time.Duration) {
	f.sum = f.read(now, memory) + x
	f.at = now
}
