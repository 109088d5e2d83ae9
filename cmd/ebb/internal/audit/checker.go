package audit

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

// A checker gathers what the readers find. A route and the limit on its
// retries may be in different files, so routes are judged in finish.
type checker struct {
	result   Result
	known    map[string]bool // by identity of each file parsed: whether it held anything
	reported map[Finding]bool
	later    []func()

	clusters         map[string][]*backend // Envoy, by name
	destinationRules map[string][]value    // Istio specs, by hostKeys
	trafficPolicies  map[string][]*backend // Gateway API, by namespace/name of the Service
	springFiles      map[source]springFile
}

func newChecker() *checker {
	return &checker{
		result:           Result{Policies: []*Policy{}, Limits: []*Limit{}, Findings: []Finding{}, Files: []string{}},
		known:            map[string]bool{},
		reported:         map[Finding]bool{},
		clusters:         map[string][]*backend{},
		destinationRules: map[string][]value{},
		trafficPolicies:  map[string][]*backend{},
		springFiles:      map[source]springFile{},
	}
}

func (c *checker) add(f Finding) {
	if !c.reported[f] {
		c.reported[f] = true
		c.result.Findings = append(c.result.Findings, f)
	}
}

// file reads one file, and reports whether it holds anything known.
func (c *checker) file(name string, data []byte) (bool, error) {
	known, err := c.text(source{checker: c, file: name}, data)
	c.known[identity(name)] = known
	if known {
		c.result.Files = append(c.result.Files, name)
	}
	return known, err
}

func (c *checker) text(from source, data []byte) (known bool, err error) {
	docs, err := yamldoc.ParseDocuments(data)
	for _, doc := range docs {
		if !c.document(value{source: from, node: doc.Root, line: doc.Root.Line}) {
			continue
		}
		known = true
		for _, d := range doc.Duplicates {
			c.add(Finding{from.at(d.Line), ruleDuplicateKey, Warning,
				"Here " + d.Message + ". ebb takes the last; tools differ, and some refuse the file.", "Remove one of the two."})
		}
	}
	return known, err
}

// document gives a document to the reader of its format, and reports whether there is one.
func (c *checker) document(doc value) (known bool) {
	kind, group := doc.get("kind").text(), doc.get("apiVersion").text()
	switch {
	case doc.is(yamldoc.List) || strings.HasSuffix(kind, "List"):
		for _, item := range doc.get("items").or(doc).items() {
			known = c.document(item) || known
		}
		return known
	case kind != "" && (group != "" || doc.get("metadata").set()):
		return c.kubernetesObject(doc, kind, group)
	}
	return readGRPC(doc) || readResilience4j(doc) || readEnvoy(doc)
}

func (c *checker) kubernetesObject(object value, kind, group string) bool {
	// Other projects have kinds of the same names.
	in := func(want string) bool { return group == "" || strings.HasPrefix(group, want+"/") }
	switch {
	case kind == "VirtualService" && in("networking.istio.io"):
		readVirtualService(object)
	case kind == "DestinationRule" && in("networking.istio.io"):
		readDestinationRule(object)
	case kind == "HTTPRoute" && in("gateway.networking.k8s.io"):
		readHTTPRoute(object)
	case kind == "XBackendTrafficPolicy":
		readTrafficPolicy(object)
	case kind == "ConfigMap":
		return c.configMap(object)
	default:
		if slices.Contains([]string{"EnvoyFilter", "BackendTrafficPolicy", "ServiceProfile", "MeshRetry"}, kind) &&
			(kind == "MeshRetry" || object.holds("retry", "retryPolicy", "retryBudget", "isRetryable")) {
			object.report(ruleUnread, Info, "This "+kind+" changes retries, and ebb does not read that kind.",
				"If the proxy is Envoy, check what it runs: pipe its /config_dump into `ebb check -`.")
		}
		return false
	}
	return true
}

// configMap reads the files inside a ConfigMap, which is how a chart carries envoy.yaml or application.yml.
func (c *checker) configMap(object value) (known bool) {
	if object.inside != "" {
		return false
	}
	for _, entry := range object.get("data").fields() {
		data := []byte(entry.text())
		if !hasConfigExtension(entry.key) || !mentionsKnownFormat(data) {
			continue
		}
		inner := source{checker: c, file: object.file, inside: entry.key, start: entry.node.Line, oneLine: !entry.node.Block}
		found, err := c.text(inner, data)
		if err != nil {
			entry.report(ruleUnread, Warning, "This entry was not checked. Within it: "+err.Error()+".", "Correct the entry.")
		}
		known = known || found
	}
	return known
}

func (c *checker) finish() *Result {
	for _, judge := range c.later {
		judge()
	}
	r := &c.result
	slices.Sort(r.Files)
	slices.SortStableFunc(r.Policies, func(a, b *Policy) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Limits, func(a, b *Limit) int { return a.compare(b.Place) })
	slices.SortStableFunc(r.Findings, func(a, b Finding) int { return a.compare(b.Place) })
	return r
}

func (p Place) compare(other Place) int {
	return cmp.Or(cmp.Compare(p.File, other.File), cmp.Compare(p.Line, other.Line))
}

// nearest picks, among declarations of one name, the one whose path shares most
// with file: prod/routes.yaml goes with prod/clusters.yaml, not with test/.
func nearest[T interface{ place() Place }](file string, candidates []T) (best T) {
	parts, most := strings.Split(file, string(filepath.Separator)), -1
	for _, candidate := range candidates {
		other, shared := strings.Split(candidate.place().File, string(filepath.Separator)), 0
		for shared < min(len(parts), len(other)) && parts[shared] == other[shared] {
			shared++
		}
		if shared > most {
			best, most = candidate, shared
		}
	}
	return best
}

// objectName is a Kubernetes object's name, after its namespace if it has one.
func objectName(object value) string {
	metadata := object.get("metadata")
	return strings.TrimPrefix(metadata.get("namespace").text()+"/"+metadata.get("name").text(), "/")
}
