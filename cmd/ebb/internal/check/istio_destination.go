package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

const istioLimitFix = "In a DestinationRule for the host, set `trafficPolicy.retryBudget` or `trafficPolicy.connectionPool.http.maxRetries`."

// A destinationRule has what each lookup needs of one, read once.
type destinationRule struct {
	at                       value
	name, namespace, created string
	selector                 string
	exportTo                 []string
	policy                   value
	subsets                  map[string]value
	versions                 *[]*destinationRule     // of the same host, namespace and name
	found                    map[ruleUse]foundLimits // for the last set that it led, since many routes meet the same
}

type foundLimits struct {
	rules    ruleSet
	backends []*backend
}

// A ruleUse is all else that a rule's limits depend on.
type ruleUse struct {
	subset, ports string
	mesh          *yamldoc.Node
}

func (r *destinationRule) place() Place { return r.at.place() }

func newRule(rule value) *destinationRule {
	spec := rule.get("spec")
	r := &destinationRule{
		at: rule, name: rule.name(), namespace: rule.namespace(), created: rule.get("metadata").get("creationTimestamp").text(),
		exportTo: slices.Sorted(slices.Values(spec.get("exportTo").words())), policy: spec.get("trafficPolicy"),
		subsets: map[string]value{}, versions: new([]*destinationRule), found: map[ruleUse]foundLimits{},
	}
	if selector := spec.get("workloadSelector"); selector.set() {
		var labels []string
		for _, label := range selector.get("matchLabels").fields() {
			labels = append(labels, label.key+"="+label.text())
		}
		r.selector, r.exportTo = fmt.Sprint(slices.Sorted(slices.Values(labels))), []string{"."}
	}
	for _, subset := range slices.Backward(spec.get("subsets").items()) {
		r.subsets[subset.get("name").text()] = subset
	}
	return r
}

func (h *hostRules) add(r *destinationRule) {
	others := h.byNamespace[r.namespace]
	if len(others) == 0 {
		h.namespaces = append(h.namespaces, r.namespace)
	}
	if i := slices.IndexFunc(others, func(other *destinationRule) bool { return other.name == r.name }); i >= 0 {
		r.versions = others[i].versions
	}
	*r.versions = append(*r.versions, r)
	h.byNamespace[r.namespace] = append(others, r)
}

func readDestinationRule(rule value) {
	r, spec := newRule(rule), rule.get("spec")
	rules, host := index[destinationRules](rule.checker), fullHost(spec.get("host").text(), r.namespace)
	if rules[host] == nil {
		rules[host] = &hostRules{byNamespace: map[string][]*destinationRule{}}
	}
	rules[host].add(r)
	for _, holder := range append([]value{spec}, spec.get("subsets").items()...) {
		holder.misplaced(istioLimitFix, "retryBudget", "connectionPool", "maxRetries")
		policy := holder.get("trafficPolicy")
		all := []trafficPolicy{policyForPort(policy, "")}
		for _, port := range policy.get("portLevelSettings").items() {
			port.misplaced(istioLimitFix, "retryBudget")
			all = append(all, portPolicy(port))
		}
		for _, p := range all {
			if b := istioBackend(rule, p); b.inflight.origin != "" {
				b.name = strings.TrimSpace(b.name + " " + holder.get("name").text())
				b.list(b.summary())
			}
		}
	}
}

// A trafficPolicy is the part of one that bears on retries.
type trafficPolicy struct {
	at                     value // the block in which a limit would take effect
	pool, budget, outliers value
	ofPort                 bool
}

func portPolicy(settings value) trafficPolicy {
	return trafficPolicy{at: settings, pool: settings.get("connectionPool"), outliers: settings.get("outlierDetection"), ofPort: true}
}

// policyForPort picks a port's settings, which replace the policy's own, budget included.
func policyForPort(policy value, port string) trafficPolicy {
	for _, settings := range policy.get("portLevelSettings").items() {
		if port != "" && settings.get("port").get("number").text() == port {
			return portPolicy(settings)
		}
	}
	own := portPolicy(policy)
	own.budget, own.ofPort = policy.get("retryBudget"), false
	return own
}

// under applies a subset's policy. Its settings for a port clear the rule's pool, but not the rule's budget.
func (p trafficPolicy) under(subset trafficPolicy) trafficPolicy {
	if subset.ofPort || subset.pool.set() {
		p.at, p.pool, p.ofPort = subset.at, subset.pool, subset.ofPort
	}
	if subset.ofPort || subset.outliers.set() {
		p.outliers = subset.outliers
	}
	p.budget = subset.budget.or(p.budget)
	return p
}

// limits returns the limits that a set of merged rules may give.
func (l *lookup) limits(rules ruleSet, caller string) []*backend {
	if len(rules) == 0 {
		return l.findLimits(rules, caller)
	}
	found := rules[0].found[l.use]
	if !slices.Equal(found.rules, rules) {
		found = foundLimits{rules, l.findLimits(rules, caller)}
		rules[0].found[l.use] = found
	}
	return found.backends
}

