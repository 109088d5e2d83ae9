//go:build validate

package budget_test

import (
	"testing"
	"time"

	"github.com/ebbretry/ebb/dev/internal/sweep"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// These hold the default policy to what docs/budget.md promises.

const promisedRuns = 12

func TestSweepDefaultRecoversWhereTextbookCannot(t *testing.T) {
	for name, slowdown := range map[string]float64{
		"pause": 1.2, "pause-many-clients": 2.2, "pause-replicas": 1.5, "gateway": 2.2, "gateway-replicas": 1.5,
	} {
		t.Run(name, func(t *testing.T) {
			s := sweep.Example(t, name)
			if share := sim.Summarize(sweep.Play(t, sweep.Under(t, s, "textbook"), promisedRuns), sweep.Recovered).Mean; share != 0 {
				t.Errorf("textbook recovered in a share %v of runs", share)
			}
			ours := sweep.Play(t, s, promisedRuns)
			if share := sim.Summarize(ours, sweep.Recovered).Mean; share != 1 {
				t.Errorf("default recovered in a share %v of runs", share)
			}
			none := sim.Summarize(sweep.Play(t, sweep.Under(t, s, "none"), promisedRuns), sweep.Recovery).Mean
			if took := sim.Summarize(ours, sweep.Recovery).Mean; !(took <= slowdown*none) {
				t.Errorf("default took %.0f s and none %.0f s, over %v times as long", took, none, slowdown)
			}
		})
	}
}

func TestSweepDefaultRecoversWithAQuietFleetBehindAGateway(t *testing.T) {
	s := sweep.Example(t, "gateway")
	s.Duration, s.Clients[0].Instances = 25*time.Minute, 3000
	if share := sim.Summarize(sweep.Play(t, s, promisedRuns), sweep.Recovered).Mean; share != 1 {
		t.Errorf("default recovered in a share %v of runs", share)
	}
}

func TestSweepDefaultMatchesTextbookWhereLoadIsNoDanger(t *testing.T) {
	for name, c := range map[string]struct{ scenario, change string }{
		"a restart of two seconds": {`
duration: 20s
clients: {web: {rate: 150/s, instances: 10, calls: [db]}}
services: {db: {workers: 10, work: exponential 10ms}}
faults: [{service: db, kind: refuse, at: 10s, for: 2s}]`, " attempts=6"},
		"one call a minute, after an outage": {`
duration: 48h
clients: {cron: {users: 1, think: 1m, calls: [db]}}
services: {db: {workers: 1, work: 10ms}}
faults: [{service: db, kind: errors, share: 100%, at: 0s, for: 1h}, {service: db, kind: errors, share: 30%, at: 0s, for: 48h}]`, ""},
	} {
		s := sweep.Parse(t, c.scenario)
		textbook := sim.Summarize(sweep.Play(t, sweep.Under(t, s, "textbook"+c.change), promisedRuns), service.Result.Success)
		ours := sim.Summarize(sweep.Play(t, sweep.Under(t, s, "default"+c.change), promisedRuns), service.Result.Success)
		if ours.Mean < textbook.Mean-2*(ours.CI95+textbook.CI95) {
			t.Errorf("%s: success is %v, and textbook's is %v", name, ours, textbook)
		}
	}
}
