package ebbhttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func readAndDrop(_ int, _ http.ResponseWriter, r *http.Request) {
	_, _ = io.Copy(io.Discard, r.Body)
	panic(http.ErrAbortHandler)
}

// around sends a request under an outer Retrier, which gets errors wrapped by verb, and returns that one's attempts.
func around(t *testing.T, outer ebb.Policy, client *http.Client, method, url, verb string) (attempts int) {
	_ = (&ebb.Retrier{Policy: outer}).Do(t.Context(), func(ctx context.Context) error {
		attempts++
		resp, err := client.Do(newRequest(t, method, url, strings.NewReader("order")).WithContext(ctx))
		if err == nil {
			defer resp.Body.Close()
			err = ebbhttp.Err(resp)
		}
		return fmt.Errorf("ordering: "+verb, err)
	})
	return attempts
}

func TestOuterCallRepeatsOnlyWhatIsSafe(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			method             string
			handle             handler
			attempts, requests int
		}{
			{"POST", readAndDrop, 3, 1}, {"POST", readAndDrop, 1, 1}, {"POST", statuses(500), 3, 1}, {"POST", statuses(429, 500), 2, 2},
			{"PUT", statuses(404), 3, 1}, {"PUT", readAndDrop, 2, 6}, {"PUT", statuses(503), 2, 6}, {"POST", statuses(429), 2, 6},
		} {
			for _, verb := range []string{"%w", "%v"} {
				s := p.serve(t, ebb.Policy{Base: time.Millisecond, Attempts: c.attempts}, c.handle)
				around(t, quick, &http.Client{Transport: s.transport}, c.method, s.URL, verb)
				s.wantRequests(t, c.requests)
			}
		}
	})
}

func TestOuterCallRepeatsOnlyWhatIsSafeHoweverTheInnerOneEnds(t *testing.T) {
	silent := baseFunc(func(req *http.Request) (*http.Response, error) {
		<-req.Context().Done()
		return nil, req.Context().Err()
	})
	timed := ebb.Policy{Timeout: time.Second}
	synctest.Test(t, func(t *testing.T) {
		for method, want := range map[string]int{"POST": 1, "PUT": 3} {
			for name, c := range map[string]struct {
				outer  ebb.Policy
				client *http.Client
			}{
				"the outer timeout":    {timed, &http.Client{Transport: &ebbhttp.Transport{Base: silent}}},
				"the inner timeout":    {quick, &http.Client{Transport: &ebbhttp.Transport{Base: silent, Policy: timed}}},
				"the client's timeout": {quick, &http.Client{Transport: &ebbhttp.Transport{Base: silent}, Timeout: time.Second}},
				"a cancellation": {quick, &http.Client{Transport: baseFunc(func(req *http.Request) (*http.Response, error) {
					ctx, cancel := context.WithCancel(req.Context())
					time.AfterFunc(time.Second, cancel)
					return (&ebbhttp.Transport{Base: silent}).RoundTrip(req.WithContext(ctx))
				})}},
			} {
				for _, verb := range []string{"%w", "%v"} {
					if got := around(t, c.outer, c.client, method, "http://service.test", verb); got != want {
						t.Errorf("%s ended by %s, wrapped by %s: %d outer attempts; want %d", method, name, verb, got, want)
					}
				}
			}
		}
	})
}

func TestOuterCallDoesNotRepeatAWriteWhoseRedirectFailed(t *testing.T) {
	for _, c := range []struct {
		method         string
		status, writes int
	}{{"POST", 303, 1}, {"POST", 302, 1}, {"PUT", 303, 3}, {"POST", 307, 3}} {
		for _, verb := range []string{"%w", "%v"} {
			writes := 0
			base := baseFunc(func(req *http.Request) (*http.Response, error) {
				resp := &http.Response{StatusCode: http.StatusTooManyRequests, Header: http.Header{}, Body: http.NoBody, Request: req}
				switch req.URL.Path {
				case "/order":
					writes++
					resp.StatusCode, resp.Header = c.status, http.Header{"Location": {"/moved"}}
				case "/moved":
					resp.StatusCode, resp.Header = http.StatusPermanentRedirect, http.Header{"Location": {"/receipt"}}
				case "/receipt":
					if verb == "%v" {
						return nil, syscall.ECONNREFUSED
					}
				}
				return resp, nil
			})
			classify := func(_ *http.Request, _ *http.Response, err error) ebb.Class {
				if err != nil {
					return ebb.ClassRefused
				}
				return 0
			}
			client := &http.Client{Transport: &ebbhttp.Transport{Policy: quick, Base: base, Classify: classify}}
			around(t, quick, client, c.method, "http://service.test/order", verb)
			if writes != c.writes {
				t.Errorf("%s answered by %d, wrapped by %s: sent %d times; want %d", c.method, c.status, verb, writes, c.writes)
			}
		}
	}
}

func TestTransportHeedsAnInnerCall(t *testing.T) {
	tokens := http1.serve(t, quick, readAndDrop)
	signingIn := baseFunc(func(req *http.Request) (*http.Response, error) {
		return nil, errors.Join(errors.New("no token"), fetch(tokens.transport, newRequest(t, http.MethodPost, tokens.URL, nil).WithContext(req.Context())).err)
	})
	fetch(&ebbhttp.Transport{Policy: quick, Base: signingIn}, newRequest(t, http.MethodGet, "http://service.test", nil)).wantEnding(t, ebb.ReasonPermanent, 1)
	tokens.wantRequests(t, 1)

	s := http1.serve(t, quick, statuses(503))
	s.transport.Classify = func(*http.Request, *http.Response, error) ebb.Class { return ebb.ClassPermanent }
	fetch(&ebbhttp.Transport{Policy: quick, Base: s.transport}, newRequest(t, http.MethodGet, s.URL, nil)).want(t, 503, "answer 1")
}

func TestConflictMeansNotYetUnderAnOuterRetry(t *testing.T) {
	s := http1.serve(t, ebb.Policy{Base: time.Millisecond, Attempts: 2}, statuses(504, 504, 409, 201))
	err := (&ebb.Retrier{Policy: quick}).Do(t.Context(), func(ctx context.Context) error {
		req := newRequest(t, http.MethodPost, s.URL, nil).WithContext(ctx)
		req.Header.Set("Idempotency-Key", "k")
		return ebbhttp.Err(fetch(s.transport, req).resp)
	})
	s.wantRequests(t, 4)
	if err != nil {
		t.Error(err)
	}
}

func TestOuterCallRepeatsNoWriteWhoseAnswerIsCut(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, c := range []struct {
			method, path string
			requests     int
		}{{"POST", "/", 1}, {"POST", "/moved", 2}, {"PUT", "/", 3}} {
			s := p.serve(t, quick, func(_ int, w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if r.URL.Path == "/moved" {
					http.Redirect(w, r, "/", http.StatusSeeOther)
					return
				}
				fmt.Fprint(w, "paid")
				flush(w)
				panic(http.ErrAbortHandler)
			})
			err := (&ebb.Retrier{Policy: quick}).Do(t.Context(), func(context.Context) error {
				return fetch(s.transport, newRequest(t, c.method, s.URL+c.path, strings.NewReader("order"))).err
			})
			s.wantRequests(t, c.requests)
			if !p.http2 && !errors.Is(err, io.ErrUnexpectedEOF) {
				t.Errorf("got %v", err)
			}
		}
	})
}
