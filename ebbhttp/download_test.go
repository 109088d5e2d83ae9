package ebbhttp_test

import (
	"bytes"
	"compress/gzip"
	"errors"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/ebbhttp"
)

func noise(seed byte, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{seed}).Read(data)
	return string(data)
}

var content, otherContent = noise(1, 200_000), noise(2, 200_000)

// cutting breaks the connection after so many bytes of the body.
type cutting struct {
	http.ResponseWriter
	left int
}

func (c *cutting) Write(p []byte) (int, error) {
	n, err := c.ResponseWriter.Write(p[:min(len(p), c.left)])
	c.left -= n
	if n < len(p) {
		flush(c.ResponseWriter)
		panic(http.ErrAbortHandler)
	}
	return n, err
}

func serveCut(w http.ResponseWriter, r *http.Request, header http.Header, body string, after int) {
	maps.Copy(w.Header(), header)
	modified, _ := http.ParseTime(header.Get("Last-Modified"))
	http.ServeContent(&cutting{w, after}, r, "", modified, strings.NewReader(body))
}

var (
	tagged = http.Header{"Etag": {`"one"`}}
	dated  = http.Header{"Last-Modified": {"Sun, 06 Nov 1994 08:49:37 GMT"}}
)

func TestACutDownloadResumes(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		for _, header := range []http.Header{tagged, dated} {
			// Far more cuts than the policy has attempts.
			s := p.serve(t, quick, func(_ int, w http.ResponseWriter, r *http.Request) { serveCut(w, r, header, content, 20_000) })
			s.get(t).want(t, http.StatusOK, content)
			s.wantRequests(t, 10)

			req := newRequest(t, http.MethodGet, s.URL, nil)
			req.Header.Set("Range", "bytes=1000-50999")
			fetch(s.transport, req).want(t, http.StatusPartialContent, content[1000:51000])
		}
	})
}

func TestADownloadResumesThroughFailuresAndShortParts(t *testing.T) {
	eachProtocol(t, func(t *testing.T, p protocol) {
		s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
			switch n {
			case 1: // with no length
				maps.Copy(w.Header(), tagged)
				_, _ = io.WriteString(&cutting{w, 50_000}, content)
			case 2:
				w.WriteHeader(http.StatusServiceUnavailable)
			case 3:
				r.Header.Set("Range", r.Header.Get("Range")+"99999")
				fallthrough
			default:
				serveCut(w, r, tagged, content, len(content))
			}
		})
		s.transport.Observer = nil
		s.get(t).want(t, http.StatusOK, content)
		s.wantRequests(t, 4)
	})
}

func TestADownloadIsNeverSpliced(t *testing.T) {
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = io.WriteString(zipper, content)
	zipper.Close()
	retagged := http.Header{"Etag": {`"two"`}}
	whole := func(header http.Header, body string, change func(http.Header)) handler {
		return func(_ int, w http.ResponseWriter, r *http.Request) {
			change(r.Header)
			serveCut(w, r, header, body, len(body))
		}
	}
	asSent := func(http.Header) {}
	for name, test := range map[string]struct {
		first    http.Header
		then     handler
		requests int
	}{
		"no validator":           {nil, nil, 1},
		"a weak tag":             {http.Header{"Etag": {`W/"one"`}, "Last-Modified": dated["Last-Modified"]}, nil, 1},
		"a date that is too new": {http.Header{"Last-Modified": dated["Last-Modified"], "Date": dated["Last-Modified"]}, nil, 1},
		"decompressed":           {http.Header{"Etag": {`"one"`}, "Content-Encoding": {"gzip"}}, nil, 1},
		"a new version":          {tagged, whole(retagged, otherContent, asSent), 2},
		"If-Range ignored":       {tagged, whole(retagged, otherContent, func(h http.Header) { h.Del("If-Range") }), 2},
		"a later range":          {tagged, whole(tagged, content, func(h http.Header) { h.Set("Range", "bytes=160000-") }), 2},
		"an earlier range":       {tagged, whole(tagged, content, func(h http.Header) { h.Set("Range", "bytes=0-999") }), 2},
		"another length":         {tagged, whole(tagged, otherContent[1:], asSent), 2},
		"gone":                   {tagged, statuses(http.StatusNotFound), 2},
		"no progress":            {tagged, func(_ int, w http.ResponseWriter, r *http.Request) { serveCut(w, r, tagged, content, 0) }, 3},
	} {
		t.Run(name, func(t *testing.T) {
			s := http1.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
				switch {
				case n > 1 && test.then != nil:
					test.then(n, w, r)
				case test.first.Get("Content-Encoding") != "":
					serveCut(w, r, test.first, zipped.String(), 150_000)
				default:
					serveCut(w, r, test.first, content, 150_000)
				}
			})
			got := s.get(t)
			if !errors.Is(got.err, io.ErrUnexpectedEOF) || !strings.HasPrefix(content, got.body) || len(got.body) < 100_000 {
				t.Errorf("got %d bytes, and %v", len(got.body), got.err)
			}
			s.wantRequests(t, test.requests)
			if ends := s.events.of(ebb.EventEnd); ends[len(ends)-1].Reason == ebb.ReasonSuccess {
				t.Error("the observer last heard of a success")
			}
		})
	}
}

