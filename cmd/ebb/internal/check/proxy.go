package check

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
)

// This file has what Envoy and the tools that configure it share.

const envoyBase = 25 * time.Millisecond

var (
	envoyConditions = []string{
		"5xx", "gateway-error", "reset", "reset-before-request", "connect-failure", "refused-stream", "retriable-4xx",
		"retriable-status-codes", "retriable-headers", "envoy-ratelimited", "http3-post-connect-failure",
		"cancelled", "deadline-exceeded", "internal", "resource-exhausted", "unavailable",
	}
	// An attempt that times out is reset, and only these retry a reset.
	timeoutConditions = []string{"5xx", "gateway-error", "reset"}
	idempotentMethods = []string{"GET", "HEAD", "OPTIONS", "TRACE", "PUT", "DELETE"}
)

// useEnvoyCurve sets Envoy's waits: full jitter, doubling from base to ten times that.
func (d *draft) useEnvoyCurve(base setting[time.Duration], rest Origin) {
	d.base, d.fullJitter = base, true
	d.cap = setting[time.Duration]{10 * min(base.value, longest/10), rest}
	d.factor = setting[float64]{2, rest}
}

// useTryTimeout sets the timeout of one attempt as Envoy applies it. Call it after total and retryOn are set.
func (d *draft) useTryTimeout(perTry value, least time.Duration) {
	d.timeout = byDefault(time.Duration(0))
	d.timeout.state(perTry.duration(least))
	if d.total.value > 0 && d.timeout.value >= d.total.value {
		perTry.ignore(fmt.Sprintf("`%s` is not below the route's timeout of %s, so it never ends an attempt.", perTry.key, units.FormatDuration(d.total.value)),
			"Lower it, or raise the route's `timeout` to leave room for every attempt.")
		d.timeout = byDefault(time.Duration(0))
	}
	if d.hedgesOnTimeout && d.timeout.value > 0 {
		// Whatever retryOn says, the slow attempt is retried, and goes on beside its retry.
		d.hedge, d.timeout = d.timeout, byDefault(time.Duration(0))
	}
	d.timeoutIsFinal = !slices.ContainsFunc(d.retryOn.value, func(c string) bool { return slices.Contains(timeoutConditions, c) })
	if d.timeoutIsFinal && d.timeout.value > 0 && d.retries() {
		d.note("An attempt that reaches `perTryTimeout` is not retried: that needs 5xx, gateway-error or reset in `retryOn`.")
	}
}

// checkIdempotence reports retries of a request that the server may have acted
// on. Methods are those that the route matches, with "" for any.
func (d *draft) checkIdempotence(methods []string, fix string) {
	risky := slices.DeleteFunc(slices.Clone(d.retryOn.value), func(c string) bool { return !mayFollowWork(c) })
	if d.hedge.value > 0 {
		risky, fix = append(risky, "a slow answer"), "Hedge only on routes that match idempotent methods."
	}
	if mayWrite(methods) {
		d.repeatsWrites(risky, fix)
	}
}

func mayFollowWork(condition string) bool {
	return strings.HasPrefix(condition, "5") || slices.Contains([]string{"gateway-error", "reset", "deadline-exceeded", "internal"}, condition)
}

func mayWrite(methods []string) bool {
	return len(methods) == 0 || slices.ContainsFunc(methods, func(m string) bool { return !slices.Contains(idempotentMethods, m) })
}

// repeatsWrites reports conditions on which a POST that the server may have acted on is sent again.
func (d *draft) repeatsWrites(risky []string, fix string) {
	if d.retries() && len(risky) > 0 {
		d.report(ruleNonIdempotent, Warning,
			fmt.Sprintf("The route retries on %s, which can follow work that the server did, and it is not limited to idempotent methods: a POST may run twice.", some(risky)), fix)
	}
}

var wordPattern = strings.NewReplacer("^", "", "$", "", "(", "", ")", "", "?:", "")

// matchedMethods reads a string matcher: an exact method, or a regular expression such as GET|HEAD.
func matchedMethods(exact, pattern value) []string {
	if exact.set() {
		return []string{exact.text()}
	}
	return strings.Split(wordPattern.Replace(pattern.text()), "|")
}

// withStatusCodes puts codes in the place of retriable-status-codes, without which they have no effect.
func withStatusCodes(conditions []string, codes []value, key string) []string {
	const word = "retriable-status-codes"
	i := slices.Index(conditions, word)
	if i < 0 {
		if len(codes) > 0 {
			codes[0].ignore("`"+codes[0].key+"` has no effect, because `"+key+"` lacks "+word+".", "Add "+word+" to `"+key+"`.")
		}
		return conditions
	}
	conditions = slices.Delete(slices.Clone(conditions), i, i+1)
	for _, code := range codes {
		if n, ok := code.count(0); ok {
			conditions = append(conditions, strconv.Itoa(n))
		}
	}
	return conditions
}

// conditionList reads a list of Envoy's conditions, where Kubernetes refuses any other word.
func conditionList(list value) (conditions []string) {
	for _, item := range list.list() {
		switch word := item.text(); {
		case slices.Contains(envoyConditions, word):
			conditions = append(conditions, word)
		case item.unrendered():
			conditions = append(conditions, unknownCondition)
		default:
			item.reject(suggest.Quote(word)+" is not a condition", conditionFix(word))
		}
	}
	return conditions
}
