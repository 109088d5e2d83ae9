//go:build !js

package lab

import (
	"context"
	"embed"
	"errors"
	"io"
	"io/fs"
	"mime"
	"net"
	"net/http"
	"path"
	"time"

	"github.com/ebbretry/ebb/cmd/ebb/internal/page"
)

//go:embed web
var files embed.FS

// Serve answers on the listener until ctx ends. Beside loopback and the machine's
// own addresses, it answers only to the name host, which may be empty.
func Serve(ctx context.Context, listener net.Listener, host string) error {
	server := &http.Server{
		Handler:        newHandler(host, usualBounds),
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   usualBounds.patience + usualBounds.time + 10*time.Second,
		IdleTimeout:    time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func newHandler(host string, b bounds) http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /{$}", asset(files, "web/index.html"))
	// Addresses follow the source tree, so that imports mean the same to the type checker.
	addAssets(mux, "/lab/", files)
	addAssets(mux, "/page/", page.Files)

	// Every endpoint takes a POST, which is what the check for other origins covers.
	simulations, queries := newLimiter(b), newLimiter(b)
	for name, e := range b.endpoints() {
		limit := queries
		if e.heavy {
			limit = simulations
		}
		mux.Handle("POST /api/"+name, serveEndpoint(limit, e))
	}
	return refuseOtherSites(host, mux)
}

func addAssets(mux *http.ServeMux, prefix string, from embed.FS) {
	err := fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() {
			mux.Handle("GET "+prefix+name, asset(from, name))
		}
		return err
	})
	if err != nil {
		panic(err) // embedded files are always there
	}
}

// contentTypes is used in place of package mime, which on Windows may call a module plain text.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".svg":  "image/svg+xml",
}

func asset(from embed.FS, name string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if kind, ok := contentTypes[path.Ext(name)]; ok {
			w.Header().Set("Content-Type", kind)
		}
		data, _ := from.ReadFile(name) // the name came from the same files
		_, _ = w.Write(data)           // a client that has gone needs nothing
	}
}

// serveEndpoint answers requests with lines of JSON, and sends each line at once.
func serveEndpoint(limit *limiter, e endpoint) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		// The limiter comes first, so that it also bounds the bodies in memory.
		if err := limit.enter(r.Context()); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer limit.leave()
		job, status, err := decode(w, r, e)
		if err != nil {
			http.Error(w, err.Error(), status)
			return
		}
		w.Header().Set("Content-Type", "application/x-ndjson")
		job.answer(r.Context(), func(line []byte) {
			// A failed write means that the client has gone, which also ends the context.
			if _, err := w.Write(line); err == nil {
				_ = http.NewResponseController(w).Flush()
			}
		})
	}
}

// decode reads a request's body. The status goes with an error.
func decode(w http.ResponseWriter, r *http.Request, e endpoint) (job work, status int, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return nil, http.StatusUnsupportedMediaType, errors.New("the request must be application/json")
	}
	// Only once the body is read to its end does the server notice a client that leaves.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, int64(e.mostBytes)))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		return nil, http.StatusRequestEntityTooLarge, errTooLarge
	}
	if err == nil {
		job, err = e.read(body)
	}
	return job, http.StatusBadRequest, err
}
