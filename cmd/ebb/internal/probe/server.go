package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/fnv"
	"io"
	"log"
	"net"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// grpcCodes are the gRPC faults, with their numbers.
var grpcCodes = []struct {
	fault  Fault
	number string
}{{"unavailable", "14"}, {"resource_exhausted", "8"}, {"aborted", "10"}, {"internal", "13"}, {"unknown", "2"}, {"deadline_exceeded", "4"}}

// A server carries one trial over HTTP/1 and cleartext HTTP/2.
type server struct {
	trial *trial
	http  *http.Server
	addr  string

	mu       sync.Mutex
	listener net.Listener
	stopped  bool
	err      error // from opening the port again, or from taking a connection
}

type connKey struct{}

var errFlood = fmt.Errorf("the command's runs held over %d connections at once, which is the most; have it make fewer calls at a time", mostConnections)

// startServer counts its open connections among those given.
func startServer(addr string, t *trial, connections *atomic.Int64) (*server, error) {
	s := &server{trial: t}
	s.http = &http.Server{
		Handler: s, Protocols: new(http.Protocols), ErrorLog: log.New(io.Discard, "", 0),
		ConnContext:    func(ctx context.Context, c net.Conn) context.Context { return context.WithValue(ctx, connKey{}, c) },
		MaxHeaderBytes: mostHeaderBytes,
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				t.record(func(t *trace) { t.connected = true })
				if connections.Add(1) > mostConnections {
					go s.fail(errFlood)
				}
			case http.StateClosed:
				connections.Add(-1)
			}
		},
	}
	s.http.Protocols.SetHTTP1(true)
	s.http.Protocols.SetUnencryptedHTTP2(true)
	listener, err := net.Listen("tcp", addr)
	if err != nil {
		return nil, err
	}
	own := listener.Addr().String()
	s.addr, t.processes = own, func() []int { return process.WithVariable(addrVariable, own) }
	s.serve(listener)
	return s, nil
}

// fail ends the trial, and with it the probe.
func (s *server) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.trial.finish()
}

// A strictListener fails where net/http would wait and try again, which would pass for the client's own wait.
type strictListener struct {
	net.Listener
	fail func(error)
}

func (l strictListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		go l.fail(fmt.Errorf("the probe cannot take the command's connections; have it make fewer calls at a time: %w", err))
	}
	return conn, err
}

func (s *server) serve(listener net.Listener) {
	s.listener = listener
	go func() { _ = s.http.Serve(strictListener{listener, s.fail}) }() // it ends when the listener is closed
}

// refuse closes the port for the script's time.
func (s *server) refuse() {
	s.mu.Lock()
	defer s.mu.Unlock()
	// A connection to the port keeps the system from giving it to another program meanwhile.
	keeper, err := s.connectToSelf()
	if s.err = cmp.Or(s.err, err); err != nil {
		return
	}
	s.listener.Close()
	closed := time.Now()
	s.trial.record(func(t *trace) { t.closed = s.trial.closedFor })
	reopen := time.AfterFunc(s.trial.closedFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopped {
			return
		}
		listener, err := net.Listen("tcp", s.addr)
		if s.err = cmp.Or(s.err, err); err == nil {
			s.serve(listener)
		}
		s.trial.record(func(t *trace) { t.closed = time.Since(closed) })
	})
	context.AfterFunc(s.trial.running, func() { reopen.Stop(); keeper.Close() })
}

const keeperGreeting = "OPTIONS * HTTP/1.1\r\nHost: ebb\r\n\r\n"

// connectToSelf returns a connection that has been accepted. net/http answers "OPTIONS *" by itself.
func (s *server) connectToSelf() (net.Conn, error) {
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		return nil, err
	}
	if _, err = io.WriteString(conn, keeperGreeting); err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

// stop lets answers that are on their way arrive, since a proxy would retry them into the next trial.
func (s *server) stop() error {
	s.mu.Lock()
	s.stopped = true
	s.listener.Close()
	err := s.err
	s.mu.Unlock()
	brief, cancel := context.WithTimeout(context.Background(), 200*time.Millisecond)
	defer cancel()
	_ = s.http.Shutdown(brief) // Close ends what is left
	s.http.Close()
	return err
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// summarize reads the body to its end, after which net/http notices a client that hangs up.
func summarize(r *http.Request) request {
	whole := fnv.New64a()
	whole.Write([]byte(r.URL.RequestURI()))
	if r.Body != nil {
		_, _ = io.Copy(whole, r.Body) // an attempt counts even if its body broke off
	}
	summary := request{
		method: r.Method, path: hash(r.URL.Path), whole: whole.Sum64(),
		grpc: r.ProtoMajor == 2 && strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc"),
	}
	if key := cmp.Or(r.Header.Get("Idempotency-Key"), r.Header.Get("X-Idempotency-Key")); key != "" {
		summary.key = hash(key)
	}
	return summary
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	summary := summarize(r)
	fault, number := s.trial.answer(summary, arrived, r.Context().Done())
	if number == 1 && fault != healthy && s.trial.closedFor > 0 {
		s.refuse()
	}
	// Clients silently repeat a request that fails on a connection used before, which is no part of their policy.
	if r.ProtoMajor == 1 {
		w.Header().Set("Connection", "close")
	}
	switch fault {
	case Reset:
		conn := r.Context().Value(connKey{}).(*net.TCPConn)
		_ = conn.SetLinger(0) // without it the connection only closes
		conn.Close()
		panic(http.ErrAbortHandler)
	case Cut:
		writeCut(w, summary.grpc)
		panic(http.ErrAbortHandler)
	}
	writeAnswer(w, fault, summary.grpc, s.trial.retryAfter)
}

// Writes fail only if the client has gone, which the trace shows.

func writeCut(w http.ResponseWriter, grpc bool) {
	if grpc {
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = w.Write([]byte{0, 0, 0, 0, 100}) // a message of 100 bytes follows
	} else {
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "{")
	}
	_ = http.NewResponseController(w).Flush()
}

func writeAnswer(w http.ResponseWriter, fault Fault, grpc bool, retryAfter time.Duration) {
	header := w.Header()
	for _, code := range grpcCodes {
		if code.fault == fault {
			header.Set("Content-Type", "application/grpc")
			header.Set("Grpc-Status", code.number)
			if retryAfter > 0 {
				header.Set("Grpc-Retry-Pushback-Ms", strconv.FormatInt(retryAfter.Milliseconds(), 10))
			}
			return
		}
	}
	if grpc && fault == healthy {
		header.Set("Content-Type", "application/grpc")
		header.Set("Trailer", "Grpc-Status")
		_, _ = w.Write(make([]byte, 5)) // an empty message, which is valid for every type
		header.Set("Grpc-Status", "0")
		return
	}
	header.Set("Content-Type", "application/json")
	if status, err := strconv.Atoi(string(fault)); err == nil {
		if retryAfter > 0 {
			header.Set("Retry-After", strconv.Itoa(int(retryAfter/time.Second)))
		}
		w.WriteHeader(status)
	}
	_, _ = io.WriteString(w, "{}")
}
