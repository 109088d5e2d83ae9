package check

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim"
)

// This file lets the simulation settle whether a limit changes anything, and find the one to set.

// A verdict is what the simulation says of one policy's limit.
type verdict struct {
	tested, helps bool // whether the policy is safer with its limit than without
	option        int  // the one to set, or -1
	step          int  // that option's safe load
}

// A question is all that a verdict depends on, so that routes which are alike share one.
type question struct {
	policy, loosest ebb.Policy
	holds           bool
	options         int
}

func (p *Policy) options() []option {
	if p.limit.options == nil {
		return nil
	}
	return p.limit.options(p.Policy)
}

func questionFor(p *Policy, options []option) question {
	q := question{policy: p.Policy, holds: p.limit.holds, options: len(options)}
	if len(options) > 0 {
		q.loosest = options[0].policy
	}
	return q
}

// weigh tests a policy's limit and, if that does not hold, picks the loosest option that reaches
// the goal or, failing that, the tightest. Ceiling is the safe load with no retries.
func (s *searcher) weigh(ctx context.Context, p *Policy, required float64, ceiling int) (v verdict, err error) {
	v.option = -1
	own := toStep(*p.SafeLoad)
	if bare := withoutLimit(p.Policy); bare != p.Policy && own > 0 {
		same, err := s.recovers(ctx, bare, own)
		if unlessTooBusy(err) != nil {
			return v, err
		}
		// Where retries do no harm, no limit can show its worth. One that is only partly modelled can show only its best.
		v.helps = !same
		v.tested = same && own < ceiling-1 || !same && p.Fit != Gentler && p.Fit != Rough
	}
	if v.tested && v.helps || !v.tested && p.limit.holds {
		return v, nil
	}
	const usualGoal = 0.8 // of the ceiling
	goal := toStep(required)
	if goal == 0 {
		goal = int(math.Ceil(usualGoal * float64(ceiling)))
	}
	options := p.options()
	for i, o := range options {
		if o.lastResort && required == 0 {
			break
		}
		v.option = i
		if reaches, err := s.reaches(ctx, o.policy, min(max(1, goal, own), LoadSteps-1)); unlessTooBusy(err) != nil {
			return v, err
		} else if reaches {
			break
		}
	}
	if v.option >= 0 {
		v.step, err = s.safeStep(ctx, options[v.option].policy)
	}
	return v, unlessTooBusy(err)
}

// unlessTooBusy drops the error of a run that made too many attempts to finish, which is only a run that did not recover.
func unlessTooBusy(err error) error {
	if errors.Is(err, sim.ErrLimit) {
		return nil
	}
	return err
}

// toStep rounds a share of capacity up to a step.
func toStep(share float64) int { return int(math.Ceil(share*LoadSteps - 1e-9)) }

// noLimitAfter returns the policy's no-limit finding, if it still has one.
func (v verdict) noLimitAfter(p *Policy, options []option) (f Finding, stands bool) {
	f = p.noLimit
	if v.tested && !v.helps && p.limit.holds {
		f.Reason = fmt.Sprintf("%s There is a limit, but it changes nothing in the simulation: the safe load is %.0f%% without it too.", noLimitReason, 100**p.SafeLoad)
	}
	if v.option >= 0 && v.step > toStep(*p.SafeLoad) {
		f.Paste, f.SafeLoad = options[v.option].lines, float64(v.step)/LoadSteps
	}
	return f, v.tested && !v.helps || !v.tested && !p.limit.holds
}

// reviseLimits replaces the no-limit findings of the policies that were simulated.
func (s *searcher) reviseLimits(ctx context.Context, r *Result, required float64, ceiling int) error {
	simulated := slices.DeleteFunc(slices.Clone(r.Policies), func(p *Policy) bool { return p.SafeLoad == nil || p.noLimit.Rule == "" })
	position := map[question]int{}
	var examples []*Policy
	for _, p := range simulated {
		if q := questionFor(p, p.options()); position[q] == 0 {
			examples = append(examples, p)
			position[q] = len(examples)
		}
	}
	verdicts, err := runAll(ctx, s, examples, func(ctx context.Context, p *Policy) (verdict, error) { return s.weigh(ctx, p, required, ceiling) })
	if err != nil {
		return err
	}
	replaced := map[Finding]bool{}
	var revised []Finding
	for _, p := range simulated {
		options := p.options()
		if f, stands := verdicts[position[questionFor(p, options)]-1].noLimitAfter(p, options); stands && !replaced[p.noLimit] {
			revised = append(revised, f)
		}
		replaced[p.noLimit] = true
	}
	r.Findings = slices.Concat(revised, slices.DeleteFunc(r.Findings, func(f Finding) bool { return replaced[f] }))
	r.sortFindings()
	return nil
}
