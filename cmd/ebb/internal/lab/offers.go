package lab

import "github.com/ebbretry/ebb/cmd/ebb/internal/study"

const (
	maxPolicies = 8      // or rules
	maxReplay   = 20_000 // slots
	// limitDivisor gives a scenario's run this much less room than the command does.
	limitDivisor = 10
	// anyValue marks a setting that the study's own range bounds well enough.
	anyValue = 0
)

// offer is a study as the lab runs it.
type offer struct {
	study study.Study
	// settings has the flags that a request may set, each with its highest value.
	// A flag that is not here, as one that opens sockets is not, cannot be reached.
	settings map[string]float64
}

var offers = map[string]offer{
	"storm": {study.Storm, map[string]float64{
		"clients": 100_000, "capacity": anyValue, "down": anyValue, "tick": anyValue,
		"policy": anyValue, "runs": 1000, "seed": anyValue,
	}},
	"channel": {study.Channel, map[string]float64{
		"protocol": anyValue, "stations": 2000, "load": 10, "slots": 10_000_000, "sweep": anyValue, "bitrate": anyValue, "payload": anyValue,
		"policy": anyValue, "runs": 100, "seed": anyValue,
	}},
	"contend": {study.Contend, map[string]float64{
		"clients": 2000, "sweep": anyValue, "policy": anyValue, "runs": 400, "seed": anyValue,
	}},
	"stability": {study.Stability, map[string]float64{
		"stations": 500, "load": anyValue, "slots": 100_000_000, "rule": anyValue, "runs": 100, "seed": anyValue,
	}},
	"sim": {study.Sim, map[string]float64{"policy": anyValue, "runs": 100, "seed": anyValue}},
}
