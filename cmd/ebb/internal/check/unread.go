package check

import (
	"slices"
	"strings"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// One rule finds what ebb does not read: a setting whose name speaks of retries,
// and that no reader has looked at, is reported. No format has to remember it.

// claim records that a reader has dealt with v.
func (v value) claim() {
	if v.node != nil {
		v.claimed[v.node] = true
	}
}

// claimAll is claim for v and all within it.
func (v value) claimAll() {
	v.claim()
	for _, inner := range v.children() {
		inner.claimAll()
	}
}

func (v value) partlyClaimed() bool {
	return v.claimed[v.node] || slices.ContainsFunc(v.children(), value.partlyClaimed)
}

func (v value) searchDocument() {
	v.kubernetes = v.isObject()
	if v.mayHoldUnclaimed(v.node) && !isJobFile(v.input.below) && !v.isOwnFile() {
		v.search(true)
	}
}

// mayHoldUnclaimed is a quick test that spares most documents the search.
func (c *checker) mayHoldUnclaimed(node *yamldoc.Node) bool {
	return mayName(node.Text) && !c.claimed[node] || slices.ContainsFunc(node.Items, c.mayHoldUnclaimed) ||
		slices.ContainsFunc(node.Fields, func(f yamldoc.Field) bool {
			return mayName(f.Key) && !c.claimed[f.Value] || f.Later != nil || c.mayHoldUnclaimed(f.Value)
		})
}

// isOwnFile reports a scenario, a baseline or a report of ebb's, which describe retries and set none.
func (v value) isOwnFile() bool {
	return v.get("clients").is(yamldoc.Map) && v.get("services").is(yamldoc.Map) && v.get("duration").set() ||
		v.get(baselineKey).set() || v.get("passedOver").set() || v.get("runs").set() && v.get("version").text() == "2.1.0"
}

// search reports the settings within v that no reader has claimed.
func (v value) search(top bool) {
	switch {
	case v.is(yamldoc.Scalar):
		if !v.claimed[v.node] && mayName(v.node.Text) {
			v.within().searchText([]byte(v.node.Text))
		}
		return
	case v.isJob(top) || v.isSchema():
		return
	case isJobGroup(v.get("apiVersion").text()):
		v.searchChartValues()
		return
	}
	for _, item := range v.items() {
		item.search(false)
	}
	// A setting may be a pair, as in an environment, a header or a JSON patch.
	paired := v.get("value").or(v.get("valueFrom"))
	for _, field := range v.fields() {
		switch {
		case !field.set() || isOtherSubject(field.key, top) || slices.Contains(notSettings, field.key):
		case paired.set() && field.is(yamldoc.Scalar) && field.node != paired.node && !v.claimed[field.node] && field.reportIfSetting(field.text(), paired):
		case !v.claimed[field.node] && field.reportIfSetting(field.key, field):
		case v.claimed[field.node] && retrySetting(field.key, true) != "":
		default:
			field.search(false)
		}
	}
}

// searchChartValues searches only what a delivery tool's object passes on to the application.
func (v value) searchChartValues() {
	for _, inner := range v.children() {
		if slices.Contains([]string{"values", "helm", "patches", "kustomize"}, inner.key) {
			inner.search(false)
		} else {
			inner.searchChartValues()
		}
	}
}

// notSettings are keys under which retries are described or repeated, and not set.
var notSettings = []string{"description", "managedFields", "kubectl.kubernetes.io/last-applied-configuration"}

// reportIfSetting reports v if name, given that value, sets retries.
func (v value) reportIfSetting(name string, given value) bool {
	isBlock := !given.is(yamldoc.Scalar)
	part := retrySetting(name, isBlock)
	switch {
	case part == "", isBlock && (given.partlyClaimed() || given.isSchema()):
		return false
	case !isBlock && len(given.node.Items) == 0 && !isSettingValue(name, given.text()): // a directive has its arguments as items
		return false
	}
	v.reportUnread(v.line, part, given.numbers(nil))
	return true
}

// numbers adds the values within v that are safe to repeat.
func (v value) numbers(found []string) []string {
	if settingLike().MatchString(v.text()) {
		return append(found, v.text())
	}
	for _, inner := range v.children() {
		found = inner.numbers(found)
	}
	return found
}

func (s source) reportUnread(line int, name string, numbers []string) {
	s.add(Finding{
		Place: s.at(line), Rule: ruleUnread, Severity: Warning, About: strings.TrimSpace(name + " " + strings.Join(numbers, " ")),
		Reason: suggest.Quote(name) + " sets retries in a way that ebb does not read.",
		Fix: "If this is a template, a patch or a proxy's input, check what it becomes, such as Envoy's /config_dump. " +
			"Otherwise try the policy with `ebb sim --policy`, and accept this finding.",
	})
}

// isJob reports a job, whose retries run it again. A whole document is one only if it has steps: any chart's values may have a script.
func (v value) isJob(top bool) bool {
	return !v.kubernetes && slices.ContainsFunc(jobKeys, func(key string) bool { return v.get(key).set() && (!top || key == "steps") })
}

func (v value) isSchema() bool {
	return v.get("$ref").set() || v.get("type").text() == "object" && v.get("properties").set() ||
		slices.Contains([]string{"integer", "number", "boolean"}, v.get("type").text())
}
