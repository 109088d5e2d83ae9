package istio

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// This file finds the DestinationRules that a request may meet, as Istio's PushContext does.

const (
	clusterDomain = ".svc.cluster.local"
	// anyHost stands for a service that no file names, and otherNamespace for such a namespace.
	anyHost        = "(any).(any)" + clusterDomain
	otherNamespace = "(other)"
	// In exportTo, these are the object's own namespace and every namespace.
	ownNamespace  = "."
	allNamespaces = "*"
)

// A destination is where a route sends requests. Its subset and port may be empty.
type destination struct{ host, subset, port string }

func readDestination(v reader.Value) destination {
	return destination{v.Get("host").Text(), v.Get("subset").Text(), v.Get("port").Get("number").Text()}
}

// fullHost completes a short name, which is in the namespace of the object that uses it.
func fullHost(host, namespace string) string {
	if strings.ContainsAny(host, ".*") {
		return host
	}
	return host + "." + namespace + clusterDomain
}

// serviceOf returns the Service that a full host names, or false if the host is outside the cluster.
func serviceOf(host string) (service kube.Ref, inCluster bool) {
	name, inCluster := strings.CutSuffix(host, clusterDomain)
	service.Name, service.Namespace, _ = strings.Cut(name, ".")
	return service, inCluster
}

// hostPatterns lists the hosts of the rules that could apply to one, the most specific first.
func hostPatterns(host string) []string {
	patterns := []string{host}
	for i, c := range host {
		if c == '.' {
			patterns = append(patterns, "*"+host[i:])
		}
	}
	return append(patterns, "*")
}

// A lookup is the search for one destination's rules.
type lookup struct {
	destination              // with its full host
	from        reader.Value // the object that holds the route
	mesh        reader.Value

	rootNamespace    string
	serviceNamespace string       // otherNamespace if the files do not say
	servicePorts     []string     // those that the request may go to, if the files say
	defaultExportTo  []string     // for a rule that has no exportTo
	candidates       []*hostRules // of each matching host that has any, the most specific first
	cacheKey         cacheKey
}

func newLookup(to destination, from, mesh reader.Value) *lookup {
	fromNamespace := kube.RefOf(from).Namespace
	to.host = fullHost(to.host, fromNamespace)
	l := &lookup{
		destination:     to,
		from:            from,
		mesh:            mesh,
		rootNamespace:   cmp.Or(mesh.Get("rootNamespace").Text(), "istio-system"),
		defaultExportTo: mesh.Get("defaultDestinationRuleExportTo").Words(),
	}
	patterns := hostPatterns(l.host)
	service, inCluster := serviceOf(l.host)
	switch {
	case !inCluster:
		l.serviceNamespace = serviceEntryNamespace(from, patterns)
	case fromNamespace == "" && service.Namespace != "":
		// A chart that leaves out its namespace is taken to be installed in that of its services.
		// So the service's rules are those with no namespace, unless some are found in the one that it names.
		patterns = slices.Insert(patterns, 1, fullHost(service.Name, ""))
	default:
		l.serviceNamespace = service.Namespace
	}
	for _, pattern := range patterns {
		rules := reader.SharedMap[destinationRules](from.Run)[pattern]
		if rules == nil {
			continue
		}
		l.candidates = append(l.candidates, rules)
		if inCluster && len(rules.byNamespace[service.Namespace]) > 0 {
			l.serviceNamespace = service.Namespace
		}
	}
	if l.port != "" {
		l.servicePorts = []string{l.port}
	} else if inCluster {
		l.servicePorts = portsOf(kube.FindServices(from, service))
	}
	l.cacheKey = cacheKey{l.subset, strings.Join(l.servicePorts, " "), mesh.Node}
	return l
}

// serviceEntryNamespace returns the namespace of the ServiceEntry for an outside host, or otherNamespace.
func serviceEntryNamespace(from reader.Value, patterns []string) string {
	entries := reader.SharedMap[serviceEntries](from.Run)
	for _, pattern := range patterns {
		if found := reader.Nearest(from.Path, entries[pattern]); len(found) > 0 {
			return kube.RefOf(found[0]).Namespace
		}
	}
	return otherNamespace
}

func portsOf(services []reader.Value) []string {
	var ports []string
	for _, service := range services {
		for _, port := range service.Get("spec").Get("ports").Items() {
			ports = append(ports, port.Get("port").Text())
		}
	}
	return ports
}

