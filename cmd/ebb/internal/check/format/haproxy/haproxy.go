// Package haproxy reads HAProxy's configuration.
//
// A file is a list of sections. Each backend or listen section that has a server is one policy. It starts with the
// directives of a defaults section, the one that it names or else the latest, and the last directive of a name wins.
// HAProxy reads a folder's files in order, so they share their defaults. It has nothing that limits retries across
// calls.
package haproxy

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
)

// Format reads HAProxy's files.
var Format = reader.Format{Title: "HAProxy", Read: read, Syntax: syntax}

var tool = &reader.Tool{
	Format:             "haproxy",
	Name:               "HAProxy",
	RejectsUnknownKeys: true,
	PlainCounts:        true,
	ParseDuration:      reader.WholeDuration,
	DurationForm:       reader.WholeDurationForm,
}

// defaultsSections has the directives of each defaults section. The latest in a folder is also under the name "".
type defaultsSections map[defaultsKey]directives

type defaultsKey struct{ folder, name string }

// directives are those that apply to a section, the inherited ones first.
type directives []reader.Value

// last returns the directive of a name that takes effect, and marks all of that name as read.
func (all directives) last(name string) reader.Value {
	var last reader.Value
	for _, directive := range all {
		if directive.Key == name {
			directive.MarkAllRead()
			last = directive
		}
	}
	return last
}

func read(doc reader.Value) bool {
	if doc.Syntax != syntax {
		return false
	}
	defaults := reader.SharedMap[defaultsSections](doc.Run)
	folder := filepath.Dir(filepath.Join(doc.Path, doc.ConfigMapKey)) // a ConfigMap is like a folder
	for _, section := range doc.For(tool).Fields() {
		name, from := splitHeader(section.Text())
		all := directives(section.Fields())
		if section.Key != "defaults" || from != "" {
			all = slices.Concat(defaults[defaultsKey{folder, from}], all)
		}
		switch section.Key {
		case "defaults":
			defaults[defaultsKey{folder, name}] = all
			defaults[defaultsKey{folder, ""}] = all
		case "backend", "listen":
			publishProxy(section, name, all)
		case "resolvers":
			section.MarkAllRead() // its retries are of DNS queries
		}
		reportConditionals(section)
	}
	return true
}

// splitHeader splits what follows a section's keyword, such as "api from strict".
func splitHeader(header string) (name, from string) {
	words := strings.Fields(header)
	if i := slices.Index(words, "from"); i >= 0 && i+1 < len(words) {
		return strings.Join(words[:i], " "), words[i+1]
	}
	return strings.Join(words, " "), ""
}

// reportConditionals reports each .if in a section. One that comes before any section is itself taken for one.
func reportConditionals(section reader.Value) {
	for _, directive := range append(section.Fields(), section) {
		if directive.Key == ".if" {
			directive.Unread("ebb does not evaluate conditions. It has read every branch, and the last wins.",
				"Check a file that has only the branch that runs.")
		}
	}
}

// publishProxy publishes the policy of a backend or listen section, unless that sends requests nowhere.
func publishProxy(section reader.Value, name string, all directives) {
	if !all.last("server").Or(all.last("server-template")).Or(all.last("dispatch")).IsSet() {
		return
	}
	retries, on := all.last("retries"), all.last("retry-on")
	d := &reader.Draft{
		At:           section,
		Name:         section.Key + " " + name,
		Destinations: []string{name},
		Attempts:     reader.Default(4),
		RetryOn:      reader.Default([]string{"conn-failure"}),
		Timeout:      reader.Default(reader.Off),
	}
	count, ok := retries.Count(0)
	d.Attempts.Override(count+1, ok)
	d.Timeout.Override(all.last("timeout server").Duration(0))
	d.RetryOn.Override(readRetryOn(on, all.last("mode").Text() == "http"), on.IsSet())
	if len(d.RetryOn.Value) == 0 {
		d.Attempts = reader.Stated(1)
	}
	retriesOn := func(condition string) bool {
		return slices.Contains(d.RetryOn.Value, condition) || slices.Contains(d.RetryOn.Value, "all-retryable-errors")
	}
	d.TimeoutIsFinal = !retriesOn("response-timeout")
	all.last("option redispatch") // this changes the server and not the count, so it is only marked as read
	if d.Retries() && retriesOn("conn-failure") {
		d.Notef("After a failed connection, a retry to the same server first waits for `timeout connect`, " +
			"and at most 1s. Other retries do not wait.")
	}
	if !neverRetriesPOST(all) {
		d.ReportRepeatedWrites(slices.DeleteFunc(slices.Clone(d.RetryOn.Value), isRefusal),
			"Add `http-request disable-l7-retry if METH_POST`, and the same for PATCH.")
	}
	d.Limit.DefaultRetries = !retries.IsSet() && !on.IsSet()
	d.SuggestFewerAttempts("retries", func(attempts int) string { return fmt.Sprintf("retries %d\n", attempts-1) })
	d.Publish()
}

var conditionWords = []string{
	"none", "conn-failure", "empty-response", "junk-response", "response-timeout", "0rtt-rejected",
	"all-retryable-errors", "401", "403", "404", "408", "421", "425", "429", "500", "501", "502", "503", "504",
}

// isRefusal reports whether a condition means that the server did not act on the request.
func isRefusal(condition string) bool {
	return condition == "conn-failure" || condition == "0rtt-rejected" || strings.HasPrefix(condition, "4")
}

// readRetryOn lists the conditions of a retry-on directive that take effect.
func readRetryOn(on reader.Value, isHTTP bool) []string {
	if on.IsSet() && on.Text() == "" {
		on.Invalid("none, or a list of conditions")
	}
	var conditions []string
	for _, word := range strings.Fields(on.Text()) {
		switch {
		case on.ReportIfPlaceholder():
			return []string{reader.UnknownCondition}
		case !slices.Contains(conditionWords, word):
			on.Rejected(suggest.Quote(word)+" is not a `retry-on` condition",
				"Use some of: "+strings.Join(conditionWords, ", ")+".")
		case word == "none":
			if on.Text() != word {
				on.Rejected("`retry-on` has none beside other conditions", "Keep one or the other.")
			}
		case isHTTP || word == "conn-failure":
			conditions = append(conditions, word)
		default:
			on.Ignored("Outside `mode http`, only conn-failure is retried.",
				"Set `mode http`, or remove the other conditions.")
			if word == "all-retryable-errors" {
				conditions = append(conditions, "conn-failure")
			}
		}
	}
	return conditions
}

// These match the usual ways to write a rule's condition so that it holds for every POST.
var (
	unlessIdempotent = lazy.Regexp(`^(unless |if ! ?)` +
		`(METH_(GET|HEAD)( (\|\||or) METH_(GET|HEAD))*|\{ method( (GET|HEAD|OPTIONS|PUT|DELETE))+ \})$`)
	ifPOST = lazy.Regexp(`^if (METH_\w+ (\|\||or) )*(METH_POST|\{ method [A-Z ]*POST[A-Z ]* \})( (\|\||or) .*)?$`)
)

// neverRetriesPOST reports whether a rule keeps every POST from being sent twice.
func neverRetriesPOST(all directives) bool {
	const name = "http-request disable-l7-retry"
	return all.last(name).IsSet() && slices.ContainsFunc(all, func(rule reader.Value) bool {
		when := rule.Text()
		return rule.Key == name && (when == "" || unlessIdempotent().MatchString(when) || ifPOST().MatchString(when))
	})
}
