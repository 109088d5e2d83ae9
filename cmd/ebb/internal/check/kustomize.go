package check

import (
	"path/filepath"
	"slices"
	"strings"
)

const renderKustomization = "Render it: `kubectl kustomize DIR | ebb check -`."

// readKustomization reports the resources that are not among the files, and the patches that may change a route or its limit.
func readKustomization(doc value) bool {
	if !doc.isA("kustomize.config.k8s.io", "Kustomization", "Component") && !strings.HasPrefix(strings.ToLower(doc.baseName()), "kustomization.") {
		return false
	}
	itemsOf := func(keys ...string) (items []value) {
		for _, key := range keys {
			items = append(items, doc.get(key).items()...)
		}
		return items
	}
	locate := func(path value) string { return identity(filepath.Join(filepath.Dir(doc.file), path.text())) }
	doc.later = append(doc.later, func() {
		for _, resource := range itemsOf("resources", "bases", "components", "helmCharts") {
			if path := locate(resource); resource.text() == "" || doc.seen[path] == nil && !doc.folders[path] {
				resource.report(ruleUnread, Warning, "What this brings in is not among the files, and may set retries.", renderKustomization)
			}
		}
		for _, patch := range itemsOf("patches", "patchesJson6902", "patchesStrategicMerge", "replacements") {
			file := doc.seen[locate(patch.get("path").or(patch))]
			if file != nil && file.known || patch.mentionsAFormat() {
				patch.claimAll()
				patch.report(ruleUnread, Warning, "This patch may change retries or their limit, and ebb does not apply patches.", renderKustomization)
			}
		}
	})
	return false
}

func (v value) mentionsAFormat() bool {
	return v.mentionsFormat(foldText([]byte(v.text()))) || slices.ContainsFunc(v.children(), value.mentionsAFormat)
}
