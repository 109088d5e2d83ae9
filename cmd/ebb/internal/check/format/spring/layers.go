package spring

import (
	"cmp"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file gathers resilience4j's settings from documents, and lays one document over another.

// These are the modules of resilience4j that are modelled, by their folded names.
const (
	retryModule   = "retry"
	breakerModule = "circuitbreaker"
)

// An entryKey names one block of settings, such as resilience4j.retry.instances.payments.
// A module's own settings are in the entry with no name.
type entryKey struct {
	module   string
	isConfig bool // it is under configs, for others to build on, and not under instances
	name     string
}

func (k entryKey) String() string {
	if k.isConfig {
		return "configs." + k.name
	}
	return k.name
}

// An entry is one block of settings.
type entry struct {
	at         reader.Value
	properties map[string]reader.Value // by folded key
}

func newEntry(block reader.Value) entry {
	e := entry{at: block, properties: map[string]reader.Value{}}
	for _, property := range block.Fields() {
		// Messages follow a file that is in kebab-case.
		if strings.Contains(property.Key, "-") {
			e.at.Separator = "-"
			property.Separator = "-"
		}
		e.properties[reader.Fold(property.Key)] = property
	}
	return e
}

func (e entry) get(name string) reader.Value {
	return e.properties[reader.Fold(name)].Or(e.at.Absent(reader.Respell(name, e.at.Separator)))
}

// parentKey names the config that the entry builds on: its baseConfig or, failing that, configs.default.
func (e entry) parentKey(module string) entryKey {
	name, _ := fillPlaceholders(e.get("baseConfig"))
	return entryKey{module: module, isConfig: true, name: cmp.Or(name, "default")}
}

// A layer is the entries of one document, or of several that have been merged.
type layer map[entryKey]entry

// readLayer gathers the entries of a document.
func readLayer(doc reader.Value) layer {
	l := layer{}
	for _, module := range doc.ExpandDottedKeys().Get("resilience4j").Fields() {
		moduleName := reader.Fold(module.Key)
		own := entry{at: module, properties: map[string]reader.Value{}}
		for _, group := range module.Fields() {
			switch key := reader.Fold(group.Key); {
			case key == "configs" || key == "instances" || key == "backends": // backends is an older name for instances
				for _, block := range group.Fields() {
					l[entryKey{moduleName, key == "configs", block.Key}] = newEntry(block)
				}
			case moduleName == retryModule && key != "tags" && key != "retryaspectorder" && key != "metrics":
				group.UnknownKey("Settings go under `instances.<name>` or `configs.<name>`.")
			default:
				own.properties[key] = group
			}
		}
		l[entryKey{module: moduleName}] = own
		module.MarkAllRead()
	}
	return l
}

// over returns a new layer that has the entries of base, with l's properties on top.
func (l layer) over(base layer) layer {
	merged := layer{}
	maps.Copy(merged, base)
	merged.add(l)
	return merged
}

// add puts another layer's properties on top of l's. The entries that l had are replaced, and not changed.
func (l layer) add(top layer) {
	for key, e := range top {
		merged := entry{at: e.at, properties: map[string]reader.Value{}}
		maps.Copy(merged.properties, l[key].properties)
		maps.Copy(merged.properties, e.properties)
		l[key] = merged
	}
}

// retryKeys lists the instances and configs of the retry module, in order of line.
func (l layer) retryKeys() []entryKey {
	var keys []entryKey
	for key := range l {
		if key.module == retryModule && key.name != "" {
			keys = append(keys, key)
		}
	}
	slices.SortFunc(keys, func(a, b entryKey) int {
		return cmp.Or(cmp.Compare(l[a].at.Line, l[b].at.Line), cmp.Compare(a.String(), b.String()))
	})
	return keys
}

// A fileKey names a file less its extension, since Spring reads application.properties and application.yml as one.
type fileKey struct {
	folder    string
	configMap *yamldoc.Node // nil unless the file is in one
	stem      string
}

func fileKeyOf(s reader.Source) fileKey {
	name := s.BaseName()
	return fileKey{filepath.Dir(s.Path), s.ConfigMap, strings.TrimSuffix(name, filepath.Ext(name))}
}

// files has the documents that set something for resilience4j, by file.
type files map[fileKey][]document

type document struct {
	layer      layer
	profile    string
	precedence int  // among the documents of one file, the higher wins
	hasImports bool // it has spring.config.import, which may bring in anything
}

func readDocument(doc reader.Value) document {
	return document{
		layer:      readLayer(doc.For(resilience4jTool)),
		profile:    profileOf(doc),
		precedence: slices.Index([]string{".yaml", ".yml", ".properties"}, filepath.Ext(doc.BaseName())),
		hasImports: findProperty(doc, "spring.config.import").IsSet(),
	}
}

func (all files) hasImports(key fileKey) bool {
	return slices.ContainsFunc(all[key], func(doc document) bool { return doc.hasImports })
}

// layersByProfile merges a file's documents into a layer for each profile that they name, and "" for the rest.
func (all files) layersByProfile(key fileKey) map[string]layer {
	docs := slices.Clone(all[key])
	slices.SortStableFunc(docs, func(a, b document) int { return cmp.Compare(a.precedence, b.precedence) })
	layers := map[string]layer{}
	for _, doc := range docs {
		if layers[doc.profile] == nil {
			layers[doc.profile] = layer{}
		}
		layers[doc.profile].add(doc.layer)
	}
	return layers
}
