package lab

import (
	"context"
	"errors"
	"strings"

	"github.com/ebbretry/ebb/cmd/ebb/internal/scenario"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/service"
)

// maxReadings leaves room for the policies that the page has set aside.
const maxReadings = 100

type policiesRequest struct {
	Policies []string `json:"policies"`
	Scenario string   `json:"scenario"` // empty in a tab that has none
}

// reading is how the simulators take a policy. Only the scenario can tell a call from a name with a dot in it.
type reading struct {
	// Label is its name, if it has one. A label that picks calls is none, and stays in the source.
	Label  string `json:"label"`
	Source string `json:"source"` // what the editor holds
	// ForCalls is set if it is meant for particular calls, and Fits if the scenario has those calls.
	ForCalls bool `json:"forCalls"`
	Fits     bool `json:"fits"`
	// Renamed, if set, is the same policy under a label that is allowed, where an earlier release took this one.
	Renamed string `json:"renamed"`
}

// readPolicies answers with a reading of each policy.
func readPolicies(_ context.Context, request policiesRequest, _ progressFunc) (any, error) {
	if len(request.Policies) > maxReadings {
		return nil, errors.New("there are too many policies; remove some")
	}
	s := new(service.Scenario)
	if request.Scenario != "" {
		var err error
		s, err = parseScenario(request.Scenario)
		if err != nil {
			return nil, err
		}
	}
	readings := []reading{}
	for _, text := range request.Policies {
		readings = append(readings, readPolicy(text, s))
	}
	return readings, nil
}

// readPolicy splits a policy into its label and its source, and says what the label is for.
func readPolicy(text string, s *service.Scenario) reading {
	colon := strings.LastIndex(text, ":")
	label, rest := strings.TrimSpace(text[:max(colon, 0)]), strings.TrimSpace(text[colon+1:])
	_, err := study.ParseScenarioPolicy(text)
	// The label is judged with a good policy after it, since the text is wrong for most of the time that one types.
	labelled := study.Policy{Name: label, Text: "base=1s"}
	switch {
	case label == "" || rest == "":
		return reading{Source: text}
	case errors.Is(err, study.ErrLabel):
		return reading{Source: text, Renamed: renamed(label, rest)}
	case len(s.Clients) > 0 && scenario.NamesCalls(labelled, s):
		_, err := scenario.Apply(offers["sim"].blankJob(), labelled, s)
		return reading{Source: text, ForCalls: true, Fits: err == nil}
	}
	return reading{Label: label, Source: rest}
}

// renamed repairs a label that is refused, so that a link which has one still opens. It returns nothing if the text
// is wrong too, or if the colon can be read as an equals sign: such a policy never ran as it was meant.
func renamed(label, text string) string {
	if _, err := study.ParsePolicy(label + "=" + text); err == nil {
		return ""
	}
	label = strings.TrimSpace(strings.ReplaceAll(label, "=", " "))
	for _, policy := range []string{label + ": " + text, label + " policy: " + text} {
		if _, err := study.ParsePolicy(policy); err == nil {
			return policy
		}
	}
	return ""
}
