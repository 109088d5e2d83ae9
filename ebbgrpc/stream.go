package ebbgrpc

import (
	"cmp"
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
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
func (i *Interceptor) Stream(ctx context.Context, desc *grpc.StreamDesc, conn *grpc.ClientConn, method string, streamer grpc.Streamer, opts ...grpc.CallOption) (grpc.ClientStream, error) {
	policy := i.policy(ctx)
	s := &stream{desc: desc, streamer: streamer, committed: desc.ClientStreams}
	// The guards must not expect a first message within the timeout, nor take the wait for it as a round trip.
	if policy.Timeout != 0 && policy.Validate() == nil {
		if policy.Timeout != ebb.AdaptiveTimeout {
			s.timeToOpen = policy.Timeout
		}
		policy.Timeout, policy.TimeoutMin, policy.TimeoutMax = 0, 0, 0
	}
	s.call.begin(ctx, i, conn, method, policy, opts)
	if !s.start() {
		err := s.call.ending()
		s.call.finish(err)
		return nil, err
	}
	return s, nil
}

func (s *stream) start() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.nextAttempt() {
		return false
	}
	// A caller may cancel a stream and never touch it again.
	s.stopWatching = context.AfterFunc(s.call.ctx.caller, s.abandon)
	return true
}

// stream is a grpc.ClientStream made of one attempt after another.
type stream struct {
	desc       *grpc.StreamDesc
	streamer   grpc.Streamer
	timeToOpen time.Duration // 0 for no limit

	// mu is held through the wait for a retry, but not while an attempt waits for the server.
	mu           sync.Mutex
	call         call
	current      *attempt
	replay       []func(*attempt) error // what the caller has sent
	committed    bool                   // the present attempt cannot be replaced
	settled      bool                   // the call has ended, though the stream may go on
	err          error                  // why it ended, if it failed
	stopWatching func() bool
}

type attempt struct {
	grpc.ClientStream
	cancel context.CancelFunc
	// receiving is needed because Header reads too, and may run beside RecvMsg.
	receiving sync.Mutex
	// unavailable is from a send during which grpc-go tried the stream again, and found no connection.
	unavailable atomic.Pointer[error]
	// finished ends when grpc-go has finished the stream, with result. It is nil if no caller wants to know.
	finished context.Context
	result   error
}

func (a *attempt) receive(m any) error {
	a.receiving.Lock()
	defer a.receiving.Unlock()
	if err := a.unavailable.Load(); err != nil {
		return *err
	}
	return a.RecvMsg(m)
}

// nextAttempt opens a stream and repeats what was sent, until that works or the call ends.
func (s *stream) nextAttempt() (opened bool) {
	defer func() {
		if !opened { // as after a panic
			s.call.Close()
		}
	}()
	for s.call.Next() {
		a, f := s.openWithin(s.timeToOpen)
		if f.err == nil {
			s.current = a
			return true
		}
		s.call.report(f)
	}
	return false
}

// openWithin cannot use a context deadline, which would go on to end the open stream.
func (s *stream) openWithin(limit time.Duration) (*attempt, failure) {
	ctx, cancel := context.WithCancel(s.call.attemptContext())
	var timer *time.Timer
	if limit > 0 {
		timer = time.AfterFunc(limit, cancel)
	}
	a, opts := &attempt{cancel: cancel}, s.call.opts
	if s.call.onFinish != nil {
		var finish context.CancelFunc
		a.finished, finish = context.WithCancel(context.Background())
		opts = append(opts, grpc.OnFinish(func(err error) { a.result = err; finish() }))
	}
	var err error
	a.ClientStream, err = s.streamer(ctx, s.desc, s.call.conn, s.call.method, opts...)
	f := failure{err: err, unopened: err != nil}
	if timer != nil && !timer.Stop() {
		f.expired, f.err = true, status.Errorf(codes.DeadlineExceeded, "the stream did not open within the attempt's timeout of %v", limit)
	}
	for _, send := range s.replay {
		if f.err == nil {
			f.err = send(a)
		}
	}
	if f.err != nil {
		cancel()
	}
	return a, f
}

