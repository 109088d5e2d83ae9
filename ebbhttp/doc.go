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
package ebbhttp
