package ebbhttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/ebbretry/ebb"
)

var errCannotContinue = errors.New("the server did not send the rest of the same version")

// reportOnly is the policy for a cut that cannot be resumed, whose error no guard should keep from the caller.
var reportOnly = ebb.Policy{Attempts: 1, Within: time.Nanosecond}

// resume takes over from a Read that failed with cut. It makes a call of its own, whose first attempt is that Read
// and whose retries ask for the rest. The call ends when bytes flow again, so progress renews the attempts.
func (d *download) resume(p []byte, cut error) (n int, err error) {
	ctx, cancel := context.WithCancel(d.req.Context())
	if !d.setCancel(cancel) {
		cancel()
		return 0, cut
	}
	sentTooMuch := d.wanted.isBounded() && d.read > d.wanted.size()
	resumable := d.resumable && !sentTooMuch && ctx.Err() == nil
	if !resumable {
		ctx = WithPolicy(ctx, reportOnly)
	}

	call := d.from.guards.BeginWith(ctx, d.from.policy(ctx))
	defer call.Close()
	for call.Next() {
		result := ebb.Result{Err: redact(cut, d.req.URL), Final: !resumable}
		if call.Attempt() > 1 {
			n, result = d.continueInto(p, &call)
		}
		d.from.report(&call, d.req, result)
	}
	err = call.Err()
	if err == nil {
		return n, nil
	}

	cancel()
	switch {
	case !resumable:
		return 0, cut // This is just what it would be with no Transport.
	case errors.Is(err, cut):
		return 0, err
	}
	// The failure is only quoted. That the rest cannot be had does not make the whole request unsafe to repeat.
	return 0, fmt.Errorf("%w; asking for the rest: %s", cut, lastFailure(err))
}

// lastFailure is the text of a call's ending, without any word that it is not retryable.
func lastFailure(ending error) string {
	var e *ebb.Error
	if errors.As(ending, &e) && e.Reason == ebb.ReasonPermanent {
		return e.Err.Error()
	}
	return ending.Error()
}

// continueInto makes one attempt at the rest. It succeeds once it has read something into p, or there is no more.
func (d *download) continueInto(p []byte, call *ebb.Call) (int, ebb.Result) {
	d.setSource(http.NoBody)
	offset := d.wanted.first + d.read
	if d.wanted.isBounded() && offset > d.wanted.last {
		return 0, ebb.Result{}
	}
	if result := d.openPart(call, offset); result.Err != nil {
		d.setSource(http.NoBody)
		return 0, result
	}

	n, err := d.readPart(p)
	for n == 0 && err == nil && len(p) > 0 {
		n, err = d.readPart(p)
	}
	if n == 0 && err != nil && err != io.EOF { //nolint:errorlint // a Reader never wraps it
		return 0, ebb.Result{Err: redact(err, d.req.URL)}
	}
	if err != nil {
		d.setSource(failedBody{err})
	}
	return n, ebb.Result{}
}

// openPart asks for the bytes from offset on, and leaves the download's source at that byte.
func (d *download) openPart(call *ebb.Call, offset int64) ebb.Result {
	req := d.requestFrom(offset)
	a := d.from.sendTraced(call.Context(), call.Timeout(), req, nil)
	a.resumes = true
	if a.resp != nil {
		d.setSource(a.resp.Body)
	}
	if result := d.from.judge(req, &a); result.Err != nil {
		return result
	}

	v, part, ok := d.version.continuedBy(a.resp, offset)
	// With no length from either response, the end of a range could not be told from the end of the whole.
	endIsUnknown := v.length < 0 && !d.partial && part.isBounded()
	if !ok || endIsUnknown {
		return ebb.Result{Err: errCannotContinue, Class: ebb.ClassAnswered}
	}
	d.version = v
	if !d.wanted.isBounded() && v.length >= 0 {
		d.wanted.last = v.length - 1
	}
	d.partEnd = unbounded
	if d.wanted.isBounded() {
		d.partEnd = d.wanted.upTo(part).size()
	}

	// A server may start sooner than it was asked to, as one that ignores Range does.
	_, err := io.CopyN(io.Discard, readerFunc(d.readSource), offset-part.first)
	if err == io.EOF { //nolint:errorlint // CopyN returns it bare
		err = io.ErrUnexpectedEOF
	}
	if err != nil {
		return ebb.Result{Err: redact(err, req.URL)}
	}
	return ebb.Result{}
}

type readerFunc func([]byte) (int, error)

func (f readerFunc) Read(p []byte) (int, error) { return f(p) }

// requestFrom returns the request for the bytes from offset on.
// A Range of the caller's that a signature may cover is left as it is, and the bytes already read are then skipped.
func (d *download) requestFrom(offset int64) *http.Request {
	if d.req.Header.Get("Range") != "" && isSigned(d.req) {
		return d.req
	}
	bytes := fmt.Sprintf("bytes=%d-", offset)
	if d.partial {
		bytes += fmt.Sprint(d.wanted.last)
	}
	req := d.req.Clone(d.req.Context())
	req.Header.Set("Range", bytes)
	req.Header.Set("If-Range", d.version.validator)
	return req
}

// isSigned reports whether req may have a signature over its headers, as the requests of AWS, Azure and Google Cloud
// do. It errs toward yes, which only costs the bytes that are skipped.
func isSigned(req *http.Request) bool {
	scheme, _, _ := strings.Cut(req.Header.Get("Authorization"), " ")
	if scheme != "" && !strings.EqualFold(scheme, "Bearer") && !strings.EqualFold(scheme, "Basic") {
		return true
	}
	for name := range req.Header {
		if strings.Contains(strings.ToLower(name), "signature") {
			return true
		}
	}
	// A URL that was signed beforehand lists the headers that its signature covers.
	for name, values := range req.URL.Query() {
		listsHeaders := strings.HasSuffix(strings.ToLower(name), "headers")
		if listsHeaders && strings.Contains(strings.ToLower(values[0]), "range") {
			return true
		}
	}
	return false
}
