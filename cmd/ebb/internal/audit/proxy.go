package audit

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

// This file has what Envoy, Istio and the Gateway API share.

const (
	envoyBase = 25 * time.Millisecond
	// noRealLimit is a number of concurrent retries that one proxy will hardly reach.
	noRealLimit = 1000
)

var (
	envoyConditions = []string{
		"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "refused-stream", "retriable-4xx",
		"retriable-status-codes", "retriable-headers", "envoy-ratelimited", "http3-post-connect-failure",
		"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
	}
	// An attempt that times out is reset, and only these retry a reset.
	timeoutConditions = []string{"5xx", "gateway-error", "reset"}
	idempotentMethods = []string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"}
)

// useEnvoyCurve sets Envoy's waits: full jitter, doubling from base to ten times that.
func (d *draft) useEnvoyCurve(base setting[time.Duration], rest Origin) {
	d.base, d.fullJitter = base, true
	d.cap = setting[time.Duration]{10 * min(base.value, longest/10), rest}
	d.factor = setting[float64]{2, rest}
}

// useTryTimeout sets the timeout of one attempt as Envoy applies it. Call it after total and retryOn are set.
func (d *draft) useTryTimeout(perTry value, least time.Duration) {
	d.timeout = byDefault(time.Duration(0))
	d.timeout.state(perTry.duration(least))
	if d.total.value > 0 && d.timeout.value >= d.total.value {
		perTry.ignore(fmt.Sprintf("`perTryTimeout` is not below the route's timeout of %s, so it never ends an attempt.", units.FormatDuration(d.total.value)),
			"Lower it, or raise the route's `timeout` to leave room for every attempt.")
		d.timeout = byDefault(time.Duration(0))
	}
	d.timeoutIsFinal = !slices.ContainsFunc(d.retryOn.value, func(c string) bool { return slices.Contains(timeoutConditions, c) })
	if d.timeoutIsFinal && d.timeout.value > 0 && d.retries() {
		d.note("An attempt that reaches `perTryTimeout` is not retried: that needs 5xx, gateway-error or reset in `retryOn`.")
	}
}

// checkIdempotence reports retries of a request that the server may have acted
// on. Methods are those that the route matches, with "" for any.
func (d *draft) checkIdempotence(methods []string, fix string) {
	var risky []string
	for _, c := range d.retryOn.value {
		if strings.HasPrefix(c, "5") || slices.Contains([]string{"gateway-error", "reset", "deadline-exceeded", "internal"}, c) {
			risky = append(risky, c)
		}
	}
	unsafe := len(methods) == 0 || slices.ContainsFunc(methods, func(m string) bool { return !slices.Contains(idempotentMethods, m) })
	if d.retries() && unsafe && len(risky) > 0 {
		d.at.report(ruleNonIdempotent, Warning,
			fmt.Sprintf("The route retries on %s, which can follow work that the server did, and it is not limited to idempotent methods: a POST may run twice.", some(risky)), fix)
	}
}

var wordPattern = strings.NewReplacer("^", "", "$", "", "(", "", ")", "", "?:", "")

// matchedMethods reads a string matcher: an exact method, or a regular expression such as GET|HEAD.
func matchedMethods(exact, pattern value) []string {
	if exact.set() {
		return []string{exact.text()}
	}
	return strings.Split(wordPattern.Replace(pattern.text()), "|")
}

// A backend is what one destination says about retries to it.
type backend struct {
	at       value
	name     string
	inflight setting[int] // no origin: no limit
	percent  float64      // of active requests that may be retries, if that is more than inflight
	others   []string     // keys that affect load and are not modelled
}

func (b *backend) place() Place { return b.at.place() }

// useRetryBudget reads Envoy's budget, which takes the place of a fixed limit.
func (b *backend) useRetryBudget(budget, percent, maxRetries value) {
	b.at, b.percent, b.inflight = budget, 20, byDefault(3)
	if stated, ok := percent.percent(); ok {
		b.percent = stated
	}
	b.inflight.state(budget.get("minRetryConcurrency").count(0))
	if maxRetries.set() {
		maxRetries.report(ruleIgnored, Info, "`retryBudget` overrides `maxRetries`.", "Remove `maxRetries`.")
	}
}

func (b *backend) noteOthers(block value, names ...string) {
	for _, name := range names {
		if v := block.get(name); v.set() {
			b.others = append(b.others, v.key)
		}
	}
}

func (b *backend) summary() string {
	if b.percent > 0 {
		return fmt.Sprintf("retries at once: %s%% of active requests, and at least %d", units.FormatNumber(b.percent), b.inflight.value)
	}
	return fmt.Sprintf("retries at once: at most %d", b.inflight.value)
}

func (b *backend) list(summary string) {
	b.at.result.Limits = append(b.at.result.Limits, &Limit{b.place(), b.name, b.at.tool.format, summary})
}

func (b *backend) limited() bool { return b.inflight.origin != "" && b.inflight.value < noRealLimit }

// useBackends applies the loosest limit among a route's destinations, and reports whether there is one.
func (d *draft) useBackends(backends []*backend) bool {
	if len(backends) == 0 {
		return false
	}
	b := backends[0]
	for _, other := range backends {
		if b.limited() && (!other.limited() || other.inflight.value > b.inflight.value) {
			b = other
		}
	}
	if len(b.others) > 0 {
		d.note("Not modelled, from %s: %s.", b.name, strings.Join(b.others, ", "))
	}
	if !b.limited() {
		return false
	}
	d.inflight = b.inflight
	switch {
	case b.percent > 0:
		d.inflight.value = max(1, b.inflight.value)
		d.differs(Gentler)
		d.note("The retry budget at %s grows to %s%% of active requests. Only its minimum is modelled.", b.place(), units.FormatNumber(b.percent))
	case b.inflight.value == 0:
		d.attempts.state(1, true)
		d.at.ignore(fmt.Sprintf("The limit at %s allows no retries, so this policy does nothing.", b.place()), "Raise that limit, or remove this policy.")
	case b.inflight.origin == Stated:
		d.note("The limit of %d retries at once is set at %s.", b.inflight.value, b.place())
	}
	return true
}
