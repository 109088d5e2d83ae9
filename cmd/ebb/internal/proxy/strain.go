package proxy

import (
	"sync/atomic"

	"github.com/ebbretry/ebb"
)

// manyLeavers in a row, with no answer between them, are more than a user who changes their mind.
const manyLeavers = 8

// strain says whether the gate needs to see how long the upstream goes on working for callers who have left.
//
// At other times the upstream hears at once that a caller has left, as it would with no proxy. It may have costly work
// to stop, or a long poll that would otherwise take a message which nobody reads.
type strain struct {
	hasMax     bool // then every place must be counted, always
	isLimiting atomic.Bool
	leavers    atomic.Int64 // since the last answer to a caller who had stayed
}

func newStrain(s ebb.GateSettings) *strain { return &strain{hasMax: s.Max > 0 && !s.Observe} }

// observe takes the gate's events.
func (s *strain) observe(e ebb.Event) {
	if e.Kind == ebb.EventGate {
		s.isLimiting.Store(e.Position != "open")
	}
}

func (s *strain) noteAnswer() { s.leavers.Store(0) }

// noteLeaver counts a caller who has left, and reports whether their request should go on.
func (s *strain) noteLeaver() bool {
	return s.leavers.Add(1) > manyLeavers || s.hasMax || s.isLimiting.Load()
}
