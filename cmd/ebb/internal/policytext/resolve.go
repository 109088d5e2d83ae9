package policytext

import (
	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

// Resolve returns a policy's text with every default filled in.
func Resolve(policy ebb.Policy) (string, error) {
	rules, err := core.Compile(policy)
	if err != nil {
		return "", err
	}
	return Resolved(rules), nil
}

// Resolved also names the defaults that are zero in a Policy, and so absent from its text.
func Resolved(r *core.Rules) string {
	p := core.Convert[ebb.Policy](r.Settings)
	if p.Curve != ebb.Exponential && p.Curve != ebb.Polynomial || p.Jitter == ebb.Decorrelated {
		p.Factor = 0
	}
	if p.Curve == ebb.Exponential && p.Jitter != ebb.Decorrelated {
		return "curve=exponential " + p.String()
	}
	return p.String()
}
