package scenario

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// longWait is the latency from which a verdict mentions it.
const longWait = 10 * time.Second

// SettleDoubts judges the runs in which a client fell short on too few calls to tell. They count as failures, unless
// more runs show that client recovering. Otherwise a few lucky runs, or those with no call, would pass the system.
func SettleDoubts(runs []service.Result) {
	for i := range runs[0].Clients {
		recovered := Count(runs, func(r service.Result) bool { return r.Clients[i].Recovered == 1 })
		fellShort := Count(runs, func(r service.Result) bool { return r.Clients[i].Symptom != "" })
		if recovered > fellShort {
			continue
		}
		for k := range runs {
			if client := &runs[k].Clients[i]; client.Symptom != "" {
				client.Recovered = 0
				runs[k].Recovered = 0
			}
		}
	}
}

// Count returns how many of the runs meet a condition.
func Count[Run any](runs []Run, holds func(Run) bool) int {
	n := 0
	for _, run := range runs {
		if holds(run) {
			n++
		}
	}
	return n
}

// Verdict says in a sentence whether some runs recovered. The row has
// their figures. If any run did not recover, the evidence says who was left failing.
func Verdict(row report.Result, runs []service.Result) (verdict, evidence string) {
	if !row.Figure("success").Exists() {
		return "no call was made", ""
	}
	success := SuccessText(row.Figure("success").Mean, row.Figure("p99_ms").Mean/1000)
	recovered := row.Figure("recovered")
	took := secondsText(row.Figure("recovery_s").Mean)
	judged := Count(runs, func(r service.Result) bool { return !math.IsNaN(r.Recovered) })
	switch {
	case !recovered.Exists():
		return success, ""
	case recovered.Mean == 0:
		return "did not recover; " + success, StillFailing(runs)
	case recovered.Mean < 1:
		return fmt.Sprintf("did not always recover: %.0f of %d runs did, after %s; %s",
			recovered.Mean*float64(judged), judged, took, success), StillFailing(runs)
	}
	verdict = fmt.Sprintf("recovered after %s; %s", took, success)
	if judged < len(runs) {
		verdict += fmt.Sprintf("; %d of %d runs had too few calls for a verdict", len(runs)-judged, len(runs))
	}
	if names := unjudged(row, runs[0].Clients); len(names) > 0 {
		verdict += "; not judged, having begun no call after the faults: " + report.FirstFew(names, ", ")
	}
	return verdict, ""
}

// SuccessText gives the share of calls that succeeded, and their 99th percentile of latency if that is long.
func SuccessText(share, p99Seconds float64) string {
	if math.IsNaN(share) {
		return "no call was made"
	}
	text := report.Ratio.Number(100*share) + "% of calls succeeded"
	// With no deadline, a policy can make every call succeed by making it wait.
	if p99Seconds >= longWait.Seconds() {
		text += fmt.Sprintf(", but the slowest 1%% of those took over %s s", report.Whole.Number(p99Seconds))
	}
	return text
}

func secondsText(seconds float64) string {
	if seconds < 10 {
		return report.Tenths.Number(seconds) + " s"
	}
	return report.Whole.Number(seconds) + " s"
}

// unjudged names the clients that a pass does not cover.
func unjudged(row report.Result, clients []service.ClientResult) []string {
	var names []string
	for _, c := range clients {
		if !row.Figure("recovered." + c.Name).Exists() {
			names = append(names, c.Name)
		}
	}
	return names
}

// StillFailing says who had not recovered and where the queues were, in those of the runs that did not recover.
func StillFailing(runs []service.Result) string {
	runs = slices.DeleteFunc(slices.Clone(runs), func(r service.Result) bool { return r.Recovered != 0 })
	var complaints []string
	for i := range runs[0].Clients {
		var failures []service.ClientResult
		for _, r := range runs {
			if r.Clients[i].Recovered == 0 {
				failures = append(failures, r.Clients[i])
			}
		}
		if len(failures) > 0 {
			complaints = append(complaints, complaint(failures))
		}
	}
	queued := report.FirstFew(queues(runs), "; ")
	if len(complaints) == 0 {
		return fmt.Sprintf("The clients do not show it, but a queue has not drained: %s.", queued)
	}
	return fmt.Sprintf("Still failing: %s. Queued at the end: %s.",
		report.FirstFew(complaints, "; "), cmp.Or(queued, "nothing"))
}

