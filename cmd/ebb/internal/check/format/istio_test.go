package format_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/scan"
)

const istioGroup = "networking.istio.io"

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

// BenchmarkIstioLookup has ten thousand routes, each of which a caller in any of 500 namespaces may meet with a rule of its own.
func BenchmarkIstioLookup(b *testing.B) {
	var text strings.Builder
	for i := range 10_000 {
		if i < 500 {
			text.WriteString(object(istioGroup+"/v1", "DestinationRule", fmt.Sprintf("metadata: {namespace: n%d}, spec: {host: '*.local', %s}", i, fiveAtOnce)))
		}
		text.WriteString(object(istioGroup+"/v1", "VirtualService", fmt.Sprintf("metadata: {namespace: n%d}, spec: {http: [{route: [{destination: {host: s%d}}]}]}", i%500, i)))
	}
	for b.Loop() {
		if r, err := scan.Paths([]string{"-"}, strings.NewReader(text.String())); err != nil || len(r.Policies) != 10_000 || len(r.Findings) > 0 {
			b.Fatal(err)
		}
	}
}

func TestWhichLimitIstioApplies(t *testing.T) {
	const (
		host     = "api.shop.svc.cluster.local"
		two      = "trafficPolicy: {connectionPool: {http: {maxRetries: 2}}}"
		nine     = "trafficPolicy: {connectionPool: {http: {maxRetries: 9}}}"
		balanced = "trafficPolicy: {loadBalancer: {simple: RANDOM}}"
		portOnly = "trafficPolicy: {portLevelSettings: [{port: {number: 80}, connectionPool: {http: {maxRetries: 2}}}]}"
		barePort = "portLevelSettings: [{port: {number: 80}, loadBalancer: {simple: RANDOM}}]"
		to       = "host: " + host
		toSubset = to + ", subset: v1, port: {number: 80}"
	)
	rule := func(metadata, host, rest string) string {
		return object(istioGroup+"/v1", "DestinationRule", fmt.Sprintf("metadata: {%s}, spec: {host: %q, %s}", metadata, host, rest))
	}
	inShop := func(rest string) string { return rule("name: a, namespace: shop", host, rest) }
	mesh := func(config string) string { return "meshConfig: {" + config + "}\n---\n" }
	for _, tt := range []struct {
		name, destination, exportTo, files string
		want                               int
	}{
		{"the service's namespace", to, "", inShop(two), 2},
		{"the root namespace", to, "", rule("namespace: istio-system", "*.local", two), 2},
		{"another namespace", to, "", rule("namespace: bank", "*.local", two), 0},
		{"a root of the mesh's choice", to, "", mesh("rootNamespace: bank") + rule("namespace: bank", "*.local", two), 2},
		{"the service's wildcard beats the root's exact host", to, "", rule("namespace: shop", "*.local", balanced) + rule("namespace: istio-system", host, two), 0},
		{"the exact host hides a wildcard", to, "", inShop(balanced) + rule("name: b, namespace: shop", "*.local", two), 0},
		{"a caller's own rule", to, "", inShop(two) + rule("namespace: bank", host, nine), 9},
		{"a caller that cannot use the route", to, "'.'", inShop(two) + rule("namespace: bank", host, nine), 2},
		{"a private rule", to, "", inShop(two + ", exportTo: ['.']"), 0},
		{"a private rule and route", to, "'.'", inShop(two + ", exportTo: ['.']"), 2},
		{"private by the mesh's default", to, "", mesh("defaultDestinationRuleExportTo: ['.']") + inShop(two), 0},
		{"some workloads", to, "'.'", inShop(two + ", workloadSelector: {matchLabels: {a: b}}"), 0},
		{"some workloads lose it", to, "", inShop(two) + rule("name: b, namespace: shop", host, balanced+", workloadSelector: {matchLabels: {a: b}}"), 0},
		{"merged", toSubset, "", inShop("subsets: [{name: v1}]") + rule("name: b, namespace: shop", host, two), 2},
		{"two policies of unknown age", to, "", inShop(two) + rule("name: b, namespace: shop", host, balanced), 0},
		{
			"the older policy", to, "", rule("name: a, namespace: shop, creationTimestamp: 2025-02-01T00:00:00Z", host, balanced) +
				rule("name: b, namespace: shop, creationTimestamp: 2025-01-01T00:00:00Z", host, two), 2,
		},
		{"a port drops the budget", toSubset, "", inShop("trafficPolicy: {retryBudget: {}, " + barePort + "}"), 0},
		{"a subset's port clears the pool", toSubset, "", inShop(two + ", subsets: [{name: v1, trafficPolicy: {" + barePort + "}}]"), 0},
		{"a subset's port keeps the budget", toSubset, "", inShop("trafficPolicy: {retryBudget: {}}, subsets: [{name: v1, trafficPolicy: {" + barePort + "}}]"), 3},
		{"an unknown port", to, "", inShop(portOnly), 0},
		{"the Service's only port", to, "", inShop(portOnly) + object("v1", "Service", "metadata: {name: api, namespace: shop}, spec: {ports: [{port: 80}]}"), 2},
		{"a rule with no namespace", to, "", rule("name: a", "api", two), 0},
		{"the mesh's pool", to, "", mesh("defaultTrafficPolicy: {connectionPool: {http: {maxRetries: 4}}}") + inShop(balanced), 4},
		{"an outside host", "host: example.com", "", rule("namespace: shop", "example.com", two), 0},
		{
			"an outside host with its entry", "host: example.com", "",
			rule("namespace: shop", "example.com", two) + object(istioGroup+"/v1", "ServiceEntry", "metadata: {namespace: shop}, spec: {hosts: [example.com]}"), 2,
		},
	} {
		text := tt.files + object(istioGroup+"/v1", "VirtualService",
			fmt.Sprintf("metadata: {namespace: shop}, spec: {exportTo: [%s], http: [{route: [{destination: {%s}}]}]}", tt.exportTo, tt.destination))
		r, err := scan.Paths([]string{"-"}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Policies[0].Policy.Inflight; got != tt.want || (len(r.Findings) == 0) != (tt.want > 0) {
			t.Errorf("%s: the limit is %d, want %d, with %+v", tt.name, got, tt.want, r.Findings)
		}
	}
}
