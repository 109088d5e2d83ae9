package lab

import (
	"cmp"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/explain/export"
	"github.com/ebbretry/ebb/cmd/ebb/internal/remedy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/service"
)

// spellOutRemedies gives a drill's policy remedy the platform's configuration itself,
// where the command offers another command that prints it.
func spellOutRemedies(job *study.Job, r *report.Report) error {
	if len(r.Grids) != 1 || len(job.Policies) > 1 {
		return nil
	}
	variants, err := scenario.Variants(job, 1, job.Policies)
	if err != nil {
		return err
	}
	before := variants[0].Scenario
	for i, each := range r.Grids[0].Remedies {
		if each.Kind != string(remedy.Policy) || !each.Helps {
			continue
		}
		after := before
		for _, edit := range each.Edits {
			policy, err := ebb.ParsePolicy(edit.Value)
			if err != nil {
				return err
			}
			after, err = after.WithCallPolicy(edit.Target, policy)
			if err != nil {
				return err
			}
		}
		r.Grids[0].Remedies[i].Pastes = shipping(before, after)
	}
	return nil
}

// shipping returns the ways to deploy the policies that differ in after, which it changes. First comes the
// configuration for a call's own platform, if that can do exactly what was simulated. Then come ebb's own clients.
func shipping(before, after *service.Scenario) (pastes []report.Paste) {
	was := before.Calls()
	for i, call := range after.Calls() {
		if call.Policy == was[i].Policy {
			continue
		}
		if paste, ok := platformPaste(call); ok && !slices.Contains(pastes, paste) {
			pastes = append(pastes, paste)
		}
	}
	forgetPlatforms(after)
	return append(pastes, remedy.Change{Kind: remedy.Policy, Before: before, After: after}.Pastes()...)
}

func platformPaste(call service.NamedCall) (paste report.Paste, ok bool) {
	policy := call.Policy
	policy.Timeout = cmp.Or(policy.Timeout, call.Timeout)
	if policy.Attempts == 1 { // it never waits, so its waits need not be expressed
		policy.Curve, policy.Base, policy.Factor, policy.Cap, policy.Jitter = 0, 0, 0, 0, 0
	}
	config, err := export.Write(call.Tunable, policy)
	if err != nil || len(config.Changes) > 0 {
		return paste, false
	}
	title := call.Tunable + ", for calls to " + call.Service
	return report.Paste{For: title, Text: config.Text, Note: strings.Join(config.Notes, " ")}, true
}

// forgetPlatforms makes a remedy offer ebb's own clients for every call.
func forgetPlatforms(s *service.Scenario) {
	var lists [][]service.Call
	for _, client := range s.Clients {
		lists = append(lists, client.Calls)
	}
	for _, each := range s.Services {
		for _, route := range each.AllRoutes() {
			lists = append(lists, route.Calls)
		}
	}
	for _, calls := range lists {
		for i := range calls {
			calls[i].Tunable = ""
		}
	}
}
