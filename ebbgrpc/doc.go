// Package ebbgrpc retries a gRPC client's calls under an [ebb.Policy], and guards a gRPC server with a [Gate].
//
//	retries := &ebbgrpc.Interceptor{}
//	conn, err := grpc.NewClient(target, append(retries.DialOptions(), credentials)...)
//
// An [Interceptor] turns each call into one or more attempts. It asks two questions of an attempt that fails.
// Is the status one that a retry could cure? And is it safe to send the call again? It tells the answers to an
// [ebb.Call], which owns the waits and the guards, and which decides whether there is another attempt.
//
// # What is retried
//
// The statuses to retry are UNAVAILABLE, and RESOURCE_EXHAUSTED that names a time to come back. An attempt that
// runs past the policy's own timeout is retried too. No call is retried once the server has sent headers.
//
// It is safe to send a call again if its method is idempotent, by its idempotency_level or by
// [Interceptor.Idempotent]. Any other call is sent again only if it provably never ran: it was not sent, a Gate
// refused it, or a rate limit named a time. UNAVAILABLE alone proves nothing, since a proxy gives it when a server
// dies in mid-call, and a handler may give it after its work.
//
// The trailer grpc-retry-pushback-ms and the detail google.rpc.RetryInfo set the least wait, and a pushback that
// is negative or malformed forbids the retry. A call whose outgoing metadata has a grpc-previous-rpc-attempts
// above 0 is already some other layer's retry, and gets one attempt.
//
// A server stream is retried as a unary call is.
// A stream on which the client sends many messages is retried only while it opens.
// The policy's timeout limits the opening of a stream, and never ends an open one.
//
// # What the caller gets
//
// The error has the last attempt's status: its code, message and details. If the
// context ended first, the code is CANCELED or DEADLINE_EXCEEDED, and if a guard
// allowed no attempt it is UNAVAILABLE. The error also wraps an [*ebb.Error], except
// after a stream's first message, or if a committed call would be safe to start afresh.
//
// # Beside grpc-go
//
// A service config's retryPolicy is taken at its word: the statuses that it lists are retried, and the method is safe
// to repeat after them, up to its maxAttempts. The waits, and the most attempts in all, are still the policy's.
//
// grpc-go's transparent retries stay on, inside one attempt. A service config's timeout limits the whole call, waits
// included, and grpc.OnFinish runs once, with the call's last status. Interceptors chained before ebb's see one call,
// and those after it see each attempt.
//
// To the guards, a stream's attempt lasts until its first message. Until then a quiet stream that was retried keeps its
// place under Policy.Inflight, and Policy.BreakerSlow counts the time. An adaptive timeout leaves streams alone.
//
// The guards count a healthy answer such as NOT_FOUND as a success, and INTERNAL, UNKNOWN and DATA_LOSS as failures,
// although none of these is retried. In the first 3 s without a connection, a retry waits for one, so a quick restart
// loses no call that had not been sent.
package ebbgrpc
