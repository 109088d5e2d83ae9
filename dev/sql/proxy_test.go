//go:build unix

package sql_test

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// A proxy stands on loopback before a server, and loses the reply to the first request that holds a word.
type proxy struct {
	address string
	lost    chan struct{} // closed once the server has replied, and so has done the work
}

// loseReply closes the client's connection in place of that reply or, if silent, leaves it waiting.
func loseReply(t *testing.T, server, word string, silent bool) *proxy {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { listener.Close() })
	p := &proxy{address: listener.Addr().String(), lost: make(chan struct{})}
	var first sync.Once
	relay := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", server)
		if err != nil {
			return
		}
		defer upstream.Close()
		var doomed atomic.Bool
		go func() {
			defer upstream.Close()
			forward(upstream, client, func(request []byte) bool {
				if bytes.Contains(bytes.ToUpper(request), []byte(word)) {
					first.Do(func() { doomed.Store(true) })
				}
				return true
			})
		}()
		forward(client, upstream, func([]byte) bool { return !doomed.Load() })
		if doomed.Load() {
			close(p.lost)
			if silent {
				<-t.Context().Done()
			}
		}
	}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return p
}

func forward(to, from net.Conn, passes func([]byte) bool) {
	buffer := make([]byte, 1<<16)
	for {
		n, err := from.Read(buffer)
		if err != nil || !passes(buffer[:n]) {
			return
		}
		if _, err := to.Write(buffer[:n]); err != nil {
			return
		}
	}
}
