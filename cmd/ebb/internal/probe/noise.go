package probe

import (
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// A noiseMeter measures how busy the machine is, by how late it wakes a sleeper. The
// client's timers are as late, and that must not be taken for its jitter.
type noiseMeter struct {
	wakings meanTime // how late each sleep ended
	starts  meanTime // how long each command took to send its first request
	// restarts is set if each attempt starts a process, so that each gap includes a start as well.
	restarts atomic.Bool
}

// A meanTime is a running mean that any goroutine may add to.
type meanTime struct{ sum, count atomic.Int64 }

func (m *meanTime) add(d time.Duration) {
	m.sum.Add(int64(d))
	m.count.Add(1)
}

func (m *meanTime) mean() time.Duration { return time.Duration(m.sum.Load() / max(1, m.count.Load())) }

// watch takes naps until ctx ends, and notes how late it wakes from each.
func (l *noiseMeter) watch(ctx context.Context) {
	const nap = 50 * time.Millisecond
	for ctx.Err() == nil {
		began := time.Now()
		select {
		case <-time.After(nap):
			l.wakings.add(time.Since(began) - nap)
		case <-ctx.Done():
		}
	}
}

// noise is how much the machine may be adding to a gap between attempts. A
// gap has several wakings in it, and work that a busy machine stretches too.
func (l *noiseMeter) noise() time.Duration {
	const (
		wakingsPerGap = 10
		lateWhenIdle  = time.Millisecond // even an idle machine's timers are late by up to this
	)
	noise := wakingsPerGap * max(0, l.wakings.mean()-lateWhenIdle)
	if l.restarts.Load() { // a busy machine wakes a sleeper much sooner than it gets through a start
		return max(noise, l.starts.mean())
	}
	return noise
}

// tryRestarts finds a client such as a shell loop, whose retry comes from a process that was not there before.
// It has runs of its own, since to list the processes delays an answer.
func (p *prober) tryRestarts() {
	var scripts []script
	for _, fault := range []Fault{"503", Reset} {
		scripts = append(scripts, script{
			call: p.call, fault: fault, failures: 1, stop: true, listsProcesses: true, deadline: p.timeAt(0.6),
		})
	}
	p.noiseMeter.restarts.Store(slices.ContainsFunc(p.runAll(scripts...), retriedByNewProcess))
}

// retriedByNewProcess reports whether the command had a process at its second attempt that it lacked at its first.
func retriedByNewProcess(t transcript) bool {
	return len(t.attempts) > 1 && slices.ContainsFunc(t.attempts[1].processes, func(id int) bool {
		return !slices.Contains(t.attempts[0].processes, id)
	})
}
