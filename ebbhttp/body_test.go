package ebbhttp_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func TestBodyIsRewoundWithNoCopy(t *testing.T) {
	var made, seen []io.ReadCloser
	req := newRequest(t, http.MethodPut, "http://service.test", nil)
	req.GetBody = func() (io.ReadCloser, error) {
		made = append(made, io.NopCloser(strings.NewReader("content")))
		return made[len(made)-1], nil
	}
	req.Body, _ = req.GetBody()
	req.ContentLength = int64(len("content"))
	fetch(&ebbhttp.Transport{Policy: quick, Base: baseFunc(func(req *http.Request) (*http.Response, error) {
		seen = append(seen, req.Body)
		return always(503)(req)
	})}, req).want(t, 503, "")

	if len(made) != 3 || len(seen) != 3 || req.Body != made[0] {
		t.Fatalf("%d bodies were made and %d sent; want 3, and the request unchanged", len(made), len(seen))
	}
	for i := range made {
		if seen[i] != made[i] {
			t.Errorf("attempt %d sent a %T, not the caller's own body", i+1, seen[i])
		}
	}
}

// zeros counts what has been read of it.
type zeros struct{ read atomic.Int64 }

func (z *zeros) Read(p []byte) (int, error) {
	clear(p)
	z.read.Add(int64(len(p)))
	return len(p), nil
}

func TestStreamIsSentOnceAndUnbuffered(t *testing.T) {
	const size = 64 << 20
	eachProtocol(t, func(t *testing.T, p protocol) {
		var source zeros
		s := p.serve(t, quick, func(_ int, _ http.ResponseWriter, r *http.Request) {
			if read := source.read.Load(); read == size {
				t.Error("the whole stream was read before the server took any")
			}
			if p == http1 { // once is enough for all of it
				if got, _ := io.Copy(io.Discard, r.Body); got != size {
					t.Errorf("the server got %d bytes", got)
				}
			}
			panic(http.ErrAbortHandler)
		})
		var fromBase error
		s.transport.Classify = func(_ *http.Request, _ *http.Response, err error) ebb.Class { fromBase = err; return 0 }
		body := track(io.LimitReader(&source, size))
		got := fetch(s.transport, newRequest(t, http.MethodPut, s.URL, body))
		got.wantEnding(t, ebb.ReasonPermanent, 1)
		if !errors.Is(got.err, fromBase) {
			t.Errorf("got %v; want it to wrap %v", got.err, fromBase)
		}
		s.wantRequests(t, 1)
		body.wantClosed(t)
	})
}

func TestStreamGetsItsResponse(t *testing.T) {
	for _, status := range []int{429, 503} {
		s := http1.serve(t, quick, statuses(status))
		fetch(s.transport, newRequest(t, http.MethodPut, s.URL, track(strings.NewReader("content")))).want(t, status, "answer 1")
	}
}

func TestRedirectKeepsTheBody(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			switch {
			case n%2 == 1:
				w.WriteHeader(http.StatusServiceUnavailable)
			case r.URL.Path == "/old":
				http.Redirect(w, r, "/new", http.StatusTemporaryRedirect)
			default:
				fmt.Fprintf(w, "%s %s %s", r.Method, r.URL.Path, body)
			}
		})
		fetch(s.transport, newRequest(t, http.MethodPut, s.URL+"/old", strings.NewReader("content"))).want(t, 200, "PUT /new content")
		s.wantRequests(t, 4)
	})
}

func TestGetBodyFails(t *testing.T) {
	s := http1.serve(t, quick, statuses(503))
	gone := errors.New("the file is gone")
	req := newRequest(t, http.MethodPut, s.URL, strings.NewReader("content"))
	req.GetBody = func() (io.ReadCloser, error) { return nil, gone }
	var status *ebbhttp.StatusError
	if err := fetch(s.transport, req).err; !errors.Is(err, gone) || !errors.As(err, &status) {
		t.Errorf("got %v; want both GetBody's error and the status", err)
	}
	s.wantRequests(t, 1)
}

