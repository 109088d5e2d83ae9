// Package grpc reads a gRPC service config, as gRFC A6 defines it.
//
// Each entry of methodConfig is one policy, for the methods that it names. It has a retryPolicy or a hedgingPolicy,
// and the config's one retryThrottling is the limit for them all. The settings have few defaults, and one bad value
// makes a client drop the whole config. So most of this package checks form, and it follows grpc-go where the
// implementations differ.
package grpc

import (
	"bytes"
	"cmp"
	"fmt"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
)

// Format reads service configs.
var Format = reader.Format{
	Title:      "gRPC service configs",
	Keywords:   []string{"methodconfig"},
	Read:       read,
	ReadBroken: readBroken,
}

var tool = &reader.Tool{
	Format:          "grpc",
	Name:            "gRPC",
	AcceptsSpelling: strings.EqualFold,
	OnUnusualSpelling: func(v reader.Value, name string) {
		v.Ignored("grpc-go reads "+suggest.Quote(v.Key)+" in any letter case, but grpc-js and others drop it.",
			"Write `"+name+"`.")
	},
	QuotedNumbersRejectedBy: "grpc-go",
	PlainCounts:             true,
	ParseDuration:           reader.ProtoDuration,
	DurationForm:            reader.ProtoDurationForm,
}

func read(doc reader.Value) bool {
	config := doc.Get("serviceConfig").Or(doc) // it is wrapped where it is published in DNS
	if !config.Get("methodConfig").IsSet() {
		return false
	}
	config = config.For(tool)
	if config.NonJSONLine > 0 {
		reportNotJSON(config.Source)
	}
	throttle := readThrottle(config.Get("retryThrottling"))
	named := map[string]bool{}
	for i, entry := range config.Get("methodConfig").List() {
		if entry.IsSet() && !entry.IsMap() {
			entry.Invalid("a list of objects")
			continue
		}
		methods := readMethods(entry, named)
		d := readEntry(entry)
		d.Name = entryName(i, methods)
		d.Destinations = methods
		checkIdempotence(d, methods)
		throttle.apply(d)
		d.Publish()
	}
	return true
}

var startsLikeJSON = lazy.Regexp(`\A\s*[{/]`)

// readBroken reports a file that is too far from JSON to read, if it was meant to be a service config.
func readBroken(s reader.Source, text []byte) bool {
	if s.NonJSONLine == 0 || reader.IsTemplate(text) || !bytes.Contains(text, []byte(`"methodConfig"`)) {
		return false
	}
	if !reader.HasExtension(s.BaseName(), ".json") && !startsLikeJSON().Match(text) {
		return false
	}
	reportNotJSON(s)
	return true
}

func reportNotJSON(s reader.Source) {
	s.AddFinding(audit.Finding{
		Place:    s.PlaceOf(s.NonJSONLine),
		Rule:     audit.RuleRejected,
		Severity: audit.Error,
		Reason:   "This is not valid JSON, so gRPC rejects the whole configuration.",
		Fix: "Write JSON: no comments, no comma before a closing bracket, " +
			"and double quotes around keys and strings.",
	})
}

// readMethods returns the methods that an entry names, as service/method with * for any.
// It adds them to named, since a config may name each only once.
func readMethods(entry reader.Value, named map[string]bool) []string {
	var methods []string
	names := entry.Get("name")
	for _, name := range names.List() {
		if name.IsSet() && !name.IsMap() {
			name.Invalid(`a list of objects, such as [{"service": "shop.Orders"}]`)
			continue
		}
		service, method := name.Get("service"), name.Get("method")
		checkString(service)
		checkString(method)
		path := cmp.Or(service.Text(), "*") + "/" + cmp.Or(method.Text(), "*")
		if service.Text() == "" && method.Text() != "" {
			name.Rejected("This name has a `method` and no `service`", "Add its `service`.")
		} else if named[path] {
			name.Rejected(suggest.Quote(path)+" is named twice", "Keep it in one `methodConfig` entry.")
		}
		named[path] = true
		methods = append(methods, path)
	}
	if !names.IsSet() || names.IsList() && len(names.Items()) == 0 {
		entry.Ignored("This entry has no `name`, so it applies to no method.",
			"For every method, add `\"name\": [{}]`.")
	}
	return methods
}

// checkString reports a value that is not a string. A bare word in a file that is not JSON needs no second finding.
func checkString(v reader.Value) {
	if v.IsSet() && !v.Node.Quoted && (v.NonJSONLine == 0 || !v.IsScalar()) {
		v.Invalid("a string")
	}
}

func entryName(position int, methods []string) string {
	name := fmt.Sprintf("methodConfig[%d]", position)
	if len(methods) > 0 {
		name += " " + methods[0]
	}
	if len(methods) > 1 {
		name += fmt.Sprintf(" (+%d)", len(methods)-1)
	}
	return name
}

// readEntry reads the policy of one entry of methodConfig.
func readEntry(entry reader.Value) *reader.Draft {
	d := &reader.Draft{
		At:              entry,
		Attempts:        reader.Default(1),
		TotalTimeout:    reader.Default(reader.Off),
		TotalTimeoutFix: "Raise `timeout`, or lower `maxAttempts` or the backoff.",
	}
	timeout := entry.Get("timeout")
	d.TotalTimeout.Override(timeout.Duration(0))
	if d.TotalTimeout == reader.Stated(reader.Off) {
		timeout.Report(audit.RuleRejected, audit.Error,
			"A `timeout` of zero is not \"none\": grpc-go fails every call at once.", "Remove `timeout`, or raise it.")
	}
	checkOtherSettings(entry)
	entry.ForbidKeys("Move it to the top level, beside `methodConfig`.", "retryThrottling")
	entry.ForbidKeys("Did you mean `retryPolicy`?", "retry", "retries")

	retry, hedging := entry.Get("retryPolicy"), entry.Get("hedgingPolicy")
	if retry.IsSet() && hedging.IsSet() {
		hedging.Rejected("`retryPolicy` and `hedgingPolicy` are both set", "Keep one of them.")
	}
	if retry.IsSet() {
		readRetryPolicy(d, retry)
	} else if hedging.IsSet() {
		readHedgingPolicy(d, hedging)
	}
	return d
}

// checkOtherSettings checks what has nothing to do with retries, since one bad value takes the policy down with it.
func checkOtherSettings(entry reader.Value) {
	wait := entry.Get("waitForReady")
	if wait.IsSet() && (wait.Node.Quoted || wait.Text() != "true" && wait.Text() != "false") {
		wait.Invalid("true or false")
	}
	entry.Get("maxRequestMessageBytes").Count(0)
	entry.Get("maxResponseMessageBytes").Count(0)
}
