package ebbhttp

import (
	"net"
	"net/http"
	"sync"
	"sync/atomic"
)

// connections is what attempts have shown of the connections to one host.
type connections struct {
	lastProtocol atomic.Int32
	// epoch moves on with each HTTP/2 response, and each suspicion. If it has not moved while an attempt was in
	// flight, the host has answered nothing in that time.
	epoch     atomic.Uint64
	suspected atomic.Bool  // whether the HTTP/2 connection seems to have gone silent
	resets    atomic.Int32 // signs of a reset stream since the last response; see maxResets

	mu          sync.Mutex
	newest      connID // the connection that was opened last
	lastWritten connID // the connection that a request went out on last
	newestIdle  bool   // whether no request has gone out on newest
}

// A protocol is what a host last spoke. A Base that speaks neither passes for HTTP/1, which needs no tracing.
type protocol int32

const (
	unknownProtocol protocol = iota
	http1
	wasHTTP1 // and then an attempt failed, perhaps because the host has changed
	http2
)

func (c *connections) protocol() protocol { return protocol(c.lastProtocol.Load()) }

func (c *connections) spokeHTTP1() bool {
	p := c.protocol()
	return p == http1 || p == wasHTTP1
}

// noteResponse takes an attempt's response, or nil if it had none.
func (c *connections) noteResponse(resp *http.Response) {
	if resp == nil {
		c.lastProtocol.CompareAndSwap(int32(http1), int32(wasHTTP1))
		return
	}
	c.resets.Store(0)
	c.suspected.Store(false)
	if resp.ProtoMajor == 2 {
		c.lastProtocol.Store(int32(http2))
		c.epoch.Add(1)
	} else {
		c.lastProtocol.Store(int32(http1))
	}
}

// suspect is for an HTTP/2 attempt that began in the given epoch, and has timed out. All requests to a host share one
// such connection, so if it has gone silent, retries alone would never get past it.
//
// If the host has answered nothing since, the next request is sent with Close set. net/http then starts no more
// streams on that connection, and lets those that it has finish. Of attempts that overlap, only one has this effect.
func (c *connections) suspect(epoch uint64) {
	if c.epoch.CompareAndSwap(epoch, epoch+1) {
		c.suspected.Store(true)
	}
}

// takeSuspicion reports whether the request that is about to be sent is to be its connection's last.
func (c *connections) takeSuspicion() bool { return c.suspected.Load() && c.suspected.Swap(false) }

// A connID tells connections apart without keeping them, and their buffers, in memory. It is the connection's local
// address, which a TCP connection gives as the same pointer each time. It is nil for any other kind.
type connID *net.TCPAddr

func idOf(conn net.Conn) connID {
	if conn == nil {
		return nil
	}
	addr, _ := conn.LocalAddr().(*net.TCPAddr)
	return addr
}

// noteOpened is told of each new connection.
func (c *connections) noteOpened(conn connID) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.newest = conn
	// Another request may have been given the connection, and have written to it, before this news came.
	c.newestIdle = conn != c.lastWritten || conn == nil
}

// noteWritten is told of each request that goes out, and reports whether it was the first on its connection.
// In a crowd, that need not be the first that was given the connection.
func (c *connections) noteWritten(conn connID) (wasFirst bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.lastWritten = conn
	wasFirst = c.newestIdle && conn == c.newest
	if wasFirst {
		c.newestIdle = false
	}
	return wasFirst
}
