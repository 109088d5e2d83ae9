package core

import (
	"math/bits"
	"time"
)

// Places in definitions. The guards that have a build come together, from breakerPlace to hedgePlace.
const (
	breakerPlace       = 2
	ratePlace          = 4
	inflightSharePlace = 6
	hedgePlace         = 7
	guardKinds         = 10
)

// definitions lists every guard, in the order in which they are asked. All else
// about a guard is in its own file.
var definitions = [guardKinds]*definition{
	&budgetDefinition, &inflightDefinition,
	breakerPlace: &breakerDefinition, &throttleDefinition, ratePlace: &rateDefinition, &timeoutDefinition,
	inflightSharePlace: &inflightShareDefinition, hedgePlace: &hedgeDefinition,
	&quotaDefinition, &fleetDefinition,
}

// A definition is what the rest of the package knows of one kind of guard.
type definition struct {
	// reason and ending are those of the calls that it stops.
	reason Reason
	ending ending
	// prepare checks its settings, and fills in their defaults.
	prepare func(*Settings) *InvalidError
	// needs says whether the settings turn it on, and what it then asks of a driver.
	needs func(*Settings) (needs needs, on bool)
	// positions names the values of its position method.
	positions []string
	// calm is how long it must have been back at position 0 to be announced so.
	calm time.Duration

	// A guard has one of these. A resident is a field of every Guards, and the
	// decisions call it by name. Any other is built when it is first needed.
	resident func(*Guards) gauge
	build    func(*Rules) guard
}

type needs uint8

const (
	needsEveryAttempt  needs = 1 << iota // it needs the driver's clock and lock even for a success at once
	holdsFirstAttempts                   // it can refuse or delay a first attempt
)

// A gauge is a guard as an observer sees it.
type gauge interface {
	// describe returns s with the guard's own fields set. It changes nothing.
	describe(r *Rules, now time.Duration, s State) State
	// position is the coarse part of that, whose changes are announced. 0 is at rest.
	position(r *Rules) uint8
}

// A guard takes and returns only values, so that no driver's Call escapes to the heap.
type guard interface {
	gauge
	// screen returns the zero Decision if it lets the attempt start.
	screen(r *Rules, q request) Decision
	// start is told of an attempt that every guard let through, and may mark it, or set its timeout.
	start(r *Rules, a Attempt, timeout time.Duration) (Attempt, time.Duration)
	// record is told once of each attempt that started.
	record(r *Rules, a Attempt, h Health, now time.Duration, random uint64)
	// refusesAt reports whether it already knows that it will refuse an attempt at t.
	refusesAt(t time.Duration) bool
	// narrow and credit are its parts in Guards.Shortcut and Guards.Credit.
	narrow(s Shortcut) Shortcut
	credit(successes uint64)
	// retune is its part in Guards.Retune.
	retune(r *Rules, wasOn bool, now time.Duration)
}

// A request is an attempt that asks to start.
type request struct {
	now     time.Duration
	room    time.Duration // the longest that it can wait
	hold    time.Duration // how long it waits if it is refused, or 0 if its call ends
	random  uint64
	exempt  bool // from refusals
	hadTurn bool // it was let through before, and has waited for its turn since
}

func (q request) refuse(reason Reason) Decision {
	if q.hold > 0 {
		return Decision{Wait: q.hold}
	}
	return Decision{Reason: reason}
}

// passive is a guard that does nothing. Each embeds it, and writes only the methods that it needs.
type passive struct{}

func (passive) describe(_ *Rules, _ time.Duration, s State) State     { return s }
func (passive) position(*Rules) uint8                                 { return 0 }
func (passive) screen(*Rules, request) Decision                       { return Decision{} }
func (passive) record(*Rules, Attempt, Health, time.Duration, uint64) {}
func (passive) refusesAt(time.Duration) bool                          { return false }
func (passive) narrow(s Shortcut) Shortcut                            { return s }
func (passive) credit(uint64)                                         {}
func (passive) retune(*Rules, bool, time.Duration)                    {}
func (passive) start(_ *Rules, a Attempt, timeout time.Duration) (Attempt, time.Duration) {
	return a, timeout
}

// Guards is what one client remembers about one dependency, across its calls.
// It is small, because a simulation holds a million.
type Guards struct {
	budget   budget
	optional *optionalGuards // nil under most policies
	retrying inflight
	used     bool // an outcome has been recorded
	pacing   bool // optional holds a quota
	shared   bool // optional holds a fleet
}

type optionalGuards struct {
	built [hedgePlace - breakerPlace + 1]guard
	quota *quota
	fleet *fleet
}

func (g *Guards) options() *optionalGuards {
	if g.optional == nil {
		g.optional = new(optionalGuards)
	}
	return g.optional
}

// NewGuards returns the guards of a client that starts now.
func (r *Rules) NewGuards(now time.Duration) Guards { return Guards{budget: newBudget(r, now)} }

// A guardSet has a bit for each place in definitions. Loop over one with:
//
//	for set := r.optional; set != 0; set = set.rest()
type guardSet uint16

func (s guardSet) first() int     { return bits.TrailingZeros16(uint16(s)) }
func (s guardSet) rest() guardSet { return s & (s - 1) }

// guard returns the one at place i in definitions, which must not be a resident.
func (g *Guards) guard(r *Rules, i int) guard {
	built := &g.options().built[i-breakerPlace]
	if *built == nil {
		*built = definitions[i].build(r)
	}
	return *built
}

// gauge returns the guard at place i in definitions, or nil if it is off.
func (g *Guards) gauge(r *Rules, i int) gauge {
	switch d := definitions[i]; {
	case d.resident != nil:
		return d.resident(g)
	case r.optional&(1<<i) != 0:
		return g.guard(r, i)
	}
	return nil
}
