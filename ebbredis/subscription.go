package ebbredis

import (
	"context"
	"errors"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb/internal/core"
)

const (
	// slowestBeat is how often a quiet subscription is pinged.
	slowestBeat = 5 * time.Second
	// leastPatience is how long the server has to take a connection, confirm a subscription, or answer a ping.
	leastPatience = 2 * time.Second
	// A subscription that has failed is tried again after resubscribeGap, or up to half as long again.
	resubscribeGap = 300 * time.Millisecond
)

// subscription is how a process hears of a hold with no round trip of its own.
type subscription struct {
	store *Store
	ctx   context.Context
	stop  context.CancelCauseFunc

	census sync.Once

	settled chan struct{} // closed when the first try has succeeded or failed
	mu      sync.Mutex
	known   bool
	failure error
}

func (s *Store) subscribe() *subscription {
	sub := &subscription{store: s, settled: make(chan struct{})}
	sub.ctx, sub.stop = context.WithCancelCause(context.Background())
	go sub.run()
	return sub
}

// ready returns nil if the subscription stands.
func (sub *subscription) ready(ctx context.Context) error {
	select {
	case <-sub.settled:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := context.Cause(sub.ctx); err != nil {
		return err
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.failure
}

// settle tells the members when the subscription has come to stand, or ceased to.
func (sub *subscription) settle(failure error) {
	sub.mu.Lock()
	first, stood := !sub.known, sub.known && sub.failure == nil
	sub.known, sub.failure = true, failure
	sub.mu.Unlock()
	if first {
		close(sub.settled)
	}
	if sub.ctx.Err() != nil || first || stood == (failure == nil) {
		return
	}
	for _, member := range sub.store.members(nil) {
		if failure == nil {
			member.Reconnect()
		} else {
			member.Disconnect(wrap(failure))
		}
	}
}

func (sub *subscription) run() {
	for {
		err := sub.listen()
		if sub.settle(err); errors.Is(err, redis.ErrClosed) {
			return
		}
		select {
		case <-time.After(resubscribeGap + rand.N(resubscribeGap/2)):
		case <-sub.ctx.Done():
			return
		}
	}
}

// listen returns why the subscription has ended. go-redis could renew it unseen, but the members must know of the gap.
func (sub *subscription) listen() error {
	pubsub, err := sub.open()
	if err != nil {
		return err
	}
	defer pubsub.Close()
	defer context.AfterFunc(sub.ctx, func() { pubsub.Close() })()

	patience, expecting := sub.store.patience(), true
	for {
		limit := slowestBeat
		if expecting {
			limit = patience
		}
		received, err := pubsub.ReceiveTimeout(sub.ctx, limit)
		if errors.Is(err, os.ErrDeadlineExceeded) && !expecting {
			err = pubsub.Ping(sub.ctx)
		}
		if err != nil {
			return err
		}
		switch expecting = received == nil; message := received.(type) {
		case *redis.Subscription:
			sub.settle(nil)
		case *redis.Message:
			sub.pass(message.Payload)
		}
	}
}

// open survives a Ring, which panics if it has no shard that is up.
func (sub *subscription) open() (pubsub *redis.PubSub, err error) {
	defer func() {
		switch failure := recover().(type) {
		case nil:
		case error:
			err = failure
		default:
			panic(failure)
		}
	}()
	return sub.store.Client.Subscribe(sub.ctx, sub.store.channel()), nil
}

func (sub *subscription) pass(message string) {
	length, set, _ := strings.Cut(message, " ")
	if hold, err := strconv.ParseInt(length, 10, 64); err == nil {
		for _, member := range sub.store.members(&set) {
			member.Hear(core.Notice{Hold: time.Duration(hold)})
		}
	}
}
