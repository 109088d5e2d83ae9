package audit

import (
	"cmp"
	"strings"
)

const clusterDomain = ".svc.cluster.local"

// splitHost returns the service and namespace of a host in the cluster. A short
// name is in the namespace of the object that uses it.
func splitHost(host, namespace string) (service, in string, local bool) {
	if name, found := strings.CutSuffix(host, clusterDomain); found {
		service, in, _ = strings.Cut(name, ".")
		return service, in, service != "*"
	}
	return host, namespace, !strings.ContainsAny(host, ".*")
}

// Rendered charts often leave out the namespace, so a missing one matches any.
// A rule is filed under its own namespace and under "*".
func ruleKeys(host, namespace string) []string {
	if service, in, local := splitHost(host, namespace); local {
		return []string{service + "/" + in, service + "/*"}
	}
	return []string{host}
}

// hostKeys lists the keys of the rules that could apply to a host, most specific first.
func hostKeys(host, namespace string) []string {
	keys := []string{host}
	if service, in, local := splitHost(host, namespace); local {
		keys = []string{service + "/" + in, service + "/"}
		if in == "" {
			keys[1] = service + "/*"
		}
		host = service + "." + cmp.Or(in, "default") + clusterDomain
	}
	for i, c := range host {
		if c == '.' {
			keys = append(keys, "*"+host[i:])
		}
	}
	return append(keys, "*")
}

func readDestinationRule(rule value) {
	rule = rule.of(istioTool)
	spec := rule.get("spec")
	for _, key := range ruleKeys(spec.get("host").text(), rule.get("metadata").get("namespace").text()) {
		rule.destinationRules[key] = append(rule.destinationRules[key], rule)
	}
	for _, holder := range append([]value{spec}, spec.get("subsets").items()...) {
		list := func(b *backend) {
			if b.inflight.origin != "" {
				b.name = strings.TrimSpace(b.name + " " + holder.get("name").text())
				b.list(b.summary())
			}
		}
		holder.misplaced(istioLimitFix, "retryBudget", "connectionPool", "maxRetries")
		policy := holder.get("trafficPolicy")
		list(istioBackend(rule, policy, policy.get("retryBudget")))
		for _, port := range policy.get("portLevelSettings").items() {
			port.misplaced(istioLimitFix, "retryBudget")
			list(istioBackend(rule, port, value{}))
		}
	}
}

const istioLimitFix = "In a DestinationRule for the host, set `trafficPolicy.retryBudget` or `trafficPolicy.connectionPool.http.maxRetries`."

// istioBackend reads a traffic policy, or one port's settings.
func istioBackend(rule, settings, budget value) *backend {
	b := &backend{at: rule, name: "DestinationRule " + objectName(rule)}
	pool := settings.get("connectionPool")
	maxRetries := pool.get("http").get("maxRetries")
	settings.misplaced(istioLimitFix, "maxRetries", "retries")
	pool.misplaced(istioLimitFix, "maxRetries", "retryBudget")
	pool.get("http").misplaced(istioLimitFix, "maxRetry", "retryBudget")
	b.noteOthers(settings, "outlierDetection")
	b.noteOthers(pool.get("tcp"), "maxConnections")
	b.noteOthers(pool.get("http"), "http1MaxPendingRequests", "http2MaxRequests")
	// To Istio, 0 is unset.
	if budget.set() {
		budget.allow("percent", "minRetryConcurrency", "budgetInterval")
		b.useRetryBudget(budget, budget.get("percent"), maxRetries)
		if b.inflight.value == 0 {
			b.inflight = byDefault(3)
		}
	} else if count, ok := maxRetries.count(0); ok && count == 0 {
		maxRetries.ignore("`maxRetries: 0` is the same as leaving it out: there is no limit.", "To turn retries off, set `retries.attempts: 0` in the VirtualService.")
	} else if ok {
		b.at = maxRetries
		b.inflight.state(count, true)
	}
	return b
}

func istioBackends(route value, namespace string) (backends []*backend) {
	for _, target := range route.get("route").items() {
		destination := target.get("destination")
		var rule value
		for _, key := range hostKeys(destination.get("host").text(), namespace) {
			rule = rule.or(nearest(route.file, route.destinationRules[key]))
		}
		// A subset's settings win over the rule's, and a port's over either.
		port := destination.get("port").get("number").text()
		policy := rule.get("spec").get("trafficPolicy")
		settings, budget := portSettings(policy, port), policy.get("retryBudget")
		for _, subset := range rule.get("spec").get("subsets").items() {
			if subset.get("name").text() != destination.get("subset").text() {
				continue
			}
			budget = subset.get("trafficPolicy").get("retryBudget").or(budget)
			if own := portSettings(subset.get("trafficPolicy"), port); own.get("connectionPool").set() {
				settings = own
			}
		}
		backends = append(backends, istioBackend(rule, settings, budget))
	}
	return backends
}

// portSettings picks a port's settings. A route names no port when the service has only one.
func portSettings(policy value, port string) value {
	ports := policy.get("portLevelSettings").items()
	for _, settings := range ports {
		if settings.get("port").get("number").text() == port || port == "" && len(ports) == 1 {
			return settings
		}
	}
	return policy
}
