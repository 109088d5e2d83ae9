package probe

import (
	"cmp"
	"hash/fnv"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"time"
)

// grpcCodes are the gRPC faults, with their numbers.
var grpcCodes = []struct {
	fault  Fault
	number string
}{
	{"unavailable", "14"},
	{"resource_exhausted", "8"},
	{"aborted", "10"},
	{"internal", "13"},
	{"unknown", "2"},
	{"deadline_exceeded", "4"},
}

func hash(text string) uint64 {
	h := fnv.New64a()
	h.Write([]byte(text))
	return h.Sum64()
}

// summarize reduces a request to what is kept of it. It reads the body to its end, after which net/http notices a
// client that hangs up.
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

// ServeHTTP gives a request the answer that the run's script has for it. It ignores failed writes, which mean that the
// client has gone, as the transcript shows.
func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	arrived := time.Now()
	summary := summarize(r)
	fault, number := s.run.answer(summary, arrived, r.Context().Done())
	if number == 1 && fault != noFault && s.run.closedFor > 0 {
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
	writeAnswer(w, fault, summary.grpc, s.run.retryAfter)
}

// writeCut starts an answer that promises more bytes than it has.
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

// writeAnswer writes a success, or the status that a fault stands for, over HTTP or gRPC.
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
	if grpc && fault == noFault {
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
