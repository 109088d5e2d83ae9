package check

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// This file is Spring Boot's side of resilience4j: dotted keys, profiles, placeholders and times.

// An entryKey names one block, such as resilience4j.retry.instances.payments.
type entryKey struct {
	module string // retry, circuitbreaker, timelimiter, …
	shared bool   // under configs, not instances
	name   string
}

// An entry has its properties by folded key.
type entry struct {
	at         value
	properties map[string]value
}

func (e entry) get(name string) value {
	return e.properties[fold(name)].or(e.at.child(respell(name, e.at.separator), e.at.line, nil))
}

// A layer is the entries of one profile, or of none.
type layer map[entryKey]entry

// over returns the entries of base, with l's properties on top.
func (l layer) over(base layer) layer {
	merged := layer{}
	maps.Copy(merged, base)
	merged.add(l)
	return merged
}

func (l layer) add(top layer) {
	for key, e := range top {
		properties := map[string]value{}
		maps.Copy(properties, l[key].properties)
		maps.Copy(properties, e.properties)
		l[key] = entry{e.at, properties}
	}
}

// collect gathers the entries of a document. A module's own settings are in the entry with no name.
func (l layer) collect(doc value) {
	for _, module := range doc.nested().get("resilience4j").fields() {
		own := entry{module, map[string]value{}}
		for _, group := range module.fields() {
			switch kind := fold(group.key); {
			case slices.Contains([]string{"configs", "instances", "backends"}, kind):
				for _, block := range group.fields() {
					l[entryKey{fold(module.key), kind == "configs", block.key}] = newEntry(block)
				}
			case fold(module.key) == "retry" && !slices.Contains([]string{"tags", "retryaspectorder", "metrics"}, kind):
				group.unknown("Settings go under `instances.<name>` or `configs.<name>`.")
			default:
				own.properties[kind] = group
			}
		}
		l[entryKey{module: fold(module.key)}] = own
		module.claimAll()
	}
}

func newEntry(block value) entry {
	e := entry{block, map[string]value{}}
	for _, v := range block.fields() {
		if strings.Contains(v.key, "-") {
			e.at.separator, v.separator = "-", "-"
		}
		e.properties[fold(v.key)] = v
	}
	return e
}

// hasRootKey reports whether some key of a document is name, or starts with it and a dot.
func hasRootKey(doc value, name string) bool {
	return doc.node != nil && slices.ContainsFunc(doc.node.Fields, func(f yamldoc.Field) bool {
		first, _, _ := strings.Cut(f.Key, ".")
		return foldsAlike(first, name)
	})
}

// property finds a dotted name, however its parts are nested.
func property(v value, name string) (found value) {
	for _, field := range v.fields() {
		if key := fold(field.key); key == name {
			return field
		} else if rest, ok := strings.CutPrefix(name, key+"."); ok {
			found = found.or(property(field, rest))
		}
	}
	return found
}

func profileOf(doc value) string {
	profile := property(doc, "spring.config.activate.onprofile").or(property(doc, "spring.config.activate.oncloudplatform")).or(property(doc, "spring.profiles"))
	if !profile.is(yamldoc.List) {
		return profile.text()
	}
	var names []string
	for _, item := range profile.items() {
		names = append(names, item.text())
	}
	return strings.Join(names, ",")
}

// A springName is a file less its extension. Spring reads application.properties and application.yml as one.
type springName struct {
	folder    string
	configMap *yamldoc.Node
	stem      string
}

// springFiles has the documents of each such file.
type springFiles map[springName][]springDocument

type springDocument struct {
	rank    int // the higher wins
	profile string
	imports bool
	layer
}

func (files springFiles) imports(name springName) bool {
	return slices.ContainsFunc(files[name], func(doc springDocument) bool { return doc.imports })
}

func springNameOf(s source) springName {
	name := s.baseName()
	return springName{filepath.Dir(s.file), s.configMap, strings.TrimSuffix(name, filepath.Ext(name))}
}

func springRank(s source) int {
	return slices.Index([]string{".yaml", ".yml", ".properties"}, filepath.Ext(s.baseName()))
}

// layers has one for each profile that a file's documents name, and "" for the rest.
func (files springFiles) layers(name springName) map[string]layer {
	docs := slices.SortedStableFunc(slices.Values(files[name]), func(a, b springDocument) int { return a.rank - b.rank })
	layers := map[string]layer{}
	for _, doc := range docs {
		if layers[doc.profile] == nil {
			layers[doc.profile] = layer{}
		}
		layers[doc.profile].add(doc.layer)
	}
	return layers
}

var mavenProperty = lazy.Regexp(`(?m)(^\s*|[:,-][ \t]+|[\[{,])(@[\w.-]+@)`)

// escapeMavenProperties makes YAML of a file that Maven has yet to fill in, where a value cannot start with @.
func escapeMavenProperties(text []byte) []byte {
	return mavenProperty().ReplaceAll(text, []byte("${1}_$2"))
}

var placeholder = lazy.Regexp(`\$\{([^${}:]*):([^${}]*)\}`)

// springPlaceholders puts each ${name:default} at its default, unless the document sets that name. Maven fills in @name@.
func springPlaceholders(v value) (string, bool) {
	const deepest = 5
	text := v.text()
	for range deepest {
		text = placeholder().ReplaceAllStringFunc(text, func(whole string) string {
			if parts := placeholder().FindStringSubmatch(whole); !v.propertyNames()[fold(parts[1])] {
				return parts[2]
			}
			return whole
		})
	}
	return text, !strings.Contains(text, "${") && strings.Count(text, "@") < 2
}

// springProperties has the folded, dotted names that each document sets.
type springProperties map[*yamldoc.Node]map[string]bool

func (s source) propertyNames() map[string]bool {
	all := index[springProperties](s.checker)
	if all[s.tree] == nil {
		all[s.tree] = map[string]bool{}
		addNames(all[s.tree], "", s.tree)
	}
	return all[s.tree]
}

func addNames(names map[string]bool, prefix string, node *yamldoc.Node) {
	for _, f := range node.Fields {
		name := prefix + fold(f.Key)
		names[name] = true
		addNames(names, name+".", f.Value)
	}
}

var (
	simpleDuration = lazy.Regexp(`^\+?(\d+)(ns|us|ms|s|m|h|d|)$`)
	isoDuration    = lazy.Regexp(`^p(?:(\d+)d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:\.\d+)?s)?))?$`)
)

// springDuration reads 500 (milliseconds), 2s or PT2S. The short form has no fractions.
func springDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(text)
	var days, rest string
	if m := simpleDuration().FindStringSubmatch(text); m != nil {
		switch m[2] {
		case "d":
			days = m[1]
		case "":
			rest = m[1] + "ms"
		default:
			rest = m[1] + m[2]
		}
	} else if m := isoDuration().FindStringSubmatch(text); m != nil {
		days, rest = m[1], m[2]
	}
	count, _ := strconv.ParseUint("0"+days, 10, 15)
	d, err := time.ParseDuration("0s" + rest)
	return time.Duration(count)*24*time.Hour + min(d, longest), err == nil && days+rest != ""
}
