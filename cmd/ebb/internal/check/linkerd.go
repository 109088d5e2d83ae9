package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

const linkerdPrefix = "retry.linkerd.io/"

var (
	linkerdDuration = lazy.Regexp(`^(0|\d+(ms|s|m|h))$`)
	linkerdStatus   = lazy.Regexp(`^(?i:5xx|gateway-error|[1-5]\d\d(-[1-5]\d\d)?)$`)
	linkerdCodes    = []string{"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable"}

	linkerdAnnotations = &tool{
		format: "linkerd", name: "Linkerd", spells: sameSpelling, unknownKeys: ruleIgnored, plainCounts: true,
		durationForm: "a whole number with a unit, such as 1500ms",
		duration: func(text string) (time.Duration, bool) {
			d, ok := goDuration(text)
			return d, ok && linkerdDuration().MatchString(text)
		},
	}
	serviceProfileTool = &tool{
		format: "linkerd", name: "Kubernetes", spells: sameSpelling, unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes",
		duration: goDuration, durationForm: "a time such as 300ms",
	}
)

func readLinkerd(doc value) bool {
	switch {
	case doc.isA("linkerd.io", "ServiceProfile"):
		readServiceProfile(doc.of(serviceProfileTool))
		return true
	case doc.isA("", "Service"), doc.isA(gatewayGroup, "HTTPRoute", "GRPCRoute"), doc.isA("policy.linkerd.io", "HTTPRoute", "EgressNetwork"):
		return readLinkerdAnnotations(doc.of(linkerdAnnotations))
	}
	return false
}

func readLinkerdAnnotations(object value) bool {
	get := func(name string) value { return object.annotation(linkerdPrefix + name) }
	http, grpc, limit, timeout := get("http"), get("grpc"), get("limit"), get("timeout")
	at := http.or(grpc).or(limit).or(timeout)
	if !at.set() {
		return false
	}
	object.setsRetriesFor(object.name())
	d := &draft{
		at: at, name: object.get("kind").text() + " " + objectName(object), destinations: []string{object.name()}, attempts: byDefault(2),
		timeout: byDefault(time.Duration(0)), total: byDefault(time.Duration(0)),
		// The proxy is given 25ms to 250ms, and a jitter that adds up to as much again.
		base: assumed(37500 * time.Microsecond), spread: assumed(1.0 / 3), factor: assumed(2.0), cap: byDefault(250 * time.Millisecond), jitterFirst: true,
		fitFix: "Raise `timeout.linkerd.io/request`, or lower `" + limit.key + "` or `" + timeout.key + "`.",
	}
	if retries, ok := limit.count(0); ok {
		if d.attempts.state(max(1, retries)+1, true); retries == 0 {
			limit.report(ruleClamped, Warning, "Linkerd takes a limit of 0 for 1 retry.", "For none, remove the annotations.")
		}
	}
	d.timeout.state(timeout.duration(0))
	d.total.state(object.annotation("timeout.linkerd.io/request").duration(0))
	conditions := slices.Concat(
		linkerdConditions(http, linkerdStatus().MatchString, "5xx, gateway-error, a status or a range such as 500-504"),
		linkerdConditions(grpc, func(word string) bool { return slices.Contains(linkerdCodes, word) }, strings.Join(linkerdCodes, ", ")))
	d.retryOn.state(conditions, true)
	var methods []string
	for _, rule := range object.get("spec").get("rules").items() {
		matches := rule.get("matches").items()
		for _, match := range matches {
			methods = append(methods, match.get("method").text())
		}
		if len(matches) == 0 {
			methods = append(methods, "")
		}
	}
	d.checkIdempotence(methods, "Put the annotations on an HTTPRoute that matches only idempotent methods.")
	d.note("A ServiceProfile for the service overrides these annotations.")
	d.fewerAttempts(limit.key, func(attempts int) string {
		if attempts == 1 {
			return "# Remove the annotations that start with " + linkerdPrefix + "\n"
		}
		return fmt.Sprintf("%s: \"%d\"\n", limit.key, attempts-1)
	})
	d.publish()
	return true
}

func linkerdConditions(list value, valid func(string) bool, choices string) (conditions []string) {
	if !list.set() {
		return nil
	}
	if list.unrendered() {
		return []string{unknownCondition}
	}
	for word := range strings.SplitSeq(strings.ToLower(list.text()), ",") {
		if valid(word) {
			conditions = append(conditions, word)
		} else {
			list.reject(suggest.Quote(word)+" is not a condition", "Use "+choices+", with commas and no spaces between them.")
		}
	}
	return conditions
}

// readServiceProfile reads routes that retry as often as a budget allows.
func readServiceProfile(profile value) {
	budget := profile.get("spec").get("retryBudget")
	budget.allow("retryRatio", "minRetriesPerSecond", "ttl")
	ratio, perSecond := byDefault(0.2), byDefault(10)
	ratio.state(budget.get("retryRatio").number("a number, 0 or more", func(n float64) bool { return n >= 0 }))
	perSecond.state(budget.get("minRetriesPerSecond").count(0))
	ttl, _ := budget.get("ttl").duration(0)
	for i, route := range profile.get("spec").get("routes").list() {
		retryable := route.get("isRetryable")
		if on, _ := retryable.boolean(); !on {
			profile.result.Unlisted++
			continue
		}
		service, _, _ := strings.Cut(profile.name(), ".")
		profile.setsRetriesFor(service)
		d := &draft{
			at: retryable, destinations: []string{profile.name()}, name: objectName(profile) + " " + cmp.Or(route.get("name").text(), "routes["+strconv.Itoa(i)+"]"),
			attempts: byDefault(ebb.Unlimited), total: byDefault(10 * time.Second), retryOn: byDefault([]string{"5xx"}), timeoutIsFinal: true,
			budget: min(max(ratio.value, 0.001), 100), reserve: int(min(float64(perSecond.value)*cmp.Or(ttl, 10*time.Second).Seconds(), 1e6)),
		}
		d.total.state(route.get("timeout").duration(0))
		d.differs(Gentler)
		d.note("The budget is %s of all requests, and %d retries a second. ebb's is earned only by successes.", units.FormatShare(ratio.value), perSecond.value)
		d.limit = limiting{
			holds: ratio.value < 1 && perSecond.value < looseLimit, fix: "Lower `retryBudget.retryRatio` and `minRetriesPerSecond`.",
			doubt: fmt.Sprintf("The budget at %s lets retries at least double the load.", budget.place()),
		}
		d.checkIdempotence([]string{route.get("condition").get("method").text()}, "Mark only routes with an idempotent `condition.method` as retryable.")
		d.publish()
	}
}
