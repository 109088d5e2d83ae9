package probe

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/run/process"
)

// A server carries one run over HTTP/1 and cleartext HTTP/2.
type server struct {
	run  *liveRun
	http *http.Server
	addr string

	mu       sync.Mutex
	listener net.Listener
	stopped  bool
	err      error // from opening the port again, or from taking a connection
}

// connKey is the key under which a request's context has its connection, so that the connection can be reset.
type connKey struct{}

var errFlood = fmt.Errorf("the command's runs held over %d connections at once, which is the most; "+
	"have it make fewer calls at a time", mostConnections)

// startServer listens on addr for one run. It adds its open connections to a count that all runs share.
func startServer(addr string, t *liveRun, connections *atomic.Int64) (*server, error) {
	s := &server{run: t}
	s.http = &http.Server{
		Handler:        s,
		Protocols:      new(http.Protocols),
		ErrorLog:       log.New(io.Discard, "", 0),
		MaxHeaderBytes: mostHeaderBytes,
		ConnContext: func(ctx context.Context, c net.Conn) context.Context {
			return context.WithValue(ctx, connKey{}, c)
		},
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				t.record(func(t *transcript) { t.connected = true })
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
	s.addr = listener.Addr().String()
	t.processes = func() []int { return process.WithVariable(addrVariable, s.addr) }
	s.serve(listener)
	return s, nil
}

// fail ends the run, and with it the probe.
func (s *server) fail(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.err = cmp.Or(s.err, err)
	s.run.finish()
}

// A strictListener fails where net/http would wait and try again, which would pass for the client's own wait.
type strictListener struct {
	net.Listener
	fail func(error)
}

func (l strictListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil && !errors.Is(err, net.ErrClosed) {
		go l.fail(fmt.Errorf("the probe cannot take the command's connections; "+
			"have it make fewer calls at a time: %w", err))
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
	if err != nil {
		s.err = cmp.Or(s.err, err)
		return
	}
	s.listener.Close()
	closed := time.Now()
	s.run.record(func(t *transcript) { t.closed = s.run.closedFor })
	reopen := time.AfterFunc(s.run.closedFor, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.stopped {
			return
		}
		listener, err := net.Listen("tcp", s.addr)
		s.err = cmp.Or(s.err, err)
		if err == nil {
			s.serve(listener)
		}
		s.run.record(func(t *transcript) { t.closed = time.Since(closed) })
	})
	context.AfterFunc(s.run.running, func() {
		reopen.Stop()
		keeper.Close()
	})
}

// keeperGreeting is a request that net/http answers by itself, so that it never reaches the transcript.
const keeperGreeting = "OPTIONS * HTTP/1.1\r\nHost: ebb\r\n\r\n"

// connectToSelf returns a connection that the server has accepted, and so outlasts its listener.
func (s *server) connectToSelf() (net.Conn, error) {
	conn, err := net.Dial("tcp", s.addr)
	if err != nil {
		return nil, err
	}
	_, err = io.WriteString(conn, keeperGreeting)
	if err == nil {
		_, err = io.ReadFull(conn, make([]byte, 1))
	}
	if err != nil {
		conn.Close()
	}
	return conn, err
}

// stop closes the server, and returns its first error. It lets answers that are on their way arrive, since a proxy
// would otherwise retry them into the next run.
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
