package ebbhttp

import (
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// showsRateLimit tells a rate limit's 403, as GitHub and others send, from a lack of permission.
func showsRateLimit(header http.Header) bool {
	_, named := retryAfter(header)
	_, spent := quotaReset(header)
	return named || spent
}

// draftItem finds what is left and the seconds to the reset, in any version of the IETF's
// RateLimit field: `"name";r=0;t=30`, and before that `limit=100, remaining=0, reset=30`.
var draftItem = regexp.MustCompile(`\b(?:r|remaining)=(\d+)[;, ]+(?:t|reset)=(\d+)|\bt=(\d+)[; ]+r=(\d+)`)

// quotaReset is the time until every quota that is spent has been reset. Servers name them in
// many ways, such as X-RateLimit-Reset, x-ratelimit-reset-tokens and anthropic-ratelimit-requests-reset.
// Many send them with every response, so one whose twin says that some is remaining does not count.
func quotaReset(header http.Header) (wait time.Duration, spent bool) {
	note := func(left bool, reset time.Duration) {
		if !left {
			wait, spent = max(wait, reset), true
		}
	}
	for name, values := range header {
		switch words := strings.ToLower(name); {
		case words == "ratelimit":
			for _, item := range draftItem.FindAllStringSubmatch(strings.Join(values, ","), -1) {
				reset, _ := parseWait(item[2]+item[3], time.Second, header)
				note(isLeft(item[1]+item[4]), reset)
			}
		case isQuotaField(words, "reset"):
			unit := time.Second
			if strings.HasSuffix(words, "-ms") {
				unit = time.Millisecond
			}
			if reset, ok := longestWait(header, name, unit); ok {
				note(remains(header, strings.Replace(words, "reset", "remaining", 1)), reset)
			}
		}
	}
	return wait, spent
}

func isQuotaField(name, word string) bool {
	return strings.Contains(name, word) && (strings.Contains(name, "ratelimit") || strings.Contains(name, "rate-limit"))
}

// remains reports whether some of a quota is left. A reset with no twin, such as RateLimit-ResetTime, goes by all the others.
func remains(header http.Header, twin string) (left bool) {
	if remaining := header.Get(twin); remaining != "" {
		return isLeft(remaining)
	}
	for name := range header {
		if isQuotaField(strings.ToLower(name), "remaining") {
			if left = isLeft(header.Get(name)); !left {
				break
			}
		}
	}
	return left
}

func isLeft(remaining string) bool {
	left, err := strconv.ParseFloat(strings.TrimSpace(remaining), 64)
	return err == nil && left >= 1
}
