package judge

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
)

// An Observation is what a client was seen to do, where there is no file to read.
type Observation struct {
	Name    string
	Policy  *ebb.Policy  // nil if no one policy describes the client
	Loops   []ebb.Policy // its retry loops, the outermost first
	Retries bool
	Rough   bool // the policy only comes near
	// Disturbed is set if noise may have hidden the jitter.
	Disturbed bool
	// Endless is set if the client had not given up when it was stopped.
	Endless bool
	// Guarded is set if a budget or breaker acted. Otherwise UnguardedRetries were made with none acting.
	Guarded          bool
	UnguardedRetries int
	// TimeoutIsFinal is set if an attempt that times out is not retried.
	TimeoutIsFinal bool
	// RepeatsWrite is set if a POST was sent again, with no key to know it by.
	RepeatsWrite bool
}

// Only watching a client can find what these rules name. docs/probe.md describes them.
const (
	ruleNested = "nested"
	ruleNoEnd  = "no-end"
)

// largestUsualReserve is the number of retries that the most generous of the well-known budgets starts with.
const largestUsualReserve = 100

// Observed judges a client by the rules that ebb check applies to a file.
func Observed(o Observation) *audit.Result {
	r := audit.NewResult()
	r.Findings = o.findings()
	if o.Policy == nil {
		return r
	}
	p := &audit.Policy{Place: audit.Place{File: o.Name}, Name: o.Name, Policy: *o.Policy, Fit: audit.Close}
	switch {
	case o.Rough:
		p.Fit = audit.Rough
	case o.Retries && (o.Guarded || o.Endless || o.TimeoutIsFinal):
		p.Fit = audit.Harsher
	}
	r.Policies = append(r.Policies, p)
	return r
}

// findings lists the client's faults, the most severe first.
func (o Observation) findings() []audit.Finding {
	findings := []audit.Finding{}
	add := func(rule string, severity audit.Severity, reason, fix string) {
		findings = append(findings, audit.Finding{
			Place: audit.Place{File: o.Name}, Rule: rule, Severity: severity, Reason: reason, Fix: fix, About: o.Name,
		})
	}
	if o.Retries && !o.Guarded {
		const fix = "Turn on the client's retry budget or breaker, or lower its attempts."
		if o.UnguardedRetries > largestUsualReserve {
			add(audit.RuleNoLimit, audit.Warning, audit.NoLimitReason, fix)
		} else {
			add(audit.RuleNoLimit, audit.Info,
				"No limit on retries across calls was seen, though too few were made to rule one out. "+
					"Without one, they multiply the load on a failing service.", fix)
		}
	}
	lacksJitter := func(p ebb.Policy) bool { return p.Jitter == ebb.NoJitter || p.Curve == ebb.NoWait }
	if !o.Disturbed && slices.ContainsFunc(o.Loops, lacksJitter) {
		add(audit.RuleNoJitter, audit.Warning, audit.NoJitterReason,
			"Turn on the client's jitter, or draw each wait at random up to its ceiling.")
	}
	if len(o.Loops) > 1 {
		add(ruleNested, audit.Warning,
			fmt.Sprintf("%d retry loops are nested, so their attempts multiply.", len(o.Loops)),
			"Retry in one place, and give the others one attempt.")
	}
	if o.Endless {
		add(ruleNoEnd, audit.Warning,
			"The call was still retrying when it was stopped.",
			"Limit its attempts, or its whole time. If it has a limit, raise --limit to see it.")
	}
	if o.RepeatsWrite {
		add(audit.RuleNonIdempotent, audit.Warning,
			"A POST that the server may have acted on is sent again, with no Idempotency-Key that stays the same.",
			"Send one key with every attempt of a call, or do not retry a POST, "+
				"unless the server knows a repeat in some other way.")
	}
	slices.SortStableFunc(findings, func(a, b audit.Finding) int { return cmp.Compare(b.Severity, a.Severity) })
	return findings
}
