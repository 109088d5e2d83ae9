package ebb_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	_ "github.com/ebbretry/ebb/internal/seeded"
)

const ms, sec = time.Millisecond, time.Second

var errDown = errors.New("down")

func succeed(context.Context) error { return nil }
func fail(context.Context) error    { return errDown }

func returning(err error) func(context.Context) error {
	return func(context.Context) error { return err }
}

// hang is an attempt that is never answered.
func hang(ctx context.Context) error {
	<-ctx.Done()
	return ctx.Err()
}

// taking is an attempt that returns err after d, unless its context ends first.
func taking(d time.Duration, err error) func(context.Context) error {
	return func(ctx context.Context) error {
		// Go's race detector can crash when goroutines in a bubble select at once on timers that are already due.
		if d <= 0 {
			return err
		}
		select {
		case <-time.After(d):
			return err
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func parse(t testing.TB, text string) ebb.Policy {
	t.Helper()
	p, err := ebb.ParsePolicy(text)
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func fresh(t testing.TB, text string) *ebb.Retrier {
	t.Helper()
	return &ebb.Retrier{Policy: parse(t, text)}
}

// used is a Retrier past its first call, which no guard may stop. That call counted for nothing.
func used(t testing.TB, text string) *ebb.Retrier {
	t.Helper()
	r := fresh(t, text)
	_ = r.Do(t.Context(), returning(ebb.Permanent(errDown)))
	return r
}

// inBubble runs a subtest on fake time.
func inBubble(t *testing.T, name string, test func(*testing.T)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { synctest.Test(t, test) })
}

// played is a call as its caller saw it, with times from its beginning.
type played struct {
	starts []time.Duration
	took   time.Duration
	err    error
}

func play(ctx context.Context, r *ebb.Retrier, fn func(context.Context) error) played {
	var p played
	began := time.Now()
	p.err = r.Do(ctx, func(ctx context.Context) error {
		p.starts = append(p.starts, time.Since(began))
		return fn(ctx)
	})
	p.took = time.Since(began)
	return p
}

// want checks why and when the call ended, and when each attempt started.
func (p played) want(t testing.TB, reason ebb.Reason, took time.Duration, starts ...time.Duration) {
	t.Helper()
	wantEnding(t, p.err, reason, len(starts))
	if p.took != took || !slices.Equal(p.starts, starts) {
		t.Errorf("attempts at %v and the end at %v, want %v and %v", p.starts, p.took, starts, took)
	}
}

func reasonOf(err error) ebb.Reason {
	var ending *ebb.Error
	if errors.As(err, &ending) {
		return ending.Reason
	}
	if err == nil {
		return ebb.ReasonSuccess
	}
	return 0
}

func wantEnding(t testing.TB, err error, reason ebb.Reason, attempts int) {
	t.Helper()
	var ending *ebb.Error
	if reasonOf(err) != reason || errors.As(err, &ending) && ending.Attempts != attempts {
		t.Errorf("ended with %v (%v), want %v after %d attempts", reasonOf(err), err, reason, attempts)
	}
}

func wantWrapped(t testing.TB, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Errorf("%q does not wrap %q", err, target)
		}
	}
}

// repeat makes n calls, one after another, and returns the attempts that they made in all.
func repeat(t testing.TB, r *ebb.Retrier, n int, fn func(context.Context) error) (attempts int) {
	for range n {
		attempts += len(play(t.Context(), r, fn).starts)
	}
	return attempts
}
