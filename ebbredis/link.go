package ebbredis

import (
	_ "embed"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/ebbretry/ebb/internal/core"
)

// ledgerLifetime is how long a ledger outlives its last use, and any hold or turn in it.
const ledgerLifetime = 10 * time.Minute

//go:embed ledger.lua
var ledgerSource string

var ledgerScript = redis.NewScript(ledgerSource)

// link is one member's way to the ledger of its set of guards.
type link struct {
	store        *Store
	subscription *subscription
	set          string
}

// Exchange makes an entry in the ledger, and returns within the Store's Timeout.
func (l *link) Exchange(e core.Entry) (core.Balance, error) {
	s, sub := l.store, l.subscription
	ctx, cancel := s.timeoutContext()
	defer cancel()
	// The ledger is read only once the subscription is up, so that no hold falls between the two.
	if err := sub.waitUntilUp(ctx); err != nil {
		return core.Balance{}, withPackageName(err)
	}
	if e.Book > 0 { // Only a process with a rate books turns, and only such processes share the rate.
		sub.startCensus.Do(func() { go sub.runCensus() })
	}
	keys := []string{s.ledgerKey(l.set), s.censusKey(), s.accountKey(l.set, e.Account)}
	reply := s.runScript(ctx, ledgerScript, keys,
		// These are in the order in which ledger.lua reads them.
		s.holdsChannel(), l.set,
		int64(e.Hold), int64(e.Book), int64(e.Gap), int64(e.Patience),
		e.Retries, max(1, e.Reserve), e.Earned, e.Failed,
		int64(core.HoldTolerance), int64(core.LongBacklog), int64(core.ProbeGap), core.MostProbeGaps,
		int64(ledgerLifetime),
	)
	balance, err := readBalance(reply)
	return balance, withPackageName(err)
}

// Leave takes the member out of the Store. The last to leave stops the subscription.
func (l *link) Leave() {
	s := l.store
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.members[l.set], l)
	if len(s.members[l.set]) == 0 {
		delete(s.members, l.set)
	}
	if len(s.members) == 0 {
		l.subscription.stop(errClosed)
		s.subscription = nil
	}
}

// readBalance reads the list of numbers that ledger.lua returns.
func readBalance(reply *redis.Cmd) (core.Balance, error) {
	values, err := reply.Int64Slice()
	if err != nil {
		return core.Balance{}, err
	}
	if len(values) != 7 {
		return core.Balance{}, fmt.Errorf("the script gave %d values", len(values))
	}
	return core.Balance{
		Notice:  core.Notice{Hold: time.Duration(values[0]), Members: int(values[1])},
		Busy:    time.Duration(values[2]),
		Booked:  time.Duration(values[3]),
		Retries: int(values[4]),
		Failed:  int(values[5]),
		Spent:   values[6] == 1,
	}, nil
}

// withPackageName says where an error comes from, for the Observer's log. It returns nil for nil.
func withPackageName(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ebbredis: %w", err)
}

// deadLink is the link of a Store that can never be reached, since it is closed or has no Client.
type deadLink struct{ why error }

func (l deadLink) Exchange(core.Entry) (core.Balance, error) {
	return core.Balance{}, withPackageName(l.why)
}

func (deadLink) Leave() {}
