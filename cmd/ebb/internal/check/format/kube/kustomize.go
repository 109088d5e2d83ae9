package kube

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
)

// KustomizeFormat reports the resources of a Kustomization that are not among the files, and the patches that may
// change a route or its limit.
var KustomizeFormat = reader.Format{Read: readKustomization}

const kustomizeFix = "Render it: `kubectl kustomize DIR | ebb check -`."

func readKustomization(doc reader.Value) bool {
	hasTheName := strings.HasPrefix(strings.ToLower(doc.BaseName()), "kustomization.")
	if hasTheName || Is(doc, "kustomize.config.k8s.io", "Kustomization", "Component") {
		doc.Run.AfterAllFiles(func() {
			reportResources(doc)
			reportPatches(doc)
		})
	}
	return false
}

func reportResources(doc reader.Value) {
	for _, resource := range itemsOf(doc, "resources", "bases", "components", "helmCharts") {
		path := resolvePath(resource)
		if resource.Text() == "" || doc.Run.FileAt(path) == nil && !doc.Run.HasFolder(path) {
			resource.Unread("What this brings in is not among the files, and may set retries.", kustomizeFix)
		}
	}
}

func reportPatches(doc reader.Value) {
	for _, patch := range itemsOf(doc, "patches", "patchesJson6902", "patchesStrategicMerge", "replacements") {
		file := doc.Run.FileAt(resolvePath(patch.Get("path").Or(patch)))
		if file != nil && file.Recognised || mentionsFormat(patch) {
			patch.MarkAllRead()
			patch.Unread("This patch may change retries or their limit, and ebb does not apply patches.", kustomizeFix)
		}
	}
}

// itemsOf returns the items of all the lists with these keys.
func itemsOf(doc reader.Value, keys ...string) []reader.Value {
	var items []reader.Value
	for _, key := range keys {
		items = append(items, doc.Get(key).Items()...)
	}
	return items
}

// resolvePath joins a value that is a relative path to the folder of its file.
func resolvePath(relative reader.Value) string {
	return filepath.Join(filepath.Dir(relative.Path), relative.Text())
}

// mentionsFormat reports whether any text within v has a format's keyword.
func mentionsFormat(v reader.Value) bool {
	return v.Run.MentionsFormat(reader.FoldText([]byte(v.Text()))) || slices.ContainsFunc(v.Children(), mentionsFormat)
}
