package core

import "time"

// Outcome is the result of one attempt. It answers two questions apart.
type Outcome struct {
	Health Health
	Repeat Repeat
	After  time.Duration // the least wait that the other side asked for
}

// Health is what an attempt showed of the dependency. The guards read only this.
type Health uint8

// The states of health.
const (
	Unknown     Health = iota // the attempt says nothing about it
	Healthy                   // it answered as it should, even if the answer was no
	Failing                   // it answered with a failure, or broke off
	Silent                    // it did not answer in time
	Unreachable               // the attempt never got to it
	Limiting                  // it asked the caller to slow down
)

// Repeat is whether the work may be done again.
type Repeat uint8

// The answers.
const (
	Allowed   Repeat = iota
	Needless         // the work is done
	Forbidden        // it would fail again, or may already have taken effect
	Unwanted         // the caller has left
)

// Class is a name for one of the usual outcomes.
type Class uint8

// The classes; package ebb documents them.
const (
	Success Class = iota + 1
	Transient
	Timeout
	Refused
	RateLimited
	NotReady
	Permanent
	Canceled
	Answered
	InDoubt
)

var classes = [...]struct {
	name   string
	health Health
	repeat Repeat
}{
	Success:     {"success", Healthy, Needless},
	Transient:   {"transient", Failing, Allowed},
	Timeout:     {"timeout", Silent, Allowed},
	Refused:     {"refused", Unreachable, Allowed},
	RateLimited: {"rate_limited", Limiting, Allowed},
	NotReady:    {"not_ready", Healthy, Allowed},
	Permanent:   {"permanent", Unknown, Forbidden},
	Canceled:    {"canceled", Unknown, Unwanted},
	Answered:    {"answered", Healthy, Forbidden},
	InDoubt:     {"in_doubt", Failing, Forbidden},
}

// Outcome is the outcome that c names.
func (c Class) Outcome() Outcome {
	return Outcome{Health: classes[c].health, Repeat: classes[c].repeat}
}

func (c Class) String() string {
	if int(c) >= len(classes) {
		return "unknown"
	}
	return classes[c].name
}
