package audit

import (
	"cmp"
	"fmt"
	"maps"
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
	// destinationRules has the rules by host, and then by namespace.
	destinationRules map[string]map[string][]value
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
	from, mesh value
	rules      []map[string][]value // for each of matchingHosts
	home       string               // the service's namespace, or otherNamespace
}

// backends returns each limit that a request may meet. From is the object that holds the
// route, and exportTo the namespaces that may use it: none for all.
func (d destination) backends(from, mesh value, exportTo []string) (backends []*backend) {
	l := lookup{destination: d, from: from, mesh: mesh}
	l.host = fullHost(d.host, from.namespace())
	hosts := matchingHosts(l.host)
	l.home = l.findHome(hosts)
	if service, namespace, local := splitHost(l.host); local && from.namespace() == "" && namespace != "" {
		// A chart that leaves out its namespace is taken to be installed in its services'.
		hosts, l.home = slices.Insert(hosts, 1, fullHost(service, "")), ""
		if l.hasRuleIn(hosts, namespace) {
			l.home = namespace
		}
	}
	callers := map[string]bool{otherNamespace: true}
	for _, host := range hosts {
		byNamespace := index[destinationRules](from.checker)[host]
		l.rules = append(l.rules, byNamespace)
		for namespace := range byNamespace {
			callers[namespace] = true
		}
	}
	named := len(callers) > 1
	if len(exportTo) > 0 && !slices.Contains(exportTo, "*") {
		clear(callers)
		for _, namespace := range exportTo {
			callers[map[bool]string{true: from.namespace(), false: namespace}[namespace == "."]] = true
		}
	}
	for _, caller := range slices.Sorted(maps.Keys(callers)) {
		for _, merged := range l.rulesFor(caller) {
			backends = append(backends, l.limits(merged, caller, named)...)
		}
	}
	return backends
}

func splitHost(host string) (service, namespace string, local bool) {
	name, local := strings.CutSuffix(host, clusterDomain)
	service, namespace, _ = strings.Cut(name, ".")
	return service, namespace, local
}

func (l lookup) hasRuleIn(hosts []string, namespace string) bool {
	return slices.ContainsFunc(hosts, func(host string) bool { return len(index[destinationRules](l.from.checker)[host][namespace]) > 0 })
}

func (l lookup) findHome(hosts []string) string {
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

// rulesFor returns the sets of merged rules that a caller in a namespace may get. A set may be empty.
func (l lookup) rulesFor(caller string) [][]value {
	root := rootNamespace(l.mesh)
	// In its own namespace a proxy sees private rules too. In the root one it looks first only at those.
	own := l.mostSpecific(caller, func(rule value) bool {
		return caller != root && l.exports(rule, caller) || caller == root && l.isPrivate(rule)
	})
	if len(own) > 0 {
		return l.merge(own)
	}
	for _, namespace := range []string{l.home, root} {
		exported := l.mostSpecific(namespace, func(rule value) bool { return !l.isPrivate(rule) })
		if exported = slices.DeleteFunc(exported, func(rule value) bool { return !l.exports(rule, caller) }); len(exported) > 0 {
			return l.merge(exported)
		}
	}
	return [][]value{nil}
}

func (l lookup) mostSpecific(namespace string, keep func(rule value) bool) (rules []value) {
	for _, byNamespace := range l.rules {
		byName := map[string][]value{}
		for _, rule := range byNamespace[namespace] {
			byName[rule.name()] = append(byName[rule.name()], rule)
		}
		for _, name := range slices.Sorted(maps.Keys(byName)) {
			for _, rule := range nearest(l.from.file, byName[name]) {
				if keep(rule) {
					rules = append(rules, rule)
				}
			}
		}
		if len(rules) > 0 {
			break
		}
	}
	return rules
}

func selectorOf(rule value) value { return rule.get("spec").get("workloadSelector") }

func (l lookup) exportTo(rule value) []string {
	if selectorOf(rule).set() {
		return []string{"."}
	}
	return rule.get("spec").get("exportTo").or(l.mesh.get("defaultDestinationRuleExportTo")).words()
}

func (l lookup) isPrivate(rule value) bool {
	to := l.exportTo(rule)
	return len(to) == 1 && (to[0] == "." || to[0] == rule.namespace())
}

func (l lookup) exports(rule value, caller string) bool {
	to := l.exportTo(rule)
	return len(to) == 0 || slices.Contains(to, "*") || slices.Contains(to, caller) || caller == rule.namespace() && slices.Contains(to, ".")
}

// merge groups the rules that Istio merges: those with the same selector and exportTo. Two versions
// of one rule are not merged. A workload that no selector matches gets no rule at all.
func (l lookup) merge(rules []value) (sets [][]value) {
	position, versions := map[string]int{}, map[string]int{}
	for _, rule := range rules {
		var labels []string
		for _, label := range selectorOf(rule).get("matchLabels").fields() {
			labels = append(labels, label.key+"="+label.text())
		}
		key := fmt.Sprint(slices.Sorted(slices.Values(labels)), slices.Sorted(slices.Values(l.exportTo(rule))), versions[rule.name()])
		versions[rule.name()]++
		if _, seen := position[key]; !seen {
			position[key], sets = len(sets), append(sets, nil)
		}
		sets[position[key]] = append(sets[position[key]], rule)
	}
	if !slices.ContainsFunc(rules, func(rule value) bool { return !selectorOf(rule).set() }) {
		sets = append(sets, nil)
	}
	return sets
}

// oldest returns what part finds in the oldest rule that has it or, if the files do not give the rules' ages, in each.
func oldest(rules []value, part func(rule value) value) (found []ownedValue) {
	created := func(o ownedValue) string { return o.rule.get("metadata").get("creationTimestamp").text() }
	for _, rule := range rules {
		if v := part(rule); v.set() {
			found = append(found, ownedValue{rule, v})
		}
	}
	switch {
	case len(found) == 0:
		return []ownedValue{{}}
	case slices.ContainsFunc(found, func(o ownedValue) bool { return created(o) == "" }):
		return found
	}
	return []ownedValue{slices.MinFunc(found, func(a, b ownedValue) int { return cmp.Compare(created(a), created(b)) })}
}

// An ownedValue is a part of a DestinationRule.
type ownedValue struct {
	rule value
	value
}

// ports lists those that a request may go to, with "" for one that has no settings of its own.
func (l lookup) ports(policies ...value) (ports []string) {
	if l.port != "" {
		return []string{l.port}
	}
	if name, namespace, local := splitHost(l.host); local {
		for _, service := range l.from.findServices(namespace, name) {
			for _, port := range service.get("spec").get("ports").items() {
				ports = append(ports, port.get("port").text())
			}
		}
	}
	if len(ports) > 0 {
		return ports
	}
	for _, policy := range policies {
		for _, settings := range policy.get("portLevelSettings").items() {
			ports = append(ports, settings.get("port").get("number").text())
		}
	}
	return append(ports, "")
}
