package study

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/policytext"
	"github.com/ebbretry/ebb/cmd/ebb/internal/report"
	"github.com/ebbretry/ebb/internal/comments"
)

const (
	maxPolicies = 32
	maxLabel    = 200
	// AsWritten stands, among the policies to compare, for those that a scenario has.
	AsWritten = "as written"
)

// namedPolicy is a policy as a user gave it.
type namedPolicy struct {
	Name   string // the label, or else Text
	Text   string
	Policy ebb.Policy
}

func parseNamedPolicy(text string) (namedPolicy, error) {
	// On one line, a # may be part of a label. In a file, a colon may be part of a comment.
	if strings.ContainsAny(strings.TrimSpace(text), "\r\n") {
		text = comments.Strip(text)
	}
	// An unset shell variable must not pass for the default policy, and so pass a check.
	if strings.TrimSpace(text) == "" {
		return namedPolicy{}, errors.New("it is empty; for the default policy, write default")
	}
	label := ""
	if colon := strings.LastIndex(text, ":"); colon >= 0 {
		label, text = strings.TrimSpace(text[:colon]), text[colon+1:]
		if strings.TrimSpace(text) == "" {
			return namedPolicy{}, errors.New("the label has no policy after it; write 'NAME: TEXT', as in 'mine: attempts=5'")
		}
	}
	// Text for several calls has all but its last policy in the label.
	if slices.ContainsFunc(strings.Split(label, ";"), func(part string) bool { return utf8.RuneCountInString(part) > maxLabel }) {
		return namedPolicy{}, fmt.Errorf("the label is over %d characters long", maxLabel)
	}
	policy, err := ebb.ParsePolicy(text)
	// In "attempts: 5" the colon was meant as an equals sign.
	if err != nil && label != "" && (strings.Contains(label, "=") || !strings.Contains(text, "=")) {
		err = fmt.Errorf("%w (the text before the colon is taken as a label)", policytext.Problem(err))
	}
	text = cmp.Or(strings.Join(strings.Fields(comments.Strip(text)), " "), "default")
	return namedPolicy{cmp.Or(label, text), text, policy}, err
}

// parseScenarioPolicy also takes AsWritten.
func parseScenarioPolicy(text string) (namedPolicy, error) {
	if strings.EqualFold(strings.Join(strings.Fields(text), " "), AsWritten) {
		return namedPolicy{Name: AsWritten, Text: AsWritten}, nil
	}
	return parseNamedPolicy(text)
}

// result starts the policy's row.
func (p namedPolicy) result() report.Result { return report.Result{Name: p.Name, Policy: p.Text} }

// labelled is the policy as --policy takes it.
func (p namedPolicy) labelled() string {
	if p.Name == p.Text {
		return p.Text
	}
	return p.Name + ": " + p.Text
}

func policyList(policies *[]namedPolicy) *list[namedPolicy] {
	return &list[namedPolicy]{policies, maxPolicies, "TEXT", "policies", parseNamedPolicy, namedPolicy.labelled}
}

// policiesOr is the user's policies, or else the study's own.
func (j *Job) policiesOr(usual ...string) []namedPolicy {
	if len(j.Policies) > 0 {
		return j.Policies
	}
	var policies []namedPolicy
	for _, text := range usual {
		if err := policyList(&policies).set(text); err != nil {
			panic(err) // the study's own text
		}
	}
	return policies
}
