package export

import (
	"fmt"
	"math"
	"strings"
	"time"
)

const (
	mostProxyAttempts = math.MaxInt32
	// mostInflight is where a limit stops being one: a proxy hardly reaches it.
	mostInflight = 999
	// mostPercent stays under the half of all requests that are retries when two attempts both fail.
	mostPercent = 40
	// envoyMinimum is the retries at once that Envoy's budget always allows.
	envoyMinimum = 3

	safeConditions = "connect-failure,refused-stream,reset-before-request"
	allConditions  = "5xx,unavailable"
)

// keepEnvoyRoute keeps what a route can hold in Envoy, and so in the tools that configure it.
func (t *translation) keepEnvoyRoute(tool string) {
	t.keepAttempts(mostProxyAttempts, tool+" needs a number")
	t.kept.Timeout = wholeMilliseconds(t.want.Timeout)
	t.because(tool+" takes a fixed time, in whole milliseconds and below the total", "timeout")
	t.because(tool+" takes whole milliseconds, from 1", "base", "within")
	t.because("Envoy's waits always double, with full jitter", "curve", "factor", "jitter")
	t.because("in "+tool+" the cap is ten times the base", "cap")
	if !t.retries() {
		return
	}
	t.kept.Base = max(time.Millisecond, wholeMilliseconds(t.firstWait()))
	t.kept.Cap = 10 * t.kept.Base
	if t.kept.Within = wholeMilliseconds(t.want.Within); t.kept.Within > 0 {
		t.notes = append(t.notes, "The route's timeout stands for within, but also cuts short the attempt under way.")
		if t.kept.Timeout >= t.kept.Within {
			t.kept.Timeout = 0
		}
	}
}

// routeTimeout is that of the whole call, which with one attempt is the attempt's.
func (t *translation) routeTimeout() time.Duration {
	if t.retries() {
		return t.kept.Within
	}
	return t.kept.Timeout
}

// budgetPercent is the share of all requests that the policy's budget lets be retries, while all succeed in the end.
func (t *translation) budgetPercent() float64 {
	return min(max(1, math.Round(100*t.want.Budget/(1+t.want.Budget))), mostPercent)
}

// keepEnvoyLimit keeps a fixed limit or, for a budget, the nearest of Envoy's. It returns that one's percentage, or 0.
func (t *translation) keepEnvoyLimit(tool string) (percent float64) {
	t.because(tool+" limits retries at once, and has no budget that successes earn", "budget")
	switch {
	case !t.retries():
	case t.want.Inflight > 0:
		t.kept.Inflight = min(t.want.Inflight, mostInflight)
		t.because("a higher limit would be none", "inflight")
		t.because("it is rounded, and a higher share could be no limit", "inflight.share")
		percent = min(math.Round(1e4*t.want.InflightShare)/100, mostPercent)
	case t.hasBudget():
		t.kept.Inflight, percent = envoyMinimum, t.budgetPercent()
		t.because(fmt.Sprintf("in the budget's place, retries may be %v%% of active requests, or %d if that is more", percent, envoyMinimum), "inflight")
	}
	t.kept.InflightShare = percent / 100
	return percent
}

func milliseconds(d time.Duration) string {
	if d%time.Second == 0 {
		return fmt.Sprintf("%ds", d/time.Second)
	}
	if d > time.Minute { // the Gateway API allows five digits for each unit
		return fmt.Sprintf("%ds%dms", d/time.Second, d%time.Second/time.Millisecond)
	}
	return fmt.Sprintf("%dms", d/time.Millisecond)
}

// seconds writes protobuf's JSON form of a time.
func seconds(d time.Duration) string {
	return strings.TrimSuffix(strings.TrimRight(fmt.Sprintf("%d.%09d", d/time.Second, d%time.Second), "0"), ".") + "s"
}

