// Package gate decides which requests a server runs, which wait, and which it refuses.
//
// A [Gate] holds nothing back until it sees a queue form inside the handler. Its controller then
// limits how many requests run at once, to a little above the number past which more buys no
// throughput. The rest wait in the gate's own queue, by priority and, under overload, newest first.
// Those that wait too long are refused.
//
// Like the client's decisions in package core, these do no I/O, start no goroutine and read no
// clock. The time is an argument, so that ebb.Gate and the simulator drive the same code.
package gate