// Each first response is cut after 100 bytes, and the second would pass for its rest if taken at its word.
func TestADownloadTrustsNoPartThatDoesNotAddUp(t *testing.T) {
	type part struct {
		contentRange, encoding string
		length                 int64
	}
	for name, parts := range map[string][2]part{
		"ranges compressed on the way": {{"bytes 0-199/200", "gzip", -1}, {"bytes 100-199/200", "gzip", -1}},
		"and given a length":           {{"bytes 0-199/200", "gzip", 150}, {"bytes 100-199/200", "gzip", 100}},
		"a whole of unknown length":    {{"", "", -1}, {"bytes 100-199/*", "", 100}},
		"a range that runs backwards":  {{"bytes 10-5/200", "", -1}, {}},
		"more than the range holds":    {{"bytes 0-49/200", "", -1}, {}},
		"a range past the end":         {{"", "", -1}, {"bytes 100-199/50", "", 100}},
		"more than the rest holds":     {{"", "", 200}, {"bytes 100-149/200", "", -1}},
	} {
		t.Run(name, func(t *testing.T) {
			sent := 0
			transport := &ebbhttp.Transport{Policy: quick, Base: baseFunc(func(*http.Request) (*http.Response, error) {
				p := parts[min(sent, 1)]
				resp := &http.Response{StatusCode: http.StatusOK, ContentLength: p.length, Header: tagged.Clone()}
				resp.Header.Set("Content-Encoding", p.encoding)
				if p.contentRange != "" {
					resp.StatusCode, resp.Header["Content-Range"] = http.StatusPartialContent, []string{p.contentRange}
				}
				resp.Body = io.NopCloser(strings.NewReader(otherContent[:100]))
				sent++
				if sent == 1 {
					resp.Body = io.NopCloser(io.MultiReader(strings.NewReader(content[:100]), iotest.ErrReader(io.ErrUnexpectedEOF)))
				}
				return resp, nil
			})}
			if got := fetch(transport, newRequest(t, http.MethodGet, "http://service.test", nil)); !errors.Is(got.err, io.ErrUnexpectedEOF) {
				t.Errorf("got %d bytes, and %v", len(got.body), got.err)
			}
		})
	}
}

