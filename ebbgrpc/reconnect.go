package ebbgrpc

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

// restartTime covers grpc-go's first two tries to reconnect: after 1 s, and 1.6 s ± 20% later.
const restartTime = 3 * time.Second

// outage is a run of attempts that found no connection. Early in one, the server
// may be back already, and a retry would fail only because grpc-go has yet to look.
type outage struct {
	mu            sync.Mutex
	began, latest time.Time
}

// await returns when there is a connection, or the outage is too old to be a restart, or at limit.
func (o *outage) await(ctx context.Context, conn *grpc.ClientConn, limit time.Duration) {
	ctx, cancel := context.WithTimeout(ctx, min(limit, restartTime-o.age()))
	defer cancel()
	state := waitOut(ctx, conn, connectivity.TransientFailure, connectivity.Connecting)

	o.mu.Lock()
	defer o.mu.Unlock()
	if o.latest = time.Now(); state == connectivity.Ready {
		o.latest = time.Time{}
	}
}

// age starts a new outage if the last is over, or has not been seen for so long that it may be.
func (o *outage) age() time.Duration {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	if now.Sub(o.latest) > restartTime {
		o.began = now
	}
	o.latest = now
	return now.Sub(o.began)
}
