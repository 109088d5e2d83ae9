package ebbhttp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"net/http"
	"net/http/httptrace"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func eachHTTP2(t *testing.T, test func(*testing.T, protocol)) {
	for _, p := range []protocol{http2TLS, http2Clear} {
		t.Run(p.name, func(t *testing.T) {
			t.Parallel()
			test(t, p)
		})
	}
}

// resetter is an HTTP/2 server that answers its first requests with 200, and resets the rest with PROTOCOL_ERROR.
type resetter struct {
	url      string
	answers  int64
	requests atomic.Int64
	goOn     atomic.Bool // it sends 100 Continue before a reset
	oneEach  atomic.Bool // it turns away a connection's second request with GOAWAY
}

func serveResets(t *testing.T, answers int64, policy ebb.Policy) (*resetter, *ebbhttp.Transport) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	r := &resetter{url: "http://" + listener.Addr().String(), answers: answers}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			context.AfterFunc(t.Context(), func() { conn.Close() })
			go r.serve(conn)
		}
	}()
	base := &http.Transport{Protocols: new(http.Protocols)}
	base.Protocols.SetUnencryptedHTTP2(true)
	return r, &ebbhttp.Transport{Policy: policy, Base: base}
}

// serve follows RFC 9113, section 4.1: a frame is a length of 3 bytes, a type, flags, a stream of 4 bytes, and its content.
func (r *resetter) serve(conn net.Conn) {
	const headers, reset, settings, goAway, endStreamAndHeaders, status200, protocolError = 1, 3, 4, 7, 5, 0x88, 1
	const endHeaders, literalStatus = 4, 8
	write := func(kind, flags byte, stream []byte, content ...byte) {
		_, _ = conn.Write(append(append([]byte{0, 0, byte(len(content)), kind, flags}, stream...), content...))
	}
	in := bufio.NewReader(conn)
	_, _ = in.Discard(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"))
	write(settings, 0, make([]byte, 4))
	for frame := make([]byte, 9); ; {
		if _, err := io.ReadFull(in, frame); err != nil {
			return
		}
		_, _ = in.Discard(int(frame[0])<<16 | int(frame[1])<<8 | int(frame[2]))
		switch {
		case frame[3] != headers:
		case r.oneEach.Load() && frame[8] > 1:
			write(goAway, 0, make([]byte, 4), 0, 0, 0, 1, 0, 0, 0, 0) // after stream 1, with no error
		case r.requests.Add(1) <= r.answers:
			write(headers, endStreamAndHeaders, frame[5:], status200)
		default:
			if r.goOn.Load() {
				write(headers, endHeaders, frame[5:], literalStatus, 3, '1', '0', '0')
			}
			write(reset, 0, frame[5:], 0, 0, 0, protocolError)
		}
	}
}

func TestResetStreamsAreNotSentForEver(t *testing.T) {
	for _, c := range []struct {
		method, body string
		warm         int64
		attempts     int
		sends        int64
	}{
		{"POST", "order", 0, 1, 1}, {"POST", "", 0, 1, 2}, {"POST", "order", 1, 1, 1}, {"PUT", "order", 1, 3, 3}, {"GET", "", 0, 3, 4}, {"GET", "", 1, 3, 5},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			r, transport := serveResets(t, c.warm, quick)
			var events recorder
			transport.Observer = events.observe
			for range c.warm {
				fetch(transport, newRequest(t, http.MethodGet, r.url, nil)).want(t, 200, "")
			}
			got := fetch(transport, newRequest(t, c.method, r.url, strings.NewReader(c.body)))
			attempts := events.of(ebb.EventAttempt)[c.warm:]
			if sends := r.requests.Load() - c.warm; sends > c.sends || len(attempts) != c.attempts || attempts[0].Class != ebb.ClassTransient {
				t.Errorf("got %v after %d sends and the attempts %v", got.err, sends, attempts)
			}

			// Now that the host is known for it, net/http repeats nothing.
			before := r.requests.Load()
			fetch(transport, newRequest(t, http.MethodPost, r.url, nil)).wantEnding(t, ebb.ReasonPermanent, 1)
			if sends := r.requests.Load() - before; sends > 1 {
				t.Errorf("the next POST was sent %d times", sends)
			}
		})
	}
}

