package check

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/lazy"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

var grpcTool = &tool{
	format: "grpc", name: "gRPC", spells: strings.EqualFold, unknownKeys: ruleIgnored, wantsBareNumbers: "grpc-go",
	plainCounts: true, duration: protoDuration, durationForm: protoDurationForm,
	misspelt: func(v value, name string) {
		v.ignore("grpc-go reads "+suggest.Quote(v.key)+" in any letter case, but grpc-js and others drop it.", "Write `"+name+"`.")
	},
}

const grpcMostAttempts = 5

// grpcCodes is indexed by number.
var grpcCodes = []string{
	"OK", "CANCELLED", "UNKNOWN", "INVALID_ARGUMENT", "DEADLINE_EXCEEDED", "NOT_FOUND", "ALREADY_EXISTS",
	"PERMISSION_DENIED", "RESOURCE_EXHAUSTED", "FAILED_PRECONDITION", "ABORTED", "OUT_OF_RANGE",
	"UNIMPLEMENTED", "INTERNAL", "UNAVAILABLE", "DATA_LOSS", "UNAUTHENTICATED",
}

// grpcUncertainCodes can come back after the server has acted.
var grpcUncertainCodes = []string{"CANCELLED", "UNKNOWN", "DEADLINE_EXCEEDED", "INTERNAL", "DATA_LOSS"}

// grpcWrite matches the methods whose names suggest that twice is not the same as once.
var grpcWrite = lazy.Regexp(`/(Batch)?(Add|Append|Charge|Commit|Create|Increment|Insert|Pay|Place|Post|Publish|Send|Submit|Transfer)([A-Z]|$)`)

// readGRPC reads a service config, as gRFC A6 defines it.
func readGRPC(config value) bool {
	config = config.get("serviceConfig").or(config) // as published in DNS
	if !config.get("methodConfig").set() {
		return false
	}
	config = config.of(grpcTool)
	if config.notJSON > 0 {
		config.rejectJSON(config.notJSON)
	}
	throttling := config.get("retryThrottling")
	budget, reserve := grpcThrottle(throttling)
	seen := map[string]bool{}
	for i, entry := range config.get("methodConfig").list() {
		if entry.set() && !entry.is(yamldoc.Map) {
			entry.mustBe("a list of objects")
			continue
		}
		methods := grpcMethods(entry, seen)
		d := &draft{
			at: entry, name: fmt.Sprintf("methodConfig[%d]", i), attempts: byDefault(1), total: byDefault(time.Duration(0)),
			destinations: methods, budget: budget, reserve: reserve, fitFix: "Raise `timeout`, or lower `maxAttempts` or the backoff.",
		}
		if len(methods) > 0 {
			d.name += " " + methods[0]
		}
		if len(methods) > 1 {
			d.name += fmt.Sprintf(" (+%d)", len(methods)-1)
		}
		d.total.state(entry.get("timeout").duration(0))
		if d.total.origin == Stated && d.total.value == 0 {
			entry.get("timeout").report(ruleRejected, Error, "A `timeout` of zero is not \"none\": grpc-go fails every call at once.", "Remove `timeout`, or raise it.")
		}
		grpcOtherSettings(entry)
		entry.misplaced("Move it to the top level, beside `methodConfig`.", "retryThrottling")
		entry.misplaced("Did you mean `retryPolicy`?", "retry", "retries")

		retry, hedging := entry.get("retryPolicy"), entry.get("hedgingPolicy")
		switch {
		case retry.set():
			if hedging.set() {
				hedging.reject("`retryPolicy` and `hedgingPolicy` are both set", "Keep one of them.")
			}
			grpcRetry(d, retry)
		case hedging.set():
			grpcHedging(d, hedging)
		}
		grpcIdempotence(d, methods)
		grpcLimit(d, throttling)
		d.publish()
	}
	return true
}

func grpcMethods(entry value, seen map[string]bool) (methods []string) {
	for _, name := range entry.get("name").list() {
		if name.set() && !name.is(yamldoc.Map) {
			name.mustBe(`a list of objects, such as [{"service": "shop.Orders"}]`)
			continue
		}
		for _, part := range []value{name.get("service"), name.get("method")} {
			if part.set() && !part.node.Quoted && (part.notJSON == 0 || !part.is(yamldoc.Scalar)) {
				part.mustBe("a string")
			}
		}
		service, method := name.get("service").text(), name.get("method").text()
		path := cmp.Or(service, "*") + "/" + cmp.Or(method, "*")
		if service == "" && method != "" {
			name.reject("This name has a `method` and no `service`", "Add its `service`.")
		} else if seen[path] {
			name.reject(suggest.Quote(path)+" is named twice", "Keep it in one `methodConfig` entry.")
		}
		seen[path] = true
		methods = append(methods, path)
	}
	if names := entry.get("name"); !names.set() || names.is(yamldoc.List) && len(names.items()) == 0 {
		entry.ignore("This entry has no `name`, so it applies to no method.", "For every method, add `\"name\": [{}]`.")
	}
	return methods
}

func grpcRequired(block value, name, example string) value {
	v := block.get(name)
	if !v.set() {
		block.reject("`"+name+"` is missing and has no default", fmt.Sprintf("Add `%q: %s`.", name, example))
	}
	return v
}

