package ebbotel

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/ebbretry/ebb"
)

// gauges are read from each Retrier when metrics are collected, so they are never stale.
var gauges = []struct {
	name, unit, description string
	// read also says whether the policy has the guard.
	read func(ebb.Policy, ebb.State) (value float64, on bool)
}{
	{"ebb.budget.tokens", "{retry}", "Retries that the budget holds.",
		func(p ebb.Policy, s ebb.State) (float64, bool) { return s.Tokens, p.Budget != ebb.NoBudget }},
	{"ebb.budget.spent", "{state}", "1 from when the budget refuses a retry until it has refilled, else 0.",
		func(p ebb.Policy, s ebb.State) (float64, bool) { return oneIf(s.BudgetSpent), p.Budget != ebb.NoBudget }},
	{"ebb.retrying", "{call}", "Calls that are past their first attempt.",
		func(_ ebb.Policy, s ebb.State) (float64, bool) { return float64(s.Retrying), true }},
	{"ebb.breaker.open", "{state}", "1 while the circuit breaker is open or half-open, else 0.",
		func(p ebb.Policy, s ebb.State) (float64, bool) {
			return oneIf(s.Breaker != ebb.BreakerClosed), p.Breaker > 0
		}},
	{"ebb.throttle.refusing", "1", "Share of attempts that the throttle refuses.",
		func(p ebb.Policy, s ebb.State) (float64, bool) { return s.Throttled, p.Throttle > 0 }},
	{"ebb.timeout", "s", "Limit that the next attempt would get.",
		func(p ebb.Policy, s ebb.State) (float64, bool) { return s.Timeout.Seconds(), p.Timeout != 0 }},
	{"ebb.hedge.delay", "s", "Time after which a first attempt is hedged.",
		func(_ ebb.Policy, s ebb.State) (float64, bool) { return s.Hedge.Seconds(), s.Hedge > 0 }},
	{"ebb.quota.pace", "{attempt}/s", "Pace at which calls take turns behind a server's rate limit.",
		func(_ ebb.Policy, s ebb.State) (float64, bool) { return s.Pace, s.Pace > 0 }},
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}

func registerGauges(meter metric.Meter, known *names[ebb.Retrier]) error {
	instruments := make([]metric.Float64ObservableGauge, len(gauges))
	observables := make([]metric.Observable, len(gauges))
	for i, g := range gauges {
		made, err := meter.Float64ObservableGauge(g.name, metric.WithUnit(g.unit), metric.WithDescription(g.description))
		if err != nil {
			return err
		}
		instruments[i], observables[i] = made, made
	}
	_, err := meter.RegisterCallback(func(_ context.Context, to metric.Observer) error {
		for name, ref := range known.snapshot() {
			retrier := ref.Value()
			if retrier == nil {
				continue
			}
			state, labels := retrier.State(), metric.WithAttributes(nameKey.String(name))
			for i, g := range gauges {
				if value, on := g.read(retrier.CurrentPolicy(), state); on {
					to.ObserveFloat64(instruments[i], value, labels)
				}
			}
		}
		return nil
	}, observables...)
	return err
}
