package parallel

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestSerialJobsNeverOverlap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var running atomic.Int64
		_, err := Map(Serial(t.Context()), 8, func(context.Context, int) (int, error) {
			if running.Add(1) > 1 {
				t.Error("two jobs ran at once")
			}
			time.Sleep(time.Second)
			return int(running.Add(-1)), nil
		})
		if err != nil {
			t.Fatal(err)
		}
	})
}
