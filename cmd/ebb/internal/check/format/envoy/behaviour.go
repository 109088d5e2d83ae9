package envoy

import (
	"fmt"
	"slices"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/check/audit"
	"github.com/ebbretry/ebb/cmd/ebb/internal/check/reader"
	"github.com/ebbretry/ebb/internal/units"
)

// This file has how Envoy waits and times out, whichever tool configures it.

// These are Envoy's defaults.
const (
	DefaultAttempts     = 2
	DefaultBase         = 25 * time.Millisecond
	DefaultRouteTimeout = 15 * time.Second
	DefaultMaxRetries   = 3 // at once, to one cluster
)

// MirrorNote is the note for a route that copies its requests to a second destination.
const MirrorNote = "Mirrored requests are not modelled."

// UseCurve sets Envoy's waits: full jitter, doubling from base to ten times that.
// Origin is that of the doubling and the cap.
func UseCurve(d *reader.Draft, base reader.Setting[time.Duration], origin audit.Origin) {
	d.Base = base
	d.FullJitter = true
	d.Factor = reader.Setting[float64]{Value: 2, Origin: origin}
	d.Cap = reader.Setting[time.Duration]{Value: 10 * min(base.Value, reader.MaxDuration/10), Origin: origin}
}

// UsePerTryTimeout reads the timeout of one attempt, which must be least or more, and applies it as Envoy does.
// Call it after the draft's attempts, total timeout and conditions are set.
func UsePerTryTimeout(d *reader.Draft, perTry reader.Value, least time.Duration) {
	readPerTryTimeout(d, perTry, least)
	checkTimeoutIsRetried(d)
}

func readPerTryTimeout(d *reader.Draft, perTry reader.Value, least time.Duration) {
	d.Timeout = reader.Default(reader.Off)
	timeout, ok := perTry.Duration(least)
	if total := d.TotalTimeout.Value; total > 0 && timeout >= total {
		reason := fmt.Sprintf("`%s` is not below the route's timeout of %s, so it never ends an attempt.",
			perTry.Key, units.FormatDuration(total))
		perTry.Ignored(reason, "Lower it, or raise the route's `timeout` to leave room for every attempt.")
		return
	}
	d.Timeout.Override(timeout, ok)
}

// checkTimeoutIsRetried records whether an attempt that times out is retried.
// Envoy resets such an attempt, and only three conditions cover a reset.
func checkTimeoutIsRetried(d *reader.Draft) {
	coversReset := func(c string) bool { return c == "5xx" || c == "gateway-error" || c == "reset" }
	d.TimeoutIsFinal = !slices.ContainsFunc(d.RetryOn.Value, coversReset)
	if d.TimeoutIsFinal && d.Timeout.Value > 0 && d.Retries() {
		d.Notef("An attempt that reaches `perTryTimeout` is not retried: " +
			"that needs 5xx, gateway-error or reset in `retryOn`.")
	}
}
