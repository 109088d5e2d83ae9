package ebbotel

import (
	"context"

	"go.opentelemetry.io/otel/metric"

	"github.com/ebbretry/ebb"
)

// registerBudgetRoutes has each collection report the routes whose retries a budget is holding back.
// A route has a series only while that lasts, so a healthy dependency has none.
func registerBudgetRoutes(meter metric.Meter, retriers *names[ebb.Retrier]) error {
	collect := func(_ context.Context, to metric.Float64Observer) error {
		for name, retrier := range retriers.live() {
			failed := map[string]int{} // Routes whose words may not be shown can have the same name.
			for _, limit := range retrier.Limits() {
				if limit.Guard == ebb.ReasonBudget {
					failed[limit.Route] += limit.Failed
				}
			}
			for route, calls := range failed {
				to.Observe(float64(calls), metric.WithAttributes(nameKey.String(name), routeKey.String(route)))
			}
		}
		return nil
	}
	_, err := meter.Float64ObservableGauge("ebb.budget.failing",
		metric.WithUnit("{call}"),
		metric.WithDescription("Calls that have failed in a row, on each route whose retries are held back."),
		metric.WithFloat64Callback(collect),
	)
	return err
}
