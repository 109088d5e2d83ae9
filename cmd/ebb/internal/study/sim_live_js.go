package study

import (
	"context"
	"errors"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/sim/service"
)

// A browser has no sockets, and leaving out HTTP makes the lab's download much smaller.
var errNoSockets = errors.New("a live run needs the command")

func (*Job) checkLive(*service.Scenario, int) error { return errNoSockets }

func (*Job) compareLive(context.Context, []variant, [][]simRun) (*report.Report, error) {
	return nil, errNoSockets
}
