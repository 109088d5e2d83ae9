package check

import (
	"cmp"
	"slices"
	"strings"
)

// This file finds the DestinationRule that a request meets, as Istio's PushContext does. That depends on
// the caller's namespace and labels, on the port and on the rules' ages. Where the files leave one of
// those open, every outcome is returned, and the loosest counts.

const (
	clusterDomain = ".svc.cluster.local"
	// otherNamespace stands for those that no file names.
	otherNamespace = "(other)"
)

type (
	// destinationRules has the rules by host.
	destinationRules map[string]*hostRules
	hostRules        struct {
		byNamespace map[string][]*destinationRule
		namespaces  []string // its keys, in the order of the files
	}
	// serviceEntries has the ServiceEntries by host.
	serviceEntries map[string][]value
)

// fullHost completes a short name, which is in the namespace of the object that uses it.
func fullHost(host, namespace string) string {
	if strings.ContainsAny(host, ".*") {
		return host
	}
	return host + "." + namespace + clusterDomain
}

// matchingHosts lists the hosts of the rules that could apply to one, most specific first.
func matchingHosts(host string) []string {
	hosts := []string{host}
	for i, c := range host {
		if c == '.' {
			hosts = append(hosts, "*"+host[i:])
		}
	}
	return append(hosts, "*")
}

// A destination is where a route sends requests.
type destination struct{ host, subset, port string }

// A lookup is the search for one destination's rules.
type lookup struct {
	destination
	from, mesh      value
	root            string
	defaultExportTo []string
	rules           []*hostRules // of each matching host that has any
	home            string       // the service's namespace, or otherNamespace
	servicePorts    []string     // that the request may go to, if the files say
	use             ruleUse
}

// backends returns each limit that a request may meet. From is the object that holds the
// route, and exportTo the namespaces that may use it: none for all.
func (d destination) backends(from, mesh value, exportTo []string) (backends []*backend) {
	l := newLookup(d, from, mesh)
	var callers []string
	if len(exportTo) > 0 && !slices.Contains(exportTo, "*") {
		for _, namespace := range exportTo {
			callers = append(callers, map[bool]string{true: from.namespace(), false: namespace}[namespace == "."])
		}
	} else {
		// Only a namespace with a rule of its own can differ from the others.
		callers = []string{otherNamespace}
		for _, rules := range l.rules {
			callers = append(callers, rules.namespaces...)
		}
	}
	backends = make([]*backend, 0, len(callers))
	for _, caller := range callers {
		for _, rules := range l.rulesFor(caller) {
			backends = append(backends, l.limits(rules, caller)...)
		}
	}
	return backends
}

func newLookup(d destination, from, mesh value) *lookup {
	l := &lookup{destination: d, from: from, mesh: mesh, root: rootNamespace(mesh), defaultExportTo: mesh.get("defaultDestinationRuleExportTo").words()}
	l.host = fullHost(d.host, from.namespace())
	hosts := matchingHosts(l.host)
	l.home = l.findHome(hosts)
	service, namespace, local := splitHost(l.host)
	if local && from.namespace() == "" && namespace != "" {
		// A chart that leaves out its namespace is taken to be installed in its services'.
		hosts, l.home = slices.Insert(hosts, 1, fullHost(service, "")), ""
	}
	for _, host := range hosts {
		if rules := index[destinationRules](from.checker)[host]; rules != nil {
			if l.rules = append(l.rules, rules); local && len(rules.byNamespace[namespace]) > 0 {
				l.home = namespace
			}
		}
	}
	if l.port != "" {
		l.servicePorts = []string{l.port}
	} else if local {
		for _, found := range from.findServices(namespace, service) {
			for _, port := range found.get("spec").get("ports").items() {
				l.servicePorts = append(l.servicePorts, port.get("port").text())
			}
		}
	}
	l.use = ruleUse{l.subset, strings.Join(l.servicePorts, " "), mesh.node}
	return l
}

func splitHost(host string) (service, namespace string, local bool) {
	name, local := strings.CutSuffix(host, clusterDomain)
	service, namespace, _ = strings.Cut(name, ".")
	return service, namespace, local
}

