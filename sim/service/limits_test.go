package service_test

import (
	"errors"
	"fmt"
	"runtime"
	"testing"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/simlimit"
)

// At a fiftieth of the limit, rings that double up to 8 MiB take 16 MiB in all.
func TestAnEndlessQueueStopsWithinItsMemory(t *testing.T) {
	for _, inherits := range []bool{false, true} {
		s := parse(t, fmt.Sprintf(`
duration: 10m
clients: {web: {rate: 3000/s, calls: [{service: db, timeout: 100ms, policy: none}]}}
services: {db: {workers: 1, work: 1h, inherit_deadline: %v}}`, inherits))
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := service.Run(simlimit.Divide(t.Context(), 50), s, sim.Seed{Base: 1})
		runtime.ReadMemStats(&after)
		if took := (after.TotalAlloc - before.TotalAlloc) >> 20; !errors.Is(err, sim.ErrLimit) || took > 20 {
			t.Errorf("with inherit_deadline %v, it took %d MiB; error %v", inherits, took, err)
		}
	}
}

func TestARunThatPlansTooManyRequestsIsRefused(t *testing.T) {
	for _, client := range []string{"rate: 1e8/s, calls: [db]", "rate: 10000/s, calls: [{service: db, times: 1000}]"} {
		s := parse(t, "duration: 1m\nclients: {web: {"+client+"}}\nservices: {db: {workers: 1, work: 1ms}}")
		if _, err := service.Run(t.Context(), s, sim.Seed{}); !errors.Is(err, sim.ErrLimit) || s.CheckRequests() == nil {
			t.Errorf("with %s, the error is %v", client, err)
		}
	}
}

// Eight bytes for each of the two million requests that end up queued would be 16 MB.
func TestAStormKeepsNoRecordOfAbandonedRequests(t *testing.T) {
	s := parse(t, `
duration: 400s
clients: {web: {rate: 2000/s, calls: [{service: db, timeout: 1s, policy: textbook}]}}
services: {db: {workers: 1, work: 10ms}}`)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	queued := play(t, s, 1)[0].Services[0].PeakQueue
	runtime.ReadMemStats(&after)
	if bytes := after.TotalAlloc - before.TotalAlloc; queued < 2e6 || bytes > 8e6 {
		t.Errorf("%d requests were queued, in %d bytes", queued, bytes)
	}
}
