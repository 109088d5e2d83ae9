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
	note := func(remaining string, reset time.Duration) {
		if left, err := strconv.ParseFloat(strings.TrimSpace(remaining), 64); err != nil || left < 1 {
			wait, spent = max(wait, reset), true
		}
	}
	for name, values := range header {
		switch words := strings.ToLower(name); {
		case words == "ratelimit":
			for _, item := range draftItem.FindAllStringSubmatch(strings.Join(values, ","), -1) {
				reset, _ := parseWait(item[2]+item[3], time.Second, header)
				note(item[1]+item[4], reset)
			}
		case strings.Contains(words, "reset") && (strings.Contains(words, "ratelimit") || strings.Contains(words, "rate-limit")):
			if reset, ok := longestWait(header, name, time.Second); ok {
				twin := strings.NewReplacer("reset-after", "remaining", "reset", "remaining").Replace(words)
				note(header.Get(twin), reset)
			}
		}
	}
	return wait, spent
}
