package lab

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/internal/units"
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
	most study.Settings
}

var offers = map[string]offer{
	"storm": {
		study.Storm, []string{"capacity", "clients", "down", "policy", "runs", "seed", "tick"},
		study.Settings{Clients: 100_000, Runs: 1000},
	},
	"channel": {
		study.Channel, []string{"bitrate", "load", "payload", "policy", "protocol", "runs", "seed", "slots", "stations", "sweep"},
		study.Settings{Stations: 2000, Load: 10, Slots: 10_000_000, Runs: 100},
	},
	"contend": {
		study.Contend, []string{"clients", "policy", "runs", "seed", "sweep"},
		study.Settings{Clients: 2000, Runs: 400},
	},
	"stability": {
		study.Stability, []string{"load", "rule", "runs", "seed", "slots", "stations"},
		study.Settings{Stations: 500, Slots: 100_000_000, Runs: 100},
	},
	"sim": {study.Sim, []string{"policy", "runs", "seed"}, study.Settings{Runs: 100}},
}

// set reads one of a request's settings into the job, and refuses it if the job is then too large.
func (o offer) set(job *study.Job, name, text string) error {
	if !slices.Contains(o.settings, name) {
		return suggest.Unknown("setting", name, o.settings)
	}
	if err := job.Set(name, text); err != nil {
		return err
	}
	return cmp.Or(atMost(job.Clients, o.most.Clients), atMost(job.Stations, o.most.Stations),
		atMost(job.Load, o.most.Load), atMost(job.Slots, o.most.Slots), atMost(job.Runs, o.most.Runs))
}

// atMost takes a limit of 0 for none.
func atMost[T int | float64](size, most T) error {
	if most > 0 && size > most {
		return fmt.Errorf("the lab goes up to %s; use the command for more", units.FormatNumber(float64(most)))
	}
	return nil
}
