package check

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
)

// envoyClusters has the limit of each cluster, for each of the two priorities.
type envoyClusters map[clusterKey][]*backend

type clusterKey struct {
	name string
	high bool
}

func isHighPriority(v value) bool {
	priority := v.get("priority").text()
	return strings.EqualFold(priority, "HIGH") || priority == "1"
}

func clusterLines(at value, key clusterKey) func(int) string {
	return func(inflight int) string {
		priority := map[bool]string{true: "priority: HIGH, "}[key.high]
		return fmt.Sprintf("# In the cluster %s, in place of any such thresholds:\n%s:\n  thresholds: [{%s%s: %d}]\n", suggest.Quote(key.name),
			respell("circuitBreakers", at.separator), priority, respell("maxRetries", at.separator), inflight)
	}
}

func readCluster(cluster value) {
	clusters := index[envoyClusters](cluster.checker)
	for _, high := range []bool{false, true} {
		key := clusterKey{cluster.get("name").text(), high}
		b := &backend{at: cluster, name: "cluster " + key.name, inflight: byDefault(3), lines: clusterLines(cluster, key)}
		clusters[key] = append(clusters[key], b)
		b.noteOthers(cluster, "outlierDetection")
		entries := slices.DeleteFunc(cluster.get("circuitBreakers").get("thresholds").repeated(), func(v value) bool { return isHighPriority(v) != high })
		for i, thresholds := range entries {
			if i == 0 {
				b.useThresholds(thresholds)
			} else if limit := thresholds.get("retryBudget").or(thresholds.get("maxRetries")); limit.set() {
				limit.ignore("Envoy uses only the first of the `thresholds` for each priority.", "Move this into that entry.")
			}
		}
	}
}

func (b *backend) useThresholds(thresholds value) {
	b.noteOthers(thresholds, "maxConnections", "maxPendingRequests", "maxRequests")
	maxRetries, budget := thresholds.get("maxRetries"), thresholds.get("retryBudget")
	switch {
	case budget.set():
		budget.allow("budgetPercent", "minRetryConcurrency", "budgetInterval")
		percent := budget.get("budgetPercent")
		b.useRetryBudget(budget, percent.get("value").or(percent), maxRetries)
	case maxRetries.set():
		b.useMaxRetries(maxRetries.get("value").or(maxRetries))
	default:
		return
	}
	if b.inflight.origin != "" {
		b.list(b.summary() + map[bool]string{true: ", at high priority"}[isHighPriority(thresholds)])
	}
}

// useMaxRetries reads a fixed limit. One that cannot be read is none, and not the default.
func (b *backend) useMaxRetries(maxRetries value) {
	b.at, b.inflight = maxRetries, setting[int]{}
	b.inflight.state(maxRetries.count(0))
}

func envoyClusterNames(action value) (names []string) {
	for _, weighted := range action.get("weightedClusters").get("clusters").repeated() {
		names = append(names, weighted.get("name").text())
	}
	if len(names) == 0 {
		names = []string{action.get("cluster").text()}
	}
	return names
}

// envoyBackends finds the limits of a route's clusters.
func envoyBackends(action value) (backends []*backend) {
	for _, name := range envoyClusterNames(action) {
		key := clusterKey{name, isHighPriority(action)}
		found := nearest(action.file, index[envoyClusters](action.checker)[key])
		if len(found) == 0 {
			found = []*backend{{
				at: action, lines: clusterLines(action, key),
				doubt: "Envoy allows 3 at once by default, but control planes raise that, and the route's cluster is not among the files.",
			}}
		}
		backends = append(backends, found...)
	}
	return backends
}
