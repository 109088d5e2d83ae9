// Package ebbredis lets the processes of a fleet share their guards through Redis or
// Valkey, and classifies the errors of go-redis.
//
// Give a [Store] to the Shared field of an ebb.Retrier, an ebbhttp.Transport or an
// ebbgrpc.Interceptor. Then, across all who use its name:
//
//   - the policy's rate is the fleet's;
//   - under a rate, a server's "come back at" holds everyone;
//   - when a route's retries stop helping, all stop, and a few probe.
//
// The server keeps a ledger for each set of guards, which one script reads and changes. A process runs the script
// when it needs a turn at the rate or leave to retry, or has something to report. It hears of other processes' holds
// through a subscription, so a call that succeeds needs no round trip for those.
//
// A store that is slow or down fails no call. Each process goes on by its own guards and
// its last known share of the rate, and rejoins by itself.
//
// [Classify] and [ClassifyFor] need no Store: they are for calls whose dependency is Redis itself.
//
// # What the store promises
//
// The store books turns by its own clock, at most 10ms' worth at a time for each process, so that a busy process cannot
// make a quiet one wait behind its whole queue. In any stretch of time the fleet sends no more than the rate, the burst
// and those 10ms' worth. A store that restarts empty has forgotten its holds and failed retries, but each process keeps
// the holds that it had heard of.
//
// # What is stored
//
// Each name begins with "ebb:v1:{NAME}:". The hash "ledger:SET" has seven counts and times, and expires ten minutes
// after its last use, hold or turn. SET is empty for a Retrier, and otherwise a SHA-256 digest of the host and the Key.
// The hash "retries:SET:N" counts the retries of the routes whose hash is N, from 1 to 255, and expires likewise.
// "members" has a random id for each process that has a fixed rate, and expires 15s after the last has gone.
// "holds:DATABASE" is the channel.
package ebbredis
