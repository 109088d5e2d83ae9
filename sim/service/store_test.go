package service_test

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

func mean(runs []service.Result, figure func(service.Result) float64) float64 {
	return sim.Summarize(runs, figure).Mean
}

func TestAHugeSharedFleetRecoversAsIfItHadNoRetries(t *testing.T) {
	s := example(t, "pause")
	s.Clients[0].Instances = 50_000
	recovery := func(r service.Result) float64 { return r.Recovery }
	none := mean(play(t, under(t, s, "none"), 2), recovery)
	s.Clients[0].Calls[0].Shared = true
	if shared := mean(play(t, s, 2), recovery); !(shared <= 1.3*none) {
		t.Errorf("it recovers in %vs, and with no retries in %vs", shared, none)
	}
}

func TestSharingKeepsTheRetriesThatHelp(t *testing.T) {
	for _, c := range []struct {
		instances int
		kind      string
		share     float64
	}{{2000, "errors", 0.3}, {10, "errors", 0.5}, {1, "errors", 0.3}, {300, "lose", 0.3}} {
		r := once(t, fmt.Sprintf(`
duration: 2m
clients: {web: {rate: 100/s, instances: %d, calls: [{service: db, timeout: 1s, shared: true}]}}
services: {db: {workers: 10, work: exponential 10ms}}
faults: [{service: db, kind: %s, share: %v%%, at: 0s, for: 1h}]`, c.instances, c.kind, 100*c.share))
		lost := c.share * c.share * c.share // with no budget at all
		if margin := 4 * math.Sqrt(lost*(1-lost)/float64(r.Calls)); math.Abs(1-r.Success()-lost) > margin {
			t.Errorf("%v: %.4f succeed, want %.4f ±%.4f", c, r.Success(), 1-lost, margin)
		}
	}
}

func TestASharedRateIsTheFleets(t *testing.T) {
	for _, load := range []string{"users: 100", "rate: 1000/s, deadline: 300ms"} {
		r := once(t, `
duration: 30s
clients: {web: {`+load+`, instances: 50, calls: [{service: api, policy: rate=100/s, shared: true}]}}
services: {api: {workers: 100, work: 5ms}}`)
		// The calls that wait at the end have their turns too.
		if sent := float64(r.Services[0].Attempts) / 30; sent < 100 || sent > 104 || r.Unfinished > 0 {
			t.Errorf("%s: %v a second, and %d unfinished", load, sent, r.Unfinished)
		}
	}
}

func TestASharedHoldSparesTheOthersARefusal(t *testing.T) {
	r := once(t, `
duration: 20s
clients: {web: {rate: 100/s, deadline: 10ms, instances: 5000, calls: [{service: api, policy: rate=adaptive, shared: true}]}}
services: {api: {workers: 100, work: 1ms, limit: 1/h}}`)
	// Each refusal holds them for a second, and a call or two may slip in before the news.
	if attempts := r.Services[0].Attempts; attempts < 15 || attempts > 60 {
		t.Errorf("%d calls made %d attempts", r.Calls, attempts)
	}
}
