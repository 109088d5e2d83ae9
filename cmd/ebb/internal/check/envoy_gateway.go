package check

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

const envoyGatewayLimitFix = "In the BackendTrafficPolicy, set `circuitBreaker.maxParallelRetries` or `circuitBreaker.retryBudget`."

var envoyGatewayTool = &tool{
	format: "envoy-gateway", name: "Kubernetes", unknownKeys: ruleRejected, wantsBareNumbers: "Kubernetes", spells: sameSpelling,
	duration: gatewayTool.duration, durationForm: gatewayTool.durationForm,
}

// envoyGatewayPolicies has the limit of each BackendTrafficPolicy, by the namespace/name of the HTTPRoute that it targets.
type envoyGatewayPolicies map[string][]*backend

func envoyGatewayLimits(route value) []*backend {
	return nearest(route.file, index[envoyGatewayPolicies](route.checker)[route.namespace()+"/"+route.name()])
}

func readEnvoyGateway(policy value) bool {
	if !policy.isA("gateway.envoyproxy.io", "BackendTrafficPolicy") {
		return false
	}
	policy = policy.of(envoyGatewayTool)
	spec := policy.get("spec")
	spec.misplaced("Did you mean `retry`?", "retries", "retryPolicy")
	retry, b := spec.get("retry"), envoyGatewayBackend(policy)
	for _, target := range append(spec.get("targetRefs").items(), spec.get("targetRef")) {
		name := target.get("name").text()
		if retry.set() && target.set() {
			policy.setsRetriesFor(name)
		}
		if target.get("kind").text() == "HTTPRoute" && !target.get("sectionName").set() {
			limits, key := index[envoyGatewayPolicies](policy.checker), policy.namespace()+"/"+name
			limits[key] = append(limits[key], b)
		}
	}
	if !retry.set() {
		return true
	}
	if spec.get("targetSelectors").set() {
		policy.setsRetriesFor("*")
	}
	d := envoyGatewayRetry(retry)
	d.name, d.total = objectName(policy), byDefault(15*time.Second)
	d.total.state(spec.get("timeout").get("http").get("requestTimeout").duration(0))
	d.useTryTimeout(retry.get("perRetry").get("timeout"), 0)
	d.useBackends([]*backend{b}, envoyGatewayLimitFix)
	d.checkIdempotence(nil, "Target only routes that match idempotent methods, or keep `retryOn.triggers` to connect-failure, refused-stream and reset-before-request.")
	d.publish()
	return true
}

func envoyGatewayRetry(retry value) *draft {
	on, perRetry := retry.get("retryOn"), retry.get("perRetry")
	backoff := perRetry.get("backOff")
	retry.allow("numRetries", "numAttemptsPerPriority", "retryOn", "perRetry")
	on.allow("triggers", "httpStatusCodes")
	perRetry.allow("timeout", "backOff")
	backoff.allow("baseInterval", "maxInterval")
	d := &draft{at: retry, attempts: byDefault(3), fitFix: "Raise `timeout.http.requestTimeout`, or lower `numRetries` or `perRetry.timeout`."}
	retries, ok := retry.get("numRetries").count(0)
	d.attempts.state(retries+1, ok)
	d.retryOn = byDefault(slices.Concat(istioDefaultConditions, []string{"503"}))
	if on.set() {
		triggers := conditionList(on.get("triggers"))
		if len(triggers) == 0 {
			triggers = slices.Concat(istioDefaultConditions, []string{"retriable-status-codes"})
		}
		d.retryOn.state(withStatusCodes(triggers, on.get("httpStatusCodes").list(), "triggers"), true)
	}
	base := byDefault(envoyBase)
	base.state(backoff.get("baseInterval").duration(1))
	d.useEnvoyCurve(base, Default)
	d.cap.state(backoff.get("maxInterval").duration(1))
	if d.cap.value < base.value || d.cap.origin == Stated && !backoff.get("baseInterval").set() {
		backoff.report(ruleRejected, Error, "`maxInterval` needs a `baseInterval` that is no longer, so Envoy rejects the route.", "Set both.")
	}
	return d
}

func envoyGatewayBackend(policy value) *backend {
	breaker := policy.get("spec").get("circuitBreaker")
	b := &backend{
		at: policy, name: "BackendTrafficPolicy " + objectName(policy), doubt: "Envoy Gateway's own limit is 1024 retries at once.",
		lines: func(n int) string {
			return fmt.Sprintf("# Set this in the spec at %s, with no retryBudget:\ncircuitBreaker:\n  maxParallelRetries: %d\n", policy.get("spec").place(), n)
		},
	}
	b.noteOthers(breaker, "maxConnections", "maxPendingRequests", "maxParallelRequests")
	switch budget, most := breaker.get("retryBudget"), breaker.get("maxParallelRetries"); {
	case budget.set():
		budget.allow("percent", "minRetryConcurrency")
		b.useRetryBudget(budget, value{}, value{})
		numerator, _ := budget.get("percent").get("numerator").count(0)
		denominator, _ := budget.get("percent").get("denominator").count(1)
		b.percent = 100 * float64(numerator) / float64(cmp.Or(denominator, 100))
	case most.set():
		b.useMaxRetries(most)
	}
	if b.inflight.origin != "" {
		b.list(b.summary())
	}
	return b
}
