package sim

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
	"github.com/ebbretry/ebb/sim"
)

const nearCapacity = `
duration: 5m
clients: {web: {rate: 80/s, calls: [{service: db, timeout: 1s, policy: attempts=2}]}}
services: {db: {workers: 1, work: 10ms}}
faults: [{service: db, kind: pause, at: 20s, for: 5s}]`

func TestAPolicyThatOutgrowsALimitCostsTheOthersNothing(t *testing.T) {
	job := studytest.NewJob(t, Study, "--runs 2 --policy curve=none attempts=20 budget=off --policy none", nearCapacity)
	job.LimitDivisor, job.Traced = 2000, true
	r := studytest.Run(t, job)
	studytest.WantIn(t, r.Results[0].FullVerdict(), "did not recover; 2 of 2 runs", "queued, most of them at db")
	recovered, success := r.Results[0].Figure("recovered"), r.Results[0].Figure("success")
	if recovered.Mean != 0 || success.Exists() {
		t.Errorf("recovered is %v and success %v", recovered, success)
	}
	alone := studytest.Report(t, Study, "--runs 2 --policy none", nearCapacity)
	if r.Results[1].Verdict != alone.Results[0].Verdict {
		t.Errorf("beside it: %s; alone: %s", r.Results[1].Verdict, alone.Results[0].Verdict)
	}
	if queue := r.Flows[0].Queues[0]; len(queue) != 300 || !(queue[30] > 0) || !math.IsNaN(queue[299]) {
		t.Errorf("its queue should grow, and then end: %v", queue)
	}
}

func TestAStormThatOutgrowsALimitDidNotRecover(t *testing.T) {
	job := studytest.NewJob(t, Study, "--runs 2 --policy curve=none attempts=20 budget=off", nearCapacity)
	job.LimitDivisor = 2000
	studytest.WantIn(t, studytest.Run(t, job).Results[0].FullVerdict(), "did not recover; 2 of 2 runs")
}

func TestAScenarioTooLargeForEveryPolicyIsAnError(t *testing.T) {
	job := studytest.NewJob(t, Study, "--policy none --policy default", nearCapacity)
	job.LimitDivisor = 1e6
	if _, err := job.Run(t.Context()); !errors.Is(err, sim.ErrLimit) {
		t.Errorf("got %v", err)
	}
}

func TestAsWrittenKeepsTheScenariosPolicies(t *testing.T) {
	r := studytest.Report(t, Study, "--runs 1 --policy As written --policy attempts=2 --policy none", nearCapacity)
	own := r.Results[0]
	if own.Name != "as written" || own.Policy != "attempts=2" || own.Verdict != r.Results[1].Verdict ||
		own.Verdict == r.Results[2].Verdict {
		t.Errorf("got %+v", r.Results)
	}
	studytest.WantIn(t, r.Command, "--policy 'as written'")
}

func TestAVerdictNamesAJamThatClientsDoNotFeel(t *testing.T) {
	r := studytest.Report(t, Study, "--runs 1",
		strings.Replace(nearCapacity, "timeout: 1s, policy: attempts=2",
			"timeout: 50ms, policy: textbook, optional: true", 1))
	studytest.WantIn(t, r.Results[0].FullVerdict(), "did not recover", "a queue has not drained", "at db")
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}

// Each route has an odd name, and its calls to db fail unless they are retried.
const oddRoutes = `
duration: 10s
clients:
  web:
    rate: 50/s
    calls:
      - {service: api, route: "GET /a/:id", policy: none, optional: true}
      - {service: api, route: "orders#show;v=1", policy: none, optional: true}
      - {service: api, route: "GET /[b]/<id>", policy: none, optional: true}
services:
  api:
    workers: 99
    routes:
      GET /a/:id: &route {work: 1ms, calls: [{service: db, policy: none}]}
      "orders#show;v=1": *route
      GET /[b]/<id>: *route
  db: {workers: 99, work: 1ms}
faults: [{service: db, kind: errors, share: 50%, at: 0s, for: 1h}]`

func TestAPolicyAndARequirementPickARouteOfAnyName(t *testing.T) {
	const retry = ": curve=none attempts=30 budget=off"
	a, show, b := "api[GET /a/:id]", "api[orders#show;v=1]", "api[GET /[b]/<id>]"
	for policy, mended := range map[string][]string{
		"api.db" + retry:                            {a, show, b},
		a + ".db" + retry:                           {a},
		strings.ToUpper(a) + ".db" + retry:          {a},
		show + ".db" + retry:                        {show},
		"web." + b + retry:                          {b},
		"none; " + show + ".db" + retry:             {show},
		show + ".db" + retry + "; api.db#3" + retry: {show, b},
	} {
		result := studytest.Report(t, Study, "--runs 1 --policy "+policy, oddRoutes).Results[0]
		for _, route := range []string{a, show, b} {
			q, err := report.ParseRequirement("success." + route + ">=0.9")
			if err != nil || !result.Figure(q.Key).Exists() || q.MetBy(result) != slices.Contains(mended, route) {
				t.Errorf("under %s, %s is %v; error %v", policy, q.Key, result.Figure(q.Key), err)
			}
		}
	}
}

func TestALabelThatMissesItsRouteDoesNotChangeEveryCall(t *testing.T) {
	for _, label := range []string{
		"api[GET /a/:ids].db", "api[GET /a/:id]", "GET /a/:id", "api[GET /a/:id.db", "web.api[GET /x]",
	} {
		_, err := studytest.NewJob(t, Study, "--policy "+label+": none", oddRoutes).Run(t.Context())
		studytest.WantIn(t, fmt.Sprint(err), "unknown call")
	}
}

// Half of the attempts fail, so a call takes two on average. Over 500 calls, the standard error is 0.063.
func TestARoutesFiguresCountItsOwnCalls(t *testing.T) {
	r := studytest.Report(t, Study, "--runs 1 --policy web.api[GET /a/:id]: curve=none attempts=30 budget=off",
		oddRoutes)
	figure := func(key string) float64 { return r.Results[0].Figure(key).Mean }
	got := figure("attempts.api[GET /a/:id]")
	if !(math.Abs(got-2) < 0.25) || figure("attempts.api[GET /[b]/<id>]") != 1 {
		t.Errorf("attempts: %v", r.Results[0].Figures)
	}
	if figure("calls.api[GET /a/:id]") != figure("calls") || !(math.Abs(figure("p50_ms.api[GET /[b]/<id>]")-2) < 0.05) {
		t.Errorf("calls and latency: %v", r.Results[0].Figures)
	}
	if chart := r.Charts[1]; len(chart.Series) != 3 || chart.Series[2].Name != "api[GET /a/:id]" {
		t.Errorf("%s should have the three routes, with the best last", chart.Title)
	}
}
