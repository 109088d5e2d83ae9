package istio

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file turns the rules that a lookup finds into limits, each with its doubt and its lines to paste.

// A cacheKey is all that the limits of a set of rules depend on, besides the rules.
type cacheKey struct {
	subset, ports string
	mesh          *yamldoc.Node
}

type cachedLimits struct {
	rules  ruleSet
	limits []*envoy.Limit
}

// limits returns each limit that a request may meet. ExportTo has the namespaces that may use the route,
// and is empty for all.
func (l *lookup) limits(exportTo []string) []*envoy.Limit {
	callers := l.callers(exportTo)
	limits := make([]*envoy.Limit, 0, len(callers))
	for _, caller := range callers {
		for _, rules := range l.ruleSetsFor(caller) {
			limits = append(limits, l.cachedLimitsOf(rules, caller)...)
		}
	}
	return limits
}

// cachedLimitsOf is like limitsOf, but remembers its answers, since many routes meet the same wildcard rules.
func (l *lookup) cachedLimitsOf(rules ruleSet, caller string) []*envoy.Limit {
	if len(rules) == 0 {
		return l.limitsOf(rules, caller)
	}
	cached := rules[0].cache[l.cacheKey]
	if !slices.Equal(cached.rules, rules) {
		cached = cachedLimits{rules, l.limitsOf(rules, caller)}
		rules[0].cache[l.cacheKey] = cached
	}
	return cached.limits
}

// limitsOf returns the limits that a set of merged rules may give: one for each rule that may supply the policy,
// each that may supply the subset, and each port.
func (l *lookup) limitsOf(rules ruleSet, caller string) []*envoy.Limit {
	policyRules := rules.oldestWith(func(rule *destinationRule) bool { return rule.policy.IsSet() })
	subsetRules := rules.oldestWith(func(rule *destinationRule) bool { return rule.subsets[l.subset].IsSet() })
	var limits []*envoy.Limit
	for _, policyRule := range policyRules {
		for _, subsetRule := range subsetRules {
			subsetPolicy := subsetRule.subsets[l.subset].Get("trafficPolicy")
			for _, port := range l.ports(policyRule.policy, subsetPolicy) {
				p := policyForPort(policyRule.policy, port).withSubset(policyForPort(subsetPolicy, port))
				p.pool = p.pool.Or(defaultPool(l.mesh))
				limit := p.limit(policyRule.at.Or(subsetRule.at).Or(l.from))
				l.setPaste(limit, p, rules, caller)
				limit.Doubt = l.doubt(p, rules, policyRule, len(policyRules) > 1)
				limits = append(limits, limit)
			}
		}
	}
	return limits
}

// ports lists those that a request may go to. If the files do not say, they are each port that has settings in one of
// the policies, and "" for one that has none.
func (l *lookup) ports(policies ...reader.Value) []string {
	if len(l.servicePorts) > 0 {
		return l.servicePorts
	}
	var ports []string
	for _, policy := range policies {
		for _, settings := range policy.Get("portLevelSettings").Items() {
			ports = append(ports, settings.Get("port").Get("number").Text())
		}
	}
	return append(ports, "")
}

// doubt says why a limit that the user has set somewhere may not be the one that a request meets.
func (l *lookup) doubt(p trafficPolicy, rules ruleSet, policyRule *destinationRule, agesUnknown bool) string {
	switch {
	case len(rules) == 0 && len(l.candidates) > 0:
		return "A DestinationRule names this host, but does not reach every caller. " +
			"Istio looks in the caller's namespace, then the service's, then the root one, " +
			"and heeds `exportTo` and `workloadSelector`."
	case p.isPorts:
		return fmt.Sprintf("The port's settings at %s replace those around them.", p.at.Place())
	case agesUnknown:
		return fmt.Sprintf("Several rules for the host have a `trafficPolicy`. "+
			"Istio takes the oldest, which may be the one at %s.", policyRule.policy.Place())
	case len(rules) > 0:
		return fmt.Sprintf("A caller that gets the DestinationRule at %s gets no other.", rules[0].Place())
	}
	return ""
}

// These are the lines that set a limit: in an existing trafficPolicy, in a rule that has none, and in a new rule.
const (
	pasteInPolicy = `# Set this in the block at %s:
connectionPool:
  http:
    maxRetries: %d
`
	pasteInSpec = `# Add this to the spec at %s:
trafficPolicy:
  connectionPool:
    http:
      maxRetries: %d
`
	pasteNewRule = `apiVersion: networking.istio.io/v1
kind: DestinationRule
metadata: {%s}
spec:
  host: %q
  trafficPolicy: {connectionPool: {http: {maxRetries: %d}}}
`
)

// setPaste gives a limit the lines that would set it where it takes effect for a caller.
func (l *lookup) setPaste(limit *envoy.Limit, p trafficPolicy, rules ruleSet, caller string) {
	switch {
	case p.at.IsSet():
		where := p.at.Place().String()
		if p.budget.IsSet() {
			where += ", and remove the retryBudget at " + p.budget.Place().String()
		}
		limit.Paste = func(n int) string { return fmt.Sprintf(pasteInPolicy, where, n) }
	case len(rules) > 0:
		where := rules[0].at.Get("spec").Place()
		limit.Paste = func(n int) string { return fmt.Sprintf(pasteInSpec, where, n) }
	default:
		host, namespace := l.newRuleTarget(caller)
		limit.Paste = func(n int) string { return newRuleText(host, namespace, n) }
		limit.PasteIsObject = true
	}
}

// newRuleTarget returns the host and the namespace for a new rule that a caller would get.
func (l *lookup) newRuleTarget(caller string) (host, namespace string) {
	hasSelector := func(rule *destinationRule) bool { return rule.selector != "" }
	switch {
	case l.host == anyHost:
		return "*.local", l.rootNamespace
	case len(l.mostSpecific(caller, hasSelector)) > 0:
		// That rule keeps the caller from looking in any other namespace.
		return l.host, caller
	case l.serviceNamespace == otherNamespace:
		return l.host, l.rootNamespace
	}
	return l.host, l.serviceNamespace
}

var notInAName = lazy.Regexp(`[^a-z0-9]+`)

func newRuleText(host, namespace string, maxRetries int) string {
	// A host in a namespace that the files do not name goes back to its short form.
	host = strings.TrimSuffix(host, "."+clusterDomain)
	name := strings.ToLower(strings.TrimSuffix(host, clusterDomain))
	name = strings.Trim(notInAName().ReplaceAllString(name, "-"), "-")
	metadata := fmt.Sprintf("name: %s-retries", cmp.Or(name, "all"))
	if namespace != "" {
		metadata += fmt.Sprintf(", namespace: %q", namespace)
	}
	return fmt.Sprintf(pasteNewRule, metadata, host, maxRetries)
}
