package lab

import (
	"fmt"
	"maps"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/channel"
	"github.com/ebbretry/ebb/cmd/ebb/internal/contend"
	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/sim"
	"github.com/ebbretry/ebb/cmd/ebb/internal/stability"
	"github.com/ebbretry/ebb/cmd/ebb/internal/storm"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/internal/suggest"
	"github.com/ebbretry/ebb/sim/service"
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
		study:    storm.Study,
		settings: []string{"capacity", "clients", "down", "policy", "runs", "seed", "tick"},
		most:     map[string]float64{"clients": 100_000, "runs": 1000},
	},
	"channel": {
		study: channel.Study,
		settings: []string{
			"bitrate", "load", "payload", "policy", "protocol", "runs", "seed", "slots", "stations", "sweep",
		},
		most: map[string]float64{"stations": 2000, "load": 10, "slots": 10_000_000, "runs": 100},
	},
	"contend": {
		study:    contend.Study,
		settings: []string{"clients", "policy", "runs", "seed", "sweep"},
		most:     map[string]float64{"clients": 2000, "runs": 400},
	},
	"stability": {
		study:    stability.Study,
		settings: []string{"load", "rule", "runs", "seed", "slots", "stations"},
		most:     map[string]float64{"stations": 500, "slots": 100_000_000, "runs": 100},
	},
	"sim":   {study: sim.Study, settings: []string{"policy", "runs", "seed"}, most: map[string]float64{"runs": 100}},
	"drill": {study: drill.Study, settings: []string{"policy", "runs", "seed"}, most: map[string]float64{"runs": 100}},
}

// newJob checks a request against the lab's offers, and returns its job.
func newJob(request runRequest) (*study.Job, error) {
	o, ok := offers[request.Study]
	if !ok {
		return nil, suggest.Unknown("study", request.Study, slices.Sorted(maps.Keys(offers)))
	}
	job := o.blankJob()
	var s *service.Scenario
	if o.study.MaxFiles > 0 {
		var err error
		s, err = parseScenario(request.Scenario)
		if err != nil {
			return nil, err
		}
		job.Files = []study.File{scenarioFile(request.Scenario)}
	}
	compared := 0
	for _, setting := range request.Settings {
		name, value := setting[0], setting[1]
		if err := o.set(job, name, value); err != nil {
			text := fmt.Sprintf("%s %s: %s", name, suggest.Quote(value), policytext.Problem(err))
			return nil, &problem{Message: text, Setting: name}
		}
		// The scenario's own policies are what the others are compared with, so there is always room for them.
		if name == "policy" && !isAsWritten(job) || name == "rule" {
			compared++
		}
		if compared > maxPolicies {
			text := fmt.Sprintf("the lab compares up to %d at a time; remove one, or use the command", maxPolicies)
			return nil, &problem{Message: text, Setting: name}
		}
	}
	if s != nil {
		if _, err := scenario.VariantsOf(job, s, 1, job.Policies); err != nil {
			return nil, blame("policy", err)
		}
	}
	return job, nil
}

// isAsWritten reports whether the job's last policy is the first that stands for the scenario's own.
func isAsWritten(job *study.Job) bool {
	first := slices.IndexFunc(job.Policies, func(p study.Policy) bool { return p.Text == study.AsWritten })
	return first == len(job.Policies)-1
}

// blankJob returns a job with the study's default settings, and the lab's limits.
func (o offer) blankJob() *study.Job {
	job := o.study.NewJob()
	job.FlagPrefix = "" // the page has the same settings, with no dashes
	job.LimitDivisor = limitDivisor
	job.Traced = true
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