// The sends of a reset POST beyond the first are net/http's own, which goes on until the caller gives up.
func TestResetPostIsSentNoMoreOftenThanWithoutEbb(t *testing.T) {
	const enough = 50
	for _, body := range []string{"", "order"} {
		sends := func(withEbb bool) int64 {
			r, transport := serveResets(t, 0, quick)
			via := transport.Base
			if withEbb {
				via = transport
			}
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GetConn: func(string) {
				if r.requests.Load() >= enough {
					cancel()
				}
			}})
			fetch(via, newRequest(t, http.MethodPost, r.url, strings.NewReader(body)).WithContext(ctx))
			return r.requests.Load()
		}
		with, without := sends(true), sends(false)
		t.Logf("the body %q was sent %d times with ebb, and %d without", body, with, without)
		if with > without {
			t.Errorf("ebb added %d sends of the body %q", with-without, body)
		}
	}
}

func TestContinueIsNoAnswer(t *testing.T) {
	r, transport := serveResets(t, 0, quick)
	r.goOn.Store(true)
	transport.Base = baseFunc(transport.Base.RoundTrip) // so that the resends are net/http's
	fetch(transport, newRequest(t, http.MethodPost, r.url, strings.NewReader("order"))).wantEnding(t, ebb.ReasonPermanent, 1)
	if sends := r.requests.Load(); sends > 2 {
		t.Errorf("%d sends", sends)
	}
}

func TestCrowdThatIsResetIsSentAFewTimes(t *testing.T) {
	const calls = 50
	r, transport := serveResets(t, 0, quick)
	transport.Base = baseFunc(transport.Base.RoundTrip) // so that the resends are net/http's
	var group sync.WaitGroup
	for range calls {
		req := newRequest(t, http.MethodPost, r.url, strings.NewReader("order"))
		group.Go(func() { fetch(transport, req) })
	}
	group.Wait()
	if sends := r.requests.Load(); sends > 4*calls {
		t.Errorf("%d calls made %d sends", calls, sends)
	}
}

func TestPostsThatAClosingConnectionTurnsAwayAreSentAgain(t *testing.T) {
	for _, wrapped := range []bool{false, true} {
		r, transport := serveResets(t, math.MaxInt64, ebb.Policy{Attempts: 1})
		if r.oneEach.Store(true); wrapped {
			transport.Base = baseFunc(transport.Base.RoundTrip)
		}
		for range 10 {
			fetch(transport, newRequest(t, http.MethodPost, r.url, strings.NewReader("order"))).want(t, 200, "")
		}
		if got := r.requests.Load(); got != 10 {
			t.Errorf("%d requests were taken", got)
		}
	}
}

func TestFileThatAClosingConnectionTurnsAwayIsClosed(t *testing.T) {
	r, transport := serveResets(t, math.MaxInt64, quick)
	r.oneEach.Store(true)
	transport.Base = baseFunc(transport.Base.RoundTrip) // so that the resends are net/http's
	fetch(transport, newRequest(t, http.MethodGet, r.url, nil)).want(t, 200, "")
	file, err := os.Create(filepath.Join(t.TempDir(), "upload"))
	if err != nil {
		t.Fatal(err)
	}
	fetch(transport, newRequest(t, http.MethodPut, r.url, file)).want(t, 200, "")
	for deadline := time.Now().Add(10 * time.Second); !errors.Is(file.Sync(), os.ErrClosed); time.Sleep(time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("the file is still open")
		}
	}
}

func TestPostThatIsTurnedAwayOutlastsARestart(t *testing.T) {
	r, transport := serveResets(t, math.MaxInt64, quick)
	r.oneEach.Store(true)
	refuseSecondDial(t, transport.Base.(*http.Transport), func(conn net.Conn) net.Conn { return conn })
	for range 2 {
		fetch(transport, newRequest(t, http.MethodPost, r.url, strings.NewReader("order"))).want(t, 200, "")
	}
	if got := r.requests.Load(); got != 2 {
		t.Errorf("%d requests were taken", got)
	}
}

func TestGetPassesAnyNumberOfDeadHTTP1Connections(t *testing.T) {
	const kept = 40
	var arrived sync.WaitGroup
	arrived.Add(kept)
	s := http1.serve(t, ebb.Policy{Attempts: 1, Timeout: time.Hour}, func(n int, _ http.ResponseWriter, _ *http.Request) {
		switch {
		case n <= kept:
			arrived.Done()
			arrived.Wait()
		case n <= kept+kept/2:
			panic(http.ErrAbortHandler)
		}
	})
	s.base.MaxIdleConnsPerHost = kept
	var calls sync.WaitGroup
	for range kept {
		calls.Go(func() { s.get(t) })
	}
	calls.Wait()
	s.get(t).want(t, 200, "")
}

func TestBaseMayFollowRedirectsOverNewConnections(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
			if n < 5 {
				http.Redirect(w, r, "/next", http.StatusFound)
			}
		})
		s.base.DisableKeepAlives = true
		s.transport.Base = baseFunc(s.Client().Do)
		got := s.get(t)
		got.want(t, 200, "")
		if attempts := ebbhttp.Attempts(got.resp); attempts != 1 {
			t.Errorf("%d attempts", attempts)
		}
	})
}

