package search

import (
	"cmp"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// Fault says what a trial plays.
type Fault struct {
	Scenario int         // its index
	Standard *drill.Case // nil for the scenario's own faults
}

// Flaws is what was wrong with one run.
type Flaws struct {
	Harm    *drill.Harm // against the current policies
	Misses  []Miss
	Down    bool // it did not recover from a standard fault
	Stopped bool // it outgrew a limit under the scenario's own faults
}

// Rejection is a candidate that the search turned down, and why.
type Rejection struct {
	Scenarios []*service.Scenario
	// Helps is the fault under which it did better, if there is one.
	Helps *Fault
	// Fails is the fault under which it had the Flaws that decided against it. If that is
	// nil, it gained too little: its success was Success, and that of the one to beat was Rival.
	Fails *Fault
	Flaws
	Success, Rival float64

	candidate *candidate
}

// reject records why a candidate did not replace the best. The target is the trial that it was meant to help, and
// the decisive trials are those on which it was compared. Both candidates must have played them all.
func (s *search) reject(c *candidate, target *trial, decisive ...*trial) {
	if c == s.current || slices.ContainsFunc(s.rejections, func(r Rejection) bool { return r.candidate == c }) {
		return
	}
	r := Rejection{Scenarios: c.scenarios, candidate: c}
	if target != nil && improves(c.scoreOn(target).harmless(), s.best.scoreOn(target), target) {
		r.Helps = target.fault()
	}
	addedFlaw := func(t *trial) float64 { return c.scoreOn(t).flaw - s.best.scoreOn(t).flaw }
	worst := slices.MaxFunc(decisive, func(a, b *trial) int { return cmp.Compare(addedFlaw(a), addedFlaw(b)) })
	switch {
	case addedFlaw(worst) > 0:
		r.Fails, r.Flaws = worst.fault(), c.scoreOn(worst).Flaws
	case target != nil && c.scoreOn(target).flaw > 0:
		r.Fails, r.Flaws = target.fault(), c.scoreOn(target).Flaws
	default:
		r.Success, r.Rival = ownSuccess(c, decisive), ownSuccess(s.best, decisive)
	}
	s.rejections = append(s.rejections, r)
}

// rejectNearest records the candidates that came closest to helping a target that none helps. They are
// given best first. One that would have helped, but for the harm that it does there, is the closer.
func (s *search) rejectNearest(played []*candidate, target *trial) {
	if len(played) == 0 {
		return
	}
	butForHarm := slices.MinFunc(played, func(a, b *candidate) int {
		return cmp.Compare(a.scoreOn(target).harmless().sum(), b.scoreOn(target).harmless().sum())
	})
	if butForHarm.scoreOn(target).Harm != nil {
		s.reject(butForHarm, target, target)
	}
	s.reject(played[0], target, target)
}

// ownSuccess returns a candidate's mean success over those of the trials that have the scenarios' own faults.
func ownSuccess(c *candidate, trials []*trial) float64 {
	own := slices.DeleteFunc(slices.Clone(trials), func(t *trial) bool { return t.standard != nil })
	return sim.Summarize(own, func(t *trial) float64 { return c.scoreOn(t).success }).Mean
}

// nearestRejections puts those that helped somewhere first. Otherwise they keep the order
// in which the search met them, which is from the worst trial and its best move down.
func (s *search) nearestRejections() []Rejection {
	var helpful, others []Rejection
	for _, r := range s.rejections {
		switch {
		case slices.Contains(s.path, r.candidate): // it won a later step
		case r.Helps != nil:
			helpful = append(helpful, r)
		default:
			others = append(others, r)
		}
	}
	return append(helpful, others...)
}
