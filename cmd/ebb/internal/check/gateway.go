package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
)

var gatewayDuration = lazy.Regexp(`^(\d{1,5}(h|m|s|ms)){1,4}$`)

var gatewayTool = &tool{
	format: "gateway-api", name: "Kubernetes", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
	durationForm: "a time in whole h, m, s or ms, such as 1500ms",
	duration: func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && gatewayDuration().MatchString(text)
	},
}

const gatewayGroup = "gateway.networking.k8s.io"

func readGateway(doc value) bool {
	switch {
	case doc.isA(gatewayGroup, "HTTPRoute"):
		readHTTPRoute(doc.of(gatewayTool))
	case doc.isA("gateway.networking.x-k8s.io", "XBackendTrafficPolicy"):
		readTrafficPolicy(doc.of(gatewayTool))
	case doc.isA(gatewayGroup, "Gateway"):
		if strings.Contains(doc.get("spec").get("gatewayClassName").text(), "istio") {
			doc.setsRetriesFor(doc.name()) // Istio retries by default
		}
		doc.input.context = true
		return false
	default:
		return false
	}
	return true
}

// retriedElsewhere has the names of the routes, gateways and services to which
// some other object gives retries, or "*" if the files do not say which.
type retriedElsewhere map[string]bool

func (c *checker) setsRetriesFor(name string) { index[retriedElsewhere](c)[name] = true }

// countRule counts a rule that has no retries of its own.
func countRule(route, rule value) {
	elsewhere := index[retriedElsewhere](route.checker)
	named := func(ref value) bool { return elsewhere[ref.get("name").text()] }
	parents := route.get("spec").get("parentRefs").items()
	if elsewhere["*"] || elsewhere[route.name()] || slices.ContainsFunc(parents, named) || slices.ContainsFunc(rule.get("backendRefs").items(), named) ||
		slices.ContainsFunc(parents, func(ref value) bool { return ref.get("kind").text() == "Service" }) || // the mesh decides
		slices.ContainsFunc(rule.get("filters").items(), func(filter value) bool { return filter.get("extensionRef").set() }) {
		route.result.SetElsewhere++
	} else {
		route.result.Unlisted++
	}
}

func readHTTPRoute(route value) {
	rules := route.get("spec").get("rules").list()
	for _, rule := range rules {
		rule.misplaced("Did you mean `retry`?", "retries", "retryPolicy")
	}
	// A rule without retry is worth a line only beside one with it, where it looks like "off".
	if !slices.ContainsFunc(rules, func(rule value) bool { return rule.get("retry").set() }) {
		for _, rule := range rules {
			route.later = append(route.later, func() { countRule(route, rule) })
		}
		return
	}
	for i, rule := range rules {
		d := gatewayRule(rule)
		d.name = fmt.Sprintf("%s rules[%d]", objectName(route), i)
		d.sendsTo(rule.get("backendRefs").items())
		var methods, paths []string
		for _, match := range rule.get("matches").items() {
			methods = append(methods, match.get("method").text())
			paths = append(paths, match.get("path").get("value").text())
		}
		d.name = strings.TrimSpace(d.name + " " + cmp.Or(rule.get("name").text(), cmp.Or(paths...)))
		d.checkGatewayIdempotence(methods)
		route.later = append(route.later, func() {
			if limits := envoyGatewayLimits(route); len(limits) > 0 {
				d.useBackends(limits, envoyGatewayLimitFix)
			} else if d.retries() {
				d.useGatewayBudgets(rule, route.namespace())
			}
			d.publish()
		})
	}
}

func (d *draft) checkGatewayIdempotence(methods []string) {
	const fix = "Give idempotent requests their own rule with `matches.method`, and set `attempts: 0` in this one."
	if slices.ContainsFunc(d.retryOn.value, mayFollowWork) {
		d.checkIdempotence(methods, fix)
	} else if d.retries() && mayWrite(methods) {
		d.report(ruleNonIdempotent, Info, "The API tells gateways to retry after a reset or a timeout, whatever the `codes`. On one that does, a POST may run twice.", fix)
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
