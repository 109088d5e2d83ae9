package process

import (
	"context"
	"io"
	"sync/atomic"
	"time"
)

// unlessInterrupted runs work that a stalled reader could block for ever. After an ending signal it gives up once no
// output has moved for the grace period, or when another such signal comes. The work is then left to end with the
// process.
func (r *Runner) unlessInterrupted(work func() error) error {
	done := make(chan error, 1)
	go func() { done <- work() }()
	select {
	case err := <-done:
		return err
	case <-r.ctx.Done():
	}
	endings := r.endingCount.Load()
	copied, moved := r.copied.Load(), time.Now()
	for r.endingCount.Load() == endings && time.Since(moved) < max(linger, r.command.Grace) {
		select {
		case err := <-done:
			return err
		case <-time.After(survivorPoll):
		}
		if now := r.copied.Load(); now != copied {
			copied, moved = now, time.Now()
		}
	}
	return context.Cause(r.ctx)
}

// copyHeld writes held output, and counts it so that unlessInterrupted can tell a slow reader from a stalled one.
func (r *Runner) copyHeld(w io.Writer, held *spool) error {
	return r.unlessInterrupted(func() error { return held.copyTo(countingWriter{w, &r.copied}, 0) })
}

// countingWriter adds the bytes that it writes to a count that another goroutine may read.
type countingWriter struct {
	w     io.Writer
	count *atomic.Int64
}

func (c countingWriter) Write(p []byte) (int, error) {
	n, err := c.w.Write(p)
	c.count.Add(int64(n))
	return n, err
}