func (s *stream) attempt() *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.current
}

func (s *stream) SendMsg(m any) error {
	var a *attempt
	var err error
	if s.desc.ClientStreams {
		a = s.attempt()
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
	// The client itself has ended the stream, and the caller need not call RecvMsg.
	defer s.call.finish(err)
	defer a.cancel()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.end(ebb.Result{Err: err, Class: ebb.ClassPermanent})
	return err
}

func (s *stream) CloseSend() error {
	_, err := s.sendAndKeep(grpc.ClientStream.CloseSend)
	return err
}

func (s *stream) sendAndKeep(send func(grpc.ClientStream) error) (*attempt, error) {
	// io.EOF only means that the server has ended the stream; RecvMsg will say how.
	quietly := func(to *attempt) error {
		err := send(to.ClientStream)
		if status.Code(err) == codes.Unavailable {
			to.unavailable.Store(&err)
		} else if !errors.Is(err, io.EOF) {
			return err
		}
		return nil
	}
	s.mu.Lock()
	if !s.committed && !s.settled {
		s.replay = append(s.replay, quietly)
	}
	a := s.current
	s.mu.Unlock()
	return a, quietly(a)
}

func (s *stream) RecvMsg(m any) error {
	for {
		a := s.attempt()
		if again, err := s.receive(a, m); !again {
			return err
		}
	}
}

func (s *stream) Header() (metadata.MD, error) {
	for {
		a := s.attempt()
		header, err := a.Header()
		if header != nil || s.desc.ClientStreams {
			if s.commit() == a {
				return header, err
			}
			continue
		}
		// The stream ended with no headers, so there is a status to read and no message to lose.
		if again, _ := s.receive(a, new(emptypb.Empty)); !again {
			return nil, err
		}
	}
}

func (s *stream) Trailer() metadata.MD { return s.attempt().Trailer() }

// Context ends the retries, as grpc-go's own does.
func (s *stream) Context() context.Context { return s.commit().Context() }

func (s *stream) commit() *attempt {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.committed, s.replay = true, nil
	return s.current
}

// receive reads from a. It says whether another attempt has taken a's place, and otherwise what the caller is to get.
func (s *stream) receive(a *attempt, m any) (again bool, err error) {
	again, err = s.received(a, a.receive(m))
	switch {
	case again:
	case errors.Is(err, io.EOF):
		s.call.finish(nil)
	case err != nil || !s.desc.ServerStreams:
		s.call.finish(err)
	}
	return again, err
}

func (s *stream) received(a *attempt, err error) (again bool, _ error) {
	if err != nil || !s.desc.ServerStreams {
		a.cancel()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case a != s.current:
		return true, nil
	case s.err != nil:
		return false, s.err
	case s.settled || err == nil || errors.Is(err, io.EOF):
		s.end(ebb.Result{})
		return false, err
	}
	again = s.failed(failure{err: err, trailer: a.Trailer()})
	return again, s.err
}

// abandon races with a read that the same context ends, so it must leave the same ending.
func (s *stream) abandon() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.settled {
		s.failed(failure{err: status.FromContextError(s.call.ctx.Err()).Err()})
	}
}

// failed replaces the present attempt if it may, and otherwise ends the call with s.err.
func (s *stream) failed(f failure) (replaced bool) {
	defer func() {
		if !replaced { // after a panic too
			s.call.Close()
			s.err = s.call.ending()
			s.settle()
		}
	}()
	header, _ := s.current.Header() // the stream is over, so this does not wait
	f.headers, f.committed = header != nil, s.committed
	return s.call.report(f) && s.nextAttempt()
}

// end reports a result that is not retried, unless the call has already ended.
func (s *stream) end(result ebb.Result) {
	if !s.settled {
		defer s.settle()
		s.call.Report(result)
	}
}

func (s *stream) settle() {
	s.settled, s.replay = true, nil
	s.stopWatching()
	// The stream may end when no one is reading it.
	if a, err := s.current, s.err; a.finished != nil {
		context.AfterFunc(a.finished, func() { s.call.finish(cmp.Or(err, a.result)) })
	}
}
