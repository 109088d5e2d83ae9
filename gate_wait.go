package ebb

import (
	"context"
	"fmt"
	"time"

	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/gate"
)

// waiter is a request in a Gate's queue. Its other fields are set before decided is closed.
type waiter struct {
	gate.Waiter[*waiter]
	decided  chan struct{}
	admitted bool
	pass     gate.Pass
}

// wait queues a request, and returns when it is admitted or refused, or when its caller leaves.
func (g *Gate) wait(ctx context.Context, rank gate.Rank) (gate.Pass, error) {
	w := &waiter{decided: make(chan struct{})}
	w.Request = w
	arrived := g.now()
	g.mu.Lock()
	g.decisions.Wait(&w.Waiter, rank, arrived)
	if news := g.unlockQuietly(arrived); news != nil {
		g.observeOrUndo(ctx, news, func() { g.withdraw(ctx, w) })
	}

	select {
	case <-w.decided:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		g.withdraw(ctx, w)
		return gate.Pass{}, fmt.Errorf("%w: %w", ErrBusy, err)
	}
	if !w.admitted {
		g.observe(ctx, Event{Kind: EventRefusal, Err: ErrBusy, Duration: g.now() - arrived})
		return gate.Pass{}, ErrBusy
	}
	return w.pass, nil
}

// withdraw takes w out of the queue, or frees the place that it has just been given.
func (g *Gate) withdraw(ctx context.Context, w *waiter) {
	now := g.now()
	g.mu.Lock()
	if !g.decisions.Leave(&w.Waiter) && w.admitted {
		g.decisions.Detach(w.pass, now)
	}
	g.unlock(ctx, now)
}

// wakeWaiters wakes each request that is now admitted or refused, and sets the alarm for the rest.
// The caller has the lock.
func (g *Gate) wakeWaiters(now time.Duration) {
	for {
		next, pass, admitted := g.decisions.Next(now)
		if next == nil {
			break
		}
		w := next.Request
		w.pass, w.admitted = pass, admitted
		close(w.decided)
	}
	if due := g.decisions.Due(); due < g.alarmAt {
		g.setAlarm(due, now)
	}
}

func (g *Gate) setAlarm(at, now time.Duration) {
	g.alarmAt = at
	if g.alarm != nil {
		g.alarm.Reset(at - now)
		return
	}
	g.alarm = time.AfterFunc(at-now, func() {
		now := g.now()
		g.mu.Lock()
		g.alarmAt = core.Never
		g.unlock(context.Background(), now)
	})
}
