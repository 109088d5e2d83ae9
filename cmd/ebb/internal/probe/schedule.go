package probe

import (
	"context"
	"sync"
	"time"
)

// takesTurns reports whether the runs must be played one at a time, since they all listen on one address.
func (p *prober) takesTurns() bool { return p.Addr != "" }

// timeAt is the time when a share of the limit will have passed. Early steps stop at a share, to leave time for later
// ones.
func (p *prober) timeAt(share float64) time.Time {
	return p.began.Add(time.Duration(share * float64(p.Limit)))
}

// together does the steps side by side or, where runs take turns, in order.
func (p *prober) together(steps ...func()) {
	var group sync.WaitGroup
	for _, step := range steps {
		if p.takesTurns() {
			step()
		} else {
			group.Go(step)
		}
	}
	group.Wait()
}

// runAll plays each script once.
func (p *prober) runAll(scripts ...script) []transcript {
	runs := make([]transcript, len(scripts))
	var steps []func()
	p.total.Add(int64(len(scripts)))
	for i, s := range scripts {
		steps = append(steps, func() { runs[i] = p.playOnce(s) })
	}
	p.together(steps...)
	return runs
}

// run plays one script.
func (p *prober) run(s script) transcript { return p.runAll(s)[0] }

// playOnce plays a script when there is room to start its command. It gives an empty transcript if time runs out first.
func (p *prober) playOnce(s script) transcript {
	if s.deadline.IsZero() {
		s.deadline = p.timeAt(1)
	}
	// Among calls that look alike, only a whole run shows whether there was a retry.
	// And to kill the command would leave a proxy's retries to arrive in the next run.
	s.stop = s.stop && s.call.alike == 1 && (!p.takesTurns() || p.rejectsSuccess)
	running, finish := context.WithDeadline(p.ctx, s.deadline)
	defer finish()
	select {
	case p.starting <- struct{}{}:
	case <-running.Done():
		p.total.Add(-1)
		return transcript{}
	}
	started := sync.OnceFunc(func() { <-p.starting })
	defer started()
	if running.Err() != nil {
		p.total.Add(-1)
		return transcript{}
	}
	if s.startsClosed() {
		// The server will not see the first request, so the command counts as started after its usual time.
		defer time.AfterFunc(p.healthy.attempts[0].start, started).Stop()
	}
	t := &liveRun{
		script:    s,
		began:     time.Now(),
		running:   running,
		finish:    finish,
		reached:   started,
		overtaken: make(chan struct{}),
	}
	if s.patience > 0 {
		defer time.AfterFunc(s.patience, t.finishIfSilent).Stop()
	}
	if err := p.play(t); err != nil {
		p.fail(err)
	}
	p.Progress(int(p.done.Add(1)), int(p.total.Load()))
	seen := t.result()
	if len(seen.attempts) > 0 && seen.closed == 0 {
		p.noiseMeter.starts.add(seen.attempts[0].start)
	}
	// A process that is left only when a call fails may be the one that would have retried it.
	if seen.gaveUp() && seen.orphans && !p.healthy.orphans {
		seen.ended = false
		p.notedOrphans.Do(func() {
			p.note("The command ended while a process that it started was still at work, " +
				"and that cut some runs short. Have it wait for them all.")
		})
	}
	return seen
}
