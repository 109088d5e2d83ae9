// Package ebbhttp retries HTTP requests, when that is safe, under an [ebb.Policy].
//
//	client := &http.Client{Transport: &ebbhttp.Transport{}}
//
// # What is retried
//
// An idempotent request is retried after a connection error, an attempt timeout,
// or the status 408, 425, 429, 500, 502 to 504, 520 to 524 or 529. The idempotent
// requests are GET, HEAD, OPTIONS, TRACE, QUERY, PUT and DELETE, and any with an
// Idempotency-Key or X-Idempotency-Key header, whose repeat is also retried after
// 409. As in net/http, a key set to a nil slice marks the request and is not sent.
// Any other request is retried only if the server cannot have acted on it: it never
// left, or was turned away by HTTP/2, by a [Gate], or with 425 or 429.
//
// A body is never buffered. It is sent again through [http.Request.GetBody], and
// a request that has a body but no GetBody is sent once, unless that is a regular file.
// A download that is cut is resumed, if the server can show that the rest is of the same version.
//
// What waiting cannot mend, such as an untrusted certificate or a host that does not exist, gets one attempt.
// So does a request whose headers say that it is already a retry, as an SDK's do, so that retries do not multiply.
//
// Retry-After and Retry-After-Ms set the least wait for the call that got them.
// The host's other calls wait too only if the policy has a rate.
//
// # What the caller gets
//
// If the last attempt had a response, the caller gets it with a nil error,
// whatever its status; [Attempts] and [Err] say how the call went. Otherwise, or if
// the context ended during a wait, the error is an [*ebb.Error]. Errors and events
// name the host, and never the URL's user, path or query; [http.Client] adds the URL
// to the errors that it returns.
//
// # How the guards count
//
// A 1xx, 2xx or 3xx, and any 4xx but 408 and a rate limit, shows a healthy host and counts as a success. 504, 522 and
// 524 count as timeouts, and the other 5xx as failures. 501, 505, a cancellation and what waiting cannot mend count
// neither way.
//
// # Limits
//
// An error is known by its type. One that has none is retried where that is safe, even if it is hopeless, as are a
// proxy's refusal of CONNECT, a TLS alert, headers that are too long and a wrong ContentLength. A request that net/http
// rejects may take two attempts to be known for one, or all of them if Base is not an [*http.Transport].
// [Transport.Classify] can stop these sooner.
//
// A response's X-Should-Retry or Stripe-Should-Retry forbids the retry with "false". With "true", an idempotent request
// is retried whatever its failed status.
//
// A failed response is kept whole until its retry starts, in case a guard stops that. One of over 1 MiB keeps its
// connection meanwhile, which counts against Base's MaxConnsPerHost.
//
// An HTTP/1 server may close a kept connection just as a request is written to it, and no client can tell whether it
// was read, so a POST with no key then fails. Over HTTP/2 so does one that has no body, or goes through another kind of
// Base, if the server shuts down and takes no new connection, since that cannot be told from a reset.
//
// To follow what net/http does, the Transport attaches an httptrace.ClientTrace to a copy of the request, which costs
// about a dozen allocations. The first attempt of a GET with no timeout needs none, if its host last answered over
// HTTP/1.
//
// # HTTP/2
//
// All requests to a host share one connection, which the Transport replaces after two timeouts if it has gone silent.
// It cannot do that with an http2.Transport from golang.org/x/net, so set ReadIdleTimeout there.
//
// net/http itself sends a request again when a server resets it with PROTOCOL_ERROR, although it may have been
// processed. The Transport prevents that if the request has a body and Base is an *http.Transport. Otherwise it stops
// the request after a few sends, and 16 at most.
//
// # Details of a call
//
// Each retry carries the header Retry-Attempt, and each hop of a redirect is a call of its own. Retry-After may be
// seconds, a duration, a date or a Unix time, and jitter adds up to a quarter to it. If the attempts run out on a 409,
// the first request may yet succeed.
package ebbhttp
