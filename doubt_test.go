package ebb_test

import (
	"context"
	"testing"

	"github.com/ebbretry/ebb"
)

func TestAFailureInDoubtCountsButIsNotRetried(t *testing.T) {
	for name, attempt := range map[string]func(context.Context) error{"failed": fail, "timed out": hang} {
		inBubble(t, name, func(t *testing.T) {
			r := fresh(t, "timeout=1s breaker=50% breaker.volume=4")
			r.Classify = func(error) ebb.Class { return ebb.ClassInDoubt }
			for range 4 {
				var outer ebb.Retrier
				wantEnding(t, outer.Do(t.Context(), func(ctx context.Context) error {
					err := r.Do(ctx, attempt)
					wantEnding(t, err, ebb.ReasonPermanent, 1)
					return err
				}), ebb.ReasonPermanent, 1)
			}
			if state := r.State().Breaker; state != ebb.BreakerOpen {
				t.Errorf("the breaker is %v", state)
			}
		})
	}
}
