package gateway

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/units"
)

// budgets has the budget of each XBackendTrafficPolicy, by the Service that it targets.
type budgets map[kube.Ref][]*budget

// A budget allows retries up to a percentage of recent requests, or at a minimum rate.
type budget struct {
	at          reader.Value
	name        string
	percent     float64
	minCount    int // the retries that are allowed in each minInterval, whatever the traffic
	minInterval time.Duration
}

// Place returns where the budget is, for reader.Nearest.
func (b *budget) Place() audit.Place { return b.at.Place() }

// readBudget reads the retry budget in an XBackendTrafficPolicy, which is an experimental kind.
func readBudget(policy reader.Value) {
	constraint := policy.Get("spec").Get("retryConstraint")
	if !constraint.IsSet() {
		return
	}
	constraint.AllowKeys("budget", "minRetryRate")
	ref := kube.RefOf(policy)
	b := &budget{at: constraint, name: "XBackendTrafficPolicy " + ref.String(), percent: 20}
	if percent, ok := constraint.Get("budget").Get("percent").Percent(); ok {
		b.percent = percent
	}
	count, _ := constraint.Get("minRetryRate").Get("count").Count(1)
	b.minCount = cmp.Or(count, 10)
	interval, _ := constraint.Get("minRetryRate").Get("interval").Duration(1)
	b.minInterval = cmp.Or(interval, time.Second)
	b.asLimit(0).DeclareAs(
		fmt.Sprintf("retries: %s%% of recent requests, or a minimum rate", units.FormatNumber(b.percent)))

	all := reader.SharedMap[budgets](policy.Run)
	for _, target := range policy.Get("spec").Get("targetRefs").List() {
		if cmp.Or(target.Get("kind").Text(), "Service") == "Service" {
			service := kube.Ref{Namespace: ref.Namespace, Name: target.Get("name").Text()}
			all[service] = append(all[service], b)
		}
	}
}

// timeInFlight is how long a retry is taken to last: until its timeout, within the intervals that the API allows.
func timeInFlight(timeout time.Duration) time.Duration {
	return min(max(time.Second, timeout), time.Hour)
}

// asLimit turns the minimum rate into retries at once, for a route with this timeout.
// Istio takes the count itself, which is the least that this gives.
func (b *budget) asLimit(timeout time.Duration) *envoy.Limit {
	intervals := max(1, float64(timeInFlight(timeout))/float64(b.minInterval))
	inflight := int(min(math.Ceil(float64(b.minCount)*intervals), envoy.NoRealLimit))
	return &envoy.Limit{At: b.at, Name: b.name, Percent: b.percent, Inflight: reader.Assumed(inflight)}
}

// useBudgets gives a rule the loosest budget among its backends. Namespace is that of its route.
func useBudgets(d *reader.Draft, rule reader.Value, namespace string) {
	var limits []*envoy.Limit
	var services []kube.Ref
	for _, backend := range rule.Get("backendRefs").Items() {
		service := kube.RefIn(namespace, backend)
		services = append(services, service)
		found := reader.Nearest(rule.Path, reader.SharedMap[budgets](rule.Run)[service])
		for _, b := range found {
			limits = append(limits, b.asLimit(d.Timeout.Value))
		}
		if len(found) == 0 {
			limits = append(limits, &envoy.Limit{At: backend})
		}
	}
	envoy.UseLimits(d, limits, "Unless your gateway has a limit of its own, "+
		"add an XBackendTrafficPolicy with `retryConstraint` for the Service.")
	if d.Inflight.Exists() {
		d.Notef("The budget is modelled as Envoy's, which counts active requests in the place of recent ones.")
	}
	if len(services) > 0 {
		// The API has no fixed cap, so these replace Envoy's remedies, and the limits above need no Paste.
		d.Limit.Remedies = func(p ebb.Policy) []audit.Remedy { return budgetRemedies(p, services) }
	}
}

const pasteBudget = `apiVersion: gateway.networking.x-k8s.io/v1alpha1
kind: XBackendTrafficPolicy # in place of any that the Service has
metadata: {%s}
spec:
  targetRefs: [{group: "", kind: Service, name: %q}]
  retryConstraint: {budget: {percent: %d}, minRetryRate: {count: %d, interval: %ds}}
`

// budgetRemedies offers ever tighter budgets, with an object for each of the services.
func budgetRemedies(p ebb.Policy, services []kube.Ref) []audit.Remedy {
	seconds := int(math.Ceil(timeInFlight(p.Timeout).Seconds()))
	var remedies []audit.Remedy
	for _, b := range []struct{ percent, count int }{{20, 3}, {10, 3}, {10, 1}, {5, 1}, {1, 1}} {
		var objects []string
		for _, service := range services {
			metadata := fmt.Sprintf("name: %q", service.Name)
			if service.Namespace != "" {
				metadata += fmt.Sprintf(", namespace: %q", service.Namespace)
			}
			objects = append(objects, fmt.Sprintf(pasteBudget, metadata, service.Name, b.percent, b.count, seconds))
		}
		p.Inflight = b.count
		p.InflightShare = float64(b.percent) / 100
		remedies = append(remedies, audit.Remedy{Policy: p, Paste: strings.Join(objects, "---\n")})
	}
	return remedies
}
