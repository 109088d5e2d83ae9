package check

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/units"
)

const (
	// A breaker that needs this many failed calls, or seconds of them, opens too late to change anything.
	tooManyCalls   = 1000
	tooManySeconds = 300
)

// property finds a setting of another module's entry, or of those that it builds on.
func (r *resolver) property(key entryKey, name string) (found value) {
	const deepest = 20 // of parents, which may form a circle
	for range deepest {
		e, exists := r.entries[key]
		if found = e.get(name); found.set() || !exists {
			break
		}
		key = e.parentKey(key.module)
	}
	return found
}

// changedBreaker returns what the layer being judged changes about an entry's breaker, if anything.
func (r *resolver) changedBreaker(key entryKey) value {
	key.module = "circuitbreaker"
	if _, exists := r.entries[key]; !exists {
		return value{}
	}
	for _, changed := range []entryKey{key, r.entries[key].parentKey(key.module), {module: key.module}, {module: "retry"}} {
		if e := r.own[changed]; len(e.properties) > 0 {
			return e.at
		}
	}
	return value{}
}

// useNamesakes reads the other decorators that are likely on the same call.
func (r *resolver) useNamesakes(d *draft, key entryKey) {
	d.limit.fix = "resilience4j has no retry budget. Put a `resilience4j.circuitbreaker` of the same name on the same call."
	d.limit.options = func(p ebb.Policy) []option { return breakerOptions(p, key, d.at.syntax == propertiesSyntax) }
	var others []string
	for _, key.module = range []string{"circuitbreaker", "ratelimiter", "bulkhead", "timelimiter"} {
		if _, exists := r.entries[key]; !exists || key.module == "circuitbreaker" && r.useBreaker(d, key) {
			continue
		}
		what := key.module
		if limit, ok := springDuration(r.property(key, "timeoutDuration").text()); ok && key.module == "timelimiter" {
			what += " of " + units.FormatDuration(limit)
		}
		others = append(others, what)
	}
	if len(others) > 0 {
		d.note("Not modelled, since only the code says whether they wrap this call: the %s with this name.", strings.Join(others, ", "))
	}
}

// useBreaker decides whether a breaker limits the retries, and reports whether it is in the policy.
func (r *resolver) useBreaker(d *draft, key entryKey) (modelled bool) {
	unsettled := false
	number := func(name string, fallback float64) float64 {
		v := r.property(key, name)
		n, ok := v.positive()
		if unsettled = unsettled || v.set() && !ok; !ok {
			return fallback
		}
		return min(n, math.MaxInt32)
	}
	window, calls, threshold := number("slidingWindowSize", 100), number("minimumNumberOfCalls", 100), min(number("failureRateThreshold", 50), 100)
	byTime := strings.HasPrefix(fold(r.property(key, "slidingWindowType").text()), "time")
	toOpen := window * threshold / 100
	if !byTime {
		calls = max(min(calls, window), toOpen)
	}
	at := r.entries[key].at.place()
	switch ignored := r.property(key, "ignoreExceptions").words(); {
	case unsettled:
		d.limit.doubt = fmt.Sprintf("The breaker at %s has settings that ebb could not read.", at)
	case r.aspectOrder("circuitbreaker", "circuitBreakerAspectOrder", 4) <= r.aspectOrder("retry", "retryAspectOrder", 5):
		d.limit.doubt = fmt.Sprintf("By the aspect order, the breaker at %s is outside the retry, so it sees each call once and cannot stop its retries.", at)
		d.limit.fix, d.limit.options = "Give `circuitBreakerAspectOrder` a higher number than `retryAspectOrder`, or remove both.", nil
	case calls >= tooManyCalls:
		d.limit.doubt = fmt.Sprintf("The breaker at %s needs %.0f calls to open, which is too many to change anything.", at, calls)
	case byTime && toOpen >= tooManySeconds:
		d.limit.doubt = fmt.Sprintf("The breaker at %s needs %.0fs of failures to open, which is too long to change anything.", at, toOpen)
	case slices.ContainsFunc(ignored, isAnyException):
		d.limit.doubt = fmt.Sprintf("The breaker at %s ignores every exception, so it never opens.", at)
	case !byTime:
		d.limit.holds = true
		d.differs(Harsher)
	default:
		open := byDefault(time.Minute)
		open.state(r.property(key, "waitDurationInOpenState").duration(time.Millisecond))
		d.limit.holds, d.breaker = true, ebb.Policy{
			Breaker: threshold / 100, BreakerWindow: time.Duration(math.Ceil(min(window, 1e6))) * time.Second, BreakerVolume: int(math.Ceil(calls)),
			BreakerOpen: open.value, BreakerProbes: int(math.Ceil(number("permittedNumberOfCallsInHalfOpenState", 10))),
		}
		d.note("The breaker at %s is taken to wrap this call. It stays open for the whole of its wait, and ebb's for half to all of it.", at)
		return true
	}
	return false
}

// aspectOrder is lowest for the outermost decorator. The defaults count down from Spring's last place.
func (r *resolver) aspectOrder(module, name string, fromLast int) int {
	order, ok := scalar(r.entries[entryKey{module: module}].get(name), "a whole number", func(text string) (int, bool) {
		n, err := strconv.Atoi(text)
		return n, err == nil
	})
	if !ok {
		return math.MaxInt32 - fromLast
	}
	return order
}

func isAnyException(class string) bool {
	return class == "java.lang.Exception" || class == "java.lang.Throwable"
}

func breakerOptions(p ebb.Policy, key entryKey, asProperties bool) (options []option) {
	p.Breaker, p.BreakerWindow, p.BreakerVolume, p.BreakerProbes = 0.5, 10*time.Second, 20, 1
	if strings.Contains(key.name, ".") {
		key.name = "[" + key.name + "]"
	}
	path := "resilience4j.circuitbreaker." + map[bool]string{false: "instances", true: "configs"}[key.shared] + "." + key.name
	for _, p.BreakerOpen = range []time.Duration{5 * time.Second, 10 * time.Second, 20 * time.Second, 40 * time.Second} {
		lines, prefix, equals := "# Add @CircuitBreaker of this name to the call.\n", path+".", "="
		if !asProperties {
			lines, prefix, equals = lines+path+":\n", "  ", ": "
		}
		for _, setting := range [][2]string{
			{"sliding-window-type", "TIME_BASED"}, {"sliding-window-size", "10"}, {"minimum-number-of-calls", "20"}, {"failure-rate-threshold", "50"},
			{"wait-duration-in-open-state", units.FormatDuration(p.BreakerOpen)}, {"permitted-number-of-calls-in-half-open-state", "1"},
		} {
			lines += prefix + setting[0] + equals + setting[1] + "\n"
		}
		options = append(options, option{policy: p, lines: lines})
	}
	return options
}