// A caller that decompresses for itself takes Content-Encoding off the response, as net/http does.
func TestADownloadGoesByTheHeadersThatCame(t *testing.T) {
	s := http1.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
		if n > 1 { // compressors leave ranges alone
			serveCut(w, r, tagged, content, len(content))
			return
		}
		maps.Copy(w.Header(), http.Header{"Etag": tagged["Etag"], "Content-Encoding": {"br"}})
		_, _ = io.WriteString(&cutting{w, 50_000}, otherContent)
	})
	resp, err := s.transport.RoundTrip(newRequest(t, http.MethodGet, s.URL, nil))
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	resp.Header.Del("Content-Encoding")
	if body, err := io.ReadAll(resp.Body); string(body) != otherContent[:50_000] || !errors.Is(err, io.ErrUnexpectedEOF) {
		t.Errorf("got %d bytes, and %v", len(body), err)
	}
}

func TestACutThatCannotResumeWaitsForNoGuard(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var seen recorder
		transport := &ebbhttp.Transport{Policy: ebb.Policy{Rate: 0.01}, Observer: seen.observe, Base: baseFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Body: io.NopCloser(iotest.ErrReader(io.ErrUnexpectedEOF))}, nil
		})}
		began := time.Now()
		got := fetch(transport, newRequest(t, http.MethodGet, "http://service.test", nil))
		if ends := seen.of(ebb.EventEnd); !errors.Is(got.err, io.ErrUnexpectedEOF) || time.Since(began) > 0 || ends[len(ends)-1].Reason == ebb.ReasonSuccess {
			t.Errorf("got %v after %v, and the observer %v", got.err, time.Since(began), ends)
		}
	})
}

func TestOnlyAGetUnderAPolicyThatRetriesResumes(t *testing.T) {
	for method, policy := range map[string]ebb.Policy{http.MethodPost: quick, http.MethodGet: {Attempts: 1}} {
		s := http1.serve(t, policy, func(_ int, w http.ResponseWriter, r *http.Request) { serveCut(w, r, tagged, content, 1000) })
		if got := fetch(s.transport, newRequest(t, method, s.URL, nil)); !errors.Is(got.err, io.ErrUnexpectedEOF) {
			t.Errorf("%s: %v", method, got.err)
		}
		s.wantRequests(t, 1)
	}
}

func TestCloseEndsADownloadThatWaitsToResume(t *testing.T) {
	s := http1.serve(t, ebb.Policy{Base: time.Hour, Jitter: ebb.NoJitter}, func(_ int, w http.ResponseWriter, r *http.Request) {
		serveCut(w, r, tagged, content, 1000)
	})
	resp, err := s.transport.RoundTrip(newRequest(t, http.MethodGet, s.URL, nil)) //nolint:bodyclose // in the wait
	if err != nil {
		t.Fatal(err)
	}
	s.events.onWait = func() { go resp.Body.Close() }
	if _, err := io.ReadAll(resp.Body); err == nil {
		t.Error("the read ended with no error")
	}
	s.wantRequests(t, 1)
}

func TestAFileIsSentAgainFromWhereItBegan(t *testing.T) {
	name := filepath.Join(t.TempDir(), "upload")
	if err := os.WriteFile(name, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	for _, p := range protocols {
		for _, length := range []int64{0, int64(len(content)) - 7} {
			s := p.serve(t, quick, func(n int, w http.ResponseWriter, r *http.Request) {
				if body, _ := io.ReadAll(r.Body); string(body) != content[7:] {
					t.Errorf("request %d had %d bytes", n, len(body))
				}
				statuses(http.StatusServiceUnavailable, http.StatusServiceUnavailable, http.StatusOK)(n, w, r)
			})
			file, err := os.Open(name)
			if err != nil {
				t.Fatal(err)
			}
			_, _ = file.Seek(7, io.SeekStart)
			req := newRequest(t, http.MethodPut, s.URL, file)
			req.ContentLength = length
			fetch(s.transport, req).want(t, http.StatusOK, "answer 3")
			for began := time.Now(); ; time.Sleep(time.Millisecond) { // net/http closes a body in its own time
				if _, err := file.Stat(); errors.Is(err, os.ErrClosed) {
					break
				} else if time.Since(began) > time.Minute {
					t.Fatal("the file was left open")
				}
			}
		}
	}
}
