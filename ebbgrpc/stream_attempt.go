package ebbgrpc

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"
)

// streamAttempt is one of grpc-go's streams, as an attempt of a retried stream.
type streamAttempt struct {
	grpc.ClientStream
	cancel context.CancelFunc

	// receiving keeps two reads apart. The retried stream's Header reads too, and may run beside RecvMsg.
	receiving sync.Mutex
	// sendErr is the UNAVAILABLE of a send during which grpc-go tried the stream again and found no connection.
	// It is kept for the next read, where a retry is decided.
	sendErr atomic.Pointer[error]

	// finished ends once grpc-go has finished the stream and set finishErr. It is nil if the caller gave no OnFinish.
	finished  context.Context
	finishErr error
}

// sendFunc is something that the caller has sent on a stream, as a function that can send it again.
type sendFunc func(grpc.ClientStream) error

// watchFinish returns the option by which the attempt learns that grpc-go has finished it.
func (a *streamAttempt) watchFinish() grpc.CallOption {
	finished, finish := context.WithCancel(context.Background())
	a.finished = finished
	return grpc.OnFinish(func(err error) {
		a.finishErr = err
		finish()
	})
}

// send returns only the errors that are the client's own, such as a message that is too big. Any other is left for
// the next read to report.
func (a *streamAttempt) send(send sendFunc) error {
	err := send(a.ClientStream)
	switch {
	case status.Code(err) == codes.Unavailable:
		a.sendErr.Store(&err)
		return nil
	case errors.Is(err, io.EOF): // The server has ended the stream, and a read will say how.
		return nil
	}
	return err
}

// receive reads one message, or the error that ended the attempt.
func (a *streamAttempt) receive(m any) error {
	a.receiving.Lock()
	defer a.receiving.Unlock()
	if err := a.sendErr.Load(); err != nil {
		return *err
	}
	return a.RecvMsg(m)
}
