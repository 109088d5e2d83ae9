package ebbgrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/ebbretry/ebb"
)

// Stream is a [grpc.StreamClientInterceptor]. To the guards and the Observer, an
// attempt lasts until its first message, and the call ends there with success.
func (i *Interceptor) Stream(
	ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn,
	method string, streamer grpc.Streamer, opts ...grpc.CallOption,
) (grpc.ClientStream, error) {
	s := &stream{
		call:      call{interceptor: i, conn: conn, method: method},
		desc:      desc,
		streamer:  streamer,
		committed: desc.ClientStreams, // Its messages are not kept, so they cannot be sent again.
	}
	// A healthy stream may be quiet for any time. So the timeout is taken out of the policy, where the guards would
	// expect a first message within it and learn from the wait, and limits only the opening.
	policy := i.policy(ctx)
	if policy.Timeout != 0 && policy.Validate() == nil {
		if policy.Timeout != ebb.AdaptiveTimeout {
			s.openTimeout = policy.Timeout
		}
		policy.Timeout, policy.TimeoutMin, policy.TimeoutMax = 0, 0, 0
	}
	s.call.begin(ctx, policy, opts)
	if !s.start() {
		err := s.call.errForCaller()
		s.call.finish(err)
		return nil, err
	}
	return s, nil
}

// stream is a grpc.ClientStream made of one attempt after another. A failure shows itself in a read, which then
// opens the next attempt, sends on it all that the caller has sent, and reads again.
//
// Three things happen to a stream, each of them once:
//   - It is committed when the present attempt can no longer be replaced.
//   - Its call ends, for the guards and the Observer, at the first message or when the retries stop.
//   - It finishes when the last attempt is over, which may be long after that.
type stream struct {
	desc        *grpc.StreamDesc
	streamer    grpc.Streamer
	openTimeout time.Duration // It is 0 for no limit.

	// mu guards the rest. It is held through the wait for a retry, but not while a read waits for the server.
	mu           sync.Mutex
	call         call
	current      *streamAttempt
	sent         []sendFunc // The next attempt, if there is one, sends these again.
	committed    bool
	callEnded    bool
	err          error       // It is why the call ended, if it failed.
	stopWatching func() bool // It stops the watch on the caller's context.
}

// start opens the first attempt, with retries, and reports whether the caller has a stream.
func (s *stream) start() (opened bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.openNextAttempt() {
		return false
	}
	// A caller may cancel a stream and never touch it again, and the call must end all the same.
	s.stopWatching = context.AfterFunc(s.call.ctx.caller, s.abandon)
	return true
}

// openNextAttempt makes attempts until one opens or the call ends. It needs the lock.
func (s *stream) openNextAttempt() (opened bool) {
	defer func() {
		if !opened {
			s.call.Close() // This matters after a panic, which would leave the call counted by the guards.
		}
	}()
	for s.call.Next() {
		a, f := s.open()
		if f.err == nil {
			s.current = a
			return true
		}
		s.call.report(f)
	}
	return false
}

// open opens one attempt, and sends on it what the caller has sent so far. It needs the lock.
func (s *stream) open() (*streamAttempt, failure) {
	ctx, cancel := context.WithCancel(s.call.attemptContext())
	a := &streamAttempt{cancel: cancel}
	opts := s.call.opts
	if s.call.onFinish != nil {
		opts = append(opts, a.watchFinish())
	}
	// A deadline on the context would go on to end the open stream, so a timer takes its place.
	var timer *time.Timer
	if s.openTimeout > 0 {
		timer = time.AfterFunc(s.openTimeout, cancel)
	}

	var f failure
	a.ClientStream, f.err = s.streamer(ctx, s.desc, s.call.conn, s.call.method, opts...)
	f.unopened = f.err != nil
	if timer != nil && !timer.Stop() {
		f.expired = true
		f.err = status.Errorf(codes.DeadlineExceeded,
			"the stream did not open within the attempt's timeout of %v", s.openTimeout)
	}
	for _, send := range s.sent {
		if f.err == nil {
			f.err = a.send(send)
		}
	}
	if f.err != nil {
		cancel()
	}
	return a, f
}

// currentAttempt waits for a retry that is under way, and returns the attempt that is then the present one.
func (s *stream) currentAttempt() *streamAttempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

// SendMsg sends m. The one request of a server stream is also kept, for a retry.
func (s *stream) SendMsg(m any) error {
	var a *streamAttempt
	var err error
	if s.desc.ClientStreams {
		a = s.currentAttempt()
		err = a.SendMsg(m)
	} else {
		// Callers reuse a request once the generated method has returned.
		if message, ok := m.(proto.Message); ok {
			m = proto.Clone(message)
		}
		a, err = s.sendAndKeep(func(to grpc.ClientStream) error { return to.SendMsg(m) })
	}
	if err == nil || errors.Is(err, io.EOF) {
		return err
	}
	// The client itself has ended the stream. The caller need not read from it now, so it is finished here.
	defer s.call.finish(err)
	defer a.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.endCall(ebb.Result{Err: err, Class: ebb.ClassPermanent})
	return err
}