func TestBodyThatCannotBeReadGetsOneAttemptAndDoesNotCount(t *testing.T) {
	failing := func(err error) func(*testing.T) io.ReadCloser {
		return func(*testing.T) io.ReadCloser {
			return io.NopCloser(io.MultiReader(strings.NewReader("half"), iotest.ErrReader(err)))
		}
	}
	eachProtocol(t, func(t *testing.T, p protocol) {
		for name, open := range map[string]func(*testing.T) io.ReadCloser{
			"its own error":         failing(errors.New("the archive is corrupt")),
			"a network's own error": failing(io.ErrUnexpectedEOF),
			"a folder": func(t *testing.T) io.ReadCloser {
				folder, err := os.Open(t.TempDir())
				if err != nil {
					t.Fatal(err)
				}
				return folder
			},
		} {
			t.Run(name, func(t *testing.T) {
				s := p.serve(t, touchy, statuses(200))
				s.base.DialContext = dialQuietly(t)
				for _, method := range []string{http.MethodPut, http.MethodPost, http.MethodPut} {
					if got := s.get(t); got.status != http.StatusOK {
						t.Fatalf("got %v", got)
					}
					req := newRequest(t, method, s.URL, open(t))
					req.GetBody = func() (io.ReadCloser, error) { return open(t), nil }
					fetch(s.transport, req).wantEnding(t, ebb.ReasonPermanent, 1)
					if attempts := s.events.of(ebb.EventAttempt); attempts[len(attempts)-1].Class != ebb.ClassPermanent {
						t.Errorf("the attempts were %v", attempts)
					}
				}
			})
		}
	})
}

func TestBodyIsClosedWhenNothingIsSent(t *testing.T) {
	canceled, cancel := context.WithCancel(t.Context())
	cancel()
	for name, spoil := range map[string]func(*site, *http.Request) *http.Request{
		"canceled": func(_ *site, r *http.Request) *http.Request { return r.WithContext(canceled) },
		"no URL":   func(_ *site, r *http.Request) *http.Request { r.URL = nil; return r },
		"invalid policy": func(_ *site, r *http.Request) *http.Request {
			return r.WithContext(ebbhttp.WithPolicy(r.Context(), ebb.Policy{Base: -1}))
		},
		"breaker open": func(s *site, r *http.Request) *http.Request {
			s.get(t)
			s.requests.Store(0)
			return r
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := http1.serve(t, touchy, statuses(503))
			body := track(strings.NewReader("content"))
			resp, err := s.transport.RoundTrip(spoil(s, newRequest(t, http.MethodPut, s.URL, body)))
			if err == nil {
				resp.Body.Close()
				t.Fatal("no error")
			}
			s.wantRequests(t, 0)
			body.wantClosed(t)
		})
	}
}

// roomy lets every call have all its attempts.
var roomy = ebb.Policy{Curve: ebb.NoWait, Budget: ebb.NoBudget}

func TestRetriesReuseTheConnection(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, roomy, statuses(503, 503, 200))
		for call := range 50 {
			s.get(t).want(t, 200, fmt.Sprint("answer ", 3*call+3))
		}
		// A stall of the whole machine can outlast one drain.
		if got := s.connections.Load(); got > 2 {
			t.Errorf("150 requests took %d connections; want 1", got)
		}
	})
}

func TestFewConnectionsDoNotStall(t *testing.T) {
	for name, fail := range map[string]func(http.ResponseWriter, *http.Request){
		"short": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "busy") },
		"endless": func(w http.ResponseWriter, _ *http.Request) {
			_, _ = io.Copy(w, new(zeros))
		},
		"stuck": func(w http.ResponseWriter, r *http.Request) {
			flush(w)
			<-r.Context().Done()
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				var failed sync.Map
				s := p.serve(t, roomy, func(_ int, w http.ResponseWriter, r *http.Request) {
					if _, again := failed.LoadOrStore(r.URL.Path, true); !again {
						w.WriteHeader(http.StatusServiceUnavailable)
						fail(w, r)
					}
				})
				s.base.MaxConnsPerHost = 2
				var calls sync.WaitGroup
				for i := range 4 {
					req := newRequest(t, http.MethodGet, fmt.Sprint(s.URL, "/", i), nil)
					calls.Go(func() {
						if got := fetch(s.transport, req); got.status != http.StatusOK {
							t.Errorf("got %v", got)
						}
					})
				}
				calls.Wait()
			})
		})
	}
}

// failOnceWith is a Base whose first response is a 503 with the given body.
func failOnceWith(body io.ReadCloser) baseFunc {
	return func(req *http.Request) (*http.Response, error) {
		if ebb.Attempt(req.Context()) == 1 {
			return &http.Response{StatusCode: http.StatusServiceUnavailable, ContentLength: -1, Body: body}, nil
		}
		return always(200)(req)
	}
}

func TestDrainingIsBoundedInBytes(t *testing.T) {
	var source zeros
	body := track(&source)
	fetch(&ebbhttp.Transport{Policy: quick, Base: failOnceWith(body)}, newRequest(t, http.MethodGet, "http://service.test", nil)).want(t, 200, "")
	body.wantClosed(t)
	if read := source.read.Load(); read > 1<<20+1 {
		t.Errorf("%d bytes were drained", read)
	}
}

