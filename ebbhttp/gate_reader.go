package ebbhttp

import (
	"sync"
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
// Size alone does not show one, since a large page may be all work. So it looks now and then whether a write is under way.
type readerWatch struct {
	writing atomic.Bool

	mu    sync.Mutex
	timer *time.Timer // nil once stopped
}

func watchReader(admission *ebb.Admission) *readerWatch {
	r := new(readerWatch)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.timer = time.AfterFunc(readerTick, func() {
		if r.writing.Load() {
			admission.Done(false)
			return
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		if r.timer != nil {
			r.timer.Reset(readerTick)
		}
	})
	return r
}

// setWriting and stop take a nil watch, which is that of a small response.
func (r *readerWatch) setWriting(writing bool) {
	if r != nil {
		r.writing.Store(writing)
	}
}

func (r *readerWatch) stop() {
	if r != nil {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.timer.Stop()
		r.timer = nil
	}
}
