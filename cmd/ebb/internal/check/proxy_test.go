package check

import "fmt"

// envoyFile has a route on line 5, to a cluster on line 7.
func envoyFile(action, thresholds string) string {
	return fmt.Sprintf(`virtual_hosts:
- name: shop
  routes:
  - match: {prefix: /}
    route: {cluster: api, %s}
clusters:
- {name: api, circuit_breakers: {thresholds: [{priority: HIGH, max_retries: 99}, {%s}]}}`, action, thresholds)
}

const (
	envoyUsual = "2: base=25ms cap=250ms attempts=2 within=15s budget=off"
	envoyOnce  = "1: attempts=1 timeout=15s budget=off"
	safeRetry  = "retry_policy: {retry_on: connect-failure}"
)

var envoyDefault = []string{envoyUsual + " inflight=3"}

var envoyCases = []readerCase{
	{name: "envoy defaults", text: envoyFile(safeRetry, ""), policies: envoyDefault},
	{name: "envoy no policy", text: envoyFile("", "")},
	{
		name: "envoy every setting", text: envoyFile("timeout: {seconds: 9}, retry_policy: {retry_on: refused-stream, num_retries: 3, per_try_timeout: 2s, retry_back_off: {base_interval: 0.1s}}", "max_retries: 5"),
		policies: []string{"4: base=100ms cap=1s attempts=4 within=9s timeout=2s budget=off inflight=5"}, mentions: "is not retried",
	},
	{name: "envoy no retry_on", text: envoyFile("retry_policy: {num_retries: 3}", ""), policies: []string{envoyOnce}, findings: []string{"5 ignored"}, mentions: "`retry_on`"},
	{name: "envoy unknown condition", text: envoyFile("retry_policy: {retry_on: 'unavailable, 503'}", ""), policies: envoyDefault, findings: []string{"5 ignored"}, mentions: "`retriable_status_codes`"},
	{name: "envoy codes without their condition", text: envoyFile("retryPolicy: {retryOn: unavailable, retriableStatusCodes: [503]}", ""), policies: envoyDefault, findings: []string{"5 ignored"}, mentions: "`retryOn` lacks"},
	{name: "envoy unknown key", text: envoyFile("retry_policy: {retry_on: unavailable, retry_backof: {}}", ""), policies: envoyDefault, findings: []string{"5 rejected"}, mentions: "`retry_back_off`"},
	{name: "envoy placeholder", text: envoyFile("retry_policy: {retry_on: '${RETRY_ON}'}", ""), policies: envoyDefault, findings: []string{"5 unread"}},
	{name: "envoy kebab case", text: envoyFile("retry-policy: {retry_on: unavailable}", ""), policies: envoyDefault, findings: []string{"5 rejected"}},
	{name: "envoy long try timeout", text: envoyFile("retry_policy: {retry_on: unavailable, per_try_timeout: 15s}", ""), policies: envoyDefault, findings: []string{"5 ignored"}},
	{name: "envoy any method", text: envoyFile("retry_policy: {retry_on: 5xx}", ""), policies: envoyDefault, findings: []string{"5 non-idempotent"}},
	{name: "envoy reads alone", text: envoyFile("retry_policy: {retry_on: 5xx, retriable_request_headers: [{name: ':method', string_match: {safe_regex: {regex: '^(GET|HEAD)$'}}}]}", ""), policies: envoyDefault},
	{
		name: "envoy tries do not fit", text: envoyFile("retry_policy: {retry_on: reset, num_retries: 3, per_try_timeout: 10s}", ""),
		policies: []string{"4: base=25ms cap=250ms attempts=4 within=15s timeout=10s budget=off inflight=3"}, findings: []string{"5 cannot-fit", "5 non-idempotent"}, mentions: "only 2 of the 4",
	},
	{
		name: "envoy cap below base", text: envoyFile("retry_policy: {retry_on: unavailable, retry_back_off: {base_interval: 2s, max_interval: 1s}}", ""),
		policies: []string{"2: base=1s cap=1s attempts=2 within=15s budget=off inflight=3"}, findings: []string{"5 rejected"},
	},
	{name: "envoy limit lifted", text: envoyFile(safeRetry, "max_retries: 4294967295"), policies: []string{envoyUsual}, findings: []string{"5 no-limit"}},
	{name: "envoy limit of zero", text: envoyFile(safeRetry, "max_retries: 0"), policies: []string{envoyOnce}, findings: []string{"5 ignored"}},
	{
		name: "envoy budget", text: envoyFile(safeRetry, "max_retries: 9, retry_budget: {budget_percent: {value: 25}}"),
		policies: []string{envoyDefault[0] + " inflight.share=25%"}, findings: []string{"7 ignored"}, mentions: "25% of active",
	},
	{
		name: "envoy hedging", text: envoyFile("retry_policy: {retry_on: connect-failure, per_try_timeout: 1s}, hedge_policy: {hedge_on_per_try_timeout: True}", ""),
		policies: []string{"2: base=25ms cap=250ms attempts=2 within=15s hedge=1s hedge.budget=100% budget=off inflight=3"}, findings: []string{"5 non-idempotent"}, mentions: "would flatter it",
	},
	{name: "envoy hedging needs a timeout", text: envoyFile(safeRetry+", hedge_policy: {hedge_on_per_try_timeout: true}", ""), policies: envoyDefault},
	{
		name: "envoy priority in lower case, and twice", text: envoyFile(safeRetry, "priority: high, max_retries: 1}, {max_retries: 5000"),
		policies: []string{envoyUsual}, findings: []string{"5 no-limit", "7 ignored"}, mentions: "only the first",
	},
	{
		name:     "envoy route replaces its host's policy",
		text:     "domains: ['*']\nretry_policy: &p {retry_on: unavailable, num_retries: 4}\nroutes:\n- route: {}\n- route: {" + safeRetry + "}\n- route: {retry_policy: {<<: *p, num_retries: 0}}\n- redirect: {}",
		policies: []string{"5: base=25ms cap=250ms attempts=5 within=15s budget=off", envoyUsual, envoyOnce},
		findings: []string{"4 no-limit", "5 no-limit"}, mentions: "cluster is not among the files",
	},
	{name: "envoy priority picks the threshold", text: envoyFile("priority: HIGH, "+safeRetry, "max_retries: 2"), policies: []string{envoyUsual + " inflight=99"}, findings: []string{"5 no-limit"}, mentions: "too high"},
	{name: "envoy budget of everything", text: envoyFile(safeRetry, "retry_budget: {budget_percent: {value: 100}}"), policies: []string{envoyUsual}, findings: []string{"5 no-limit"}},
	{name: "envoy limit from a placeholder", text: envoyFile(safeRetry, "max_retries: '${N}'"), policies: []string{envoyUsual}, findings: []string{"5 no-limit", "7 unread"}},
	{
		name: "envoy one value for a list", text: "routes: {route: {cluster: a, " + safeRetry + "}}\ndomains: a\n---\n{name: a, circuit_breakers: {thresholds: {max_retries: 7}}}",
		policies: []string{envoyUsual + " inflight=7"},
	},
	{
		name: "envoy inside another resource", policies: envoyDefault,
		text: "apiVersion: cilium.io/v2\nkind: CiliumEnvoyConfig\nspec:\n  resources:\n  - {'@type': type.googleapis.com/envoy.config.cluster.v3.Cluster, name: a}\n" +
			"  - {'@type': type.googleapis.com/envoy.config.route.v3.RouteConfiguration, virtual_hosts: [{routes: [{route: {cluster: a, " + safeRetry + "}}]}]}",
	},
}

