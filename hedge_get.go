package ebb

import (
	"context"
	"io"
	"reflect"
	"sync/atomic"
	"time"
)

func (f *inForce) hedges() bool { return !f.startsBare && f.err == nil && f.rules.Hedges() }

// getHedged is the loop of Do and Get under a hedge.
func getHedged[T any](ctx context.Context, r *Retrier, f *inForce, fn func(context.Context) (T, error)) (T, error) {
	getter := &hedgedGetter[T]{fn: fn}
	var call Call
	call.begin(ctx, r, f)
	defer call.Close()
	for call.Next() {
		race := &race[*T]{send: getter.send, discard: getter.discard, noRelease: true}
		value, result, _ := race.run(&call)
		call.Report(result)
		if value != nil {
			return *value, nil
		}
	}
	var none T
	return none, call.Err()
}

// hedgedGetter fits the function of a Get to a race. A run's value is nil unless it succeeded.
type hedgedGetter[T any] struct {
	fn    func(context.Context) (T, error)
	first atomic.Pointer[T] // the value of the first run to succeed
	same  atomic.Bool       // whether the other run gave that very value, as from a cache
}

func (g *hedgedGetter[T]) send(ctx context.Context, timeout time.Duration) (value *T, result Result) {
	result.expired, result.Err = try(ctx, timeout, func(ctx context.Context) error {
		got, err := g.fn(ctx)
		if err != nil {
			return err
		}
		value = &got
		if !g.first.CompareAndSwap(nil, value) {
			g.same.Store(reflect.ValueOf(got).Comparable() && any(got) == any(*g.first.Load()))
		}
		return nil
	})
	return value, result
}

// discard closes a value that lost, unless the caller has it too.
func (g *hedgedGetter[T]) discard(value *T) {
	if value == nil || g.same.Load() {
		return
	}
	if closer, ok := any(*value).(io.Closer); ok && !isNilPointer(closer) {
		closer.Close()
	}
}

func isNilPointer(value any) bool {
	v := reflect.ValueOf(value)
	return v.Kind() == reflect.Pointer && v.IsNil()
}
