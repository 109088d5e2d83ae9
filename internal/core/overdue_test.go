package core

import (
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

func TestOverdueTakesEachLateAttemptOnceAndSoon(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for _, limit := range []time.Duration{1, 7, 10, 1000, time.Second} {
		o, now, taken := new(overdue), time.Duration(0), 0
		var inFlight []time.Duration // by start; the first of them have been taken
		for range 20_000 {
			now += time.Duration(random.Int64N(1 + int64(limit)<<random.IntN(8)/64))
			taken += int(o.take(now, limit))
			if taken > 0 && now-inFlight[taken-1] <= limit || taken < len(inFlight) && now-inFlight[taken] > limit+limit/10+1 {
				t.Fatalf("limit %v, at %v: took %d of %v", limit, now, taken, inFlight)
			}
			if i := random.IntN(8); i >= len(inFlight) {
				o.add(now, limit)
				inFlight = append(inFlight, now)
			} else {
				if o.remove(inFlight[i], limit) != (i >= taken) {
					t.Fatalf("limit %v, at %v: attempt %d of %v, with %d taken", limit, now, i, inFlight, taken)
				}
				if inFlight = slices.Delete(inFlight, i, i+1); i < taken {
					taken--
				}
			}
		}
	}
}