// CloseSend ends the sending side of this attempt and of any later one.
func (s *stream) CloseSend() error {
	_, err := s.sendAndKeep(grpc.ClientStream.CloseSend)
	return err
}

// sendAndKeep sends on the present attempt, which it returns, and keeps the send if there may be another attempt.
func (s *stream) sendAndKeep(send sendFunc) (*streamAttempt, error) {
	s.mu.Lock()
	if !s.committed && !s.callEnded {
		s.sent = append(s.sent, send)
	}
	a := s.current
	s.mu.Unlock()
	return a, a.send(send)
}

// RecvMsg reads the next message, from as many attempts as it takes.
func (s *stream) RecvMsg(m any) error {
	for {
		replaced, err := s.receive(s.currentAttempt(), m)
		if !replaced {
			return err
		}
	}
}

// Header waits for an attempt that gets headers, which commit the stream, or for the retries to stop.
func (s *stream) Header() (metadata.MD, error) {
	for {
		a := s.currentAttempt()
		header, err := a.Header()
		if header != nil || s.desc.ClientStreams {
			if s.commit() == a {
				return header, err
			}
			continue // A read on another goroutine has replaced the attempt.
		}
		// The attempt ended with no headers, so there is a status to read and no message to lose.
		replaced, _ := s.receive(a, new(emptypb.Empty))
		if !replaced {
			return nil, err
		}
	}
}

// Trailer is that of the last attempt.
func (s *stream) Trailer() metadata.MD { return s.currentAttempt().Trailer() }

// Context belongs to one attempt, so it commits the stream, as it does under grpc-go's own retries.
func (s *stream) Context() context.Context { return s.commit().Context() }

// commit ties the stream to its present attempt, and returns that.
func (s *stream) commit() *streamAttempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed = true
	s.sent = nil
	return s.current
}

// receive reads from a. It reports whether another attempt has replaced a, and if not, what the caller is to get.
func (s *stream) receive(a *streamAttempt, m any) (replaced bool, err error) {
	err = a.receive(m)
	if s.isLastRead(err) {
		a.cancel()
	}
	replaced, err = s.afterRead(a, err)
	switch {
	case replaced:
	case errors.Is(err, io.EOF):
		s.call.finish(nil)
	case s.isLastRead(err):
		s.call.finish(err)
	}
	return replaced, err
}

// isLastRead reports whether a read that returned err leaves nothing more to read.
func (s *stream) isLastRead(err error) bool { return err != nil || !s.desc.ServerStreams }

// afterRead tells the call how a read from a went, and returns as receive does.
func (s *stream) afterRead(a *streamAttempt, readErr error) (replaced bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a != s.current:
		return true, nil
	case s.err != nil:
		return false, s.err
	case s.callEnded || readErr == nil || errors.Is(readErr, io.EOF):
		s.endCall(ebb.Result{})
		return false, readErr
	}
	replaced = s.retryOrFail(failure{err: readErr, trailer: a.Trailer()})
	return replaced, s.err
}

// abandon ends the call when the caller's context ends. A read that the same context ends may get there first, so
// the two must give the same error.
func (s *stream) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.callEnded {
		s.retryOrFail(failure{err: status.FromContextError(s.call.ctx.Err()).Err()})
	}
}

// retryOrFail replaces the attempt that failed if it may, and otherwise ends the call with s.err. It needs the lock.
func (s *stream) retryOrFail(f failure) (replaced bool) {
	defer func() { // It is deferred so that a panic in a user's hook ends the call too.
		if !replaced {
			s.call.Close()
			s.err = s.call.errForCaller()
			s.markCallEnded()
		}
	}()
	header, _ := s.current.Header() // The attempt is over, so this does not wait.
	f.headers = header != nil
	f.committed = s.committed
	return s.call.report(f) && s.openNextAttempt()
}

// endCall reports a result that is not retried, unless the call has already ended. It needs the lock.
func (s *stream) endCall(result ebb.Result) {
	if !s.callEnded {
		defer s.markCallEnded()
		s.call.ReportRoute(result, s.call.route)
	}
}

// markCallEnded lets go of what only a retry would need. It needs the lock.
func (s *stream) markCallEnded() {
	s.callEnded = true
	s.sent = nil
	s.stopWatching()
	// The caller's OnFinish must run even if the last attempt ends while no one is reading.
	last, err := s.current, s.err
	if last.finished != nil {
		context.AfterFunc(last.finished, func() { s.call.finish(cmp.Or(err, last.finishErr)) })
	}
}
