package ebbhttp

import (
	"context"
	"net/http"
	"sync/atomic"
)

// startingDefault serves a Transport that is itself part of http.DefaultTransport.
var startingDefault = http.DefaultTransport

// base returns what sends each attempt. With no Base that is http.DefaultTransport, which the program may have
// replaced with this very Transport, or with something that wraps it.
func (t *Transport) base() http.RoundTripper {
	if t.Base != nil {
		return t.Base
	}
	if standard, ok := http.DefaultTransport.(*http.Transport); ok {
		return standard
	}
	if http.DefaultTransport == http.RoundTripper(t) || t.inDefault.Load() {
		return startingDefault
	}
	return replacedDefault{t}
}

// replacedDefault is an http.DefaultTransport that the program has set, which may lead back
// to the Transport. A wrapper cannot be looked into, so requests are marked to find out.
type replacedDefault struct{ from *Transport }

func (d replacedDefault) RoundTrip(req *http.Request) (*http.Response, error) {
	var mark atomic.Pointer[http.Request]
	mark.Store(req)
	defer mark.Store(nil) // the context outlives the attempt
	marked := req.WithContext(context.WithValue(req.Context(), d, &mark))
	resp, err := http.DefaultTransport.RoundTrip(marked)
	if resp != nil && resp.Request == marked {
		resp.Request = req
	}
	return resp, err
}

// CloseIdleConnections goes through http.DefaultTransport once. If that leads back here, it goes to the original.
func (d replacedDefault) CloseIdleConnections() {
	if d.from.closingDefault.Swap(true) {
		closeIdleConnections(startingDefault)
		return
	}
	defer d.from.closingDefault.Store(false)
	closeIdleConnections(http.DefaultTransport)
}

// cameBack reports whether req comes from one of t's own attempts, through http.DefaultTransport.
func (t *Transport) cameBack(req *http.Request) bool {
	mark, ok := req.Context().Value(replacedDefault{t}).(*atomic.Pointer[http.Request])
	if !ok {
		return false
	}
	sent := mark.Load()
	// Another request, as for a token, does not show that the wrapper has had its turn at t's own.
	if sent != nil && sent.URL.Host == req.URL.Host && sent.URL.Path == req.URL.Path {
		t.inDefault.Store(true)
	}
	return sent != nil
}

// CloseIdleConnections closes the idle connections of Base, if it has that method.
func (t *Transport) CloseIdleConnections() { closeIdleConnections(t.base()) }

func closeIdleConnections(base http.RoundTripper) {
	if base, ok := base.(interface{ CloseIdleConnections() }); ok {
		base.CloseIdleConnections()
	}
}