// complaint describes one client by the symptom of its first failed run, with means over the runs that share it.
func complaint(failures []service.ClientResult) string {
	type client = service.ClientResult
	name, symptom := failures[0].Name, failures[0].Symptom
	failures = slices.DeleteFunc(failures, func(c client) bool { return c.Symptom != symptom })
	mean := func(format report.Format, of func(client) float64) string {
		return format.Number(sim.Summarize(failures, of).Mean)
	}
	switch symptom {
	case service.Failing:
		return fmt.Sprintf("%s, with %s%% success", name,
			mean(report.Whole, func(c client) float64 { return 100 * c.AtEnd.Success }))
	case service.Backlogged:
		return fmt.Sprintf("%s, with a backlog of %s calls (%s before)", name,
			mean(report.Whole, func(c client) float64 { return c.AtEnd.Backlog }),
			mean(report.Whole, func(c client) float64 { return c.Before.Backlog }))
	}
	return fmt.Sprintf("%s, with a goodput of %s/s (%s/s before)", name,
		mean(report.Tenths, func(c client) float64 { return c.AtEnd.Goodput }),
		mean(report.Tenths, func(c client) float64 { return c.Before.Goodput }))
}

// FinalQueue returns the requests that were waiting at a service when the run ended.
func FinalQueue(u service.Usage) float64 { return u.Queue[len(u.Queue)-1] }

// queues describes what was waiting when the runs ended, at services and for pools.
// The longest queue comes first, and those under a hundredth of it are left out.
func queues(runs []service.Result) []string {
	type queue struct {
		place  string
		length float64
	}
	var all []queue
	add := func(place string, length func(service.Result) float64) {
		all = append(all, queue{place, math.Round(sim.Summarize(runs, length).Mean)})
	}
	for i, s := range runs[0].Services {
		add("at "+s.Name, func(r service.Result) float64 { return FinalQueue(r.Services[i]) })
	}
	for i, p := range runs[0].Pools {
		place := fmt.Sprintf("for the pool of %s.%s", p.Caller, p.Service)
		add(place, func(r service.Result) float64 { return float64(r.Pools[i].Waiting) })
	}
	slices.SortStableFunc(all, func(a, b queue) int { return cmp.Compare(b.length, a.length) })
	var texts []string
	for _, q := range all {
		if q.length > all[0].length/100 {
			texts = append(texts, report.Whole.Number(q.length)+" "+q.place)
		}
	}
	return texts
}

// NoteAssumed names every service whose capacity is a guess, and every call whose policy is.
// It does so in a caveat, and in each of the report's results.
func NoteAssumed(r *report.Report, scenarios ...*service.Scenario) {
	var services, calls []string
	add := func(names *[]string, name string) {
		if !slices.Contains(*names, name) {
			*names = append(*names, name)
		}
	}
	for _, s := range scenarios {
		for _, each := range s.Services {
			if each.Assumed {
				add(&services, each.Name)
			}
		}
		for _, call := range s.Calls() {
			if call.Assumed {
				add(&calls, call.Caller+"."+call.Service)
			}
		}
	}
	note := func(key string, names []string, caveat string) {
		if len(names) == 0 {
			return
		}
		finding := report.Setting{Name: key, Value: strings.Join(names, ", ")}
		for i := range r.Results {
			r.Results[i].Findings = append(r.Results[i].Findings, finding)
		}
		r.Caveats = append(r.Caveats, caveat)
	}
	note("assumed_capacity", services, "This verdict rests on an assumed capacity for: "+strings.Join(services, ", ")+
		". With fewer workers than assumed, the system may do worse. "+
		"Give each its real workers, and remove its assumed key.")
	note("assumed_policy", calls, "The retries and timeouts of these calls are assumed: "+report.FirstFew(calls, ", ")+
		". With real ones, the system may do worse. Give each its policy and timeout, and remove its assumed key.")
}
