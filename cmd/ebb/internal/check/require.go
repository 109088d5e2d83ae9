package check

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/suggest"
)

// This file has the flags that can make the command exit with 1.

// SeverityFlag is --fail-on. Its Severity is zero if the flag was not given.
type SeverityFlag struct{ audit.Severity }

// Set reads a severity's name.
func (f *SeverityFlag) Set(text string) error { return f.UnmarshalText([]byte(text)) }

// Type names the flag's value in the help.
func (f *SeverityFlag) Type() string { return "SEVERITY" }

// SafeLoadFlag is --require, which may be repeated.
type SafeLoadFlag []report.Requirement

// String returns nothing, so that the help shows no default.
func (f *SafeLoadFlag) String() string { return "" }

// Type names the flag's value in the help.
func (f *SafeLoadFlag) Type() string { return "CONDITION" }

// Set adds a condition, which must be a lower bound on the safe load.
func (f *SafeLoadFlag) Set(text string) error {
	q, err := report.ParseRequirement(text)
	switch {
	case err != nil:
		return err
	case q.Key != "safe_load":
		return suggest.Unknown("figure", q.Key, []string{"safe_load"})
	case q.Relation != ">" && q.Relation != ">=", q.Value < 0, q.Value > 1:
		return errors.New("give the least share of capacity, from 0 to 1, as in 'safe_load>=0.7' or 'safe_load>=70%'")
	}
	*f = append(*f, q)
	return nil
}

// least returns the lowest safe load that meets every condition, or 0 if there are none.
func (f SafeLoadFlag) least() float64 {
	const justOver = 1e-6
	least := 0.0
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
	audit.Place
	Message string
}

// Shortfalls lists the policies of a result that do not meet the conditions.
func (f SafeLoadFlag) Shortfalls(r *audit.Result) []Shortfall {
	const rounding = 1e-9
	if len(f) == 0 {
		return nil
	}
	strictest := slices.MaxFunc(f, func(a, b report.Requirement) int { return cmp.Compare(a.Value, b.Value) })
	var shortfalls []Shortfall
	for _, p := range r.Policies {
		var why string
		switch {
		case p.SafeLoad == nil:
			why = "it was not simulated"
		case *p.SafeLoad < f.least()-rounding:
			why = "the safe load is " + LoadText(p.SafeLoad)
		case p.Fit.MayFlatter():
			why = "the safe load may be below " + LoadText(p.SafeLoad) +
				", since the real policy can retry more than the one simulated"
		default:
			continue
		}
		message := fmt.Sprintf("%s: %v is not met: %s", p.Name, strictest, why)
		shortfalls = append(shortfalls, Shortfall{p.Place, message})
	}
	return shortfalls
}

// unmet gives the reasons for which the result fails --fail-on or --require. What was not read never passes.
func (o *options) unmet(r *audit.Result) []string {
	var reasons []string
	add := func(format string, args ...any) { reasons = append(reasons, fmt.Sprintf(format, args...)) }
	if o.failOn.Severity != 0 {
		if count := r.Count(o.failOn.Severity); count > 0 {
			add("--fail-on %s: %s that severe or worse", o.failOn, report.Counted(count, "finding is", "findings are"))
		} else if len(r.Files) == 0 {
			add("--fail-on %s: no retry configuration was read, so nothing has passed", o.failOn)
		}
	}
	if len(o.require) == 0 {
		return reasons
	}
	if len(r.Policies) == 0 {
		add("--require: no policy was read, so nothing has passed")
	}
	if gaps := r.Gaps(); gaps > 0 {
		add("--require: %s unread or in error, so the policies simulated may not be those that run",
			report.Counted(gaps, "setting is", "settings are"))
	}
	for _, s := range o.require.Shortfalls(r) {
		reasons = append(reasons, report.Printable(s.String()+": "+s.Message))
	}
	return reasons
}