func TestDrainingIsBoundedInTimeAndIsPartOfTheWait(t *testing.T) {
	for wait, want := range map[time.Duration]time.Duration{time.Millisecond: 250 * time.Millisecond, time.Second: time.Second} {
		synctest.Test(t, func(t *testing.T) {
			stuck, _ := io.Pipe()
			transport := &ebbhttp.Transport{Policy: ebb.Policy{Base: wait, Jitter: ebb.NoJitter}, Base: failOnceWith(stuck)}
			start := time.Now()
			fetch(transport, newRequest(t, http.MethodGet, "http://service.test", nil)).want(t, 200, "")
			if took := time.Since(start); took != want {
				t.Errorf("with a wait of %v, the retry came after %v; want %v", wait, took, want)
			}
		})
	}
}

func TestLastResponseIsWholeHoweverLong(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		page := bytes.Repeat([]byte("sorry "), 50_000)
		s := p.serve(t, quick, func(_ int, w http.ResponseWriter, _ *http.Request) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_, _ = w.Write(page)
		})
		s.get(t).want(t, 503, string(page))
		s.wantRequests(t, 3)
	})
}

// refusedAfterTheWait is a Transport whose first retry is planned, and then is too late for within.
func refusedAfterTheWait(body io.ReadCloser) *ebbhttp.Transport {
	return &ebbhttp.Transport{Policy: ebb.Policy{Within: time.Second}, Base: failOnceWith(body), Observer: func(_ context.Context, e ebb.Event) {
		if e.Kind == ebb.EventWait {
			time.Sleep(2 * time.Second)
		}
	}}
}

func TestBodyThatWasSetAsideGoesOnWhereItStopped(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body, server := io.Pipe()
		broke := errors.New("the connection broke")
		go func() {
			for _, part := range []string{"one", "two", "ten"} {
				fmt.Fprint(server, part)
				time.Sleep(time.Minute)
			}
			server.CloseWithError(broke)
		}()
		start := time.Now()
		resp, err := refusedAfterTheWait(body).RoundTrip(newRequest(t, http.MethodGet, "http://service.test", nil))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for minute, want := range []string{"one", "two", "ten"} {
			part := make([]byte, 100)
			n, err := resp.Body.Read(part)
			if at := time.Since(start); string(part[:n]) != want || err != nil || int(at.Minutes()) != minute {
				t.Fatalf("read %q, %v at %v; want %q as soon as it was sent", part[:n], err, at, want)
			}
		}
		if _, err := io.ReadAll(resp.Body); !errors.Is(err, broke) {
			t.Errorf("the body ended with %v", err)
		}
	})
}

func TestBodyTooLongForMemoryIsWholeAfterAnyWait(t *testing.T) {
	for _, size := range []int{1 << 20, 1<<20 + 1, 1<<20 + 2, 3 << 20} {
		for _, wait := range []time.Duration{time.Second, time.Minute} {
			synctest.Test(t, func(t *testing.T) {
				policy := touchy
				policy.Base, policy.Jitter, policy.BreakerVolume = wait, ebb.NoJitter, 3
				transport := &ebbhttp.Transport{Policy: policy, Base: answering(0, size-1, func(req *http.Request) int {
					if req.Method == http.MethodHead {
						return http.StatusOK
					}
					return http.StatusServiceUnavailable
				})}
				send := func(method string) reply { return fetch(transport, newRequest(t, method, "http://service.test/", nil)) }
				send(http.MethodHead)
				time.AfterFunc(time.Millisecond, func() { send(http.MethodPost) }) // it opens the breaker
				got := send(http.MethodGet)
				got.wantGaveUp(t, ebb.ReasonBreaker, 1)
				if got.err != nil || len(got.body) != size {
					t.Errorf("of %d bytes, after %v: read %d, and %v", size, wait, len(got.body), got.err)
				}
			})
		}
	}
}

func TestSlowBodyIsWholeAfterAnyWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		policy := touchy
		policy.Base, policy.Jitter, policy.BreakerVolume = time.Minute, ebb.NoJitter, 3
		base := baseFunc(func(req *http.Request) (*http.Response, error) {
			if req.Method == http.MethodHead {
				return always(200)(req)
			}
			body, server := io.Pipe()
			go func() {
				fmt.Fprint(server, "so")
				time.Sleep(10 * time.Second)
				fmt.Fprint(server, "rry")
				server.Close()
			}()
			return &http.Response{StatusCode: http.StatusServiceUnavailable, ContentLength: -1, Body: body}, nil
		})
		transport := &ebbhttp.Transport{Policy: policy, Base: base}
		send := func(via http.RoundTripper, method string) reply {
			return fetch(via, newRequest(t, method, "http://service.test/", nil))
		}
		send(base, http.MethodGet).want(t, 503, "sorry")

		send(transport, http.MethodHead)
		time.AfterFunc(time.Millisecond, func() { send(transport, http.MethodPost) }) // it opens the breaker
		got := send(transport, http.MethodGet)
		got.wantGaveUp(t, ebb.ReasonBreaker, 1)
		got.want(t, 503, "sorry")
	})
}
