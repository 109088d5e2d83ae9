package tune

import (
	"context"
	"fmt"
	"slices"

	"github.com/ebbretry/ebb/cmd/ebb/internal/drill"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study"
)

// gateChoices is the most sets of services that [drill.GateChoices] offers.
const gateChoices = 2

// tryGates returns the current policies behind gates, or current itself if gates are no better.
// That is never the advice, since the services may be someone else's.
func (t *tuning) tryGates(ctx context.Context, current *entrant) (*entrant, error) {
	leader := current
	for choice := range gateChoices {
		e, isNew := t.gatedEntrant(current, choice)
		if !isNew {
			break
		}
		if err := t.playOwn(ctx, e); err != nil {
			return nil, err
		}
		if leader.isFlawless() && !e.succeedsMoreThan(leader) {
			continue // no drill could make it the better
		}
		if err := t.playStandard(ctx, e, current); err != nil {
			return nil, err
		}
		leader = best(leader, e)
		if leader == e && e.isFlawless() {
			break
		}
	}
	return leader, nil
}

// gatedEntrant gives each scenario the numbered choice of gates, or its last
// if it has fewer. The entrant is new unless no scenario has that many choices.
func (t *tuning) gatedEntrant(current *entrant, choice int) (e *entrant, isNew bool) {
	e = &entrant{Policy: study.Policy{Name: "current, gated", Text: current.Text}}
	for i, s := range t.scenarios {
		if choices := drill.GateChoices(s, current.cells[i]); len(choices) > 0 {
			names := choices[min(choice, len(choices)-1)]
			s = drill.WithGates(s, names)
			e.gated = append(e.gated, names...)
			isNew = isNew || choice < len(choices)
		}
		e.scenarios = append(e.scenarios, s)
	}
	slices.Sort(e.gated)
	e.gated = slices.Compact(e.gated)
	return e, isNew
}

// gateConclusion says whether gates are the better remedy.
func gateConclusion(gated, advised *entrant) string {
	with := "the current policies with " + drill.GatesText(gated.gated, advised.scenarios...)
	switch {
	case best(advised, gated) == gated:
		return fmt.Sprintf("A gate is the better remedy: %s beat every policy that was tried.", with)
	case best(gated, advised) == gated:
		return fmt.Sprintf("A gate does as well, with no change to any caller: %s.", with)
	}
	return fmt.Sprintf("A gate helps, but less than the advice below: %s.", with)
}
