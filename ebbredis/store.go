package ebbredis

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/internal/fleet"
)

const (
	defaultTimeout = 100 * time.Millisecond
	// format changes whenever the meaning of a key or a message does.
	format = "v1"
	// keyLifetime is how long a key outlives its last use, and any hold or turn in it.
	keyLifetime = 10 * time.Minute
	// mostOverdue is how many of the client's connections a silent server may keep.
	mostOverdue = 3
)

//go:embed ledger.lua
var ledgerSource string

var ledgerScript = redis.NewScript(ledgerSource)

var (
	errNoClient = errors.New("the Store has no Client")
	errClosed   = errors.New("the Store is closed")
	errOverdue  = errors.New("earlier commands are still unanswered")
)

// Store is an [ebb.Store] on Redis or Valkey. Make one for each name in a process.
//
// It connects at its first use. From then it holds one subscription, and a goroutine or two,
// until it or its Client is closed, or the last Retrier that used it has been collected.
//
// A Store is safe for concurrent use. Do not copy it or change its fields after first use.
type Store struct {
	// Client is the caller's own, and may be of a single server, a cluster, a ring or a failover group.
	Client redis.UniversalClient
	// Name is that of the fleet. All who use it should have the same rate. The default is "default".
	Name string
	// Timeout is how long the store has to answer, whatever the Client's own limits are. The default is 100ms.
	Timeout time.Duration
	// Processes is about how many use the name. It matters only to one that starts while the store
	// is down, and so cannot count them: that takes this share of the rate. The default is 1.
	Processes int

	overdue atomic.Int32
	counted atomic.Int64 // processes, by the last census

	mu           sync.Mutex
	links        map[string]map[*link]fleet.Member // by set
	subscription *subscription
	closed       bool
}

var _ ebb.Store = (*Store)(nil)

func (s *Store) timeout() time.Duration { return cmp.Or(max(0, s.Timeout), defaultTimeout) }

func (s *Store) patience() time.Duration { return max(leastPatience, s.timeout()) }

// prefix has the name as a hash tag, so that a cluster keeps a fleet's keys and subscriptions on one node.
func (s *Store) prefix() string {
	return "ebb:" + format + ":{" + url.PathEscape(cmp.Or(s.Name, "default")) + "}:"
}

// channel names the database, since a server's channels are common to all of them.
func (s *Store) channel() string {
	var database int
	if client, ok := s.Client.(interface{ Options() *redis.Options }); ok {
		database = client.Options().DB
	}
	return fmt.Sprintf("%sholds:%d", s.prefix(), database)
}

// Join is for package ebb, which calls it for each set of guards.
func (s *Store) Join(set string, member fleet.Member) fleet.Link {
	if s == nil || s.Client == nil {
		return deadLink{errNoClient}
	}
	member.Hear(core.Notice{Members: cmp.Or(int(s.counted.Load()), s.Processes)})
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		return deadLink{errClosed}
	}
	if s.subscription == nil {
		s.links, s.subscription = map[string]map[*link]fleet.Member{}, s.subscribe()
	}
	l := &link{s, s.subscription, set}
	if s.links[set] == nil {
		s.links[set] = map[*link]fleet.Member{}
	}
	s.links[set][l] = member
	return l
}

// Close sends what the fleet has yet to hear, and ends the subscription. A program that is about to exit
// should call it, or its last retry may go unreported. It takes at most twice the Timeout, leaves the Client
// open, and always returns nil. Calls that are made afterwards have their own guards.
func (s *Store) Close() error {
	var flushing sync.WaitGroup
	for _, member := range s.members(nil) {
		flushing.Go(member.Flush)
	}
	flushing.Wait()
	s.mu.Lock()
	sub := s.subscription
	s.closed = true
	s.mu.Unlock()
	if sub != nil {
		sub.stop(errClosed)
	}
	return nil
}

// members lists those of one set, or with nil of all.
func (s *Store) members(set *string) (members []fleet.Member) {
	s.mu.Lock()
	defer s.mu.Unlock()
	sets := s.links
	if set != nil {
		sets = map[string]map[*link]fleet.Member{*set: s.links[*set]}
	}
	for _, links := range sets {
		for _, member := range links {
			members = append(members, member)
		}
	}
	return members
}

type link struct {
	store        *Store
	subscription *subscription
	set          string
}

func (l *link) Leave() {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if delete(s.links[l.set], l); len(s.links[l.set]) == 0 {
		delete(s.links, l.set)
	}
	if len(s.links) == 0 {
		l.subscription.stop(errClosed)
		s.subscription = nil
	}
}

func (l *link) Exchange(e core.Entry) (core.Balance, error) {
	s := l.store
	ctx, cancel := s.limit()
	defer cancel()
	// The ledger is read only once the subscription stands, so that no hold falls between the two.
	err := l.subscription.ready(ctx)
	if err != nil {
		return core.Balance{}, wrap(err)
	}
	if e.Book > 0 {
		l.subscription.census.Do(func() { go l.subscription.takeCensus() })
	}
	balance, err := readBalance(s.run(ctx, ledgerScript, []string{s.prefix() + "ledger:" + l.set, s.censusKey()}, s.channel(), l.set,
		int64(e.Hold), int64(e.Book), int64(e.Gap), int64(e.Patience), e.Retries, max(1, e.Reserve), e.Earned, e.Failed,
		int64(core.HoldTolerance), int64(core.LongBacklog), int64(core.ProbeGap), core.MostProbeGaps, int64(keyLifetime)))
	return balance, wrap(err)
}

type tooSlow time.Duration

func (t tooSlow) Error() string { return fmt.Sprintf("no answer in %v", time.Duration(t)) }

func (s *Store) limit() (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(context.Background(), s.timeout(), tooSlow(s.timeout()))
}

func wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ebbredis: %w", err)
}

// run has a goroutine of its own for the script, since by default go-redis heeds no deadline while it reads.
func (s *Store) run(ctx context.Context, script *redis.Script, keys []string, args ...any) *redis.Cmd {
	failed := func(err error) *redis.Cmd { return redis.NewCmdResult(nil, err) }
	if s.overdue.Load() >= mostOverdue {
		return failed(errOverdue)
	}
	replies := make(chan *redis.Cmd)
	go func() {
		// A connection that takes longer than the Timeout to make must still be made, for the next entry.
		patient, cancel := context.WithTimeout(context.Background(), s.patience())
		defer cancel()
		select {
		case replies <- script.Run(patient, s.Client, keys, args...):
		case <-ctx.Done():
			s.overdue.Add(-1)
		}
	}()
	select {
	case reply := <-replies:
		return reply
	case <-ctx.Done():
		s.overdue.Add(1)
		return failed(context.Cause(ctx))
	}
}

func readBalance(reply *redis.Cmd) (core.Balance, error) {
	n, err := reply.Int64Slice()
	if err != nil {
		return core.Balance{}, err
	}
	if len(n) != 7 {
		return core.Balance{}, fmt.Errorf("the script gave %d values", len(n))
	}
	return core.Balance{
		Notice: core.Notice{Hold: time.Duration(n[0]), Members: int(n[1])},
		Busy:   time.Duration(n[2]), Booked: time.Duration(n[3]), Retries: int(n[4]), Failed: int(n[5]), Spent: n[6] == 1,
	}, nil
}

// deadLink is that of a Store which can never be reached.
type deadLink struct{ why error }

func (l deadLink) Exchange(core.Entry) (core.Balance, error) { return core.Balance{}, wrap(l.why) }

func (deadLink) Leave() {}
