package scenario

import (
	"cmp"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// Route is one of the routes that a scenario's services name.
type Route struct {
	Name string // as SERVICE[ROUTE]
	// Service is its service's place in the scenario, and Index its own place in that service.
	Service, Index int
}

// Routes lists the named routes, in the scenario's order.
func Routes(s *service.Scenario) []Route {
	var routes []Route
	for i, each := range s.Services {
		for k, r := range each.Routes {
			routes = append(routes, Route{Name: service.RouteName(each.Name, r.Name), Service: i, Index: k})
		}
	}
	return routes
}

// In returns the route's part of a run.
func (r Route) In(run service.Result) service.RouteUsage {
	return run.Services[r.Service].Routes[r.Index]
}

// Goodput returns a run's series of the route's successes a second.
func (r Route) Goodput(run service.Result) []float64 { return r.In(run).Goodput }

// routeMeasures are about the calls that are made to a route. Only its success is in the terminal's table.
func routeMeasures(s *service.Scenario, route Route) []Measure {
	type usage = service.RouteUsage
	measure := func(figure, label string, format report.Format, of func(usage) float64) Measure {
		return report.NewMeasure(figure+"."+route.Name, label, format,
			func(r service.Result) float64 { return of(route.In(r)) })
	}
	name := route.Name
	measures := []Measure{
		measure("success", "success of "+name, report.Share, func(u usage) float64 { return u.Success }),
		measure("calls", "calls to "+name, report.Whole, func(u usage) float64 { return float64(u.Calls) }),
		measure("attempts", "attempts for each call to "+name, report.Ratio,
			func(u usage) float64 { return float64(u.Attempts) / float64(u.Calls) }),
		measure("p50_ms", "p50 of "+name+", ms", report.Tenths, func(u usage) float64 { return 1000 * u.Latency.P50 }),
		measure("p99_ms", "p99 of "+name+", ms", report.Tenths, func(u usage) float64 { return 1000 * u.Latency.P99 }),
		measure("wasted", "work wasted at "+name, report.Ratio, func(u usage) float64 { return u.Wasted / u.Work }),
		measure("timeouts", "timeouts at "+name, report.Share,
			func(u usage) float64 { return float64(u.TimedOut) / float64(u.Attempts) }),
	}
	if s.Services[route.Service].Gate != nil {
		measures = append(measures, measure("shed", "shed at "+name, report.Share,
			func(u usage) float64 { return float64(u.Shed) / float64(u.Attempts) }))
	}
	for i := range measures {
		measures[i].Detail = i > 0
	}
	return measures
}

// mostChartedRoutes is how many lines can be told apart in a small chart.
const mostChartedRoutes = 6

// routeCharts has a chart of the routes' goodput for each named group of runs, if the scenario has routes.
func routeCharts(s *service.Scenario, names []string, runs [][]service.Result) []report.Chart {
	routes := leastSuccessful(Routes(s), slices.Concat(runs...))
	if len(routes) == 0 {
		return nil
	}
	var charts []report.Chart
	for i, name := range names {
		chart := Timeline(s, runs[i][0])
		chart.Title, chart.YLabel = "Goodput by route: "+name, "per second"
		chart.Group, chart.PageOnly = "routes", true
		for _, route := range routes {
			goodput := MeanSeries(len(chart.X), runs[i], route.Goodput)
			chart.Series = append(chart.Series, report.Series{Name: route.Name, Style: report.Line, Y: goodput})
		}
		charts = append(charts, chart)
	}
	return charts
}

// leastSuccessful picks the routes to chart, worst first. It leaves out those that are never called.
func leastSuccessful(routes []Route, runs []service.Result) []Route {
	success := map[Route]sim.Estimate{}
	for _, route := range routes {
		success[route] = sim.Summarize(runs, func(r service.Result) float64 { return route.In(r).Success })
	}
	routes = slices.DeleteFunc(routes, func(route Route) bool { return !success[route].Exists() })
	slices.SortStableFunc(routes, func(a, b Route) int { return cmp.Compare(success[a].Mean, success[b].Mean) })
	return routes[:min(len(routes), mostChartedRoutes)]
}
