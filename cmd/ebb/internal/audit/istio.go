package audit

import (
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var istioTool = &tool{
	format: "istio", name: "Istio", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
	durationForm: "a time in whole milliseconds, such as 250ms or 2s",
	duration: func(text string) (time.Duration, bool) {
		d, err := time.ParseDuration(text)
		return d, err == nil && d >= 0 && d%time.Millisecond == 0
	},
}

func sameSpelling(key, name string) bool { return key == name }

var istioDefaultConditions = []string{"connect-failure", "refused-stream", "unavailable", "cancelled"}

func readVirtualService(service value) {
	service = service.of(istioTool)
	routes := service.get("spec").get("http").list()
	for i, route := range routes {
		if route.get("redirect").set() || route.get("directResponse").set() || route.get("delegate").set() {
			continue
		}
		d := istioRoute(route)
		d.name = objectName(service)
		if name := route.get("name").text(); name != "" {
			d.name += " " + name
		} else if len(routes) > 1 {
			d.name += fmt.Sprintf(" http[%d]", i)
		}
		var methods []string
		for _, match := range route.get("match").items() {
			methods = append(methods, matchedMethods(match.get("method").get("exact"), match.get("method").get("regex"))...)
		}
		service.later = append(service.later, func() {
			if d.retries() && !d.useBackends(istioBackends(route, service.get("metadata").get("namespace").text())) {
				severity := Warning
				if !route.get("retries").set() {
					severity = Info // the mesh default retries little that reached a server
				}
				d.noLimit(severity, istioLimitFix)
			}
			d.checkIdempotence(methods, "Give idempotent requests their own route with `match.method`, or keep `retryOn` to connect-failure, refused-stream and reset-before-request.")
			d.publish()
		})
	}
}

func istioRoute(route value) *draft {
	route.misplaced("Did you mean `retries`?", "retry", "retryPolicy")
	retries := route.get("retries")
	retries.allow("attempts", "perTryTimeout", "retryOn", "retryRemoteLocalities", "retryIgnorePreviousHosts", "backoff")
	d := &draft{
		at: retries.or(route), attempts: byDefault(3), total: byDefault(time.Duration(0)),
		fitFix: "Raise the route's `timeout`, or lower `attempts`, `perTryTimeout` or `backoff`.",
	}
	d.total.state(route.get("timeout").duration(0))
	if route.get("mirror").set() || route.get("mirrors").set() {
		d.note("Mirrored requests are not modelled.")
	}
	if route.get("fault").set() {
		d.note("Injected faults are not modelled.")
	}
	if retries.set() {
		istioAttempts(d, retries)
	} else {
		d.note("With no `retries`, this is the mesh default, unless meshConfig.defaultHttpRetryPolicy replaces it.")
	}
	if !d.retries() {
		return d
	}
	base := byDefault(envoyBase)
	base.state(retries.get("backoff").duration(time.Millisecond))
	d.useEnvoyCurve(base, Default)
	d.retryOn = byDefault(istioDefaultConditions)
	if on := retries.get("retryOn"); on.text() != "" || on.is(yamldoc.List) {
		d.retryOn.state(istioRetryOn(on), true)
	}
	d.useTryTimeout(retries.get("perTryTimeout"), time.Millisecond)
	return d
}

// istioAttempts reads a count of retries, despite its name.
func istioAttempts(d *draft, retries value) {
	attempts := retries.get("attempts")
	count, ok := attempts.count(0)
	d.attempts = byDefault(1)
	d.attempts.state(count+1, ok)
	switch {
	case attempts.set() && !ok:
		d.attempts, d.fit = assumed(1), Unfitted
	case count > 0:
	case retries.get("perTryTimeout").set() || retries.get("retryOn").text() != "" || retries.get("retryRemoteLocalities").set():
		retries.reject("`retries` has other settings while `attempts` is 0 or missing", "Set `attempts` to the number of retries, or remove the other settings.")
	case retries.get("backoff").set():
		retries.ignore("`backoff` has no effect: with `attempts` 0 or missing, retries are off.", "Set `attempts` to the number of retries.")
	}
}

func istioRetryOn(on value) (conditions []string) {
	if !on.is(yamldoc.Scalar) {
		on.mustBe("one string, with commas between conditions")
		return nil
	}
	if on.unrendered() {
		return []string{unknownCondition}
	}
	for typed := range strings.SplitSeq(on.text(), ",") {
		word := strings.TrimSpace(typed)
		status, _ := strconv.Atoi(word)
		if http.StatusText(status) == "" && !slices.Contains(envoyConditions, word) {
			on.reject(suggest.Quote(word)+" is not a `retryOn` condition", conditionFix(word))
			continue
		}
		if word != typed {
			on.reject("`retryOn` has a space beside a comma", "Remove the spaces.")
		}
		if word != "retriable-status-codes" && !slices.Contains(conditions, word) {
			conditions = append(conditions, word)
		}
	}
	return conditions
}
