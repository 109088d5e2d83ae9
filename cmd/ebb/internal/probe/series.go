package probe

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
)

const (
	// steadyRuns is enough runs to show all of a client with no jitter.
	steadyRuns = 4
	// With jitterRuns, the ends of each range are known to about a fortieth of its width.
	jitterRuns = 40
	// mostRuns is for curves that are hard to tell apart, or to pin down.
	mostRuns = 100
	// leastJitterRuns are the fewest from which a jittered fit is worth trusting.
	leastJitterRuns = 15
)

// trySeries plays the series: the runs in which every attempt of the call fails. It plays as many as it takes to fit
// the waits, and returns them.
func (p *prober) trySeries() (series []transcript) {
	r := &p.result
	if r.Fault == "" {
		return nil
	}
	// The steps before this may have been slow, and a call that is stopped too soon looks endless.
	share := min(0.75+float64(time.Since(p.began))/float64(p.Limit), 0.9)
	whole := script{call: p.call, fault: r.Fault, failures: mostAttempts, stop: true, deadline: p.timeAt(share)}
	if p.call.alike > 1 {
		r.Attempts = p.countAmongAlike()
		if r.Attempts == nil {
			return nil
		}
		whole.failures = *r.Attempts - 1
	}
	began := time.Now()
	var early []transcript
	p.together(
		func() { series = p.repeat(whole, steadyRuns) },
		func() {
			if !p.takesTurns() && p.looksJittered(whole) {
				early = p.repeat(whole, jitterRuns-steadyRuns)
			}
		},
	)
	series = append(series, early...)
	p.fitSeries(series, whole.failures)
	for len(r.Layers) > 0 && len(series) < p.runsWanted() {
		// More runs are started only if, taking as long as the last ones, they leave time for the other steps.
		if !time.Now().Add(time.Since(began)).Before(p.timeAt(0.5)) {
			break
		}
		count := p.runsWanted() - len(series)
		if p.takesTurns() {
			count = min(count, steadyRuns)
		}
		began = time.Now()
		series = append(series, p.repeat(whole, count)...)
		p.fitSeries(series, whole.failures)
	}
	r.FewRuns = len(r.Layers) > 0 && p.jittered() && len(r.Gaps) < leastJitterRuns
	return series
}

// repeat plays one script so many times.
func (p *prober) repeat(s script, count int) []transcript {
	return p.runAll(slices.Repeat([]script{s}, count)...)
}

// looksJittered guesses from the first two waits alone whether the client has jitter, so that a slow client need not
// finish its calls before more runs start.
func (p *prober) looksJittered(s script) bool {
	s.failures = min(s.failures, 2)
	gaps := gapsOf(p.repeat(s, steadyRuns), s.failures)
	return len(gaps) > 0 && slices.ContainsFunc([]int{0, 1}, func(i int) bool {
		var column []time.Duration
		for _, call := range gaps {
			column = append(column, call[min(i, len(call)-1)])
		}
		slices.Sort(column)
		top := column[max(0, len(column)-2)] // the longest may be a stall
		return top-column[0] > 10*time.Millisecond+top/30+p.noiseMeter.noise()
	})
}

// gapsOf returns the first gaps of each run that had a retry.
func gapsOf(runs []transcript, most int) (calls [][]time.Duration) {
	for _, t := range runs {
		if gaps := t.gaps(); len(gaps) > 0 {
			calls = append(calls, gaps[:min(len(gaps), most)])
		}
	}
	return calls
}

func (p *prober) steady() bool {
	return !slices.ContainsFunc(p.result.Layers, func(l fit.Layer) bool { return !l.Steady })
}

func (p *prober) jittered() bool { return slices.ContainsFunc(p.result.Layers, fit.Layer.Jittered) }

// inDoubt reports whether more runs could change a loop's fit. That includes any factor that had to be fitted, since an
// error in the factor moves the base further.
func inDoubt(l fit.Layer) bool {
	return len(l.Rivals) > 0 || l.Policy.Curve == ebb.Polynomial || l.Policy.Factor != 0 && l.Policy.Factor != 2
}

// runsWanted is how long the series should be, given the fit so far.
func (p *prober) runsWanted() int {
	r := &p.result
	switch {
	case p.steady() || r.Endless:
		return 0
	case !p.jittered():
		return 3 * steadyRuns
	// Two waits fit many curves, however often they are seen.
	case len(r.Gaps) >= jitterRuns && r.MostAttempts > 4 && slices.ContainsFunc(r.Layers, inDoubt):
		return mostRuns
	}
	return jitterRuns
}

