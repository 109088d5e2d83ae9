package ebbgrpc

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
)

const defaultMaxPushback = 2 * time.Minute

// answerCodes are the codes with which a healthy server says no. The guards count them as successes.
var answerCodes = []codes.Code{
	codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
	codes.FailedPrecondition, codes.Aborted, codes.OutOfRange, codes.Unauthenticated,
}

// judge says what a failed attempt shows of the server, whether it may be retried, and after how long.
func (i *Interceptor) judge(ctx context.Context, method string, f failure, got reach) ebb.Result {
	s := status.Convert(f.err)
	advice := readAdvice(s, f.trailer)
	var hookClass ebb.Class
	if i.Classify != nil {
		hookClass = i.Classify(method, f.err)
	}

	result := ebb.Result{
		Err:      f.err,
		After:    advice.wait,
		Answered: !f.unopened && slices.Contains(answerCodes, s.Code()),
	}
	switch {
	case s.Code() == codes.Canceled && ctx.Err() != nil:
		result.Class = ebb.ClassCanceled
	case hookClass != 0:
		result.Class = hookClass
	case s.Code() == codes.DeadlineExceeded && f.expired:
		result.Class = ebb.ClassTimeout
	case got == dropped:
		result.Class = ebb.ClassPermanent
	case got == disconnected:
		result.Class = ebb.ClassRefused
		result.Final = !i.retries(s.Code(), advice, f.permitted)
	default:
		result.Final = !i.retries(s.Code(), advice, f.permitted)
		result.Class = statusClass(s, !result.Final)
	}

	if advice.forbidsRetry {
		result.Final = true
	}
	if advice.wait > i.maxPushback() {
		// A wait that is too long for this call is too long to impose on the others.
		result.Final, result.After = true, 0
	}
	if result.Final {
		return result
	}

	// A rate limit that names a time is the server's word that it refused the call. These two classes are the
	// user's word for the same. Headers show that a handler had begun, whatever is said after them.
	rateLimited := s.Code() == codes.ResourceExhausted && advice.namesTime
	refusedByHook := result.Class == hookClass && (hookClass == ebb.ClassRefused || hookClass == ebb.ClassRateLimited)
	neverRan := got != mayHaveRun || !f.headers && (rateLimited || refusedByHook)
	if neverRan || f.permitted || i.idempotent(method) {
		return result
	}
	result.Final = true
	if result.Class != ebb.ClassPermanent && ctx.Err() == nil {
		// Nothing else stops the retry, so the error says what did.
		explained := fmt.Errorf("%w (the call may have run, and its method is not known to be idempotent)", f.err)
		result.Err = &statusError{explained, s}
	}
	return result
}

// retries reports whether code is one of the statuses to retry. permitted says that the service config lists it.
func (i *Interceptor) retries(code codes.Code, advice advice, permitted bool) bool {
	if len(i.Codes) > 0 {
		return slices.Contains(i.Codes, code)
	}
	return permitted || code == codes.Unavailable || code == codes.ResourceExhausted && advice.namesTime
}

func (i *Interceptor) maxPushback() time.Duration {
	if i.MaxPushback <= 0 {
		return defaultMaxPushback
	}
	return i.MaxPushback
}

// statusClass gives the class of a status. A server's own failures count against it, whether or not they are retried.
func statusClass(s *status.Status, retried bool) ebb.Class {
	switch s.Code() {
	case codes.Unavailable, codes.Internal, codes.Unknown, codes.DataLoss:
		return ebb.ClassTransient
	case codes.DeadlineExceeded:
		return ebb.ClassTimeout
	case codes.ResourceExhausted:
		// grpc-go gives the same code to a message that is too big. If that counted as a rate limit, one caller's
		// mistake could open the breaker on all the others.
		if strings.Contains(s.Message(), "larger than max") {
			return ebb.ClassPermanent
		}
		return ebb.ClassRateLimited
	}
	switch {
	case !retried:
		return ebb.ClassPermanent
	case s.Code() == codes.Aborted:
		return ebb.ClassNotReady
	}
	return ebb.ClassTransient
}

// advice is what a server has said about a retry, by a pushback or by RetryInfo.
type advice struct {
	namesTime    bool          // It said when to come back, which may be at once.
	wait         time.Duration // This is the longer of the two, if it gave both.
	forbidsRetry bool
}

func readAdvice(s *status.Status, trailer metadata.MD) advice {
	var a advice
	if values := trailer[pushbackKey]; len(values) > 0 {
		wait, valid := readPushback(values)
		a = advice{namesTime: valid, wait: wait, forbidsRetry: !valid}
	}
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok && info.GetRetryDelay() != nil {
			a.namesTime = true
			a.wait = max(a.wait, info.GetRetryDelay().AsDuration()) // AsDuration cannot overflow.
		}
	}
	return a
}
