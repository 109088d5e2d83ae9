// Package sim holds what ebb's simulators share: seeded randomness and confidence intervals.
//
// Each model is a package below this one. It takes an [ebb.Policy], drives the
// same decisions as [ebb.Retrier], returns plain results and prints nothing.
package sim
