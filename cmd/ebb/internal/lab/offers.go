package lab

import (
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/suggest"
)

const (
	maxPolicies = 8      // or rules
	maxReplay   = 20_000 // slots
	// limitDivisor gives a scenario's run this much less room than the command does.
	limitDivisor = 10
)

// offer is a study as the lab runs it.
type offer struct {
	study study.Study
	// settings names all that a request may set.
	settings []string
	// most has the highest value of each size that the study's own range does not bound well enough.
	most map[string]float64
}

var offers = map[string]offer{
	"storm": {
		study.Storm, []string{"capacity", "clients", "down", "policy", "runs", "seed", "tick"},
		map[string]float64{"clients": 100_000, "runs": 1000},
	},
	"channel": {
		study.Channel, []string{"bitrate", "load", "payload", "policy", "protocol", "runs", "seed", "slots", "stations", "sweep"},
		map[string]float64{"stations": 2000, "load": 10, "slots": 10_000_000, "runs": 100},
	},
	"contend": {
		study.Contend, []string{"clients", "policy", "runs", "seed", "sweep"},
		map[string]float64{"clients": 2000, "runs": 400},
	},
	"stability": {
		study.Stability, []string{"load", "rule", "runs", "seed", "slots", "stations"},
		map[string]float64{"stations": 500, "slots": 100_000_000, "runs": 100},
	},
	"sim":   {study.Sim, []string{"policy", "runs", "seed"}, map[string]float64{"runs": 100}},
	"drill": {study.Drill, []string{"policy", "runs", "seed"}, map[string]float64{"runs": 100}},
}

func (o offer) newJob() *study.Job {
	job := o.study.NewJob()
	job.LimitDivisor, job.Traced = limitDivisor, true
	for _, option := range job.Options {
		if most, ok := o.most[option.Name]; ok {
			option.Limit(most, " in the lab; the command takes more")
		}
	}
	return job
}

// set reads one of a request's settings into the job.
func (o offer) set(job *study.Job, name, text string) error {
	if !slices.Contains(o.settings, name) {
		return suggest.Unknown("setting", name, o.settings)
	}
	return job.Set(name, text)
}
