package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/sim/yamldoc"
)

var springGatewayTool = &tool{
	format: "spring-cloud-gateway", name: "Spring Cloud Gateway", unknownKeys: ruleIgnored, resolve: springPlaceholders,
	spells: springTool.spells, duration: springDuration, durationForm: springTool.durationForm,
}

// The arguments of the short form, Retry=3,BAD_GATEWAY, in order.
var (
	reactiveShortcut = []string{
		"retries", "statuses", "methods", "backoff.firstBackoff", "backoff.maxBackoff", "backoff.factor",
		"backoff.basedOnPreviousValue", "jitter.randomFactor", "timeout",
	}
	servletShortcut = []string{"retries", "series", "methods"}
)

// springDefaultFilters says whether any file retries every route.
type springDefaultFilters bool

func readSpringGateway(doc value) (known bool) {
	if !hasRootKey(doc, "spring") {
		return false
	}
	gateway := doc.nested().get("spring").get("cloud").get("gateway")
	suffix := ""
	if profile := profileOf(doc); profile != "" {
		suffix = " (profile " + profile + ")"
	}
	everyRoute := stateOf[springDefaultFilters](doc.checker)
	for _, root := range []value{gateway, gateway.get("server").get("webflux"), gateway.get("server").get("webmvc"), gateway.get("mvc")} {
		servlet := strings.HasSuffix(root.key, "mvc")
		timeout := root.get("httpclient").get("responseTimeout")
		for _, d := range springRetryFilters(root.get("defaultFilters"), servlet, timeout) {
			d.name, *everyRoute, known = "default-filters"+suffix, true, true
			d.publish()
		}
		for i, route := range root.get("routes").children() {
			known = true
			drafts := springRetryFilters(route.get("filters"), servlet, route.get("metadata").get("responseTimeout").or(timeout))
			doc.later = append(doc.later, func() {
				switch {
				case len(drafts) > 0:
				case bool(*everyRoute):
					doc.result.SetElsewhere++
				default:
					doc.result.Unlisted++
				}
				for _, d := range drafts {
					if d.name = cmp.Or(route.get("id").text(), fmt.Sprintf("routes[%d]", i)) + suffix; bool(*everyRoute) || len(drafts) > 1 {
						d.differs(Gentler)
						d.note("Another Retry filter is on the same route, so there may be more attempts than this.")
					}
					d.destinations = []string{route.get("id").text()}
					d.publish()
				}
			})
		}
	}
	return known
}

func springRetryFilters(filters value, servlet bool, timeout value) (drafts []*draft) {
	for _, filter := range filters.children() {
		name, short, _ := strings.Cut(filter.get("name").or(filter).text(), "=")
		if !strings.EqualFold(name, "Retry") {
			continue
		}
		filter = filter.of(springGatewayTool)
		filter.claimAll()
		args := filter.get("args")
		if filter.is(yamldoc.Scalar) {
			keys := map[bool][]string{false: reactiveShortcut, true: servletShortcut}[servlet]
			args.node = &yamldoc.Node{Kind: yamldoc.Map}
			for i, text := range strings.FieldsFunc(short, func(r rune) bool { return r == ',' }) {
				if i < len(keys) {
					args.node.Fields = append(args.node.Fields, textField(keys[i], text, filter.line))
				}
			}
		}
		d := springRetryFilter(filter, args.nested(), servlet)
		d.timeout = byDefault(time.Duration(0))
		if timeout.text() != "-1" {
			d.timeout.state(timeout.of(springGatewayTool).duration(0))
		}
		drafts = append(drafts, d)
	}
	return drafts
}

func springRetryFilter(filter, args value, servlet bool) *draft {
	backoff, jitter := args.get("backoff"), args.get("jitter")
	args.allow("retries", "series", "statuses", "methods", "exceptions", "backoff", "jitter", "timeout", "cacheBody")
	backoff.allow("firstBackoff", "maxBackoff", "factor", "basedOnPreviousValue")
	jitter.allow("randomFactor")
	// The servlet variant counts the first call among its retries.
	first := map[bool]int{false: 1, true: 0}[servlet]
	d := &draft{
		at: filter, attempts: byDefault(3 + first), base: byDefault(time.Duration(0)), total: byDefault(time.Duration(0)),
		fitFix: "Raise `timeout`, or lower `retries` or the `backoff`.", jitterFirst: true,
	}
	retries, ok := args.get("retries").count(1)
	d.attempts.state(retries+first, ok)
	d.total.state(args.get("timeout").duration(0))
	if backoff.set() {
		d.base, d.cap, d.factor, d.spread = byDefault(5*time.Millisecond), byDefault(time.Duration(0)), byDefault(2.0), byDefault(0.0)
		d.base.state(backoff.get("firstBackoff").duration(1))
		d.cap.state(backoff.get("maxBackoff").duration(1))
		factor, ok := backoff.get("factor").count(1)
		d.factor.state(float64(factor), ok)
		if jitter.set() {
			d.spread = byDefault(0.5)
			d.spread.state(jitter.get("randomFactor").number("a number from 0 to 1", func(n float64) bool { return n <= 1 }))
		}
		if d.spread.value == 0 && d.retries() {
			d.report(ruleNoJitter, Warning, noJitterReason, "Set `jitter.randomFactor`.")
		}
	}
	// Listing statuses does not turn off the default series.
	series, statuses := byDefault([]string{"SERVER_ERROR"}), args.get("statuses").words()
	series.state(args.get("series").words(), args.get("series").node != nil)
	exceptions := byDefault([]string{"IOException", "TimeoutException"})
	exceptions.state(args.get("exceptions").words(), args.get("exceptions").node != nil)
	d.retryOn = byDefault(slices.Concat(series.value, statuses, exceptions.value))
	d.retryOn.state(d.retryOn.value, series.origin == Stated || exceptions.origin == Stated || len(statuses) > 0)
	if methods := args.get("methods").words(); len(methods) > 0 && mayWrite(strings.Fields(strings.ToUpper(strings.Join(methods, " ")))) {
		d.repeatsWrites(d.retryOn.value, "Keep `methods` to idempotent ones.")
	}
	d.fewerAttempts("retries", func(attempts int) string {
		if attempts == 1 {
			return "# Remove the Retry filter.\n"
		}
		return args.get("retries").assignment(attempts - first)
	})
	return d
}
