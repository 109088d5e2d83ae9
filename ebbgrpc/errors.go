package ebbgrpc

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
)

// withStatus gives the error of a call that has ended the status that callers of gRPC look for.
func withStatus(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var ending *ebb.Error
	var s *status.Status
	switch {
	case !errors.As(err, &ending): // The policy is invalid.
		s = status.New(codes.Internal, err.Error())
	case isPlainAnswer(ending):
		return plainAnswer{ending}
	case ending.Reason == ebb.ReasonCanceled && ctx.Err() != nil:
		s = status.New(codes.Canceled, err.Error())
	case ending.Reason == ebb.ReasonDeadline && errors.Is(err, context.DeadlineExceeded):
		s = status.New(codes.DeadlineExceeded, err.Error())
	case ending.Err == nil: // A guard allowed no attempt.
		s = status.New(codes.Unavailable, err.Error())
	default:
		s = status.Convert(ending.Err)
	}
	return &statusError{err, s}
}

// statusError is an error with the status that [status.FromError] is to find for it.
type statusError struct {
	error
	status *status.Status
}

func (e *statusError) GRPCStatus() *status.Status { return e.status }

func (e *statusError) Unwrap() error { return e.error }

// plainAnswer is a server's "no" to a first attempt. It reads as it would without
// ebb, and still wraps the ending, so that an outer call does not retry it.
type plainAnswer struct{ ending *ebb.Error }

func isPlainAnswer(ending *ebb.Error) bool {
	answered := slices.Contains(answerCodes, status.Code(ending.Err))
	return answered && ending.Reason == ebb.ReasonPermanent && ending.Attempts == 1
}

func (a plainAnswer) Error() string { return a.ending.Err.Error() }

func (a plainAnswer) GRPCStatus() *status.Status { return status.Convert(a.ending.Err) }

func (a plainAnswer) Unwrap() error { return a.ending }
