package envoy

import (
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/suggest"
)

// clusters has the limit of each cluster that the files declare. A cluster has one for each of the two priorities.
type clusters map[clusterKey][]*Limit

type clusterKey struct {
	name         string
	highPriority bool
}

// isHighPriority reads the priority of a route or a threshold, which is an enum's name or number.
func isHighPriority(v reader.Value) bool {
	priority := v.Get("priority").Text()
	return strings.EqualFold(priority, "HIGH") || priority == "1"
}

func readCluster(cluster reader.Value) {
	all := reader.SharedMap[clusters](cluster.Run)
	for _, highPriority := range []bool{false, true} {
		key := clusterKey{cluster.Get("name").Text(), highPriority}
		all[key] = append(all[key], readClusterLimit(cluster, key))
	}
}

// readClusterLimit reads a cluster's limit for one priority.
func readClusterLimit(cluster reader.Value, key clusterKey) *Limit {
	l := &Limit{
		At:       cluster,
		Name:     "cluster " + key.name,
		Inflight: reader.Default(DefaultMaxRetries),
		Paste:    clusterPaste(key, cluster.Separator),
	}
	l.NoteUnmodelled(cluster, "outlierDetection")
	isOtherPriority := func(thresholds reader.Value) bool { return isHighPriority(thresholds) != key.highPriority }
	entries := slices.DeleteFunc(repeated(cluster.Get("circuitBreakers").Get("thresholds")), isOtherPriority)
	if len(entries) == 0 {
		return l
	}
	l.readThresholds(entries[0])
	for _, unused := range entries[1:] {
		if setting := unused.Get("retryBudget").Or(unused.Get("maxRetries")); setting.IsSet() {
			setting.Ignored("Envoy uses only the first of the `thresholds` for each priority.",
				"Move this into that entry.")
		}
	}
	return l
}

// readThresholds reads one entry of a cluster's thresholds, and declares the limit if the entry sets one.
// A number there may be wrapped, as {value: 3}.
func (l *Limit) readThresholds(thresholds reader.Value) {
	l.NoteUnmodelled(thresholds, "maxConnections", "maxPendingRequests", "maxRequests")
	maxRetries, budget := thresholds.Get("maxRetries"), thresholds.Get("retryBudget")
	switch {
	case budget.IsSet():
		budget.AllowKeys("budgetPercent", "minRetryConcurrency", "budgetInterval")
		percent := budget.Get("budgetPercent")
		l.ReadRetryBudget(budget, percent.Get("value").Or(percent), maxRetries)
	case maxRetries.IsSet():
		l.ReadMaxRetries(maxRetries.Get("value").Or(maxRetries))
	default:
		return
	}
	if l.Inflight.Exists() && isHighPriority(thresholds) {
		l.DeclareAs(l.summary() + ", at high priority")
	} else {
		l.Declare()
	}
}

// clusterPaste returns a Limit's Paste for a cluster, with its keys spelt by the file's separator.
func clusterPaste(key clusterKey, separator string) func(int) string {
	return func(inflight int) string {
		thresholds := fmt.Sprintf("%s: %d", reader.Respell("maxRetries", separator), inflight)
		if key.highPriority {
			thresholds = "priority: HIGH, " + thresholds
		}
		return fmt.Sprintf("# In the cluster %s, in place of any such thresholds:\n%s:\n  thresholds: [{%s}]\n",
			suggest.Quote(key.name), reader.Respell("circuitBreakers", separator), thresholds)
	}
}

// clusterNames lists the clusters that a route's action sends to.
func clusterNames(action reader.Value) []string {
	var names []string
	for _, weighted := range repeated(action.Get("weightedClusters").Get("clusters")) {
		names = append(names, weighted.Get("name").Text())
	}
	if len(names) == 0 {
		return []string{action.Get("cluster").Text()}
	}
	return names
}

// clusterLimits finds the limits of the clusters that a route's action sends to.
func clusterLimits(action reader.Value) []*Limit {
	var limits []*Limit
	for _, name := range clusterNames(action) {
		key := clusterKey{name, isHighPriority(action)}
		found := reader.Nearest(action.Path, reader.SharedMap[clusters](action.Run)[key])
		limits = append(limits, found...)
		if len(found) == 0 {
			limits = append(limits, &Limit{
				At:    action,
				Paste: clusterPaste(key, action.Separator),
				Doubt: "Envoy allows 3 at once by default, but control planes raise that, " +
					"and the route's cluster is not among the files.",
			})
		}
	}
	return limits
}
