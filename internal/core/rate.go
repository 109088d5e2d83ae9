package core

import (
	"cmp"
	"time"

	"golang.org/x/time/rate"
)

var rateDefinition = definition{
	reason:  StopRate,
	ending:  ending{"rate", "its turn at the send rate comes too late (raise rate, or set rate=off)"},
	prepare: prepareRate,
	needs:   func(s *Settings) (needs, bool) { return needsEveryAttempt | holdsFirstAttempts, s.FixedRate() },
	build:   func(r *Rules) guard { return sendRate{turns: rate.NewLimiter(rate.Limit(r.Rate), r.RateBurst)} },
}

// FixedRate reports whether Rate is a number.
func (s *Settings) FixedRate() bool { return s.Rate > 0 && s.Rate != AdaptiveRate }

func prepareRate(s *Settings) *InvalidError {
	err := cmp.Or(checkNumber("rate", s.Rate, AdaptiveRate), checkNumber("rate.burst", s.RateBurst),
		checkDetails("rate", s.FixedRate(), s.RateBurst != 0, "rate.burst needs a rate that is a number, such as rate=100/s"))
	if s.FixedRate() {
		s.RateBurst = cmp.Or(s.RateBurst, 1)
	}
	return err
}

// sendRate makes each attempt wait for its turn. Even the first call does, and
// one with unlimited attempts ends if its turn would come too late.
type sendRate struct {
	passive
	turns *rate.Limiter
}

func (s sendRate) screen(_ *Rules, q request) Decision {
	if q.hadTurn {
		return Decision{}
	}
	turn := s.turns.ReserveN(instant(q.now), 1)
	switch wait := turn.DelayFrom(instant(q.now)); {
	case wait == 0:
		return Decision{}
	case wait > q.room:
		turn.CancelAt(instant(q.now))
		return Decision{Reason: StopRate}
	default:
		kept := *turn // a copy, so that only an attempt that waits allocates
		return Decision{Wait: wait, turn: &kept}
	}
}

func (s sendRate) retune(r *Rules, _ bool, now time.Duration) {
	s.turns.SetLimitAt(instant(now), rate.Limit(r.Rate))
	s.turns.SetBurstAt(instant(now), r.RateBurst)
}

// Refund hands back the turn at the send rate that d was waiting for, if any.
func (d Decision) Refund(now time.Duration) {
	if d.turn != nil {
		d.turn.CancelAt(instant(now))
	}
}

// instant is now as the rate limiter wants it.
func instant(now time.Duration) time.Time { return time.Unix(0, int64(now)) }
