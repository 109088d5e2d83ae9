package spring

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

// GatewayFormat reads Spring Cloud Gateway's Retry filter.
var GatewayFormat = reader.Format{
	Title:    "Spring Cloud Gateway",
	Keywords: []string{"spring.cloud.gateway"},
	Read:     readGateway,
	Syntax:   propertiesSyntax,
}

var gatewayTool = newTool("spring-cloud-gateway", "Spring Cloud Gateway")

// A gatewayVariant is one of the gateway's two implementations, whose Retry filters differ.
type gatewayVariant struct {
	// shortFormKeys names the arguments of the short form, Retry=3,BAD_GATEWAY, in order.
	shortFormKeys []string
	// uncountedAttempts is 1 if the key retries leaves out the first call, and 0 if it includes that.
	uncountedAttempts int
}

var (
	reactive = gatewayVariant{
		shortFormKeys: []string{
			"retries", "statuses", "methods", "backoff.firstBackoff", "backoff.maxBackoff", "backoff.factor",
			"backoff.basedOnPreviousValue", "jitter.randomFactor", "timeout",
		},
		uncountedAttempts: 1,
	}
	servlet = gatewayVariant{shortFormKeys: []string{"retries", "series", "methods"}}
)

// hasDefaultRetry says whether any file has a Retry filter for every route.
type hasDefaultRetry bool

func readGateway(doc reader.Value) (found bool) {
	if !hasRootKey(doc, "spring") {
		return false
	}
	gateway, profile := doc.ExpandDottedKeys().Get("spring").Get("cloud").Get("gateway"), profileOf(doc)
	// Each variant's settings have an older place, and a newer one under server.
	found = reactive.read(gateway, profile)
	found = reactive.read(gateway.Get("server").Get("webflux"), profile) || found
	found = servlet.read(gateway.Get("server").Get("webmvc"), profile) || found
	found = servlet.read(gateway.Get("mvc"), profile) || found
	return found
}

// read reads the default filters and the routes among a variant's settings, and reports whether there are any.
func (g gatewayVariant) read(settings reader.Value, profile string) bool {
	timeout := settings.Get("httpclient").Get("responseTimeout")
	defaults := g.readRetryFilters(settings.Get("defaultFilters"), timeout)
	for _, d := range defaults {
		*reader.Shared[hasDefaultRetry](settings.Run) = true
		d.Name = nameInProfile("default-filters", profile)
		d.Publish()
	}
	routes := settings.Get("routes").Children()
	for i, route := range routes {
		drafts := g.readRetryFilters(route.Get("filters"), route.Get("metadata").Get("responseTimeout").Or(timeout))
		name := nameInProfile(cmp.Or(route.Get("id").Text(), fmt.Sprintf("routes[%d]", i)), profile)
		route.Run.AfterAllFiles(func() { publishGatewayRoute(route, name, drafts) })
	}
	return len(defaults) > 0 || len(routes) > 0
}

// publishGatewayRoute publishes the Retry filters of a route, or counts the route if it has none.
func publishGatewayRoute(route reader.Value, name string, drafts []*reader.Draft) {
	hasDefault := bool(*reader.Shared[hasDefaultRetry](route.Run))
	switch {
	case len(drafts) == 0 && hasDefault:
		route.Run.Result.RoutesSetElsewhere++
	case len(drafts) == 0:
		route.Run.Result.RoutesWithoutRetries++
	}
	for _, d := range drafts {
		d.Name = name
		d.Destinations = []string{route.Get("id").Text()}
		if hasDefault || len(drafts) > 1 {
			d.Differs(audit.Gentler)
			d.Notef("Another Retry filter is on the same route, so there may be more attempts than this.")
		}
		d.Publish()
	}
}

// readRetryFilters returns a draft for each Retry filter in a list. Timeout is that of one attempt.
func (g gatewayVariant) readRetryFilters(filters, timeout reader.Value) []*reader.Draft {
	var drafts []*reader.Draft
	for _, filter := range filters.Children() {
		name, shortForm, _ := strings.Cut(filter.Get("name").Or(filter).Text(), "=")
		if !strings.EqualFold(name, "Retry") {
			continue
		}
		filter = filter.For(gatewayTool)
		filter.MarkAllRead()
		args := filter.Get("args")
		if filter.IsScalar() {
			args.Node = g.nameArguments(shortForm, filter.Line)
		}
		d := g.readRetryFilter(filter, args.ExpandDottedKeys())
		if timeout.Text() != "-1" { // which turns it off
			d.Timeout.Override(timeout.For(gatewayTool).Duration(0))
		}
		drafts = append(drafts, d)
	}
	return drafts
}