// istioFile has a route on line 4, and a DestinationRule's spec on line 8.
func istioFile(route, rule string) string {
	return fmt.Sprintf(`apiVersion: networking.istio.io/v1
kind: VirtualService
metadata: {name: api, namespace: shop}
spec: {http: [{route: [{destination: {host: api, subset: v1, port: {number: 80}}}], %s}]}
---
kind: DestinationRule
metadata: {name: api, namespace: shop}
spec: {%s}`, route, rule)
}

const (
	fiveAtOnce = "trafficPolicy: {connectionPool: {http: {maxRetries: 5}}}"
	istioRule  = "host: api, " + fiveAtOnce
)

var istioLimited = []string{meshDefault + " inflight=5"}

var istioCases = []readerCase{
	{name: "istio mesh default", text: istioFile("", "host: other, "+fiveAtOnce), policies: []string{meshDefault}, findings: []string{"4 no-limit"}, mentions: "mesh default"},
	{name: "istio full host", text: istioFile("", "host: api.shop.svc.cluster.local, "+fiveAtOnce), policies: istioLimited},
	{name: "istio other namespace", text: istioFile("", "host: api.bank.svc.cluster.local, "+fiveAtOnce), policies: []string{meshDefault}, findings: []string{"4 no-limit"}},
	{name: "istio wildcard", text: istioFile("", "host: '*.shop.svc.cluster.local', "+fiveAtOnce), policies: istioLimited},
	{name: "istio subset", text: istioFile("", "host: api, trafficPolicy: {connectionPool: {http: {maxRetries: 9}}}, subsets: [{name: v1, "+fiveAtOnce+"}]"), policies: istioLimited},
	{name: "istio port", text: istioFile("", "host: api, trafficPolicy: {portLevelSettings: [{port: {number: 80}, connectionPool: {http: {maxRetries: 5}}}]}"), policies: istioLimited},
	{name: "istio budget", text: istioFile("", "host: api, trafficPolicy: {retryBudget: {minRetryConcurrency: 5}, outlierDetection: {}}"), policies: []string{istioLimited[0] + " inflight.share=20%"}, mentions: "outlierDetection"},
	{name: "istio zero is unset", text: istioFile("", "host: api, trafficPolicy: {connectionPool: {http: {maxRetries: 0}}}"), policies: []string{meshDefault}, findings: []string{"4 no-limit", "8 ignored"}},
	{
		name: "istio attempts are retries", text: istioFile("timeout: 10s, retries: {attempts: 3, perTryTimeout: 2s, backoff: 100ms, retryOn: 'reset,503'}, match: [{method: {exact: GET}}]", istioRule),
		policies: []string{"4: base=100ms cap=1s attempts=4 within=10s timeout=2s budget=off inflight=5"},
	},
	{name: "istio any method", text: istioFile("retries: {attempts: 2, retryOn: '503'}", istioRule), policies: istioLimited, findings: []string{"4 non-idempotent"}},
	{name: "istio empty block", text: istioFile("retries: {}", istioRule), policies: []string{once}},
	{name: "istio settings without attempts", text: istioFile("retries: {perTryTimeout: 1s}", istioRule), policies: []string{once}, findings: []string{"4 rejected"}},
	{name: "istio space in retryOn", text: istioFile("retries: {attempts: 2, retryOn: 'unavailable, cancelled'}", istioRule), policies: istioLimited, findings: []string{"4 rejected"}},
	{name: "istio wrong key", text: istioFile("retry: {attempts: 0}", istioRule), policies: istioLimited, findings: []string{"4 rejected"}, mentions: "`retries`"},
	{name: "istio one attempt keeps the route's timeout", text: istioFile("timeout: 2s, retries: {attempts: 0}", istioRule), policies: []string{"1: attempts=1 timeout=2s budget=off"}},
	{
		name: "istio placeholders", text: istioFile("timeout: '${TIMEOUT}', retries: {attempts: 2, perTryTimeout: '{{ .Values.try }}', retryOn: '{{ .Values.on }}'}", istioRule),
		policies: istioLimited, findings: []string{"4 unread", "4 unread", "4 unread"}, mentions: "helm template",
	},
	{name: "istio placeholder for a number", text: istioFile("retries: {attempts: '{{ .Values.n }}'}", istioRule), policies: []string{"-: attempts=1 budget=off"}, findings: []string{"4 unread"}},
	{
		name: "istio limit in the wrong place", text: istioFile("", "host: api, retryBudget: {}, trafficPolicy: {connectionPool: {maxRetries: 5}}"),
		policies: []string{meshDefault}, findings: []string{"4 no-limit", "8 rejected", "8 rejected"},
	},
	{
		name: "istio has no budget for a port", text: istioFile("", "host: api, trafficPolicy: {portLevelSettings: [{port: {number: 80}, retryBudget: {}}]}"),
		policies: []string{meshDefault}, findings: []string{"4 no-limit", "8 rejected"},
	},
	{name: "istio zero timeout", text: istioFile("timeout: 0s", istioRule), policies: istioLimited, findings: []string{"4 rejected"}},
	{name: "istio number for a string", text: istioFile("retries: {attempts: 2, retryOn: 409}", istioRule), policies: istioLimited, findings: []string{"4 rejected"}, mentions: "quotes"},
	{name: "istio octal", text: istioFile("retries: {attempts: 010}", istioRule), policies: []string{"9: base=25ms cap=250ms attempts=9 budget=off inflight=5"}},
	{name: "istio later merge wins", text: istioFile("retries: {attempts: 0, <<: {attempts: 2}}", istioRule), policies: istioLimited},
	{
		name: "istio limit that changes nothing", text: istioFile("", "host: api, trafficPolicy: {connectionPool: {http: {maxRetries: 999}}}"),
		policies: []string{meshDefault + " inflight=999"}, findings: []string{"4 no-limit"}, mentions: "too high",
	},
	{
		name: "istio delegate inherits", policies: []string{"8: base=25ms cap=250ms attempts=8 budget=off inflight=5"},
		text: istioFile("", istioRule) + "\n---\n{kind: VirtualService, metadata: {}, spec: {http: [{delegate: {name: api, namespace: shop}, retries: {attempts: 7}}]}}",
	},
	{name: "istio delegate is missing", text: "{kind: VirtualService, metadata: {}, spec: {http: [{delegate: {name: api}, retries: {attempts: 7}}]}}", findings: []string{"1 unread"}},
	{
		name: "istio mesh's default", text: istioFile("", istioRule) + "\n---\nkind: ConfigMap\napiVersion: v1\ndata:\n  mesh: |\n    defaultHttpRetryPolicy: {attempts: 10}",
		policies: []string{"11: base=25ms cap=250ms attempts=11 budget=off inflight=5", "11: base=25ms cap=250ms attempts=11 budget=off"}, findings: []string{"14 no-limit"},
	},
	{name: "istio redirect", text: istioFile("redirect: {uri: /}", istioRule)},
}

