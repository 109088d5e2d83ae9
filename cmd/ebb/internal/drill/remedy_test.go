package drill

import (
	"slices"
	"strings"
	"testing"

	"github.com/ebbretry/ebb"
	"github.com/ebbretry/ebb/cmd/ebb/internal/remedy"
	"github.com/ebbretry/ebb/cmd/ebb/internal/study/studytest"
)

func TestChangesThatTakeTurnsGiveTheWinnerOfWholeGrids(t *testing.T) {
	s, p := planned(t, strings.NewReplacer("OUTER", "textbook", "INNER", "none").Replace(layers))
	cells, err := p.Grid(t.Context(), s, p.Cases, oneSeed)
	if err != nil {
		t.Fatal(err)
	}
	slices.SortStableFunc(cells, worstFirst)
	best := func(changes ...remedy.Change) trial {
		found, err := p.bestOf(t.Context(), changes, cells, oneSeed)
		if err != nil || len(found.successes) != len(cells) {
			t.Fatalf("it played %d of %d cases; error %v", len(found.successes), len(cells), err)
		}
		return found
	}
	var alone []trial
	for _, policy := range []ebb.Policy{{Attempts: 1}, {}, {Attempts: 5, Budget: ebb.NoBudget}} {
		alone = append(alone, best(remedy.Change{Kind: remedy.Policy, Before: s, After: s.WithPolicy(policy)}))
	}
	for i, a := range alone {
		for _, b := range slices.Delete(slices.Clone(alone), i, i+1) {
			want := slices.MinFunc([]trial{a, b}, trial.compareFlaws)
			got := best(a.Change, b.Change)
			if got.After != want.After || got.success() != want.success() || !slices.Equal(got.down, want.down) {
				t.Errorf("the winner is down under %v, want %v", got.down, want.down)
			}
		}
	}
	if alone[0].compareFlaws(alone[1]) == 0 || alone[1].compareFlaws(alone[2]) == 0 {
		t.Error("the changes tie, so this shows nothing")
	}
}

// Retries keep db down whatever is guessed, but whether they keep cache down too depends on its workers.
func TestNoRemedyIsOfferedWhileAVerdictIsNotKnown(t *testing.T) {
	const system = `
duration: 1s
clients:
  web: {rate: 5/s, calls: [{service: db, timeout: 1s, policy: textbook}]}
  app: {rate: 5/s, calls: [{service: cache, timeout: 1s, policy: textbook attempts=5}]}
services:
  db: {workers: 1, work: 120ms}
  cache: {workers: 100, work: 120ms, assumed: true, busiest: 1}`
	r := studytest.Report(t, Study, "--runs 1", system)
	studytest.WantIn(t, r.Headlines[0].Text, "Whatever they are, it does not recover")
	known := studytest.Report(t, Study, "--runs 1", strings.Replace(system, ", assumed: true, busiest: 1", "", 1))
	if with, without := len(r.Grids[0].Remedies), len(known.Grids[0].Remedies); with > 0 || without == 0 {
		t.Errorf("there are %d remedies with the guess, and %d without", with, without)
	}
}
