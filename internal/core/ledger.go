package core

import (
	"math"
	"time"

	"github.com/ebbretry/ebb/internal/route"
)

// The constants of Ledger.Apply, which a store is given with each entry.
const (
	// A fleet gets one retry in each ProbeGap for nothing. The gap is longer by as
	// much again for each reserve of retries that has failed, up to MostProbeGaps.
	ProbeGap      = time.Second
	MostProbeGaps = 30
	// A hold is published only if it adds this much, so that a crowd's refusals make one notice.
	HoldTolerance = 20 * time.Millisecond
	// Turns that are booked further ahead than LongBacklog are closed up when the rate rises, or a rate that was
	// once too low would hold the fleet for hours. Nearer ones are not, since two rates may be in use for a while.
	LongBacklog = 10 * time.Second
)

// Ledger is what a store keeps for one fleet and one dependency. Its times are what is
// left of them, so that a clock which is set back holds nobody for longer.
//
// Simulations use it as it is. ebbredis has Apply as a script, and a test holds the two equal.
type Ledger struct {
	at     time.Duration // by the store's clock
	busy   time.Duration // until the first turn at the rate that nobody has
	gap    time.Duration // between the turns last asked for
	booked time.Duration // the turns ever given, as the time that they take
	hold   time.Duration

	debts map[Account]*debt
}

// An Account is where a Ledger counts the retries of a route, so that a broken route does not spend the others'.
// It is a short hash of the route: a store then learns nothing of a path, and no flood of paths can fill it.
// So one pair of routes in 255 shares one. Account 0 is for the calls that have no route.
type Account uint8

func accountOf(r route.Route) Account { return Account(1 + r.Key()%math.MaxUint8) }

// debt is what a Ledger keeps for one Account.
type debt struct {
	at      time.Duration // by the store's clock
	retries float64       // that no success has paid for
	failed  int           // those of them that are known to have failed
}

// Entry is what a member tells its fleet's ledger, and asks of it.
type Entry struct {
	// Hold is how much longer a server has asked for no requests.
	Hold time.Duration
	// Book asks for turns that take so long in all, Gap apart, if they can start within Patience.
	Book, Gap, Patience time.Duration
	// Account is the one that the rest of the entry, and of its Balance, is about.
	Account Account
	// Retries asks for that many, of which no more than Reserve may be unpaid.
	Retries, Reserve int
	// Earned is what its retries have paid back, and Failed how many did not help.
	Earned, Failed int
}

// Balance is the ledger's answer to an Entry.
type Balance struct {
	Notice
	// Busy is the time until the turns that were asked for. They are booked if it is within Patience.
	Busy time.Duration
	// Booked counts the whole fleet's turns, as the time that they take.
	Booked time.Duration
	// Retries is how many were granted, and Failed how many have failed since retries last helped.
	Retries, Failed int
	// Spent says that there is no retry left for anyone else.
	Spent bool
}

// Notice is what a store tells every member, unasked.
type Notice struct {
	Hold time.Duration
	// Members is the size of the fleet, or 0 if that is not known.
	Members int
}

// Apply makes an entry, and says whether the other members must be told of the hold.
func (l *Ledger) Apply(e Entry, now time.Duration) (b Balance, publish bool) {
	l.advance(now)
	publish = l.extendHold(e.Hold)
	b.Busy = l.book(e)
	b.Hold, b.Booked = l.hold, l.booked

	d := l.debtOf(e.Account)
	d.forgive(now, e.Reserve)
	b.Retries = d.grantRetries(e)
	b.Failed = d.failed
	b.Spent = d.retries > float64(max(1, e.Reserve))-1
	return b, publish
}

// advance counts down the times that are left.
func (l *Ledger) advance(now time.Duration) {
	elapsed := max(0, now-l.at)
	l.at = now
	l.busy = max(0, l.busy-elapsed)
	l.hold = max(0, l.hold-elapsed)
}

func (l *Ledger) debtOf(account Account) *debt {
	if l.debts == nil {
		l.debts = map[Account]*debt{}
	}
	if l.debts[account] == nil {
		l.debts[account] = new(debt)
	}
	return l.debts[account]
}

// forgive takes off one retry for each probe's gap that has passed.
func (d *debt) forgive(now time.Duration, reserve int) {
	elapsed := max(0, now-d.at)
	d.at = now
	d.retries -= float64(elapsed) / float64(ProbeGap) / probeGaps(d.failed, reserve)
	if d.retries <= 0 {
		d.retries, d.failed = 0, 0
	}
}

// extendHold reports whether the hold is news to the other members.
func (l *Ledger) extendHold(hold time.Duration) (isNews bool) {
	isNews = hold > l.hold && (l.hold == 0 || hold > l.hold+HoldTolerance)
	l.hold = max(l.hold, hold)
	return isNews
}

// book returns the time until the first free turn, and books the entry's turns from then if it can wait so long.
func (l *Ledger) book(e Entry) (busy time.Duration) {
	if e.Book > 0 {
		rateHasRisen := e.Gap < l.gap
		if rateHasRisen && l.busy > LongBacklog {
			l.busy = time.Duration(float64(l.busy) * (float64(e.Gap) / float64(l.gap)))
		}
		l.gap = e.Gap
	}
	busy = l.busy
	if busy <= e.Patience {
		l.busy = Later(l.busy, e.Book)
		l.booked += e.Book
	}
	return busy
}

// grantRetries takes what the entry reports of earlier retries, and returns how many more it may make.
func (d *debt) grantRetries(e Entry) (retries int) {
	reserve := max(1, e.Reserve)
	d.failed += e.Failed
	if e.Earned > 0 {
		d.failed = max(0, min(d.failed-e.Earned, reserve))
	}
	d.retries -= float64(e.Earned)
	retries = min(e.Retries, max(0, int(float64(reserve)-d.retries)))
	d.retries = max(0, d.retries+float64(retries))
	return retries
}

// probeGaps is the time between a fleet's probes, in units of ProbeGap.
func probeGaps(failed, reserve int) float64 {
	return min(max(1, float64(failed)/float64(max(1, reserve))), MostProbeGaps)
}
