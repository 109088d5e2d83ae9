package gate

import (
	"math"
	"time"
)

// Position is what a gate is doing.
type Position uint8

// The positions; package ebb documents them.
const (
	Open Position = iota
	Limiting
	Shedding
)

func (p Position) String() string {
	if p > Shedding {
		return "unknown"
	}
	return [...]string{"open", "limiting", "shedding"}[p]
}

// Position is what the gate is doing.
func (g *Gate[T]) Position() Position {
	switch {
	case g.sheds():
		return Shedding
	case g.control.phase != open:
		return Limiting
	}
	return Open
}

// State is a snapshot of a gate; package ebb documents it.
type State struct {
	Position                Position
	Limit, Running, Waiting int
	Latency                 time.Duration
	Admitted, Refused       uint64
}

// State returns a snapshot.
func (g *Gate[T]) State() State {
	s := State{
		g.Position(), g.control.limit, g.running.total, g.queue.size,
		g.Latency(), g.control.evidence.admitted, g.refused,
	}
	if s.Limit == math.MaxInt {
		s.Limit = 0
	}
	return s
}

// Running is how many requests hold a pass.
func (g *Gate[T]) Running() int { return g.running.total }

// Latency is how long the handler takes when it is not overloaded, or 0 if that is not yet known.
func (g *Gate[T]) Latency() time.Duration { return time.Duration(g.control.latency) }
