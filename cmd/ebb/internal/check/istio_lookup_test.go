package check

import (
	"fmt"
	"strings"
	"testing"
)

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
		if r, err := Check([]string{"-"}, strings.NewReader(text.String())); err != nil || len(r.Policies) != 10_000 || len(r.Findings) > 0 {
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
		r, err := Check([]string{"-"}, strings.NewReader(text))
		if err != nil {
			t.Fatal(err)
		}
		if got := r.Policies[0].Policy.Inflight; got != tt.want || (len(r.Findings) == 0) != (tt.want > 0) {
			t.Errorf("%s: the limit is %d, want %d, with %+v", tt.name, got, tt.want, r.Findings)
		}
	}
}
