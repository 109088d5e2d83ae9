package traces

import (
	"math"
	"strconv"

	"github.com/ebbretry/ebb/internal/lazy"
)

// threshold matches OpenTelemetry's entry in a W3C trace state. Its th is the share of traces that were dropped, as
// the digits of a hexadecimal fraction.
var threshold = lazy.Regexp(`(?:^|,)\s*ot=(?:[^,]*;)?th:([0-9a-f]{1,14})\s*(?:$|[;,])`)

// A share under leastSampled is taken for a mistake.
const leastSampled = 1e-9

// weight is how many requests the current span stands for, or 0 if it does not say.
func (d *decoder) weight() float32 {
	a := &d.attributes
	if string(a[samplerType]) == "probabilistic" { // as Jaeger's clients mark a root span
		share, _ := strconv.ParseFloat(string(a[samplerParam]), 64)
		return weightOf(share)
	}
	if string(a[traceState]) != d.lastState { // most spans have the same
		d.lastState, d.lastWeight = string(a[traceState]), 0
		if found := threshold().FindStringSubmatch(d.lastState); found != nil {
			digits, _ := strconv.ParseUint(found[1], 16, 64)
			d.lastWeight = weightOf(1 - math.Ldexp(float64(digits), -4*len(found[1])))
		}
	}
	return d.lastWeight
}

func weightOf(share float64) float32 {
	if share >= leastSampled && share <= 1 {
		return float32(1 / share)
	}
	return 0
}
