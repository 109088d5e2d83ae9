// Package check_test holds what ebb check says of a configuration to what the real program does with it.
package check_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"os/exec"
	"strings"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/built"
	"github.com/ebbretry/ebb/dev/internal/rig"
)

func TestMain(m *testing.M) {
	defer built.OnPath()()
	m.Run()
}

type policy struct {
	Line     int
	Name     string
	Attempts int
	Settings []struct{ Name, Value string }
}

func (p policy) retryOn() []string {
	for _, s := range p.Settings {
		if s.Name == "retry_on" {
			return strings.Split(s.Value, ",")
		}
	}
	return nil
}

type report struct {
	Policies []policy
	Findings []struct {
		Line           int
		Rule, Severity string
	}
}

func check(t *testing.T, config string) (r report) {
	t.Helper()
	if err := json.Unmarshal([]byte(built.Output(t, config, "check", "--no-sim", "--json", "-")), &r); err != nil {
		t.Fatal(err)
	}
	return r
}

// has reports a finding of the rule on a line or, for line 0, on any.
func (r report) has(rule string, line int) bool {
	for _, f := range r.Findings {
		if f.Rule == rule && (line == 0 || f.Line == line) {
			return true
		}
	}
	return false
}

func oneOf(random *rand.Rand, choices ...string) string { return choices[random.IntN(len(choices))] }

// sometimes returns a line, a third of the time.
func sometimes(random *rand.Rand, format string, choices ...string) string {
	if random.IntN(3) > 0 {
		return ""
	}
	return fmt.Sprintf(format+"\n", oneOf(random, choices...))
}

// start runs a server until the test ends, and waits until it answers on the socket.
func start(t *testing.T, cmd *exec.Cmd, socket string) {
	t.Helper()
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	rig.AwaitListener(t, "unix", socket)
}
