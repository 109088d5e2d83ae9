//go:build unix

package sql_test

import (
	"bytes"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/ebbretry/ebb/dev/internal/rig"
)

// A proxy stands on loopback before a server, and loses the reply to the first request that holds a word.
type proxy struct {
	address string
	lost    chan struct{} // closed once the server has replied, and so has done the work
}

// loseReply closes the client's connection in place of that reply or, if silent, leaves it waiting.
func loseReply(t *testing.T, server, word string, silent bool) *proxy {
	p := &proxy{lost: make(chan struct{})}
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
	p.address = listen(t, relay)
	return p
}

// movingName stands for a DNS name or a virtual address. Once it is moved, new connections go to the new server,
// and those that are open stay where they are.
func movingName(t *testing.T, server string) (address string, move func(to string)) {
	var target atomic.Value
	target.Store(server)
	address = listen(t, func(client net.Conn) { join(client, target.Load().(string)) })
	return address, func(to string) { target.Store(to) }
}

// onlyOnce stands before a server, takes one connection, and refuses any more.
func onlyOnce(t *testing.T, server string) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		client, err := listener.Accept()
		listener.Close()
		if err == nil {
			join(client, server)
		}
	}()
	return listener.Addr().String()
}

// join carries a client's connection to a server and back, until either ends it.
func join(client net.Conn, server string) {
	defer client.Close()
	upstream, err := net.Dial("tcp", server)
	if err != nil {
		return
	}
	go func() {
		defer upstream.Close()
		_, _ = io.Copy(upstream, client)
	}()
	_, _ = io.Copy(client, upstream)
}

// listen gives each connection to relay, until the test ends.
func listen(t *testing.T, relay func(net.Conn)) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	t.Cleanup(func() { listener.Close() })
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go relay(client)
		}
	}()
	return listener.Addr().String()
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
