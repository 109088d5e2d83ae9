//go:build validate

package drill

import (
	"fmt"
	"math"
	"testing"

	"github.com/ebbretry/ebb/cmd/ebb/internal/sweeptest"
	"github.com/ebbretry/ebb/sim"
)

// With no retries, nothing tips the system over, so a quiet client can move a share only by chance. Of at least
// 1,600 calls the standard error is 0.0125, and a backlog makes failures come together, so five points are allowed.
func TestSweepAQuietClientChangesNoCell(t *testing.T) {
	sweeptest.Sweep(t, 100, 0.03, func(t *testing.T, seed uint64, miss func(string, ...any)) {
		seeds := []sim.Seed{{Base: seed}}
		random := seeds[0].Stream(99)
		rate, utilization := 20+random.IntN(60), 0.1+0.5*random.Float64()
		system := func(others string) string {
			return fmt.Sprintf("clients: {web: {rate: %d/s, calls: [&db {service: db, timeout: 2s, policy: none}]}%s}\n"+
				"services: {db: {workers: 2, work: %.1fms}}", rate, others, 2000*utilization/float64(rate))
		}
		alone, plan := planned(t, system(""))
		joined, joinedPlan := planned(t, system(fmt.Sprintf(", cron: {rate: 1/%ds, calls: [*db]}", 10+random.IntN(600))))
		before, err := plan.Grid(t.Context(), alone, plan.Cases, seeds)
		after, err2 := joinedPlan.Grid(t.Context(), joined, joinedPlan.Cases, seeds)
		if err != nil || err2 != nil {
			t.Fatal(err, err2)
		}
		for i, was := range before {
			if is := after[i]; math.Abs(is.success()-was.success()) > 0.05 || is.Passed() != was.Passed() {
				miss("%v went from %.3f, %v to %.3f, %v", was.Case, was.success(), was.Passed(), is.success(), is.Passed())
			}
		}
	})
}
