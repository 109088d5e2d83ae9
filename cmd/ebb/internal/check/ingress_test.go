package check

import "fmt"

func object(apiVersion, kind, rest string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, %s}\n---\n", apiVersion, kind, rest)
}

func ingress(annotations string) string {
	return object("networking.k8s.io/v1", "Ingress", "metadata: {annotations: {"+annotations+"}}, spec: {ingressClassName: nginx}")
}

func contour(retry, annotations string) string {
	return object("projectcontour.io/v1", "HTTPProxy", "spec: {routes: [{services: [{name: a}], retryPolicy: {"+retry+"}}]}") +
		object("v1", "Service", "metadata: {name: a, annotations: {"+annotations+"}}")
}

func envoyGateway(spec string) string {
	return object("gateway.envoyproxy.io/v1alpha1", "BackendTrafficPolicy", "spec: {targetRefs: [{kind: HTTPRoute, name: api}], "+spec+"}")
}

const (
	nextUpstream   = ingressNginxPrefix + "proxy-next-upstream"
	fiveWithNoWait = "5: curve=none attempts=5 budget=off"
	linkerdWaits   = "base=50ms cap=250ms jitter=equal "
)

var ingressCases = []readerCase{
	{name: "ingress-nginx defaults", text: ingress(""), policies: []string{"3: curve=none attempts=3 budget=off"}, findings: []string{"1 no-limit"}},
	{
		name: "ingress-nginx repeats POSTs", text: ingress(nextUpstream + ": error non_idempotent, " + nextUpstream + "-tries: '5'"),
		policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit", "1 non-idempotent"},
	},
	{name: "ingress-nginx off", text: ingress(nextUpstream + ": 'off'"), policies: []string{once}},
	{name: "ingress-nginx zero is unlimited", text: ingress(nextUpstream + "-tries: '0'"), policies: []string{"-: curve=none attempts=unlimited budget=off"}, findings: []string{"1 no-limit"}},
	{name: "ingress-nginx bare number", text: ingress(nextUpstream + "-tries: 5"), policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit", "1 rejected"}},
	{
		name: "ingress-nginx ConfigMap", text: ingress("") + object("v1", "ConfigMap", "data: {proxy-next-upstream-tries: '5', retry-non-idempotent: 'true'}"),
		policies: []string{fiveWithNoWait, fiveWithNoWait}, findings: []string{"1 no-limit", "1 non-idempotent", "3 no-limit", "3 non-idempotent"},
	},
	{
		name: "ingress-nginx snippet", text: ingress(nextUpstream + ": 'off', " + ingressNginxPrefix + "configuration-snippet: 'proxy_next_upstream_tries 9;'"),
		policies: []string{once}, findings: []string{"1 unread"},
	},

	{name: "contour defaults", text: contour("", ""), policies: envoyDefault, findings: []string{"1 non-idempotent"}},
	{name: "contour zero is one", text: contour("count: 0, retryOn: [unavailable]", ""), policies: envoyDefault, findings: []string{"1 clamped"}},
	{name: "contour off", text: contour("count: -1", ""), policies: []string{envoyOnce}},
	{name: "contour codes without their condition", text: contour("retryOn: [unavailable], retriableStatusCodes: [503]", ""), policies: envoyDefault, findings: []string{"1 ignored"}},
	{name: "contour limit lifted", text: contour("retryOn: [unavailable]", contourLimit+": '5000'"), policies: []string{envoyUsual}, findings: []string{"1 no-limit"}},

	{name: "envoy gateway defaults", text: envoyGateway("retry: {}"), policies: []string{"3: base=25ms cap=250ms attempts=3 within=15s budget=off"}, findings: []string{"1 no-limit", "1 non-idempotent"}, mentions: "1024"},
	{
		name: "envoy gateway every setting", policies: []string{"5: base=100ms cap=2s attempts=5 within=9s timeout=1s budget=off inflight=4"}, findings: []string{"1 ignored"},
		text: envoyGateway("circuitBreaker: {maxParallelRetries: 4}, timeout: {http: {requestTimeout: 9s}}, retry: {numRetries: 4, " +
			"retryOn: {triggers: [connect-failure], httpStatusCodes: [500]}, perRetry: {timeout: 1s, backOff: {baseInterval: 100ms, maxInterval: 2s}}}"),
	},
	{name: "envoy gateway limits a route", text: envoyGateway("circuitBreaker: {maxParallelRetries: 4}") + gatewayFile("{retry: {}, matches: [{method: GET}]}"), policies: []string{gatewayOnce + " inflight=4"}},

	{
		name: "linkerd annotations", text: object("v1", "Service", "metadata: {annotations: {retry.linkerd.io/grpc: unavailable, retry.linkerd.io/limit: '4', retry.linkerd.io/timeout: 300ms}}"),
		policies: []string{"5: " + linkerdWaits + "attempts=5 timeout=300ms budget=off"}, findings: []string{"1 no-limit"},
	},
	{
		name: "linkerd space in a list", text: object("v1", "Service", "metadata: {annotations: {retry.linkerd.io/http: '5xx, 429', retry.linkerd.io/limt: '4'}}"),
		policies: []string{"2: " + linkerdWaits + "attempts=2 budget=off"}, findings: []string{"1 no-limit", "1 non-idempotent", "1 rejected", "1 unread"},
	},
	{
		name: "linkerd profile", text: object("linkerd.io/v1alpha2", "ServiceProfile", "spec: {routes: [{condition: {method: GET}, isRetryable: true}, {}]}"),
		policies: []string{"-: curve=none attempts=unlimited within=10s budget=20% budget.reserve=100 budget.kind=plain"},
	},
	{
		name:     "linkerd budget that changes nothing",
		text:     object("linkerd.io/v1alpha2", "ServiceProfile", "spec: {retryBudget: {retryRatio: 10, minRetriesPerSecond: 1, ttl: 5s}, routes: [{isRetryable: true, timeout: 1s}]}"),
		policies: []string{"-: curve=none attempts=unlimited within=1s budget=1000% budget.reserve=5 budget.kind=plain"}, findings: []string{"1 no-limit", "1 non-idempotent"},
	},

	{name: "traefik file", text: "http: {middlewares: {retry-it: {retry: {attempts: 5}}}}", policies: []string{fiveWithNoWait}, findings: []string{"1 no-limit"}},
	{name: "traefik TOML", text: "[http.middlewares]\n  [http.middlewares.a.retry]\n  attempts = 5 # five\n  status = [\n\"500-599\", \"429\"]\n", policies: []string{fiveWithNoWait}, findings: []string{"3 no-limit"}},
	{name: "traefik labels", text: "services:\n  a:\n    labels:\n    - traefik.http.middlewares.a.retry.attempts=5", policies: []string{fiveWithNoWait}, findings: []string{"4 no-limit"}},
	{name: "traefik labels as a mapping", text: "services:\n  a:\n    labels:\n      traefik.http.middlewares.a.retry.attempts: '5'", policies: []string{fiveWithNoWait}, findings: []string{"4 no-limit"}},
	{
		name: "traefik object", text: object("traefik.io/v1alpha1", "Middleware", "spec: {retry: {attempts: 3, initialInterval: 100ms, status: ['502'], retryNonIdempotentMethod: true}}"),
		policies: []string{"3: base=150ms factor=1.414 cap=off jitter=66.7% attempts=3 budget=off"}, findings: []string{"1 no-limit", "1 non-idempotent"},
	},
	{name: "traefik no attempts", text: "http: {middlewares: {a: {retry: {}}}}", policies: []string{"-: attempts=1 budget=off"}, findings: []string{"1 rejected"}},
}
