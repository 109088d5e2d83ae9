package command_test

import (
	"bytes"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

func TestTheShopGoesFromAFailedDrillThroughTuneToAPass(t *testing.T) {
	ebb := func(want int, args ...string) string {
		t.Helper()
		cmd, complaint := exec.CommandContext(t.Context(), "ebb", args...), new(bytes.Buffer)
		cmd.Stderr = complaint
		out, _ := cmd.Output()
		if status := cmd.ProcessState.ExitCode(); status != want {
			t.Fatalf("ebb %q exits with %d, want %d:\n%s%s", args, status, want, out, complaint)
		}
		return string(out)
	}
	if out := ebb(1, "drill", "shop", "--require", "recovered=1"); !strings.Contains(out, "retries of catalog.db") {
		t.Errorf("the drill does not blame the calls to the database:\n%s", out)
	}
	tuned := rig.WriteFile(t, "tuned.yaml", ebb(0, "tune", "shop", "--require", "recovered=1", "--print"))
	// The second seed is one that tune never saw.
	for _, seed := range []string{"1", "2"} {
		ebb(0, "drill", tuned, "--require", "recovered=1", "--require", "max_load>=1", "--seed", seed)
	}
}

// tenServices is a tree in which each call reaches every service. The six leaves are as busy as given.
// At a scale of 1 it has 500 calls a second.
func tenServices(policy string, utilization float64, scale int) string {
	callees := [10][]int{{1, 2, 3}, {4, 5}, {6, 7}, {8, 9}}
	text := fmt.Sprintf("duration: 5m\nclients:\n  web: {rate: %d/s, instances: 20, calls: [{service: s0, timeout: "+
		"2s, policy: %s}]}\nservices:\n", 500*scale, policy)
	for i, list := range callees {
		var calls []string
		for _, callee := range list {
			calls = append(calls, fmt.Sprintf("{service: s%d, timeout: 1s, policy: %s}", callee, policy))
		}
		if len(calls) > 0 {
			text += fmt.Sprintf("  s%d: {replicas: 3, workers: %d, work: exponential 2ms, calls: [%s]}\n",
				i, 200*scale, strings.Join(calls, ", "))
		} else {
			text += fmt.Sprintf("  s%d: {replicas: 2, workers: %d, work: exponential %gms}\n",
				i, 4*scale, 16*utilization)
		}
	}
	return text
}

// BenchmarkDrill times ten services at 500 calls a second: one system that fails most faults, and one with much
// headroom to find.
// The third is the second at 50,000 calls a second.
func BenchmarkDrill(b *testing.B) {
	for _, system := range []struct{ name, text string }{
		{"fragile", tenServices("textbook", 0.7, 1)},
		{"sturdy", tenServices("default", 0.2, 1)},
		{"busy", tenServices("default", 0.2, 100)},
	} {
		b.Run("system="+system.name, func(b *testing.B) {
			for b.Loop() {
				cmd := exec.Command("ebb", "drill", "-")
				cmd.Stdin = strings.NewReader(system.text)
				if out, err := cmd.CombinedOutput(); err != nil {
					b.Fatalf("%v: %s", err, out)
				}
				b.ReportMetric(cmd.ProcessState.UserTime().Seconds(), "cpu-s/op")
			}
		})
	}
}