// mutableConn loses all that the client writes once it is muted, as when a router has forgotten the connection.
type mutableConn struct {
	net.Conn
	muted atomic.Bool
}

func (c *mutableConn) Write(p []byte) (int, error) {
	if c.muted.Load() {
		return len(p), nil
	}
	return c.Conn.Write(p)
}

func (s *site) firstConnection() *mutableConn {
	first := new(mutableConn)
	s.base.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(ctx, network, address)
		if first.Conn != nil || err != nil {
			return conn, err
		}
		first.Conn = conn
		return first, nil
	}
	return first
}

func TestSilentConnectionIsReplacedAndItsStreamsGoOn(t *testing.T) {
	const limit = 200 * time.Millisecond
	for name, timeOut := range map[string]func(*testing.T, *site, *http.Request){
		"the policy's timeout": func(t *testing.T, s *site, req *http.Request) {
			fetch(s.transport, req.WithContext(ebbhttp.WithPolicy(t.Context(), ebb.Policy{Attempts: 1, Timeout: limit})))
		},
		"the client's timeout": func(_ *testing.T, s *site, req *http.Request) {
			fetch(baseFunc((&http.Client{Transport: s.transport, Timeout: limit}).Do), req)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachHTTP2(t, func(t *testing.T, p protocol) {
				goOn := make(chan struct{})
				s := p.serve(t, ebb.Policy{Attempts: 1, Timeout: 20 * time.Second}, func(n int, w http.ResponseWriter, r *http.Request) {
					if n == 1 {
						flush(w)
						select {
						case <-goOn:
						case <-r.Context().Done():
						}
					}
					fmt.Fprint(w, "answer ", n)
				})
				old := s.firstConnection()
				download, err := s.transport.RoundTrip(newRequest(t, http.MethodGet, s.URL, nil))
				if err != nil {
					t.Fatal(err)
				}
				defer download.Body.Close()

				old.muted.Store(true)
				timeOut(t, s, newRequest(t, http.MethodPost, s.URL, nil))
				timeOut(t, s, newRequest(t, http.MethodGet, s.URL, nil)) // This is the old connection's last.
				s.get(t).want(t, 200, "answer 2")
				close(goOn)
				if body, err := io.ReadAll(download.Body); string(body) != "answer 1" || err != nil || s.connections.Load() != 2 {
					t.Errorf("the download gave %q, %v, and there were %d connections", body, err, s.connections.Load())
				}
			})
		})
	}
}

func TestACallOutlastsASilentConnection(t *testing.T) {
	eachHTTP2(t, func(t *testing.T, p protocol) {
		s := p.serve(t, quick, statuses(200))
		old := s.firstConnection()
		s.get(t).want(t, 200, "answer 1")
		old.muted.Store(true)
		ctx := ebbhttp.WithPolicy(t.Context(), ebb.Policy{Base: time.Millisecond, Timeout: time.Second})
		fetch(s.transport, newRequest(t, http.MethodGet, s.URL, nil).WithContext(ctx)).want(t, 200, "answer 2")
		s.get(t).want(t, 200, "answer 3")
		if got := s.connections.Load(); got != 2 {
			t.Errorf("%d connections", got)
		}
	})
}

func TestOneSlowRequestKeepsAConnectionThatAnswersOthers(t *testing.T) {
	eachHTTP2(t, func(t *testing.T, p protocol) {
		arrived, answered := make(chan struct{}), make(chan struct{})
		s := p.serve(t, ebb.Policy{Attempts: 1}, func(n int, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				close(arrived)
				hang(n, w, r)
			}
		})
		s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
			if req.URL.Path != "/slow" {
				return s.base.RoundTrip(req)
			}
			go fetch(s.base, req)
			<-answered
			return nil, context.DeadlineExceeded
		})
		var slow sync.WaitGroup
		slow.Go(func() { fetch(s.transport, newRequest(t, http.MethodGet, s.URL+"/slow", nil)) })
		<-arrived
		s.get(t).want(t, 200, "")
		close(answered)
		slow.Wait()
		s.get(t).want(t, 200, "")
		if got := s.connections.Load(); got != 1 {
			t.Errorf("%d connections", got)
		}
	})
}

func TestResponseHasTheCallersRequest(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, quick, statuses(200))
		for range 2 { // on a new connection, and on a kept one
			req := newRequest(t, http.MethodPost, s.URL, strings.NewReader("order"))
			got := fetch(s.transport, req)
			if got.err != nil || got.resp.Request != req {
				t.Errorf("got %v, or another request", got.err)
			}
		}
	})
}
