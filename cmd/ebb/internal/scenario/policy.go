package scenario

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
	"github.com/ebbretry/ebb/sim/service"
)

// Apply puts a scenario under a policy of the job's. The policy goes to every call that is not pinned or, if its
// label names a call, to that one. Several such parts may be joined by semicolons, after one for all the calls.
func Apply(j *study.Job, p study.Policy, s *service.Scenario) (Variant, error) {
	if p.Text == study.AsWritten {
		return Variant{study.Policy{Name: study.AsWritten, Text: OwnPolicy(s).Text}, s}, nil
	}
	whole := p.String()
	parts := []string{whole}
	if NamesCalls(p, s) {
		p.Name, p.Text = whole, whole
		parts = splitOutsideRoutes(whole, s)
	}
	for i, text := range parts {
		part, err := study.ParsePolicy(text)
		if err != nil {
			return Variant{}, err
		}
		switch {
		case part.HasLabel() && (i > 0 || mentionsRoute(s, part.Name) || meansACall(s, part.Name)):
			s, err = s.WithCallPolicy(part.Name, part.Parsed)
			if err != nil {
				return Variant{}, err
			}
		case i > 0:
			return Variant{}, errors.New("a policy for all the calls must come first")
		case len(s.Policies()) == 0:
			return Variant{}, fmt.Errorf("every call is pinned, so %s would change nothing", j.Flag("policy"))
		default:
			s = s.WithPolicy(part.Parsed)
			if part.HasLabel() {
				p.Name = part.Name
			}
		}
	}
	if err := s.Validate(); err != nil {
		return Variant{}, fmt.Errorf("under %s: %w", p.Name, err)
	}
	return Variant{p, s}, nil
}

// NamesCalls reports whether a policy's label is no mere name, but says which of the scenario's calls to change.
// A label runs to the last colon, so that of "textbook; orders.db: none" is "textbook; orders.db".
func NamesCalls(p study.Policy, s *service.Scenario) bool {
	if !p.HasLabel() {
		return false
	}
	last, _, _ := strings.Cut(p.Name[strings.LastIndex(p.Name, ";")+1:], ":")
	return mentionsRoute(s, p.Name) || meansACall(s, strings.TrimSpace(last)) || joinsPolicies(p.Name)
}

// mentionsRoute reports whether a label is a route's name, or has a bracket after the name of a service with routes.
// Such a label is meant to pick calls, so it is refused if it picks none.
func mentionsRoute(s *service.Scenario, label string) bool {
	label = strings.ToLower(label)
	isLabel := func(r service.Route) bool { return strings.ToLower(r.Name) == label }
	return slices.ContainsFunc(s.Services, func(each service.Service) bool {
		hasBracket := strings.Contains(label, strings.ToLower(each.Name)+"[")
		return len(each.Routes) > 0 && (hasBracket || slices.ContainsFunc(each.Routes, isLabel))
	})
}

// splitOutsideRoutes splits a text at the semicolons that are no part of a route's name.
func splitOutsideRoutes(text string, s *service.Scenario) []string {
	masked := text // has the same length, with the routes blanked out
	for _, route := range Routes(s) {
		masked = strings.ReplaceAll(masked, route.Name, strings.Repeat(" ", len(route.Name)))
	}
	var parts []string
	for part := range strings.SplitSeq(masked, ";") {
		parts = append(parts, text[:len(part)])
		text = strings.TrimPrefix(text[len(part):], ";")
	}
	return parts
}

// meansACall takes a label for a call if it starts or ends with the name of a client or service.
// So a call that is misspelt in its other half is refused, and does not change every call.
func meansACall(s *service.Scenario, label string) bool {
	label, _, _ = strings.Cut(strings.ToLower(label), "#")
	isHalf := func(name string) bool {
		name = strings.ToLower(name)
		return strings.HasPrefix(label, name+".") || strings.HasSuffix(label, "."+name)
	}
	return slices.ContainsFunc(s.Clients, func(c service.Client) bool { return isHalf(c.Name) }) ||
		slices.ContainsFunc(s.Services, func(each service.Service) bool { return isHalf(each.Name) })
}

// joinsPolicies reports whether a label begins with a whole policy and a semicolon, and so is no name.
func joinsPolicies(label string) bool {
	first, _, joined := strings.Cut(label, ";")
	if !joined {
		return false
	}
	_, err := study.ParsePolicy(first)
	return err == nil
}

// OwnPolicy describes the policies that the scenarios were written with.
// It is named "as written", unless every call has the same general preset.
func OwnPolicy(scenarios ...*service.Scenario) study.Policy {
	texts := PolicyTexts(scenarios...)
	if len(texts) == 1 && slices.Contains(generalPresets, texts[0]) {
		return study.Policy{Name: texts[0], Text: texts[0]}
	}
	return study.Policy{Name: study.AsWritten, Text: strings.Join(texts, "; ")}
}

// PolicyTexts lists the different policies of the calls that are not pinned.
func PolicyTexts(scenarios ...*service.Scenario) []string {
	var texts []string
	for _, s := range scenarios {
		for _, p := range s.Policies() {
			if text := policyText(p); !slices.Contains(texts, text) {
				texts = append(texts, text)
			}
		}
	}
	return texts
}

// generalPresets are the presets that stand for no particular tool.
var generalPresets = []string{"none", "textbook", "default"}

// policyText prefers the name of a general preset to its settings.
func policyText(p ebb.Policy) string {
	for _, name := range generalPresets {
		if preset, err := ebb.ParsePolicy(name); err == nil && preset == p {
			return name
		}
	}
	return p.String()
}
