//go:build validate

package ebbhttp_test

import "testing"

func TestSweepByDefaultNoCallFailsOrWaitsThatPlainHTTPServes(t *testing.T) { wantNoHarm(t, 7000, 1000) }
