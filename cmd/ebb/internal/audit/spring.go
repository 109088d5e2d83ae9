package audit

import (
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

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
	for key, e := range l {
		properties := map[string]value{}
		maps.Copy(properties, base[key].properties)
		maps.Copy(properties, e.properties)
		merged[key] = entry{e.at, properties}
	}
	return merged
}

// collect gathers the entries under v, whose key is the end of path. Any run of keys may be joined by dots.
func (l layer) collect(v value, path []string) {
	if len(path) > 0 && fold(path[0]) != "resilience4j" {
		return
	}
	if len(path) >= 4 && slices.Contains([]string{"configs", "instances", "backends"}, fold(path[2])) {
		key := entryKey{fold(path[1]), fold(path[2]) == "configs", path[3]}
		e, seen := l[key]
		if !seen {
			e = entry{v, map[string]value{}}
		}
		if len(path) > 4 {
			v.key, _, _ = strings.Cut(path[4], "[")
			if strings.Contains(v.key, "-") {
				e.at.separator, v.separator = "-", "-"
			}
			e.properties[fold(v.key)] = v
		}
		if l[key] = e; len(path) > 4 {
			return
		}
	} else if len(path) >= 3 && fold(path[1]) == "retry" && !slices.Contains([]string{"configs", "instances", "backends", "tags", "retryaspectorder", "metrics"}, fold(path[2])) {
		v.key = path[2]
		v.unknown("Settings go under `instances.<name>` or `configs.<name>`.")
		return
	}
	for _, field := range v.fields() {
		// A name in brackets keeps its dots.
		parts := []string{strings.Trim(field.key, "[]")}
		if !strings.HasPrefix(field.key, "[") {
			parts = strings.Split(field.key, ".")
		}
		l.collect(field, slices.Concat(path, parts))
	}
}

// A springFile has a layer for each profile that its documents name, and "" for the rest.
type springFile map[string]layer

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
	profile := property(doc, "spring.config.activate.onprofile").or(property(doc, "spring.profiles"))
	if !profile.is(yamldoc.List) {
		return profile.text()
	}
	var names []string
	for _, item := range profile.items() {
		names = append(names, item.text())
	}
	return strings.Join(names, ",")
}

var profileFile = lazyPattern(`^application-(.+)\.ya?ml$`)

// beneath returns, for a file such as application-prod.yml, its profile and the application.yml that it overrides.
func beneath(s source) (profile string, base layer) {
	match := profileFile().FindStringSubmatch(filepath.Base(s.file))
	if match == nil {
		return "", nil
	}
	for _, name := range []string{"application.yml", "application.yaml"} {
		s.file = filepath.Join(filepath.Dir(s.file), name)
		if file := s.springFiles[s]; file != nil {
			return match[1], file[""]
		}
	}
	return match[1], nil
}

var placeholder = lazyPattern(`\$\{[^${}:]*:([^${}]*)\}`)

// springPlaceholders puts each ${name:default} at its default. Maven fills in @name@.
func springPlaceholders(text string) (string, bool) {
	const deepest = 5
	for range deepest {
		text = placeholder().ReplaceAllString(text, "$1")
	}
	return text, !strings.Contains(text, "${") && !strings.HasPrefix(text, "@")
}

var (
	simpleDuration = lazyPattern(`^\+?(\d+)(ns|us|ms|s|m|h|d|)$`)
	isoDuration    = lazyPattern(`^p(?:(\d+)d)?(?:t((?:\d+h)?(?:\d+m)?(?:\d+(?:\.\d+)?s)?))?$`)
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

func springBool(v value) (on, ok bool) {
	return scalar(v, "true or false", func(text string) (bool, bool) {
		i := slices.Index([]string{"true", "on", "yes", "1", "false", "off", "no", "0"}, strings.ToLower(text))
		return i >= 0 && i < 4, i >= 0
	})
}
