// Package core makes every retry decision in ebb.
//
// There are two. [Guards.Admit] answers "may this attempt start?", and
// [Guards.Next] answers "what now, after this outcome?". They do no I/O, start
// no goroutine, and read no clock or random source: the time and 64 random bits
// are arguments. A time is a [time.Duration] since an epoch of the driver's
// choosing. The retry loop, the transports and the simulators all drive them
// alike:
//
//	call := core.Call{Began: now}
//	attempt, d := guards.Admit(rules, &call, now, deadline, random)
//	// d.Reason != 0: the call has ended. d.Wait > 0: ask again then.
//	// Otherwise make the attempt, for at most d.Timeout, and report it:
//	d = guards.Next(rules, &call, attempt, outcome, now, deadline, random)
//	// d.Reason != 0: the call has ended. Otherwise Admit again after d.Wait.
//
// A call may have several attempts in flight. One whose outcome will never come
// goes to [Guards.Drop], and a call that the driver leaves early to [Guards.Abandon].
// After [Guards.Share], a driver also carries their entries to a store; see [Guards.Tend].
// [Rules] are read-only and may be shared; [Guards] need the driver's own lock.
package core
