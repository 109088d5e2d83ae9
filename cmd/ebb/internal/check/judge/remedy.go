package judge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/sim"
)

// A goal says what safe load a remedy should reach.
type goal struct {
	required float64 // the share of capacity that the user requires, or 0
	ceiling  int     // the safe step with no retries
}

// step returns the required load or, if the user gave none, four fifths of the ceiling.
func (g goal) step() int {
	const usualShare = 0.8
	return cmp.Or(toStep(g.required), int(math.Ceil(usualShare*float64(g.ceiling))))
}

// A verdict is what the simulation says of one policy's limit.
type verdict struct {
	effective  bool
	remedy     int // a position among the policy's remedies, or noRemedy
	remedyStep int // the safe step with that remedy
}

const noRemedy = -1

// A verdictKey is what a verdict depends on, so that routes which are alike share one.
type verdictKey struct {
	policy        ebb.Policy
	effective     bool
	remedies      int
	loosestRemedy ebb.Policy
}

func verdictKeyOf(p *audit.Policy) verdictKey {
	remedies := remediesOf(p)
	key := verdictKey{policy: p.Policy, effective: p.Limit.Effective, remedies: len(remedies)}
	if len(remedies) > 0 {
		key.loosestRemedy = remedies[0].Policy
	}
	return key
}

func remediesOf(p *audit.Policy) []audit.Remedy {
	if p.Limit.Remedies == nil {
		return nil
	}
	return p.Limit.Remedies(p.Policy)
}

// reviseLimits replaces the no-limit findings of the simulated policies with what the simulation says.
func (s *searcher) reviseLimits(ctx context.Context, r *audit.Result, g goal) error {
	var simulated []*audit.Policy
	for _, p := range r.Policies {
		if p.SafeLoad != nil && p.Limit != nil {
			simulated = append(simulated, p)
		}
	}
	judgeOne := func(ctx context.Context, p *audit.Policy) (verdict, error) { return s.judgeLimit(ctx, p, g) }
	verdicts, err := runDistinct(ctx, s, simulated, verdictKeyOf, judgeOne)
	if err != nil {
		return err
	}
	var revised []audit.Finding
	replaced := map[audit.Finding]bool{}
	for _, p := range simulated {
		if v := verdicts[verdictKeyOf(p)]; !v.effective && !replaced[p.Limit.Finding] {
			revised = append(revised, v.noLimitFinding(p))
		}
		replaced[p.Limit.Finding] = true
	}
	others := slices.DeleteFunc(r.Findings, func(f audit.Finding) bool { return replaced[f] })
	r.Findings = slices.Concat(revised, others)
	r.Sort()
	return nil
}

// judgeLimit tests a policy's limit. If that is not effective, it picks the loosest remedy that reaches the goal or,
// when none does, the tightest.
func (s *searcher) judgeLimit(ctx context.Context, p *audit.Policy, g goal) (verdict, error) {
	effective, err := s.limitIsEffective(ctx, p, g.ceiling)
	v := verdict{effective: effective, remedy: noRemedy}
	if err != nil || effective {
		return v, err
	}
	target := min(max(1, g.step(), toStep(*p.SafeLoad)), LoadSteps-1)
	remedies := remediesOf(p)
	for i, remedy := range remedies {
		if remedy.LastResort && g.required == 0 {
			break
		}
		v.remedy = i
		reached, err := s.reaches(ctx, remedy.Policy, target)
		if unlessTooBusy(err) != nil {
			return v, err
		}
		if reached {
			break
		}
	}
	if v.remedy != noRemedy {
		v.remedyStep, err = s.safeStep(ctx, remedies[v.remedy].Policy)
	}
	return v, unlessTooBusy(err)
}

// limitIsEffective tries a policy without its limit, at the load that is safe with it.
// Where that settles nothing, what the files say stands.
func (s *searcher) limitIsEffective(ctx context.Context, p *audit.Policy, ceiling int) (bool, error) {
	step := toStep(*p.SafeLoad)
	unlimited := withoutLimit(p.Policy)
	if unlimited == p.Policy || step == 0 {
		return p.Limit.Effective, nil
	}
	safeWithout, err := s.recovers(ctx, unlimited, step)
	switch {
	case unlessTooBusy(err) != nil:
		return false, err
	case safeWithout && step < ceiling-1:
		// The retries do harm, and as much with the limit as without. Where they do none, no limit can show its worth.
		return false, nil
	case !safeWithout && !p.Fit.MayFlatter():
		// The limit helps. One that is only partly modelled could have shown only its best.
		return true, nil
	}
	return p.Limit.Effective, nil
}

// noLimitFinding returns the finding for a policy whose limit is not effective, with the remedy if that is any safer.
func (v verdict) noLimitFinding(p *audit.Policy) audit.Finding {
	f := p.Limit.Finding
	if p.Limit.Effective { // the simulation has overruled the files
		f.Reason = fmt.Sprintf("%s There is a limit, but it changes nothing in the simulation: "+
			"the safe load is %.0f%% without it too.", audit.NoLimitReason, *p.SafeLoad*100)
	}
	if v.remedy != noRemedy && v.remedyStep > toStep(*p.SafeLoad) {
		f.Paste = remediesOf(p)[v.remedy].Paste
		f.SafeLoad = toShare(v.remedyStep)
	}
	return f
}

// unlessTooBusy drops the error of a run that made too many attempts to finish. That run simply did not recover.
func unlessTooBusy(err error) error {
	if errors.Is(err, sim.ErrLimit) {
		return nil
	}
	return err
}

// withoutLimit returns the same policy with nothing to bound its retries across calls.
func withoutLimit(p ebb.Policy) ebb.Policy {
	return ebb.Policy{
		Curve: p.Curve, Base: p.Base, Factor: p.Factor, Cap: p.Cap, Jitter: p.Jitter,
		Attempts: p.Attempts, Within: p.Within, Timeout: p.Timeout, Budget: ebb.NoBudget,
	}
}
