package format_test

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
