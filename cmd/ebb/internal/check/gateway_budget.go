package check

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

// gatewayBudgets has each XBackendTrafficPolicy's budget, by the namespace/name of its Service.
type gatewayBudgets map[string][]*gatewayBudget

// A gatewayBudget allows a share of recent requests, or inflight retries in each interval.
type gatewayBudget struct {
	backend
	interval time.Duration
}

// readTrafficPolicy reads the experimental retry budget of a Service.
func readTrafficPolicy(policy value) {
	constraint := policy.get("spec").get("retryConstraint")
	if !constraint.set() {
		return
	}
	constraint.allow("budget", "minRetryRate")
	b := &gatewayBudget{backend: backend{at: constraint, name: "XBackendTrafficPolicy " + objectName(policy), percent: 20, inflight: byDefault(10)}}
	if percent, ok := constraint.get("budget").get("percent").percent(); ok {
		b.percent = percent
	}
	b.inflight.state(constraint.get("minRetryRate").get("count").count(1))
	interval, _ := constraint.get("minRetryRate").get("interval").duration(1)
	b.interval = cmp.Or(interval, time.Second)
	b.list(fmt.Sprintf("retries: %s%% of recent requests, or a minimum rate", units.FormatNumber(b.percent)))
	budgets := index[gatewayBudgets](policy.checker)
	for _, target := range policy.get("spec").get("targetRefs").list() {
		if cmp.Or(target.get("kind").text(), "Service") == "Service" {
			key := policy.namespace() + "/" + target.get("name").text()
			budgets[key] = append(budgets[key], b)
		}
	}
}

// longestRetry is how long a retry is taken to be in flight: until its timeout, within the intervals that the API allows.
func longestRetry(timeout time.Duration) time.Duration {
	return min(max(time.Second, timeout), time.Hour)
}

// asEnvoys turns the minimum rate into retries at once. Istio takes the count itself, which is the least that this gives.
func (b *gatewayBudget) asEnvoys(timeout time.Duration) *backend {
	envoys := b.backend
	intervals := max(1, float64(longestRetry(timeout))/float64(b.interval))
	envoys.inflight = assumed(int(min(math.Ceil(float64(b.inflight.value)*intervals), noRealLimit)))
	return &envoys
}

// useGatewayBudgets gives a rule the loosest budget of its backends.
func (d *draft) useGatewayBudgets(rule value, namespace string) {
	var backends []*backend
	var services [][2]string
	for _, ref := range rule.get("backendRefs").items() {
		in, name := cmp.Or(ref.get("namespace").text(), namespace), ref.get("name").text()
		found := nearest(rule.file, index[gatewayBudgets](rule.checker)[in+"/"+name])
		for _, budget := range found {
			backends = append(backends, budget.asEnvoys(d.timeout.value))
		}
		if services = append(services, [2]string{in, name}); len(found) == 0 {
			backends = append(backends, &backend{at: ref})
		}
	}
	d.useBackends(backends, "Unless your gateway has a limit of its own, add an XBackendTrafficPolicy with `retryConstraint` for the Service.")
	if d.inflight.origin != "" {
		d.note("The budget is modelled as Envoy's, which counts active requests in the place of recent ones.")
	}
	if len(services) > 0 {
		d.limit.options = func(p ebb.Policy) []option { return gatewayOptions(p, services) }
	}
}

const trafficPolicyLines = `apiVersion: gateway.networking.x-k8s.io/v1alpha1
kind: XBackendTrafficPolicy # in place of any that the Service has
metadata: {name: %q, namespace: %q}
spec:
  targetRefs: [{group: "", kind: Service, name: %[1]q}]
  retryConstraint: {budget: {percent: %[3]d}, minRetryRate: {count: %d, interval: %ds}}
`

// gatewayOptions writes a budget for each of the services, which are a namespace and a name.
func gatewayOptions(p ebb.Policy, services [][2]string) (options []option) {
	seconds := int(math.Ceil(longestRetry(p.Timeout).Seconds()))
	for _, budget := range []struct{ percent, count int }{{20, 3}, {10, 3}, {10, 1}, {5, 1}, {1, 1}} {
		var blocks []string
		for _, service := range services {
			lines := fmt.Sprintf(trafficPolicyLines, service[1], service[0], budget.percent, budget.count, seconds)
			blocks = append(blocks, strings.Replace(lines, `, namespace: ""`, "", 1))
		}
		p.Inflight, p.InflightShare = budget.count, float64(budget.percent)/100
		options = append(options, option{policy: p, lines: joinBlocks(blocks)})
	}
	return options
}
