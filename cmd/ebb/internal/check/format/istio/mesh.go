package istio

import (
	"cmp"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/envoy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/format/kube"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// meshConfigs has each MeshConfig among the files.
type meshConfigs []reader.Value

// readMeshConfigs reads the mesh's defaults from istiod's ConfigMap, an IstioOperator or a chart's values.
func readMeshConfigs(doc reader.Value) (found bool) {
	candidates := []reader.Value{doc.Get("meshConfig")}
	switch spec := doc.Get("spec"); {
	case kube.Is(doc, "install.istio.io", "IstioOperator"):
		candidates = []reader.Value{spec.Get("meshConfig"), spec.Get("values").Get("meshConfig")}
	case doc.ConfigMapKey == "mesh":
		candidates = []reader.Value{doc}
	}
	for _, mesh := range candidates {
		if mesh.IsSet() {
			readMeshConfig(mesh.For(tool))
			found = true
		}
	}
	return found
}

func readMeshConfig(mesh reader.Value) {
	all := reader.Shared[meshConfigs](mesh.Run)
	*all = append(*all, mesh)

	limit := trafficPolicy{at: mesh, pool: defaultPool(mesh)}.limit(mesh)
	limit.Name = "meshConfig.defaultTrafficPolicy"
	limit.Declare()

	if retries := mesh.Get("defaultHttpRetryPolicy"); retries.IsSet() {
		kube.GiveRetries(mesh.Run, kube.AnyName)
		mesh.Run.AfterAllFiles(func() { publishMeshDefault(mesh, retries) })
	}
}

// publishMeshDefault publishes the policy of every service that has no VirtualService.
func publishMeshDefault(mesh, retries reader.Value) {
	d := readRetries(retries, retries, reader.Value{})
	d.Name = "meshConfig.defaultHttpRetryPolicy"
	envoy.UseLimits(d, newLookup(destination{host: anyHost}, mesh, mesh).limits(nil),
		"In a DestinationRule for *.local in the root namespace, set `trafficPolicy.connectionPool.http.maxRetries`.")
	envoy.CheckIdempotence(d, nil, "Keep the mesh's `retryOn` to "+envoy.SafeConditions+".")
	d.Publish()
}

// meshConfigsFor returns the MeshConfigs that may govern an object: those nearest to it, or one that is empty.
func meshConfigsFor(object reader.Value) []reader.Value {
	found := reader.Nearest(object.Path, *reader.Shared[meshConfigs](object.Run))
	if len(found) == 0 {
		return []reader.Value{{}}
	}
	return found
}

// defaultRetries returns the default policy of the mesh that retries most. It is absent if that is Istio's own.
func defaultRetries(meshes []reader.Value) reader.Value {
	retries := func(mesh reader.Value) int {
		policy := mesh.Get("defaultHttpRetryPolicy")
		if !policy.IsSet() {
			return defaultAttempts - 1
		}
		count, _ := policy.Get("attempts").Count(0)
		return count
	}
	most := slices.MaxFunc(meshes, func(a, b reader.Value) int { return cmp.Compare(retries(a), retries(b)) })
	return most.Get("defaultHttpRetryPolicy")
}

func defaultPool(mesh reader.Value) reader.Value {
	return mesh.Get("defaultTrafficPolicy").Get("connectionPool")
}