// lineIf formats a line, or nothing.
func lineIf(wanted bool, format string, args ...any) string {
	if !wanted {
		return ""
	}
	return fmt.Sprintf(format+"\n", args...)
}

func writeIstio(t *translation) string {
	t.keepEnvoyRoute("Istio")
	percent := t.keepEnvoyLimit("Istio")
	t.notes = append(t.notes, "Replace my-service with your own, and apply this in its namespace.")
	route := func(conditions string) string {
		return "      route:\n        - destination: {host: my-service}\n" +
			lineIf(t.routeTimeout() > 0, "      timeout: %s", milliseconds(t.routeTimeout())) +
			fmt.Sprintf("      retries:\n        attempts: %d # retries, after the first call\n", t.kept.Attempts-1) +
			lineIf(t.retries() && t.kept.Timeout > 0, "        perTryTimeout: %s", milliseconds(t.kept.Timeout)) +
			lineIf(t.retries(), "        backoff: %s\n        retryOn: %s", milliseconds(t.kept.Base), conditions)
	}
	text := "apiVersion: networking.istio.io/v1\nkind: VirtualService\nmetadata:\n  name: my-service\nspec:\n  hosts: [my-service]\n  http:\n"
	if !t.retries() {
		return text + "    - name: all\n" + route("")
	}
	text += "    - name: idempotent\n      match:\n        - method: {regex: GET|HEAD|OPTIONS|PUT|DELETE}\n" + route(allConditions) +
		"    - name: writes # retried only if the server has not seen them\n" + route(safeConditions)
	if t.kept.Inflight == 0 {
		return text
	}
	return text + "---\napiVersion: networking.istio.io/v1\nkind: DestinationRule\nmetadata:\n  name: my-service\nspec:\n  host: my-service\n  trafficPolicy:\n" +
		lineIf(percent > 0, "    retryBudget: {percent: %v, minRetryConcurrency: %d}", percent, t.kept.Inflight) +
		lineIf(percent == 0, "    connectionPool:\n      http: {maxRetries: %d}", t.kept.Inflight)
}

const envoyBootstrap = `static_resources:
  listeners:
    - name: my-service
      address:
        socket_address: {address: 127.0.0.1, port_value: 10000}
      filter_chains:
        - filters:
            - name: envoy.filters.network.http_connection_manager
              typed_config:
                "@type": type.googleapis.com/envoy.extensions.filters.network.http_connection_manager.v3.HttpConnectionManager
                stat_prefix: my_service
                http_filters:
                  - name: envoy.filters.http.router
                    typed_config:
                      "@type": type.googleapis.com/envoy.extensions.filters.http.router.v3.Router
                route_config:
                  virtual_hosts:
                    - name: my-service
                      domains: ["*"]
                      routes:
                        - match: {prefix: /}
                          route:
                            cluster: my-service
                            timeout: %s
                            retry_policy:
%s  clusters:
    - name: my-service
      type: STRICT_DNS
      connect_timeout: 5s
      load_assignment:
        cluster_name: my-service
        endpoints:
          - lb_endpoints:
              - endpoint:
                  address:
                    socket_address: {address: my-service, port_value: 80}
%s`

