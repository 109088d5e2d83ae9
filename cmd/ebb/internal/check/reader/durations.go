package reader

import (
	"cmp"
	"math"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb/internal/lazy"
)

// This file has the notations for time that several tools share. Each function fits Tool.ParseDuration.

// MaxDuration bounds every time that is read, which keeps arithmetic on times clear of overflow.
const MaxDuration = 100 * 365 * 24 * time.Hour

// GoDuration reads a time as Go does, such as 1m30s. It must not be negative.
func GoDuration(text string) (time.Duration, bool) {
	d, err := time.ParseDuration(text)
	return d, err == nil && d >= 0
}

// ProtoDurationForm describes what ProtoDuration takes.
const ProtoDurationForm = "a time in seconds, such as 0.25s"

var protoSeconds = lazy.Regexp(`^(\d+(\.\d{0,9})?|\.\d{1,9})s$`)

// ProtoDuration reads protobuf's JSON form, which has no unit but seconds.
func ProtoDuration(text string) (time.Duration, bool) {
	seconds, _ := strconv.ParseFloat(strings.TrimSuffix(text, "s"), 64)
	return time.Duration(math.Round(min(seconds, MaxDuration.Seconds()) * 1e9)), protoSeconds().MatchString(text)
}

// WholeDurationForm describes what WholeDuration takes.
const WholeDurationForm = "a whole number with a unit, such as 1500ms"

var numberAndUnit = lazy.Regexp(`^\+?(\d+)(ns|us|ms|s|m|h|d|)$`)

// WholeDuration reads a whole number with one unit, from ns to d. A number with no unit is in milliseconds.
func WholeDuration(text string) (time.Duration, bool) {
	match := numberAndUnit().FindStringSubmatch(text)
	if match == nil {
		return 0, false
	}
	number, unit := match[1], cmp.Or(match[2], "ms")
	if unit == "d" {
		// On overflow ParseUint gives the most that fits, and 15 bits of days are within MaxDuration.
		days, _ := strconv.ParseUint(number, 10, 15)
		return time.Duration(days) * 24 * time.Hour, true
	}
	d, ok := GoDuration(number + unit)
	return min(d, MaxDuration), ok
}
