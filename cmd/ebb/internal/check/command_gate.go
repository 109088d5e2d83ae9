//go:build !js

package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/suggest"
)

// SafeLoadFlag is --require, which may be repeated.
type SafeLoadFlag []report.Requirement

func (f *SafeLoadFlag) String() string { return "" }
func (f *SafeLoadFlag) Type() string   { return "CONDITION" }

func (f *SafeLoadFlag) Set(text string) error {
	q, err := report.ParseRequirement(text)
	switch {
	case err != nil:
		return err
	case q.Key != "safe_load":
		return suggest.Unknown("figure", q.Key, []string{"safe_load"})
	case q.Relation[0] != '>' || q.Value < 0 || q.Value > 1:
		return errors.New("give the least share of capacity, from 0 to 1, as in 'safe_load>=0.7' or 'safe_load>=70%'")
	}
	*f = append(*f, q)
	return nil
}

// least is the lowest safe load that meets every condition, or 0 if there are none.
func (f SafeLoadFlag) least() (least float64) {
	const justOver = 1e-6
	for _, q := range f {
		if q.Relation == ">" {
			q.Value += justOver
		}
		least = max(least, q.Value)
	}
	return least
}

// A Shortfall is a policy that is not shown to have the required safe load.
type Shortfall struct {
	Place
	Message string
}

func (f SafeLoadFlag) Shortfalls(r *Result) (all []Shortfall) {
	const rounding = 1e-9
	if len(f) == 0 {
		return nil
	}
	for _, p := range r.Policies {
		var found string
		switch {
		case p.SafeLoad == nil:
			found = "it was not simulated"
		case *p.SafeLoad < f.least()-rounding:
			found = "the safe load is " + LoadText(p.SafeLoad)
		case p.Fit == Gentler || p.Fit == Rough:
			found = "the safe load may be below " + LoadText(p.SafeLoad) + ", since the real policy can retry more than the one simulated"
		default:
			continue
		}
		strictest := slices.MaxFunc(f, func(a, b report.Requirement) int { return cmp.Compare(a.Value, b.Value) })
		all = append(all, Shortfall{p.Place, fmt.Sprintf("%s: %v is not met: %s", p.Name, strictest, found)})
	}
	return all
}

// unmet gives the reasons for which the gate stays shut. What was not read never passes.
func (o *checkOptions) unmet(r *Result) (reasons []string) {
	if o.failOn.Severity != 0 {
		if count := r.Count(o.failOn.Severity); count > 0 {
			reasons = append(reasons, fmt.Sprintf("--fail-on %s: %s that severe or worse", o.failOn, report.Counted(count, "finding is", "findings are")))
		} else if len(r.Files) == 0 {
			reasons = append(reasons, fmt.Sprintf("--fail-on %s: no retry configuration was read, so nothing has passed", o.failOn))
		}
	}
	if len(o.require) > 0 && len(r.Policies) == 0 {
		reasons = append(reasons, "--require: no policy was read, so nothing has passed")
	}
	if gaps := r.Gaps(); len(o.require) > 0 && gaps > 0 {
		reasons = append(reasons, "--require: "+report.Counted(gaps, "setting is", "settings are")+" unread or in error, so the policies simulated may not be those that run")
	}
	for _, s := range o.require.Shortfalls(r) {
		reasons = append(reasons, report.Printable(s.String()+": "+s.Message))
	}
	return reasons
}
