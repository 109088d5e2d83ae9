package ebbhttp_test

import (
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func TestAPartThatStartsEarlyIsSkippedUpTo(t *testing.T) {
	for name, answer := range map[string]func(http.ResponseWriter, *http.Request){
		"Range is ignored": func(w http.ResponseWriter, r *http.Request) {
			r.Header.Del("Range")
			serveCut(w, r, tagged, content, len(content))
		},
		"the range is rounded down": func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Range", "bytes=4096-")
			serveCut(w, r, tagged, content, len(content))
		},
		"the whole comes in chunks": func(w http.ResponseWriter, _ *http.Request) {
			maps.Copy(w.Header(), tagged)
			_, _ = io.WriteString(w, content)
		},
	} {
		t.Run(name, func(t *testing.T) {
			eachProtocol(t, func(t *testing.T, p protocol) {
				s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
					if n%2 == 1 {
						serveCut(w, r, tagged, content, 30_000)
					} else {
						answer(w, r)
					}
				})
				s.get(t).want(t, http.StatusOK, content)

				req := newRequest(t, http.MethodGet, s.URL, nil)
				req.Header.Set("Range", "bytes=1000-50999")
				fetch(s.transport, req).want(t, http.StatusPartialContent, content[1000:51000])
				s.wantRequests(t, 4)
			})
		})
	}
}

func TestAServerWithNoRangesAndNoLengthsStillResumes(t *testing.T) {
	s := http1.serve(t, quick, func(n int, w http.ResponseWriter, _ *http.Request) {
		maps.Copy(w.Header(), http.Header{"Etag": tagged["Etag"], "Accept-Ranges": {"none"}})
		_, _ = io.WriteString(&cutting{w, 45_000 * n}, content)
	})
	s.get(t).want(t, http.StatusOK, content)
	s.wantRequests(t, 5)
}

// An SDK does not retry the reading of a body, so there is nothing to multiply with.
func TestTheDownloadOfARetryStillResumes(t *testing.T) {
	s := http1.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
		if n == 1 {
			serveCut(w, r, tagged, content, 30_000)
		} else {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	req := newRequest(t, http.MethodGet, s.URL, nil)
	req.Header.Set("Amz-Sdk-Request", "attempt=2; max=3")
	if err := fetch(s.transport, req).err; err == nil || strings.Contains(err.Error(), "already a retry") {
		t.Errorf("got %v", err)
	}
	s.wantRequests(t, 3)
}

func TestASignedRangeIsNeverChanged(t *testing.T) {
	const asked = "bytes=1000-50999"
	for name, sign := range map[string]func(*http.Request){
		"AWS": func(r *http.Request) {
			r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=a, SignedHeaders=host;range, Signature=b")
		},
		"Azure":            func(r *http.Request) { r.Header.Set("Authorization", "SharedKey account:b") },
		"RFC 9421":         func(r *http.Request) { r.Header.Set("Signature-Input", `sig=("range")`) },
		"a signed AWS URL": func(r *http.Request) { r.URL.RawQuery = "X-Amz-SignedHeaders=host%3Brange&X-Amz-Signature=b" },
	} {
		t.Run(name, func(t *testing.T) {
			s := http1.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Range") != asked || r.Header.Get("If-Range") != "" {
					w.WriteHeader(http.StatusForbidden)
					return
				}
				serveCut(w, r, tagged, content, 20_000*n)
			})
			req := newRequest(t, http.MethodGet, s.URL, nil)
			req.Header.Set("Range", asked)
			sign(req)
			fetch(s.transport, req).want(t, http.StatusPartialContent, content[1000:51000])
			s.wantRequests(t, 3)
		})
	}
}

// stalling pauses once it has written so many bytes of the body.
type stalling struct {
	http.ResponseWriter
	left  int
	pause func()
}

func (s *stalling) Write(p []byte) (int, error) {
	if s.left < 0 || s.left >= len(p) {
		s.left -= len(p)
		return s.ResponseWriter.Write(p)
	}
	n, _ := s.ResponseWriter.Write(p[:s.left])
	flush(s.ResponseWriter)
	s.pause()
	s.left = -1
	rest, err := s.ResponseWriter.Write(p[n:])
	return n + rest, err
}

