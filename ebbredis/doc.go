// Package ebbredis lets the processes of a fleet share their guards through Redis or
// Valkey, and classifies the errors of go-redis.
//
// Give a [Store] to the Shared field of an ebb.Retrier, an ebbhttp.Transport or an
// ebbgrpc.Interceptor. Then, across all who use its name:
//
//   - the policy's rate is the fleet's;
//   - under a rate, a server's "come back at" holds everyone;
//   - when retries stop helping, all stop, and a few probe.
//
// The server keeps a ledger for each set of guards, which one script reads and changes. A process runs the script
// when it needs a turn at the rate or leave to retry, or has something to report. It hears of other processes' holds
// through a subscription, so a call that succeeds needs no round trip for those.
//
// A store that is slow or down fails no call. Each process goes on by its own guards and
// its last known share of the rate, and rejoins by itself.
//
// [Classify] and [ClassifyFor] need no Store: they are for calls whose dependency is Redis itself.
package ebbredis
