// Package core makes every retry decision in ebb.
//
// A call is a series of attempts. [Rules] are a checked policy, and say how long to wait between attempts and
// when to stop. [Guards] are what one client remembers about one dependency, across all of its calls. Each guard
// watches the outcomes of attempts, and may delay or refuse later ones.
//
// There are two decisions. [Guards.Admit] answers "may this attempt start?", and [Guards.Next] answers "what now,
// after this outcome?". They do no I/O, start no goroutine, and read no clock or random source: the time and 64
// random bits are arguments. A time is a [time.Duration] since an epoch that the caller chooses. The caller is
// known as the driver. The retry loop and the simulators are all drivers, and all work alike:
//
//	call := core.Call{Began: now}
//	attempt, d := guards.Admit(rules, &call, now, deadline, random)
//	// d.Reason != 0: the call has ended. d.Wait > 0: ask again then.
//	// Otherwise make the attempt, for at most d.Timeout, and report it:
//	d = guards.Next(rules, &call, attempt, outcome, now, deadline, random)
//	// d.Reason != 0: the call has ended. Otherwise Admit again after d.Wait.
//
// A call may have several attempts in flight. One whose outcome will never come goes to [Guards.Drop], and a call
// that the driver leaves early goes to [Guards.Abandon]. After [Guards.Share], the client is a member of a fleet,
// and its driver also carries messages to and from the fleet's store.
//
// Rules are read-only, and may be shared. Guards are not safe for concurrent use, so a driver locks them.
//
// Start reading at guards.go, which lists the guards, and decide.go, which asks them in order.
package core
