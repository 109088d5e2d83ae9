package search

import (
	"slices"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/sim/service"
)

// A second attempt at a write that may have happened can charge a card twice. The simulator counts it as a
// success, so a search would ask for more of them. It may lessen the repeats that a file has, but adds none.

// RepeatsWrite reports whether a call's retry_on lets it repeat a write that may have happened.
func RepeatsWrite(s *service.Scenario, c service.Call) bool {
	if c.RetryOn == nil || !c.RetryOn.Timeout && !c.RetryOn.Error {
		return false
	}
	to := &s.Services[slices.IndexFunc(s.Services, func(each service.Service) bool { return each.Name == c.Service })]
	return to.AllRoutes()[to.RouteIndex(c.Route)].IsWrite()
}

// mayRetryMore reports whether a change gives a policy more attempts, or alters a guard that holds its retries back.
func mayRetryMore(before, after ebb.Policy) bool {
	if attemptsOf(after) == 1 {
		return false
	}
	return attemptsOf(after) > attemptsOf(before) ||
		before.Budget != ebb.NoBudget && differ(before, after, "budget") ||
		before.Inflight != 0 && differ(before, after, "inflight") ||
		before.Breaker != 0 && differ(before, after, "breaker") ||
		before.Throttle != 0 && differ(before, after, "throttle")
}