// callers lists the namespaces that requests may come from, when a route is exported to those in exportTo.
func (l *lookup) callers(exportTo []string) []string {
	if len(exportTo) == 0 || slices.Contains(exportTo, allNamespaces) {
		// Only a namespace with a rule of its own can differ from the others.
		callers := []string{otherNamespace}
		for _, rules := range l.candidates {
			callers = append(callers, rules.namespaces...)
		}
		return callers
	}
	callers := slices.Clone(exportTo)
	for i, namespace := range callers {
		if namespace == ownNamespace {
			callers[i] = kube.RefOf(l.from).Namespace
		}
	}
	return callers
}

// A ruleSet is the rules that Istio merges into one. An empty set means that a request meets no rule.
type ruleSet []*destinationRule

// ruleSetsFor returns each set that a caller in a namespace may get.
// Istio looks in the caller's namespace, then in the service's, and then in the root one.
func (l *lookup) ruleSetsFor(caller string) []ruleSet {
	own := l.mostSpecific(caller, func(rule *destinationRule) bool {
		if caller == l.rootNamespace {
			return l.isPrivate(rule) // its exported rules come last, as they do for any caller
		}
		return l.isExportedTo(rule, caller)
	})
	if len(own) > 0 {
		return merge(own)
	}
	for _, namespace := range []string{l.serviceNamespace, l.rootNamespace} {
		rules := l.mostSpecific(namespace, func(rule *destinationRule) bool { return !l.isPrivate(rule) })
		rules = slices.DeleteFunc(rules, func(rule *destinationRule) bool { return !l.isExportedTo(rule, caller) })
		if len(rules) > 0 {
			return merge(rules)
		}
	}
	return []ruleSet{nil}
}

// mostSpecific returns a namespace's wanted rules for the most specific host that has any, in order of name.
func (l *lookup) mostSpecific(namespace string, wanted func(*destinationRule) bool) []*destinationRule {
	var rules []*destinationRule
	for _, host := range l.candidates {
		for _, rule := range host.byNamespace[namespace] {
			if wanted(rule) && slices.Contains(reader.Nearest(l.from.Path, *rule.versions), rule) {
				rules = append(rules, rule)
			}
		}
		if len(rules) > 0 {
			break
		}
	}
	slices.SortStableFunc(rules, func(a, b *destinationRule) int { return cmp.Compare(a.Name, b.Name) })
	return rules
}

func (l *lookup) exportTo(rule *destinationRule) []string {
	if len(rule.exportTo) > 0 {
		return rule.exportTo
	}
	return l.defaultExportTo
}

// isPrivate reports whether a rule is for its own namespace alone.
func (l *lookup) isPrivate(rule *destinationRule) bool {
	to := l.exportTo(rule)
	return len(to) == 1 && (to[0] == ownNamespace || to[0] == rule.Namespace)
}

func (l *lookup) isExportedTo(rule *destinationRule, caller string) bool {
	to := l.exportTo(rule)
	return len(to) == 0 ||
		slices.Contains(to, allNamespaces) ||
		slices.Contains(to, caller) ||
		caller == rule.Namespace && slices.Contains(to, ownNamespace)
}

// merge groups the rules that Istio merges: those with the same selector and exportTo. Two versions of one rule are
// not merged. If every rule has a selector, there is also an empty set, for a workload that none of them matches.
func merge(rules []*destinationRule) []ruleSet {
	var sets []ruleSet
	for _, rule := range rules {
		i := slices.IndexFunc(sets, func(set ruleSet) bool {
			last := set[len(set)-1]
			sameReach := last.selector == rule.selector && slices.Equal(last.exportTo, rule.exportTo)
			return sameReach && last.Name != rule.Name
		})
		if i < 0 {
			sets = append(sets, ruleSet{rule})
		} else {
			sets[i] = append(sets[i], rule)
		}
	}
	if !slices.ContainsFunc(rules, func(rule *destinationRule) bool { return rule.selector == "" }) {
		sets = append(sets, nil)
	}
	return sets
}

// oldestWith returns the oldest rule that has some part, since that is the one whose part Istio takes. If the files do
// not give the rules' ages, it returns each that has the part. If none has, it returns one empty rule.
func (rules ruleSet) oldestWith(hasPart func(*destinationRule) bool) []*destinationRule {
	found := slices.DeleteFunc(slices.Clone(rules), func(rule *destinationRule) bool { return !hasPart(rule) })
	if len(found) == 0 {
		return []*destinationRule{{}}
	}
	if slices.ContainsFunc(found, func(rule *destinationRule) bool { return rule.created == "" }) {
		return found
	}
	oldest := slices.MinFunc(found, func(a, b *destinationRule) int { return cmp.Compare(a.created, b.created) })
	return []*destinationRule{oldest}
}