func writeEnvoy(t *translation) string {
	const indent = "                              "
	t.keepEnvoyRoute("Envoy")
	percent := t.keepEnvoyLimit("Envoy")
	t.because("Envoy's hedge_policy would replace the timeout of an attempt, and does not stop when the service is overloaded", "hedge")
	t.notes = append(t.notes, "Replace my-service and the ports with your own.")
	policy := fmt.Sprintf("%snum_retries: %d\n", indent, t.kept.Attempts-1)
	if !t.retries() {
		return fmt.Sprintf(envoyBootstrap, seconds(t.routeTimeout()), policy, "")
	}
	if t.kept.Cap = max(t.kept.Base, wholeMilliseconds(t.want.Cap)); t.growth() == 1 {
		t.kept.Cap = t.kept.Base // so the waits do not grow
	}
	t.because("Envoy needs a cap, in whole milliseconds, and stops the waits growing only by that", "cap")
	policy += lineIf(t.kept.Timeout > 0, indent+"per_try_timeout: %s", seconds(t.kept.Timeout)) +
		fmt.Sprintf(indent+"retry_back_off: {base_interval: %s, max_interval: %s}\n", seconds(t.kept.Base), seconds(t.kept.Cap)) +
		indent + "retry_on: " + allConditions + "\n" + indent + "retriable_request_headers: # so that a write is not repeated\n" +
		indent + "  - name: \":method\"\n" + indent + "    string_match: {safe_regex: {regex: GET|HEAD|OPTIONS|PUT|DELETE}}\n"
	threshold := fmt.Sprintf("max_retries: %d", t.kept.Inflight)
	if percent > 0 {
		threshold = fmt.Sprintf("retry_budget: {budget_percent: {value: %v}, min_retry_concurrency: %d}", percent, t.kept.Inflight)
	} else if t.kept.Inflight == 0 {
		threshold = "max_retries: 4294967295 # no limit, as in the policy; Envoy's default is 3"
	}
	return fmt.Sprintf(envoyBootstrap, seconds(t.routeTimeout()), policy, "      circuit_breakers:\n        thresholds:\n          - "+threshold+"\n")
}

func writeGateway(t *translation) string {
	t.keepEnvoyRoute("the Gateway API")
	t.because("the gateway chooses the curve, the cap and the jitter; these are Envoy's", "curve", "factor", "jitter", "cap")
	t.notes = append(t.notes, "Replace my-gateway, my-service and its port with your own. The gateway must support retry, which not all do.")
	t.notes = append(t.notes, "attempts: 0 needs the CRDs of Gateway API v1.7.")
	rule := func(retry string) string {
		return "backendRefs:\n        - {name: my-service, port: 80}\n" +
			fmt.Sprintf("      timeouts:\n        request: %s\n", milliseconds(t.routeTimeout())) +
			lineIf(t.retries() && t.kept.Timeout > 0, "        backendRequest: %s", milliseconds(t.kept.Timeout)) + "      retry:\n" + retry
	}
	once := rule("        attempts: 0\n")
	text := "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata:\n  name: my-service\nspec:\n  parentRefs:\n    - name: my-gateway\n  rules:\n"
	if !t.retries() {
		return text + "    - " + once
	}
	text += "    - matches: [{method: GET}, {method: HEAD}, {method: OPTIONS}, {method: PUT}, {method: DELETE}]\n      " +
		rule(fmt.Sprintf("        attempts: %d # retries, after the first call\n        backoff: %s\n        codes: [500, 502, 503, 504]\n", t.kept.Attempts-1, milliseconds(t.kept.Base))) +
		"    # Writes are not retried, since a gateway may retry after a reset or a timeout.\n    - " + once
	percent := math.Round(t.keepEnvoyLimit("the Gateway API"))
	if t.kept.InflightShare = percent / 100; t.kept.Inflight == 0 {
		return text
	}
	t.notes = append(t.notes, "XBackendTrafficPolicy is experimental. It counts recent requests, where the policy counts those in flight.")
	// So many retries start in the time that one can last, within the intervals that the API allows.
	interval := min(max(time.Second, t.kept.Timeout), time.Hour)
	return text + "---\napiVersion: gateway.networking.x-k8s.io/v1alpha1\nkind: XBackendTrafficPolicy\nmetadata:\n  name: my-service\nspec:\n" +
		"  targetRefs:\n    - {group: \"\", kind: Service, name: my-service}\n" +
		fmt.Sprintf("  retryConstraint:\n    budget: {percent: %v, interval: 10s}\n    minRetryRate: {count: %d, interval: %s}\n", percent, t.kept.Inflight, milliseconds(interval))
}
