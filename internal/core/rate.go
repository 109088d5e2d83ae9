package core

import (
	"cmp"
	"fmt"
	"time"

	"golang.org/x/time/rate"
)

// HasRate reports whether Rate is set, to a number or to AdaptiveRate.
// Only then does one call's refusal by a rate limit hold the other calls.
func (s *Settings) HasRate() bool { return s.Rate > 0 }

// FixedRate reports whether Rate is a number.
func (s *Settings) FixedRate() bool { return s.Rate > 0 && s.Rate != AdaptiveRate }

func prepareRate(s *Settings) *InvalidError {
	err := cmp.Or(
		checkNumber("rate", s.Rate, AdaptiveRate),
		checkNumber("rate.burst", s.RateBurst),
	)
	switch {
	case err != nil:
		return err
	case s.FixedRate():
		s.RateBurst = cmp.Or(s.RateBurst, 1)
	case s.RateBurst != 0:
		return invalid("rate", "rate.burst needs a rate that is a number, such as rate=100/s")
	}
	return nil
}

// sendRate makes each attempt wait for its turn at a fixed rate. Unlike other guards it binds the first call too,
// and it ends even a call with unlimited attempts if the turn would come too late.
type sendRate struct {
	turns *rate.Limiter
}

func newSendRate(r *Rules) *sendRate {
	return &sendRate{turns: rate.NewLimiter(rate.Limit(r.Rate), r.RateBurst)}
}

// reserve books the next turn, unless that is more than room away.
func (s *sendRate) reserve(now, room time.Duration) Decision {
	turn := s.turns.ReserveN(instant(now), 1)
	wait := turn.DelayFrom(instant(now))
	switch {
	case wait == 0:
		return Decision{}
	case wait > room:
		turn.CancelAt(instant(now))
		return Decision{Reason: StopRate, Wait: wait}
	}
	kept := *turn // It is copied here so that only an attempt that waits allocates.
	return Decision{Wait: wait, turn: &kept}
}

func (s *sendRate) retune(r *Rules, now time.Duration) {
	s.turns.SetLimitAt(instant(now), rate.Limit(r.Rate))
	s.turns.SetBurstAt(instant(now), r.RateBurst)
}

// Refund hands back the turn at the send rate that d was waiting for, if there is one.
func (d Decision) Refund(now time.Duration) {
	if d.turn != nil {
		d.turn.CancelAt(instant(now))
	}
}

// instant is a time in the form that the rate limiter takes.
func instant(now time.Duration) time.Time { return time.Unix(0, int64(now)) }

// rateEvidence is how far off a call's turn at the send rate was, or 0 if that is not known.
type rateEvidence struct{ wait time.Duration }

func (e rateEvidence) String() string {
	if e.wait <= 0 {
		return Explain(StopRate)
	}
	return fmt.Sprintf("its turn at the send rate is %v away (raise rate, or set rate=off)", roughly(e.wait))
}
