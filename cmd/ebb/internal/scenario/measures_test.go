package scenario

import (
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
)

func TestEveryWayToFailHasAFigure(t *testing.T) {
	listed := map[ebb.Reason]bool{ebb.ReasonSuccess: true, ebb.ReasonCanceled: true} // No simulated caller cancels.
	for _, ending := range endings {
		listed[ending.reason] = true
	}
	for reason := ebb.Reason(1); int(reason) < core.Reasons; reason++ {
		if !listed[reason] {
			t.Errorf("endings, in measures.go, lacks the reason %q", reason)
		}
	}
}
