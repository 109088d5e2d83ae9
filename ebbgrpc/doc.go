// Package ebbgrpc retries gRPC calls under an [ebb.Policy].
//
//	retries := &ebbgrpc.Interceptor{}
//	conn, err := grpc.NewClient(target, append(retries.DialOptions(), credentials)...)
//
// # What is retried
//
// A call is retried if it never reached the server, or if the server refused it with
// UNAVAILABLE, or with RESOURCE_EXHAUSTED and RetryInfo. After a broken connection or
// the policy's own timeout it may have run, so it is retried only if its method is
// idempotent, by its idempotency_level or by [Interceptor.Idempotent]. No call is
// retried once the server has sent headers.
//
// The trailer grpc-retry-pushback-ms and the detail google.rpc.RetryInfo set the
// least wait, and a pushback that is negative or malformed forbids the retry.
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
package ebbgrpc
