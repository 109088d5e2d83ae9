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
	// pingInterval is how long a subscription may be quiet before it is pinged.
	pingInterval = 5 * time.Second
	// A subscription that has failed is tried again after resubscribeWait, or up to half as long again.
	resubscribeWait = 300 * time.Millisecond
)

// subscription is how a process hears of a hold with no round trip of its own. One goroutine keeps it up, and
// tells the members whenever it goes down or comes back, since they may have missed a hold in between.
type subscription struct {
	store *Store
	ctx   context.Context // It ends when the subscription is stopped for good.
	stop  context.CancelCauseFunc

	startCensus sync.Once

	firstTryDone chan struct{} // It is closed when the first try to subscribe has succeeded or failed.
	mu           sync.Mutex
	tried        bool
	downErr      error // It is why the subscription is down, and nil while it is up.
}

// subscribe starts a subscription, and does not wait for it to be up.
func (s *Store) subscribe() *subscription {
	sub := &subscription{store: s, firstTryDone: make(chan struct{})}
	sub.ctx, sub.stop = context.WithCancelCause(context.Background())
	go sub.run()
	return sub
}

// waitUntilUp returns nil if the subscription is up. It waits only for the first try, so that no call waits for a
// store that is known to be down.
func (sub *subscription) waitUntilUp(ctx context.Context) error {
	select {
	case <-sub.firstTryDone:
	case <-ctx.Done():
		return context.Cause(ctx)
	}
	if err := context.Cause(sub.ctx); err != nil {
		return err
	}
	sub.mu.Lock()
	defer sub.mu.Unlock()
	return sub.downErr
}

// setState records that the subscription is up, if downErr is nil, or down. It tells the members of a change.
// They learn how the first try went from their own first exchange.
func (sub *subscription) setState(downErr error) {
	sub.mu.Lock()
	first := !sub.tried
	wasUp := sub.downErr == nil
	sub.tried = true
	sub.downErr = downErr
	sub.mu.Unlock()
	if first {
		close(sub.firstTryDone)
		return
	}
	isUp := downErr == nil
	if isUp == wasUp || sub.ctx.Err() != nil {
		return
	}
	for _, member := range sub.store.allMembers() {
		if isUp {
			member.Reconnect()
		} else {
			member.Disconnect(withPackageName(downErr))
		}
	}
}

// run subscribes again after each failure, until the subscription is stopped or the client is closed.
func (sub *subscription) run() {
	for {
		err := sub.listen()
		sub.setState(err)
		if errors.Is(err, redis.ErrClosed) || !sub.sleep(resubscribeWait+rand.N(resubscribeWait/2)) {
			return
		}
	}
}

// sleep returns true after d, or false as soon as the subscription is stopped.
func (sub *subscription) sleep(d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-sub.ctx.Done():
		return false
	}
}

// listen subscribes, delivers messages, and returns why that has ended. go-redis could renew the subscription
// by itself, but it would not say that it had, and the members must know of the gap.
func (sub *subscription) listen() error {
	pubsub, err := sub.open()
	if err != nil {
		return err
	}
	defer pubsub.Close()
	stopWatching := context.AfterFunc(sub.ctx, func() { pubsub.Close() }) // Only this ends a read that is waiting.
	defer stopWatching()

	// Silence is a failure only while a reply is due: first to SUBSCRIBE, and later to a ping.
	replyDue := true
	for {
		timeout := pingInterval
		if replyDue {
			timeout = sub.store.backgroundTimeout()
		}
		received, err := pubsub.ReceiveTimeout(sub.ctx, timeout)
		if errors.Is(err, os.ErrDeadlineExceeded) && !replyDue {
			err = pubsub.Ping(sub.ctx)
		}
		if err != nil {
			return err
		}
		replyDue = received == nil // Nothing came, so a ping has just been sent.
		switch message := received.(type) {
		case *redis.Subscription:
			sub.setState(nil)
		case *redis.Message:
			sub.deliver(message.Payload)
		}
	}
}

// open subscribes to the channel of holds. A Ring panics if it has no shard that is up, and open returns that error.
func (sub *subscription) open() (pubsub *redis.PubSub, err error) {
	defer func() {
		switch panicked := recover().(type) {
		case nil:
		case error:
			err = panicked
		default:
			panic(panicked)
		}
	}()
	return sub.store.Client.Subscribe(sub.ctx, sub.store.holdsChannel()), nil
}

// deliver gives a hold to the members that it concerns. The message is its length in nanoseconds, a space, and the
// set of guards. Anything else is ignored.
func (sub *subscription) deliver(message string) {
	length, set, _ := strings.Cut(message, " ")
	nanoseconds, err := strconv.ParseInt(length, 10, 64)
	if err != nil {
		return
	}
	for _, member := range sub.store.membersOf(set) {
		member.Hear(core.Notice{Hold: time.Duration(nanoseconds)})
	}
}
