// Package gate decides which requests a server runs, which wait, and which it refuses.
//
// Routes differ a thousandfold, so each is measured by itself (measure.go). High latency is never a reason to act:
// the work may be slow, with room for all.
//
//  1. A route is open until there is evidence of a queue (evidence.go): ever more of its requests run, no more of
//     them finish, and quick answers get rarer; or nearly all of its callers leave once it is overdue. Routes too
//     rare to show this alone pool their evidence. A late route that is delayed alike is taken along while it is so.
//  2. Those routes are limiting (hold.go). Their queue moves out of the handler to the gate, in the same order, and
//     nothing is refused. A burst is served as it would have been with no gate.
//  3. When their callers leave, or the queue is full, they shed (shed.go). Each gets a limit that steers its latency to
//     a target. Its newest request is served first, and waits are brief.
//  4. A limit that does not lower latency is undone, and that latency becomes the route's usual one (shed.go).
//  5. A limit goes when nothing has had to wait for a while (line.go), and a hold also when nothing moves.
//
// Like the client's decisions in package core, these do no I/O, start no goroutine and read no
// clock. The time is an argument, so that ebb.Gate and the simulator drive the same code.
package gate
