package ebbhttp_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptrace"
	"os"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

// impatient goes on until one attempt is quick enough, so a busy machine only makes a test longer.
var impatient = ebb.Policy{Curve: ebb.NoWait, Attempts: 200, Timeout: 100 * time.Millisecond, Budget: ebb.NoBudget}

func hang(_ int, _ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	<-r.Context().Done()
}

func TestTimeoutThenSlowBody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		goOn := make(chan struct{})
		s := p.serve(t, impatient, func(n int, w http.ResponseWriter, r *http.Request) {
			if n == 1 {
				hang(n, w, r)
				return
			}
			fmt.Fprintln(w, "first")
			flush(w)
			select {
			case <-goOn:
				fmt.Fprintln(w, "second")
			case <-r.Context().Done():
			}
		})
		var attemptCtx context.Context
		s.transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
			attemptCtx = req.Context()
			return s.base.RoundTrip(req)
		})
		req := newRequest(t, http.MethodGet, s.URL, nil)
		resp, err := s.transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		if class := s.events.of(ebb.EventAttempt)[0].Class; class != ebb.ClassTimeout || resp.Request.URL != req.URL {
			t.Errorf("the first attempt was classed %v, or the response does not name the caller's request", class)
		}

		body := bufio.NewReader(resp.Body)
		if line, err := body.ReadString('\n'); line != "first\n" {
			t.Fatalf("read %q, %v before the body ended", line, err)
		}
		time.Sleep(2 * impatient.Timeout) // sockets cannot run in fake time
		if err := attemptCtx.Err(); err != nil {
			t.Errorf("the attempt's context has %v", err)
		}
		close(goOn)
		if rest, err := io.ReadAll(body); string(rest) != "second\n" || err != nil {
			t.Fatalf("read %q, %v", rest, err)
		}
		resp.Body.Close()
		if attemptCtx.Err() == nil {
			t.Error("Close left the attempt's context alive")
		}
	})
}

func TestTimeoutsLookLikeTimeouts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, ebb.Policy{Base: time.Millisecond, Timeout: 10 * time.Millisecond}, hang)
		got := s.get(t)
		got.wantEnding(t, ebb.ReasonAttempts, 3)
		if !os.IsTimeout(got.err) || !errors.Is(got.err, context.DeadlineExceeded) || errors.Is(got.err, context.Canceled) {
			t.Errorf("%v does not pass for a timeout", got.err)
		}
	})
}

func TestClientTimeoutEndsTheWholeCallAndCountsAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for range 50 { // the client's timer and its context's race
			var events recorder
			client := &http.Client{Timeout: time.Second, Transport: &ebbhttp.Transport{
				Observer: events.observe,
				Base: baseFunc(func(req *http.Request) (*http.Response, error) {
					<-req.Cancel //nolint:staticcheck // http.Client still uses it
					return nil, errors.New("net/http: request canceled")
				}),
			}}
			_, err := client.Get("http://service.test") //nolint:bodyclose // there is no response
			if attempts := events.of(ebb.EventAttempt); !os.IsTimeout(err) || len(attempts) != 1 || attempts[0].Class != ebb.ClassTimeout {
				t.Fatalf("got %v after %v", err, attempts)
			}
		}
	})
}

func TestPostThatTimedOutIsNotRepeated(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, impatient, hang)
		got := fetch(s.transport, newRequest(t, http.MethodPost, s.URL, strings.NewReader("order")))
		var ending *ebb.Error
		if !errors.As(got.err, &ending) || ending.Reason != ebb.ReasonPermanent || s.requests.Load() > 1 {
			t.Errorf("got %v after %d requests", got.err, s.requests.Load())
		}
	})
}

func TestResponseThatLosesTheRaceWithTheTimeoutIsClosed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := track(strings.NewReader("late"))
		transport := &ebbhttp.Transport{Policy: ebb.Policy{Attempts: 1, Timeout: time.Second}, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
			<-req.Context().Done()
			return &http.Response{StatusCode: http.StatusOK, Body: body}, nil
		})}
		fetch(transport, newRequest(t, http.MethodGet, "http://service.test", nil)).wantEnding(t, ebb.ReasonAttempts, 1)
		body.wantClosed(t)
	})
}

func TestUpgrade(t *testing.T) {
	for _, timeout := range []time.Duration{0, time.Hour} {
		s := http1.serve(t, ebb.Policy{Base: time.Millisecond, Timeout: timeout}, func(n int, w http.ResponseWriter, _ *http.Request) {
			if n == 1 {
				w.WriteHeader(http.StatusServiceUnavailable)
				return
			}
			conn, _, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 101 Switching Protocols\r\nConnection: Upgrade\r\nUpgrade: echo\r\n\r\n")
			_, _ = io.Copy(conn, conn)
		})
		req := newRequest(t, http.MethodGet, s.URL, nil)
		req.Header = http.Header{"Connection": {"Upgrade"}, "Upgrade": {"echo"}}
		resp, err := s.transport.RoundTrip(req)
		if err != nil {
			t.Fatal(err)
		}
		conn, ok := resp.Body.(interface {
			io.ReadWriter
			CloseWrite() error
		})
		if !ok {
			t.Fatalf("timeout %v: a %T is not a connection", timeout, resp.Body)
		}
		fmt.Fprint(conn, "ping")
		if err := conn.CloseWrite(); err != nil {
			t.Fatal(err)
		}
		if echo, err := io.ReadAll(conn); string(echo) != "ping" {
			t.Errorf("timeout %v: read %q, %v", timeout, echo, err)
		}
		resp.Body.Close()
	}
}

func TestCallersTraceSeesEveryAttempt(t *testing.T) {
	s := http1.serve(t, quick, statuses(429))
	var connections atomic.Int64
	ctx := httptrace.WithClientTrace(t.Context(), &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connections.Add(1) }})
	fetch(s.transport, newRequest(t, http.MethodPost, s.URL, nil).WithContext(ctx)).want(t, 429, "answer 3")
	if connections.Load() != 3 {
		t.Errorf("the trace saw %d attempts", connections.Load())
	}
}
