package probe

import (
	"slices"
	"strings"

	"github.com/ebbretry/ebb/sim/service"
)

// errorFaults stand for a scenario's error.
var errorFaults = []Fault{"500", "502", "503", "unavailable", "internal"}

// knownLines give the result as a part of the file that ebb import --known reads. They are empty with no one policy.
func (r probeReport) knownLines() string {
	if len(r.audit.Policies) == 0 {
		return ""
	}
	policy := r.audit.Policies[0].Policy
	lines := []string{"calls:", "  CALLER.SERVICE:", "    policy: " + policy.String()}
	if policy.Attempts != 1 {
		// What was not measured is taken to be retried, which is the harder case.
		mayRetry := func(f Fault) bool {
			retried, wasTried := r.seen.RetriesOn[f]
			return wasTried && (retried == nil || *retried)
		}
		on := service.RetryOn{
			Refused: mayRetry(Refused),
			Timeout: mayRetry(Timeout),
			Error:   slices.ContainsFunc(errorFaults, mayRetry),
			Limited: mayRetry("429") || mayRetry("resource_exhausted"),
		}
		lines = append(lines, "    retry_on: "+on.String())
		if post := r.seen.Post; post != nil {
			repeats := func(f Fault) bool { return slices.Contains(post.RepeatedOn, f) }
			on.Timeout = repeats(Timeout)
			on.Error = slices.ContainsFunc(errorFaults, repeats)
			on.Limited = on.Limited && len(post.RepeatedOn) > 0
			lines = append(lines, "    retry_on_writes: "+on.String())
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
