// Package spring reads resilience4j and Spring Cloud Gateway, from Spring Boot's YAML and properties files.
//
// Spring Boot treats a file as a set of dotted names, in any spelling, whose values may have placeholders. A document
// may belong to a profile, and application.yml lies under the other files of its folder. For resilience4j, the
// documents are therefore gathered into layers. Each retry instance is resolved through the layers and through the
// configs that it builds on, and its limit is the circuit breaker of the same name. A gateway's Retry filter is
// simpler: it stands alone, and has no limit.
package spring

import (
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// newTool returns the tool for settings that Spring Boot binds: it takes any spelling, and ignores unknown keys.
func newTool(format, name string) *reader.Tool {
	return &reader.Tool{
		Format:           format,
		Name:             name,
		AcceptsSpelling:  func(string, string) bool { return true },
		ParseDuration:    parseDuration,
		DurationForm:     reader.WholeDurationForm,
		FillPlaceholders: fillPlaceholders,
	}
}

// hasRootKey reports whether some key of a document is name, or starts with it and a dot.
func hasRootKey(doc reader.Value, name string) bool {
	return doc.Node != nil && slices.ContainsFunc(doc.Node.Fields, func(f yamldoc.Field) bool {
		first, _, _ := strings.Cut(f.Key, ".")
		return reader.SameKey(first, name)
	})
}

// findProperty finds a folded, dotted name, however its parts are nested.
func findProperty(v reader.Value, name string) reader.Value {
	var found reader.Value
	for _, field := range v.Fields() {
		key := reader.Fold(field.Key)
		if key == name {
			return field
		}
		if rest, ok := strings.CutPrefix(name, key+"."); ok {
			found = found.Or(findProperty(field, rest))
		}
	}
	return found
}

// profileOf returns the profiles or the platform that a document is for, or "" if it always applies.
func profileOf(doc reader.Value) string {
	profile := findProperty(doc, "spring.config.activate.onprofile").
		Or(findProperty(doc, "spring.config.activate.oncloudplatform")).
		Or(findProperty(doc, "spring.profiles"))
	if !profile.IsList() {
		return profile.Text()
	}
	var names []string
	for _, item := range profile.Items() {
		names = append(names, item.Text())
	}
	return strings.Join(names, ",")
}

// nameInProfile returns a policy's name, with its profile if it has one.
func nameInProfile(name, profile string) string {
	if profile == "" {
		return name
	}
	return name + " (profile " + profile + ")"
}

// placeholderWithDefault captures the name and the default in ${name:default}.
var placeholderWithDefault = lazy.Regexp(`\$\{([^${}:]*):([^${}]*)\}`)

// fillPlaceholders replaces each ${name:default} with its default, unless the document sets that name.
// It returns false if a placeholder is left, or one of Maven's, @name@.
func fillPlaceholders(v reader.Value) (string, bool) {
	const deepest = 5 // a default may itself be a placeholder
	text := v.Text()
	for range deepest {
		text = placeholderWithDefault().ReplaceAllStringFunc(text, func(placeholder string) string {
			match := placeholderWithDefault().FindStringSubmatch(placeholder)
			name, fallback := match[1], match[2]
			if namesSetIn(v.Source)[reader.Fold(name)] {
				return placeholder
			}
			return fallback
		})
	}
	return text, !strings.Contains(text, "${") && strings.Count(text, "@") < 2
}

// documentNames remembers the folded, dotted names that each document sets, by its root.
type documentNames map[*yamldoc.Node]map[string]bool

func namesSetIn(s reader.Source) map[string]bool {
	all := reader.SharedMap[documentNames](s.Run)
	if all[s.Root] == nil {
		all[s.Root] = map[string]bool{}
		addNames(all[s.Root], "", s.Root)
	}
	return all[s.Root]
}

func addNames(names map[string]bool, prefix string, node *yamldoc.Node) {
	for _, f := range node.Fields {
		name := prefix + reader.Fold(f.Key)
		names[name] = true
		addNames(names, name+".", f.Value)
	}
}

// isoDuration captures the days and the rest of a time such as p1dt2h, in lower case.
var isoDuration = lazy.Regexp(`^p(?:(\d+)d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:\.\d+)?s)?))?$`)

// parseDuration reads 500 (milliseconds), 2s or PT2S. Only the last form may have a fraction.
func parseDuration(text string) (time.Duration, bool) {
	text = strings.ToLower(text)
	match := isoDuration().FindStringSubmatch(text)
	if match == nil {
		return reader.WholeDuration(text)
	}
	dayCount, timeOfDay := match[1], match[2]
	days, _ := reader.WholeDuration("0" + dayCount + "d")
	rest, ok := reader.GoDuration("0s" + timeOfDay)
	return days + min(rest, reader.MaxDuration), ok && dayCount+timeOfDay != ""
}
