// Package ebbredis lets the processes of a fleet share their guards through Redis or
// Valkey, and classifies the errors of go-redis.
//
// Give a [Store] to the Shared field of an ebb.Retrier, an ebbhttp.Transport or an
// ebbgrpc.Interceptor. Then, across all who use its name:
//
//   - the policy's rate is the fleet's;
//   - a server's "come back at" holds everyone;
//   - when retries stop helping, all stop, and a few probe.
//
// A store that is slow or down fails no call. Each process goes on by its own guards and
// its last known share of the rate, and rejoins by itself.
//
// [Classify] is apart from that: it is for calls whose dependency is Redis itself.
package ebbredis
