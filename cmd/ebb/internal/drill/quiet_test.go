package drill

import (
	"fmt"
	"math"
	"testing"
)

// A service that is dead for 30 s of 80 leaves 62.5% of the calls. Of 1,600, the standard error is 0.012.
func TestAQuietClientChangesNeitherTheShareNorTheTimes(t *testing.T) {
	const system = "clients: {web: {rate: 20/s, calls: [&db {service: db, policy: none}]}%s}\n" +
		"services: {db: {workers: 4, work: 20ms}}"
	_, alone := planned(t, fmt.Sprintf(system, ""))
	for _, quiet := range []string{"rate: 1/100s", "rate: 1/h", "users: 1, think: 5m"} {
		s, p := planned(t, fmt.Sprintf(system, ", cron: {"+quiet+", calls: [*db]}"))
		run := played(t, p, s, "db dead")
		if math.Abs(run.Success()-0.625) > 0.05 || !run.Passed {
			t.Errorf("with %s: the share is %v, and passed is %v", quiet, run.Success(), run.Passed)
		}
		if p.Timing != alone.Timing || p.UsualRuns() != alone.UsualRuns() || run.LeadIn != p.Start {
			t.Errorf("with %s: %d runs of %+v, and a lead-in of %v", quiet, p.UsualRuns(), p.Timing, run.LeadIn)
		}
	}
}

// The breaker opens in the fault and stays open for an hour, so only the quiet client is left down.
func TestAQuietClientThatStaysDownFailsTheCell(t *testing.T) {
	s, p := planned(t, `
clients:
  web: {rate: 10/s, calls: [api]}
  cron: {rate: 1/30s, calls: [{service: db, policy: attempts=30 curve=none budget=off breaker=50% breaker.open=1h}]}
services: {api: {workers: 9, work: 1ms}, db: {workers: 9, work: 1ms}}`)
	if run := played(t, p, s, "api dead"); !run.Passed {
		t.Error("a fault that the quiet client never meets is said to keep it down")
	}
	c := caseNamed(p, "db dead")
	c.Fault.For *= 6 // so that the client is all but sure to call in it
	run, err := p.Play(t.Context(), s, c, oneSeed[0])
	if err != nil || run.Passed || run.Watched.Clients[1].Recovered != 0 || run.LeadIn <= p.Start {
		t.Errorf("passed is %v, with a lead-in of %v: %+v; error %v", run.Passed, run.LeadIn, run.Watched.Clients[1], err)
	}
}
