package sim

import (
	"context"
	"errors"

	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
)

// A browser has no sockets, and leaving out HTTP makes the lab's download much smaller.
var errNoSockets = errors.New("a live run needs the command")

func checkLive(*study.Job, []scenario.Variant) error { return errNoSockets }

func compareLive(context.Context, *study.Job, []scenario.Variant, [][]run) (*report.Report, error) {
	return nil, errNoSockets
}
