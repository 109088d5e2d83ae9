package audit

import (
	"path/filepath"
	"slices"
	"strings"
)

// readKustomization reports the patches that may change a route or its limit. ebb does not apply them.
func readKustomization(doc value) bool {
	if !doc.isA("kustomize.config.k8s.io", "Kustomization", "Component") && !strings.HasPrefix(strings.ToLower(doc.baseName()), "kustomization.") {
		return false
	}
	var patches []value
	for _, key := range []string{"patches", "patchesJson6902", "patchesStrategicMerge", "replacements"} {
		patches = append(patches, doc.get(key).items()...)
	}
	doc.later = append(doc.later, func() {
		for _, patch := range patches {
			file := doc.seen[identity(filepath.Join(filepath.Dir(doc.file), patch.get("path").or(patch).text()))]
			if file != nil && file.known || patch.mentionsAFormat() {
				patch.claimAll()
				patch.report(ruleUnread, Warning, "This patch may change retries or their limit, and ebb does not apply patches.",
					"Render it: `kubectl kustomize DIR | ebb check -`.")
			}
		}
	})
	return false
}

func (v value) mentionsAFormat() bool {
	return v.mentionsFormat(foldText([]byte(v.text()))) || slices.ContainsFunc(v.children(), value.mentionsAFormat)
}
