// Package contend simulates writers that race for one row under optimistic
// concurrency control: the experiment in Marc Brooker's "Exponential Backoff And
// Jitter" (2015).
//
// Every client needs one write. An attempt reads the row's version, and then
// writes with it. The write succeeds, and raises the version, if that version is
// still current. Each of an attempt's four messages takes |Normal(10ms, 2ms)|,
// and the server takes no time.
//
// Brooker's five strategies are these policies, each with attempts=unlimited budget=off:
//
//	No backoff    curve=none
//	Exponential   base=10ms cap=2s jitter=none
//	Equal jitter  base=10ms cap=2s jitter=equal
//	Full jitter   base=10ms cap=2s jitter=full
//	Decorrelated  base=5ms cap=2s jitter=decorrelated
package contend

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/internal/core"
	"github.com/ebbretry/ebb/sim"
	"github.com/ebbretry/ebb/sim/internal/schedule"
)

// Limits on one run.
const (
	MaxClients = 100_000
	// MaxEvents counts reads, writes, and the times that a guard puts a client off.
	MaxEvents = 1_000_000_000
)

const (
	messageMean      = 10 * time.Millisecond
	messageDeviation = 2 * time.Millisecond
)

// Config describes a race.
type Config struct {
	Clients int
	// Policy decides when to read again. Each client has its own guards. Every
	// attempt is answered, and runs to its end whatever the policy's timeout.
	Policy ebb.Policy

	EventLimit int64 // if set, lowers MaxEvents
	Trace      bool  // fill in Result.Trace
}

// Result is one run.
type Result struct {
	Calls  int64         // writes that reached the server; reads are not counted
	Time   time.Duration // until the last verdict arrived
	Served int
	GaveUp int
	Trace  []Write // the writes that succeeded, in order
}

// Write is a successful write: when it reached the server, and the calls up to and including it.
type Write struct {
	At    time.Duration
	Calls int64
}

func (c Config) compile() (*core.Rules, error) {
	rules, err := core.Compile(c.Policy)
	switch {
	case err != nil:
		return nil, err
	case c.Clients < 1:
		return nil, fmt.Errorf("a race needs a client or more; got %d", c.Clients)
	case c.Clients > MaxClients:
		return nil, fmt.Errorf("%w: %d clients, and the most is %d", sim.ErrLimit, c.Clients, MaxClients)
	}
	return rules, nil
}

// Events is a rough estimate of the reads and writes in a run, or 0 if c is not valid.
func (c Config) Events() float64 {
	rules, err := c.compile()
	if err != nil {
		return 0
	}
	// The row takes a write about every two messages, so the average client waits
	// for one message a client. Without jitter they return in step, and do worse.
	left, attempts := float64(c.Clients)*float64(messageMean), 0
	for left > 0 && attempts < rules.Attempts {
		attempts++
		n := attempts
		if rules.Jitter == core.Decorrelated {
			n = attempts / 3 // its waits grow far more slowly than their ceiling
		}
		spread := rules.Ceiling(n) - rules.Shortest(n)
		left -= float64(4*messageMean + min(spread, rules.Cap, time.Hour)/2)
	}
	return 2 * float64(c.Clients) * float64(attempts+1)
}

// stage is what a client is on the agenda for.
type stage uint8

const (
	starting stage = iota
	reading
	writing
)

type client struct {
	guards  core.Guards
	call    core.Call
	attempt core.Attempt
	version int
	stage   stage
}

type race struct {
	Config
	rules           *core.Rules
	clients         []client
	agenda          schedule.Agenda
	network, jitter *sim.Random
	result          Result // its Served is also the row's version
}

// Run plays one race to its end.
func Run(ctx context.Context, c Config, seed sim.Seed) (Result, error) {
	rules, err := c.compile()
	if err != nil {
		return Result{}, err
	}
	steps, err := schedule.Allow(c.Events(), c.EventLimit, MaxEvents)
	if err != nil {
		return Result{}, err
	}
	r := &race{
		Config:  c,
		rules:   rules,
		clients: make([]client, c.Clients),
		network: seed.Stream(0),
		jitter:  seed.Stream(1),
	}
	for id := range r.clients {
		r.clients[id].guards = rules.NewGuards(0)
		r.start(int32(id), 0)
	}
	for !r.agenda.Empty() {
		if err := steps.Take(ctx); err != nil {
			return Result{}, err
		}
		at, id := r.agenda.Take()
		if at == schedule.Never {
			return Result{}, fmt.Errorf("%w: stopped at 70 years of simulated time, with %d clients still waiting; "+
				"give the policy a cap, or limit its attempts",
				sim.ErrLimit, c.Clients-r.result.Served-r.result.GaveUp)
		}
		switch now, one := time.Duration(at), &r.clients[id]; one.stage {
		case starting:
			r.start(id, now)
		case reading:
			one.version, one.stage = r.result.Served, writing
			r.agenda.Add(int64(now+r.message()+r.message()), id)
		case writing:
			r.write(id, now)
		}
	}
	return r.result, nil
}

func (r *race) message() time.Duration {
	return time.Duration(math.Abs(float64(messageMean) + float64(messageDeviation)*r.network.NormFloat64()))
}

// start asks the guards whether a client may read, and schedules what comes next. It may be called ahead of its
// time, because it touches nothing that clients share.
func (r *race) start(id int32, now time.Duration) {
	one := &r.clients[id]
	switch attempt, d := one.guards.Admit(r.rules, &one.call, now, core.Never, r.jitter.Uint64()); {
	case d.Reason != 0:
		r.result.GaveUp++
	case d.Wait > 0:
		one.stage = starting
		r.agenda.Add(int64(core.Later(now, d.Wait)), id)
	default:
		one.stage, one.attempt = reading, attempt
		r.agenda.Add(int64(core.Later(now, r.message())), id)
	}
}

func (r *race) write(id int32, now time.Duration) {
	one, verdict := &r.clients[id], now+r.message()
	outcome := core.Transient.Outcome()
	r.result.Calls++
	r.result.Time = max(r.result.Time, verdict)
	if one.version == r.result.Served {
		outcome = core.Success.Outcome()
		r.result.Served++
		if r.Trace {
			r.result.Trace = append(r.result.Trace, Write{now, r.result.Calls})
		}
	}
	d := one.guards.Next(r.rules, &one.call, one.attempt, outcome, verdict, core.Never, r.jitter.Uint64())
	switch d.Reason {
	case 0:
		r.start(id, min(core.Later(verdict, d.Wait), time.Duration(schedule.Never)))
	case core.Succeeded:
	default:
		r.result.GaveUp++
	}
}
