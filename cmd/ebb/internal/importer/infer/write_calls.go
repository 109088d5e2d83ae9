package infer

import (
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/importer/known"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
)

func (w *writer) calls(indent int, from *node) {
	if len(from.steps) > 0 {
		w.line(indent, "calls:", "")
	}
	for _, step := range from.steps {
		inner := indent + 1
		if step[0].atOnce && (len(step) > 1 || step[0].times > 1) {
			w.line(inner, "- parallel:", "measured: their spans overlap")
			inner += 2
		}
		for _, c := range step {
			w.call(inner, from, c)
		}
	}
}

// target begins a call.
func (w *writer) target(indent int, to *node) {
	w.line(indent, "- service: "+quoted(to.of.name), "")
	if !to.isAlone() {
		w.line(indent+1, "route: "+quoted(to.route), "")
	}
}

func (w *writer) call(indent int, from *node, c call) {
	l, facts := c.link, forRoute(w.knownCalls.about(callNames(from.names(), c.to)...), w.isWrite(c.to))
	b := c.measured()
	policy, why := l.policy()
	switch {
	case hasFact(facts, "policy"):
	case l.configured != nil && l.retried > 0:
		w.configure(&b, l.configured, c.to, facts, "; the traces show "+policy)
	case l.configured != nil:
		w.configure(&b, l.configured, c.to, facts, "")
	default:
		b.set("policy", policy, "%s", why)
		if l.failures == 0 || l.timeout == 0 && !hasFact(facts, "timeout") {
			b.markGuess(facts)
		}
	}
	if (l.configured == nil || hasFact(facts, "policy")) && w.isWrite(c.to) && l.repeatsWrites {
		on := service.RetryOn{Refused: true, Timeout: true, Error: true, Limited: true}
		b.set("retry_on", on, "measured: writes were sent again")
	}
	w.target(indent, c.to)
	w.writeBlock(indent+1, b, facts)
}

// measured has the call's keys but for its policy.
func (c call) measured() (b block) {
	l := c.link
	if rounded(c.share) < 1 {
		b.set("share", shareText(c.share), "measured from %s", report.Plural(c.of, "request"))
	}
	if c.times > 1 {
		b.set("times", c.times, "measured from %s in %s", report.Plural(c.calls, "call"),
			report.Plural(c.made, "request"))
	}
	if c.optional() {
		b.set("optional", true, "measured: the caller outlived %d of %s", c.survived,
			report.Plural(c.failed, "failed call"))
	}
	if l.pool.size > 0 {
		why := "measured: %d of %s waited for a place"
		if l.poolHides {
			why += "; it may be the service's workers instead"
		}
		b.set("pool", l.pool.size, why, l.pool.waited, report.Plural(len(l.attempts), "attempt"))
	}
	if l.latency >= time.Microsecond {
		b.set("latency", timeText(l.latency), "measured from %s", report.Plural(len(l.attempts), "span"))
	}
	if l.timeout > 0 && (l.configured == nil || l.configured.Policy.Policy.Timeout == 0) {
		b.set("timeout", units.FormatDuration(l.timeout),
			"measured: %s ended after that long", report.Plural(l.timeouts, "attempt"))
	}
	return b
}

// clientCall writes a client's one call. The facts are those that the client's own entry has for it.
func (w *writer) clientCall(c *client, facts []known.Fact) {
	to := c.node()
	facts = forRoute(append(w.knownCalls.about(callNames(c.names(), to)...), facts...), w.isWrite(to))
	var b block
	switch {
	case hasFact(facts, "policy"):
	case c.configured != nil:
		w.configure(&b, c.configured, to, facts, "")
	case c.isBackground:
		b.set("policy", "none", "any retries are in the rate")
		b.set("pinned", true, "since there is no caller to give a policy")
	default:
		b.set("policy", "none", "assumed: the caller is not traced")
		b.markGuess(facts)
	}
	w.target(3, to)
	w.writeBlock(4, b, facts)
}

func (b *block) markGuess(facts []known.Fact) {
	if hasFact(facts, "timeout") {
		b.set("assumed", true, "until its policy is known")
	} else {
		b.set("assumed", true, "until its policy and timeout are known")
	}
}

// configure gives a call the configuration's policy.
func (w *writer) configure(b *block, c *configured, to *node, facts []known.Fact, aside string) {
	policy := c.Policy.Policy
	if hasFact(facts, "timeout") { // over which the policy's own would win
		policy.Timeout = 0
	}
	b.set("policy", policy.String(), "%s%s", c.why(), aside)
	if policy.Attempts != 1 {
		b.set("retry_on", retryOn(c.Policy, to.route, w.isWrite(to)), "from the same")
	}
	if platform := c.tunable(); platform != "" {
		b.set("tunable", platform, "so that ebb tune advises only what it can do")
	}
}