// nameArguments turns the arguments of the short form into the mapping that the full form has.
func (g gatewayVariant) nameArguments(shortForm string, line int) *yamldoc.Node {
	args := &yamldoc.Node{Kind: yamldoc.Map}
	for i, text := range strings.FieldsFunc(shortForm, func(r rune) bool { return r == ',' }) {
		if i < len(g.shortFormKeys) {
			args.Fields = append(args.Fields, reader.TextField(g.shortFormKeys[i], text, line))
		}
	}
	return args
}

func (g gatewayVariant) readRetryFilter(filter, args reader.Value) *reader.Draft {
	backoff, jitter := args.Get("backoff"), args.Get("jitter")
	args.AllowKeys("retries", "series", "statuses", "methods", "exceptions", "backoff", "jitter", "timeout",
		"cacheBody")
	backoff.AllowKeys("firstBackoff", "maxBackoff", "factor", "basedOnPreviousValue")
	jitter.AllowKeys("randomFactor")
	d := &reader.Draft{
		At:              filter,
		Attempts:        reader.Default(3 + g.uncountedAttempts),
		Base:            reader.Default(reader.Off),
		CapAfterJitter:  true,
		Timeout:         reader.Default(reader.Off),
		TotalTimeout:    reader.Default(reader.Off),
		TotalTimeoutFix: "Raise `timeout`, or lower `retries` or the `backoff`.",
	}
	retries := args.Get("retries")
	count, ok := retries.Count(1)
	d.Attempts.Override(count+g.uncountedAttempts, ok)
	d.TotalTimeout.Override(args.Get("timeout").Duration(0))
	if backoff.IsSet() {
		readGatewayBackoff(d, backoff, jitter)
	}
	d.RetryOn = readGatewayConditions(args)

	// With no methods, the filter retries only GET.
	methods := args.Get("methods").Words()
	for i, method := range methods {
		methods[i] = strings.ToUpper(method)
	}
	if len(methods) > 0 && reader.MayWrite(methods) {
		d.ReportRepeatedWrites(d.RetryOn.Value, "Keep `methods` to idempotent ones.")
	}
	d.SuggestFewerAttempts("retries", func(attempts int) string {
		if attempts == 1 {
			return "# Remove the Retry filter.\n"
		}
		return retries.Assignment(attempts - g.uncountedAttempts)
	})
	return d
}

func readGatewayBackoff(d *reader.Draft, backoff, jitter reader.Value) {
	d.Base = reader.Default(5 * time.Millisecond)
	d.Cap = reader.Default(reader.Off)
	d.Factor = reader.Default(2.0)
	d.Spread = reader.Default(0.0)
	d.Base.Override(backoff.Get("firstBackoff").Duration(1))
	d.Cap.Override(backoff.Get("maxBackoff").Duration(1))
	factor, ok := backoff.Get("factor").Count(1)
	d.Factor.Override(float64(factor), ok)
	if jitter.IsSet() {
		atMostOne := func(n float64) bool { return n <= 1 }
		d.Spread = reader.Default(0.5)
		d.Spread.Override(jitter.Get("randomFactor").Number("a number from 0 to 1", atMostOne))
	}
	if d.Spread.Value == 0 && d.Retries() {
		d.Report(audit.RuleNoJitter, audit.Warning, audit.NoJitterReason, "Set `jitter.randomFactor`.")
	}
}

// readGatewayConditions lists what a filter retries. Listing statuses does not turn off the default series.
// Only the series' own key does, even with no value, and the same goes for the exceptions.
func readGatewayConditions(args reader.Value) reader.Setting[[]string] {
	statuses := args.Get("statuses").Words()
	isStated := len(statuses) > 0
	wordsOr := func(name string, defaults ...string) []string {
		v := args.Get(name)
		if v.Node == nil {
			return defaults
		}
		isStated = true
		return v.Words()
	}
	series := wordsOr("series", "SERVER_ERROR")
	exceptions := wordsOr("exceptions", "IOException", "TimeoutException")
	conditions := slices.Concat(series, statuses, exceptions)
	if isStated {
		return reader.Stated(conditions)
	}
	return reader.Default(conditions)
}
