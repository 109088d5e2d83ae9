// Package lab serves the browser lab: a page, and the studies that it draws.
package lab

import (
	"context"
	"embed"
	"encoding/json"
	"errors"
	"fmt"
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

	// Every call is a POST, which is what the check for other origins covers.
	simulations, queries := newGate(b), newGate(b)
	mux.Handle("POST /api/run", call(simulations, b.run))
	mux.Handle("POST /api/replay", call(simulations, b.replay))
	mux.Handle("POST /api/explain", call(queries, explainPolicy))
	mux.Handle("POST /api/graph", call(queries, callGraph))
	mux.Handle("POST /api/catalog", call(queries, listCatalog))
	return guard(host, mux)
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

// contentTypes does not ask the system, which on Windows may call a module plain text.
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

// A message is one line of an answer. The last has a value or a fault.
type message struct {
	Progress []int  `json:"progress,omitempty"` // runs done, and runs in all
	Value    any    `json:"value,omitempty"`
	Fault    *fault `json:"fault,omitempty"`
}

// fault is a mistake in what the user asked for. It is an ordinary answer: most of what one types is wrong halfway through.
type fault struct {
	Message string `json:"message"`
	Setting string `json:"setting,omitempty"`
	Line    int    `json:"line,omitempty"` // of the scenario
}

func (f *fault) Error() string { return f.Message }

// call serves a function of JSON, as lines of JSON.
func call[Request any](g *gate, answer func(ctx context.Context, request Request, progress func(done, total int)) (any, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var request Request
		if status, err := decode(w, r, &request); err != nil {
			http.Error(w, err.Error(), status)
			return
		}
		if err := g.enter(r.Context()); err != nil {
			w.Header().Set("Retry-After", "1")
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		defer g.leave()

		w.Header().Set("Content-Type", "application/x-ndjson")
		send := func(m message) {
			// A failed write means that the client has gone, which also ends the context.
			if json.NewEncoder(w).Encode(m) == nil {
				_ = http.NewResponseController(w).Flush()
			}
		}
		value, err := answer(r.Context(), request, func(done, total int) { send(message{Progress: []int{done, total}}) })
		if err != nil {
			f := &fault{Message: err.Error()}
			errors.As(err, &f)
			send(message{Fault: f})
			return
		}
		send(message{Value: value})
	}
}

func decode(w http.ResponseWriter, r *http.Request, request any) (status int, err error) {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return http.StatusUnsupportedMediaType, errors.New("the request must be application/json")
	}
	// Only once the body is read to its end does the server notice a client that leaves.
	body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxRequestBytes))
	if tooLarge := new(http.MaxBytesError); errors.As(err, &tooLarge) {
		return http.StatusRequestEntityTooLarge, fmt.Errorf("the lab takes requests of up to %d KiB; use the command for more", maxRequestBytes>>10)
	}
	if err == nil {
		err = json.Unmarshal(body, request)
	}
	return http.StatusBadRequest, err
}