// gatewayFile has its rules on line 4.
func gatewayFile(rules string) string {
	return "apiVersion: gateway.networking.k8s.io/v1\nkind: HTTPRoute\nmetadata: {name: api}\nspec: {rules: [" + rules + "]}"
}

const gatewayOnce = "2: base=25ms cap=250ms attempts=2 budget=off"

var gatewayCases = []readerCase{
	{name: "gateway no retry", text: gatewayFile("{}, {}")},
	{name: "gateway empty, absent and off", text: gatewayFile("{retry: {}}, {}, {retry: {attempts: 0}}"), policies: []string{gatewayOnce, "-: attempts=1 budget=off", once}, findings: []string{"4 no-limit", "4 non-idempotent"}},
	{
		name: "gateway every setting", text: gatewayFile("{retry: {attempts: 2, backoff: 10ms, codes: [502]}, timeouts: {request: 2s, backendRequest: 1s}}"),
		policies: []string{"3: base=10ms cap=100ms attempts=3 within=2s timeout=1s budget=off"}, findings: []string{"4 no-limit", "4 non-idempotent", "4 cannot-fit"},
	},
	{
		name: "gateway bad values", text: gatewayFile("{retry: {codes: [302]}, timeouts: {request: 1.5s, backendRequest: 2s}, matches: [{method: GET}]}"),
		policies: []string{"2: base=25ms cap=250ms attempts=2 within=1.5s timeout=2s budget=off"}, findings: []string{"4 no-limit", "4 rejected", "4 rejected", "4 rejected", "4 cannot-fit"},
	},
	{
		name: "gateway budget", text: gatewayFile("{retry: {}, matches: [{method: GET}], backendRefs: [{name: db}]}") + "\n---\n{kind: XBackendTrafficPolicy, metadata: {}, spec: {targetRefs: [{name: db}], retryConstraint: {}}}",
		policies: []string{gatewayOnce + " inflight=10 inflight.share=20%"}, mentions: "modelled as Envoy's",
	},
	{
		name: "gateway budget that changes nothing", policies: []string{gatewayOnce}, findings: []string{"4 no-limit"},
		text: gatewayFile("{retry: {}, matches: [{method: GET}], backendRefs: [{name: db}]}") + "\n---\n{kind: XBackendTrafficPolicy, metadata: {}, spec: {targetRefs: [{name: db}], retryConstraint: {minRetryRate: {count: 10, interval: 1ms}}}}",
	},
}
