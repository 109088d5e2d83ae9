// Package peers_test measures ebb beside other Go retry libraries.
//
// Every library is set to three attempts with no wait, is built once where its
// API allows, and is given the caller's context for each call.
package peers_test

import (
	"context"
	"errors"
	"testing"
	"time"

	avast "github.com/avast/retry-go/v5"
	cenkalti "github.com/cenkalti/backoff/v7"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	sethvargo "github.com/sethvargo/go-retry"
	"github.com/sony/gobreaker/v2"

	"github.com/ebbretry/ebb"
)

const attempts = 3

var errFlaky = errors.New("flaky")

type operation = func(context.Context) error

// A library runs an operation as its users would.
type library struct {
	name string
	do   func(context.Context, operation) error
}

func bareLoop(ctx context.Context, op operation) error {
	var err error
	for range attempts {
		err = ctx.Err()
		if err != nil {
			return err
		}
		err = op(ctx)
		if err == nil {
			return nil
		}
	}
	return err
}

func retriers(policy ebb.Policy) []library {
	retrier := &ebb.Retrier{Policy: policy}
	noWait := sethvargo.WithMaxRetries(attempts-1, func(uint64) (next time.Duration, stop bool) { return 0, false })
	executor := failsafe.With(retrypolicy.NewBuilder[any]().WithMaxAttempts(attempts).Build())
	return []library{
		{"ebb", retrier.Do},
		{"bare-loop", bareLoop},
		{"sethvargo", func(ctx context.Context, op operation) error {
			return sethvargo.Do(ctx, noWait, func(ctx context.Context) error {
				return sethvargo.RetryableError(op(ctx))
			})
		}},
		{"avast", func(ctx context.Context, op operation) error {
			return avast.New(avast.Context(ctx), avast.Attempts(attempts), avast.Delay(0),
				avast.DelayType(avast.FixedDelay)).
				Do(func() error { return op(ctx) })
		}},
		{"cenkalti", func(ctx context.Context, op operation) error {
			_, err := cenkalti.Retry(ctx, func() (struct{}, error) { return struct{}{}, op(ctx) },
				cenkalti.WithBackOff(&cenkalti.ZeroBackOff{}), cenkalti.WithMaxTries(attempts))
			return err
		}},
		{"failsafe", func(ctx context.Context, op operation) error {
			return executor.WithContext(ctx).Run(func() error { return op(ctx) })
		}},
	}
}

// guarded has a retry policy, a budget and a breaker; gobreaker is a breaker alone.
func guarded() []library {
	retrier := &ebb.Retrier{Policy: ebb.Policy{Breaker: 0.5}}
	executor := failsafe.With[any](
		retrypolicy.NewBuilder[any]().WithMaxAttempts(attempts).WithBudget(budget.New()).Build(),
		circuitbreaker.NewWithDefaults[any](),
	)
	breaker := gobreaker.NewCircuitBreaker[struct{}](gobreaker.Settings{})
	return []library{
		{"ebb", retrier.Do},
		{"failsafe", func(ctx context.Context, op operation) error {
			return executor.WithContext(ctx).Run(func() error { return op(ctx) })
		}},
		{"gobreaker", func(ctx context.Context, op operation) error {
			_, err := breaker.Execute(func() (struct{}, error) { return struct{}{}, op(ctx) })
			return err
		}},
	}
}

func succeed(context.Context) error { return nil }

func measure(b *testing.B, libraries []library, op operation) {
	for _, l := range libraries {
		b.Run("impl="+l.name, func(b *testing.B) {
			ctx := b.Context() // it can be canceled, as a request's can
			for b.Loop() {
				if err := l.do(ctx, op); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}

func measureParallel(b *testing.B, libraries []library) {
	for _, l := range libraries {
		b.Run("impl="+l.name, func(b *testing.B) {
			b.RunParallel(func(pb *testing.PB) {
				ctx, cancel := context.WithCancel(b.Context())
				defer cancel()
				for pb.Next() {
					if err := l.do(ctx, succeed); err != nil {
						b.Error(err)
						return
					}
				}
			})
		})
	}
}

// BenchmarkFirstTry gives ebb its default policy, budget included.
func BenchmarkFirstTry(b *testing.B) { measure(b, retriers(ebb.Policy{}), succeed) }

// BenchmarkFailTwice keeps ebb's budget at work, and lets each success earn
// enough for the next call: the default would soon, and rightly, stop the retries.
func BenchmarkFailTwice(b *testing.B) {
	calls := 0
	measure(b, retriers(ebb.Policy{Curve: ebb.NoWait, Budget: attempts}), func(context.Context) error {
		calls++
		if calls%attempts != 0 {
			return errFlaky
		}
		return nil
	})
}

func BenchmarkGuarded(b *testing.B) { measure(b, guarded(), succeed) }

func BenchmarkGuardedParallel(b *testing.B) { measureParallel(b, guarded()) }

func TestLibrariesMakeTheSameAttempts(t *testing.T) {
	for _, l := range retriers(ebb.Policy{Curve: ebb.NoWait}) {
		made := 0
		err := l.do(t.Context(), func(context.Context) error { made++; return errFlaky })
		if made != attempts || !errors.Is(err, errFlaky) {
			t.Errorf("%s made %d attempts and returned %v; want %d and the last error", l.name, made, err, attempts)
		}
	}
}
