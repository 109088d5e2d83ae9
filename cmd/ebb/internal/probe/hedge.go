package probe

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
)

// This file tells a hedge from a retry. A client that has timed out ignores
// the first attempt's answer, and one that has hedged takes it.

const (
	// quickHedge is the longest hedge that a stall of the machine might set off, in a run about something else.
	quickHedge = time.Second / 2
	// hedgeDelay is how long a hedge goes unanswered, which gives the client time to drop it.
	hedgeDelay = time.Second
	// hedgerRuns is how often a client that hedges is shown a fault.
	hedgerRuns = 3
)

// tryHedge leaves the first attempt unanswered for up to delay, and lets it succeed once a second has begun. The client
// hedges if it then drops the later attempts and exits with 0.
func (p *prober) tryHedge(delay time.Duration) {
	if p.call.alike > 1 || p.result.Hedge != nil {
		return
	}
	t := p.run(script{call: p.call, race: true, delay: delay})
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
	p.notePost(p.call, Timeout, t)
}

// repeatIfHedged plays a script again while its run is doubtful, if the client's hedge is quick. A stall may have set
// the hedge off, which can only add an attempt or bring one forward.
func (p *prober) repeatIfHedged(s script, t transcript, doubtful func(transcript) bool) transcript {
	for runs := 1; runs < hedgerRuns && p.hedgesQuickly && doubtful(t); runs++ {
		if again := p.run(s); len(again.attempts) > 0 {
			t = again
		}
	}
	return t
}

// delayRacer delays an attempt as tryHedge needs. It returns when the attempt is to succeed, or reports that the client
// or the run ended it first.
func (t *liveRun) delayRacer(number int, gone <-chan struct{}) (interrupted bool) {
	// By then, a client that hung up just before its second attempt is seen to have.
	const settle = 20 * time.Millisecond
	if number == 2 {
		time.AfterFunc(settle, func() { close(t.overtaken) })
	}
	if number > 1 {
		return t.wait(hedgeDelay, gone, nil)
	}
	return t.wait(t.delay, gone, t.overtaken)
}
