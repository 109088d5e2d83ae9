package ebbhttp

import (
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb"
)

const (
	// A response up to this size fits in the connection's buffers, and so never waits for its reader.
	bufferedResponse = 16 << 10
	readerTick       = 10 * time.Millisecond
)

// readerWatch frees the place of a download, which goes at its reader's pace and not the handler's.
// Size alone does not show a download, since a large page may be all work.
// So a tick after a write has begun, it looks whether one is still under way.
type readerWatch struct {
	writing, armed atomic.Bool
	timer          *time.Timer
}

func watchReader(admission *ebb.Admission) *readerWatch {
	r := new(readerWatch)
	r.armed.Store(true)
	r.timer = time.AfterFunc(readerTick, func() {
		// This comes first, so that a write which begins now is seen either here or at the next tick.
		r.armed.Store(false)
		if r.writing.Load() {
			admission.Done(false)
		}
	})
	return r
}

func (r *readerWatch) beginWrite() {
	r.writing.Store(true)
	if r.armed.CompareAndSwap(false, true) {
		r.timer.Reset(readerTick)
	}
}

// endWrite and stop take a nil watch, which is that of a small response.
func (r *readerWatch) endWrite() {
	if r != nil {
		r.writing.Store(false)
	}
}

func (r *readerWatch) stop() {
	if r != nil {
		r.timer.Stop()
	}
}
