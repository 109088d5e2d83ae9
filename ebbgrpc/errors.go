package ebbgrpc

import (
	"context"
	"errors"
	"slices"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/ebbretry/ebb"
)

// withStatus gives a call's ending the status that callers of gRPC look for.
func withStatus(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	var ending *ebb.Error
	var s *status.Status
	switch {
	case !errors.As(err, &ending): // the policy is invalid
		s = status.New(codes.Internal, err.Error())
	case ending.Reason == ebb.ReasonPermanent && ending.Attempts == 1 && slices.Contains(answers, status.Code(ending.Err)):
		return plainAnswer{ending}
	case ending.Reason == ebb.ReasonCanceled && ctx.Err() != nil:
		s = status.New(codes.Canceled, err.Error())
	case ending.Reason == ebb.ReasonDeadline && errors.Is(err, context.DeadlineExceeded):
		s = status.New(codes.DeadlineExceeded, err.Error())
	case ending.Err == nil:
		s = status.New(codes.Unavailable, err.Error())
	default:
		s = status.Convert(ending.Err)
	}
	return &statusError{err, s}
}

type statusError struct {
	error
	status *status.Status
}

func (e *statusError) GRPCStatus() *status.Status { return e.status }

func (e *statusError) Unwrap() error { return e.error }

// plainAnswer is a server's "no" to a first attempt. It reads as it would without
// ebb, and still wraps the ending, so that an outer call does not retry it.
type plainAnswer struct{ ending *ebb.Error }

func (a plainAnswer) Error() string { return a.ending.Err.Error() }

func (a plainAnswer) GRPCStatus() *status.Status { return status.Convert(a.ending.Err) }

func (a plainAnswer) Unwrap() error { return a.ending }
