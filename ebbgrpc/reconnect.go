package ebbgrpc

import (
	"context"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/connectivity"
)

// restartTime is how long an outage is taken for a server's restart. It covers grpc-go's first two tries to
// reconnect, which come after 1 s, and 1.6 s ± 20% later.
const restartTime = 3 * time.Second

// outage is a run of attempts that found no connection. Early in one, the server may be back already, and a retry
// would fail only because grpc-go has yet to reconnect. So retries wait for the connection then, and later on they
// do not, so that calls to a server that is really down fail quickly.
type outage struct {
	mu       sync.Mutex
	began    time.Time
	lastSeen time.Time // It is zero once the connection is back.
}

// awaitConnection returns when there is a connection, when the outage is too old to be a restart, or after limit.
func (o *outage) awaitConnection(ctx context.Context, conn *grpc.ClientConn, limit time.Duration) {
	age := o.noteFailure()
	ctx, cancel := context.WithTimeout(ctx, min(limit, restartTime-age))
	defer cancel()
	state := waitWhile(ctx, conn, connectivity.TransientFailure, connectivity.Connecting)

	o.mu.Lock()
	defer o.mu.Unlock()
	if state == connectivity.Ready {
		o.lastSeen = time.Time{}
	} else {
		o.lastSeen = time.Now()
	}
}

// noteFailure records an attempt that found no connection, and returns the age of the outage. It starts a new
// outage if the last one is over, or has not been seen for so long that it may be.
func (o *outage) noteFailure() (age time.Duration) {
	o.mu.Lock()
	defer o.mu.Unlock()
	now := time.Now()
	if now.Sub(o.lastSeen) > restartTime {
		o.began = now
	}
	o.lastSeen = now
	return now.Sub(o.began)
}
