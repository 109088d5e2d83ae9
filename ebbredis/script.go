package ebbredis

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	defaultTimeout = 100 * time.Millisecond
	// minBackgroundTimeout is the least time that the server has for work that no call waits for: to take a
	// connection, confirm a subscription, or answer a ping.
	minBackgroundTimeout = 2 * time.Second
	// maxOverdue is how many scripts may be unanswered past the Timeout before no more are sent. Each keeps one of
	// the connections of the user's client.
	maxOverdue = 3
)

var errOverdue = errors.New("earlier commands are still unanswered")

// timeoutError says that the server did not answer within so long.
type timeoutError time.Duration

func (e timeoutError) Error() string { return fmt.Sprintf("no answer in %v", time.Duration(e)) }

func (s *Store) timeout() time.Duration {
	if s.Timeout <= 0 {
		return defaultTimeout
	}
	return s.Timeout
}

func (s *Store) backgroundTimeout() time.Duration { return max(minBackgroundTimeout, s.timeout()) }

// timeoutContext returns a context that ends after the Store's Timeout, with a cause that says so.
func (s *Store) timeoutContext() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), s.timeout(), timeoutError(s.timeout()))
}

// runScript returns the script's reply, or an error as soon as ctx ends. The script has a goroutine of its own,
// since by default go-redis heeds no deadline while it reads.
func (s *Store) runScript(ctx context.Context, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	if s.overdue.Load() >= maxOverdue {
		return redis.NewCmdResult(nil, errOverdue)
	}
	replies := make(chan *redis.Cmd)
	go func() {
		// A connection that takes longer than the Timeout to make must still be made, for the next script.
		background, cancel := context.WithTimeout(context.Background(), s.backgroundTimeout())
		defer cancel()
		reply := script.Run(background, s.Client, keys, args...)
		// The channel has no buffer, so both goroutines take the same branch, and the count returns to 0.
		select {
		case replies <- reply:
		case <-ctx.Done():
			s.overdue.Add(-1)
		}
	}()
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		s.overdue.Add(1)
		return redis.NewCmdResult(nil, context.Cause(ctx))
	}
}
