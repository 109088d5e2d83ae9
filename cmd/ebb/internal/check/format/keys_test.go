package format_test

import (
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
)

// envoyFilter patches a route with a retry policy, on line 1.
func envoyFilter(retry string) string { return routePatch("MERGE", retry) }

func routePatch(operation, retry string) string {
	return object("networking.istio.io/v1alpha3", "EnvoyFilter",
		"spec: {configPatches: [{applyTo: HTTP_ROUTE, patch: {operation: "+operation+", value: {route: {retry_policy: {"+retry+"}}}}}]}")
}

// retryAndBreaker is a retry of one class on line 1, and on line 2 a breaker with these settings.
func retryAndBreaker(settings string) string {
	return "resilience4j.retry.instances.a: {waitDuration: 1s, enableRandomizedWait: true, retryExceptions: [a.Late]}\n" +
		"resilience4j.circuitbreaker.instances.a: {" + settings + "}"
}

const (
	slowerMesh = "3: base=80ms cap=800ms attempts=3 budget=off"
	slowRetry  = "3: curve=constant base=1.5s jitter=66.7% attempts=3 budget=off"
)

// These keys are accepted by their tools, and are easy to pass over. Each must be modelled, harmless or unread.
var keyCases = []readerCase{
	{
		name: "envoy budget's interval", text: envoyFile(safeRetry, "retry_budget: {budget_interval: {seconds: 10}}"),
		policies: []string{envoyUsual + " inflight=3 inflight.share=20% inflight.window=10s"}, findings: []string{"5 no-limit"},
		mentions: "20% of the requests begun in 10s",
	},
	{
		name: "istio budget's interval", text: istioFile("", "host: api, trafficPolicy: {retryBudget: {percent: 17, budgetInterval: 10s}}"),
		policies: []string{meshDefault + " inflight=3 inflight.share=17% inflight.window=10s"}, findings: []string{"4 no-limit"},
	},
	{
		name: "istio budget's interval of zero", text: istioFile("", "host: api, trafficPolicy: {retryBudget: {budgetInterval: 0s}}"),
		policies: []string{meshDefault + " inflight=3 inflight.share=20%"},
	},
	{
		name:     "istio budget's interval that is shorter than an attempt",
		text:     istioFile("retries: {attempts: 2, perTryTimeout: 5s}", "host: api, trafficPolicy: {retryBudget: {budgetInterval: 2s}}"),
		policies: []string{"3: base=25ms cap=250ms attempts=3 timeout=5s budget=off inflight=3 inflight.share=20% inflight.window=2s"},
		mentions: "too old to know the interval",
	},
	{
		name: "envoy idle timeout", text: envoyFile("retry_policy: {retry_on: connect-failure, per_try_timeout: 5s, per_try_idle_timeout: 2s}", ""),
		policies: []string{"2: base=25ms cap=250ms attempts=2 within=15s timeout=2s budget=off inflight=3"},
	},
	{name: "envoy idle timeout that never expires", text: envoyFile("retry_policy: {retry_on: connect-failure, per_try_idle_timeout: 20s}", ""), policies: envoyDefault},
	{
		name: "envoy extensions", text: envoyFile("retry_policy: {retry_on: connect-failure, retry_options_predicates: [{name: a}], refresh_cluster_on_retry: true}", ""),
		policies: envoyDefault, findings: []string{"5 unread", "5 unread"},
	},
	{
		name: "envoy harmless keys", policies: envoyDefault,
		text: envoyFile("retry_policy: {retry_on: connect-failure, retry_options_predicates: [], refresh_cluster_on_retry: false, retry_priority: {name: a}}", ""),
	},
	{
		name: "envoy cluster's own policy", findings: []string{"1 unread"},
		text: "{name: a, lb_policy: RANDOM, typed_extension_protocol_options: {a: {retry_policy: {num_retries: 9}}}}",
	},
	{name: "filter takes Go's times", text: envoyFilter("retry_back_off: {base_interval: 80ms}"), policies: []string{slowerMesh}, findings: []string{"1 no-limit"}},
	{
		name: "filter inserts a route with Envoy's defaults", text: routePatch("INSERT_FIRST", "retry_on: connect-failure"),
		policies: []string{envoyUsual}, findings: []string{"1 no-limit"}, mentions: "adds a route",
	},
	{
		name: "filter adds a route that retries on nothing", text: routePatch("ADD", "num_retries: 9"),
		policies: []string{"1: attempts=1 timeout=15s budget=off"}, findings: []string{"1 ignored"},
	},
	{name: "filter cannot replace a route", text: routePatch("REPLACE", "num_retries: 9"), findings: []string{"1 ignored"}},
	{name: "filter removes a route", text: routePatch("REMOVE", "num_retries: 9"), findings: []string{"1 ignored"}},
	{name: "filter with an unknown operation", text: routePatch("merge", "num_retries: 9"), findings: []string{"1 unread"}},
	{name: "filter with no operation", text: routePatch("", ""), policies: []string{meshDefault}, findings: []string{"1 no-limit", "1 rejected"}},
	{name: "filter drops unknown keys", text: envoyFilter("num_retrys: 9"), policies: []string{meshDefault}, findings: []string{"1 no-limit", "1 ignored"}},
	{
		name: "filter has no short forms", text: envoyFilter("per_try_timeout: {seconds: 1}, retriable_status_codes: 503"),
		policies: []string{meshDefault}, findings: []string{"1 no-limit", "1 rejected", "1 rejected"},
	},
	{
		name: "filter with a whole route table",
		text: object("networking.istio.io/v1alpha3", "EnvoyFilter", "spec: [{'@type': type.googleapis.com/envoy.a, virtual_hosts: "+
			"[{routes: [{route: {timeout: 1m, retry_policy: {retry_on: connect-failure}}}]}]}]"),
		policies: []string{"2: base=25ms cap=250ms attempts=2 within=1m budget=off"}, findings: []string{"1 no-limit"},
	},
	{
		name: "grpc timeout of an attempt",
		text: `{"methodConfig": [{"name": [{}], "retryPolicy": {"maxAttempts": 2, "initialBackoff": "1s", "maxBackoff": "1s", ` +
			`"backoffMultiplier": 1, "retryableStatusCodes": [14], "perAttemptRecvTimeout": "2s"}}]}`,
		policies: []string{"2: curve=constant base=1.2s jitter=33.3% attempts=2 timeout=2s budget=off"}, findings: []string{"1 no-limit"},
	},
	{
		name: "haproxy sets its retries by a rule", text: "backend a\n  server b 10.0.0.1:80\n  retries 0\n  http-request set-retries 9",
		policies: []string{once}, findings: []string{"4 unread"},
	},
	{name: "breaker that is off", text: retryAndBreaker("initialState: METRICS_ONLY"), policies: []string{slowRetry}, findings: []string{"1 no-limit"}},
	{name: "breaker that counts what is retried", text: retryAndBreaker("initialState: CLOSED, recordExceptions: [a.Late, a.Other], ignoreExceptions: a.Bad"), policies: []string{slowRetry}},
	{name: "breaker that counts something else", text: retryAndBreaker("recordExceptions: [a.Other]"), policies: []string{slowRetry}, findings: []string{"2 unread"}},
	{name: "breaker that ignores what is retried", text: retryAndBreaker("ignoreExceptions: a.Late"), policies: []string{slowRetry}, findings: []string{"2 unread"}},
	{
		name: "breaker with predicates", text: retryAndBreaker("recordFailurePredicate: a.P, ignoreExceptionPredicate: a.Q"),
		policies: []string{slowRetry}, findings: []string{"2 unread", "2 unread"},
	},
}

func TestMessagesKeepWhatTheUserTyped(t *testing.T) {
	for retry, want := range map[string]string{
		"numRetries: many":       "`numRetries` is not",
		"'a`someKey`': 1":        "no key \"a`someKey`\"",
		"retry_back_off: {}":     "`retry_back_off` has no `base_interval`",
		"'a`b': 1, retryON: 5xx": "Write `retry_on`",
	} {
		r, err := scan.Paths([]string{"-"}, strings.NewReader("{match: {}, route: {retry_policy: {"+retry+"}}}"))
		if err != nil {
			t.Fatal(err)
		}
		var all string
		for _, f := range r.Findings {
			all += f.Reason + " " + f.Fix + "\n"
		}
		if !strings.Contains(all, want) {
			t.Errorf("%s: %s is not in\n%s", retry, want, all)
		}
	}
}
