package process

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

// slowReader takes so long over each write.
type slowReader time.Duration

func (s slowReader) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(s))
	return len(p), nil
}

func TestOutputAfterASignal(t *testing.T) {
	const grace, chunks = 5 * time.Second, 10
	for name, c := range map[string]struct {
		eachWrite, secondSignal, wantTime time.Duration
		wantWhole                         bool
	}{
		"a slow reader gets it all":    {4 * time.Second, time.Hour, chunks * 4 * time.Second, true},
		"a stalled one is given up on": {time.Minute, time.Hour, grace, false},
		"another signal ends the wait": {4 * time.Second, 9 * time.Second, 9 * time.Second, false},
	} {
		synctest.Test(t, func(t *testing.T) {
			r := &Runner{command: Command{Grace: grace}}
			r.ctx, r.interrupt = context.WithCancelCause(t.Context())
			r.interrupt(nil)
			time.AfterFunc(c.secondSignal, func() { r.endingCount.Add(1) })
			began := time.Now()
			err := r.copyHeld(slowReader(c.eachWrite), &spool{head: make([]byte, chunks*chunkSize)})
			if took := time.Since(began); (err == nil) != c.wantWhole || took.Truncate(time.Second) != c.wantTime {
				t.Errorf("%s: got %v after %v, want it to take %v", name, err, took, c.wantTime)
			}
			time.Sleep(time.Hour) // for the work that was left behind
		})
	}
}
