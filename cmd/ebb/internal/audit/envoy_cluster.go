package audit

// newCluster has Envoy's default limit.
func newCluster(at value, name string) *backend {
	return &backend{at: at, name: "cluster " + name, inflight: byDefault(3)}
}

func readCluster(cluster value) {
	name := cluster.get("name").text()
	b := newCluster(cluster, name)
	cluster.clusters[name] = append(cluster.clusters[name], b)
	b.noteOthers(cluster, "outlierDetection")
	for _, thresholds := range cluster.get("circuitBreakers").get("thresholds").list() {
		// Envoy uses the first entry of each priority, and routes have the default one.
		if priority := thresholds.get("priority").text(); priority == "HIGH" || priority == "1" {
			continue
		}
		b.noteOthers(thresholds, "maxConnections", "maxPendingRequests", "maxRequests")
		maxRetries, budget := thresholds.get("maxRetries"), thresholds.get("retryBudget")
		switch {
		case budget.set():
			budget.allow("budgetPercent", "minRetryConcurrency", "budgetInterval")
			percent := budget.get("budgetPercent")
			b.useRetryBudget(budget, percent.get("value").or(percent), maxRetries)
			b.list(b.summary())
		case maxRetries.set():
			b.at = maxRetries
			b.inflight.state(maxRetries.count(0))
			b.list(b.summary())
		}
		return
	}
}

// envoyBackends finds a route's clusters. One that is not among the files has the default limit.
func envoyBackends(action value) (backends []*backend) {
	var names []string
	for _, weighted := range action.get("weightedClusters").get("clusters").items() {
		names = append(names, weighted.get("name").text())
	}
	if len(names) == 0 {
		names = []string{action.get("cluster").text()}
	}
	for _, name := range names {
		b := nearest(action.file, action.clusters[name])
		if b == nil {
			b = newCluster(action, name)
			b.inflight.origin = Assumed
		}
		backends = append(backends, b)
	}
	return backends
}
