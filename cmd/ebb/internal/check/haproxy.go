package check

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var haproxyTool = &tool{
	format: "haproxy", name: "HAProxy", spells: sameSpelling, unknownKeys: ruleRejected, plainCounts: true,
	durationForm: "a whole number with a unit, such as 1500ms",
	duration: func(text string) (time.Duration, bool) {
		d, ok := springDuration(text) // whose short form is the same
		return d, ok && simpleDuration().MatchString(text)
	},
}

var (
	haproxyProxy    = lazy.Regexp(`(?m)^[ \t]*(defaults([ \t]+[\w.:-]+)?|(backend|listen)[ \t]+[\w.:-]+)([ \t]+from[ \t]+\S+)?[ \t]*(#.*)?\r?$`)
	haproxyKeyword  = lazy.Regexp(`(?m)^\s*(server|server-template|retries|retry-on|timeout|mode)[ \t]+[^\s=:]`)
	haproxySections = []string{
		"global", "defaults", "frontend", "backend", "listen", "resolvers", "peers", "userlist", "mailers", "cache",
		"program", "ring", "http-errors", "log-forward", "fcgi-app", "crt-store", "traces", "acme",
	}
	haproxyConditions = []string{
		"none", "conn-failure", "empty-response", "junk-response", "response-timeout", "0rtt-rejected", "all-retryable-errors",
		"401", "403", "404", "408", "421", "425", "429", "500", "501", "502", "503", "504",
	}
)

var haproxySyntax = &syntax{
	recognises: func(name string, text []byte) bool {
		return !isCode(name) && !isYAMLLike(text) && containsAny(text, "defaults", "backend", "listen") && haproxyProxy().Match(text) && haproxyKeyword().Match(text)
	},
	parse: parseHAProxy,
}

// parseHAProxy gives a mapping of sections, each a mapping of directives.
func parseHAProxy(text []byte) ([]yamldoc.Document, error) {
	root := &yamldoc.Node{Kind: yamldoc.Map, Line: 1}
	section, number, count := root, 0, 0
	for line := range bytes.Lines(text) {
		number++
		line, _, _ = bytes.Cut(line, []byte("#"))
		var words []*yamldoc.Node
		for each := range strings.FieldsSeq(string(line)) {
			if count++; count > yamldoc.MaxValues {
				return nil, &yamldoc.Error{Line: number, Message: "more than the limit of a million words"}
			}
			words = append(words, word(strings.Trim(each, `"'`), number))
		}
		if len(words) == 0 {
			continue
		}
		// Some keywords are two words.
		if len(words) > 1 && slices.Contains([]string{"timeout", "option", "http-request", "tcp-request"}, words[0].Text) {
			words[1].Text = words[0].Text + " " + words[1].Text
			words = words[1:]
		}
		if field := directive(words); slices.Contains(haproxySections, field.Key) {
			field.Value.Kind = yamldoc.Map
			root.Fields, section = append(root.Fields, field), field.Value
		} else {
			section.Fields = append(section.Fields, field)
		}
	}
	return []yamldoc.Document{{Root: root}}, nil
}

// haproxyDefaults has the directives of each defaults section, by its folder and name. HAProxy reads a folder's files in order.
type haproxyDefaults map[[2]string][]value

func readHAProxy(doc value) bool {
	if doc.syntax != haproxySyntax {
		return false
	}
	defaults, folder := index[haproxyDefaults](doc.checker), filepath.Dir(filepath.Join(doc.file, doc.inside))
	for _, section := range doc.of(haproxyTool).fields() {
		header := strings.Fields(section.text())
		from := ""
		if i := slices.Index(header, "from"); i >= 0 && i+1 < len(header) {
			header, from = header[:i], header[i+1]
		}
		name := strings.Join(header, " ")
		var inherited []value
		if section.key != "defaults" || from != "" {
			inherited = defaults[[2]string{folder, from}]
		}
		switch directives := slices.Concat(inherited, section.fields()); section.key {
		case "defaults":
			defaults[[2]string{folder, name}], defaults[[2]string{folder, ""}] = directives, directives
		case "backend", "listen":
			judgeHAProxy(section, name, directives)
		case "resolvers": // its retries are of DNS queries
			section.claimAll()
		}
		for _, d := range append(section.fields(), section) {
			if d.key == ".if" {
				d.report(ruleUnread, Warning, "ebb does not evaluate conditions. It has read every branch, and the last wins.", "Check a file that has only the branch that runs.")
			}
		}
	}
	return true
}