func (l *lookup) findHome(hosts []string) string {
	if _, namespace, local := splitHost(l.host); local {
		return namespace
	}
	for _, host := range hosts {
		if entries := nearest(l.from.file, index[serviceEntries](l.from.checker)[host]); len(entries) > 0 {
			return entries[0].namespace()
		}
	}
	return otherNamespace
}

// A ruleSet is the rules that Istio merges into one. It may be empty.
type ruleSet []*destinationRule

// rulesFor returns each set that a caller in a namespace may get.
func (l *lookup) rulesFor(caller string) []ruleSet {
	// In its own namespace a proxy sees private rules too. In the root one it looks first only at those.
	own := l.mostSpecific(caller, func(rule *destinationRule) bool {
		return caller != l.root && l.exports(rule, caller) || caller == l.root && l.isPrivate(rule)
	})
	if len(own) > 0 {
		return l.merge(own)
	}
	for _, namespace := range []string{l.home, l.root} {
		exported := l.mostSpecific(namespace, func(rule *destinationRule) bool { return !l.isPrivate(rule) })
		if exported = slices.DeleteFunc(exported, func(rule *destinationRule) bool { return !l.exports(rule, caller) }); len(exported) > 0 {
			return l.merge(exported)
		}
	}
	return []ruleSet{nil}
}

func (l *lookup) mostSpecific(namespace string, keep func(*destinationRule) bool) (rules ruleSet) {
	for _, host := range l.rules {
		for _, rule := range host.byNamespace[namespace] {
			// The same rule may be in the folder of each environment.
			if keep(rule) && slices.Contains(nearest(l.from.file, *rule.versions), rule) {
				rules = append(rules, rule)
			}
		}
		if len(rules) > 0 {
			break
		}
	}
	slices.SortStableFunc(rules, func(a, b *destinationRule) int { return cmp.Compare(a.name, b.name) })
	return rules
}

func (l *lookup) exportTo(rule *destinationRule) []string {
	if len(rule.exportTo) > 0 {
		return rule.exportTo
	}
	return l.defaultExportTo
}

func (l *lookup) isPrivate(rule *destinationRule) bool {
	to := l.exportTo(rule)
	return len(to) == 1 && (to[0] == "." || to[0] == rule.namespace)
}

func (l *lookup) exports(rule *destinationRule, caller string) bool {
	to := l.exportTo(rule)
	return len(to) == 0 || slices.Contains(to, "*") || slices.Contains(to, caller) || caller == rule.namespace && slices.Contains(to, ".")
}

// merge groups the rules that Istio merges: those with the same selector and exportTo. Two versions
// of one rule are not merged. A workload that no selector matches gets no rule at all.
func (l *lookup) merge(rules ruleSet) (sets []ruleSet) {
	for _, rule := range rules {
		i := slices.IndexFunc(sets, func(set ruleSet) bool {
			last := set[len(set)-1]
			return last.selector == rule.selector && slices.Equal(last.exportTo, rule.exportTo) && last.name != rule.name
		})
		if i < 0 {
			i, sets = len(sets), append(sets, nil)
		}
		sets[i] = append(sets[i], rule)
	}
	if !slices.ContainsFunc(rules, func(rule *destinationRule) bool { return rule.selector == "" }) {
		sets = append(sets, nil)
	}
	return sets
}

// oldest returns the oldest rule that has a part or, if the files do not give the rules' ages, each. With none, it returns an empty one.
func (rules ruleSet) oldest(has func(*destinationRule) bool) ruleSet {
	found := slices.DeleteFunc(slices.Clone(rules), func(rule *destinationRule) bool { return !has(rule) })
	switch {
	case len(found) == 0:
		return ruleSet{{}}
	case slices.ContainsFunc(found, func(rule *destinationRule) bool { return rule.created == "" }):
		return found
	}
	return ruleSet{slices.MinFunc(found, func(a, b *destinationRule) int { return cmp.Compare(a.created, b.created) })}
}

// ports lists those that a request may go to, with "" for one that has no settings of its own.
func (l *lookup) ports(policies ...value) (ports []string) {
	if len(l.servicePorts) > 0 {
		return l.servicePorts
	}
	for _, policy := range policies {
		for _, settings := range policy.get("portLevelSettings").items() {
			ports = append(ports, settings.get("port").get("number").text())
		}
	}
	return append(ports, "")
}
