package probe

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
)

// This file tells a hedge from a retry. A client that has timed out ignores
// the first attempt's answer, and one that has hedged takes it.

const (
	// quickHedge is the longest that a stall of the machine might set off, in a run that is about something else.
	quickHedge = time.Second / 2
	// raceWatch is how long a hedge is held, for the client to drop it.
	raceWatch = time.Second
	// hedgerRuns is how often a client that hedges is shown a fault.
	hedgerRuns = 3
)

// tryHedge holds the first attempt for up to hold, and lets it succeed once a second has begun.
func (p *prober) tryHedge(hold time.Duration) {
	if p.call.alike > 1 || p.result.Hedge != nil {
		return
	}
	t := p.run(script{call: p.call, race: true, hold: hold})
	if len(t.attempts) < 2 || !t.ended || t.status != 0 || t.attempts[0].abandoned {
		return
	}
	first := t.attempts[0]
	for _, later := range t.attempts[1:] {
		if later.start > first.end || !later.abandoned {
			return
		}
	}
	p.result.Hedge = known(fit.Round(t.attempts[1].start-first.start, 0.1))
	p.seePost(p.call, Timeout, t)
}

// confirm plays a script again while its run may have had a hedge in it, which can only add an attempt or bring one forward.
func (p *prober) confirm(s script, t trace, doubtful func(trace) bool) trace {
	for runs := 1; runs < hedgerRuns && p.hedgesQuickly && doubtful(t); runs++ {
		if again := p.run(s); len(again.attempts) > 0 {
			t = again
		}
	}
	return t
}

// holdRacer holds an attempt as tryHedge needs. It returns when the attempt is to succeed, or reports that it never will.
func (t *trial) holdRacer(number int, gone <-chan struct{}) (interrupted bool) {
	// By then, a client that hung up just before its second attempt is seen to have.
	const settle = 20 * time.Millisecond
	if number == 2 {
		time.AfterFunc(settle, func() { close(t.overtaken) })
	}
	if number > 1 {
		return t.wait(raceWatch, gone, nil)
	}
	return t.wait(t.hold, gone, t.overtaken)
}
