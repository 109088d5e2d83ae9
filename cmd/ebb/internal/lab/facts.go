package lab

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/units"
	"github.com/ebbretry/ebb/sim/service"
	"github.com/ebbretry/ebb/sim/yamldoc"
)

type factsRequest struct {
	Scenario string `json:"scenario"`
	// Known is the file of known facts that the scenario was imported with, or nil if it is not from an import.
	Known *string `json:"known"`
	Facts []fact  `json:"facts"`
}

// fact answers one of a drill's questions, as the user typed it.
type fact struct {
	report.Question
	Workers  string `json:"workers"`
	Attempts string `json:"attempts"`
	Base     string `json:"base"`
	Timeout  string `json:"timeout"`
}

// writeFacts answers with the scenario that has the facts in place of its guesses. It also adds them to the
// known facts, so that the next import has them too. A problem's setting is "fact" and that fact's index.
func writeFacts(_ context.Context, request factsRequest, _ progressFunc) (any, error) {
	if _, err := parseScenario(request.Scenario); err != nil {
		return nil, err
	}
	var amendments []service.Amendment
	var knownEdits []yamldoc.Edit
	for i, f := range request.Facts {
		if strings.TrimSpace(f.Workers+f.Attempts+f.Base+f.Timeout) == "" {
			continue
		}
		own, edit, err := f.changes()
		if err != nil {
			return nil, blame("fact"+strconv.Itoa(i), err)
		}
		amendments = append(amendments, own...)
		knownEdits = append(knownEdits, edit)
	}
	if len(amendments) == 0 {
		return nil, blame("facts", errors.New("give the values for at least one of these"))
	}
	file, err := service.Amend([]byte(request.Scenario), amendments)
	if err != nil || request.Known == nil {
		return written{Scenario: string(file)}, err
	}
	known, err := editKnown(*request.Known, knownEdits)
	return written{Scenario: string(file), Known: known}, err
}

// changes returns what the fact changes in the scenario, and in the known facts.
func (f fact) changes() ([]service.Amendment, yamldoc.Edit, error) {
	if f.IsCall {
		policy, err := f.policy()
		amendments := []service.Amendment{
			{Call: f.Target, Key: "policy", Value: policy},
			{Call: f.Target, Key: "assumed"},
		}
		return amendments, yamldoc.Edit{Path: []string{"calls", f.Target}, Key: "policy", Value: policy}, err
	}
	count, err := units.Count(f.Workers)
	if err == nil && count == 0 {
		err = errors.New("there must be at least one worker")
	}
	workers := strconv.Itoa(count)
	amendments := []service.Amendment{
		{Service: f.Target, Key: "workers", Value: workers},
		{Service: f.Target, Key: "assumed"},
		{Service: f.Target, Key: "busiest"},
	}
	return amendments, yamldoc.Edit{Path: []string{"services", f.Target}, Key: "workers", Value: workers}, err
}

// policy describes a plain client. It has no budget, since ebb's own would earn it a pass that it may not deserve.
func (f fact) policy() (string, error) {
	if strings.TrimSpace(f.Attempts) == "" || strings.TrimSpace(f.Timeout) == "" {
		return "", errors.New("give both the attempts and the timeout; if it has no timeout, write off")
	}
	text := fmt.Sprintf("attempts=%s timeout=%s budget=off", f.Attempts, f.Timeout)
	wait, err := units.Duration(f.Base)
	if strings.TrimSpace(f.Base) == "" || err == nil && wait == 0 {
		text += " curve=none"
	} else {
		text += " base=" + f.Base
	}
	policy, err := ebb.ParsePolicy(text)
	if policy.Attempts == 1 {
		policy.Curve, policy.Base = ebb.Exponential, 0 // it never waits
	}
	return policy.String(), policytext.Problem(err)
}

func editKnown(text string, edits []yamldoc.Edit) (string, error) {
	documents, err := yamldoc.Parse([]byte(text))
	if err != nil {
		return "", fmt.Errorf("%s: %w", knownName, err)
	}
	if len(documents) == 0 {
		text += "\n" + edits[0].Path[0] + ":\n" // there must be a mapping to edit
	}
	edited, err := yamldoc.Rewrite([]byte(text), edits)
	return string(edited), err
}
