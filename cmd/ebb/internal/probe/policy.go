package probe

import (
	"slices"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/judge"
	"github.com/ebbretry/ebb/cmd/ebb/internal/probe/fit"
	"github.com/ebbretry/ebb/internal/core"
)

// Policy is the one that behaves as the client was seen to, or nil if no one policy does.
// It has no cap, time limit or guard but what was seen.
func (r *Result) Policy() *ebb.Policy {
	p := ebb.Policy{Attempts: 1, Budget: ebb.NoBudget}
	switch {
	case len(r.Layers) == 1:
		p = LayerPolicy(r.Layers[0])
		if r.Attempts == nil && r.Guard == nil { // a budget that ended the call leaves the number that it allowed
			p = LayerPolicy(fit.Layer{Waits: r.Layers[0].Waits})
		}
	case len(r.Layers) > 1 || r.Attempts == nil || *r.Attempts > 1:
		return nil
	}
	orZero := func(d *time.Duration) time.Duration {
		if d == nil {
			return 0
		}
		return *d
	}
	p.Timeout, p.Within = orZero(r.Timeout), orZero(r.Within)
	return &p
}

// LayerPolicy writes one retry loop as a policy.
func LayerPolicy(l fit.Layer) ebb.Policy {
	p := l.Policy
	p.Attempts = l.Attempts
	p.Budget = ebb.NoBudget
	if l.Attempts == 0 {
		p.Attempts = ebb.Unlimited
	}
	// A cap is left unsaid only where ebb's own would change no wait.
	grows := p.Curve != ebb.NoWait && p.Curve != ebb.Constant
	rules, err := core.Compile(p)
	if err == nil && p.Cap == 0 && grows && rules.Ceiling(p.Attempts-1) >= rules.Cap {
		p.Cap = ebb.NoCap
	}
	return p
}

// RoughWaits reports whether the fit only comes near the client's waits, so that its numbers are no measurement.
func (r *Result) RoughWaits() bool {
	return r.FewRuns || r.Disturbed || slices.ContainsFunc(r.Layers, func(l fit.Layer) bool { return l.Rough })
}

// Audit judges the client by the rules of ebb check.
func (r *Result) Audit(name string) *audit.Result {
	o := judge.Observation{Name: name, Policy: r.Policy(), Endless: r.Endless, Retries: r.Fault != ""}
	for _, l := range r.Layers {
		o.Loops = append(o.Loops, LayerPolicy(l))
	}
	o.Rough, o.Disturbed = r.RoughWaits() || r.Hedge != nil, r.Disturbed
	if g := r.Guard; g != nil && g.Kind == NoGuard {
		o.UnguardedRetries = g.Requests - g.Calls
	} else {
		o.Guarded = g != nil
	}
	o.RepeatsWrite = r.Post != nil && len(r.Post.RepeatedOn) > 0 && !r.Post.Keyed
	o.TimeoutIsFinal = r.Timeout != nil && r.RetriesOn[Timeout] != nil && !*r.RetriesOn[Timeout]
	return judge.Observed(o)
}