func TestABodyThatStalls(t *testing.T) {
	const stall = time.Hour
	for name, test := range map[string]struct {
		policy string
		header http.Header
		took   time.Duration
	}{
		"is resumed after the timeout":             {"timeout=5s", tagged, 5 * time.Second},
		"or an adaptive one's upper bound":         {"timeout=adaptive timeout.max=9s", tagged, 9 * time.Second},
		"also when it may be hedged":               {"timeout=5s hedge=1s", tagged, 5 * time.Second},
		"is waited for with no timeout":            {"default", tagged, stall},
		"is waited for if it cannot be resumed":    {"timeout=5s", nil, stall},
		"is waited for if there is to be no retry": {"timeout=5s attempts=1", tagged, stall},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				transport := overPipes(t, test.policy+" curve=none", func(w http.ResponseWriter, r *http.Request) {
					if r.Header.Get("Range") == "" {
						w = &stalling{w, 50_000, func() { sleep(r.Context(), stall) }}
					}
					serveCut(w, r, test.header, content, len(content))
				})
				began := time.Now()
				fetch(transport, newRequest(t, http.MethodGet, "http://shop.test", nil)).want(t, http.StatusOK, content)
				if took := time.Since(began); took != test.took {
					t.Errorf("it took %v, want %v", took, test.took)
				}
			})
		})
	}
}

func TestASlowReaderIsNoStall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		requests := 0
		transport := overPipes(t, "timeout=1s", func(w http.ResponseWriter, r *http.Request) {
			requests++
			serveCut(w, r, tagged, content, len(content))
		})
		resp, err := transport.RoundTrip(newRequest(t, http.MethodGet, "http://shop.test", nil))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		for err == nil {
			time.Sleep(time.Minute)
			_, err = io.CopyN(io.Discard, resp.Body, 30_000)
		}
		if !errors.Is(err, io.EOF) || requests != 1 {
			t.Errorf("got %v after %d requests", err, requests)
		}
	})
}

func TestADownloadThatOnlyStallsEndsInATimeout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := overPipes(t, "timeout=1s", func(w http.ResponseWriter, r *http.Request) {
			serveCut(&stalling{w, 0, func() { <-r.Context().Done() }}, r, tagged, content, len(content))
		})
		got := fetch(transport, newRequest(t, http.MethodGet, "http://shop.test", nil))
		var ending *ebb.Error
		if !errors.As(got.err, &ending) || ending.Attempts != 3 || !os.IsTimeout(ending) {
			t.Errorf("got %v", got.err)
		}
	})
}

// Whatever the server does, the caller gets the right bytes, and an error unless it has them all.
func TestRandomDownloadsAreWholeOrSayThatTheyAreNot(t *testing.T) {
	const draws = 300
	whole := 0
	for seed := range uint64(draws) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(26, seed))
			body := content[:1+random.IntN(20_000)]
			plans := make([][3]int, 100)
			for i := range plans {
				plans[i] = [3]int{random.IntN(6), random.IntN(len(body)), random.IntN(2 * len(body))}
			}
			transport := overPipes(t, "timeout=1s attempts=5 budget=off", func(w http.ResponseWriter, r *http.Request) {
				plan := plans[0]
				plans = plans[1:]
				isResume := r.Header.Get("If-Range") != ""
				switch kind, from, after := plan[0], plan[1], plan[2]; {
				case kind == 0 && isResume:
					r.Header.Del("Range")
				case kind == 1 && isResume && from%4 == 0:
					r.Header.Set("Range", "bytes="+strconv.Itoa(from)+"-")
				case kind == 2:
					w = &stalling{w, after, func() { sleep(r.Context(), time.Minute) }}
				}
				serveCut(w, r, tagged, body, plan[2])
			})
			req, want := newRequest(t, http.MethodGet, "http://shop.test", nil), body
			if first := random.IntN(2 * len(body)); first < len(body) {
				last := first + random.IntN(len(body)-first)
				req.Header.Set("Range", "bytes="+strconv.Itoa(first)+"-"+strconv.Itoa(last))
				want = body[first : last+1]
			}
			got := fetch(transport, req)
			if len(got.body) > len(want) || got.body != want[:len(got.body)] || got.err == nil && got.body != want {
				t.Errorf("seed %d: got %d bytes of %d, and %v", seed, len(got.body), len(want), got.err)
			}
			if got.err == nil && ebbhttp.Err(got.resp) == nil {
				whole++
			}
		})
	}
	// Only a range that starts too late, which is one answer in 50, should end a download.
	if whole < draws*9/10 {
		t.Errorf("%d of %d downloads were whole", whole, draws)
	}
}