func (l *lookup) findLimits(rules ruleSet, caller string) (backends []*backend) {
	withPolicy := rules.oldest(func(rule *destinationRule) bool { return rule.policy.set() })
	withSubsets := rules.oldest(func(rule *destinationRule) bool { return rule.subsets[l.subset].set() })
	for _, rule := range withPolicy {
		for _, withSubset := range withSubsets {
			subset := withSubset.subsets[l.subset].get("trafficPolicy")
			for _, port := range l.ports(rule.policy, subset) {
				p := policyForPort(rule.policy, port).under(policyForPort(subset, port))
				p.pool = p.pool.or(meshPool(l.mesh))
				b := istioBackend(rule.at.or(withSubset.at).or(l.from), p)
				b.lines = l.lines(p, rules, caller)
				switch {
				case len(rules) == 0 && len(l.rules) > 0:
					b.doubt = "A DestinationRule names this host, but does not reach every caller. Istio looks in the caller's namespace, " +
						"then the service's, then the root one, and heeds `exportTo` and `workloadSelector`."
				case p.ofPort:
					b.doubt = fmt.Sprintf("The port's settings at %s replace those around them.", p.at.place())
				case len(withPolicy) > 1:
					b.doubt = fmt.Sprintf("Several rules for the host have a `trafficPolicy`. Istio takes the oldest, which may be the one at %s.", rule.policy.place())
				case len(rules) > 0:
					b.doubt = fmt.Sprintf("A caller that gets the DestinationRule at %s gets no other.", rules[0].place())
				}
				backends = append(backends, b)
			}
		}
	}
	return backends
}

// lines says where a limit would take effect for a caller.
func (l *lookup) lines(p trafficPolicy, rules ruleSet, caller string) func(int) string {
	switch {
	case p.at.set():
		where := p.at.place().String()
		if p.budget.set() {
			where += ", and remove the retryBudget at " + p.budget.place().String()
		}
		return func(n int) string {
			return fmt.Sprintf("# Set this in the block at %s:\nconnectionPool:\n  http:\n    maxRetries: %d\n", where, n)
		}
	case len(rules) > 0:
		return func(n int) string {
			return fmt.Sprintf("# Add this to the spec at %s:\ntrafficPolicy:\n  connectionPool:\n    http:\n      maxRetries: %d\n", rules[0].at.get("spec").place(), n)
		}
	case l.host == anyHost:
		return ruleLines("*.local", l.root)
	case l.mostSpecific(caller, func(rule *destinationRule) bool { return rule.selector != "" }) != nil:
		return ruleLines(l.host, caller)
	case l.home == otherNamespace:
		return ruleLines(l.host, l.root)
	}
	return ruleLines(l.host, l.home)
}

var notInAName = lazy.Regexp(`[^a-z0-9]+`)

func ruleLines(host, namespace string) func(int) string {
	host = strings.TrimSuffix(host, "."+clusterDomain) // a short name, in an unknown namespace
	return func(n int) string {
		name := strings.Trim(notInAName().ReplaceAllString(strings.ToLower(strings.TrimSuffix(host, clusterDomain)), "-"), "-")
		metadata := fmt.Sprintf("name: %s-retries", cmp.Or(name, "all"))
		if namespace != "" {
			metadata += fmt.Sprintf(", namespace: %q", namespace)
		}
		return fmt.Sprintf("apiVersion: networking.istio.io/v1\nkind: DestinationRule\nmetadata: {%s}\nspec:\n  host: %q\n"+
			"  trafficPolicy: {connectionPool: {http: {maxRetries: %d}}}\n", metadata, host, n)
	}
}

func istioBackend(rule value, p trafficPolicy) *backend {
	b := &backend{at: rule, name: "DestinationRule " + objectName(rule)}
	maxRetries := p.pool.get("http").get("maxRetries")
	p.at.misplaced(istioLimitFix, "maxRetries", "retries")
	p.pool.misplaced(istioLimitFix, "maxRetries", "retryBudget")
	p.pool.get("http").misplaced(istioLimitFix, "maxRetry", "retryBudget")
	if p.outliers.set() {
		b.others = append(b.others, p.outliers.key)
	}
	b.noteOthers(p.pool.get("tcp"), "maxConnections")
	b.noteOthers(p.pool.get("http"), "http1MaxPendingRequests", "http2MaxRequests")
	// To Istio, 0 is unset.
	if p.budget.set() {
		p.budget.allow("percent", "minRetryConcurrency", "budgetInterval")
		b.useRetryBudget(p.budget, p.budget.get("percent"), maxRetries)
		if b.inflight.value == 0 {
			b.inflight = byDefault(3)
		}
	} else if count, ok := maxRetries.count(0); ok && count == 0 {
		maxRetries.ignore("`maxRetries: 0` is the same as leaving it out: there is no limit.", "To turn retries off, set `retries.attempts: 0` in the VirtualService.")
	} else if ok {
		b.useMaxRetries(maxRetries)
	}
	return b
}
