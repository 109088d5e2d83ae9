package check

import (
	"cmp"
	"slices"
)

// istioMeshes has each MeshConfig among the files.
type istioMeshes []value

// readMesh reads the mesh's defaults from istiod's ConfigMap, an IstioOperator or a chart's values.
func readMesh(doc value) (known bool) {
	configs := []value{doc.get("meshConfig")}
	switch spec := doc.get("spec"); {
	case doc.isA("install.istio.io", "IstioOperator"):
		configs = []value{spec.get("meshConfig"), spec.get("values").get("meshConfig")}
	case doc.inside == "mesh":
		configs = []value{doc}
	}
	for _, mesh := range configs {
		if !mesh.set() {
			continue
		}
		mesh, known = mesh.of(istioTool), true
		meshes := stateOf[istioMeshes](doc.checker)
		*meshes = append(*meshes, mesh)
		if b := istioBackend(mesh, trafficPolicy{at: mesh, pool: meshPool(mesh)}); b.inflight.origin != "" {
			b.name = "meshConfig.defaultTrafficPolicy"
			b.list(b.summary())
		}
		if retries := mesh.get("defaultHttpRetryPolicy"); retries.set() {
			doc.setsRetriesFor("*")
			doc.later = append(doc.later, func() { judgeMeshDefault(mesh, retries) })
		}
	}
	return known
}

const anyHost = "(any).(any)" + clusterDomain

// judgeMeshDefault publishes the policy of every service that has no VirtualService.
func judgeMeshDefault(mesh, retries value) {
	d := istioDraft(retries, retries, value{})
	d.name = "meshConfig.defaultHttpRetryPolicy"
	anyService := destination{host: anyHost}
	backends := anyService.backends(mesh, mesh, nil)
	d.useBackends(backends, "In a DestinationRule for *.local in the root namespace, set `trafficPolicy.connectionPool.http.maxRetries`.")
	d.checkIdempotence(nil, "Keep the mesh's `retryOn` to connect-failure, refused-stream and reset-before-request.")
	d.publish()
}

// meshesOf returns the MeshConfigs that may govern an object: those nearest to it, or one that is empty.
func meshesOf(object value) []value {
	found := nearest(object.file, *stateOf[istioMeshes](object.checker))
	if len(found) == 0 {
		return []value{object.child("", object.line, nil)}
	}
	return found
}

// meshRetries is the default policy of the mesh that retries most.
func meshRetries(meshes []value) value {
	retries := func(mesh value) int {
		policy := mesh.get("defaultHttpRetryPolicy")
		if !policy.set() {
			return 2
		}
		count, _ := policy.get("attempts").count(0)
		return count
	}
	return slices.MaxFunc(meshes, func(a, b value) int { return cmp.Compare(retries(a), retries(b)) }).get("defaultHttpRetryPolicy")
}

func meshPool(mesh value) value { return mesh.get("defaultTrafficPolicy").get("connectionPool") }

func rootNamespace(mesh value) string {
	return cmp.Or(mesh.get("rootNamespace").text(), "istio-system")
}
