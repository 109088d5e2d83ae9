package core

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// InvalidError says why Compile refused a policy. It has the fields of ebb.PolicyError.
type InvalidError struct {
	Key string
	Err error
}

func (e *InvalidError) Error() string { return "policy: " + e.Err.Error() }

func invalid(key, format string, args ...any) *InvalidError {
	return &InvalidError{Key: key, Err: fmt.Errorf(format, args...)}
}

// Number is the type of a setting.
type Number interface {
	~uint8 | int | float64 | time.Duration
}

// checkNumber refuses a value that is no quantity: one below zero, or a named
// value, such as NoBudget, that is not one of this key's own.
func checkNumber[T Number](key string, v T, own ...T) *InvalidError {
	if v == 0 || slices.Contains(own, v) {
		return nil
	}
	if name := nameOfValue(v); name != "" {
		return invalid(key, "%s is set to %s", key, name)
	}
	if f := float64(v); f < 0 || math.IsNaN(f) || math.IsInf(f, 0) {
		return invalid(key, "%s is %v, and must be finite and above zero", key, v)
	}
	return nil
}

// nameOfValue says which named value v is, for an error. It returns "" for an ordinary number.
func nameOfValue[T Number](v T) string {
	switch f := float64(v); {
	case f == NoJitter:
		return "NoJitter, which is only for jitter"
	case f == Decorrelated:
		return "Decorrelated, which is only for jitter"
	case f == NoBudget:
		return "NoBudget, which is only for budget"
	case f == AdaptiveRate:
		return "AdaptiveRate, which is only for rate"
	case f == NoReserve:
		return "NoReserve, which is only for budget.reserve"
	case f != Unlimited && f != float64(Never):
		return ""
	case int64(v) == int64(AdaptiveTimeout) && v+1 != v: // As a float, it could not be told from Never.
		return "AdaptiveTimeout, which is only for timeout"
	}
	return "Unlimited or NoCap, which are only for attempts and cap; a limit that is left out is off"
}

// Ordinary is v or, if that is a named value, one very near it that has no name. A number in a policy's
// text is only a number, even if it is the one that stands for NoCap.
func Ordinary[T Number](v T) T {
	for v > 0 && nameOfValue(v) != "" {
		v = T(math.Nextafter(float64(v), 1))
	}
	return v
}