// fitSeries sets the attempts, as far as these runs show them, and the waits.
func (p *prober) fitSeries(series []transcript, failures int) {
	r := &p.result
	r.Gaps = gapsOf(series, failures)
	if len(r.Gaps) == 0 {
		p.unmeasured("attempts", noTime)
		return
	}
	r.MostAttempts = 1 + len(slices.MaxFunc(r.Gaps, func(a, b []time.Duration) int { return len(a) - len(b) }))
	if p.call.alike == 1 {
		r.Attempts, r.Endless = nil, true
		for _, t := range series {
			if t.gaveUp() && len(t.attempts) == r.MostAttempts {
				r.Attempts = known(r.MostAttempts)
			}
			r.Endless = r.Endless && !t.gaveUp()
		}
	}
	whole := 0
	if r.Attempts != nil {
		whole = *r.Attempts
		p.measured("attempts")
	} else {
		p.unmeasured("attempts", "it had not given up after %d, when the probe stopped it. "+
			"The policy assumes no limit", r.MostAttempts)
	}
	r.Noise = p.noiseMeter.noise()
	r.Layers = fit.Layers(r.Gaps, whole, r.Noise)
	r.Disturbed = p.hedgesQuickly && r.Noise > *r.Hedge/2 // some of the retries may then be hedges
	for _, l := range r.Layers {
		if l.Disturbed {
			r.Disturbed, r.Noise = true, max(r.Noise, l.Lag)
		}
	}
}

// qualifyFit says what the fitted curves leave open.
func (p *prober) qualifyFit() {
	r := &p.result
	if r.FewRuns {
		p.note("There was time for only %d runs, so the waits are rough. Raise --limit.", len(r.Gaps))
	}
	if r.Disturbed {
		p.note("A busy machine, or a slow start to each attempt, may have added %v to each wait, "+
			"so the waits are rough. Probe again when the machine is idle.", fit.Round(r.Noise, 0.08))
	}
	if len(r.Layers) > 0 && r.Fault != "503" && r.Fault != grpcCodes[0].fault {
		p.note("The attempts and waits are those after %s.", r.Fault)
	}
	for i, l := range r.Layers {
		whose := "The"
		if len(r.Layers) > 1 {
			whose = fmt.Sprintf("In loop %d, the", i+1)
		}
		if l.FirstAtOnce {
			p.note("%s first retry is made at once. A policy cannot say that, and gives it the curve's wait.", whose)
		}
		switch {
		case l.Rough:
			p.note("%s waits follow none of ebb's curves. This is the nearest.", whose)
		case l.Attempts == 2:
			p.unmeasured("curve", "one wait cannot show how they would grow")
		case len(l.Rivals) > 0:
			p.note("%s waits fit curve=%s about as well.", whose, l.Rivals[0])
		}
		if curve := l.Policy.Curve; l.Policy.Cap == 0 && curve != ebb.Constant && curve != ebb.NoWait {
			p.unmeasured("cap", "the waits were still growing")
		}
	}
}

// countAmongAlike finds the attempts of a call that looks like those after it. If the
// first n requests fail and the call outlasts them, the run has n more than a healthy one.
func (p *prober) countAmongAlike() *int {
	const (
		moment = 200 * time.Millisecond // long enough for a concurrent call to show
		most   = 33                     // the most attempts that are looked for
		atOnce = 4                      // how many counts are tried together
	)
	delayed := p.run(script{call: p.call, failures: 1, delay: moment})
	if delayed.overlapped() && !delayed.attempts[0].abandoned {
		p.unmeasured("attempts", "the command's calls look alike and overlap; give each its own path or query")
		return nil
	}
	for from := 2; from < most; from += atOnce {
		var scripts []script
		for i := range atOnce {
			s := script{call: p.call, fault: p.result.Fault, failures: from + i, deadline: p.timeAt(0.6)}
			scripts = append(scripts, s)
		}
		for i, t := range p.runAll(scripts...) {
			if !t.ended {
				p.unmeasured("attempts", noTime)
				return nil
			}
			if len(t.attempts) < p.call.alike+from+i {
				return known(from + i)
			}
		}
	}
	p.unmeasured("attempts", "it makes more than %d, and %s", most, lookAlike)
	return nil
}
