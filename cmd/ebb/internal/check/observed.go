package check

import (
	"fmt"
	"slices"

	"github.com/ebbretry/ebb"
)

// An Observation is what a client was seen to do, where there is no file to read.
type Observation struct {
	Name    string
	Policy  *ebb.Policy  // nil if no one policy describes it
	Loops   []ebb.Policy // its retry loops, the outermost first
	Retries bool
	Rough   bool // the policy only comes near
	// Disturbed is set if noise may have hidden the jitter.
	Disturbed bool
	Endless   bool // it had not given up when it was stopped
	// Guarded is set if a budget or breaker acted. Otherwise UnguardedRetries were made with none acting.
	Guarded          bool
	UnguardedRetries int
	TimeoutIsFinal   bool
	RepeatsWrite     bool // a POST, with no key to know it by
}

// Rules that only watching a client can find. docs/probe.md describes them.
const (
	ruleNested = "nested"
	ruleNoEnd  = "no-end"
)

// largestUsualReserve is the retries that the most generous of the well-known budgets starts with.
const largestUsualReserve = 100

// Observed judges a client as Check judges a file.
func Observed(o Observation) *Result {
	r := &newChecker().result
	finding := func(rule, reason, fix string) Finding {
		return Finding{Place: Place{File: o.Name}, Rule: rule, Severity: Warning, Reason: reason, Fix: fix, About: o.Name}
	}
	add := func(applies bool, f Finding) {
		if applies {
			r.Findings = append(r.Findings, f)
		}
	}
	noLimit := finding(ruleNoLimit, noLimitReason, "Turn on the client's retry budget or breaker, or lower its attempts.")
	if o.UnguardedRetries <= largestUsualReserve {
		noLimit.Severity, noLimit.Reason = Info, "No limit on retries across calls was seen, though too few were made to rule one out. Without one, they multiply the load on a failing service."
	}
	add(o.Retries && !o.Guarded, noLimit)
	add(!o.Disturbed && slices.ContainsFunc(o.Loops, func(p ebb.Policy) bool { return p.Jitter == ebb.NoJitter || p.Curve == ebb.NoWait }),
		finding(ruleNoJitter, noJitterReason, "Turn on the client's jitter, or draw each wait at random up to its ceiling."))
	add(len(o.Loops) > 1, finding(ruleNested, fmt.Sprintf("%d retry loops are nested, so their attempts multiply.", len(o.Loops)), "Retry in one place, and give the others one attempt."))
	add(o.Endless, finding(ruleNoEnd, "The call was still retrying when it was stopped.", "Limit its attempts, or its whole time. If it has a limit, raise --limit to see it."))
	add(o.RepeatsWrite, finding(ruleNonIdempotent, "A POST that the server may have acted on is sent again, with no Idempotency-Key that stays the same.",
		"Send one key with every attempt of a call, or do not retry a POST, unless the server knows a repeat in some other way."))
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return int(b.Severity - a.Severity) })
	if o.Policy == nil {
		return r
	}
	p := &Policy{Place: Place{File: o.Name}, Name: o.Name, Policy: *o.Policy, Fit: Close}
	if o.Rough {
		p.Fit = Rough
	} else if o.Retries && (o.Guarded || o.Endless || o.TimeoutIsFinal) {
		p.Fit = Harsher
	}
	r.Policies = append(r.Policies, p)
	return r
}
