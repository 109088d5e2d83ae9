package audit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/units"
)

var gatewayDuration = lazyPattern(`^(\d{1,5}(h|m|s|ms)){1,4}$`)

var gatewayTool = &tool{
	format: "gateway-api", name: "Kubernetes", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
	durationForm: "a time in whole h, m, s or ms, such as 1500ms",
	duration: func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && gatewayDuration().MatchString(text)
	},
}

func readHTTPRoute(route value) {
	route = route.of(gatewayTool)
	rules := route.get("spec").get("rules").list()
	for _, rule := range rules {
		rule.misplaced("Did you mean `retry`?", "retries", "retryPolicy")
	}
	// A rule without retry is worth a line only beside one with it, where it looks like "off".
	if !slices.ContainsFunc(rules, func(rule value) bool { return rule.get("retry").set() }) {
		route.result.Unlisted += len(rules)
		return
	}
	for i, rule := range rules {
		d := gatewayRule(rule)
		d.name = fmt.Sprintf("%s rules[%d]", objectName(route), i)
		var methods, paths []string
		for _, match := range rule.get("matches").items() {
			methods = append(methods, match.get("method").text())
			paths = append(paths, match.get("path").get("value").text())
		}
		d.name = strings.TrimSpace(d.name + " " + cmp.Or(rule.get("name").text(), cmp.Or(paths...)))
		d.checkIdempotence(methods, "Give idempotent requests their own rule with `matches.method`, and remove `codes` from this one.")
		route.later = append(route.later, func() {
			if d.retries() && !gatewayBudgets(d, rule, route.get("metadata").get("namespace").text()) {
				d.noLimit(Warning, "Unless your gateway has a limit of its own, add an XBackendTrafficPolicy with `retryConstraint` for the Service.")
			}
			d.publish()
		})
	}
}

func gatewayRule(rule value) *draft {
	retry, timeouts := rule.get("retry"), rule.get("timeouts")
	retry.allow("codes", "attempts", "backoff")
	timeouts.allow("request", "backendRequest")
	d := &draft{
		at: retry.or(rule), attempts: byDefault(2), timeout: assumed(time.Duration(0)), total: assumed(time.Duration(0)),
		fitFix: "Raise `timeouts.request`, or lower `retry.attempts`, `timeouts.backendRequest` or `retry.backoff`.",
	}
	d.timeout.state(timeouts.get("backendRequest").duration(0))
	d.total.state(timeouts.get("request").duration(0))
	if d.total.value > 0 && d.timeout.value > d.total.value {
		timeouts.reject("`backendRequest` is longer than `request`", "Lower `backendRequest`: `request` spans all attempts.")
	}
	if slices.ContainsFunc(rule.get("filters").items(), func(filter value) bool { return filter.get("requestMirror").set() }) {
		d.note("Mirrored requests are not modelled.")
	}
	if !retry.set() {
		d.attempts, d.fit = assumed(1), Unfitted
		d.note("With no `retry`, retries are left to the gateway, and may not be off: Istio makes 3 attempts. `retry: {attempts: 0}` turns them off.")
		return d
	}
	retries, ok := retry.get("attempts").count(0)
	d.attempts.state(retries+1, ok)
	if !retry.get("attempts").set() {
		d.note("From Gateway API v1.7 a missing `attempts` means 1 retry. With earlier CRDs the gateway chooses: Istio makes 2.")
	}
	if !d.retries() {
		return d
	}
	base := assumed(envoyBase)
	base.state(retry.get("backoff").duration(0))
	d.useEnvoyCurve(base, Assumed)
	conditions := []string{"connection errors"}
	for _, code := range retry.get("codes").list() {
		if n, ok := code.number("a status from 400 to 599", func(n float64) bool { return n >= 400 && n <= 599 && n == float64(int(n)) }); ok {
			conditions = append(conditions, strconv.Itoa(int(n)))
		}
	}
	d.retryOn.state(conditions, true)
	return d
}

// readTrafficPolicy reads the experimental retry budget of a Service.
func readTrafficPolicy(policy value) {
	policy = policy.of(gatewayTool)
	constraint := policy.get("spec").get("retryConstraint")
	if !constraint.set() {
		return
	}
	constraint.allow("budget", "minRetryRate")
	b := &backend{at: constraint, name: "XBackendTrafficPolicy " + objectName(policy), percent: 20}
	if percent, ok := constraint.get("budget").get("percent").percent(); ok {
		b.percent = percent
	}
	b.list(fmt.Sprintf("retries: %s%% of recent requests, or a minimum rate", units.FormatNumber(b.percent)))
	for _, target := range policy.get("spec").get("targetRefs").list() {
		key := policy.get("metadata").get("namespace").text() + "/" + target.get("name").text()
		policy.trafficPolicies[key] = append(policy.trafficPolicies[key], b)
	}
}

// gatewayBudgets reports whether every backend of a rule has a budget.
func gatewayBudgets(d *draft, rule value, namespace string) bool {
	var budget *backend
	for _, ref := range rule.get("backendRefs").items() {
		key := cmp.Or(ref.get("namespace").text(), namespace) + "/" + ref.get("name").text()
		if budget = nearest(rule.file, rule.trafficPolicies[key]); budget == nil {
			return false
		}
	}
	if budget != nil {
		d.differs(Harsher)
		d.note("The budget at %s, %s%% of requests, is not modelled: ebb's budgets are earned by successes.", budget.place(), units.FormatNumber(budget.percent))
	}
	return budget != nil
}
