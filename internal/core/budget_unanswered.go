package core

import (
	"math"
	"time"
)

// loanPeriod sets how long other calls wait for a retry that has no timeout: from one period to two.
const loanPeriod = 5 * time.Second

// unanswered counts the retries in flight that may never report, as a long poll or a quiet
// stream may not, by the period in which they started. It needs no timer, and fixed memory.
type unanswered struct {
	period uint32
	counts [2]uint16 // of that period, and the one before
}

func periodOf(t time.Duration) uint32 { return uint32(max(0, t) / loanPeriod) }

// count returns nil if the retries that started then have been written off.
func (u *unanswered) count(started time.Duration) *uint16 {
	if age := u.period - periodOf(started); age < uint32(len(u.counts)) {
		return &u.counts[age]
	}
	return nil
}

// watchLoan is told of a retry that starts with a token and no timeout. It reports whether it has counted it.
func (b *budget) watchLoan(started time.Duration) bool {
	b.writeOff(started)
	count := b.unanswered.count(started)
	if count == nil || *count == math.MaxUint16 {
		return false
	}
	*count++
	return true
}

// writeOff takes back the tokens of retries that have been silent for too long, so that no call waits for them.
func (b *budget) writeOff(now time.Duration) {
	u, period := &b.unanswered, periodOf(now)
	for ; u.period < period && u.counts != [2]uint16{}; u.period++ {
		if u.counts[1] > 0 {
			b.trend = min(b.trend, 0) // good news has gone stale
		}
		b.lent -= int32(u.counts[1])
		b.tokens = max(b.tokens, min(b.tokens+float64(u.counts[1]), lastingTokens)) // the rest would have faded
		u.counts = [2]uint16{0, u.counts[0]}
	}
	u.period = max(u.period, period)
}

// unwatchLoan is for a watched retry that reports. One that was written off pays for its token after all.
func (b *budget) unwatchLoan(a Attempt) {
	if count := b.unanswered.count(a.Started); count != nil {
		*count--
	} else {
		b.lent++
		b.tokens--
	}
}
