package live

import (
	"context"
	"net"
	"sync"

	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/service"
)

// RunOverPipes is Run with no socket, which would keep testing/synctest's clock from moving.
func RunOverPipes(ctx context.Context, s *service.Scenario, seed sim.Seed) (Result, error) {
	l, listeners := newLoopback(), map[string]*pipeListener{}
	l.listen = func() (net.Listener, error) {
		p := &pipeListener{port: len(listeners) + 1, accepted: make(chan net.Conn), closed: make(chan struct{})}
		listeners[p.Addr().String()] = p
		return p, nil
	}
	l.sockets.DialContext = func(_ context.Context, _, address string) (net.Conn, error) {
		near, far := net.Pipe()
		select {
		case listeners[address].accepted <- far:
			return near, nil
		case <-listeners[address].closed:
			return nil, net.ErrClosed
		}
	}
	return l.play(ctx, s, seed)
}

type pipeListener struct {
	port     int
	accepted chan net.Conn
	closed   chan struct{}
	closing  sync.Once
}

func (p *pipeListener) Addr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: p.port} }

func (p *pipeListener) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.closed:
		return nil, net.ErrClosed
	}
}

func (p *pipeListener) Close() error {
	p.closing.Do(func() { close(p.closed) })
	return nil
}
