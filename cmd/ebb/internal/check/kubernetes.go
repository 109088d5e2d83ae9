package check

import (
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

func (v value) isObject() bool {
	return v.get("kind").text() != "" && (v.get("apiVersion").set() || v.get("metadata").set())
}

// isA reports whether v is a Kubernetes object of one of the kinds. Other projects have kinds of the same names.
func (v value) isA(group string, kinds ...string) bool {
	if !v.kubernetes || !slices.Contains(kinds, v.get("kind").text()) {
		return false
	}
	version := v.get("apiVersion").text()
	return version == "" || strings.HasPrefix(version, group+"/") || group == "" && !strings.Contains(version, "/")
}

// namespace is empty in many rendered charts. Such objects end up in one namespace, whose name the files do not give.
func (v value) namespace() string { return v.get("metadata").get("namespace").text() }

func (v value) name() string { return v.get("metadata").get("name").text() }

// objectName is a Kubernetes object's name, after its namespace if it has one.
func objectName(object value) string {
	return strings.TrimPrefix(object.namespace()+"/"+object.name(), "/")
}

// annotation finds an annotation, which must be a string.
func (v value) annotation(key string) value {
	return v.get("metadata").get("annotations").stringEntry(key)
}

// stringEntry finds a key, by its exact name, in a mapping whose values must be strings.
func (v value) stringEntry(key string) value {
	for _, field := range v.fields() {
		if field.key == key {
			field.claim()
			field.checkString("Kubernetes")
			return field
		}
	}
	return v.child(key, v.line, nil)
}

var notAString = lazy.Regexp(`^([-+]?[\d_]*\.?\d+|(?i:true|false|yes|no|on|off))$`)

// checkString reports a value that must be a string, and that YAML takes for a number or a boolean.
func (v value) checkString(program string) {
	if v.is(yamldoc.Scalar) && !v.node.Quoted && notAString().MatchString(v.text()) {
		v.report(ruleRejected, Error, "`"+v.key+"` must be a string, and without quotes it is not, so "+program+" rejects the whole configuration.", "Put the value in quotes.")
	}
}

// services has the Services among the files, by namespace/name.
type services map[string][]value

func readService(object value) bool {
	if object.isA("", "Service") {
		all, key := index[services](object.checker), object.namespace()+"/"+object.name()
		all[key] = append(all[key], object)
		object.input.context = true
	}
	return false
}

func (s source) findServices(namespace, name string) []value {
	return nearest(s.file, index[services](s.checker)[namespace+"/"+name])
}
