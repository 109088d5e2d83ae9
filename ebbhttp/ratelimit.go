package ebbhttp

import (
	"math"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// A quota is one of the rate limits that a response describes. Many servers describe theirs in every response.
type quota struct {
	remaining float64
	limit     float64 // 0 if it is not given
	reset     time.Duration
}

// showsRateLimit tells a rate limit's 403, as GitHub and others send, from a lack of permission.
func showsRateLimit(header http.Header) bool {
	if _, named := retryAfter(header); named {
		return true
	}
	return slices.ContainsFunc(quotasOf(header), func(q quota) bool { return q.remaining < 1 })
}

// quotaReset is the wait for a rate limit's refusal that names none of its own. It is the time to the reset of the
// quota that is nearest to being spent, and the latest reset if several are as near. That quota need not be at zero,
// since a request may cost many units, as of tokens. But one that is over half full is not what refused the request.
func quotaReset(header http.Header) (wait time.Duration) {
	quotas := slices.DeleteFunc(quotasOf(header), func(q quota) bool { return q.limit > 0 && q.remaining > q.limit/2 })
	// Quotas in different units can be compared only as shares, which needs all their limits.
	byShare := !slices.ContainsFunc(quotas, func(q quota) bool { return q.limit == 0 })
	least := math.Inf(1)
	for _, q := range quotas {
		left := math.Floor(q.remaining)
		if byShare {
			left /= q.limit
		}
		if left < least || left == least && q.reset > wait {
			least, wait = left, q.reset
		}
	}
	return wait
}

// quotasOf returns each quota whose reset the headers give.
func quotasOf(header http.Header) []quota {
	quotas := ietfQuotas(header)
	for name := range header {
		if q, ok := vendorQuota(header, name); ok {
			quotas = append(quotas, q)
		}
	}
	return quotas
}

// vendorQuota reads the quota whose reset is in the named header, if it is such a header. Servers name them in many
// ways, such as X-RateLimit-Reset, x-ratelimit-reset-tokens and anthropic-ratelimit-requests-reset.
// The quota's other headers have "remaining" and "limit" in place of "reset".
func vendorQuota(header http.Header, name string) (q quota, ok bool) {
	lower := strings.ToLower(name)
	if !isQuotaField(lower, "reset") {
		return q, false
	}
	unit := time.Second
	if strings.HasSuffix(lower, "-ms") {
		unit = time.Millisecond
	}
	q.reset, ok = longestWait(header, name, unit)

	remaining := strings.Replace(lower, "reset", "remaining", 1)
	if header.Get(remaining) == "" { // A reset such as X-RateLimit-Reset-After has no twin.
		remaining = leastRemaining(header)
	}
	q.remaining = parseCount(header.Get(remaining))
	q.limit = parseCount(header.Get(strings.Replace(remaining, "remaining", "limit", 1)))
	return q, ok
}

// leastRemaining returns the name, in lower case, of the "remaining" header with the least count, or "" if none.
func leastRemaining(header http.Header) (least string) {
	for name := range header {
		name = strings.ToLower(name)
		if !isQuotaField(name, "remaining") {
			continue
		}
		if least == "" || parseCount(header.Get(name)) < parseCount(header.Get(least)) {
			least = name
		}
	}
	return least
}

func isQuotaField(name, word string) bool {
	isRateLimit := strings.Contains(name, "ratelimit") || strings.Contains(name, "rate-limit")
	return isRateLimit && strings.Contains(name, word)
}

// parseCount reads the first number of a header such as "100" or "100, 100;w=60". Anything else is 0.
func parseCount(text string) float64 {
	if end := strings.IndexAny(text, ",;"); end >= 0 {
		text = text[:end]
	}
	text = strings.TrimSpace(text)
	if !decimal.MatchString(text) {
		return 0
	}
	count, _ := strconv.ParseFloat(text, 64)
	return min(count, math.MaxFloat64)
}

// ietfToken matches one name or key=value of the IETF's fields. A separator within quotes does not end it.
var ietfToken = regexp.MustCompile(`(?:"(?:[^"\\]|\\.)*"|[^,;"\s])+`)

// ietfQuotas reads any version of the IETF's RateLimit field, with its parameters in any order. The latest has
// `"name";r=0;t=30` for each quota, and `"name";q=100` in RateLimit-Policy. An older one has
// `limit=100, remaining=0, reset=30`.
func ietfQuotas(header http.Header) (quotas []quota) {
	policies := ietfItems(header.Values("RateLimit-Policy"))
	for _, item := range ietfItems(header.Values("RateLimit")) {
		reset, ok := parseWait(item["t"]+item["reset"], time.Second, header)
		if !ok {
			continue
		}
		q := quota{remaining: parseCount(item["r"] + item["remaining"]), limit: parseCount(item["limit"]), reset: reset}
		for _, policy := range policies {
			if policy[""] == item[""] && q.limit == 0 {
				q.limit = parseCount(policy["q"])
			}
		}
		quotas = append(quotas, q)
	}
	return quotas
}

// mostIETFItems is far above any real field, and bounds the work on a monstrous one.
const mostIETFItems = 64

// ietfItems returns the parameters of each item in a field. An item's name is under the empty key.
func ietfItems(lines []string) (items []map[string]string) {
	for _, line := range lines {
		for i, token := range ietfToken.FindAllString(line, -1) {
			key, value, isParameter := strings.Cut(token, "=")
			if !isParameter || strings.HasPrefix(token, `"`) {
				key, value = "", token
			}
			if i == 0 || key == "" {
				if len(items) == mostIETFItems {
					return items
				}
				items = append(items, map[string]string{})
			}
			items[len(items)-1][strings.ToLower(key)] = value
		}
	}
	return items
}
