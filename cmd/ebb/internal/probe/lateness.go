package probe

import (
	"context"
	"sync/atomic"
	"time"
)

// A lateness measures how busy the machine is, by how late it wakes a sleeper. The
// client's timers are as late, and that must not be taken for its jitter.
type lateness struct{ sum, count atomic.Int64 }

func (l *lateness) watch(ctx context.Context) {
	const nap = 50 * time.Millisecond
	for ctx.Err() == nil {
		began := time.Now()
		select {
		case <-time.After(nap):
			l.sum.Add(int64(time.Since(began) - nap))
			l.count.Add(1)
		case <-ctx.Done():
		}
	}
}

// noise is how much the machine may be adding to a gap between attempts. A
// gap has several wakings in it, and work that a busy machine stretches too.
func (l *lateness) noise() time.Duration {
	const wakings, idle = 10, time.Millisecond // an idle machine's timers are late by up to that
	return wakings * max(0, time.Duration(l.sum.Load()/max(1, l.count.Load()))-idle)
}
