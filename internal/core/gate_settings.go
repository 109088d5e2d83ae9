package core

import (
	"math"
	"time"
)

// GateSettings has the fields of ebb.GateSettings, which documents them.
type GateSettings struct {
	Min, Max int
	Queue    int
	Wait     time.Duration
}

const (
	// NoQueue is a Queue with no places.
	NoQueue = math.MinInt32

	defaultGateQueue = 10_000
)
