package ebbhttp

import (
	"math"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// retryAfter is the wait that a response asks for, if it names one. Retry-After-Ms comes
// first, since servers that send both round Retry-After to a whole second. A zero hides no other wait.
//
// It reads more forms than RFC 9110 allows: to ignore one would be to retry early.
func retryAfter(header http.Header) (time.Duration, bool) {
	wait, inMillis := longestWait(header, "Retry-After-Ms", time.Millisecond)
	if wait > 0 {
		return wait, true
	}
	wait, inSeconds := longestWait(header, "Retry-After", time.Second)
	return wait, inMillis || inSeconds
}

// longestWait returns the longest of the waits in a header, where a bare number counts the given unit. It splits at
// commas, with which a proxy joins repeated headers. That also parts a date from its weekday.
func longestWait(header http.Header, name string, unit time.Duration) (longest time.Duration, found bool) {
	for _, value := range header.Values(name) {
		for text := range strings.SplitSeq(value, ",") {
			if wait, ok := parseWait(strings.TrimSpace(text), unit, header); ok {
				longest, found = max(longest, wait), true
			}
		}
	}
	return longest, found
}

var decimal = regexp.MustCompile(`^[0-9]+(\.[0-9]+)?$`)

// A count from here up is a Unix time. As a wait it would be 31 years, and as a time it is 2001.
const (
	leastUnixSeconds = 1e9
	leastUnixMillis  = 1e12
)

// dateLayouts lack the weekday before a comma, and take GMT and UTC as +0000.
var (
	dateLayouts = []string{"2 Jan 2006 15:04:05 -0700", "02-Jan-06 15:04:05 -0700", time.ANSIC, time.RFC3339}
	zoneNames   = strings.NewReplacer("GMT", "+0000", "UTC", "+0000")
)

// parseWait reads a count, a Unix time, a duration or a date. A time that has passed gives a wait below zero.
func parseWait(text string, unit time.Duration, header http.Header) (time.Duration, bool) {
	if decimal.MatchString(text) {
		count, _ := strconv.ParseFloat(text, 64) // out of range, it gives infinity
		if count >= leastUnixMillis {
			unit = time.Millisecond
		}
		wait := math.Ceil(count * float64(unit))
		switch {
		case wait >= math.MaxInt64:
			return math.MaxInt64, true
		case wait >= leastUnixSeconds*float64(time.Second):
			return until(time.Unix(0, int64(wait)).Round(time.Millisecond), header), true
		}
		return time.Duration(wait), true
	}
	if wait, err := time.ParseDuration(text); err == nil {
		return wait, wait >= 0
	}
	for _, layout := range dateLayouts {
		if date, err := time.Parse(layout, zoneNames.Replace(text)); err == nil {
			return until(date, header), true
		}
	}
	return 0, false
}

// until is the time to a date. It is measured from the response's own Date, since the two clocks may disagree.
func until(date time.Time, header http.Header) time.Duration {
	if sent, err := http.ParseTime(header.Get("Date")); err == nil {
		return date.Sub(sent)
	}
	return time.Until(date)
}