func judgeHAProxy(section value, name string, directives []value) {
	get := func(key string) (last value) {
		for _, d := range directives {
			if d.key == key {
				d.claimAll()
				last = d
			}
		}
		return last
	}
	if !get("server").or(get("server-template")).or(get("dispatch")).set() {
		return
	}
	retries, on := get("retries"), get("retry-on")
	d := &draft{at: section, name: section.key + " " + name, attempts: byDefault(4), timeout: byDefault(time.Duration(0)), retryOn: byDefault([]string{"conn-failure"})}
	d.destinations = []string{name}
	count, ok := retries.count(0)
	d.attempts.state(count+1, ok)
	d.timeout.state(get("timeout server").duration(0))
	d.retryOn.state(haproxyRetryOn(on, get("mode").text() == "http"), on.set())
	if len(d.retryOn.value) == 0 {
		d.attempts.state(1, true)
	}
	has := func(condition string) bool { return slices.Contains(d.retryOn.value, condition) }
	d.timeoutIsFinal = !has("response-timeout") && !has("all-retryable-errors")
	get("option redispatch") // it changes the server, and not the count
	if d.retries() && (has("conn-failure") || has("all-retryable-errors")) {
		d.note("After a failed connection, a retry to the same server first waits for `timeout connect`, and at most 1s. Other retries do not wait.")
	}
	if !sparesPOST(get("http-request disable-l7-retry"), directives) {
		risky := slices.DeleteFunc(slices.Clone(d.retryOn.value), func(c string) bool { return c == "conn-failure" || c[0] == '0' || c[0] == '4' })
		d.repeatsWrites(risky, "Add `http-request disable-l7-retry if METH_POST`, and the same for PATCH.")
	}
	d.limit.implicit = !retries.set() && !on.set()
	d.fewerAttempts("retries", func(n int) string { return fmt.Sprintf("retries %d\n", n-1) })
	d.publish()
}

func haproxyRetryOn(on value, http bool) (conditions []string) {
	if on.set() && on.text() == "" {
		on.mustBe("none, or a list of conditions")
	}
	for _, word := range strings.Fields(on.text()) {
		switch {
		case on.unrendered():
			return []string{unknownCondition}
		case !slices.Contains(haproxyConditions, word):
			on.reject(suggest.Quote(word)+" is not a `retry-on` condition", "Use some of: "+strings.Join(haproxyConditions, ", ")+".")
		case word == "none" && on.text() != word:
			on.reject("`retry-on` has none beside other conditions", "Keep one or the other.")
		case word == "none":
		case http || word == "conn-failure":
			conditions = append(conditions, word)
		default:
			on.ignore("Outside `mode http`, only conn-failure is retried.", "Set `mode http`, or remove the other conditions.")
			if word == "all-retryable-errors" {
				conditions = append(conditions, "conn-failure")
			}
		}
	}
	return conditions
}

var (
	onlyReads  = lazy.Regexp(`^(unless |if ! ?)(METH_(GET|HEAD)( (\|\||or) METH_(GET|HEAD))*|\{ method( (GET|HEAD|OPTIONS|PUT|DELETE))+ \})$`)
	coversPOST = lazy.Regexp(`^if (METH_\w+ (\|\||or) )*(METH_POST|\{ method [A-Z ]*POST[A-Z ]* \})( (\|\||or) .*)?$`)
)

// sparesPOST reports whether a rule keeps every POST from being sent twice.
func sparesPOST(last value, directives []value) bool {
	return last.set() && slices.ContainsFunc(directives, func(d value) bool {
		return d.key == last.key && (d.text() == "" || onlyReads().MatchString(d.text()) || coversPOST().MatchString(d.text()))
	})
}
