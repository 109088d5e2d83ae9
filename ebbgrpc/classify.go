package ebbgrpc

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/ebbretry/ebb"
)

const (
	defaultMaxPushback = 2 * time.Minute
	pushbackKey        = "grpc-retry-pushback-ms"
)

// answers are the codes with which a healthy server says no.
var answers = []codes.Code{
	codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.PermissionDenied,
	codes.FailedPrecondition, codes.Aborted, codes.OutOfRange, codes.Unauthenticated,
}

// judge says what a failed attempt means for the server, and whether it may be repeated.
func (i *Interceptor) judge(ctx context.Context, method string, f failure, got reach) ebb.Result {
	s := status.Convert(f.err)
	delay, hinted := retryDelay(s)
	result := ebb.Result{Err: f.err, Answered: !f.unopened && slices.Contains(answers, s.Code())}
	if i.Classify != nil {
		result.Class = i.Classify(method, f.err)
	}
	switch {
	case s.Code() == codes.Canceled && ctx.Err() != nil:
		result.Class = ebb.ClassCanceled
	case result.Class != 0:
	case s.Code() == codes.DeadlineExceeded && f.expired:
		result.Class = ebb.ClassTimeout
	case got == dropped:
		result.Class = ebb.ClassPermanent
	case got == disconnected:
		result.Class, result.Final = ebb.ClassRefused, !i.retries(s.Code(), hinted)
	default:
		result.Final = !i.retries(s.Code(), hinted)
		result.Class = statusClass(s, !result.Final)
	}

	limit := i.MaxPushback
	if limit <= 0 {
		limit = defaultMaxPushback
	}
	wait, allowed := pushback(f.trailer)
	result.After = max(wait, delay)
	result.Final = result.Final || !allowed || result.After > limit
	if result.After > limit {
		result.After = 0 // too long to hold other calls for, as well
	}

	unprocessed := got != unknown || !f.headers && (result.Class == ebb.ClassRefused || result.Class == ebb.ClassRateLimited)
	if !result.Final && !unprocessed && !i.idempotent(method) {
		result.Final = true
		// It is worth naming only if it is all that stops the retry.
		if result.Class != ebb.ClassPermanent && ctx.Err() == nil {
			result.Err = &statusError{fmt.Errorf("%w (the call may have run, and its method is not known to be idempotent)", f.err), s}
		}
	}
	return result
}

func (i *Interceptor) retries(code codes.Code, hinted bool) bool {
	if len(i.Codes) == 0 {
		return code == codes.Unavailable || code == codes.ResourceExhausted && hinted
	}
	return slices.Contains(i.Codes, code)
}

// idempotent finds the method's options in the registry that generated code fills.
func (i *Interceptor) idempotent(method string) bool {
	return i.Idempotent != nil && i.Idempotent(method) || idempotencyLevel(method) != descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
}

func idempotencyLevel(method string) descriptorpb.MethodOptions_IdempotencyLevel {
	name := strings.ReplaceAll(strings.TrimPrefix(method, "/"), "/", ".")
	found, err := protoregistry.GlobalFiles.FindDescriptorByName(protoreflect.FullName(name))
	if err != nil {
		return descriptorpb.MethodOptions_IDEMPOTENCY_UNKNOWN
	}
	options, _ := found.Options().(*descriptorpb.MethodOptions)
	return options.GetIdempotencyLevel()
}

// statusClass counts a server's own failures against it, retried or not.
func statusClass(s *status.Status, retried bool) ebb.Class {
	switch s.Code() {
	case codes.Unavailable, codes.Internal, codes.Unknown, codes.DataLoss:
		return ebb.ClassTransient
	case codes.DeadlineExceeded:
		return ebb.ClassTimeout
	case codes.ResourceExhausted:
		// grpc-go gives the same code to a message that is too big.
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

// pushback reads the trailer as grpc-go does: anything but one whole number of milliseconds forbids a retry.
func pushback(trailer metadata.MD) (wait time.Duration, allowed bool) {
	values := trailer[pushbackKey]
	if len(values) == 0 {
		return 0, true
	}
	ms, err := strconv.ParseInt(values[0], 10, 64)
	if err != nil || ms < 0 || ms > math.MaxInt64/int64(time.Millisecond) || len(values) > 1 {
		return 0, false
	}
	return time.Duration(ms) * time.Millisecond, true
}

func retryDelay(s *status.Status) (wait time.Duration, given bool) {
	for _, detail := range s.Details() {
		if info, ok := detail.(*errdetails.RetryInfo); ok {
			return info.GetRetryDelay().AsDuration(), true // it saturates
		}
	}
	return 0, false
}