func grpcAttempts(d *draft, attempts value) {
	d.attempts = assumed(1)
	count, ok := attempts.count(0)
	switch {
	case ok && count < 2:
		attempts.reject("`maxAttempts` counts the first call and must be 2 or more", "Raise it or, for no retries, remove the whole policy.")
	case ok && count > grpcMostAttempts:
		attempts.report(ruleClamped, Warning, fmt.Sprintf("`maxAttempts` is %d, and gRPC silently makes that %d.", count, grpcMostAttempts),
			"Write 5, or raise the limit in the client (in Go, `grpc.WithMaxCallAttempts`).")
	}
	d.attempts.state(max(1, min(count, grpcMostAttempts)), ok)
}

func grpcRetry(d *draft, retry value) {
	d.at = retry
	retry.allow("maxAttempts", "initialBackoff", "maxBackoff", "backoffMultiplier", "retryableStatusCodes", "perAttemptRecvTimeout")
	grpcAttempts(d, grpcRequired(retry, "maxAttempts", "3"))
	d.base, d.cap, d.factor, d.spread = assumed(time.Second), assumed(30*time.Second), assumed(2.0), byDefault(0.2)
	d.base.state(grpcRequired(retry, "initialBackoff", `"0.1s"`).duration(1))
	d.cap.state(grpcRequired(retry, "maxBackoff", `"10s"`).duration(1))
	d.factor.state(grpcRequired(retry, "backoffMultiplier", "2").positive())
	if d.base.origin == Stated && d.cap.origin == Stated && d.cap.value < d.base.value {
		retry.get("initialBackoff").report(ruleClamped, Warning, "`initialBackoff` is above `maxBackoff`, which cuts it short.", "Raise `maxBackoff`.")
	}
	if !retry.get("maxAttempts").set() {
		d.attempts, d.spread, d.fullJitter = byDefault(ebb.Unlimited), setting[float64]{}, true
		d.note("Shown as Google's generated Go clients read it: with no `maxAttempts` they retry until the deadline, with full jitter.")
	}
	if retry.get("perAttemptRecvTimeout").set() {
		d.note("`perAttemptRecvTimeout` is experimental, is not read by grpc-go, and is not modelled.")
	}
	codes := grpcRequired(retry, "retryableStatusCodes", `["UNAVAILABLE"]`)
	d.retryOn.state(grpcCodeList(codes), true)
	if codes.is(yamldoc.List) && len(codes.items()) == 0 {
		codes.reject("`retryableStatusCodes` is empty", "List a code, such as \"UNAVAILABLE\", or remove the `retryPolicy`.")
	}
	if len(d.retryOn.value) == 0 {
		d.attempts.state(1, true)
	}
}

func grpcHedging(d *draft, hedging value) {
	d.at, d.fitFix = hedging, "Raise `timeout`, or lower `maxAttempts` or `hedgingDelay`."
	hedging.allow("maxAttempts", "hedgingDelay", "nonFatalStatusCodes")
	grpcAttempts(d, grpcRequired(hedging, "maxAttempts", "2"))
	d.hedge = byDefault(time.Duration(0))
	if d.hedge.state(hedging.get("hedgingDelay").duration(0)); d.hedge.value == 0 {
		d.hedge.value = time.Nanosecond
		d.note("With no `hedgingDelay`, every attempt is sent at once.")
	}
	d.retryOn.state(grpcCodeList(hedging.get("nonFatalStatusCodes")), true)
	d.note("grpc-go and C-core do not hedge: they make one attempt.")
}

func grpcCodeList(codes value) (names []string) {
	for _, code := range codes.list() {
		name := strings.ToUpper(code.text())
		switch n, err := strconv.Atoi(name); {
		case err == nil && n >= 0 && n < len(grpcCodes) && !code.node.Quoted:
			name = grpcCodes[n]
		case code.unrendered():
			name = unknownCondition
		case !slices.Contains(grpcCodes, name):
			fix := "Use a name such as \"UNAVAILABLE\", or its number."
			if near := suggest.Nearest(name, grpcCodes); near != "" {
				fix = fmt.Sprintf("Did you mean %q?", near)
			}
			code.reject(suggest.Quote(code.text())+" is not a status code", fix)
			continue
		case name != code.text():
			code.report(ruleRejected, Warning, "grpc-go takes status codes only in upper case, and rejects the whole configuration.", fmt.Sprintf("Write %q.", name))
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func grpcIdempotence(d *draft, methods []string) {
	codes := slices.DeleteFunc(slices.Clone(d.retryOn.value), func(code string) bool { return !slices.Contains(grpcUncertainCodes, code) })
	cause, without := some(codes)+" can come back after the server has acted", "these `retryableStatusCodes`"
	if d.hedge.value > 0 {
		cause, without = "A hedge is sent while the server is still at work", "a `hedgingPolicy`"
	} else if len(codes) == 0 {
		return
	}
	var writes []string
	severity := Info // only a wildcard, which may cover no writes
	for _, method := range methods {
		if grpcWrite().MatchString(method) {
			writes, severity = append(writes, method[strings.LastIndex(method, "/")+1:]), Warning
		} else if strings.HasSuffix(method, "/*") {
			writes = append(writes, method)
		}
	}
	if d.retries() && len(writes) > 0 {
		d.report(ruleNonIdempotent, severity, fmt.Sprintf("%s, so %s may run twice.", cause, some(writes)),
			"Unless the server drops repeats, give methods that write their own entry, without "+without+".")
	}
}
