package sim

import (
	"errors"
	"math"
	"strings"
	"testing"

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
	if recovered, success := r.Results[0].Figure("recovered"), r.Results[0].Figure("success"); recovered.Mean != 0 || success.Exists() {
		t.Errorf("recovered is %v and success %v", recovered, success)
	}
	if alone := studytest.Report(t, Study, "--runs 2 --policy none", nearCapacity); r.Results[1].Verdict != alone.Results[0].Verdict {
		t.Errorf("beside it: %s; alone: %s", r.Results[1].Verdict, alone.Results[0].Verdict)
	}
	if queue := r.Flows[0].Queues[0]; len(queue) != 300 || !(queue[30] > 0) || !math.IsNaN(queue[299]) {
		t.Errorf("its queue should grow, and then end: %v", queue)
	}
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
	if own := r.Results[0]; own.Name != "as written" || own.Policy != "attempts=2" || own.Verdict != r.Results[1].Verdict || own.Verdict == r.Results[2].Verdict {
		t.Errorf("got %+v", r.Results)
	}
	studytest.WantIn(t, r.Command, "--policy 'as written'")
}

func TestAVerdictNamesAJamThatClientsDoNotFeel(t *testing.T) {
	r := studytest.Report(t, Study, "--runs 1", strings.Replace(nearCapacity, "timeout: 1s, policy: attempts=2", "timeout: 50ms, policy: textbook, optional: true", 1))
	studytest.WantIn(t, r.Results[0].FullVerdict(), "did not recover", "a queue has not drained", "at db")
}

func TestAMisspeltFigureIsRefusedBeforeAnyRun(t *testing.T) {
	studytest.CheckRefusesUnknownFigure(t, Study)
}
