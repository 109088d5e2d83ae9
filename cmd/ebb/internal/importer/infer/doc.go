// Package infer turns traces into a scenario, and says of each value whether it was measured or assumed.
//
// Spans become requests (tree.go, orphans.go), which are gathered by service and by link, the calls from one service to
// another. Limits and retries are found there (limits.go, retries.go). Their routes then become the nodes of a graph
// with no cycle (routes.go, nodes.go), each with its work and its calls (work.go, calls.go). The requests that begin
// traces become clients (chores.go, load.go, clients.go). All that is written out (write.go), with what the
// configuration and the user say in place of what was traced (config.go, facts.go).
// [Scenario] takes these steps in order.
//
// A peer is a service that recorded no spans of its own, such as a database. An orphan is a span whose parent is
// missing. A request's lead is the time until its first call, or until its end if it makes none.
//
// # Where each value comes from
//
//   - Services: the spans' service names. A peer is named by peer.service, its kind of database or broker, its host or
//     its URL's, or its RPC service. With none of those it is CALLER-peer, numbered by address.
//   - Routes: a server span's http.route, or else its name, or its path if the name is only a method. A proxy that
//     gives all its spans one name has a route for each operation behind it. A POST or PATCH that is no gRPC method is
//     a write. A route cannot call itself, so a call back into one reaches "ROUTE again".
//   - Rates: when the traces began, without the background and any long idle gap. With too few traces, 1/s in all.
//   - Replicas and balance: the pods, or else hosts, instance ids or addresses, that ran at the same time, and whether
//     they took turns.
//   - Work: a span's time, less its queue and its calls, with enough percentiles to keep the mean. A call to a peer
//     whose span was lost leaves no sign, and counts as its caller's work.
//   - Latency: half of the client span's time less the server span's, which skewed clocks do not change.
//   - Order, parallel, share and times: when each request made its calls, and how many. Calls that overlap for half of
//     the shorter one are parallel. A call is optional if its caller usually succeeded when it had failed.
//   - Policy: the same call made again after a failure. The waits give the curve and the jitter. The attempts are exact
//     only if some call gave up, and a budget never shows.
//   - Timeout: failures with no answer that took equally long, and longer than the successes.
//   - Faults: a service's own errors, and the requests that it never answered. A 4xx other than 408 and 429 is no
//     error, nor is a database's refusal of a statement, nor a call that was cancelled because another failed.
//
// # Workers and pools
//
// A wait inside the service's span shows its workers (queue.go). One between the client span's start and the service's
// shows workers if a place is handed on at once, and a pool if that takes a trip over the network (ceiling.go). One
// before the client span shows a pool (pool.go). Where no wait shows, the workers are assumed: at least 100, and ten
// times the number busy on average.
//
// For a peer with one caller, a pool looks the same as workers, and is written as workers. A limit on one request's
// fan-out looks like a pool unless two fan-outs overlap. With many workers, uneven work and only hundreds of requests,
// the count may be off by one.
//
// # Names
//
// An http.route and a gRPC method are the program's own, and are kept. In any other path, a word becomes * unless the
// path is busy and the word is a common one, such as cart, or is in one of the program's routes or service names. A
// policy from configuration is matched by its host, Service, cluster, upstream, backend or instance name, and a gRPC
// policy by its methods. Case, hyphens, underscores and a port are ignored.
package infer
